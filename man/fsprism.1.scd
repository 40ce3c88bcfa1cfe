fsprism(1)

# NAME

fsprism - say who spent each file operation's time

# SYNOPSIS

*fsprism bench* [_option_]... _DIR_...

*fsprism sweep* [_option_]... _DIR_...

*fsprism compare* [_option_]... _FILE_...

*fsprism run* [_option_]... _DIR_ -- _COMMAND_...

*fsprism mount* [_option_]... _SOURCE_ [_MOUNTPOINT_]

*fsprism trace* [_option_]... _DIR_ [-- _COMMAND_...]

*fsprism top* [_option_]... _DIR_

*fsprism report* [_option_]... _FILE_|_MOUNTPOINT_

*fsprism replay* [_option_]... _FILE_ _DIR_

*fsprism doctor* [_option_]... [_DIR_]

# DESCRIPTION

fsprism divides the latency of each file operation on CephFS, MooseFS, GlusterFS,
NFS, virtiofs or a host directory into *layer* (its own FUSE layer), *client*, *network*,
*metadata*, *data*, *disk* and *unknown*. It runs on the client alone.

The split needs root. Without it, or without eBPF, *bench*, *run* and *mount*
report counts and latencies, and say what is missing and how to get it.

# COMMANDS

*bench*
	Makes a subfolder of _DIR_, mounts the layer over it, runs a workload there,
	removes the subfolder and reports. A workload that does not fit in the free
	space is refused. After an error or Ctrl-C it reports what was done. If calls
	are still stuck 3 seconds after Ctrl-C, it lists them and leaves the subfolder.

*run*
	Mounts the layer over _DIR_ in a private mount namespace, runs _COMMAND_, and
	reports on standard error. If _COMMAND_ leaves processes behind with files open
	in _DIR_, it serves them until they close those files, or until Ctrl-C.

*mount*
	Mounts the layer and goes into the background, where its messages go to syslog.
	Without _MOUNTPOINT_ it covers _SOURCE_ itself. End it with *umount*(8),
	*fusermount3 -u* or SIGTERM. After SIGTERM it serves open files until they are
	closed, or until a second signal.

*trace*
	Watches the whole filesystem that _DIR_ is on, with probes alone, and reports
	after Ctrl-C, SIGTERM or *--duration*, or once it is unmounted. With _COMMAND_ it
	watches that and its descendants, unless a filter names other processes, and
	reports on standard error when it ends. It needs root. If _DIR_ is served by
	*mount*, it attaches to that.

*top*
	The same, shown second by second. The keys are *1* to *6* or the left and right
	arrows for the view, *s* for the order, *p* or space to pause, the other arrows
	to scroll, and *q*. The view by server shows each server's own time, and sets it
	against the round trip. Into a pipe it prints 20 rows for each second.

*report*
	Renders a recording, also one that is still being written. It needs no
	privileges beyond reading the file. Given a directory that *mount* serves, it
	renders what that has seen so far.

*replay*
	Makes a subfolder of _DIR_, builds there what a recorded workload found, plays
	its operations, removes the subfolder, and reports recorded against replayed
	latency. The recording needs *--events*.

*doctor*
	Tries the layer, each probe and io_uring, and says how to mend what fails. With
	_DIR_ it also finds the client daemon and its servers, and sends them echoes.

*--help* after a command lists its options. *fsprism --version* shows the version.

# WORKLOAD OPTIONS

Sizes are binary: 4k, 4kB and 4KiB are all 4,096 bytes. A time without a unit (us,
ms, s, m, h) is in seconds.

*--workload* _NAME_, *--list*
	A named workload, and the list of them. *smallfile* has the phases create, stat,
	chmod, read and delete. *direct* uses O_DIRECT on one file for each thread, and
	has seq-write, seq-read, rand-write and rand-read; its writing phases end with
	fsync. The default is both.

*--job* _FILE_
	A fio job file, or smallfile's YAML, of at most 1 MiB. docs/jobs.md lists the
	options. Those below override the job's own.

*--fio* _FLAG_...
	fio's own flags and job files. fsprism's options may follow them, but for
	*--direct* and *--timeout*, which are then fio's.

*--scale* _FACTOR_
	Shrink sizes, counts and times, as by 0.01, 1% or 1/100.

*--samples* _N_
	Repeat the workload, at most 1,000 times, and give means with 95% confidence
	intervals.

*--seed* _N_
	Of all random choices. The default is 1.

*--keep*
	Work in _DIR_/fsprism-kept, and leave the files for a later run.

*--phases* _LIST_
	Measure only these. Files that they need are laid out unmeasured.

*--via* layer|direct
	Through the layer, or straight at _DIR_. By default it goes direct only if the
	layer cannot be mounted.

*--files* _N_
	Small files for each thread, at most 100,000,000. By default it creates 2,000,
	or as many as it can in 4 seconds.

*--file-size* _SIZE_
	At most 64 TiB. Small files have 4k by default. Direct files are rounded up to
	whole blocks; by default they have 64M, and each phase ends after 4 seconds.

*--threads* _N_
	At most 4,096, each in a folder of its own. The default is 1.

*--block-size* _SIZE_
	At most 1G, and for O_DIRECT a multiple of 512. By default 1M, or 4k for random
	phases. Threads times depth times block size may not exceed 16 GiB.

*--depth* _N_
	O_DIRECT calls in flight for each thread, at most 4,096. The default is 1.

*--engine* sync|io_uring|libaio|mmap
	For large files. The default is sync at depth 1, and io_uring above it.

*--direct*
	Use O_DIRECT for small files too.

*--timeout* _TIME_
	Give up when no call has returned for this long. The default is 5 minutes.

*--duration* _TIME_
	Each direct phase repeats for this long, and create stops after it.

*--dry-run*
	Print the phases and the space that they need.

# REPLAY OPTIONS

*--timeout* and *--dry-run* are as above, and *--via* is direct by default.

*--pace* original|max|_FACTOR_
	As recorded, which is the default; as fast as possible; or a multiple such as 2x.

*--copies* _N_
	Play this many at once, each in a folder of its own.

*--keep*
	Leave the subfolder.

# TRACE OPTIONS

A call is counted if it passes all filters. Server figures are never filtered.

*--duration* _TIME_
	Stop after this long.

*--pid* _PID_, *--tree* _PID_
	Only this process, or it and its descendants. _DIR_ is then as that process
	sees it, which may be in a container. /proc/_PID_/root/_DIR_ names such a
	directory without choosing processes.

*--cgroup* _NAME_
	Only this cgroup of version 2 and those beneath it. Give the name that
	/proc/_PID_/cgroup shows after "0::", or its folder.

*--path* _PREFIX_
	Only this file, or the files beneath this folder.

*--op* _LIST_
	Only these operations, by their names in *fsprism-json*(5).

*--min-latency* _TIME_
	Only operations that took at least this long.

*--slower* _TIME_
	For *trace*: print each operation at least this slow, with its path and split,
	a moment after it ends. With *--format json* each is an object on one line, and
	the report follows them, unless *--output* sends it elsewhere.

*--view* operation|process|cgroup|directory|file|server
	For *top*: what to list at first.

*--sort* time|rate|throughput|p99|name
	For *top*: the order at first.

*--metrics* [_ADDRESS_:]_PORT_
	For *trace* and *mount*: serve Prometheus metrics at /metrics, by default on
	127.0.0.1.

# LAYER OPTIONS

*-f*, *--foreground*
	For *mount*: stay in the foreground, and report when unmounted.

*-o*, *--options* _LIST_
	Any layer, probe or report option, as in *cache=1,no_ping,record=FILE*, and
	these for the kernel: ro, rw, suid, nosuid, nodev, exec, noexec, sync, async,
	noatime, allow_other, default_permissions. Options meant for *mount*(8) itself
	are ignored, and so is dev.

*--cache* _SECONDS_
	Let the kernel cache names and attributes. The default is 0, with which another
	client's change shows at once.

*--passthrough* auto|always|never
	Whether the kernel moves file data itself, which needs Linux 6.9 and
	CAP_SYS_ADMIN. *auto* uses it on local filesystems and CephFS, unless the layer
	has to time the calls for want of probes. Elsewhere, *always* uses it for files
	that are open for reading only, and for mappings.

A line for /etc/fstab, with *fsprism* in /usr/local/bin or /usr/bin:

```
/mnt/cephfs/db  /srv/db  fuse.fsprism  record=/var/log/db.fsprism,nofail  0 0
```

# PROBE OPTIONS

*--no-probes*
	Attach no eBPF probes and send no echoes.

*--no-ping*
	Send no echoes. Waits for servers are then *unknown*, except where handshakes
	and ACKs show the round trip.

*--skip-probe* syscalls|sched|fuse|wire|block|aio|io_uring|faults|echo
	Leave one probe out. It may be repeated.

*--server* _ADDRESS_[:_PORT_]=metadata|data
	Name a server's role, for traffic that cannot be read. An IPv6 address with a
	port goes in brackets. It may be repeated.

# REPORT OPTIONS

*--record* _FILE_
	Keep a recording. It replaces an earlier recording, but no other file. If its
	disk fills up, the recording stops, all else goes on, and the exit status is 1.

*--events*
	Keep every operation in the recording, for *replay* and for timelines.

*--anonymize*
	Replace the names of files, folders and processes.

*--what-if* _CHANGE_,...
	For *report*: project the latencies with *rtt=*_TIME_, *bandwidth=*_RATE_ (such
	as 10Gbit or 120MB/s), or *metadata*, *data*, *disk* or *client* with a
	factor, as in data=0.5x.

*--format* text|json|perfetto|fio-json|smallfile-json|prometheus
	The default is text. *perfetto* is a timeline, and the next two have the keys of
	those tools.

*--output* _FILE_
	Write the report there. With *-*, to standard output.

*--by* _LIST_
	Add tables by process, cgroup (or container), directory or file, of the 25 that
	took the most time. *bench* has only the first.

*--details*
	Add request types, those tables, intervals, all servers and the ten slowest
	operations to the text. JSON always has them.

In the text, *-* is a part that took no time, *?* one that was not measured, and
*~* marks an operation whose split is estimated. REQ/OP counts the server requests
that an operation waited for. LOCAL is the share of operations that waited for no
server and no disk. FIRST is the rate until the first thread finished, and CACHED
the share of bytes read that came from memory.

# EXIT STATUS

0 when done, 1 after a failure or an interruption, and 2 for wrong usage or input,
which includes a missing, read-only or full _DIR_. *run* and *trace* exit with the status of
_COMMAND_, or 128 plus the signal that ended it.

# ENVIRONMENT

*NO_COLOR*
	If set, *top* uses no colour. Its bars are made of letters in any case.

*FSPRISM_DEBUG*
	If set, show why the kernel refuses an eBPF program.

# SEE ALSO

*fsprism-json*(5), *fsprism-recording*(5)
