#include "host/workloads.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/map.h"
#include "host/cgroups.h"
#include "host/pod.h"

#define PATIENCE (500 * MILLISECOND)
#define FIRST_RETRY (100 * MILLISECOND)
#define SLOWEST_RETRY (30 * SECOND)
#define PROCESS_TRUSTED_FOR (10 * SECOND) /* it may be moved, and its id is used again */
#define MOST_EARLY_RETRIES 8
#define USER_NAME_SIZE 64

/* When to look for what is missing. Zeroed, that is now. */
struct retry {
    uint64_t due, pause;
};

struct known_group {
    char *path;
    struct cgroup_owner owner;
    volume_mounts volumes;
    bool named, volumes_final;
    struct retry retry;
    uint64_t last_program; /* the key of its name */
    unsigned early_retries;
    /* The latest answer, since the next is nearly always the same. */
    char *words, user[USER_NAME_SIZE];
    const char *volume;
};

struct known_user {
    char name[USER_NAME_SIZE];
    struct retry retry;
};

struct known_process {
    uint64_t group; /* the key of its group of version 1, or 0 if that says nothing */
    uint64_t expires;
};

static uint64_t key_of(const char *text)
{
    return map_key(0, text, strlen(text));
}

static bool is_due(struct retry *retry, uint64_t now)
{
    if (now < retry->due)
        return false;
    retry->pause = retry->pause ? MIN(2 * retry->pause, SLOWEST_RETRY) : FIRST_RETRY;
    retry->due = now + retry->pause;
    return true;
}

struct user_errand {
    uid_t uid;
    char name[USER_NAME_SIZE];
};

static void *look_up_user(void *context)
{
    struct user_errand *errand = context;
    CLEANUP(node_free) struct node node = node_find();
    AUTO_FREE char *name = node_user_name(&node, errand->uid);
    SET_TEXT(errand->name, name ?: "");
    return NULL;
}

/* The users of a process that we cannot see are not those of the /etc/passwd that we can. */
static const char *user_name(struct workloads *workloads, uid_t uid, const struct caller *caller)
{
    uint64_t key = (uint64_t)uid << 1 | !caller->pid;
    struct known_user *user = recent_latest(&workloads->users, key);
    if (!user) {
        user = recent_add(&workloads->users, key);
        snprintf(user->name, sizeof(user->name), uid ? "%u" : "root", uid);
    }
    if (!uid || !caller->pid || !is_due(&user->retry, caller->time))
        return user->name;
    struct user_errand *errand = NEW(struct user_errand);
    errand->uid = uid;
    if (!errand_run(&workloads->runner, look_up_user, errand, free, PATIENCE))
        return user->name;
    if (errand->name[0]) {
        SET_TEXT(user->name, errand->name);
        user->retry.due = UINT64_MAX;
    }
    free(errand);
    return user->name;
}

static void group_free(struct known_group *group)
{
    free(group->path);
    free(group->words);
    workload_name_free(&group->owner.workload);
    volume_mounts_free(&group->volumes);
}

struct group_errand {
    struct known_group found;
    pid_t caller;
};

static void discard_group_errand(void *errand)
{
    group_free(&((struct group_errand *)errand)->found);
    free(errand);
}

/* The caller may have ended by now. Any other process of its container has the same mounts. */
static bool find_container_mounts(const struct group_errand *errand, struct mounts *inside)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        pid_t member = attempt ? cgroup_first_member(errand->found.path) : errand->caller;
        if (!member)
            continue;
        *inside = mounts_of(member);
        if (pod_has_mounts(&errand->found.owner, inside))
            return true;
        mounts_free(inside);
    }
    return false;
}

static void *look_up_group(void *context)
{
    struct group_errand *errand = context;
    struct known_group *found = &errand->found;
    CLEANUP(node_free) struct node node = node_find();
    if (!found->owner.pod_uid[0]) {
        AUTO_FREE char *name = node_container_name(&node, found->owner.container_id);
        workload_name_set(&found->owner.workload, WORKLOAD_CONTAINER, name ?: "", SIZE_MAX);
        found->named = name;
        return NULL;
    }
    struct mounts mounts;
    struct mounts *inside = find_container_mounts(errand, &mounts) ? &mounts : NULL;
    found->named = pod_find_names(&found->owner, &node, inside);
    found->volumes = pod_find_volumes(&found->owner, &node, inside);
    found->volumes_final = inside;
    if (inside)
        mounts_free(inside);
    return NULL;
}

/* A pod's folders go before its last calls are counted, so nothing that was known is given up. */
static void learn(struct known_group *group, struct known_group *found)
{
    for (enum workload_part part = 0; part < WORKLOAD_PART_COUNT; part++)
        workload_name_set(&group->owner.workload, part, found->owner.workload.parts[part] ?: "",
                          SIZE_MAX);
    group->named |= found->named;
    if (!group->volumes_final && (found->volumes_final || found->volumes.count)) {
        volume_mounts_free(&group->volumes);
        group->volumes = found->volumes;
        group->volumes_final = found->volumes_final;
        found->volumes = (volume_mounts){0};
    }
    free(group->words);
    group->words = NULL;
}

/* A container's first calls are its runtime's. By the time another program calls, it is set up. */
static bool is_worth_a_look(struct known_group *group, const struct caller *caller)
{
    uint64_t program = key_of(caller->process);
    if (program != group->last_program && group->early_retries < MOST_EARLY_RETRIES) {
        group->early_retries++;
        group->retry = (struct retry){0};
    }
    group->last_program = program;
    return is_due(&group->retry, caller->time);
}

static void complete(struct workloads *workloads, struct known_group *group,
                     const struct caller *caller)
{
    if ((group->named && group->volumes_final) || !is_worth_a_look(group, caller))
        return;
    struct group_errand *errand = NEW(struct group_errand);
    *errand = (struct group_errand){{COPY_TEXT(group->path), group->owner}, caller->pid};
    errand->found.owner.workload = (struct workload_name){0};
    if (!errand_run(&workloads->runner, look_up_group, errand, discard_group_errand, PATIENCE)) {
        log_debug("the node's files do not answer, so %s keeps its ids for now", group->path);
        return;
    }
    learn(group, &errand->found);
    discard_group_errand(errand);
}

static struct known_group *group_at(struct workloads *workloads, const char *path)
{
    struct recent *groups = &workloads->groups;
    struct known_group *group = recent_latest(groups, key_of(path));
    if (group)
        return group;
    if (recent_next_to_go(groups))
        group_free(recent_next_to_go(groups));
    group = recent_add(groups, key_of(path));
    group->path = COPY_TEXT(path);
    group->owner = cgroup_owner_of(path);
    group->volumes_final = !group->owner.pod_uid[0];
    group->named = !group->owner.pod_uid[0] && !group->owner.container_id[0];
    return group;
}

/* The probes give only the group of version 2. Slurm and the runtimes all use the freezer. */
static struct known_group *group_of_version_1(struct workloads *workloads,
                                              const struct caller *caller)
{
    uint64_t key = key_of(caller->cgroup) +
                   map_key((uint64_t)caller->pid, caller->process, strlen(caller->process));
    struct known_process *process = recent_latest(&workloads->processes, key);
    struct known_group *group =
        process && process->group ? recent_latest(&workloads->groups, process->group) : NULL;
    if (process && caller->time < process->expires)
        return group;
    process = process ?: recent_add(&workloads->processes, key);
    process->expires = caller->time + PROCESS_TRUSTED_FOR;
    AUTO_FREE char *path = cgroup_of_process(caller->pid, "freezer");
    if (!path)
        return group;
    group = group_at(workloads, path);
    process->group = is_confined(&group->owner.workload) ? key_of(path) : 0;
    return process->group ? group : NULL;
}

static struct known_group *group_of(struct workloads *workloads, const struct caller *caller)
{
    struct known_group *group = group_at(workloads, caller->cgroup);
    if (!workloads->has_version_1 || !caller->pid || is_confined(&group->owner.workload))
        return group;
    /* That look-up may push the first group out. */
    return group_of_version_1(workloads, caller) ?: group_at(workloads, caller->cgroup);
}

/*
 * A uid in a container is not the node's user of that number. Root says nothing of a unit, and in
 * a job it is slurmstepd.
 */
static const char *user_of(struct workloads *workloads, const struct cgroup_owner *owner,
                           const struct caller *caller)
{
    char *const *parts = owner->workload.parts;
    uid_t uid = owner->job_user ?: caller->uid;
    if (parts[WORKLOAD_POD] || parts[WORKLOAD_CONTAINER] ||
        (!uid && (parts[WORKLOAD_UNIT] || parts[WORKLOAD_JOB])))
        return "";
    return user_name(workloads, uid, caller);
}

static void begin(struct workloads *workloads)
{
    AUTO_FREE char *freezer = cgroup_of_process(getpid(), "freezer");
    workloads->has_version_1 = freezer;
    workloads->groups = RECENT(struct known_group, WORKLOADS_REMEMBERED);
    workloads->users = RECENT(struct known_user, WORKLOADS_REMEMBERED);
    workloads->processes = RECENT(struct known_process, WORKLOADS_REMEMBERED);
}

char *workloads_name(struct workloads *workloads, const struct caller *caller)
{
    if (!workloads->groups.capacity)
        begin(workloads);
    struct known_group *group = group_of(workloads, caller);
    complete(workloads, group, caller);
    const char *user = user_of(workloads, &group->owner, caller);
    const char *volume = volume_of_call(&group->volumes, caller->device, caller->path);
    if (!group->words || group->volume != volume || !equal(group->user, user)) {
        SET_TEXT(group->user, user);
        group->volume = volume;
        struct workload_name whole = group->owner.workload; /* its parts are only borrowed */
        whole.parts[WORKLOAD_USER] = user[0] ? group->user : NULL;
        whole.parts[WORKLOAD_VOLUME] = (char *)volume;
        free(group->words);
        group->words = workload_name_words(&whole);
    }
    return COPY_TEXT(group->words);
}

void workloads_free(struct workloads *workloads)
{
    errand_runner_free(&workloads->runner);
    for (uint64_t number = workloads->groups.count; recent_at(&workloads->groups, number); number--)
        group_free(recent_at(&workloads->groups, number));
    recent_free(&workloads->groups);
    recent_free(&workloads->users);
    recent_free(&workloads->processes);
}
