fsprism-doctor(1)

# NAME

fsprism-doctor - say what works on this host

# SYNOPSIS

*fsprism doctor* [_option_]... [_DIR_]

# DESCRIPTION

Tries the layer, each probe and io_uring, and says how to mend what fails. With
_DIR_ it also finds the client daemon and its servers, and sends them echoes.

# OPTIONS

The probe options are in *fsprism*(1).

# EXAMPLES

```
sudo fsprism doctor /mnt/cephfs
```

# SEE ALSO

*fsprism*(1)
