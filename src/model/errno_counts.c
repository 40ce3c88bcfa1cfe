#include "model/errno_counts.h"

#include <errno.h>
#include <inttypes.h>

#define MAX_ERRNO 4095

void errnos_add(errno_counts *counts, uint64_t code, uint64_t count)
{
    size_t place = 0;
    if (!code || code > MAX_ERRNO || !count)
        return;
    while (place < counts->count && counts->items[place].code < code)
        place++;
    if (place < counts->count && counts->items[place].code == code) {
        counts->items[place].count += count;
    } else if (counts->count < MOST_ERRNOS) {
        PUSH(*counts);
        struct errno_count *added = &counts->items[place];
        memmove(added + 1, added, (counts->count - 1 - place) * sizeof(*added));
        *added = (struct errno_count){code, count};
    }
}

uint64_t errnos_total(const errno_counts *counts)
{
    uint64_t total = 0;
    FOR_EACH (each, *counts)
        total += each->count;
    return total;
}

void errnos_merge(errno_counts *sum, const errno_counts *more)
{
    FOR_EACH (each, *more)
        errnos_add(sum, each->code, each->count);
}

uint64_t errnos_memory(const errno_counts *counts)
{
    return counts->capacity * sizeof(struct errno_count);
}

void errnos_free(errno_counts *counts)
{
    free(counts->items);
}

/* Each is how a program learns that something is absent, is there already, or is not supported. */
static const uint8_t expected[OP_COUNT][4] = {
    [OP_OPEN] = {ENOENT, ENOTDIR},
    [OP_STAT] = {ENOENT, ENOTDIR},
    [OP_LOOKUP] = {ENOENT, ENOTDIR},
    [OP_EXEC] = {ENOENT, ENOTDIR},
    [OP_ACCESS] = {ENOENT, ENOTDIR, EACCES, EROFS},
    [OP_READLINK] = {ENOENT, ENOTDIR, EINVAL},
    [OP_DELETE] = {ENOENT, EISDIR},
    [OP_RMDIR] = {ENOENT, ENOTEMPTY},
    [OP_CREATE] = {EEXIST, ENOENT},
    [OP_MKDIR] = {EEXIST},
    [OP_LINK] = {EEXIST},
    [OP_SYMLINK] = {EEXIST},
    [OP_GETXATTR] = {ENODATA, EOPNOTSUPP, ERANGE, ENOENT},
    [OP_LISTXATTR] = {EOPNOTSUPP, ERANGE},
    [OP_REMOVEXATTR] = {ENODATA, EOPNOTSUPP},
    [OP_LOCK] = {EAGAIN, EACCES},
    [OP_SEEK] = {ENXIO},
    [OP_COPY] = {EXDEV, EOPNOTSUPP},
    [OP_FALLOCATE] = {EOPNOTSUPP},
    [OP_IOCTL] = {ENOTTY, EOPNOTSUPP, EXDEV, EINVAL},
};

bool has_expected_errnos(enum op op)
{
    return expected[op][0];
}

bool is_expected_errno(enum op op, uint64_t code)
{
    for (size_t i = 0; i < LENGTH(expected[op]) && expected[op][i]; i++)
        if (expected[op][i] == code)
            return true;
    return code == EINTR; /* the program's own signal */
}

uint64_t errnos_unexpected(const errno_counts *counts, enum op op)
{
    uint64_t total = 0;
    FOR_EACH (each, *counts)
        total += is_expected_errno(op, each->code) ? 0 : each->count;
    return total;
}

struct label show_errno(uint64_t code)
{
    struct label shown;
    const char *name = strerrorname_np((int)code);
    if (name)
        SET_TEXT(shown.text, name);
    else
        snprintf(shown.text, sizeof(shown.text), "errno %" PRIu64, code);
    return shown;
}
