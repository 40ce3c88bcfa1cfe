fsprism-mount(1)

# NAME

fsprism-mount - mount the measuring layer

# SYNOPSIS

*fsprism mount* [_option_]... _SOURCE_ [_MOUNTPOINT_]

# DESCRIPTION

Mounts the layer and goes into the background, where its messages go to syslog.
Without _MOUNTPOINT_ it covers _SOURCE_ itself. End it with *umount*(8),
*fusermount3 -u* or SIGTERM. After SIGTERM it serves open files until they are
closed, or until a second signal. A container that was started while the layer
was mounted may have a copy of the mount, which is served until the container ends.

The process that you start serves the filesystem and does nothing else. Its
child, *fsprism-measure*, holds the probes, the recording and the metrics, and
writes the report. If that child dies or freezes, the filesystem goes on and a
message says so. After a death *fsprism trace* _MOUNTPOINT_ can still measure
the mount.

At the end a stopped child is continued, and one that still does not run is
killed after 5 seconds. Without a report, the exit status is 1.

If the serving process is killed, locks last until their holders let go.
_SOURCE_ is uncovered, and a separate _MOUNTPOINT_ gives errors until it is
unmounted.

# OPTIONS

*-f*, *--foreground*
	Stay in the foreground, and report when unmounted.

*--metrics* [_ADDRESS_:]_PORT_
	Serve Prometheus metrics at /metrics, by default on
	127.0.0.1. They are those of *fsprism-trace*(1).

The layer, probe and report options are in *fsprism*(1). With *-o sync*, each
write and each change of a name or attribute is durable before it returns.

# EXAMPLES

```
sudo fsprism mount /mnt/cephfs/db -o record=live.fsprism
sudo fsprism report /mnt/cephfs/db
sudo umount /mnt/cephfs/db
```

A line for /etc/fstab:

```
/mnt/cephfs/db  /srv/db  fuse.fsprism  record=/var/log/db.fsprism,nofail  0 0
```

# SEE ALSO

*fsprism*(1)
