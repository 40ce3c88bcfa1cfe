/*
 * What a task's kernel stack tells. A flush in close() or at exit works on a file that is in no
 * table of descriptors any more, so only the stack of the sleeping task still leads to it.
 */
#pragma once

#include "place.bpf.h"

#define MOST_STACK_WORDS 512
#define LARGEST_MEMORY (1ULL << 42)

struct stack_search {
    __u64 from, to;
    __u64 slab_object; /* any, as a landmark in the kernel's direct map */
    bool any_filesystem;
    const struct file *found;
};

static __always_inline __u64 distance(__u64 a, __u64 b)
{
    return a > b ? a - b : b - a;
}

/* A word on a stack may also be the address of a device's register, which must not be read. */
static __always_inline bool is_in_direct_map(const struct stack_search *search, const void *pointer)
{
    __u64 from_slab = distance((__u64)pointer, search->slab_object);
    return from_slab < LARGEST_MEMORY && from_slab <= distance((__u64)pointer, search->from);
}

/* A struct file is known by its two ways to one inode. */
static long try_stack_word(__u32 index, struct stack_search *search)
{
    __u64 address = search->from + index * sizeof(address);
    const struct file *file = 0;
    if (address >= search->to || bpf_probe_read_kernel(&file, sizeof(void *), (void *)address))
        return 1;
    if (!is_in_direct_map(search, file))
        return 0;
    const struct inode *inode = BPF_CORE_READ(file, f_inode);
    const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    if (!is_in_direct_map(search, inode) || !is_in_direct_map(search, dentry) ||
        BPF_CORE_READ(dentry, d_inode) != inode)
        return 0;
    if (mount_on(BPF_CORE_READ(inode, i_sb, s_dev)))
        search->found = file;
    /* Pipes, sockets and terminals are what an exiting process has mostly just closed. */
    return search->found ||
           (search->any_filesystem && (BPF_CORE_READ(inode, i_mode) & S_IFMT) == S_IFREG);
}

#ifdef BEFORE_5_17

/* Gives the file, or else 0 to go on and 1 to stop. */
static __always_inline long try_stack_word_of(__u32 index, __u64 from, __u64 to, __u64 slab_object,
                                              __u64 any_filesystem)
{
    struct stack_search search = {from, to, slab_object, any_filesystem};
    long stops = try_stack_word(index, &search);
    return search.found ? (long)search.found : stops;
}

DEFINE_LOOP(try_stack_words, try_stack_word_of, __u64, MOST_STACK_WORDS)

static __always_inline void try_each_word(struct stack_search *search)
{
    long found = try_stack_words(search->from, search->to, search->slab_object,
                                 search->any_filesystem, MOST_STACK_WORDS);
    search->found = (const void *)(found & ~1L);
}

#else

static __always_inline void try_each_word(struct stack_search *search)
{
    REPEAT(MOST_STACK_WORDS, try_stack_word, search);
}

#endif

static __always_inline const struct file *search_stack(struct task_struct *task,
                                                       bool any_filesystem)
{
    struct stack_search search = {saved_stack_pointer(task), address_of(task_regs(task)),
                                  address_of(task), any_filesystem};
    try_each_word(&search);
    return search.found;
}

/* For a sleeping task that is known to wait for the target: which file it waits for, or NULL. */
static __always_inline const struct file *target_file_on_stack(struct task_struct *task)
{
    return search_stack(task, false);
}

/* Outer frames can hold leftovers of earlier calls, so only the innermost file is evidence. */
static __always_inline __u32 mount_slept_on(struct task_struct *task)
{
    return mount_of_target(search_stack(task, true));
}
