fsprism-doctor(1)

# NAME

fsprism-doctor - say what works on this host

# SYNOPSIS

*fsprism doctor* [_option_]... [_DIR_]

# DESCRIPTION

Tries the layer, each probe and io_uring, and says how to fix what fails. With
_DIR_ it also finds the client daemon and its servers, and sends them echoes.

Three lines appear only when something is wrong:

*modules*
	The kernel has no BTF for its modules, as before Linux 5.11. Single FUSE requests
	cannot be seen, and the packets of a kernel client may not be.

*cgroups*
	This is a container that sees only its own cgroups, so the packets of a kernel
	client, or of a daemon outside it, cannot be seen.

*traffic*
	The packet probe is attached, but may miss some or all of the traffic of _DIR_.
	Either the mount uses pNFS, or no server was seen to answer within a second
	when *doctor* asked the mount for its free space.

# OPTIONS

The probe options are in *fsprism*(1).

# EXAMPLES

```
sudo fsprism doctor /mnt/cephfs
```

# SEE ALSO

*fsprism*(1)
