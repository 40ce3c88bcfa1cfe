#include "collect/flight_recorder.h"

#include "base/units.h"
#include "record/folder.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define MOST_WAITING_MIB 16
#define MOST_WAITING (MOST_WAITING_MIB * MIB)
#define MOST_WAITING_WITH_EVIDENCE (MOST_WAITING / 2)
#define TELL_STALL_AFTER (3 * SECOND)
#define SETTLE_FOR (500 * MILLISECOND)
/* Stalls that never end use up half of the evidence's room at once, and the rest in this time. */
#define EVIDENCE_LASTS (SECOND * 4 * 3600)

struct flight_recorder {
    const char *path;
    struct folder folder; /* the writer works on its own copy */
    /* Shared with the writer: segments that began before this reading may have been removed. */
    _Atomic uint64_t *lost_before;
    _Atomic uint64_t added, evidence_held;

    pthread_mutex_t lock; /* for the rest */
    struct spool *spool;
    struct map mounts;
    uint64_t first_begin; /* of this process's first segment, or 0; the odometer runs from then */
    uint64_t first_odometer, last_odometer, last_tended;
    double evidence_credit; /* bytes */
    bool told_trouble, told_loss, overflowed, finished;
    int outcome;
};

/* In the writer's process. Evidence is not worth holding the segments up for. */
static int write_message(void *context, const void *message, size_t size)
{
    struct flight_recorder *folder = context;
    const struct folder_write *write = message;
    int result = folder_write(&folder->folder, write, write + 1, size - sizeof(*write));
    if (write->file.kind == SEGMENT_EVIDENCE)
        return 0;
    if (result != -EIDRM && result != -EFBIG)
        return result;
    *folder->lost_before = MAX(*folder->lost_before, write->file.odometer + 1);
    return 0;
}

static double most_credit(const struct flight_recorder *folder)
{
    return (double)retention_evidence_size(folder->folder.limit) / 2;
}

static int start_writer(struct flight_recorder *folder)
{
    void *shared = mmap(NULL, sizeof(*folder->lost_before), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    folder->lost_before = must(shared == MAP_FAILED ? NULL : shared);
    struct spool_job job = {write_message, folder, {folder->folder.fd, folder->folder.marker}};
    return spool_start_job(&folder->spool, &job);
}

int flight_recorder_open(struct flight_recorder **out, const char *path, struct retention limit,
                         struct error *error)
{
    struct folder opened;
    int result = folder_open(&opened, path, limit, error);
    if (result < 0)
        return result;
    struct flight_recorder *folder = NEW(struct flight_recorder);
    *folder = (struct flight_recorder){path, opened, .lock = PTHREAD_MUTEX_INITIALIZER};
    if ((result = start_writer(folder)) < 0) {
        flight_recorder_close(folder);
        return fail(error, result,
                    "cannot start a process to write %s: %s; raise the limit on processes", path,
                    strerror(-result));
    }
    folder->last_odometer = folder->first_odometer = folder_odometer(&opened);
    folder->last_tended = clock_now();
    folder->evidence_credit = most_credit(folder);
    *out = folder;
    return 0;
}

static struct spool_status status_of(struct flight_recorder *folder)
{
    pthread_mutex_lock(&folder->lock);
    struct spool_status status = spool_status(folder->spool);
    pthread_mutex_unlock(&folder->lock);
    return status;
}

pid_t flight_recorder_writer(struct flight_recorder *folder)
{
    return status_of(folder).writer;
}

void flight_recorder_settle(struct flight_recorder *folder)
{
    uint64_t until = clock_now() + SETTLE_FOR;
    while (status_of(folder).backlog && clock_now() < until)
        clock_sleep(MILLISECOND);
}

static void revive_writer(struct flight_recorder *folder)
{
    if (spool_revive(folder->spool))
        log_line("the process that wrote %s was killed; another has taken over where it stopped",
                 folder->path);
}

void flight_recorder_finish(struct flight_recorder *folder, uint64_t patience)
{
    pthread_mutex_lock(&folder->lock);
    if (!folder->finished) {
        revive_writer(folder);
        folder->finished = true;
        folder->outcome = spool_finish(folder->spool, patience);
    }
    pthread_mutex_unlock(&folder->lock);
}

static const char *cause_of(int error)
{
    if (error == -ENOENT || error == -ESTALE)
        return "the folder was removed, and a new one needs a restart";
    return error == -ESRCH ? "the process that wrote it was killed" : strerror(-error);
}

int flight_recorder_check(struct flight_recorder *folder, struct error *error)
{
    if (folder->outcome == -EINPROGRESS)
        return fail(error, -EIO,
                    "the disk of %s has not taken the end of the recording; process %d stays "
                    "behind, and writes it when the disk does",
                    folder->path, flight_recorder_writer(folder));
    if (folder->outcome < 0)
        return fail(error, -EIO, "the end of the recording in %s is lost: %s", folder->path,
                    cause_of(folder->outcome));
    return 0;
}

void flight_recorder_close(struct flight_recorder *folder)
{
    if (folder->spool) { /* so that the next command finds the folder unlocked */
        flight_recorder_finish(folder, SETTLE_FOR);
        spool_free(folder->spool);
    }
    munmap((void *)folder->lost_before, sizeof(*folder->lost_before));
    folder_close(&folder->folder);
    map_free(&folder->mounts);
    free(folder);
}

struct retention flight_recorder_limit(const struct flight_recorder *folder)
{
    return folder->folder.limit;
}

uint32_t flight_recorder_join(struct flight_recorder *folder, const struct run *run)
{
    uint32_t mount = segment_mount_key(run->path, run->filesystem);
    pthread_mutex_lock(&folder->lock);
    while (map_get(&folder->mounts, mount))
        mount++;
    map_set(&folder->mounts, mount, 1);
    pthread_mutex_unlock(&folder->lock);
    return mount;
}

void flight_recorder_leave(struct flight_recorder *folder, uint32_t mount)
{
    pthread_mutex_lock(&folder->lock);
    map_set(&folder->mounts, mount, 0);
    pthread_mutex_unlock(&folder->lock);
}

static void tell_trouble(struct flight_recorder *folder)
{
    struct spool_status status = spool_status(folder->spool);
    if (!folder->told_trouble && (status.error || status.stalled > TELL_STALL_AFTER)) {
        log_line("nothing can be written to %s: %s; up to %d MiB waits in memory, and all else "
                 "goes on",
                 folder->path, status.error ? cause_of(status.error) : "its disk does not answer",
                 MOST_WAITING_MIB);
        folder->told_trouble = true;
    } else if (folder->told_trouble && !status.error && status.stalled < SECOND &&
               status.backlog < MIB) {
        log_line("%s is being written again, and %s", folder->path,
                 folder->overflowed ? "has a gap" : "no second is lost");
        folder->told_trouble = folder->overflowed = false;
    }
}

static void tell_loss(struct flight_recorder *folder)
{
    bool lost = *folder->lost_before;
    if (lost && !folder->told_loss)
        log_line("a segment in %s was removed before it was whole, and a new one has begun; unless "
                 "somebody did that, give --retain a larger limit",
                 folder->path);
    folder->told_loss |= lost;
}

void flight_recorder_tend(struct flight_recorder *folder)
{
    pthread_mutex_lock(&folder->lock);
    uint64_t now = clock_now(), since = elapsed(folder->last_tended, now);
    if (since > SECOND / 2 && !folder->finished) {
        double earned = most_credit(folder) * (double)since / EVIDENCE_LASTS;
        folder->evidence_credit = MIN(folder->evidence_credit + earned, most_credit(folder));
        folder->last_tended = now;
        revive_writer(folder);
        tell_trouble(folder);
        tell_loss(folder);
    }
    pthread_mutex_unlock(&folder->lock);
}

uint64_t flight_recorder_hold(struct flight_recorder *folder, int64_t bytes)
{
    return atomic_fetch_add(&folder->evidence_held, (uint64_t)bytes) + (uint64_t)bytes;
}

static uint64_t odometer_at(const struct flight_recorder *folder, uint64_t time)
{
    return folder->first_odometer + elapsed(folder->first_begin, time);
}

/* A new file needs more, so that a recording does not stop and start with each chunk. */
static bool has_room(const struct flight_recorder *folder, enum segment_kind kind, bool is_new)
{
    uint64_t backlog = spool_status(folder->spool).backlog;
    if (kind == SEGMENT_FIGURES)
        return backlog < (is_new ? MOST_WAITING_WITH_EVIDENCE : MOST_WAITING);
    return backlog < MOST_WAITING_WITH_EVIDENCE &&
           folder->evidence_credit > (is_new ? most_credit(folder) / 8 : 0);
}

static int append(void *context, const void *bytes, size_t size)
{
    struct folder_file *file = context;
    struct flight_recorder *folder = file->folder;
    struct folder_write write = {file->segment, file->segment.size};
    pthread_mutex_lock(&folder->lock);
    write.now = odometer_at(folder, clock_now());
    int result = has_room(folder, write.file.kind, false)
                     ? spool_add_message(folder->spool, &write, sizeof(write), bytes, size)
                     : -ENOBUFS;
    if (result == 0 && write.file.kind == SEGMENT_EVIDENCE)
        folder->evidence_credit -= (double)(size + (write.offset ? 0 : PAGE));
    folder->overflowed |= result < 0 && write.file.kind == SEGMENT_FIGURES;
    pthread_mutex_unlock(&folder->lock);
    if (result == 0) {
        file->segment.size += size;
        folder->added += size;
    }
    return result;
}

bool folder_file_open(struct folder_file *file, struct flight_recorder *folder, uint32_t mount,
                      const struct run *run, uint64_t begin)
{
    enum segment_kind kind = run->segment ? SEGMENT_FIGURES : SEGMENT_EVIDENCE;
    pthread_mutex_lock(&folder->lock);
    folder->first_begin = folder->first_begin ?: begin;
    uint64_t odometer = odometer_at(folder, begin);
    bool room = has_room(folder, kind, true);
    if (room && kind == SEGMENT_FIGURES) /* no two segments have the same reading */
        odometer = folder->last_odometer = MAX(odometer, folder->last_odometer + MILLISECOND);
    pthread_mutex_unlock(&folder->lock);
    if (!room)
        return false;
    *file = (struct folder_file){recorder_to((struct byte_sink){append, file}),
                                 folder,
                                 {kind, mount, (int64_t)(run_clock_time(run, run->begin) / SECOND),
                                  odometer - odometer % MILLISECOND},
                                 folder->added};
    if (recorder_add_run(file->recorder, run, false) < 0)
        folder_file_close(file);
    return file->recorder;
}

bool folder_file_is_due(const struct folder_file *file)
{
    return file->folder->added - file->folder_size >
           retention_segment_size(file->folder->folder.limit);
}

bool folder_file_is_lost(const struct folder_file *file)
{
    return file->segment.odometer < *file->folder->lost_before;
}

void folder_file_close(struct folder_file *file)
{
    if (file->recorder)
        recorder_close(file->recorder);
    *file = (struct folder_file){0};
}
