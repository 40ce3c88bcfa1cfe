/* One object holds every probe, so that they share their maps. User space picks which to load. */
#include "block.bpf.h"
#include "blocked.bpf.h"
#include "cgroup_paths.bpf.h"
#include "fuse.bpf.h"
#include "joining.bpf.h"
#include "sched.bpf.h"
#include "start.bpf.h"
#include "syscalls.bpf.h"
#include "uring.bpf.h"
#include "wire.bpf.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";
