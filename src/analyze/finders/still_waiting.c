/* Calls that have not returned. */
#include "analyze/finders/finders.h"

static const char *next_step(const struct run *run, const struct slow_call *call)
{
    if (call->steps.count)
        return "Check that this server is running and can be reached.";
    if (call->op == OP_LOCK)
        return "Look for the process that holds this lock.";
    if (call->split.ns[CAUSE_ALREADY_BLOCKED] && run->remote)
        return "It was blocked before the trace began, so its request was not seen. To find the "
               "server that does not answer, make a like call while the trace runs.";
    return "Nothing shows what it waits for; /proc/PID/task/*/stack says where it sleeps.";
}

void find_still_waiting(struct examination *exam)
{
    const slow_calls *waiting = &exam->run->profile.waiting;
    if (!waiting->count)
        return;
    const struct slow_call *oldest = waiting->items, *with_request = NULL;
    FOR_EACH (call, *waiting) {
        if (call->length > oldest->length)
            oldest = call;
        if (call->steps.count && (!with_request || call->length > with_request->length))
            with_request = call;
    }
    const struct step *step = with_request ? with_request->steps.items : NULL;
    AUTO_FREE char *server = step ? format("%s no answer from %s %s",
                                           with_request == oldest ? ", with" : ". Another has",
                                           server_word(exam->run, step->role), step->server)
                                  : COPY_TEXT("");
    warn(exam, "still-waiting",
         format("%s%zu %s not returned. For at least %s: %s %s by %s[%u]%s.",
                waiting->count == PROFILE_MAX_WAITING ? "At least " : "", waiting->count,
                waiting->count == 1 ? "operation has" : "operations have",
                show_duration((double)oldest->length).text, op_name(oldest->op),
                oldest->path ?: "(path not known)", oldest->process, oldest->pid, server),
         next_step(exam->run, with_request ?: oldest));
}
