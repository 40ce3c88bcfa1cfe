/* Times the system calls that concern the target. */
#pragma once

#include "aio.bpf.h"
#include "mounts.bpf.h"
#include "sleeps.bpf.h"

/* A thread's first calls are sent whole, so that even a run of aggregated calls has its slowest. */
#define FIRST_CALLS 16
#define NEVER_SLOW_NS 20000

static __always_inline struct file *file_argument(const struct task_struct *task,
                                                  const struct pt_regs *regs, __u8 argument)
{
    return argument == NO_ARGUMENT ? 0 : target_file(task, syscall_argument(regs, argument));
}

/* With kernel passthrough, a mapping holds the backing file, which has the layer's path too. */
static __always_inline struct file *find_mapped_file(struct task_struct *task, __u64 address,
                                                     struct place *place)
{
    struct file *file = file_mapped_at(task, address);
    const struct backing_file *backing = (void *)file;
    place_of_file(place, file);
    if (layer_device && !mount_of_file(file) && bpf_core_field_exists(backing->user_path))
        *place = (struct place){BPF_CORE_READ(backing, user_path.mnt),
                                BPF_CORE_READ(backing, user_path.dentry)};
    return file && mount_of_place(place) ? file : 0;
}

/* Notes all about a call that may concern the target but for its start. NULL if it does not. */
static __always_inline struct task_state *prepare_call(struct task_struct *task,
                                                       const struct pt_regs *regs,
                                                       const volatile struct syscall_spec *spec,
                                                       long number)
{
    struct file *file = 0;
    struct place place = {};
    if (spec->by_address)
        file = find_mapped_file(task, syscall_argument(regs, 0), &place);
    else if (spec->path == NO_ARGUMENT)
        file = file_argument(task, regs, spec->descriptor)
                   ?: file_argument(task, regs, spec->other_descriptor);
    if (!file && spec->path == NO_ARGUMENT)
        return 0;
    enum op op = op_of(spec, regs);
    if (op == OP_NONE || !is_chosen_op(op))
        return 0;
    struct task_state *state = make_state(task);
    if (!state) {
        count_loss();
        return 0;
    }
    state->syscall = number;
    state->op = op;
    state->create_sent = state->waited = state->for_disk = state->asked_layer = false;
    state->issued = state->fault_start = state->seen_from = 0;
    state->weight = state->held.event.kind = 0;
    state->placed = mount_of_target(file);
    state->by_file = file;
    state->direct = file && is_direct(file);
    if (spec->by_address)
        state->place = place;
    else if (file)
        place_of_file(&state->place, file);
    else
        place_of_folder(&state->place, task,
                        spec->descriptor == NO_ARGUMENT
                            ? AT_FDCWD
                            : (int)syscall_argument(regs, spec->descriptor));
    if (settings.give_details) {
        learn_facts(&state->files[0],
                    spec->by_address ? file : file_argument(task, regs, spec->descriptor));
        learn_facts(&state->files[1], file_argument(task, regs, spec->other_descriptor));
    }
    return state;
}

static OWN_FRAME void begin_call(struct task_struct *task, const struct pt_regs *regs,
                                 const volatile struct syscall_spec *spec, long number)
{
    if (layer_device && spec->layer_check && settings.report_calls)
        check_call_on_layer(task, regs, spec);
    struct task_state *state = prepare_call(task, regs, spec, number);
    if (state)
        state->call_start = bpf_ktime_get_ns();
}

SEC("tp_btf/sys_enter")
int call_begins(__u64 *context)
{
    const struct pt_regs *regs = ARGUMENT(struct pt_regs *, 0);
    long number = ARGUMENT(long, 1);
    const volatile struct syscall_spec *spec = spec_of(number);
    __u8 class = spec ? spec->class : SYSCALL_OTHER;
    if (class == SYSCALL_MOUNT)
        check_traced_mount();
    if (!spec || (class != SYSCALL_FILE && class != SYSCALL_AIO_SUBMIT))
        return 0;
    struct task_struct *task = current_task();
    if (!is_counting() || !is_application(task) || in_compat_syscall(task))
        return 0;
    if (class == SYSCALL_AIO_SUBMIT)
        aio_submitting(task, regs);
    else
        begin_call(task, regs, spec, number);
    return 0;
}

#define PATH_DECIDES NAMES_CLIENT /* no mount has this number */

/* The result of a call by path tells more than the path, and costs less to read. */
static __always_inline __u32 place_by_result(const struct task_struct *task,
                                             const struct task_state *state,
                                             const volatile struct syscall_spec *spec,
                                             const struct pt_regs *regs, long result)
{
    if (state->placed || !settings.follow_routes)
        return state->placed;
    if (result >= 0 && (state->op == OP_OPEN || state->op == OP_CREATE))
        return mount_of_file(file_of(task, result));
    if (result == 0 && state->op == OP_EXEC)
        return mount_of_file(MEMBER(task, mm, exe_file));
    /* From a folder of the target's the path will most likely be needed anyway. */
    if (result == 0 && state->op == OP_STAT && settings.stat_shows_device &&
        !mount_of_place(&state->place))
        return mount_of_stat(spec, regs);
    return PATH_DECIDES;
}

static __always_inline void describe_call(struct scratch *scratch, const struct task_struct *task,
                                          const struct task_state *state, __u64 start, __u64 end)
{
    struct call_event *call = &scratch->call;
    describe_caller(scratch, task);
    call->event.start = start;
    call->event.end = end;
    call->op = state->op;
    call->direct = state->direct;
    call->seen_from = state->seen_from;
}

static __always_inline __u64 inode_at(const struct place *place)
{
    const struct dentry *dentry = place->dentry;
    return READ(dentry, d_inode, i_ino);
}

/* Through the layer, only a read or write with kernel passthrough can do without the workers. */
static __always_inline bool may_add_up(struct task_state *state, __u32 mount, __u64 length)
{
    if (state->reported < FIRST_CALLS) {
        state->reported++;
        return false;
    }
    return !state->waited && length < settings.aggregate_limit &&
           (length < NEVER_SLOW_NS ||
            length < (settings.all_mounts ? slow_thresholds[slot_of(mount)] : slow_threshold)) &&
           (!layer_device || op_moves_bytes(state->op));
}

static __always_inline struct outcome outcome_of(const struct task_struct *task,
                                                 struct task_state *state, struct call_event *call)
{
    const struct sleep_event *held = &state->held;
    __u64 length = call->event.end - call->event.start;
    struct outcome outcome = {AGGREGATE_ON_CPU};
    if (held->event.kind)
        outcome = (struct outcome){AGGREGATE_DISK, held->woken - held->event.start,
                                   held->event.end - held->woken};
    if (may_add_up(state, call->mount, length) && length - outcome.disk_ns < ON_CPU_LIMIT)
        return outcome;
    return outcome_of_lot(call, weight_of_call(task, state, length));
}

static __always_inline void report_syscall(const struct task_struct *task, struct task_state *state,
                                           const volatile struct syscall_spec *spec,
                                           const struct pt_regs *regs, __u64 start, long result)
{
    __u32 mount = place_by_result(task, state, spec, regs, result);
    if (!mount)
        return;
    __u64 now = bpf_ktime_get_ns();
    struct scratch *scratch = scratch_for(SCRATCH_EXIT);
    if (!scratch || now - start < settings.filter.min_latency)
        return;
    long given = 0;
    if (state->op == OP_EXEC && result == 0) /* the path went with the old program */
        place_of_file(&state->place, MEMBER(task, mm, exe_file));
    else if (spec->path != NO_ARGUMENT)
        given = read_path(scratch, regs, spec->path);
    else if (state->op == OP_OPEN && result >= 0) /* by a handle */
        place_of_file(&state->place, file_of(task, result));
    if (state->op == OP_CLOSE && result > 0) /* dup2 gives the descriptor */
        result = 0;
    if (mount == PATH_DECIDES)
        mount = mount_of_path(task, state->place, scratch->names, &scratch->route);
    if (!mount && result == 0 && state->op == OP_STAT)
        mount = mount_of_stat(spec, regs);
    if (!mount)
        return;
    describe_call(scratch, task, state, start, now);
    scratch->call.result = result;
    scratch->call.mount = mount;
    struct outcome outcome = outcome_of(task, state, &scratch->call);
    if (outcome.kind != AGGREGATE_ON_CPU && spec->path == NO_ARGUMENT)
        scratch->call.inode = inode_at(&state->place);
    if (settings.give_details)
        report_details(task, state, regs, start, result);
    report_call(scratch, &state->place, given, &outcome, state);
}

/* A disk can be so fast that a direct call never gets to sleep. */
static __always_inline void note_unslept_request(const struct task_struct *task,
                                                 struct task_state *state)
{
    __u64 now = bpf_ktime_get_ns();
    struct sleep_event disk = {{EVENT_DISK, thread_id(task), state->issued, now}, now};
    state->for_disk = !state->waited && op_moves_bytes(state->op) && settings.aggregate_limit;
    state->waited = true;
    if (!hold_sleep(task, state, &disk))
        emit_of_thread(&disk, sizeof(disk));
}

static OWN_FRAME void end_call(struct task_struct *task, const struct pt_regs *regs,
                               const volatile struct syscall_spec *spec, long result)
{
    struct task_state *state = find_state(task);
    __u64 start = state ? state->call_start : 0;
    if (!start)
        return;
    end_unseen_sleep(task, state);
    if (state->issued && state->direct)
        note_unslept_request(task, state);
    state->issued = state->call_start = 0;
    if (settings.report_calls)
        report_syscall(task, state, spec, regs, start, result);
    state->seen_from = 0;
}

SEC("tp_btf/sys_exit")
int call_ends(__u64 *context)
{
    const struct pt_regs *regs = ARGUMENT(struct pt_regs *, 0);
    long result = ARGUMENT(long, 1);
    const volatile struct syscall_spec *spec = spec_of(syscall_number(regs));
    __u8 class = spec ? spec->class : SYSCALL_OTHER;
    if (class == SYSCALL_MOUNT) {
        check_traced_mount();
        tell_of_mount();
    }
    if (!spec ||
        (class != SYSCALL_FILE && class != SYSCALL_AIO_SUBMIT && class != SYSCALL_AIO_REAP))
        return 0;
    struct task_struct *task = current_task();
    if (class == SYSCALL_FILE)
        end_call(task, regs, spec, result);
    else
        aio_returning(task, regs, class, result);
    return 0;
}
