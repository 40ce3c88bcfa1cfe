"""One read or write with RWF_ flags, by each of the three interfaces that take them."""

import ctypes
import mmap
import os
import struct

from libc_calls import checked, libc

HIPRI, DSYNC, SYNC, NOWAIT, APPEND, NOAPPEND, ATOMIC, DONTCACHE = (1 << bit for bit in range(8))
NUMBERS = {
    "x86_64": {"io_setup": 206, "io_destroy": 207, "io_getevents": 208, "io_submit": 209},
    "aarch64": {"io_setup": 0, "io_destroy": 1, "io_getevents": 4, "io_submit": 2},
}[os.uname().machine] | {"io_uring_setup": 425, "io_uring_enter": 426, "cachestat": 451}


def address(buffer):
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))


def syscall(name, *arguments):
    words = (each if isinstance(each, int) else address(each) for each in arguments)
    return checked(libc.syscall(NUMBERS[name], *map(ctypes.c_long, words)))


def completed(result):
    if result < 0:
        raise OSError(-result, os.strerror(-result))
    return result


def vectored(writes, fd, buffer, offset, flags):
    return (os.pwritev if writes else os.preadv)(fd, [buffer], offset, flags)


contexts = {}  # by process: to end one takes tens of milliseconds


def libaio(writes, fd, buffer, offset, flags):
    if os.getpid() not in contexts:
        syscall("io_setup", 1, made := bytearray(8))
        contexts[os.getpid()] = struct.unpack("q", made)[0]
    context, event = contexts[os.getpid()], bytearray(32)
    fields = flags, writes, fd, address(buffer), len(buffer), offset
    block = bytearray(struct.pack("12xIH2xIQQq16x", *fields))
    syscall("io_submit", context, 1, bytearray(struct.pack("Q", address(block))))
    syscall("io_getevents", context, 1, 1, event, 0)
    return completed(struct.unpack_from("q", event, 16)[0])


def io_uring(writes, fd, buffer, offset, flags):
    ring = syscall("io_uring_setup", 1, parameters := bytearray(120))
    tail, completions = (struct.unpack_from("I", parameters, at)[0] for at in (44, 100))
    with mmap.mmap(ring, 1024) as rings, mmap.mmap(ring, 64, offset=0x10000000) as entry:
        fields = 23 if writes else 22, fd, offset, address(buffer), len(buffer), flags
        struct.pack_into("B3xiqQII", entry, 0, *fields)
        struct.pack_into("I", rings, tail, 1)
        syscall("io_uring_enter", ring, 1, 1, 1, 0, 0)
        result = struct.unpack_from("i", rings, completions + 8)[0]
    os.close(ring)
    return completed(result)


INTERFACES = vectored, libaio, io_uring


def write(interface, fd, data, offset, flags=0):
    buffer = mmap.mmap(-1, len(data))  # aligned for O_DIRECT
    buffer[:] = data
    return interface(True, fd, buffer, offset, flags)


def read(interface, fd, size, offset, flags=0):
    buffer = mmap.mmap(-1, size)
    return buffer[: interface(False, fd, buffer, offset, flags)]


def cached_pages(path):
    """All that are in the page cache, and those that are not yet on the disk."""
    with open(path) as file:
        syscall("cachestat", file.fileno(), bytearray(16), counts := bytearray(40), 0)
    cached, dirty, under_writeback, *_ = struct.unpack("5Q", counts)
    return cached, dirty + under_writeback
