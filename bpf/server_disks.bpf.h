/*
 * Times the daemons' block requests, and those that the kernel's own threads send to the same
 * disks. A request is followed from its bio, because that is made by the thread that wants it.
 */
#pragma once

#include "server.bpf.h"

#define MOST_BIOS_IN_A_REQUEST 256
#define REQ_OP_MASK 0xff
#define REQ_OP_READ 0

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64); /* the bio's address */
    __type(value, struct block_event);
} bios SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1024);
    __type(key, __u64); /* the address of a disk that a daemon has used */
    __type(value, bool);
} used_disks SEC(".maps");

const volatile bool bio_is_second = false; /* among the arguments, before Linux 5.11 */

SEC("tp_btf/block_bio_queue")
int bio_begins(__u64 *context)
{
    __u64 key = context[0];
    if (bio_is_second)
        key = *(volatile __u64 *)&context[1];
    const struct bio *bio = (const void *)key;
    __u64 disk = (__u64)disk_of_bio(bio);
    struct task_struct *task = current_task();
    __u16 daemon = server_of(MEMBER(task, tgid));
    bool used = bpf_map_lookup_elem(&used_disks, &disk);
    if (daemon && !used)
        bpf_map_update_elem(&used_disks, &disk, &(bool){true}, BPF_ANY);
    if (!daemon && !(used && MEMBER(task, flags) & PF_KTHREAD)) {
        if (used) /* in case the end of the last bio at this address went unseen */
            bpf_map_delete_elem(&bios, &key);
        return 0;
    }
    struct block_event event = {};
    event.event = (struct event){EVENT_BLOCK_REQUEST, MEMBER(task, pid), bpf_ktime_get_ns(), 0};
    event.daemon = daemon;
    if ((MEMBER(bio, bi_opf) & REQ_OP_MASK) == REQ_OP_READ)
        event.bytes_read = MEMBER(bio, bi_iter.bi_size);
    bpf_map_update_elem(&bios, &key, &event, BPF_ANY);
    return 0;
}

static __always_inline void end_bio(__u64 key, const struct gendisk *disk, bool stacked)
{
    struct block_event *event = bpf_map_lookup_elem(&bios, &key);
    if (!event)
        return;
    event->event.end = bpf_ktime_get_ns();
    event->stacked = stacked;
    bpf_core_read_str(event->disk, sizeof(event->disk), &disk->disk_name);
    emit(event, sizeof(*event));
    bpf_map_delete_elem(&bios, &key);
}

struct completion_of {
    const struct bio *bio;
    const struct gendisk *disk;
};

static long end_next_bio(__u32 index, struct completion_of *request)
{
    const struct bio *bio = request->bio;
    if (!bio)
        return 1;
    end_bio((__u64)bio, request->disk, false);
    request->bio = BPF_CORE_READ(bio, bi_next);
    return 0;
}

SEC("tp_btf/block_rq_complete")
int request_ends(__u64 *context)
{
    const struct request *request = ARGUMENT(struct request *, 0);
    struct completion_of completion = {BPF_CORE_READ(request, bio), disk_of_request(request)};
    REPEAT(MOST_BIOS_IN_A_REQUEST, end_next_bio, &completion);
    return 0;
}

/* Only a device that has no requests of its own reports its bios here. */
SEC("tp_btf/block_bio_complete")
int bio_ends(__u64 *context)
{
    const struct request_queue *queue = ARGUMENT(struct request_queue *, 0);
    end_bio(context[1],
            bpf_core_field_exists(queue->disk) ? BPF_CORE_READ(queue, disk)
                                               : disk_of_bio(ARGUMENT(struct bio *, 1)),
            true);
    return 0;
}
