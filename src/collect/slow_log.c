#include "collect/slow_log.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/line_queue.h"

#include <inttypes.h>
#include <sys/stat.h>

#define QUEUE_BYTES (8U << 20)
#define PATIENCE (2 * SECOND)

/* Past stdio, whose lock and buffer would pass the wait on to the thread that exits. */
static int write_line(void *stream, const char *line)
{
    return write_all(fileno(stream), line, strlen(line));
}

static void list_call(void *context, const struct slow_call *call)
{
    struct slow_log *slow_log = context;
    AUTO_FREE char *line = NULL;
    size_t size;
    FILE *out = must(open_memstream(&line, &size));
    slow_log->print(out, slow_log->run, call);
    fclose(out);
    line_queue_put(slow_log->lines, must(line));
}

struct slow_call_listener slow_log_start(struct slow_log *slow_log, uint64_t slower)
{
    slow_log->lines =
        must(line_queue_start("fsprism-list", QUEUE_BYTES, write_line, slow_log->stream));
    return (struct slow_call_listener){list_call, slow_log, slower};
}

struct slow_call_listener slow_log_share(struct slow_log *copy, const struct slow_log *started,
                                         const struct run *run, uint64_t slower)
{
    *copy = *started;
    copy->run = run;
    return (struct slow_call_listener){list_call, copy, slower};
}

bool slow_log_failed(const struct slow_log *slow_log)
{
    return slow_log->lines && line_queue_failed(slow_log->lines);
}

static bool have_one_reader(FILE *one, FILE *other)
{
    struct stat a, b;
    return fstat(fileno(one), &a) == 0 && fstat(fileno(other), &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

void slow_log_finish(struct slow_log *slow_log)
{
    if (!slow_log->lines)
        return;
    line_queue_flush(slow_log->lines,
                     have_one_reader(slow_log->stream, slow_log->report) ? UINT64_MAX : PATIENCE);
    uint64_t left_out = line_queue_stop(slow_log->lines);
    slow_log->lines = NULL;
    if (left_out)
        log_line("%" PRIu64 " slow calls were not listed, because the output was not read in time; "
                 "the report counts them all the same",
                 left_out);
}
