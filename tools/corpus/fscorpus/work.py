"""The corpus's workload. It times each of its own system calls, and prints them as JSON.

usage: work.py DIR THREADS CLOCK_PEER STEP=COUNT...

Thread N works in DIR/threadN, and all finish a step before any begins the next. The step
`pause=MS` sleeps, prints an empty line and waits for one, so that the lab can begin a fault. Unless
CLOCK_PEER is "-", readings of the clock go to that HOST:PORT before and after the work.
"""

import json
import mmap
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count as count_up
from itertools import takewhile
from typing import Any

SMALL, LARGE = 4096, 1 << 20
MIGRATION_SECONDS = 12  # an MDS looks at new pins on a tick of five


def names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(count)]


def turns(milliseconds: int) -> Iterator[int]:
    end = time.monotonic() + milliseconds / 1000
    return takewhile(lambda _: time.monotonic() < end, count_up())


class Worker:
    def __init__(self, folder: str) -> None:
        self.block = memoryview(mmap.mmap(-1, LARGE))  # aligned, as O_DIRECT needs
        self.block[:] = b"x" * LARGE  # MooseFS stores no block of zeroes
        self.calls: list[tuple[str, int, int, int]] = []  # op, start, end, bytes or -errno
        # Names are relative to it, so that threads do not queue for the folders that they share.
        self.folder = self.call("open", os.open, folder, os.O_PATH)

    def call(self, op: str, function: Callable[..., Any], *arguments: object, **at: int) -> Any:
        start = time.time_ns()
        try:
            result = function(*arguments, **at)
        except OSError as error:
            self.calls.append((op, start, time.time_ns(), -(error.errno or 0)))
            raise
        self.calls.append((op, start, time.time_ns(), result if op in ("read", "write") else 0))
        return result

    def by_name(self, op: str, function: Callable[..., Any], *arguments: object) -> Any:
        return self.call(op, function, *arguments, dir_fd=self.folder)

    def mkdir(self, count: int) -> None:
        for name in names("folder", count):
            self.by_name("mkdir", os.mkdir, name)

    def rmdir(self, count: int) -> None:
        for name in names("folder", count):
            self.by_name("rmdir", os.rmdir, name)

    def stat_missing(self, count: int) -> None:
        for name in names("missing", count):
            try:
                self.by_name("stat", os.stat, name)
            except FileNotFoundError:
                continue

    def create(self, count: int, sync: bool = False) -> None:
        for name in names("file", count):
            fd = self.by_name("create", os.open, name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            self.call("write", os.write, fd, self.block[:SMALL])
            if sync:
                self.call("fsync", os.fsync, fd)
            self.call("close", os.close, fd)

    def create_empty(self, count: int, prefix: str = "empty", renames: bool = False) -> None:
        for name in names(prefix, count):
            fd = self.by_name("create", os.open, name, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
            self.call("close", os.close, fd)
            if renames:
                at = {"src_dir_fd": self.folder, "dst_dir_fd": self.folder}
                self.call("rename", os.rename, name, f"{name}.done", **at)

    def create_and_rename(self, count: int) -> None:
        self.create_empty(count, "renamed", renames=True)

    def pin(self, count: int) -> None:
        """Hands folders to Ceph's second MDS, which takes only those that hold something."""
        for name in names("folder", count):
            os.mkdir(name, dir_fd=self.folder)
            os.mkdir(f"{name}/inner", dir_fd=self.folder)
            os.setxattr(f"/proc/self/fd/{self.folder}/{name}", "ceph.dir.pin", b"1")
        time.sleep(MIGRATION_SECONDS)

    def visit_folder(self, number: int) -> None:
        """Opens the session with that MDS, whose greetings the oracle would not count."""
        os.stat(f"{names('folder', number + 1)[-1]}/inner", dir_fd=self.folder)

    def mkdir_in_folders(self, count: int) -> None:
        for name in names("folder", count):
            self.by_name("mkdir", os.mkdir, f"{name}/new")

    def create_synced(self, count: int) -> None:
        self.create(count, sync=True)

    def chmod(self, count: int) -> None:
        for name in names("file", count):
            self.by_name("chmod", os.chmod, name, 0o600)

    def delete(self, count: int) -> None:
        for name in names("file", count):
            self.by_name("delete", os.unlink, name)

    def _move(self, op: str, name: str, size: int, count: int, sync: bool = False) -> None:
        flags = os.O_RDONLY if op == "read" else os.O_WRONLY
        fd = self.by_name("open", os.open, name, flags | os.O_DIRECT)
        for number in range(count):
            move = os.preadv if op == "read" else os.pwritev
            self.call(op, move, fd, [self.block[:size]], number * size)
        if sync:
            self.call("fsync", os.fsync, fd)
        self.call("close", os.close, fd)

    def read_files(self, count: int) -> None:
        for name in names("file", count):
            self._move("read", name, SMALL, 1)

    # These go on for some milliseconds.

    def names_for(self, milliseconds: int) -> None:
        for _ in turns(milliseconds):
            self.mkdir(1)
            self.rmdir(1)

    def reads_for(self, milliseconds: int) -> None:
        for turn in turns(milliseconds):
            self._move("read", f"file{turn % 4}", SMALL, 1)

    def writes_for(self, milliseconds: int) -> None:
        for _ in turns(milliseconds):
            self._move("write", "file0", SMALL, 1)

    # The rest work in the first file that `create` made.

    def write(self, count: int) -> None:
        self._move("write", "file0", SMALL, count)

    def read(self, count: int) -> None:
        self._move("read", "file0", SMALL, count)

    def write_large(self, count: int) -> None:
        self._move("write", "file0", LARGE, count, sync=True)

    def read_large(self, count: int) -> None:
        self._move("read", "file0", LARGE, count)


def send_clock(peer: str) -> None:
    host, _, port = peer.partition(":")
    if port:
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for _ in range(8):
                sender.sendto(b"%d" % time.time_ns(), (host, int(port)))
                time.sleep(0.01)


def main(folder: str, threads: str, clock_peer: str, *steps: str) -> None:
    send_clock(clock_peer)
    workers = [Worker(f"{folder}/{name}") for name in names("thread", int(threads))]
    with ThreadPoolExecutor(len(workers)) as pool:
        for step, count in (word.split("=") for word in steps):
            if step == "pause":
                time.sleep(int(count) / 1000)
                print(flush=True)
                input()
                continue
            for each in [pool.submit(getattr(worker, step), int(count)) for worker in workers]:
                each.result()
    for worker in workers:
        worker.call("close", os.close, worker.folder)
    send_clock(clock_peer)
    print(json.dumps([call for worker in workers for call in worker.calls]))


if __name__ == "__main__":
    main(*sys.argv[1:])
