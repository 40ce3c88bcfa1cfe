/* fsprism replay: plays a recorded workload in a fresh subfolder of DIR, and compares the two. */
#include "base/file.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/reporter.h"
#include "output/grid.h"
#include "replay/playback.h"

#include <inttypes.h>

static void print_needs(const struct playback *playback)
{
    uint64_t copies = playback->config->copies;
    const struct replay_needs *needs = &playback->needs;
    AUTO_FREE char *text = format(
        "%s: %" PRIu64 " operations over %s, by up to %" PRIu64 " threads at once, on %" PRIu64
        " files and folders that are made first. With %" PRIu64 " cop%s it needs up to %s.",
        playback->harness.session.run.path, needs->operations,
        show_duration((double)needs->length).text, needs->threads, needs->initial_files, copies,
        copies == 1 ? "y" : "ies", show_size(needs->space * (double)copies).text);
    print_paragraph(stdout, text);
}

static int check_destinations(const struct options *options, struct error *error)
{
    const char *path = options->arguments.items[0];
    if (is_same_file(path, options->session.record) || is_same_file(path, options->output))
        return fail(error, -EINVAL,
                    "that would overwrite the recording %s; give --record and --output other files",
                    path);
    return 0;
}

static int prepare(struct playback *playback, struct reporter *reporter, struct error *error)
{
    const struct options *options = reporter->options;
    struct harness *harness = &playback->harness;
    static struct playback_config config; /* as long-lived as the playback */
    config = options->playback;
    int result =
        check_destinations(options, error) ?: window_of(options, 0, 1, &config.window, error)
            ?: playback_read(playback, &config, options->arguments.items[0], error);
    result = result ?: harness_open(harness, &options->harness, &options->session, options->arguments.items[1], error)
                    ?: reporter_open(reporter, &harness->session, error);
    if (result == 0 && options->dry_run)
        print_needs(playback);
    result = result ?: playback_check(playback, error);
    if (result < 0 || options->dry_run)
        return result;
    result = playback_prepare(playback, error);
    if (result == 0 && options->harness.keep)
        log_line("the files will stay in %s", harness->workdir.path);
    return result;
}

static enum exit_status run_replay(const struct options *options)
{
    static struct playback playback;
    struct reporter reporter = {options, stdout};
    struct error error;
    enum exit_status status =
        prepare(&playback, &reporter, &error) < 0 ? complain(EXIT_USAGE, &error) : EXIT_DONE;
    if (status == EXIT_DONE && !options->dry_run)
        status = reporter_conclude_load(&reporter, &playback.harness,
                                        playback_measure(&playback, &error), &error);
    reporter_close(&reporter);
    playback_close(&playback);
    return status;
}

const struct command replay_command = {
    .name = "replay",
    .arguments = "FILE DIR",
    .summary = "Play a recorded workload in a subfolder of DIR, and compare the two.",
    .example = "sudo fsprism replay db.fsprism /mnt/cephfs --pace max",
    .groups = FOR_REPLAY | FOR_WINDOWS | FOR_LAYER | FOR_RECORDING | FOR_REPORTS | FOR_PROBES,
    .least_arguments = 2,
    .most_arguments = 2,
    .run = run_replay,
};
