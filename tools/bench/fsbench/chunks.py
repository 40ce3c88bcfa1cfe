"""Moves recordings along the clock, in the format that fsprism-recording(5) describes."""

import ctypes
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

SECOND = 10**9
HEADER_SIZE = 12
CHECKSUM_FLAG = 201
SKIPPABLE_FRAME = 0x184D2A50
TRAILER_SIZE = 12

# The program would take minutes for the 26,000 chunks of a fleet.
_zstd = ctypes.CDLL("libzstd.so.1")
_zstd.ZSTD_createCCtx.restype = ctypes.c_void_p
_zstd.ZSTD_getFrameContentSize.restype = ctypes.c_uint64
_compressor = ctypes.c_void_p(_zstd.ZSTD_createCCtx())
_zstd.ZSTD_CCtx_setParameter(_compressor, CHECKSUM_FLAG, 1)
_size = ctypes.c_size_t


def _pack(contents: bytes) -> bytes:
    room = ctypes.create_string_buffer(2 * len(contents) + 128)
    length = _zstd.ZSTD_compress2(
        _compressor, room, _size(len(room)), contents, _size(len(contents))
    )
    frame: bytes = room.raw[:length]
    if contents.startswith(b"S"):
        frame += struct.pack("<III", SKIPPABLE_FRAME, 4, length + TRAILER_SIZE)
    return struct.pack("<I", len(frame)) + frame


def _unpack(chunk: bytes) -> bytes:
    frame = chunk[4:]
    room = ctypes.create_string_buffer(_zstd.ZSTD_getFrameContentSize(frame, _size(len(frame))))
    _zstd.ZSTD_decompress(room, _size(len(room)), frame, _size(len(frame)))
    return room.raw


def _chunks(data: bytes) -> Iterator[bytes]:
    at = HEADER_SIZE
    while at < len(data):
        end = at + 4 + struct.unpack_from("<I", data, at)[0]
        yield data[at:end]
        at = end


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)


def _take_number(data: bytes) -> tuple[int, bytes]:
    length = next(place for place, byte in enumerate(data, 1) if byte < 0x80)
    return sum((byte & 0x7F) << 7 * i for i, byte in enumerate(data[:length])), data[length:]


def _text(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _of_host(run: dict[str, Any], host: str) -> dict[str, Any]:
    return run | {"setup": run["setup"] | {"host": host}}


class Segment:
    """A whole one. Its periods count from the run's start, so they can stay as they are."""

    def __init__(self, path: Path) -> None:
        data = path.read_bytes()
        *chunks, summary = _chunks(data)
        self.header = data[:HEADER_SIZE]
        self.periods = b"".join(each for each in chunks if _unpack(each).startswith(b"P"))
        self.begin, rest = _take_number(_unpack(summary)[1:])
        self.length, rest = _take_number(rest)
        rest = _take_number(_take_number(rest)[1])[1]  # when it started, and whether it continues
        size, rest = _take_number(rest)
        self.timeline = _number(size) + rest[:size]
        whole = json.loads(rest[size:])
        self.run, self.profile = whole["run"], _text(whole["profile"])

    def moved_to(self, clock: int, host: str) -> bytes:
        started = clock - self.begin
        times = {"started": started // SECOND, "started_ns": started % SECOND}
        run = _text(_of_host(self.run, host) | times)
        head = b"".join(map(_number, (self.begin, self.length, started, 0)))
        summary = b'S%s%s{"run":%s,"profile":%s}' % (head, self.timeline, run, self.profile)
        return self.header + _pack(b'{"run":%s}' % run) + self.periods + _pack(summary)


def _later(profile: dict[str, Any], shift: int) -> dict[str, Any]:
    moved = {"end": profile["end"] + shift}
    for key in profile.keys() & {"intervals", "slowest", "waiting", "symptoms"}:
        moved[key] = [
            row | {time: row.get(time, 0) + shift for time in {"start"} | row.keys() & {"end"}}
            for row in profile[key]
        ]
    return profile | moved


def lengthen(plain: Path, length: int, hosts: list[str]) -> Iterator[bytes]:
    """For each host, a plain recording that repeats this one's whole seconds."""
    data = plain.read_bytes()
    chunks = [json.loads(_unpack(each)) for each in _chunks(data)]
    profiles = [each["profile"] for each in chunks if "profile" in each][:-1]
    cycle = round(profiles[-1]["end"] / SECOND) * SECOND
    seconds = b"".join(
        _pack(_text({"profile": _later(profile, shift)}))
        for shift in range(0, length, cycle)
        for profile in profiles
    )
    for host in hosts:
        run = _pack(_text({"run": _of_host(chunks[-1]["run"], host)}))
        yield data[:HEADER_SIZE] + run + seconds + run
