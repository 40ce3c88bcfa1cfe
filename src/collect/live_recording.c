#include "collect/live_recording.h"

#include "base/clock.h"
#include "base/units.h"

#define MOST_SPOOLED_MIB 64
#define TELL_STALL_AFTER (3 * SECOND)
#define SETTLE_FOR (500 * MILLISECOND)

int live_recording_open(struct live_recording *recording, const char *path, struct error *error)
{
    *recording = (struct live_recording){.path = path};
    int result = recorder_open(&recording->recorder, path, error);
    if (result < 0)
        return result;
    result = recorder_start_spool(recording->recorder, MOST_SPOOLED_MIB * MIB);
    if (result < 0)
        log_line("cannot start a process to write the recording: %s; it is written all the same, "
                 "but events will be lost if its disk stalls",
                 strerror(-result));
    return 0;
}

void live_recording_open_in(struct live_recording *recording, struct flight_recorder *folder)
{
    *recording = (struct live_recording){.folder = folder, .segmenter = segmenter_new(folder)};
}

int live_recording_open_folder(struct live_recording *recording, const char *path,
                               struct retention limit, struct error *error)
{
    struct flight_recorder *folder;
    int result = flight_recorder_open(&folder, path, limit, error);
    if (result < 0)
        return result;
    live_recording_open_in(recording, folder);
    recording->owns_folder = true;
    return 0;
}

bool live_recording_is_retained(const struct live_recording *recording)
{
    return recording->folder;
}

static struct spool *spool_of(const struct live_recording *recording)
{
    return recording->recorder ? recorder_spool(recording->recorder) : NULL;
}

static struct spool_status status_of(const struct live_recording *recording)
{
    return spool_of(recording) ? spool_status(spool_of(recording)) : (struct spool_status){0};
}

pid_t live_recording_writer(const struct live_recording *recording)
{
    return recording->folder ? flight_recorder_writer(recording->folder)
                             : status_of(recording).writer;
}

static bool is_recording(const struct live_recording *recording)
{
    return recording->recorder && !recording->error;
}

#define TEXT_OF(number) #number
#define FELL_BEHIND(mib) "its disk fell more than " TEXT_OF(mib) " MiB behind"

static const char *cause_of(int error)
{
    if (error == -ENOBUFS)
        return FELL_BEHIND(MOST_SPOOLED_MIB);
    return error == -ESRCH ? "the process that wrote it was killed" : strerror(-error);
}

static const char *cure_of(int error)
{
    if (error == -ENOSPC || error == -EDQUOT)
        return "; record to a filesystem with free space";
    if (error == -EFBIG)
        return "; raise the limit on the size of a file";
    return error == -ESRCH ? "" : "; record to another filesystem";
}

static void note_result(struct live_recording *recording, int result)
{
    if (result == 0 || recording->error)
        return;
    recording->error = result;
    recording->owes_ending = result == -ENOBUFS;
    log_line(
        "the recording has stopped: %s; what it holds so far can be read, and all else goes on",
        cause_of(result));
}

static void tell_stall(struct live_recording *recording)
{
    struct spool_status status = status_of(recording);
    if (!recording->told_stall && status.stalled > TELL_STALL_AFTER) {
        log_line("nothing could be written to the recording %s for %s; up to %d MiB of it waits in "
                 "memory, and all else goes on",
                 recording->path, show_duration((double)status.stalled).text, MOST_SPOOLED_MIB);
        recording->told_stall = true;
    } else if (recording->told_stall && !status.backlog) {
        log_line("the recording has caught up, and has lost nothing");
        recording->told_stall = false;
    }
}

static void add_ending(struct live_recording *recording, const struct run *run)
{
    AUTO_FREE char *why =
        format("the recording stopped early, when %s", cause_of(recording->error));
    struct run ending = *run;
    ending.incomplete = why;
    recorder_add_run(recording->recorder, &ending, true);
    recording->owes_ending = false;
}

void live_recording_update(struct live_recording *recording, const struct run *run, bool changed,
                           bool finished)
{
    if (recording->segmenter)
        segmenter_update(recording->segmenter, run, changed, finished);
    if (recording->owes_ending)
        add_ending(recording, run);
    if (is_recording(recording))
        tell_stall(recording);
    if (is_recording(recording) && (changed || finished))
        note_result(recording, recorder_add_run(recording->recorder, run, finished));
}

void live_recording_add_profile(struct live_recording *recording, const struct profile *profile)
{
    if (recording->segmenter)
        segmenter_add_second(recording->segmenter, profile);
    if (is_recording(recording))
        note_result(recording, recorder_add_profile(recording->recorder, profile));
}

void live_recording_add_observation(struct live_recording *recording,
                                    struct observation observation)
{
    if (recording->segmenter)
        segmenter_add_observation(recording->segmenter, observation);
    if (is_recording(recording))
        note_result(recording, recorder_add_observation(recording->recorder, observation));
}

int live_recording_add_operation(void *context, const struct operation *operation)
{
    struct live_recording *recording = context;
    if (recording->segmenter)
        segmenter_add_operation(recording->segmenter, operation);
    if (is_recording(recording))
        note_result(recording, recorder_add_operation(recording->recorder, operation));
    return 0;
}

void live_recording_settle(const struct live_recording *recording)
{
    if (recording->owns_folder)
        flight_recorder_settle(recording->folder);
    uint64_t until = clock_now() + SETTLE_FOR;
    while (status_of(recording).backlog && clock_now() < until)
        clock_sleep(MILLISECOND);
}

void live_recording_finish(struct live_recording *recording, uint64_t patience)
{
    if (recording->owns_folder)
        flight_recorder_finish(recording->folder, patience);
    int result = spool_of(recording) ? spool_finish(spool_of(recording), patience) : 0;
    recording->still_writing = result == -EINPROGRESS;
    note_result(recording, recording->still_writing ? 0 : result);
}

int live_recording_check(const struct live_recording *recording, struct error *error)
{
    struct spool_status status = status_of(recording);
    if (recording->owns_folder)
        return flight_recorder_check(recording->folder, error);
    if (recording->error)
        return fail(error, -EIO, "the recording %s is not whole: %s%s", recording->path,
                    cause_of(recording->error), cure_of(recording->error));
    if (recording->still_writing)
        return fail(
            error, -EIO,
            "the recording %s is not whole yet, because its disk has not taken all of it; process "
            "%d stays behind, and finishes it when the disk does",
            recording->path, status.writer);
    return 0;
}

void live_recording_close(struct live_recording *recording)
{
    if (recording->segmenter)
        segmenter_free(recording->segmenter);
    if (recording->owns_folder)
        flight_recorder_close(recording->folder);
    if (recording->folder)
        *recording = (struct live_recording){0};
    if (!recording->recorder)
        return;
    if (!recording->still_writing) /* so that the next command finds the file unlocked */
        live_recording_finish(recording, SETTLE_FOR);
    if (recorder_close(recording->recorder) < 0)
        log_line("the end of the recording may be lost: %m");
    recording->recorder = NULL;
}
