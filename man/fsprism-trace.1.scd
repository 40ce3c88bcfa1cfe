fsprism-trace(1)

# NAME

fsprism-trace - watch a filesystem as it is mounted

# SYNOPSIS

*fsprism trace* [_option_]... _DIR_ [-- _COMMAND_...]

*fsprism trace* [_option_]... *--all* [-- _COMMAND_...]

# DESCRIPTION

Watches the whole filesystem that _DIR_ is on, with probes alone, and reports
after Ctrl-C, SIGTERM or *--duration*, or once it is unmounted. With _COMMAND_ it
watches that and its descendants, unless a filter names other processes, and
reports on standard error when it ends. It needs root. If _DIR_ is served by
*mount*, it attaches to that.

It says on standard error when it has started, unless a report in another format than
text is to go there.

The systemd unit *fsprism* runs *trace --all --retain 24h*, into the folder
/var/log/fsprism/all. The unit *fsprism-trace@*_DIR_ traces one mount, into a file in
/var/log/fsprism. Write _DIR_ there as *systemd-escape --path* does.

# OPTIONS

A call is counted if it passes all filters. Server figures are never filtered.

*--all*
	In place of _DIR_: every network filesystem on the host, in any mount
	namespace, also those that are mounted later. The report has a run for each.
	One that only a container has is named /proc/_PID_/root/_DIR_. No mount is
	opened, so none is kept busy. With it, *--record* needs *--retain*, and
	*--events*, *--capture* and *--label* are refused.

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
	Print each operation at least this slow, with its path and split,
	a moment after it ends. With *--format json* each is an object on one line, and
	the report follows them, unless *--output* sends it elsewhere.

*--metrics* [_ADDRESS_:]_PORT_
	Serve Prometheus metrics at /metrics, by default on
	127.0.0.1. They have the split, the cause of the last ten seconds, the calls
	that are stuck, and the worst servers, stages and workloads. *fsprism-metrics*(5)
	lists them. Alert rules and a Grafana dashboard are in
	share/fsprism, as alerts.yml and dashboard.json.

The probe and report options are in *fsprism*(1).

# EXAMPLES

```
sudo fsprism trace /mnt/cephfs --duration 30s --slower 10ms
sudo fsprism trace /mnt/cephfs --events --record ls.fsprism -- ls -lR /mnt/cephfs/db
```

# SEE ALSO

*fsprism*(1)
