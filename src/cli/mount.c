/* fsprism mount: mounts the layer until it is unmounted. */
#include "base/daemonize.h"
#include "base/file.h"
#include "base/path.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "cli/reporter.h"
#include "collect/supervisor.h"

#include <sys/stat.h>

static int explain_if_dead(const char *path, int result, struct error *error)
{
    if (result == -ENOTCONN || result == -ECONNABORTED)
        error_describe(
            error,
            "the filesystem on %s has lost its daemon; unmount it with `umount`, then try again",
            path);
    return result;
}

static int find_mountpoint(const char *given, char **mountpoint, struct error *error)
{
    struct stat about;
    *mountpoint = realpath(given, NULL);
    if (!*mountpoint || stat(*mountpoint, &about) < 0)
        return fail(error, -errno, "cannot mount on %s: %m; create that directory first", given);
    if (!S_ISDIR(about.st_mode) || equal(*mountpoint, "/"))
        return fail(error, -ENOTDIR, "cannot mount on %s; name a directory other than /", given);
    return 0;
}

static enum exit_status serve(struct supervisor *supervisor, int ready)
{
    static struct layer *layer;
    struct error error;
    if (supervisor_mount(supervisor, &layer, &error) < 0) {
        supervisor_cancel(supervisor);
        return complain(EXIT_FAILED, &error);
    }
    supervisor_begin(supervisor, layer, NULL);
    leave_working_directory();
    if (ready >= 0) {
        leave_terminal();
        write_all(ready, "", 1);
        close(ready);
    }
    struct wakeup wakeup = {0};
    while (!wakeup.ready && !wakeup.signal)
        wakeup = wait_for(layer_ended_fd(layer), -1);
    bool ended = layer_unmount(layer);
    bool reported = supervisor_finish(supervisor) == OUTCOME_REPORTED;
    if (ended)
        layer_free(layer);
    return reported ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_status run_mount(const struct options *options)
{
    /* Threads that are stuck in the source may use these until the process is gone. */
    static struct supervisor supervisor;
    static struct target target;
    static char *mountpoint;
    struct reporter reporter = {options, stdout};
    const char *source = options->arguments.items[0];
    const char *given = options->arguments.items[options->arguments.count - 1];
    struct error error;
    int ready = options->foreground ? -1 : daemonize();
    if (!options->foreground && ready < 0) {
        log_line("cannot start the daemon: %s; try -f", strerror(-ready));
        return EXIT_FAILED;
    }
    if (explain_if_dead(source, target_find(&target, source, 0, &error), &error) < 0 ||
        explain_if_dead(given, find_mountpoint(given, &mountpoint, &error), &error) < 0)
        return complain(EXIT_USAGE, &error);
    struct mount_plan plan = {
        &options->session, &target,   mountpoint,       path_absolute(given),
        &reporter_calls,   &reporter, .is_mount = true, .is_daemon = !options->foreground};
    return supervisor_start(&supervisor, &plan) ?: serve(&supervisor, ready);
}

const struct command mount_command = {
    .name = "mount",
    .arguments = "SOURCE [MOUNTPOINT]",
    .summary = "Put fsprism's own mount over SOURCE, and measure all that uses it.",
    .example = "sudo fsprism mount /mnt/cephfs/db -o record=/var/tmp/db.fsprism",
    .groups = FOR_MOUNT | FOR_LAYER | FOR_RETAINING | FOR_RECORDING | FOR_REPORTS | FOR_PROBES |
              FOR_METRICS,
    .least_arguments = 1,
    .most_arguments = 2,
    .run = run_mount,
};
