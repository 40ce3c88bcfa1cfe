#include "record/capture.h"
#include "record/codec.h"
#include "record/events.h"
#include "record/period_codec.h"
#include "record/recording.h"

#include "base/file.h"
#include "base/own_file.h"

#include <endian.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <zstd.h>

struct recorder {
    int fd; /* or -1 once the spool has it, and with a sink */
    struct byte_sink sink;
    struct spool *spool;
    uint64_t most_spooled;
    char *made; /* the path, if we created the file */
    bool begun, segment;
    ZSTD_CCtx *compressor; /* or NULL with a sink, since a host may have hundreds of those */
    struct event_packer *events;
    struct capture_packer *capture; /* or NULL unless the run is captured */
};

static bool may_replace(int fd)
{
    struct stat about;
    char magic[sizeof(RECORDING_MAGIC)] = {0};
    if (fstat(fd, &about) < 0 || !S_ISREG(about.st_mode))
        return false;
    return about.st_size == 0 ||
           (pread(fd, magic, sizeof(magic) - 1, 0) > 0 && equal(magic, RECORDING_MAGIC));
}

static ZSTD_CCtx *compressor_new(void)
{
    ZSTD_CCtx *compressor = must(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    return compressor;
}

struct recorder *recorder_to(struct byte_sink sink)
{
    struct recorder *recorder = NEW(struct recorder);
    *recorder = (struct recorder){.fd = -1, .sink = sink, .events = event_packer_new()};
    return recorder;
}

struct recorder *recorder_on(int fd)
{
    struct recorder *recorder = recorder_to((struct byte_sink){0});
    recorder->fd = fd;
    recorder->compressor = compressor_new();
    return recorder;
}

int recorder_open(struct recorder **out, const char *path, struct error *error)
{
    bool made;
    AUTO_CLOSE int fd = own_file_open(path, O_RDWR | O_NONBLOCK, 0600, &made, error);
    if (fd < 0)
        return fd;
    if (!made && !may_replace(fd))
        return fail(error, -EEXIST,
                    "%s exists and is not a recording; name another file, or remove it", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return fail(error, -EBUSY, "another fsprism is recording to %s; name another file", path);
    *out = recorder_on(take_fd(&fd));
    (*out)->made = made ? COPY_TEXT(path) : NULL;
    return 0;
}

static int empty_file(int fd)
{
    fchmod(fd, 0600); /* not every filesystem has modes */
    return (int)or_errno(ftruncate(fd, 0));
}

int recorder_start_spool(struct recorder *recorder, uint64_t most_bytes)
{
    int result = spool_start(&recorder->spool, recorder->fd, empty_file);
    if (result == 0)
        take_fd(&recorder->fd);
    recorder->most_spooled = most_bytes;
    return result;
}

struct spool *recorder_spool(const struct recorder *recorder)
{
    return recorder->spool;
}

static int check_room(const struct recorder *recorder)
{
    bool full = recorder->spool && spool_status(recorder->spool).backlog > recorder->most_spooled;
    return full ? -ENOBUFS : 0;
}

static int append(struct recorder *recorder, const void *bytes, size_t size)
{
    if (recorder->sink.append)
        return recorder->sink.append(recorder->sink.context, bytes, size);
    return recorder->spool ? spool_add(recorder->spool, bytes, size)
                           : write_all(recorder->fd, bytes, size);
}

static int begin(struct recorder *recorder)
{
    uint32_t version = recorder->capture ? CAPTURE_VERSION : PLAIN_VERSION;
    struct {
        char magic[sizeof(RECORDING_MAGIC) - 1];
        uint32_t version;
    } header = {.version = htole32(recorder->segment ? SEGMENT_VERSION : version)};
    memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
    recorder->begun = true;
    return (recorder->fd < 0 ? 0 : empty_file(recorder->fd))
               ?: append(recorder, &header, sizeof(header));
}

/* One write for each chunk, so that a reader of a live recording rarely meets half of one. */
static int add_frame(struct recorder *recorder, const char *text, size_t size)
{
    size_t room = ZSTD_compressBound(size) + sizeof(struct summary_trailer);
    if (room > RECORDING_MAX_CHUNK)
        return -EMSGSIZE;
    AUTO_FREE uint32_t *bytes = must(malloc(sizeof(uint32_t) + room));
    ZSTD_CCtx *compressor = recorder->compressor ?: compressor_new();
    size_t length = ZSTD_compress2(compressor, bytes + 1, room, text, size);
    if (!recorder->compressor)
        ZSTD_freeCCtx(compressor);
    if (ZSTD_isError(length))
        return -ENOMEM;
    if (text[0] == SUMMARY_MARK) {
        length += sizeof(struct summary_trailer);
        struct summary_trailer trailer = {htole32(ZSTD_MAGIC_SKIPPABLE_START),
                                          htole32(sizeof(uint32_t)), htole32((uint32_t)length)};
        memcpy((char *)(bytes + 1) + length - sizeof(trailer), &trailer, sizeof(trailer));
    }
    bytes[0] = htole32((uint32_t)length);
    return (recorder->begun ? 0 : begin(recorder))
               ?: append(recorder, bytes, sizeof(uint32_t) + length);
}

static int add_chunk(struct recorder *recorder, const char *kind, json_t *value)
{
    json_auto_t *chunk = json_pack("{so}", kind, value);
    AUTO_FREE char *text = json_dumps(chunk, JSON_COMPACT);
    return text ? add_frame(recorder, text, strlen(text)) : -EMSGSIZE;
}

static int add_events(struct recorder *recorder)
{
    size_t size = 0;
    AUTO_FREE char *chunk = event_packer_take(recorder->events, &size);
    return chunk ? add_frame(recorder, chunk, size) : 0;
}

static int add_observations(struct recorder *recorder)
{
    size_t size = 0;
    AUTO_FREE char *chunk =
        recorder->capture ? capture_packer_take(recorder->capture, &size) : NULL;
    return chunk ? add_frame(recorder, chunk, size) : 0;
}

int recorder_add_observation(struct recorder *recorder, struct observation observation)
{
    if (capture_packer_add(recorder->capture, observation))
        return 0;
    return check_room(recorder) ?: add_observations(recorder);
}

int recorder_add_packed(struct recorder *recorder, const char *chunk, size_t size)
{
    return add_observations(recorder) ?: add_frame(recorder, chunk, size);
}

int recorder_add_operation(struct recorder *recorder, const struct operation *operation)
{
    if (event_packer_add(recorder->events, operation))
        return 0;
    return check_room(recorder) ?: add_events(recorder);
}

int recorder_add_run(struct recorder *recorder, const struct run *run, bool finished)
{
    if (run->captured && !recorder->capture)
        recorder->capture = capture_packer_new();
    recorder->segment = run->segment;
    return add_chunk(recorder, "run", encode_run(run, finished));
}

int recorder_add_profile(struct recorder *recorder, const struct profile *profile)
{
    return check_room(recorder) ?: add_events(recorder) ?: add_observations(recorder) ?: add_chunk(recorder, "profile", encode_profile(profile));
}

static int add_period(struct recorder *recorder, const struct period *period, const struct run *run)
{
    json_auto_t *json = json_pack("{so* so}", "run", run ? encode_run(run, true) : NULL, "profile",
                                  encode_profile(&period->profile));
    AUTO_FREE char *text = must(json_dumps(json, JSON_COMPACT));
    column_bytes chunk = period_pack(period, run);
    column_put_bytes(&chunk, text, strlen(text));
    int result = add_events(recorder) ?: add_observations(recorder)
                     ?: add_frame(recorder, (const char *)chunk.items, chunk.count);
    free(chunk.items);
    return result;
}

int recorder_add_period(struct recorder *recorder, const struct period *period)
{
    return check_room(recorder) ?: add_period(recorder, period, NULL);
}

int recorder_add_summary(struct recorder *recorder, const struct run *run,
                         const struct period *whole)
{
    return add_period(recorder, whole, run);
}

static int copy_chunk(void *recorder, const char *chunk, size_t size)
{
    return add_frame(recorder, chunk, size);
}

static int add_whole_run(struct recorder *recorder, const struct run *run, const text_list *samples,
                         bool finished)
{
    int result =
        recorder_add_run(recorder, run, false) ?: recorder_add_profile(recorder, &run->profile);
    FOR_EACH (path, *samples)
        result = result ?: recording_read_capture_chunks(*path, copy_chunk, recorder);
    return result ?: (finished ? recorder_add_run(recorder, run, true) : 0);
}

int recorder_write_study(struct recorder *recorder, const study *runs, const text_list *samples,
                         bool finished)
{
    int result = (int)MIN(or_errno(lseek(recorder->fd, 0, SEEK_SET)), 0);
    recorder->begun &= !runs->count;
    for (size_t i = 0; result == 0 && i < runs->count; i++)
        result = (i ? add_chunk(recorder, "next", json_object()) : 0)
                     ?: add_whole_run(recorder, &runs->items[i],
                                      samples ? &samples[i] : &(text_list){0}, finished);
    return result;
}

static int add_operation(void *recorder, const struct operation *operation)
{
    return recorder_add_operation(recorder, operation);
}

static int write_with_operations(struct recorder *recorder, const study *runs,
                                 const struct operation_source *operations, bool finished)
{
    if (!operations || runs->count != 1)
        return recorder_write_study(recorder, runs, NULL, finished);
    return recorder_write_study(recorder, runs, NULL, false)
               ?: operations->read(operations->source, add_operation, recorder)
               ?: add_events(recorder) ?: recorder_add_run(recorder, runs->items, finished);
}

int recorder_replace(struct recorder *recorder, const study *runs,
                     const struct operation_source *operations, bool finished)
{
    if (!runs->count)
        return 0;
    AUTO_FREE char *path = descriptor_path(recorder->fd);
    AUTO_FREE char *beside = format("%s.%d.new", path ?: "", getpid());
    struct recorder *next = NULL;
    if (path && recorder_open(&next, beside, &(struct error){0}) == 0) {
        int result = write_with_operations(next, runs, operations, finished)
                         ?: (int)or_errno(fdatasync(next->fd));
        bool replaced = result == 0 && rename(beside, path) == 0;
        if (replaced) {
            dup3(next->fd, recorder->fd, O_CLOEXEC); /* with its lock */
            recorder->begun = true;
        } else {
            unlink(beside);
        }
        recorder_close(next);
        if (replaced || result < 0)
            return result;
    }
    return finished ? write_with_operations(recorder, runs, operations, true) : 0;
}

char *run_pack(const struct run *run)
{
    json_auto_t *json = encode_whole(run);
    return must(json_dumps(json, JSON_COMPACT));
}

int recorder_close(struct recorder *recorder)
{
    if (!recorder->begun && recorder->made)
        unlink(recorder->made);
    int result = recorder->fd < 0 ? 0 : (int)or_errno(close(recorder->fd));
    if (recorder->spool)
        spool_free(recorder->spool);
    ZSTD_freeCCtx(recorder->compressor);
    event_packer_free(recorder->events);
    if (recorder->capture)
        capture_packer_free(recorder->capture);
    free(recorder->made);
    free(recorder);
    return result;
}
