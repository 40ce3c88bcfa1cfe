#include "load/runner.h"

#include "base/random.h"
#include "base/text.h"
#include "base/units.h"

static const char *cure_for(const struct runner *runner, int code)
{
    if (code == ENOSPC || code == EDQUOT)
        return "free some space, or lower --files, --file-size or --threads";
    if (code == EINVAL && runner->span.call.direct)
        return "this filesystem refuses O_DIRECT or this block size; try a larger --block-size, or "
               "--workload smallfile";
    if (code == EFBIG)
        return "lower --file-size";
    return "check the filesystem and its servers";
}

static void note_failure(struct runner *runner, enum op op, int code)
{
    if (!runner->error.text[0])
        error_describe(&runner->error, "%s of %s/%s failed: %s; %s", op_name(op),
                       runner->folder_path, runner->name, strerror(code), cure_for(runner, code));
}

long finish_call(struct runner *runner, enum op op, uint64_t start, long result)
{
    struct span *span = &runner->span;
    span->start = start;
    span->end = clock_now();
    if (result < 0)
        note_failure(runner, op, (int)-result);
    if (!runner->phase->measured)
        return result;
    span->call.op = op;
    span->call.result = result;
    span->call.path = NULL;
    if (span_length(span) >=
        atomic_load_explicit(runner->options->slow_threshold, memory_order_relaxed)) {
        AUTO_FREE char *path = format("%s/%s", runner->folder_path, runner->name);
        span->call.path = text_as_utf8(path);
    }
    sink_put(&runner->options->sink, span);
    return result;
}

int check_transfer(struct runner *runner, enum op op, long result, uint64_t wanted)
{
    if (result < 0 || (uint64_t)result == wanted)
        return (int)MIN(result, 0);
    int code = op == OP_WRITE ? ENOSPC : EIO;
    note_failure(runner, op, code);
    return -code;
}

void refresh_block(struct runner *runner, char *block, uint64_t size)
{
    for (uint64_t at = 0; at + sizeof(uint64_t) <= size; at += 4 * KIB)
        memcpy(block + at, &(uint64_t){random_next(&runner->random)}, sizeof(uint64_t));
}
