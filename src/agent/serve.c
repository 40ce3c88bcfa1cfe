#include "agent/serve.h"

#include "agent/channel.h"
#include "agent/stream.h"
#include "base/clock.h"
#include "base/signals.h"

#include <fcntl.h>
#include <poll.h>

#define UPDATE_EVERY_MS 100
#define MOST_UNSENT (4 << 20)

struct service {
    struct watcher *watcher;
    struct channel channel;
    uint64_t
        dropped; /* queries whose answers had no room, and which the client is yet to hear of */
    bool owes_facts, owes_mark;
    bool tells_recovery; /* the client has asked for it */
    uint64_t next_report;
};

static bool has_room(const struct service *service)
{
    return service->channel.unsent.count < MOST_UNSENT;
}

static void answer_queries(struct service *service, const struct agent_frame *frame)
{
    if (service->dropped || !has_room(service)) {
        service->dropped += frame->queries.count;
        return;
    }
    struct answers answers = {0};
    FOR_EACH (query, frame->queries) {
        struct visit visit;
        answers_add(&answers, watcher_answer(service->watcher, query, &visit) ? &visit : NULL);
    }
    stream_put_answers(&service->channel.unsent, &answers);
}

static int take_frames(struct service *service, struct error *error)
{
    struct column_cursor in = channel_unread(&service->channel);
    for (;;) {
        CLEANUP(agent_frame_free) struct agent_frame frame = {0};
        int result = stream_get_frame(&in, &frame);
        if (result == 0)
            break;
        if (result > 0 && frame.kind == FRAME_QUERIES)
            answer_queries(service, &frame);
        else if (result > 0 && frame.kind == FRAME_MARK)
            service->owes_mark = true;
        else if (result > 0 && frame.kind == FRAME_LOADS_WITH_RECOVERY)
            service->tells_recovery = true;
        else
            return fail(error, -EPROTO,
                        "the agent's input is not from fsprism; start it with --agent, or give it "
                        "--duration for a report on this server");
    }
    channel_consume(&service->channel, in);
    return 0;
}

/* While there is no room, the loads go on adding up in the watcher. */
static void report(struct service *service)
{
    column_bytes *out = &service->channel.unsent;
    uint64_t now = clock_now();
    if (service->dropped)
        stream_put_dropped(out, service->dropped);
    service->dropped = 0;
    if (now < service->next_report && !service->owes_mark)
        return;
    if (service->owes_facts)
        stream_put_facts(out, watcher_facts(service->watcher));
    CLEANUP(daemon_loads_free) daemon_loads loads = {0};
    watcher_take_loads(service->watcher, &loads);
    stream_put_loads(out, &loads, service->tells_recovery);
    if (service->owes_mark)
        stream_put_mark(out);
    service->owes_facts = service->owes_mark = false;
    service->next_report = now + SECOND;
}

static int serve_client(struct service *service, struct error *error)
{
    struct channel *channel = &service->channel;
    for (;;) {
        /* After the read, so that the watcher has seen every request that is asked about. */
        service->owes_facts |= watcher_update(service->watcher);
        int result = take_frames(service, error);
        if (result < 0)
            return result;
        if (has_room(service))
            report(service);
        if (channel_send(channel) < 0)
            return 0;
        struct pollfd fds[] = {{channel->in, POLLIN},
                               {channel->out, channel->unsent.count ? POLLOUT : 0},
                               {signals_fd(), POLLIN},
                               {watcher_fd(service->watcher), POLLIN}};
        poll(fds, LENGTH(fds), UPDATE_EVERY_MS);
        if ((fds[0].revents && channel_receive(channel) < 0) || fds[1].revents & ~POLLOUT ||
            fds[2].revents)
            return 0;
    }
}

static void tell_failure(struct channel *channel, struct error error)
{
    char *cure = strrchr(error.text, ';');
    if (cure)
        *cure++ = '\0';
    stream_put_failure(&channel->unsent, error.text,
                       cure ? cure + strspn(cure, " ") : "run `fsprism doctor` on that server");
    channel_send(channel);
}

int agent_serve(const struct watcher_config *config, struct error *error)
{
    struct service service = {.channel = {STDIN_FILENO, STDOUT_FILENO}, .owes_facts = true};
    int in_flags = fcntl(STDIN_FILENO, F_GETFL), out_flags = fcntl(STDOUT_FILENO, F_GETFL);
    fcntl(STDIN_FILENO, F_SETFL, in_flags | O_NONBLOCK);
    fcntl(STDOUT_FILENO, F_SETFL, out_flags | O_NONBLOCK);
    stream_put_greeting(&service.channel.unsent);
    channel_send(&service.channel);
    int result = watcher_start(config, &service.watcher, error);
    if (result == 0) {
        result = serve_client(&service, error);
        watcher_stop(service.watcher);
    }
    if (result < 0)
        tell_failure(&service.channel, *error);
    channel_free(&service.channel);
    /* Whoever started us may share them. */
    fcntl(STDIN_FILENO, F_SETFL, in_flags);
    fcntl(STDOUT_FILENO, F_SETFL, out_flags);
    return result;
}

int agent_survey(const struct watcher_config *config, uint64_t duration, struct agent_facts *facts,
                 daemon_loads *loads, struct error *error)
{
    struct watcher *watcher;
    int result = watcher_start(config, &watcher, error);
    if (result < 0)
        return result;
    uint64_t taken = clock_now(), end = duration ? taken + duration : UINT64_MAX;
    for (bool goes_on = true; goes_on;) {
        uint64_t left = elapsed(clock_now(), end) / MILLISECOND + 1;
        goes_on = !wait_for(watcher_fd(watcher), (int)MIN(left, UPDATE_EVERY_MS)).signal &&
                  clock_now() < end;
        watcher_update(watcher);
        if (goes_on && elapsed(taken, clock_now()) < SECOND)
            continue;
        watcher_take_loads(watcher, loads);
        taken = clock_now();
    }
    *facts = agent_facts_copy(watcher_facts(watcher));
    watcher_stop(watcher);
    return 0;
}
