/* fsprism run: runs a command with the layer over DIR, where only that command sees it. */
#include "base/child.h"
#include "cli/commands.h"
#include "cli/reporter.h"
#include "collect/supervisor.h"

#include "base/path.h"

static int run_command_over(const char *path, char **command, struct supervisor *supervisor)
{
    static struct layer *layer;
    struct error error;
    AUTO_FREE char *directory = getcwd(NULL, 0);
    bool inside = directory && path_beneath(directory, path);
    if (enter_private_mounts(true, &error) < 0 || supervisor_mount(supervisor, &layer, &error) < 0)
        log_line("%s. The command runs all the same, but is not measured", error.text);
    supervisor_begin(supervisor, layer, &error);
    /* If the working directory is within DIR, entering it again moves it onto the layer. */
    struct child child = child_start(command, inside ? directory : NULL);
    while (!child_wait(&child, -1))
        continue;
    bool ended = layer && layer_unmount(layer);
    bool failed = supervisor_finish(supervisor) == OUTCOME_FAILED;
    if (ended)
        layer_free(layer);
    return child.status ?: (failed ? EXIT_FAILED : EXIT_DONE);
}

static enum exit_status run_under_layer(const struct options *options)
{
    /* Threads that are stuck in DIR may use these until the process is gone. */
    static struct supervisor supervisor;
    static struct target target;
    struct reporter reporter = {options, stderr};
    const char *given = options->arguments.items[0];
    struct error error;
    int result = target_find(&target, given, 0, &error);
    if (result == 0 && equal(target.path, "/"))
        result =
            fail(&error, -EINVAL,
                 "fsprism's mount cannot cover /; name the directory that the command works in");
    if (result < 0)
        return complain(EXIT_USAGE, &error);
    struct mount_plan plan = {&options->session,    &target,         target.path,
                              path_absolute(given), &reporter_calls, &reporter};
    return supervisor_start(&supervisor, &plan)
               ?: (enum exit_status)run_command_over(target.path, options->command, &supervisor);
}

const struct command run_command = {
    .name = "run",
    .arguments = "DIR -- COMMAND...",
    .summary = "Run COMMAND through fsprism's own mount over DIR, and report on it.",
    .example = "sudo fsprism run /mnt/mfs -- git clone /src/project /mnt/mfs/project",
    .groups = FOR_LAYER | FOR_RECORDING | FOR_REPORTS | FOR_PROBES,
    .least_arguments = 1,
    .most_arguments = 1,
    .runs_command = RUNS_COMMAND,
    .run = run_under_layer,
};
