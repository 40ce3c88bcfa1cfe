/* fsprism agent: watches this server's daemons, for a client or for a report of its own. */
#include "agent/serve.h"
#include "base/signals.h"
#include "cli/commands.h"
#include "output/server_report.h"

static enum exit_status report_on_server(const struct options *options)
{
    CLEANUP(agent_facts_free) struct agent_facts facts = {0};
    CLEANUP(daemon_loads_free) daemon_loads loads = {0};
    struct error error;
    if (!options->trace.duration && isatty(STDERR_FILENO))
        log_line("watching this server's daemons; Ctrl-C ends it and prints the report");
    int result = agent_survey(&options->watcher, options->trace.duration, &facts, &loads, &error);
    if (result < 0)
        return complain(result == -ESRCH ? EXIT_USAGE : EXIT_FAILED, &error);
    if (options->server_format == SERVER_FORMAT_JSON)
        server_report_json(stdout, &facts, &loads);
    else
        server_report_text(stdout, &facts, &loads);
    if (fflush(stdout) == 0)
        return EXIT_DONE;
    log_line("cannot write the report: %s; check where standard output goes", strerror(errno));
    return EXIT_FAILED;
}

static enum exit_status run_agent(const struct options *options)
{
    struct error error;
    signals_take_over();
    if (options->trace.duration || options->server_format || isatty(STDIN_FILENO))
        return report_on_server(options);
    return agent_serve(&options->watcher, &error) < 0 ? complain(EXIT_FAILED, &error) : EXIT_DONE;
}

const struct command agent_command = {
    .name = "agent",
    .arguments = "",
    .summary = "Watch this server's storage daemons, for --agent or for a report.",
    .example = "sudo fsprism trace /mnt/ceph --agent 'ssh mds1 sudo fsprism agent'",
    .groups = FOR_AGENT,
    .run = run_agent,
};
