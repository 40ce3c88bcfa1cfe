fsprism-top(1)

# NAME

fsprism-top - watch a filesystem second by second

# SYNOPSIS

*fsprism top* [_option_]... _DIR_|*--all*

# DESCRIPTION

Shows what *fsprism-trace*(1) sees, second by second. Above the table of the last
second are the verdict on the last ten, and the calls that have been blocked for a second
or more.

The keys are *1* to *7* or the left and right
arrows for the view, *s* for the order, *p* or space to pause, the other arrows
to scroll, and *q*. The view by server shows each server's own time, and sets it
against the round trip, or shows *?* if a queue on the link hides it.
Into a pipe it prints the same, with 20 rows, for each second.

With *--all* it lists the host's network filesystems first, by their waiting in the
last ten seconds, and the rest of the screen is about the worst. It then keeps no
recording.

# OPTIONS

*--view* operation|process|cgroup|directory|file|workload|server
	What to list at first.

*--sort* time|rate|throughput|p99|name
	The order at first.

The filters, *--all* and *--duration* are in *fsprism-trace*(1), and the rest in *fsprism*(1).

# EXAMPLES

```
sudo fsprism top /mnt/cephfs --view file
```

# SEE ALSO

*fsprism*(1)
