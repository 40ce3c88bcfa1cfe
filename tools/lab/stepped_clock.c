/*
 * Preloaded, it steps the time of day of one process, and not the machine's. The step, in seconds,
 * is the target of the symbolic link that FSLAB_CLOCK names, which can be replaced at any time.
 */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int clock_gettime(clockid_t clock, struct timespec *time)
{
    char step[32] = "";
    const char *link = clock == CLOCK_REALTIME ? getenv("FSLAB_CLOCK") : NULL;
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    if (result == 0 && link && readlink(link, step, sizeof(step) - 1) > 0)
        time->tv_sec += strtol(step, NULL, 10);
    return result;
}
