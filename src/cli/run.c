/* fsprism run: runs a command with the layer over DIR, where only that command sees it. */
#include "cli/child.h"
#include "cli/session.h"

#include "base/path.h"

static int measure(struct session *session)
{
    struct error error;
    const char *path = session->target.path;
    AUTO_FREE char *directory = getcwd(NULL, 0);
    bool inside = directory && path_beneath(directory, path);
    int result = enter_private_mounts(true, &error);
    session_attach_probes(session, (struct probe_options){.with_layer = true});
    if (session_check_events(session, &error) < 0)
        return complain(EXIT_FAILED, &error);
    AUTO_FREE char *given = path_absolute(session->options->arguments.items[0]);
    session_set_root(session, path, given);
    if ((result ?: session_mount(session, path, path, false, &error)) < 0) {
        log_line("%s. The command runs all the same, but is not measured", error.text);
        session_do_without_layer(session, &error);
    }
    session_begin(session);
    /* If the working directory is within DIR, entering it again moves it onto the layer. */
    struct child child = child_start(session->options->command, inside ? directory : NULL);
    while (!child_wait(&child, -1))
        continue;
    int status = child.status;
    session_unmount(session);
    session_end(session);
    if (session_report(session, &error) < 0)
        return status ?: (int)complain(EXIT_FAILED, &error);
    return status;
}

static enum exit_status run_under_layer(const struct options *options)
{
    static struct session session;
    struct error error;
    int result =
        session_open(&session, options, "run", options->arguments.items[0], stderr, &error);
    if (result == 0 && equal(session.target.path, "/"))
        result = fail(&error, -EINVAL,
                      "the layer cannot cover /; name the directory that the command works in");
    int status = result < 0 ? (int)complain(EXIT_USAGE, &error) : measure(&session);
    session_close(&session);
    return status;
}

const struct command run_command = {
    .name = "run",
    .arguments = "DIR -- COMMAND...",
    .summary = "Run COMMAND with the layer over DIR, report, and exit with COMMAND's status.",
    .example = "sudo fsprism run /mnt/mfs -- git clone /src/project /mnt/mfs/project",
    .groups = FOR_LAYER | FOR_RECORDING | FOR_REPORTS | FOR_PROBES,
    .least_arguments = 1,
    .most_arguments = 1,
    .runs_command = RUNS_COMMAND,
    .run = run_under_layer,
};
