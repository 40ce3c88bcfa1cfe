#include "layer/identity.h"

#include "base/util.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>

/* With all of these, no group can allow or deny anything. */
#define ABOVE_GROUPS                                                                               \
    (CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_FOWNER) | CAPABILITY(CAP_FSETID) |              \
     CAPABILITY(CAP_CHOWN))

static int read_capabilities(pid_t thread, uint64_t *effective)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, thread};
    struct __user_cap_data_struct sets[2] = {0};
    if (syscall(SYS_capget, &header, sets) < 0)
        return -errno;
    *effective = (uint64_t)sets[1].effective << 32 | sets[0].effective;
    return 0;
}

int identity_set_capabilities(struct identity *current, uint64_t capabilities,
                              const struct identity *own)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct sets[2] = {
        {.effective = (uint32_t)capabilities, .permitted = (uint32_t)own->capabilities},
        {.effective = capabilities >> 32, .permitted = own->capabilities >> 32},
    };
    if (syscall(SYS_capset, &header, sets) < 0)
        return -errno;
    current->capabilities = capabilities;
    return 0;
}

static int make_room(struct identity *identity, size_t groups)
{
    if (identity->groups && groups <= identity->group_room)
        return 0;
    gid_t *larger = reallocarray(identity->groups, 2 * groups + 16, sizeof(gid_t));
    if (!larger)
        return -ENOMEM;
    identity->groups = larger;
    identity->group_room = 2 * groups + 16;
    return 0;
}

int identity_of_self(struct identity *identity)
{
    *identity = (struct identity){.uid = geteuid(), .gid = getegid()};
    int count = getgroups(0, NULL);
    if (count < 0 || make_room(identity, (size_t)count) < 0)
        return -ENOMEM;
    identity->group_count = (size_t)MAX(getgroups(count, identity->groups), 0);
    return read_capabilities(0, &identity->capabilities);
}

static bool same_groups(const struct identity *a, const struct identity *b)
{
    return a->group_count == b->group_count &&
           (!a->group_count || memcmp(a->groups, b->groups, a->group_count * sizeof(gid_t)) == 0);
}

int identity_become(struct identity *current, const struct identity *wanted,
                    const struct identity *own)
{
    bool groups_differ = !same_groups(current, wanted);
    if (!groups_differ && current->uid == wanted->uid && current->gid == wanted->gid)
        return current->capabilities == wanted->capabilities
                   ? 0
                   : identity_set_capabilities(current, wanted->capabilities, own);
    int result = identity_set_capabilities(current, own->capabilities, own)
                     ?: make_room(current, wanted->group_count);
    if (result == 0 && groups_differ) {
        result = (int)or_errno(syscall(SYS_setgroups, wanted->group_count, wanted->groups));
        if (result == 0 && (current->group_count = wanted->group_count))
            memcpy(current->groups, wanted->groups, wanted->group_count * sizeof(gid_t));
    }
    if (result < 0)
        return result;
    /* These report no errors, but with an invalid id they tell the present one. */
    syscall(SYS_setfsgid, wanted->gid);
    syscall(SYS_setfsuid, wanted->uid);
    current->gid = (gid_t)syscall(SYS_setfsgid, -1);
    current->uid = (uid_t)syscall(SYS_setfsuid, -1);
    result = identity_set_capabilities(current, wanted->capabilities, own);
    return result ?: (current->uid == wanted->uid && current->gid == wanted->gid ? 0 : -EPERM);
}

/* Capabilities held in another user namespace give no power over the backing files. */
static bool shares_user_namespace(int processes_fd, pid_t thread)
{
    static _Thread_local char ours[32];
    char path[32], theirs[32] = {0};
    if (!ours[0] && readlinkat(processes_fd, "self/ns/user", ours, sizeof(ours) - 1) < 0)
        return errno == ENOENT; /* a kernel without user namespaces */
    snprintf(path, sizeof(path), "%d/ns/user", thread);
    return readlinkat(processes_fd, path, theirs, sizeof(theirs) - 1) > 0 && equal(ours, theirs);
}

static int open_status(struct identity_cache *cache, int processes_fd, pid_t thread)
{
    char path[32];
    snprintf(path, sizeof(path), "%d/status", thread);
    if (cache->thread)
        close(cache->status_fd);
    cache->status_fd = openat(processes_fd, path, O_RDONLY | O_CLOEXEC);
    cache->thread = cache->status_fd < 0 ? 0 : thread;
    return cache->thread ? 0 : -errno;
}

static int read_status(struct identity_cache *cache)
{
    for (;;) {
        ssize_t size = cache->text ? pread(cache->status_fd, cache->text, cache->text_size, 0) : 0;
        if (size < 0)
            return -errno;
        if (cache->text && (size_t)size < cache->text_size) {
            cache->text[size] = '\0';
            return 0;
        }
        char *larger = realloc(cache->text, 2 * cache->text_size + 4096);
        if (!larger)
            return -ENOMEM;
        cache->text = larger;
        cache->text_size = 2 * cache->text_size + 4096;
    }
}

/* The name, which comes first and which a process chooses, has its newlines escaped. */
static int parse_status(char *text, struct identity *identity, uid_t *file_uid)
{
    char *uids = strstr(text, "\nUid:"), *groups = strstr(text, "\nGroups:");
    if (!uids || !groups)
        return -EIO;
    uids += strlen("\nUid:");
    for (int column = 0; column < 4; column++)
        *file_uid = (uid_t)strtoul(uids, &uids, 10);
    for (groups += strlen("\nGroups:");; identity->group_count++) {
        groups += strspn(groups, " \t");
        if (*groups < '0' || *groups > '9')
            return 0;
        if (make_room(identity, identity->group_count + 1) < 0)
            return -ENOMEM;
        identity->groups[identity->group_count] = (gid_t)strtoul(groups, &groups, 10);
    }
}

/* The last caller may not look at other processes, so the worker takes its own powers back. */
static int regain_powers(struct identity *current, const struct identity *own)
{
    return current->capabilities == own->capabilities
               ? 0
               : identity_set_capabilities(current, own->capabilities, own);
}

static int ask_kernel(struct identity_cache *cache, int processes_fd, struct identity *current,
                      const struct identity *own, uid_t uid, gid_t gid, pid_t thread)
{
    struct identity *caller = &cache->caller;
    caller->uid = uid;
    caller->gid = gid;
    caller->group_count = 0;
    caller->capabilities = uid == 0 ? own->capabilities : 0;
    if (thread == 0) /* the kernel itself, or a process outside our PID namespace */
        return 0;
    uint64_t held = 0;
    int result = read_capabilities(thread, &held);
    if (held && (regain_powers(current, own) < 0 || !shares_user_namespace(processes_fd, thread)))
        held = 0;
    held &= own->capabilities;
    if (result == 0 && uid == 0 && (held & ABOVE_GROUPS) == ABOVE_GROUPS) {
        caller->capabilities = held;
        return 0;
    }
    /* An open status file goes stale when its thread ends, so a reused id cannot mislead. */
    if (result == 0 && (cache->thread != thread || read_status(cache) < 0))
        result = regain_powers(current, own) ?: open_status(cache, processes_fd, thread) ?: read_status(cache);
    uid_t file_uid = uid;
    result = result ?: parse_status(cache->text, caller, &file_uid);
    /* Under another user id, as in access() or below overlayfs, its own powers do not apply. */
    if (file_uid == uid)
        caller->capabilities = held;
    return result;
}

int identity_of_caller(struct identity_cache *cache, int processes_fd, struct identity *current,
                       const struct identity *own, const struct caller *caller)
{
    if (caller->fingerprint && caller->fingerprint == cache->fingerprint &&
        caller->uid == cache->caller.uid && caller->gid == cache->caller.gid)
        return 0;
    int result =
        ask_kernel(cache, processes_fd, current, own, caller->uid, caller->gid, caller->thread);
    cache->fingerprint = result == 0 ? caller->fingerprint : 0;
    return result;
}

void identity_cache_free(struct identity_cache *cache)
{
    if (cache->thread)
        close(cache->status_fd);
    free(cache->caller.groups);
    free(cache->text);
}
