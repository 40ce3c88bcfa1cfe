/* Times the block requests of the calls under study, and those of the target's journal. */
#pragma once

#include "rings.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct disk_event);
} disk_requests SEC(".maps");

static __always_inline bool is_listed_disk(__u32 major, __u32 minor)
{
    for (int i = 0; i < MAX_DISKS && settings.disks[i]; i++)
        if (settings.disks[i] == (major << 20 | minor))
            return true;
    return false;
}

/*
 * Under NVMe multipath a filesystem's disk never gets a request. They go to hidden disks, one for
 * each path, which point back to it. From any other disk these pointers lead nowhere.
 */
static __always_inline bool is_path_to_target(const struct gendisk *path)
{
    const char *namespace = BPF_CORE_READ(path, private_data), *head = 0;
    const struct gendisk *disk = 0;
    bpf_probe_read_kernel(&head, sizeof(void *), namespace + settings.nvme_head_at);
    bpf_probe_read_kernel(&disk, sizeof(void *), head + settings.nvme_disk_at);
    return is_listed_disk(BPF_CORE_READ(disk, major), BPF_CORE_READ(disk, first_minor));
}

static __always_inline bool is_target_disk(const struct request *request)
{
    const struct gendisk *disk = disk_of_request(request);
    return is_listed_disk(disk->major, disk->first_minor) ||
           (settings.nvme_multipath && is_path_to_target(disk));
}

SEC("tp_btf/block_rq_issue")
int disk_request_begins(__u64 *context)
{
    const struct request *request = ARGUMENT(struct request *, 0);
    struct task_struct *task = current_task();
    struct task_state *state = find_state(task);
    /* A call that waits for its own requests needs no event for them: its sleep starts here. */
    if (state && state->call_start) {
        state->issued = state->issued ?: bpf_ktime_get_ns();
        return 0;
    }
    bool by_kernel = MEMBER(task, flags) & PF_KTHREAD;
    /* Any other request to the target's disks may be an asynchronous call's. */
    bool wanted = by_kernel || settings.report_calls;
    if ((__u32)MEMBER(task, tgid) != layer_process && !(wanted && is_target_disk(request)))
        return 0;
    struct disk_event disk = {};
    disk.event = (struct event){EVENT_DISK, thread_id(task), bpf_ktime_get_ns(), 0};
    disk.pid = process_id(task);
    disk.by_kernel = by_kernel;
    if (bpf_map_update_elem(&disk_requests, &(__u64){(__u64)request}, &disk, BPF_ANY))
        count_loss();
    return 0;
}

SEC("tp_btf/block_rq_complete")
int disk_request_ends(__u64 *context)
{
    __u64 key = context[0];
    struct disk_event *disk = bpf_map_lookup_elem(&disk_requests, &key);
    if (!disk)
        return 0;
    disk->event.end = bpf_ktime_get_ns();
    emit_of_thread(disk, sizeof(*disk));
    bpf_map_delete_elem(&disk_requests, &key);
    return 0;
}
