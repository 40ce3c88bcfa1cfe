fsprism-compare(1)

# NAME

fsprism-compare - say how much slower or faster than the first recording each is

# SYNOPSIS

*fsprism compare* [_option_]... _RECORDING_...

# DESCRIPTION

Gives each phase's ratio to the first recording's, and says what it is a ratio of:
elapsed time for commands and for the same amount of load, the rate for other load,
and otherwise latency per call. The number of calls and their latency follow, with
the part that explains the difference in latency. Where it can, it gives a 95% confidence
interval, and says when a difference is within noise.

It needs no privileges beyond reading the files.

# OPTIONS

*--from* _WHEN_, *--to* _WHEN_
	As in *fsprism-report*(1). Give them once for all recordings, or once for each. With one
	recording, give them once for each of its windows. Windows are compared by latency per call.

*--op* _LIST_, *--path* _PREFIX_, *--min-latency* _TIME_
	As in *fsprism-report*(1). A folder with several mounts needs *--path* to choose one.

*--fail-if* _CONDITION_
	Exit with 1 if it holds, as in 'slower>10%', 'fsync.p99>10ms' or
	'create.iops<0.9x'. The status is also 1 if it cannot be judged, as when calls
	were lost or the recording is partial. It may be repeated. See *CONDITIONS* in *fsprism*(1).

The report options are in *fsprism*(1).

# EXAMPLES

```
fsprism compare before.fsprism after.fsprism --fail-if 'slower>10%'
```

# SEE ALSO

*fsprism*(1)
