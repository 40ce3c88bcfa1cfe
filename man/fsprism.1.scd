fsprism(1)

# NAME

fsprism - say who spent each file operation's time

# SYNOPSIS

*fsprism* _COMMAND_ [_option_]... [_argument_]...

# DESCRIPTION

If a mount is slow, run *sudo fsprism trace* _DIR_ *--duration 30s* while it is. The report
names the cause and what to try.

fsprism divides the latency of each file operation on CephFS, MooseFS, LizardFS, GlusterFS,
NFS, virtiofs or a host directory into *layer* (its own FUSE mount, called *fsprism* in the text), *client*, *network*,
*metadata*, *data*, *disk* and *unknown*. It needs only the client. With agents on
the servers, it also divides their time into stages.

The split needs root. Without it, or without eBPF, *bench*, *run* and *mount*
report counts and latencies, and say what is missing and how to get it.

# COMMANDS

*fsprism-bench*(1)
	Generate load in a fresh subfolder of one directory or several.

*fsprism-run*(1), *fsprism-mount*(1)
	Measure one command, or everything, through fsprism's own mount, the layer.

*fsprism-trace*(1), *fsprism-top*(1)
	Watch a filesystem as it is mounted.

*fsprism-agent*(1)
	On a server, follow requests into its daemons.

*fsprism-report*(1), *fsprism-compare*(1)
	Render recordings.

*fsprism-replay*(1)
	Play a recorded workload on another filesystem.

*fsprism-sweep*(1)
	Repeat a workload over settings or limits.

*fsprism-doctor*(1)
	Say what works on this host, and how to fix the rest.

*--help* after a command lists its options. *fsprism --version* shows the version.

# LAYER OPTIONS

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

*--agent* _COMMAND_
	Run _COMMAND_ in a shell, and talk to *fsprism-agent*(1) on its standard input and
	output, as in *--agent 'ssh mds1 sudo fsprism agent'*. Under *sudo*(8) it runs as the
	user who ran that. It may be given up to 200 times.

# REPORT OPTIONS

*--record* _FILE_
	Keep a recording. It replaces an earlier recording, but no other file. If its
	disk fills up, the recording stops, all else goes on, and the exit status is 1.

*--retain* _LIMIT_
	For *trace* and *mount*. *--record* then names a folder, which keeps the latest
	_LIMIT_: a time of 16s or more, such as *90min*, *24h* or *7d*, or a size of 1M or
	more, such as *500M*. Give it twice for both. *5m* is refused, since it could be
	either. The folder must be new, empty or fsprism's own, and only fsprism's files
	are ever removed. It also keeps the evidence around each stall, for
	*report --explain*. Recording goes on after a full or frozen disk. *--capture* and
	*--anonymize* are refused.

*--events*
	Keep every operation in the recording, for *replay* and for timelines.

*--capture*
	Keep every event of the probes in the recording: calls, sleeps, FUSE and block
	requests, the timing of packets, and the header fields of messages. It never keeps
	file contents, keys, or the names that messages carry. *fsprism-report*(1) can then
	divide the calls again with *--resplit*, and show why with *--explain*. A sweep, or
	*bench* on several directories, keeps the evidence of every sample. Under MPI it
	is refused: run *trace* with *--capture* on a client meanwhile.

*--anonymize*
	Replace the names of files, folders, processes and hosts, and keep of the rest only what is
	listed as harmless, such as sizes, times and the servers' addresses.

*--format* text|json|csv|html|perfetto|fio-json|smallfile-json|prometheus
	The default follows the extension of *--output*: .json, .csv, .html, .htm, .prom,
	.prometheus, .perfetto, .pftrace or .perfetto-trace. Otherwise it is text.
	*html* is one page that needs no network, *perfetto* is a
	timeline, and the next two have the keys of those tools. Only the first four can
	hold several runs. *prometheus* can hold a folder's mounts too; for the others, choose one
	with *--path*.

*--output* _FILE_
	Write the report there. With *-*, to standard output. Root's new files have mode
	0600, and under *sudo*(8) belong to its user. Another user's file or link is
	refused, also for *--record*.

*--title* _TEXT_
	A heading for the text and the HTML page. The JSON has it as *title*.

*--label* _NAME_
	A name for a run in this report, in place of its path or file. Give one for each run,
	or for each _DIR_ of *bench* and *sweep*, in order. A recording keeps neither these
	nor the title.

*--by* _LIST_
	Add tables by process, workload, cgroup (or container), directory or file, of the
	25 that took the most time. *bench* has only the first. A workload is a Kubernetes
	pod with its container and volume, another container, a Slurm job, a systemd unit
	or a user.

*--details*
	In place of the one screen, give every finding whole, and all the tables: each phase's
	operations, rates, servers, agents, processes, files, request types, intervals and
	the ten slowest operations. JSON always has them.

# THE TEXT REPORT

The report of one run fits a screen of 80 columns and 24 lines. From the top, it has:

- The mount, the times, the number of operations, and the waiting, which is their
  latencies added up.
- The verdict: the cause with its evidence, what to try, and its section of causes.md in
  the documentation. If no fault was found, it says where the time goes.
- Other causes with a tenth of the waiting or more.
- Errors by errno, but for those that programs expect, such as ENOENT from stat.
- Warnings about the measurement itself. The last line counts those that did not fit.
- The operations that took 1% of the time or more. For *bench*, a row is a phase: its rate,
  with the 95% interval if there were several samples, and its costliest operation.

Text that was cut short ends in "...". *--by* and *--explain* add their tables below.

The part called *fsprism* is the time in its own mount, which the JSON calls *layer*.
"(estimated)" marks an operation whose time was divided on weaker evidence. In a table, *-*
is nothing and *?* was not measured, and a column that has only those is left out.

[[ *Column*
:[ *Is*
|  REQUESTS-EACH
:  The requests to servers or disks that an operation waited for
|  NEEDED-NO-I/O
:  The share of operations that waited for no server and no disk
|  READ-FROM-CACHE
:  The share of the bytes read that came from memory
|  UNTIL-FIRST-DONE
:  The rate until the first thread finished
|  FINISHED-LAST
:  The phases in which all others had to wait for this host
|  RESENT
:  How often TCP sent packets again, or they came out of order

# CONDITIONS

*--fail-if* and *--need* take a condition. It is [_PHASE_.][_OPERATION_.]_FIGURE_, then *<*, *<=*,
*>* or *>=*, and then a bound. With no phase, it is about each phase.

*iops*, *files_per_second*, *mib_per_second*
	The bound is a number, as in 'rand-read.iops<5000'.

*mean*, *p50*, *p90*, *p99*, *p999*, *max*
	The bound is a time, as in 'fsync.p99>10ms'.

*slower*
	This is the ratio that *fsprism-compare*(1) gives. The bound is a percentage or a
	multiple, as in 'slower>10%'.

The bound of any figure may also be a multiple of the first run's, as in 'create.iops<0.9x'. Such a
relative condition never holds if the difference is within the noise, and a message says when that
was all that kept it from holding. The first of several runs is only the baseline, and is not judged,
unless the runs are the points of a sweep.

A condition that cannot be judged never passes. *--fail-if* makes the exit status 1 in these cases too:

- A run is partial, or has calls that began before it or never returned.
- A run may have missed calls, because it lost events or lacked a probe for asynchronous I/O. This does
  not apply to *bench* and *replay*, which time their own calls.
- A phase made no calls, or a relative condition is about a phase or an operation that only one of the
  two runs has.

The exit status is 2 if a run has no such phase or operation, or if a relative condition has no second run.

# EXIT STATUS

The status is 0 when the work is done. It is 1 after a failure or an interruption, and when a
*--fail-if* holds or cannot be judged. It is 2 for wrong usage or input, which includes a missing,
read-only or full _DIR_. *run* and *trace* exit with the status of
_COMMAND_, or 128 plus the signal that ended it.

# ENVIRONMENT

*NO_COLOR*
	If set, no colour is used. The bars of *top* are made of letters in any case.

*XDG_STATE_HOME*
	Where *sweep* keeps its finished runs and its journal of limits.

*FSPRISM_DEBUG*
	If set to 1, log the decisions that fsprism takes, and why the kernel refuses an
	eBPF program. The lines go where other messages go, and start with *debug:*.

*FSPRISM_BEFORE_5_17*
	If set, use the build of the probes for kernels before Linux 5.17, also on a newer one.
	It is meant for tests. On Linux 6.1 and later, that build does not count *msync*.

# SEE ALSO

*fsprism-json*(5), *fsprism-metrics*(5), *fsprism-recording*(5)
