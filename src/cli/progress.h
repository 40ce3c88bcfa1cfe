/* A progress bar, on a terminal only. */
#pragma once

void progress_show(const char *label, double fraction);
void progress_clear(void);
