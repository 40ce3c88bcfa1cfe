/* A recording, through to every format and to the survey of a replay. */
#include "chunks.h"
#include "fuzz.h"

#include "output/report.h"
#include "record/recording.h"
#include "replay/replay.h"

#include <sys/mman.h>

static void render(const study *runs, const char *path)
{
    static const char *const names[] = {
        "text", "json", "csv", "html", "perfetto", "fio-json", "smallfile-json", "prometheus"};
    AUTO_FCLOSE FILE *out = must(fopen("/dev/null", "we"));
    struct report_options options = {.details = true, .operations = recording_operations(path)};
    for (size_t i = 0; i < LENGTH(names); i++) {
        const struct report_format *format = report_format_named(names[i]);
        if (format->write_study)
            format->write_study(out, runs, &options);
        else
            format->write(out, runs->items, &options);
    }
    what_if_parse(&options.what_if, "rtt=1ms,bandwidth=1Gbit,data=2x", &(struct error){0});
    report_text(out, runs->items, &options);
}

static void survey(const char *path, size_t size)
{
    struct replayed *outcome = NEW(struct replayed);
    struct replay *replay = NULL;
    struct error error;
    outcome->original = NEW(struct run);
    if (recording_read(path, outcome->original, &error) == 0 && outcome->original->root)
        replay_prepare(&replay, recording_operations(path), size, outcome,
                       &(struct replay_needs){0}, &error);
    if (replay)
        replay_free(replay);
    replayed_free(outcome);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("recording", 0);
    AUTO_FREE char *path = format("/proc/self/fd/%d", fd);
    CLEANUP(study_free) study runs = {0};
    write_recording(fd, PLAIN_VERSION, data, size);
    if (recording_read_study(path, &runs, &(struct error){0}) == 0) {
        render(&runs, path);
        survey(path, size);
    }
    return 0;
}
