"""Locks through the layer exclude holders on both sides of it."""

import fcntl
import os
import signal
import struct
import time

import pytest

from fsbench.tracers import thread_names
from fslab.system import wait_for
from support import Child, elsewhere


def ofd_lock(fd, wait=False):
    whole_file = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0)
    fcntl.fcntl(fd, fcntl.F_OFD_SETLKW if wait else fcntl.F_OFD_SETLK, whole_file)


LOCKS = {
    "flock": lambda fd, wait=False: fcntl.flock(fd, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)),
    "posix": lambda fd, wait=False: fcntl.lockf(fd, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB)),
    "ofd": ofd_lock,
}


@pytest.fixture(params=LOCKS)
def lock(request):
    return LOCKS[request.param]


def is_free(lock, path):
    try:
        elsewhere(lambda: lock(os.open(path, os.O_RDWR)))
    except (BlockingIOError, PermissionError):
        return False
    return True


def test_locks_exclude_both_sides(layer, lock):
    ours, theirs = layer.point / "f", layer.source / "f"
    for holder in (ours, theirs):
        with open(holder, "w") as file:
            wait_for(
                "the last child's lock to go",
                lambda: is_free(LOCKS["posix"], theirs) and is_free(LOCKS["flock"], theirs),
            )
            lock(file, wait=True)
            assert not is_free(lock, ours)
            assert not is_free(lock, theirs)
        assert is_free(lock, ours)


def test_a_close_frees_the_lock_at_once(layer, lock):
    for _ in range(300):
        with open(layer.point / "f", "w") as file:
            lock(file)
    assert is_free(lock, layer.point / "f")


def test_posix_locks_belong_to_the_process(layer):
    path = layer.point / "f"
    with open(path, "w") as first, open(path, "w") as second:
        fcntl.lockf(first, fcntl.LOCK_EX, 10, 0)
        fcntl.lockf(second, fcntl.LOCK_EX | fcntl.LOCK_NB, 10, 5)
        asked = struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 12, 1, 0)
        found = elsewhere(lambda: fcntl.fcntl(os.open(path, os.O_RDWR), fcntl.F_GETLK, asked))
        assert struct.unpack("hhqqi4x", found) == (fcntl.F_WRLCK, 0, 0, 15, os.getpid())
        open(path).close()
        assert is_free(LOCKS["posix"], layer.source / "f")


def test_many_waiters_starve_nothing_and_can_be_interrupted(layer, lock):
    def wait(timeout):
        def give_up(*_):
            raise InterruptedError

        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, timeout)
        os.close(holder)
        with open(layer.point / "f", "r+") as file:
            lock(file, wait=True)
        return "locked"

    holder = os.open(layer.source / "f", os.O_CREAT | os.O_RDWR)
    lock(holder)
    waiters = [Child(lambda: wait(60)) for _ in range(100)]
    try:
        wait_for("all to block", lambda: len(thread_names(layer.daemon.pid)) > 100)
        (layer.point / "other").write_text("served")
        with pytest.raises(InterruptedError):
            elsewhere(lambda: wait(0.1))
        os.kill(killed := waiters.pop().pid, signal.SIGKILL)
        os.waitpid(killed, 0)
        time.sleep(0.1)
    finally:
        os.close(holder)
        results = [waiter.result() for waiter in waiters]
    assert results == ["locked"] * 99
