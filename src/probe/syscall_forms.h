#pragma once

#include "events.h"

/* Fills the table, by system call number, that tells the probes how to read each call. */
void syscall_forms_fill(struct syscall_form forms[MAX_SYSCALLS]);
