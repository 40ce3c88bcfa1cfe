/* fsprism run: runs a command with the layer over DIR, where only that command sees it. */
#include "cli/session.h"
#include "cli/signals.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_BY_SIGNAL 128

static void become_command(char **command, const char *directory)
{
    signals_hand_back();
    /* If the working directory is within DIR, this moves it onto the layer. */
    if (directory && chdir(directory) < 0)
        log_line("cannot enter %s again: %m; relative paths are not measured", directory);
    execvp(command[0], command);
    int code = errno;
    log_line("cannot run %s: %m; check its name and your PATH", command[0]);
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static int await_command(pid_t child)
{
    AUTO_CLOSE int exited = (int)syscall(SYS_pidfd_open, child, 0);
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        struct wakening wakening = wait_for(exited, exited < 0 ? 50 : -1);
        if (wakening.signal && !wakening.from_terminal)
            kill(child, wakening.signal);
    }
    return WIFSIGNALED(status) ? EXIT_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

static int measure(struct session *session)
{
    struct error error;
    const char *path = session->target.path;
    AUTO_FREE char *directory = getcwd(NULL, 0);
    bool inside = directory && starts_with(directory, path) && strchr("/", directory[strlen(path)]);
    int result = enter_private_mounts(true, &error);
    session_attach_probes(session, true);
    if ((result ?: session_mount(session, path, path, false, &error)) < 0) {
        log_line("%s. The command runs all the same, but is not measured", error.text);
        session_do_without_layer(session, &error);
    }
    session_begin(session);
    pid_t child = fork();
    if (child == 0)
        become_command(session->options->command, inside ? directory : NULL);
    if (child < 0)
        log_line("cannot start a process: %m");
    int status = child < 0 ? EXIT_FAILED : await_command(child);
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
    .runs_command = true,
    .run = run_under_layer,
};
