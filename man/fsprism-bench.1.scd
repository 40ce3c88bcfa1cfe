fsprism-bench(1)

# NAME

fsprism-bench - generate load, and say who spent the time

# SYNOPSIS

*fsprism bench* [_option_]... _DIR_...

# DESCRIPTION

Makes a subfolder of _DIR_, mounts the layer over it, runs a workload there,
removes the subfolder and reports. A workload that does not fit in the free
space is refused. After an error or Ctrl-C it reports what was done. If calls
are still stuck 3 seconds after Ctrl-C, it lists them and leaves the subfolder.

With several directories it takes three samples of each by default, in turn, and holds
each against the first. Under *mpirun*(1) or *srun*(1), all ranks run the workload
together and rank 0 reports. A command in the shell of *srun --pty* is not a rank.

# OPTIONS

Sizes are binary: 4k, 4kB and 4KiB are all 4,096 bytes. A time without a unit (us,
ms, s, m, h) is in seconds.

*--workload* _NAME_, *--list*
	A named workload, and the list of them. *smallfile* has the phases create, stat,
	chmod, read and delete. *direct* uses O_DIRECT on one file for each thread, and
	has seq-write, seq-read, rand-write and rand-read; its writing phases end with
	fsync. The default is both.

*--job* _FILE_
	A fio job file, or smallfile's YAML, of at most 1 MiB. jobs.md in the documentation lists the
	options. Those below override the job's own.

*--fio* _FLAG_...
	fio's own flags and job files. fsprism's options may follow them, but for
	*--direct*, *--timeout* and *--cgroup*, which are then fio's.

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
	layer cannot be mounted, or under MPI.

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

*--read-share* _PERCENT_
	Of phases that both read and write. It adds rand-mixed to *direct*.

*--direct*
	Use O_DIRECT for small files too.

*--timeout* _TIME_
	Give up when no call has returned for this long. The default is 5 minutes.

*--duration* _TIME_
	Each direct phase repeats for this long, and create stops after it.

*--dry-run*
	Print the phases and the space that they need.

*--fail-if* _CONDITION_
	Exit with 1 if it holds, as in 'slower>10%', 'fsync.p99>10ms' or
	'create.iops<0.9x'. It may be repeated. See *CONDITIONS* in *fsprism*(1).

The layer, probe and report options are in *fsprism*(1).

# EXAMPLES

```
sudo fsprism bench /mnt/cephfs
sudo fsprism bench /mnt/cephfs --job database.fio --samples 2
sudo fsprism bench /mnt/nvme /mnt/cephfs --phases create --format html --output gap.html
fsprism bench /mnt/cephfs --workload source-tree --dry-run
```

# SEE ALSO

*fsprism*(1)
