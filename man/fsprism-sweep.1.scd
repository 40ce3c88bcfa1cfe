fsprism-sweep(1)

# NAME

fsprism-sweep - repeat a workload over settings or limits

# SYNOPSIS

*fsprism sweep* [_option_]... _DIR_...

# DESCRIPTION

Runs *fsprism-bench*(1) for each combination of values, and says where more stops
helping. After an interruption the same command goes on where it stopped. Every
limit is put back after each run, or after a crash by the next *sweep* or *bench*.

# OPTIONS

*--vary* _KEY_=_V1_,_V2_,...
	The keys are threads, depth, block-size, file-size, files, engine, read-share,
	clients, cpu, memory, disk-bandwidth, disk-iops and link, and any other that a
	hook applies. It may be repeated, for at most 1,024 runs.

*--until-saturated*
	Double the threads, or a varied depth or clients, until the rate stops growing.

*--process* _PID_|_NAME_, *--cgroup* _NAME_
	The servers whose cpu, memory or disk is limited. Each process has the limit
	to itself. The first may be repeated.

*--disk* _PATH_
	The disk that those limits are on, or a folder on it. The default is all.

*--interface* _NAME_
	One whose outgoing link is limited. It may be repeated.

*--before* _COMMAND_, *--after* _COMMAND_
	Shell commands around each run. They get each setting as a variable,
	such as $FSPRISM\_CPU.

*--launcher* _COMMAND_
	What starts the clients, with {} for their number. The default is "mpirun -n {}".

*--restart*
	Forget what an interrupted sweep had measured.

*--need* _CONDITION_, *--price* _LIST_
	Name the cheapest setting of a sweep that meets it, as in
	'rand-read.iops>=5000', with prices such as cpu=30,memory=4/GiB.

The workload options are in *fsprism-bench*(1), and the rest in *fsprism*(1).

# EXAMPLES

```
sudo fsprism sweep /mnt/cephfs --phases rand-read --vary block-size=4k,64k
sudo fsprism sweep /mnt/cephfs --phases rand-mixed --vary read-share=30,70 --need 'iops>=100'
```

# SEE ALSO

*fsprism*(1)
