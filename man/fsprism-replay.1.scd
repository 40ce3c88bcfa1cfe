fsprism-replay(1)

# NAME

fsprism-replay - play a recorded workload on another filesystem

# SYNOPSIS

*fsprism replay* [_option_]... _FILE_ _DIR_

# DESCRIPTION

Makes a subfolder of _DIR_, builds there what a recorded workload found, plays
its operations, removes the subfolder, and reports recorded against replayed
latency. The recording needs *--events*.

# OPTIONS

*--pace* original|max|_FACTOR_
	As recorded, which is the default; as fast as possible; or a multiple such as 2x.
	The report says whether the replay kept up, how late it ran, and what that shows
	of the headroom. If it fell behind, there is a warning with the id *pace-missed*.

*--from* _WHEN_, *--to* _WHEN_
	Play only the operations that ended in this window; see *fsprism-report*(1).

*--copies* _N_
	Play this many at once, each in a folder of its own.

*--keep*
	Leave the subfolder.

*--via* layer|direct
	Through the layer, or straight at _DIR_, which is the default.

*--timeout* _TIME_, *--dry-run*
	As in *fsprism-bench*(1).

The layer, probe and report options are in *fsprism*(1).

# EXAMPLES

```
sudo fsprism replay db.fsprism /mnt/cephfs
sudo fsprism replay db.fsprism /mnt/cephfs --pace max --copies 4
```

# SEE ALSO

*fsprism*(1)
