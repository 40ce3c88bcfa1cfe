/*
 * Keeps the paths of the cgroups that were made or removed last. A short job's calls reach user
 * space after its cgroup has gone, and the id alone then leads nowhere.
 */
#pragma once

#include "common.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 2048);
    __type(key, __u64);
    __type(value, struct cgroup_path);
} cgroup_paths SEC(".maps");

struct cgroup_path no_cgroup_path = {};

static __always_inline int keep_cgroup_path(const struct cgroup *group, const char *path)
{
    if (group->root->hierarchy_id) /* of version 1, whose ids are its own */
        return 0;
    __u64 id = group->kn->id;
    if (bpf_map_update_elem(&cgroup_paths, &id, &no_cgroup_path, BPF_NOEXIST))
        return 0;
    struct cgroup_path *kept = bpf_map_lookup_elem(&cgroup_paths, &id);
    if (kept)
        bpf_probe_read_kernel_str(kept->text, sizeof(kept->text), path);
    return 0;
}

SEC("tp_btf/cgroup_mkdir")
int cgroup_is_made(__u64 *context)
{
    return keep_cgroup_path(ARGUMENT(struct cgroup *, 0), ARGUMENT(const char *, 1));
}

/* For those that are older than the probes. It fires only once the group cannot be opened. */
SEC("tp_btf/cgroup_rmdir")
int cgroup_is_removed(__u64 *context)
{
    return keep_cgroup_path(ARGUMENT(struct cgroup *, 0), ARGUMENT(const char *, 1));
}
