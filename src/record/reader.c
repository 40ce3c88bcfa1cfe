#include "record/codec.h"
#include "record/events.h"
#include "record/recording.h"

#include <endian.h>
#include <zstd.h>

enum outcome { CHUNK_READ, CHUNK_NEXT_RUN, CHUNK_NONE, CHUNK_CUT, CHUNK_DAMAGED };

/* The caller frees `text`, whatever the outcome. */
static enum outcome read_chunk(FILE *file, char **text, size_t *text_size)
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
    if (size == 0 || size > RECORDING_MAX_CHUNK)
        return CHUNK_DAMAGED;
    *text = must(malloc(*text_size = size));
    return ZSTD_decompress(*text, size, frame, length) == size ? CHUNK_READ : CHUNK_DAMAGED;
}

static enum outcome apply_chunk(FILE *file, struct run *run, bool *finished)
{
    AUTO_FREE char *text = NULL;
    size_t size = 0;
    enum outcome outcome = read_chunk(file, &text, &size);
    if (outcome != CHUNK_READ || text[0] == EVENTS_MARK)
        return outcome;
    json_auto_t *json = json_loadb(text, size, 0, NULL);
    if (!json || json_object_get(json, "next"))
        return json ? CHUNK_NEXT_RUN : CHUNK_DAMAGED;
    json_t *circumstances = json_object_get(json, "run"),
           *measured = json_object_get(json, "profile");
    if (circumstances && !decode_run(circumstances, run, finished))
        return CHUNK_DAMAGED;
    if (measured) {
        CLEANUP(profile_free) struct profile profile = {0};
        if (!decode_profile(measured, &profile))
            return CHUNK_DAMAGED;
        profile_merge(&run->profile, &profile);
    }
    return outcome;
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
    if (le32toh(version) != RECORDING_VERSION)
        return fail(error, -EINVAL,
                    "%s has format version %u, and this fsprism reads up to %d; upgrade it", path,
                    le32toh(version), RECORDING_VERSION);
    return 0;
}

static enum outcome read_run(FILE *file, struct run *run)
{
    bool finished = false;
    enum outcome outcome;
    while ((outcome = apply_chunk(file, run, &finished)) == CHUNK_READ)
        continue;
    if (outcome == CHUNK_DAMAGED || (!finished && !run->incomplete)) {
        free(run->incomplete);
        run->incomplete = COPY_TEXT(outcome == CHUNK_DAMAGED
                                        ? "the recording is damaged, and was read up to the damage"
                                        : "the recording is still being written, or was cut short");
    }
    return outcome;
}

int recording_read_study(const char *path, study *runs, struct error *error)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    if (!file)
        return fail(error, -errno, "cannot open %s: %m; %s", path,
                    errno == EACCES ? "only its owner may read a recording, so use sudo or chown it"
                                    : "name a file made with --record");
    int result = check_header(file, path, error);
    if (result < 0)
        return result;
    size_t before = runs->count;
    for (enum outcome outcome = CHUNK_NEXT_RUN; outcome == CHUNK_NEXT_RUN;) {
        if (runs->count == STUDY_MAX_RUNS)
            return fail(error, -E2BIG, "with %s there are over %d runs; name fewer", path,
                        STUDY_MAX_RUNS);
        struct run run = {0};
        outcome = read_run(file, &run);
        if (!run.path) {
            run_free(&run);
            break;
        }
        *PUSH(*runs) = run;
    }
    if (runs->count == before)
        return fail(error, -EINVAL,
                    "%s is cut or damaged before its first whole chunk; record again", path);
    return 0;
}

int recording_read(const char *path, struct run *run, struct error *error)
{
    CLEANUP(study_free) study runs = {0};
    int result = recording_read_study(path, &runs, error);
    if (result == 0 && runs.count) {
        *run = runs.items[0];
        runs.items[0] = (struct run){0};
    }
    return result;
}

bool run_unpack(const char *text, struct run *run)
{
    json_auto_t *json = json_loads(text, 0, NULL);
    return json && decode_whole(json, run);
}

static int read_operations(void *path, operation_visitor *visit, void *context)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    int result = file ? check_header(file, path, &(struct error){0}) : -errno;
    while (result == 0) {
        AUTO_FREE char *text = NULL;
        size_t size = 0;
        if (read_chunk(file, &text, &size) != CHUNK_READ)
            break;
        result = text[0] == EVENTS_MARK ? events_unpack(text, size, visit, context) : 0;
    }
    return result;
}

struct operation_source recording_operations(const char *path)
{
    return (struct operation_source){read_operations, (void *)path};
}
