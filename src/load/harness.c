#include "load/harness.h"

#include "base/clock.h"
#include "base/progress_bar.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/units.h"

#define PROGRESS_EVERY_MS 100
#define PATIENCE (3 * SECOND) /* with calls that are under way at Ctrl-C */
#define DEFAULT_TIMEOUT (300 * SECOND)
#define LEAST_WAIT_TO_CLEAN_UP (30 * SECOND)

static uint64_t timeout_of(const struct harness *harness)
{
    return harness->config->timeout ?: DEFAULT_TIMEOUT;
}

int harness_open(struct harness *harness, const struct harness_config *config,
                 const struct session_config *session_config, const char *directory,
                 struct error *error)
{
    harness->config = config;
    harness->session.times_own_calls = true;
    return session_open(&harness->session, session_config, directory, error);
}

void harness_choose_via(struct harness *harness, enum via via)
{
    harness->via = via;
    harness->private_mounts =
        via != VIA_DIRECT && enter_private_mounts(false, &(struct error){0}) == 0;
}

static int mount_layer(struct harness *harness, struct error *error)
{
    const char *folder = harness->workdir.path;
    int result = session_mount(&harness->session, folder, folder, !harness->private_mounts, error);
    harness->workdir.cached = result == 0 && harness->session.config->layer.cache;
    if (result == 0 || harness->via == VIA_LAYER)
        return result
                   ?: workdir_cover(&harness->workdir, layer_device(harness->session.layer), error);
    session_do_without_layer(&harness->session, error);
    return 0;
}

/* False if the threads are stuck, and the user or the timeout has run out of patience. */
static bool await_threads(struct harness *harness, const struct running_load *load)
{
    AUTO_FREE char *name = text_for_terminal(load->name);
    for (uint64_t steps = 0, last_step = clock_now();;) {
        struct wakeup wakeup = wait_for(load->done_fd, load->every_ms ?: PROGRESS_EVERY_MS);
        struct progress progress = load->progress(load->context);
        uint64_t now = clock_now();
        last_step = progress.steps == steps ? last_step : now;
        steps = progress.steps;
        if (!harness->stopped && (wakeup.signal || elapsed(last_step, now) > timeout_of(harness))) {
            harness->stopped = now;
            harness->timed_out = !wakeup.signal;
            log_debug("stopping the load, %s",
                      wakeup.signal ? "for a signal" : "since no call returns");
            load->cancel(load->context);
        }
        if (wakeup.ready)
            return true;
        if (harness->stopped && elapsed(harness->stopped, now) > PATIENCE)
            return false;
        progress_bar_show(harness->stopped ? "stopping"
                                           : (progress.laying_out ? "laying out" : name),
                          progress.fraction);
    }
}

int harness_await(struct harness *harness, struct running_load load, struct error *error)
{
    harness->session.abandoned = !await_threads(harness, &load);
    if (harness->session.abandoned)
        harness->stuck = load;
    int result = harness->session.abandoned ? 0 : load.end(load.context, error);
    if (result == 0 && harness->timed_out)
        return fail(error, -ETIMEDOUT,
                    "no call returned for %s; check the servers, or raise --timeout",
                    show_duration((double)timeout_of(harness)).text);
    return result == 0 && harness->stopped ? fail(error, -EINTR, "interrupted") : result;
}

/* The threads were stuck for longer than the timeout, and the user has not asked to stop. */
static bool tidies_late(const struct harness *harness)
{
    return harness->stuck.end && harness->timed_out;
}

/* A server that comes back lets us remove the files after all. */
bool harness_finish_tidying(struct harness *harness)
{
    if (!tidies_late(harness))
        return harness->tidied;
    uint64_t patience = MAX(timeout_of(harness), LEAST_WAIT_TO_CLEAN_UP);
    log_line("waiting up to %s for the filesystem, to tidy %s; Ctrl-C leaves it as it is",
             show_duration((double)patience).text, harness->workdir.path);
    if (wait_for(harness->stuck.done_fd, (int)MIN(patience / MILLISECOND, INT_MAX)).ready) {
        harness->stuck.end(harness->stuck.context, &(struct error){0});
        harness->session.abandoned = false;
        session_unmount(&harness->session);
    }
    return workdir_leave(&harness->workdir, harness->session.abandoned);
}

static int run_load(struct harness *harness, int (*run)(void *context, struct error *error),
                    void *context, struct error *error)
{
    struct session *session = &harness->session;
    session_attach_probes(session,
                          (struct probe_options){.with_layer = harness->via != VIA_DIRECT});
    int result = harness->via == VIA_DIRECT ? 0 : mount_layer(harness, error);
    if (result < 0)
        return result;
    session_begin(session);
    result = run(context, error);
    progress_bar_clear();
    if (result < 0)
        session_cut_short(session, error->text);
    return result;
}

int harness_measure(struct harness *harness, int (*run)(void *context, struct error *error),
                    void *context, struct error *error)
{
    struct session *session = &harness->session;
    int result = run_load(harness, run, context, error);
    workdir_uncover(&harness->workdir);
    session_unmount(session);
    /* Before the session ends, since the servers count these requests too. */
    harness->tidied = !tidies_late(harness) && workdir_leave(&harness->workdir, session->abandoned);
    if (session->collector)
        session_end(session);
    return result;
}

bool harness_close(struct harness *harness)
{
    session_close(&harness->session);
    if (!harness->session.abandoned)
        workdir_free(&harness->workdir);
    return !harness->session.abandoned;
}
