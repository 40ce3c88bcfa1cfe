#include "collect/agent_link.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

/* Calls are divided this much later, at the most, to give an agent time to answer. */
#define PATIENCE (2 * SECOND)
#define MOST_OPEN_QUERIES 65536
#define MOST_UNSENT (1 << 20)
#define STATUS_FOLLOWS_WITHIN (200 * MILLISECOND) /* after a command has closed its output */
#define EXIT_NOT_FOUND 127

#define SAME_RELEASE "install this release of fsprism on that server"
#define TRY_BY_HAND                                                                                \
    "run the command by hand with `--duration 1s` after it; it must start `fsprism agent` "        \
    "without asking for a password"
#define NEEDS_ROOM "check the load on that server, and the way there"

/* It takes over `reason`. A later one replaces an earlier, which can only have been a delay. */
static void set_trouble(struct agent_link *link, char *reason, const char *cure)
{
    free(link->status.reason);
    free(link->status.cure);
    link->status.reason = reason;
    link->status.cure = COPY_TEXT(cure);
    link->changed = true;
}

static void give_up(struct agent_link *link, char *reason, const char *cure)
{
    set_trouble(link, reason, cure);
    link->state = LINK_ENDED;
    link->owes_mark = false;
    agent_command_hang_up(&link->command);
}

void agent_link_start(struct agent_link *link, const char *command, uint64_t now)
{
    *link = (struct agent_link){.status.command = text_as_utf8(command), .started = now};
    link->changed = true;
    int result = agent_command_start(&link->command, command);
    link->channel = (struct channel){link->command.output, link->command.input};
    if (result < 0)
        give_up(link, format("its command could not be started: %s", strerror(-result)),
                "raise the limits on open files and processes");
}

void agent_link_fds(const struct agent_link *link, struct pollfd fds[AGENT_LINK_FDS])
{
    const struct agent_command *command = &link->command;
    fds[0] = (struct pollfd){link->hung_up ? -1 : command->output, POLLIN};
    fds[1] = (struct pollfd){command->errors, POLLIN};
    fds[2] = (struct pollfd){command->ended ? -1 : command->keeper, POLLIN};
}

static bool take_answers(struct agent_link *link, const struct agent_frame *frame,
                         const struct link_listener *listener)
{
    const struct answer *answer = frame->answers.items;
    if (frame->covered > link->sent - link->answered)
        return false;
    for (size_t i = 0, next = 0; i < frame->covered; i++) {
        struct open_query asked = link->open.items[link->answered++];
        struct visit visit = {0};
        bool known = next < frame->answers.count && answer[next].query == i;
        if (known)
            visit = answer[next++].visit;
        visit.identity = asked.query.identity;
        if (frame->kind == FRAME_ANSWERS)
            listener->answered(listener->context, link, asked, known ? &visit : NULL);
    }
    return true;
}

/* An agent may speak only of the daemons that it has listed, and only as its own host's. */
static void take_loads(const struct agent_link *link, const struct agent_frame *frame,
                       daemon_loads *loads)
{
    FOR_EACH (load, frame->loads)
        FOR_EACH (name, link->status.facts.daemons)
            if (equal(*name, load->name) && equal(load->host, link->status.facts.host)) {
                daemon_loads_add(loads, load);
                break;
            }
}

/* False if the agent has no business sending it. */
static bool take_frame(struct agent_link *link, struct agent_frame *frame,
                       const struct link_listener *listener)
{
    switch (frame->kind) {
    case FRAME_FACTS:
        agent_facts_free(&link->status.facts);
        link->status.facts = agent_facts_copy(&frame->facts);
        link->state = LINK_READY;
        return link->changed = true;
    case FRAME_FAILURE:
        give_up(link, COPY_TEXT(frame->failure.reason), frame->failure.cure);
        return true;
    case FRAME_DROPPED:
        set_trouble(link, COPY_TEXT("it dropped answers, since they could not be sent fast enough"),
                    NEEDS_ROOM);
        return take_answers(link, frame, listener);
    case FRAME_ANSWERS:
        return take_answers(link, frame, listener);
    case FRAME_LOADS:
    case FRAME_LOADS_WITH_RECOVERY:
        take_loads(link, frame, listener->loads);
        return true;
    case FRAME_MARK:
        link->owes_mark = false;
        return true;
    default:
        return false;
    }
}

static void take_greeting(struct agent_link *link, struct column_cursor *in)
{
    struct greeting greeting = {0};
    int result = stream_get_greeting(in, &greeting);
    if (result < 0)
        give_up(link, COPY_TEXT("its command printed something else than an agent's greeting"),
                TRY_BY_HAND);
    else if (result && greeting.version != STREAM_VERSION)
        give_up(link,
                format("it speaks version %u of the agent's protocol, and this client version %d",
                       greeting.version, STREAM_VERSION),
                SAME_RELEASE);
    else if (result)
        link->state = LINK_GREETED;
    if (link->state == LINK_GREETED && greeting.offers_recovery)
        stream_ask_for_recovery(&link->channel.unsent);
}

void agent_link_read(struct agent_link *link, const struct link_listener *listener)
{
    struct column_cursor in = channel_unread(&link->channel);
    if (link->state == LINK_STARTING)
        take_greeting(link, &in);
    while (link->state == LINK_GREETED || link->state == LINK_READY) {
        CLEANUP(agent_frame_free) struct agent_frame frame = {0};
        int result = stream_get_frame(&in, &frame);
        if (result == 0)
            break;
        if (result < 0 || !take_frame(link, &frame, listener))
            give_up(
                link, COPY_TEXT("its stream was damaged"),
                "let nothing else write to its output, and give it no terminal, as ssh -t does");
    }
    channel_consume(&link->channel, in);
}

static void explain_end(struct agent_link *link)
{
    const struct agent_command *command = &link->command;
    struct column_cursor unread = channel_unread(&link->channel);
    bool printed = !command->tail[0] && link->state == LINK_STARTING;
    AUTO_FREE char *words = printed
                                ? last_words((const char *)unread.at, link->channel.received.count)
                                : last_words(command->tail, strlen(command->tail));
    AUTO_FREE char *how =
        command->ended ? format("with the status %d", command->status) : COPY_TEXT("its output");
    bool lacks_agent = (command->ended && command->status == EXIT_NOT_FOUND) ||
                       strstr(words, "there is no command 'agent'");
    if (link->state == LINK_READY)
        give_up(link,
                format("it ended %s after %s%s%s", how,
                       show_duration((double)elapsed(link->started, link->hung_up)).text,
                       words[0] ? ": " : "", words),
                "check whether it was killed, or its connection broke");
    else
        give_up(link,
                format("its command ended %s before an agent spoke%s%s", how, words[0] ? ": " : "",
                       words),
                lacks_agent ? "check the command's spelling, and " SAME_RELEASE : TRY_BY_HAND);
}

void agent_link_receive(struct agent_link *link, const struct link_listener *listener, uint64_t now)
{
    if (link->state == LINK_ENDED)
        return;
    if (!link->hung_up && channel_receive(&link->channel) < 0)
        link->hung_up = now;
    agent_link_read(link, listener);
    agent_command_listen(&link->command);
    if (link->state != LINK_ENDED && link->hung_up &&
        (link->command.ended || elapsed(link->hung_up, now) > STATUS_FOLLOWS_WITHIN))
        explain_end(link);
}

static void fall_behind(struct agent_link *link)
{
    if (!link->behind)
        set_trouble(link,
                    format("it fell more than %s behind, so some requests were divided without it",
                           show_duration(PATIENCE).text),
                    NEEDS_ROOM);
    link->behind = true;
}

void agent_link_ask(struct agent_link *link, struct open_query query)
{
    if (link->state != LINK_READY)
        return;
    if (link->open.count - link->answered >= MOST_OPEN_QUERIES ||
        link->channel.unsent.count >= MOST_UNSENT)
        fall_behind(link);
    else
        *PUSH(link->open) = query;
}

static void drop_answered(struct agent_link *link)
{
    if (!link->answered || link->answered < link->open.count / 2)
        return;
    link->open.count -= link->answered;
    link->sent -= link->answered;
    memmove(link->open.items, link->open.items + link->answered,
            link->open.count * sizeof(struct open_query));
    link->answered = 0;
}

void agent_link_flush(struct agent_link *link, uint64_t now)
{
    if (link->state != LINK_READY)
        return;
    drop_answered(link);
    while (link->sent < link->open.count) {
        struct query queries[STREAM_MAX_QUERIES];
        size_t count = 0;
        for (; count < LENGTH(queries) && link->sent < link->open.count; link->sent++) {
            link->open.items[link->sent].sent = now;
            queries[count++] = link->open.items[link->sent].query;
        }
        stream_put_queries(&link->channel.unsent, queries, count);
    }
    channel_send(&link->channel); /* if it has gone, its output says why */
}

/* A hop is asked later than requests that ended after its own, so the first need not be earliest.
 */
uint64_t agent_link_awaited(struct agent_link *link, uint64_t now)
{
    uint64_t origin = UINT64_MAX;
    if (link->state != LINK_READY)
        return origin;
    if (link->answered == link->open.count)
        link->behind = false;
    else if (link->answered < link->sent &&
             elapsed(link->open.items[link->answered].sent, now) > PATIENCE)
        fall_behind(link);
    for (size_t i = link->answered; i < link->open.count && !link->behind; i++)
        origin = MIN(origin, link->open.items[i].origin);
    return origin;
}

void agent_link_mark(struct agent_link *link)
{
    if (link->state != LINK_READY || link->behind)
        return;
    stream_put_mark(&link->channel.unsent);
    link->owes_mark = true;
}

void agent_link_end(struct agent_link *link)
{
    AUTO_FREE char *words = last_words(link->command.tail, strlen(link->command.tail));
    if (link->state == LINK_STARTING || link->state == LINK_GREETED)
        set_trouble(link, format("no agent spoke%s%s", words[0] ? ": " : "", words), TRY_BY_HAND);
    else if (link->owes_mark && !link->status.reason)
        set_trouble(link, COPY_TEXT("it had stopped answering by the end"), NEEDS_ROOM);
    link->state = LINK_ENDED;
    agent_command_hang_up(&link->command);
}

void agent_link_free(struct agent_link *link)
{
    agent_command_hang_up(&link->command);
    agent_command_reap(&link->command);
    agent_status_free(&link->status);
    channel_free(&link->channel);
    free(link->open.items);
}
