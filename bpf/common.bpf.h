/*
 * The state that all probes share. A program runs on whichever CPU
 * and in whichever task hits its hook, so nothing here is locked. `settings` is constant by the
 * time of loading, and the verifier drops the code that it turns off.
 */
#pragma once

#include "tasks.bpf.h"

#include "shared/events.h"

const volatile struct probe_settings settings = {};

#ifdef BEFORE_5_17
#define READ MEMBER
#else
/*
 * Follows a pointer whose type the verifier does not know. From Linux 6.2 it can be told, and a
 * plain load then does what a helper takes 25 ns for.
 */
extern void *bpf_rdonly_cast(const void *object, __u32 type) __ksym __weak;

#define READ(pointer, ...)                                                                         \
    ({                                                                                             \
        __auto_type from = (pointer);                                                              \
        settings.plain_loads                                                                       \
            ? ___arrow(                                                                            \
                  ((typeof(from))bpf_rdonly_cast(from, bpf_core_type_id_kernel(typeof(*from)))),   \
                  __VA_ARGS__)                                                                     \
            : BPF_CORE_READ(from, __VA_ARGS__);                                                    \
    })
#endif

static __always_inline struct file *file_of(const struct task_struct *task, __u64 descriptor)
{
    const struct fdtable *table = MEMBER(task, files, fdt);
    /* A slot is read as some kernel type that starts with a pointer to a file. */
    struct kiocb *slot = (void *)(MEMBER(table, fd) + (__u32)descriptor);
    return (__u32)descriptor < MEMBER(table, max_fds) ? READ(slot, ki_filp) : 0;
}

/* For the programs that user space runs itself. */
static __always_inline const struct file *own_file(int descriptor)
{
    const struct task_struct *task = (void *)bpf_get_current_task();
    const struct file *file = 0;
    bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(task, files, fdt, fd) + descriptor);
    return file;
}

/* Process ids here are the kernel's own. The programs that start the probes fill them in. */
__u32 own_process = 0, layer_process = 0, client_process = 0, recorder_process = 0;

/* User space changes these while the probes run. */
__u32 target_device = 0; /* where the application's calls go: the layer, or the backing mount */
__u32 layer_device = 0;
/* No new call is counted, but those under way are still known as the target's. */
bool stopped = false;
__u64 slow_threshold = 0;
__u64 hints[HINT_SLOTS] = {};

__u64 lost_events = 0;
bool caller_slept = false; /* since user space last looked for blocked calls */

/* The layout of the kernel's struct path. */
struct place {
    struct vfsmount *mount;
    struct dentry *dentry;
};

/* A FUSE request may be freed at any time, and is known by its arguments, on the sender's stack. */
struct sent_request {
    const void *flags_at, *arguments_at;
    __u64 arguments;
    __u32 mount;
};

struct task_state {
    __u64 call_start;            /* or 0 */
    __u64 other_start;           /* of a wait outside any counted call, or 0 */
    __u64 seen_from;             /* as in struct call_event */
    struct sent_request request; /* the last that it sent outside any counted call */
    __u64 slept, woken, woken_node;
    __u64 answered_node, answered; /* the last FUSE request that this daemon thread ended */
    __u64 issued;    /* when the call sent a block request that it has not slept for yet, or 0 */
    __u64 throttled; /* when it last checked its dirty pages against the limit, or 0 */
    __u64 fault_start, fault_seen; /* of a page fault on the target; when it last ran */
    __u64 fault_page;
    const struct inode *fault_inode;
    struct place place;              /* the call's file, or the folder that its path starts from */
    struct open_file_facts files[2]; /* as the call found them, for --events */
    struct sleep_event held;         /* see sampling.bpf.h; it has no kind if there is none */
    /* Numbers of mounts, or 0. The first is set once the call is known to concern one. */
    __u32 placed, other_mount, fault_mount;
    __u32 client, served; /* of a daemon's thread, with --all: see client_of(); its latest mount */
    __u16 syscall;
    __u16 weight; /* of the call, from draw_weight(); or 0 until that matters */
    __u8 op, sleep_reason, waker;
    __u8 reported;    /* calls sent whole, up to a few */
    bool by_file;     /* and not by a path, which may cross several mounts */
    bool waited;      /* the call slept, or sent a request */
    bool for_disk;    /* this sleep is the call's first wait, and for its own block request */
    bool asked_layer; /* the call has sent it a request, and has not slept since */
    bool direct, create_sent;
    bool in_tree; /* of the processes that the filter chose */
};

char new_state[sizeof(struct task_state)] = {}; /* zeros, too many for the stack */

#ifdef BEFORE_5_17

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 32768);
    __type(key, __u64); /* the task's address */
    __type(value, struct task_state);
} task_states SEC(".maps");

static __always_inline struct task_state *find_state(struct task_struct *task)
{
    return bpf_map_lookup_elem(&task_states, &task);
}

static __always_inline struct task_state *make_state(struct task_struct *task)
{
    struct task_state *state = find_state(task);
    if (state)
        return state;
    bpf_map_update_elem(&task_states, &task, new_state, BPF_NOEXIST);
    return find_state(task);
}

/* When a task has ended, and when a new one may have the address of one whose end went unseen. */
static __always_inline void forget_state(struct task_struct *task)
{
    bpf_map_delete_elem(&task_states, &task);
}

#else

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct task_state);
} task_states SEC(".maps");

static __always_inline struct task_state *find_state(struct task_struct *task)
{
    return bpf_task_storage_get(&task_states, task, 0, 0);
}

/*
 * Never from a scheduler's tracepoint. Before Linux 6.4 this allocates with GFP_ATOMIC, which may
 * wake kswapd, and so wait for the very lock that the scheduler holds there.
 */
static __always_inline struct task_state *make_state(struct task_struct *task)
{
    return bpf_task_storage_get(&task_states, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

/* The kernel frees it with the task. */
static __always_inline void forget_state(struct task_struct *task)
{
}

#endif

static __always_inline bool is_counting(void)
{
    return (settings.all_mounts || target_device) && !stopped;
}

static __always_inline void count_loss(void)
{
    __sync_fetch_and_add(&lost_events, 1);
}

/* Quicker, for a task whose type the verifier knows. */
static __always_inline __u32 thread_id(const struct task_struct *task)
{
    return namespace_level ? id_in_namespace(task) : MEMBER(task, pid);
}

static __always_inline __u32 process_id(const struct task_struct *task)
{
    return thread_id(MEMBER(task, group_leader));
}

static __always_inline const volatile struct syscall_spec *spec_of(long number)
{
    __u64 index = number;
    if (index >= MAX_SYSCALLS)
        return 0;
    barrier_var(index); /* or the compiler indexes before it checks, which the verifier refuses */
    return &settings.syscalls[index % MAX_SYSCALLS];
}

static __always_inline enum op op_with_flags(enum op op, __u64 flags)
{
    if (op == OP_OPEN && flags & settings.open_create)
        return OP_CREATE;
    return op == OP_DELETE && flags & AT_REMOVEDIR ? OP_RMDIR : op;
}

/* F_GETLK, F_SETLK and F_SETLKW, and their variants for open file descriptions. */
static __always_inline bool is_lock_command(__u32 command)
{
    return (command >= 5 && command <= 7) || (command >= 36 && command <= 38);
}

/* OP_NONE if these arguments make it no file operation. */
static __always_inline enum op op_of(const volatile struct syscall_spec *spec,
                                     const struct pt_regs *regs)
{
    if (spec->flags == NO_ARGUMENT)
        return spec->op;
    __u64 flags = syscall_argument(regs, spec->flags);
    if (spec->flags_indirect)
        bpf_probe_read_user(&flags, sizeof(flags), (const void *)flags);
    if (spec->op == OP_LOCK)
        return is_lock_command(flags) ? OP_LOCK : OP_NONE;
    if (spec->by_address)
        return flags & MS_SYNC ? OP_FSYNC : OP_NONE;
    if (spec->op == OP_CLOSE) /* dup2 onto itself closes nothing */
        return (__u32)flags == (__u32)syscall_argument(regs, spec->descriptor) ? OP_NONE : OP_CLOSE;
    return op_with_flags(spec->op, flags);
}

static __always_inline bool is_in_file_call(struct task_struct *task)
{
    const volatile struct syscall_spec *spec = spec_of(syscall_number(task_regs(task)));
    return spec && spec->class == SYSCALL_FILE;
}

static __always_inline __u64 stir(__u64 hash, __u64 value)
{
    hash = (hash ^ value) * 0xbf58476d1ce4e5b9ULL;
    return (hash ^ hash >> 29) * 0x94d049bb133111ebULL + settings.hash_key;
}
