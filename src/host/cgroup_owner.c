#include "host/cgroup_owner.h"

#include "base/text.h"
#include "base/util.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define SLUID_DIGITS DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"
#define SLUID_LENGTH 13
#define STATIC_POD_UID_LENGTH 32
#define SHORT_POD_UID 8
#define SHORT_CONTAINER_ID 12
#define DEEPEST 64

/* What follows the prefix, or "". */
static const char *after(const char *name, const char *prefix)
{
    return starts_with(name, prefix) ? name + strlen(prefix) : "";
}

static bool has_suffix(const char *name, const char *suffix)
{
    size_t length = strlen(name);
    return length >= strlen(suffix) && equal(name + length - strlen(suffix), suffix);
}

static bool is_number(const char *text)
{
    return text[0] && !text[strspn(text, DIGITS)];
}

static void set(struct cgroup_owner *owner, enum workload_part part, const char *name)
{
    workload_name_set(&owner->workload, part, name, strlen(name));
}

/* From Slurm 26.05 on, a job's group has its SLUID for a name, unless CgroupJobIdPaths is set. */
static const char *job_named(const char *name)
{
    if (name[0] == 's' && strspn(name + 1, SLUID_DIGITS) == SLUID_LENGTH && !name[1 + SLUID_LENGTH])
        return name;
    return is_number(after(name, "job_")) ? after(name, "job_") : NULL;
}

/*
 * Each of these is given the path's names from some depth on, with empty ones after the last.
 *
 * Version 2: system.slice/slurmstepd.scope/job_4711/step_0/user/task_0
 * Version 1: slurm/uid_1000/job_4711/step_0
 */
static bool read_job(struct cgroup_owner *owner, const char *const *names)
{
    const char *uid = starts_with(names[0], "slurm") ? after(names[1], "uid_") : "";
    if (!is_number(uid) && !has_suffix(names[0], "slurmstepd.scope"))
        return false;
    names += is_number(uid) ? 2 : 1;
    const char *job = job_named(names[0]);
    if (!job)
        return false;
    set(owner, WORKLOAD_JOB, job);
    set(owner, WORKLOAD_STEP, after(names[1], "step_"));
    owner->job_user = (uid_t)strtoul(uid, NULL, 10);
    return true;
}

/* The id alone, or as in docker-ID.scope and SLICE:cri-containerd:ID. conmon is no part of one. */
static bool read_container_id(struct cgroup_owner *owner, const char *name)
{
    const char *end = name + strlen(name) - (has_suffix(name, ".scope") ? strlen(".scope") : 0);
    if (end - name < CONTAINER_ID_LENGTH || strstr(name, "conmon"))
        return false;
    const char *id = end - CONTAINER_ID_LENGTH;
    if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH)
        return false;
    AUTO_FREE char *runtime = must(strndup(name, (size_t)(id - name)));
    if (runtime[0] && !has_suffix(runtime, ":") &&
        text_place_among("docker- libpod- crio- cri-containerd- nerdctl-", runtime) < 0)
        return false;
    memcpy(owner->container_id, id, CONTAINER_ID_LENGTH);
    workload_name_set(&owner->workload, WORKLOAD_CONTAINER, id, SHORT_CONTAINER_ID);
    return true;
}

/* A UUID, in which the systemd driver has _ for -, or the hash that a static pod has instead. */
static bool read_pod_uid(struct cgroup_owner *owner, const char *uid)
{
    size_t length = strspn(uid, HEX_DIGITS "-_");
    if ((length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH) ||
        strspn(uid, HEX_DIGITS) < SHORT_POD_UID ||
        (uid[length] && !starts_with(uid + length, ".slice")))
        return false;
    for (size_t i = 0; i < length; i++)
        owner->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
    workload_name_set(&owner->workload, WORKLOAD_POD, uid, SHORT_POD_UID);
    return true;
}

/*
 * The groups above a pod's depend on its QoS class, on --cgroup-root and on our cgroup namespace.
 *
 * The cgroupfs driver: kubepods/burstable/podUID/ID
 * The systemd driver:  kubepods-burstable-podUID.slice/cri-containerd-ID.scope
 * The two mixed:       containerd.service/kubepods-burstable-podUID.slice:cri-containerd:ID
 */
static bool read_pod(struct cgroup_owner *owner, const char *const *names)
{
    const char *in_slice = strstr(names[0], "kubepods") ? strstr(names[0], "-pod") : NULL;
    if (!read_pod_uid(owner, after(in_slice ? in_slice + 1 : names[0], "pod")))
        return false;
    if (!read_container_id(owner, names[0]))
        read_container_id(owner, names[1]);
    return true;
}

/* LXC puts the name itself there: lxc.payload.NAME, or in older releases and Proxmox lxc/NAME. */
static bool read_container(struct cgroup_owner *owner, const char *const *names)
{
    bool holds_containers = equal(names[0], "lxc") || equal(names[0], "lxc.payload");
    set(owner, WORKLOAD_CONTAINER, holds_containers ? names[1] : after(names[0], "lxc.payload."));
    return owner->workload.parts[WORKLOAD_CONTAINER] || read_container_id(owner, names[0]);
}

/* The innermost. A login, and the scopes that a desktop makes for its windows, are the user's. */
static void read_unit(struct cgroup_owner *owner, const char *const *names)
{
    const char *unit = "";
    for (bool of_user = false; names[0][0]; names++) {
        const char *name = names[0];
        if (starts_with(name, "user@") ||
            (starts_with(name, "session-") && has_suffix(name, ".scope"))) {
            of_user = true;
            unit = "";
        } else if (has_suffix(name, ".service") || (!of_user && has_suffix(name, ".scope"))) {
            unit = name;
        }
    }
    set(owner, WORKLOAD_UNIT, unit);
}

struct cgroup_owner cgroup_owner_of(const char *path)
{
    static bool (*const readers[])(struct cgroup_owner *,
                                   const char *const *) = {read_job, read_pod, read_container};
    AUTO_FREE char *copy = COPY_TEXT(path);
    const char *names[DEEPEST + 3];
    char *rest = NULL;
    for (size_t i = 0; i < LENGTH(names); i++)
        names[i] = (i < DEEPEST ? strtok_r(i ? NULL : copy, "/", &rest) : NULL) ?: "";
    struct cgroup_owner owner = {0};
    for (size_t reader = 0; reader < LENGTH(readers); reader++)
        for (size_t depth = 0; depth < DEEPEST && names[depth][0]; depth++)
            if (readers[reader](&owner, names + depth))
                return owner;
    read_unit(&owner, names);
    return owner;
}

bool is_confined(const struct workload_name *workload)
{
    return workload->parts[WORKLOAD_JOB] || workload->parts[WORKLOAD_POD] ||
           workload->parts[WORKLOAD_CONTAINER];
}
