"""Running fsprism and reading its reports."""

import json
import os
import pickle
import signal
import subprocess
import threading
import traceback
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from fsbench.common import FSPRISM
from fsbench.tracers import thread_names
from fslab.processes import limited as limited
from fslab.processes import stopped as stopped
from fslab.system import mounts_under, wait_for
from libc_calls import checked, libc

NOBODY = 65534


def long(*values):
    """Parameters of a test that only `tools/check long` runs."""
    return pytest.param(*values, marks=pytest.mark.long)


def fsprism(*words, status=0, prefix=(), **options):
    command = [str(word) for word in (*prefix, FSPRISM, *words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == status, done.stderr
    return done


def report_of(*words, **options):
    return json.loads(fsprism(*words, "--format", "json", **options).stdout)["runs"][0]


def ops_of(report, phase="all"):
    return next(each["ops"] for each in report["phases"] if each["name"] == phase)


def findings_of(report):
    return {finding["id"]: finding for finding in report["findings"]}


def share(op, *parts):
    return sum(op["split_us"][part] for part in parts) / op["latency_us"]["mean"]


def assert_parts_add_up(report):
    for phase in report["phases"]:
        for op in phase["ops"].values():
            total = sum(part or 0 for part in op["split_us"].values())
            assert abs(total - op["latency_us"]["mean"]) < 1e-3


def probe_ids():
    programs = json.loads(subprocess.check_output(["bpftool", "--json", "prog", "list"]))
    return {each["id"] for each in programs if each.get("name") in ("call_begins", "task_switches")}


class Mount:
    """A layer in the foreground, whose report is at hand once it is unmounted."""

    def __init__(self, source, point, *words, prefix=()):
        self.source, self.point = source, point
        self.before = len(mounts_under(point))
        command = [*prefix, FSPRISM, "mount", "-f", "--format", "json", source, point, *words]
        self.daemon = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        wait_for("the mount", lambda: self.is_mounted() or self.daemon.poll() is not None)
        assert self.is_mounted(), self.daemon.communicate()[1]
        wait_for("the probes", lambda: "fsprism-split" in thread_names(self.daemon.pid))

    def is_mounted(self):
        return len(mounts_under(self.point)) > self.before

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        if self.daemon.returncode is not None:
            return
        self.daemon.send_signal(signal.SIGKILL if failure else signal.SIGTERM)
        try:
            output, self.messages = self.daemon.communicate(timeout=30)
        except subprocess.TimeoutExpired as late:
            late.add_note((late.stderr or b"").decode())
            raise
        finally:
            self.daemon.kill()
        if failure and self.source != self.point:  # a killed layer keeps the mount point covered
            subprocess.run(["umount", "--lazy", self.point], capture_output=True)
        wait_for("the unmount", lambda: not self.is_mounted())
        if not failure:
            assert self.daemon.returncode == 0, self.messages.decode()
            self.report = json.loads(output)["runs"][0]


class Child:
    """Runs a function in another process, perhaps as another user, and hands back its outcome."""

    def __init__(self, function, uid=None, groups=()):
        self.pipe, writer = os.pipe()
        self.pid = os.fork()
        if self.pid:
            os.close(writer)
            return
        try:
            if uid is not None:
                os.setgroups(groups)
                os.setgid(uid)
                os.setuid(uid)
            outcome = function()
        except OSError as error:
            outcome = error
        except AssertionError as error:
            outcome = error
        except BaseException:
            outcome = RuntimeError(traceback.format_exc())
        with open(writer, "wb") as out:
            pickle.dump(outcome, out)
        os._exit(0)

    def result(self):
        with open(self.pipe, "rb") as pipe:
            outcome = pickle.load(pipe)
        os.waitpid(self.pid, 0)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome


def as_user(function, uid=NOBODY, groups=()):
    return Child(function, uid, groups).result()


def elsewhere(function):
    return Child(function).result()


def rename2(old, new, flags):
    checked(libc.renameat2(-100, bytes(old), -100, bytes(new), flags))


def count_of(report, op):
    return ops_of(report).get(op, {"count": 0})["count"]


def groups_of(report, kind):
    return {group["name"]: group for group in report[kind]}


def traced(folder, directory, *command, words=(), prefix=()):
    output = folder / "report"
    fsprism(
        "trace",
        directory,
        *words,
        "--format",
        "json",
        "--output",
        output,
        "--",
        *command,
        prefix=prefix,
    )
    return json.loads(output.read_text())["runs"][0]


def disk_of(path):
    device = os.stat(path).st_dev
    block = Path(f"/sys/dev/block/{os.major(device)}:{os.minor(device)}").resolve()
    return ((block.parent if (block / "partition").exists() else block) / "dev").read_text().strip()


@contextmanager
def chunks_uncached(lab):
    """Makes MooseFS's reads reach the disk. Its writes do not wait for it."""
    done = threading.Event()

    def evict():
        while not done.wait(0.002):
            for chunk in lab.folder.glob("data*/disk/*/*.mfs"):
                with suppress(FileNotFoundError), chunk.open() as file:
                    os.fdatasync(file)
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    evictor = threading.Thread(target=evict)
    evictor.start()
    try:
        yield
    finally:
        done.set()
        evictor.join()
