/* fsprism top: a trace, shown second by second. */
#include "base/signals.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "collect/host_tracer.h"
#include "collect/tracer.h"
#include "output/mounts_feed.h"
#include "output/screen.h"

#define KEY_POLL_MS 100
#define PLAIN_ROWS 20

struct top {
    const struct options *options;
    struct tracer tracer;
    struct host_tracer *host; /* in its place, with --all */
    struct screen_feed feed;
};

static bool goes_on(struct top *top)
{
    return top->host ? host_tracer_patience(top->host) != 0 : tracer_goes_on(&top->tracer);
}

static void print_second(struct top *top)
{
    const struct options *options = top->options;
    CLEANUP(moment_free) struct moment moment = {0};
    if (!screen_feed_take(&top->feed, &moment))
        return;
    moment_sort(&moment, options->view, options->order);
    moment_print(stdout, &moment, options->view, PLAIN_ROWS);
    fflush(stdout);
}

static void print_seconds(struct top *top)
{
    while (goes_on(top) && !ferror(stdout) && !wait_for(-1, KEY_POLL_MS).signal)
        print_second(top);
}

static void show_seconds(struct top *top, struct screen *screen)
{
    CLEANUP(moment_free) struct moment moment = {0};
    while (goes_on(top) && screen_read_keys(screen)) {
        if (!screen_is_paused(screen))
            screen_feed_take(&top->feed, &moment);
        screen_draw(screen, &moment);
        if (wait_for(isatty(STDIN_FILENO) ? STDIN_FILENO : -1, KEY_POLL_MS).signal)
            break;
    }
}

/* True if it printed plain text. */
static bool show_until_told(struct top *top)
{
    struct screen *screen = screen_open(top->options->view, top->options->order);
    bool plain = !screen;
    if (plain) {
        print_seconds(top);
    } else {
        show_seconds(top, screen);
        screen_close(screen);
    }
    return plain;
}

static enum exit_status show(struct top *top)
{
    struct session *session = &top->tracer.session;
    struct error error;
    session->parts.each_second.tell = screen_feed_put;
    session->parts.each_second.context = &top->feed;
    if (tracer_begin(&top->tracer, &error) < 0)
        return complain(EXIT_FAILED, &error);
    bool plain = show_until_told(top);
    tracer_end(&top->tracer);
    if (plain)
        print_second(top);
    screen_feed_free(&top->feed);
    if (session->run.incomplete)
        log_line("%s", session->run.incomplete);
    return live_recording_check(&session->recording, &error) < 0 ? complain(EXIT_FAILED, &error)
                                                                 : EXIT_DONE;
}

static enum exit_status show_all(struct top *top)
{
    CLEANUP(mounts_feed_free) struct mounts_feed mounts = {&top->feed};
    struct host_listeners listeners = {
        {mounts_feed_join, mounts_feed_put, mounts_feed_leave, mounts_feed_show, &mounts}};
    struct error error;
    if (host_tracer_begin(top->host, listeners, &error) < 0)
        return complain(EXIT_FAILED, &error);
    bool plain = show_until_told(top);
    study runs = host_tracer_end(top->host);
    study_free(&runs);
    if (plain)
        print_second(top);
    screen_feed_free(&top->feed);
    return EXIT_DONE;
}

static enum exit_status run_top_on_all(struct top *top)
{
    const struct options *options = top->options;
    struct error error;
    if (options->session.record) {
        log_line(
            "`top --all` keeps no recording; use `fsprism trace --all --record DIR --retain 24h`");
        return EXIT_USAGE;
    }
    int result = host_tracer_open(&top->host, &options->trace, &options->session, &error);
    enum exit_status status = result < 0 ? complain(EXIT_USAGE, &error) : show_all(top);
    host_tracer_close(top->host);
    return status;
}

static enum exit_status run_top(const struct options *options)
{
    struct top top = {options, .feed = {&top.tracer.session.run, PTHREAD_MUTEX_INITIALIZER}};
    struct error error;
    if (options->trace.all)
        return run_top_on_all(&top);
    int result = tracer_open(&top.tracer, &options->trace, &options->session,
                             options->arguments.items[0], &error)
                     ?: output_check_recording(options, &error);
    enum exit_status status = result < 0 ? complain(EXIT_USAGE, &error) : show(&top);
    tracer_close(&top.tracer);
    return status;
}

const struct command top_command = {
    .name = "top",
    .arguments = "DIR|--all",
    .summary = "Show live what is slow on DIR's filesystem, why, and what is blocked.",
    .example = "sudo fsprism top /mnt/cephfs --view process",
    .groups = FOR_WATCHING | FOR_TOP | FOR_RECORDING | FOR_PROBES,
    .least_arguments = 1,
    .most_arguments = 1,
    .run = run_top,
};
