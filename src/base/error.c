#include "base/error.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <syslog.h>

static atomic_bool uses_syslog;

void error_describe(struct error *error, const char *pattern, ...)
{
    int saved = errno;
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(error->text, sizeof(error->text), pattern, arguments);
    va_end(arguments);
    errno = saved;
}

void log_line(const char *pattern, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(line, sizeof(line), pattern, arguments);
    va_end(arguments);
    AUTO_FREE char *safe = text_for_terminal(line);
    if (uses_syslog)
        syslog(LOG_WARNING, "%s", safe);
    else
        fprintf(stderr, "fsprism: %s\n", safe);
}

void log_to_syslog(void)
{
    openlog("fsprism", LOG_PID, LOG_DAEMON);
    uses_syslog = true;
}
