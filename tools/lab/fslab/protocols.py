"""Finds requests and replies in a stream's bytes. It shares no code with fsprism's decoders.

A decoder gets the bytes from the start of a frame on, and whether they are the client's. It returns
None if no frame starts there. Only the types that the lab's workloads cause have names.
"""

import struct
from collections.abc import Callable, Hashable
from typing import NamedTuple


class Frame(NamedTuple):
    size: int
    key: Hashable = None  # what a request shares with its reply; None for any other frame
    type: str = ""
    role: str = ""
    more_follows: bool = False  # this is a part of a reply, and not its last


Decoder = Callable[[memoryview, bool], Frame | None]


def _big(data: memoryview, at: int) -> int:
    return int.from_bytes(data[at : at + 4])


def _little(data: memoryview, at: int, size: int = 4) -> int:
    return int.from_bytes(data[at : at + size], "little")


def _names(table: str) -> dict[int, str]:
    return {int(number, 0): name for name, number in (word.split("=") for word in table.split())}


MASTER_TYPES = _names(
    "statfs=402 access=404 lookup=406 getattr=408 setattr=410 mkdir=418 unlink=420 rmdir=422 "
    "readdir=428 open=430 read-chunk=432 write-chunk=434 write-chunk-end=436 getxattr=478 "
    "create=482 getfacl=488 fsync=498"
)
READ, READ_STATUS, READ_DATA, WRITE, WRITE_STATUS, WRITE_DATA = 200, 201, 202, 210, 211, 212


def moosefs(data: memoryview, from_client: bool) -> Frame | None:
    kind, size = _big(data, 0), 8 + _big(data, 4)
    if kind > 1000:
        return None
    # The master's reply has the next type, and both start with the client's number for them.
    if 402 <= kind < 500 and kind % 2 != from_client:
        return Frame(size, (kind // 2, _big(data, 8)), MASTER_TYPES.get(kind, "other"), "metadata")
    if kind in (READ, READ_DATA, READ_STATUS):
        return Frame(size, "read", "read", "data", more_follows=kind == READ_DATA)
    # A chunkserver answers the start of a write with the status of block 0.
    if kind == WRITE:
        return Frame(size, 0, "write-start", "data")
    if kind in (WRITE_DATA, WRITE_STATUS):
        return Frame(size, _big(data, 16), "write", "data")
    return Frame(size)


LIZARDFS_TYPES = _names(
    "statfs=402 access=404 getattr=408 setattr=410 mknod=1416 mkdir=1418 unlink=420 rmdir=422 "
    "open=430 read-chunk=1432 write-chunk=1434 write-chunk-end=1436 getxattr=478 truncate=1464 "
    "credentials=1484 getfacl=1533 flock=1571 lookup=1583 readdir=1587"
)


def lizardfs(data: memoryview, from_client: bool) -> Frame | None:
    """Types above 1000 have a version before their body."""
    kind, size = _big(data, 0), 8 + _big(data, 4)
    body = 12 if kind > 1000 else 8
    if kind > 2000:
        return None
    if (request := kind if from_client else kind - 1) in LIZARDFS_TYPES:
        return Frame(size, (request, _big(data, body)), LIZARDFS_TYPES[request], "metadata")
    if kind - 1000 in (READ, READ_DATA, READ_STATUS):
        return Frame(size, "read", "read", "data", more_follows=kind - 1000 == READ_DATA)
    if kind - 1000 == WRITE:
        return Frame(size, 0, "write-start", "data")
    if kind - 1000 in (WRITE_DATA, WRITE_STATUS):
        return Frame(size, _big(data, body + 8), "write", "data")
    return Frame(size)


MDS_TYPES = _names(
    "lookup=0x100 getattr=0x101 open=0x302 readdir=0x305 setattr=0x1108 unlink=0x1203 "
    "rename=0x1204 mkdir=0x1220 rmdir=0x1221 create=0x1301"
)
MDS_REQUEST, MDS_FORWARD, MDS_REPLY, OSD_REQUEST, OSD_REPLY, CAPS = 24, 25, 26, 42, 43, 784
CAPS_FLUSH_ACK, OSD_FLAG_WRITE = 8, 0x20
MSGR2_BANNER, MSGR2_MESSAGE, MSGR1_MESSAGE = b"ceph v2\n", 17, 7
MSGR1_SIGNALS = {8: 9, 9: 1, 14: 9, 15: 9}  # the sizes of an ACK and of the keepalives, by tag


def _has_crc(data: memoryview, size: int) -> bool:
    """Whether the first bytes are followed by their CRC-32C, which Ceph starts from 0."""
    crc = 0
    for byte in data[:size]:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    return len(data) >= size + 4 and crc == _little(data, size)


def _ceph_message(size: int, header: memoryview, front: memoryview, from_client: bool) -> Frame:
    tid, kind, _, version = struct.unpack_from("<8xQHHH", header)
    if kind == MDS_REQUEST:
        op = _little(front, 22 if version >= 4 else 20)
        return Frame(size, tid, MDS_TYPES.get(op, "other"), "metadata")
    if kind == OSD_REQUEST:  # the flags follow the placement group, a hash and an epoch
        return Frame(size, tid, "write" if _little(front, 32) & OSD_FLAG_WRITE else "read", "data")
    if kind in (MDS_REPLY, MDS_FORWARD, OSD_REPLY):
        return Frame(size, tid)
    if kind == CAPS and tid and (from_client or _little(front, 0) == CAPS_FLUSH_ACK):
        return Frame(size, ("caps", tid), "flush-caps", "metadata")
    return Frame(size)


def ceph_msgr2(data: memoryview, from_client: bool) -> Frame | None:
    """Revision 2.1 in crc mode: a preamble, a segment with its CRC, any others, and an epilogue."""
    if data[:8] == MSGR2_BANNER:
        return Frame(10 + _little(data, 8, 2))
    if not _has_crc(data, 28):
        return None
    first, *others = (_little(data, 2 + 6 * segment) for segment in range(data[1] or 1))
    second_at = 32 + (first + 4 if first else 0)
    size = second_at + (sum(others) + 13 if others else 0)
    if data[0] != MSGR2_MESSAGE or size > len(data):
        return Frame(size)
    return _ceph_message(size, data[32:], data[second_at:], from_client)


def ceph_msgr1(data: memoryview, from_client: bool) -> Frame | None:
    """A tag, and for a message a header, three sections and a footer. Handshakes are no frames."""
    if data[0] in MSGR1_SIGNALS:
        return Frame(MSGR1_SIGNALS[data[0]])
    if data[0] != MSGR1_MESSAGE or not _has_crc(data[1:], 49):
        return None
    size = 1 + 53 + sum(struct.unpack_from("<3I", data, 23)) + 21
    return _ceph_message(size, data[1:], data[54:], from_client)


NFS_PROGRAM, NFS_ACL_PROGRAM, GLUSTER_PROGRAM = 100003, 100227, 1298437
NFS3_TYPES = _names(
    "getattr=1 setattr=2 lookup=3 access=4 read=6 write=7 create=8 mkdir=9 remove=12 rmdir=13 "
    "fsstat=18 pathconf=20 commit=21"
)
NFS4_TYPES = _names(
    "access=3 close=4 commit=5 create=6 delegreturn=8 getattr=9 lookup=15 open=18 read=25 "
    "remove=28 setattr=34 write=38 sequence=53"
)
NFS4_PUTFH, NFS4_SEQUENCE = 22, 53
GLUSTER_TYPES = _names(
    "stat=1 mkdir=4 unlink=5 rmdir=6 open=11 read=12 write=13 statfs=14 flush=15 fsync=16 "
    "setxattr=17 getxattr=18 opendir=20 access=22 create=23 fstat=25 lookup=27 inodelk=29 "
    "entrylk=31 xattrop=33 setattr=38 readdirp=40 release=41 releasedir=42"
)


def _after_opaque(data: memoryview, at: int) -> int:
    return at + 4 + (_big(data, at) + 3) // 4 * 4


def _nfs4_operation(call: memoryview) -> int:
    """A compound goes by its first operation that names neither the session nor the file."""
    verifier = _after_opaque(call, 32)
    tag = _after_opaque(call, verifier + 4)
    at = _after_opaque(call, tag) + 8
    for _ in range(_big(call, at - 4) - 1):
        if _big(call, at) == NFS4_SEQUENCE:
            at += 36
        elif _big(call, at) == NFS4_PUTFH:
            at = _after_opaque(call, at + 4)
    return _big(call, at)


def onc_rpc(data: memoryview, from_client: bool) -> Frame | None:
    """NFS and GlusterFS, whose records here are all of one fragment."""
    if not data[0] & 0x80 or _big(data, 8) > 1:
        return None
    size, xid, is_call = 4 + _big(data, 0) % 2**31, _big(data, 4), _big(data, 8) == 0
    if not from_client or not is_call:  # a server's own call is a callback
        return Frame(size, xid if is_call == from_client else None)
    program, version, procedure = (_big(data, at) for at in (16, 20, 24))
    if program == GLUSTER_PROGRAM:
        return Frame(size, xid, GLUSTER_TYPES.get(procedure, "other"), "data")
    if program == NFS_ACL_PROGRAM:
        return Frame(size, xid, "acl", "metadata")
    if program != NFS_PROGRAM:
        return Frame(size)
    if version == 4:
        name = NFS4_TYPES.get(_nfs4_operation(data), "other")
    else:
        name = NFS3_TYPES.get(procedure, "other")
    return Frame(size, xid, name, "data" if name in ("read", "write", "commit") else "metadata")
