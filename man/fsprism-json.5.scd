fsprism-json(5)

# NAME

fsprism-json - the JSON report of fsprism

# DESCRIPTION

The report is one object with *format* ("fsprism-report"), *version* (1), *title* (from
*--title*, or null), *runs*,
*comparisons* and *sweep*.
Later releases add keys and rename none. What was not measured is null, never 0.
In paths and names, a byte that is not valid UTF-8 is written as \\xNN.

Two shapes recur, both in microseconds:

_latencies_
	*mean*, *p50*, *p90*, *p99*, *p999* and *max*. A percentile is within 0.8% of a
	real sample.

_split_
	*layer*, *client*, *network*, *metadata*, *data*, *disk* and *unknown*. They
	are means, and add up to the mean latency.

A _stage_ of a request inside a server is one of these:

*queue*
	It had reached the server, which had not yet begun on it.

*cpu*, *run_queue*
	A thread was working on it, or was waiting for a CPU to do so.

*lock*
	It was behind other requests.

*other_client*
	Another client had to give up a capability or a chunk.

*journal*, *fetch*
	A metadata server waited for its journal, or for metadata that it had not cached.

*disk*, *replica*
	The server waited for its disk, or for the server of the next copy.

*network*
	The request or its reply was in transit. In *stages_us*, its key is *sending*.

*unseen*
	The server had no agent, or the agent could not tell.

# A RUN

*command*, *started*, *seconds*
	The command's name, its start in seconds since 1970, and its length without any gaps. Every
	*start_seconds* counts from that start, which for a folder is that of its oldest file.

*from*, *to*, *start_seconds*, *windowed*
	The time that the figures cover, as in 2027-01-31T03:00:12.250+01:00; where that begins;
	and whether *--from* or *--to* chose it.

*gaps*
	Each has *from*, *to*, *start_seconds*, *seconds* and *kind*: not_recorded, or clock_step,
	whose *seconds* may be negative.

*incidents*, *lesser_incidents*
	The spells that were much worse than usual and touch that time, in order: the 100 worst,
	and the count of the others. The list is null if none could be looked for, as in a sweep
	or with a choice of calls. See *AN INCIDENT*.

*server_waits*
	Null where *incidents* is. It has *interval_seconds*, and *servers* with *address* and
	*points*. A point is an interval's start, and the seconds that calls waited for that server in
	it. Each second keeps only its eight most awaited servers.

*among_mounts*
	True if the other runs are other mounts or clusters, the worst first, and are not compared.

*fleet*
	Null, unless several hosts were merged. *text* says whether they agree. *blamed* is as in an
	incident, and *absent* lists the recordings with nothing in the window. Each of *hosts* has *name*,
	*path* (of its first mount), *suffered*, *idle* (no call went to the cluster), *count*, *waited_seconds*, *p50_us*, *p99_us*, *incidents* (a count), *cause*,
	*culprit* and *slowness*: its time in the cluster, over what the same calls take the median
	host. The run's own *verdict* is that of the merged figures, and a slow call's path starts with its
	host's name.

*target*
	*path*; *filesystem*, which is cephfs, moosefs, glusterfs, lizardfs, saunafs,
	nfs or the kernel's name for it; and *client*, the name of its daemon.
	*client_kind* is kernel or fuse. *client_version* is the kernel's release or the
	daemon's version, or null if that is not known. *options* has the mount's options that
	bear on speed, as texts; a flag's is empty. They come from the mount table, the daemon's
	command line and MooseFS's .params, which only root may read, and not from ceph.conf or
	Ceph's monitors. All three are null for a recording that lacks them.

*label*, *point*, *setup*
	Its name from *--label* or among other runs, or null; its settings in a sweep; and the *command*,
	*version*, *host*, *kernel* and *cpus* that it takes to repeat it.

*clients*
	Under MPI, each mount's *name*, *ranks*, *seconds*, *last_in_phases*, *count*,
	*latency_us*, *split_us* and *phases*.

*via*, *layer*
	"layer" or "direct". With the layer, *kernel_passthrough* and *cache_seconds*.

*probes*
	*attached* and *missing* list names: syscalls, sched, fuse, wire, block, aio,
	io_uring, faults, echo, and layer if that could not be mounted. *problems* has the *name*, *reason* and
	*cure* of each that is missing. *lost_events* is a count.

*filter*
	Which calls were counted, in words, or null for all.

*incomplete*
	Why the results are partial, or null.

*summary*
	Where the time went, in words.

*phases*
	Each has *name*, *start_seconds*, *seconds*, *files*, *files_per_second*,
	*iops*, *mib_per_second* and *ops*. *iops* counts files in a small-file phase,
	reads and writes in a direct phase, and all operations otherwise. *replay* has one
	phase, named "replay", and all other commands but *bench* one named "all".

	Those of *bench* also have *threads*; *settings*, as the job gave them;
	*first_finisher*, with *seconds*, *iops* and *mib_per_second* until the first
	thread finished; *samples*, with *count*, and the *mean* and *ci95* (half the
	interval) of *iops*, *mib_per_second* and *latency_us*; *cached_share* of the
	bytes read; and *generator_share* of the threads' time.

*findings*
	Each has *id*, *severity* ("warning" or "note"), *text*, *advice* and *manual*, the
	page and section that explain it. A finding that is a cause of waiting also has
	*culprit* and *share*, its part of all the waiting; for the others these are null.
	*explained_by* is the id of another finding that tells why this one happened, or null.

*client_throttled_seconds*
	For how long a cgroup's CPU limit held the client daemon back, over all CPUs.

*verdict*
	The most specific finding that explains a fifth or more of the waiting, with the
	same keys. It is null if no fault was found.

*best_change*
	The part that would save most at twice its speed, or null. It is a projection and not
	advice: *text*, *what_if*, and *saving*, a share of
	the time.

*projection*
	With *--what-if*, or else null: *what_if*, *assumptions*,
	*recorded_wait_seconds*, *projected_wait_seconds* and *phases*, whose *ops* have
	*count*, the *mean* of *latency_us*, and *split_us*.

*replay*
	Of a replay, or else null: *pace* (null for max), *copies* and *threads*; the
	counts *outside*, *unplayable* and *differed*; the first ten *differences*, with
	*op*, *path* and the results *recorded* and *replayed*; and *recorded*, with
	*target*, *seconds*, *lost_events* and *ops*. Those have *count*, *errors*,
	*bytes*, *latency_us*, *split_us* and *differed*.

	*kept_up* is true, false, or null where there was no pace or the replay was too
	brief or cut short. It took *seconds* against *target_seconds*, and so ended
	*late_seconds* late. *lateness_us* (_latencies_) is how long after its time each
	call began. *achieved_pace* is the recording's length divided by *seconds*.
	*headroom* has the pace under *at_least* if it was kept, or under *less_than* if
	it was missed; the other is null.

*servers*
	Each has *address*, *role* (metadata, data, both, monitor or unknown), *requests*,
	*requests_by_type*, *bytes_sent*, *bytes_received*, *retransmissions*,
	*round_trip_us* and *service_us* (both _latencies_), and *waited_seconds*, the
	time that operations waited for the server itself. They cover the whole run,
	with background work and the laying out and removal of files.
	*service_share* is the share of its requests for which the server's own time could be
	told from the network's. Below a half, *service_us* is null. *retransmissions* counts
	packets that were resent or came out of order. *name*, such as osd.3, and *host* are
	null unless the traffic or an agent told them. With agents, *joined_share* is the share of
	its requests that one of them knew.

*agents*
	One for each *--agent*: its *command*, its *host*, its *daemons* (see A DAEMON), the
	*joined_share* of the requests to those, and its *gaps*, each with the *reason* and *cure* of
	something that it cannot see. *reason* and *cure* are null unless it failed or fell behind.

*stages*
	What operations waited for inside the servers, the longest wait first. Each has *host*,
	*daemon*, *stage* (a _stage_), *culprit* (a client, server or disk, or null), *depth*, *part*,
	*waited_seconds* and *share* of all operations' time. A row of *depth* 1 or more is in a
	server that another was waiting for, and is a part of that wait.

*slowest*, *waiting*
	The ten slowest operations, and up to 64 that had been waiting for a second or
	more at the end. Each has *op*, *phase*, *process*, *pid*, *thread*, *path*,
	*start_seconds*, *time*, *latency_us*, *result* (a negative errno on failure),
	*split_us*, *request_count* and *requests*. Those are the 16 costliest, each
	with *server*, its *name*, *role*, *type*, *id* (decimal text), *start_us* from the start of
	the operation, *duration_us*, and in *split_us* what the operation was charged. A request
	that an agent knew has *stages*, with *start_us*, *duration_us*, and the first five keys of the
	run's *stages*.

	With *--explain*, each of the slowest also has *stretches*, which are in time
	order and cover the operation exactly. Each has *start_us* from the start of the
	operation, *duration_us*, *part*, *cause*, *rule* (the id of the rule that claimed
	it), *evidence* (words, which may change), *estimated* and *proportional*. The last
	is true where one request's time was divided among several causes. Their
	durations are known but their order is not, so they are simply laid end to end.

*processes*, *workloads*, *cgroups*, *directories*, *files*
	Up to 1,024 of each, those that took the most time first, and then perhaps
	"(others)". Each has *name*, *count*, *errors*, *bytes*, *mean_us*, *split_us*,
	and *p50_us* and *p99_us* within 13%. A cgroup also has *container*, a short id
	or null. All but the first are empty unless the syscalls probe timed the calls.

	A workload's *name* is in words, such as "pod shop/db-0, container postgres". It also
	has the parts, each a text or null: *namespace*, *pod*, *container*, *volume*,
	*unit*, *slurm_job*, *slurm_step* and *user*. A pod or a container whose name was not
	found has a short id, and a user the uid. In a part, a space, a comma or another
	character that would end it is written as \\xNN. Each call in *slowest* and *waiting*
	has such words as its *workload*, or null.

*intervals*
	Each has *count*, *mean_us*, *split_us*, *waited_seconds*, *waited_us* (that total, by
	part), *start_seconds*, *time* and *seconds*, which is 1 and doubles whenever there would be more
	than 600. A call counts where it ended, but the time of one that took a second or more, or has not
	returned, goes to the intervals that it spanned. So an interval can have waiting and no count.

# AN INCIDENT

*from*, *to*, *start_seconds*, *seconds*, *ongoing*
	When it was, and whether it was still going on when the recording ended. *window* has the
	*from* and *to* that hold all of its calls.

*id*, *culprit*, *share*, *advice*
	Its cause by the verdict's rules, as in a finding. All are null if none was found.

*headline*, *text*
	What happened, as a clause and as sentences.

*extra_wait_seconds*
	The waiting beyond what the same calls usually take.

*processes*, *workloads*
	Who suffered: *name*, *count* and *waited_seconds*, the longest wait first.

*ops*, *slowest*, *waiting*, *server_waits*
	As in a run, with three calls in each list. The last covers 10 s more on each side.

*agreement*, *blamed*
	Among several hosts, or else null and empty: whether they agree, in words; and for each
	opinion its cause's *id*, the *server* that it blames or null, *culprit*, the number of *hosts*, and
	the *worst_host*.

# AN OPERATION

*ops* has a key for each kind that occurred: create (an open that may create),
open, read, write, fsync, close, stat, access, chmod, chown, utimes, truncate,
fallocate, copy, mmap, lock, rename, link, symlink, readlink, mknod, mkdir,
readdir, rmdir, delete, getxattr, setxattr, listxattr, removexattr, statfs, exec,
seek, advise, ioctl, fault (a page fault that waited for I/O), await (smallfile's
await-create) and other (a wait for the client outside any of these).
Where requests to the layer stand in for system calls, there is also lookup.

*count*, *errors*, *bytes*
	Totals.

*errors_by_errno*, *unexpected_errors*
	The errors by name, as in {"ENOENT": 12}, and how many of them are trouble. An expected
	error is an answer that programs ask for, such as ENOENT from stat or open, ENODATA from
	getxattr, EEXIST from mkdir, EINVAL from readlink, ENOTTY from ioctl, or EINTR. An older
	recording has only the number of errors. They are then under "unknown", and
	*unexpected_errors* is null.

*latency_us*, *split_us*
	_latencies_ and a _split_.

*client_us*
	The client's part as *kernel*, *fuse_queue*, *daemon*, *run_queue* and *lock*. A wait
	for a file lock is *lock*, even if the holder is another client.

*network_us*
	The network's part as *round_trip*, *transfer*, *retransmission* and
	*queueing*, which is what spikes and queues on the way added to the round trip.

*metadata_us*, *data_us*
	Each of these parts as *held_back* (the client could not send the request, because the
	cluster could not take it) and the stages *queue*, *cpu* (with the run queue), *lock*,
	*other_client*, *journal*, *fetch*, *disk*, *replica* and *unseen*. They add up to the part.

*unknown_us*
	The unknown part as *network_or_server*, *backlog* (a paced call was due, but had to
	wait for earlier ones), *already_blocked* (the wait began before the trace) and
	*unexplained*.

*requests_per_op*, *requests_by_type*
	The mean number of server requests that it waited for, by role (*metadata* and
	*data*) and by the protocol's name for them.

*local_share*, *estimated_share*
	From 0 to 1: those that waited for no server and no disk, and those whose split
	is estimated.

*left_out_share*
	From 0 to 1: those that came too fast to be divided, and have the split of a
	random sample of their kind.

# SEVERAL RUNS

*comparisons*
	One for each run but the first, unless they are a sweep. Each has *run* (an
	index), *summary*, and *rows* for each *phase* and each *op* in it. It and its
	rows have *ratio* (above 1 is slower), *by* (what that is a ratio of: "elapsed",
	"rate" or "latency"), *ci95* (its two ends), *basis* ("samples" or "calls"),
	*within_noise*, *latency_ratio*, *gap_part* and *gap_share* (of the gap in latency),
	and *different_work*. *elapsed_seconds*, *calls*, *iops* and *latency_us* are each the
	first run's figure and this run's, for one sample, or null.

*sweep*
	Or null. Each of its *knees* has *key*, *phase*, *found*, *value*, *run*, *part*
	and *summary*. With *--need*, *cheapest* has *run*, *point*, *cost* and *summary*.

# A DAEMON

A daemon that an agent watched, with the requests of all its clients.

*name*, *host*, *role*, *seconds*
	Such as mds.a, mds1 and metadata; and for how long it was watched.

*requests*, *requests_per_second*, *bytes*, *mean_us*
	What it served, and the mean time that a request spent in it.

*cpu_share*, *run_queue_share*, *disk_share*
	The time that its threads ran, that they waited for a CPU, and that its disks had a
	request, each over *seconds*. The first two pass 1 if several threads do so at once.

*stages_us*
	Only in an agent's own report, and else null: the mean time of a request in each _stage_.

*recovery*
	Null, unless the agent saw it work for the cluster's own sake. Each item of *work* has
	*kind* (*recovery*, which includes backfill, *scrub* or *replication*), *messages*,
	*bytes*, and *time_share*, which is the part of *seconds* for which it went on. A scrub's
	bytes are all that the daemon read from its disks meanwhile. *requests*, *bytes* and
	*mean_us* are of the clients' requests that met such work, and *held_seconds* is how long
	those waited for their own object to be recovered or scrubbed.

*clients*
	The 16 that sent the most requests, and then perhaps "(others)". Each has *name*,
	*share* of the requests, *requests*, *requests_per_second*, *bytes*, *mean_us*, and
	*own*, which is true of the client that was measured. That one is always listed.

# AN AGENT'S OWN REPORT

*fsprism agent* reports one object with *format* ("fsprism-server-report"), *version* (1),
*host*, *seconds*, *daemons* and *gaps*. A gap is something that it cannot see, with its
*reason* and *cure*.

# SEE ALSO

*fsprism*(1)
