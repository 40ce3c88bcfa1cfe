#include "record/chunk.h"

#include "base/units.h"
#include "record/events.h"
#include "record/format.h"

#include <endian.h>
#include <sys/stat.h>
#include <zstd.h>

/* A pipe has no size, and a live recording grows, so what has come so far counts too. */
static bool allow_frame(struct allowance *allowance, uint32_t length, uint64_t size)
{
    allowance->bytes_read += sizeof(length) + length;
    allowance->file_size = MAX(allowance->file_size, allowance->bytes_read);
    return allow(allowance, 0, size / 4);
}

struct allowance allowance_for(FILE *file)
{
    struct stat about = {0};
    fstat(fileno(file), &about);
    return (struct allowance){(uint64_t)about.st_size};
}

enum outcome read_chunk(FILE *file, struct allowance *allowance, char **text, size_t *text_size)
{
    uint32_t length;
    size_t got = fread(&length, 1, sizeof(length), file);
    if (got < sizeof(length))
        return got ? CHUNK_CUT : CHUNK_NONE;
    length = le32toh(length);
    if (length == 0 || length > RECORDING_MAX_CHUNK)
        return CHUNK_DAMAGED;
    AUTO_FREE char *frame = must(malloc(length));
    if (fread(frame, 1, length, file) < length)
        return CHUNK_CUT;
    unsigned long long size = ZSTD_getFrameContentSize(frame, length);
    if (size == 0 || size > RECORDING_MAX_CHUNK || !allow_frame(allowance, length, size))
        return CHUNK_DAMAGED;
    *text = must(malloc(*text_size = size));
    bool sound = ZSTD_decompress(*text, size, frame, length) == size &&
                 (**text != EVENTS_MARK || allow_operations(allowance, events_weight(*text, size)));
    return sound ? CHUNK_READ : CHUNK_DAMAGED;
}

bool has_mark(const char *text, size_t size, const char *mark)
{
    return size > strlen(mark) && memcmp(text, mark, strlen(mark)) == 0;
}

static int check_header(FILE *file, const char *path, struct error *error)
{
    char magic[sizeof(RECORDING_MAGIC)] = {0};
    uint32_t version;
    if (fread(magic, sizeof(magic) - 1, 1, file) != 1 && ferror(file))
        return fail(error, -errno, "cannot read %s: %m; name a file made with --record", path);
    if (!equal(magic, RECORDING_MAGIC) || fread(&version, sizeof(version), 1, file) != 1)
        return fail(error, -EINVAL, "%s is not an fsprism recording; make one with --record FILE",
                    path);
    if (le32toh(version) < PLAIN_VERSION || le32toh(version) > SEGMENT_VERSION)
        return fail(error, -EINVAL,
                    "%s has format version %u, and this fsprism reads up to %d; upgrade it", path,
                    le32toh(version), SEGMENT_VERSION);
    return 0;
}

int open_recording(FILE **file, const char *path, struct error *error)
{
    *file = fopen(path, "re");
    if (!*file)
        return fail(error, -errno, "cannot open %s: %m; %s", path,
                    errno == EACCES ? "only its owner may read a recording, so use sudo or chown it"
                                    : "name a file made with --record");
    return check_header(*file, path, error);
}

int check_allowance(const struct allowance *allowance, const char *path, struct error *error)
{
    if (allowance->exceeded[0])
        return fail(error, -E2BIG,
                    "%s unpacks to over %s, the limit for a recording of %s; it is damaged or was "
                    "not written by fsprism, so record again",
                    path, allowance->exceeded, show_size((double)allowance->file_size).text);
    return 0;
}
