/* The client daemon was stopped. */
#include "analyze/causes/causes.h"

void find_client_stalled(struct examination *exam)
{
    const struct run *run = exam->run;
    struct symptom sum = sum_of(exam, OF(CLIENT_STOPPED));
    if (!is_worth_naming(exam, sum.waited))
        return;
    AUTO_FREE char *waits = describe_waits(&sum);
    name_cause(exam,
               (struct diagnosis){
                   "client-stalled",
                   SPECIFIC_CAUSE,
                   format("%s, on this host, was stopped", run->client ?: "the client daemon"),
                   format("%s while a signal or a debugger held it. No server was asked "
                          "meanwhile.",
                          waits),
                   name_client_daemon(run),
                   sum,
                   {TROUBLE_CLIENT_STOPPED, .process = run->client, .pid = run->client_pid},
                   {"folder-lock"}});
}
