#include "collect/mount_watch.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/ended_runs.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

/* Scans take at most this share of a CPU while mounts change, after a first burst. */
#define CHANGE_COST_FACTOR 100
#define BURST (10 * SECOND)
#define SHORTEST_PAUSE (20 * MILLISECOND)

/* A mount also goes with the last process of its namespace, in no system call. */
#define QUIET_COST_FACTOR 10000
#define QUIET_PAUSE (10 * SECOND)

/* A daemon may fork after it has mounted, or hand the mount on to its successor. */
#define DAEMON_SEARCHES 5
#define FIRST_SEARCH_AFTER (100 * MILLISECOND) /* and then four times as long each time */

#define ENDED_RUNS_KEPT 32

struct watched_mount {
    struct collected_mount collected;
    char *name;
    int daemon; /* a pidfd, or -1 */
    unsigned searches;
    uint64_t next_search; /* for its daemon, or 0 */
    bool is_new;
};

struct mount_watch {
    struct mount_watch_parts parts;
    VECTOR(struct watched_mount *) mounts;
    struct ended_runs ended;
    pthread_t thread;
    int stop;
    bool changed, told_of_limit, told_of_miss;
    uint64_t fingerprint;
    uint64_t paid_until, earliest_scan, latest_scan;
};

struct scan {
    struct census census;
    pid_list daemons;
    bool knows_daemons;
};

static const pid_list *daemons_of(struct scan *scan)
{
    if (!scan->knows_daemons)
        scan->daemons = fuse_daemons();
    scan->knows_daemons = true;
    return &scan->daemons;
}

static const struct target *target_of(const struct watched_mount *mount)
{
    return &mount->collected.session.target;
}

static bool is_followed(const struct watched_mount *mount)
{
    return !mount->collected.left;
}

static void tell(const struct mount_watch *watch, const char *news,
                 const struct watched_mount *mount)
{
    const struct run *run = &mount->collected.session.run;
    if (watch->parts.tells_of_mounts && !watch->parts.session_config->anonymize)
        log_line("%s %s (%s)", news, run->path, run->filesystem);
}

static void let_go(struct mount_watch *watch, struct watched_mount *mount)
{
    tell(watch, "no longer following", mount);
    close_fd(&mount->daemon);
    mount->next_search = 0;
    host_collector_let_go(watch->parts.collector, &mount->collected);
}

static void search_later(struct watched_mount *mount)
{
    bool again = mount->searches < DAEMON_SEARCHES;
    mount->next_search = again ? clock_now() + (FIRST_SEARCH_AFTER << 2 * mount->searches++) : 0;
}

static bool has_new_daemon(struct watched_mount *mount, struct scan *scan)
{
    if (!mount->next_search || clock_now() < mount->next_search)
        return false;
    search_later(mount);
    return daemon_among(daemons_of(scan), target_of(mount)->device);
}

/* One that is unmounted lazily goes on for as long as files are open on it. */
static void review_mounts(struct mount_watch *watch, struct scan *scan)
{
    FOR_EACH (mount, watch->mounts)
        if (is_followed(*mount) &&
            (!host_probes_is_alive(watch->parts.probes, &(*mount)->collected.probed) ||
             (census_find(&scan->census, target_of(*mount)->device) &&
              has_new_daemon(*mount, scan))))
            let_go(watch, *mount);
        else if (!census_find(&scan->census, target_of(*mount)->device))
            (*mount)->next_search = 0;
}

/* A filesystem can be mounted over another, or in the place of one that a container still has. */
static char *claim_name(struct mount_watch *watch, const struct scan *scan,
                        const struct network_mount *found)
{
    AUTO_FREE char *name = network_mount_name(found);
    FOR_EACH (mount, watch->mounts) {
        if (!is_followed(*mount) || !equal((*mount)->name, name))
            continue;
        if (census_find(&scan->census, target_of(*mount)->device))
            return format("%s (%u:%u)", name, major(found->device), minor(found->device));
        let_go(watch, *mount);
    }
    return COPY_TEXT(name);
}

static void describe(const struct mount_watch *watch, struct watched_mount *mount)
{
    struct session *session = &mount->collected.session;
    const struct mount_watch_parts *parts = &watch->parts;
    session_describe(session, parts->session_config);
    session->run.among_mounts = true;
    session->run.filter = parts->filter ? COPY_TEXT(parts->filter) : NULL;
    if (parts->slow_log)
        session->parts.slow = slow_log_share(&session->slow_log, parts->slow_log, &session->run,
                                             parts->config->slower);
}

static void mount_free(struct watched_mount *mount)
{
    collected_mount_close(&mount->collected);
    close_fd(&mount->daemon);
    free(mount->name);
    free(mount);
}

static bool prepare(struct mount_watch *watch, struct watched_mount *mount,
                    const struct network_mount *found)
{
    struct session *session = &mount->collected.session;
    if (host_probes_prepare(watch->parts.probes, &mount->collected.probed, &session->target,
                            inbox_sink(session->inbox), &session->run))
        return network_mount_is_there(found);
    if (!watch->told_of_miss && network_mount_is_there(found)) {
        log_line("cannot find %s in the kernel, so it is left out; trace it by its name",
                 session->run.path);
        watch->told_of_miss = true;
    }
    return false;
}

static void follow(struct mount_watch *watch, struct scan *scan, const struct network_mount *found)
{
    struct watched_mount *mount = NEW(struct watched_mount);
    struct session *session = &mount->collected.session;
    struct target *target = &session->target;
    target_of_mount(target, found->entry, found->viewer,
                    is_fuse_mount(found->entry) ? daemons_of(scan) : NULL);
    mount->daemon = target->client ? (int)syscall(SYS_pidfd_open, target->client, 0) : -1;
    describe(watch, mount);
    if (!prepare(watch, mount, found)) {
        mount_free(mount);
        return;
    }
    mount->name = claim_name(watch, scan, found);
    mount->is_new = true;
    free(session->run.path);
    session->run.path = text_as_utf8(mount->name);
    if (target->fuse && mount->daemon < 0)
        search_later(mount);
    if (watch->parts.folder)
        live_recording_open_in(&session->recording, watch->parts.folder);
    host_collector_add(watch->parts.collector, &mount->collected);
    host_probes_begin(watch->parts.probes, &mount->collected.probed);
    *PUSH(watch->mounts) = mount;
}

static bool follows(const struct mount_watch *watch, dev_t device)
{
    FOR_EACH (mount, watch->mounts)
        if (is_followed(*mount) && target_of(*mount)->device == device)
            return true;
    return false;
}

static bool has_room(struct mount_watch *watch)
{
    bool full = watch->mounts.count >= MOST_MOUNTS - ENDED_RUNS_KEPT;
    if (full && !watch->told_of_limit)
        log_line("no more than %zu filesystems can be followed at once, so the others are left out",
                 watch->mounts.count);
    watch->told_of_limit |= full;
    return !full;
}

/* This reads the daemons' programs, so it comes after all that a mount's first calls need. */
static void greet_new_mounts(struct mount_watch *watch)
{
    FOR_EACH (mount, watch->mounts)
        if ((*mount)->is_new) {
            host_collector_describe_client(watch->parts.collector, &(*mount)->collected);
            tell(watch, "following", *mount);
            (*mount)->is_new = false;
        }
}

static void plan_scans(struct mount_watch *watch, uint64_t census_cost, uint64_t cost)
{
    uint64_t now = clock_now();
    watch->paid_until = MAX(watch->paid_until, now) + cost * CHANGE_COST_FACTOR;
    watch->earliest_scan = MAX(now + SHORTEST_PAUSE, elapsed(BURST, watch->paid_until));
    watch->latest_scan = now + MAX(QUIET_PAUSE, census_cost * QUIET_COST_FACTOR);
}

static void scan_mounts(struct mount_watch *watch)
{
    uint64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID);
    host_probes_take_notices(watch->parts.probes);
    watch->changed = false;
    struct scan scan = {census_take()};
    uint64_t census_cost = elapsed(start, clock_read(CLOCK_THREAD_CPUTIME_ID));
    review_mounts(watch, &scan);
    FOR_EACH (found, scan.census.filesystems)
        if (!follows(watch, found->device) && has_room(watch))
            follow(watch, &scan, found);
    if (scan.census.fingerprint != watch->fingerprint)
        host_probes_follow_routes(watch->parts.probes, &scan.census);
    watch->fingerprint = scan.census.fingerprint;
    census_free(&scan.census);
    free(scan.daemons.items);
    plan_scans(watch, census_cost, elapsed(start, clock_read(CLOCK_THREAD_CPUTIME_ID)));
}

static void take_ended_runs(struct mount_watch *watch)
{
    size_t kept = 0;
    eventfd_read(watch->parts.ended, &(eventfd_t){0});
    FOR_EACH (each, watch->mounts) {
        struct session *session = &(*each)->collected.session;
        if (!(*each)->collected.ended) {
            watch->mounts.items[kept++] = *each;
            continue;
        }
        if (watch->parts.conclude)
            watch->parts.conclude(&session->run, session->parts.archive);
        ended_runs_add(&watch->ended, (*each)->name, session->origin, &session->run);
        mount_free(*each);
    }
    watch->mounts.count = kept;
}

static uint64_t next_scan(const struct mount_watch *watch)
{
    uint64_t due = watch->changed ? 0 : watch->latest_scan;
    FOR_EACH (mount, watch->mounts)
        if ((*mount)->next_search)
            due = MIN(due, (*mount)->next_search);
    return MAX(due, watch->earliest_scan);
}

/* False once it is to stop. */
static bool wait_for_news(struct mount_watch *watch)
{
    enum { STOP, ENDED, NOTICE, DAEMONS };
    AUTO_FREE struct pollfd *fds = must(calloc(DAEMONS + watch->mounts.count, sizeof(*fds)));
    fds[STOP] = (struct pollfd){watch->stop, POLLIN};
    fds[ENDED] = (struct pollfd){watch->parts.ended, POLLIN};
    fds[NOTICE] =
        (struct pollfd){watch->changed ? -1 : host_probes_notice_fd(watch->parts.probes), POLLIN};
    for (size_t i = 0; i < watch->mounts.count; i++)
        fds[DAEMONS + i] = (struct pollfd){watch->mounts.items[i]->daemon, POLLIN};
    struct timespec patience = to_timespec(elapsed(clock_now(), next_scan(watch)));
    ppoll(fds, DAEMONS + watch->mounts.count, &patience, NULL);
    watch->changed |= fds[NOTICE].revents != 0;
    for (size_t i = 0; i < watch->mounts.count; i++)
        if (fds[DAEMONS + i].revents) {
            close_fd(&watch->mounts.items[i]->daemon);
            watch->mounts.items[i]->next_search = clock_now();
        }
    if (fds[ENDED].revents) {
        take_ended_runs(watch);
        ended_runs_trim(&watch->ended, ENDED_RUNS_KEPT);
    }
    return !fds[STOP].revents;
}

static void *watch_mounts(void *argument)
{
    struct mount_watch *watch = argument;
    pthread_setname_np(pthread_self(), "fsprism-mounts");
    while (wait_for_news(watch))
        if (clock_now() >= next_scan(watch)) {
            scan_mounts(watch);
            greet_new_mounts(watch);
        }
    return NULL;
}

struct mount_watch *mount_watch_start(const struct mount_watch_parts *parts)
{
    struct mount_watch *watch = NEW(struct mount_watch);
    watch->parts = *parts;
    watch->stop = eventfd(0, EFD_CLOEXEC);
    scan_mounts(watch);
    host_probes_adopt_blocked(parts->probes);
    greet_new_mounts(watch);
    watch->paid_until = watch->earliest_scan = 0;
    if (pthread_create(&watch->thread, NULL, watch_mounts, watch) != 0)
        must(NULL);
    return watch;
}

void mount_watch_stop(struct mount_watch *watch)
{
    eventfd_write(watch->stop, 1);
    pthread_join(watch->thread, NULL);
}

study mount_watch_finish(struct mount_watch *watch)
{
    take_ended_runs(watch);
    if (watch->ended.dropped && watch->parts.tells_of_mounts)
        log_line("of the mounts that are gone, the report has the %d with the most waiting, and "
                 "leaves out %" PRIu64,
                 ENDED_RUNS_KEPT, watch->ended.dropped);
    study runs = ended_runs_take(&watch->ended);
    free(watch->mounts.items);
    close(watch->stop);
    free(watch);
    return runs;
}
