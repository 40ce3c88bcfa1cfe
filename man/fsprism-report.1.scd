fsprism-report(1)

# NAME

fsprism-report - render a recording

# SYNOPSIS

*fsprism report* [_option_]... _RECORDING_...|_MOUNTPOINT_

# DESCRIPTION

Renders a recording, also one that is still being written. A recording is a file, or a
folder that *--retain* keeps. It needs no privileges beyond reading it, and changes nothing.
Given a directory that *mount* serves, it renders what that has seen so far.

The report lists the incidents: the spells in which calls took much longer than usual. Of
a folder with several mounts it shows the worst, and lists the others.

Several recordings are taken for those of several hosts. The mounts of one cluster are merged,
and the report says whether one client suffered or all, and whether they blame the same server.
A host counts once, however many mounts and recordings it has, and only if it used the cluster.

# OPTIONS

*--from* _WHEN_, *--to* _WHEN_
	Report on this window alone. It is good to a second, and in the quiet parts of a busy
	mount's folder to a few. A window that has no part in the recording is an error. With
	several recordings, _WHEN_ is read by the first. It is one of these:

	- 90s or 1h30m from the start, or -10m from the end; for *--to*, +5m after *--from*.
	- A time of day, such as 03:00, 03:00:15 or 3am. It is the latest one in the recording,
	  and for *--to* the next one after *--from*.
	- A date with or without a time: 2027-01-31T03:00, 'Jan 31 03:00', 'yesterday 3am'.
	- now, '10 min ago', or @ and the seconds since 1970.

	Times are read and shown in the zone of *TZ*. A typed time may end in UTC, Z, +02:00
	or that zone's own name, such as CEST, which tells apart the hour that repeats in autumn.

*--op* _LIST_, *--path* _PREFIX_, *--min-latency* _TIME_
	Count only these calls, as in *fsprism-trace*(1); incidents are then left out. *--op*
	works on any recording, and *--path* chooses among the mounts of a folder. Otherwise they
	need single calls: from *--events*, from *--capture*, or from the evidence that a
	folder keeps around a stall. Only the last two can give a cause.

*--resplit*
	Divide the calls of a recording that was made with *--capture* again, by this
	release's rules. It needs no privileges and no cluster. With the release that made
	the capture, it gives exactly the live figures.

*--explain*
	Show each of the slowest calls of a capture stretch by stretch: the part that the
	stretch went to, the id of the rule that claimed it, the evidence, and whether it
	is an estimate. It implies *--resplit*. Of a folder, it explains the calls for which there
	is evidence, and leaves the totals as they are.

*--what-if* _CHANGE_,...
	Project the latencies with *rtt=*_TIME_, *bandwidth=*_RATE_ (such
	as 10Gbit or 120MB/s), or *metadata*, *data*, *disk* or *client* with a
	factor, as in data=0.5x.

*--fail-if* _CONDITION_
	Exit with 1 if it holds, as in 'slower>10%', 'fsync.p99>10ms' or
	'create.iops<0.9x'. The status is also 1 if it cannot be judged, as when calls
	were lost or the recording is partial. It may be repeated. See *CONDITIONS* in *fsprism*(1).

*--need* _CONDITION_, *--price* _LIST_
	Name the cheapest setting of a sweep that meets it, as in
	'rand-read.iops>=5000', with prices such as cpu=30,memory=4/GiB.

The report options are in *fsprism*(1).

# EXAMPLES

```
fsprism report db.fsprism --by file
fsprism report db.fsprism --from -10m
fsprism report node1.fsprism node2.fsprism
fsprism report db.fsprism --what-if rtt=0.1ms,data=0.5x
fsprism report db.fsprism --format perfetto --output timeline.json
```

# SEE ALSO

*fsprism*(1)
