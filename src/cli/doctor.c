/* fsprism doctor: tries each thing that fsprism needs, and says how to mend what fails. */
#include "cli/commands.h"
#include "collect/checks.h"
#include "output/grid.h"

#include <sys/utsname.h>

static void print_check(const char *what, const char *detail, const char *cure)
{
    print_line(stdout, "%-8s %-12s %s", cure ? "missing" : "ok", what, detail);
    if (cure)
        print_line(stdout, "         %-12s -> %s", "", cure);
}

static enum exit_status run_doctor(const struct options *options)
{
    static struct session session;
    struct utsname system;
    struct error error;
    if (options->arguments.count &&
        session_open(&session, &options->session, options->arguments.items[0], &error) < 0) {
        session_close(&session);
        return complain(EXIT_USAGE, &error);
    }
    uname(&system);
    print_line(stdout, "Linux %s on %s, as %s", system.release, system.machine,
               geteuid() ? "an ordinary user" : "root");
    check_host(print_check);
    if (options->arguments.count) {
        print_line(stdout, "%s", "");
        print_line(stdout, "%s: %s", session.target.path, session.target.filesystem);
        check_directory(print_check, &session);
    }
    session_close(&session);
    return EXIT_DONE;
}

const struct command doctor_command = {
    .name = "doctor",
    .arguments = "[DIR]",
    .summary = "Say what works on this host and for DIR, and how to fix the rest.",
    .example = "sudo fsprism doctor /mnt/mfs",
    .groups = FOR_PROBES,
    .most_arguments = 1,
    .run = run_doctor,
};
