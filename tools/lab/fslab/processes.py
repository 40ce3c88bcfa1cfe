"""Faults that act on the lab's own processes."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from .lab import Lab
from .system import run, wait_for


@contextmanager
def stopped(*pids: int) -> Iterator[None]:
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@contextmanager
def killed(lab: Lab, *servers: str) -> Iterator[None]:
    for server in servers:
        lab.end(server)
    yield
    for server in servers:
        lab.start_again(server)


@contextmanager
def hogs_on(cpu: int, count: int, pid: int) -> Iterator[None]:
    """Busy loops on one CPU, which the process `pid` has to share with them from now on."""
    run(["taskset", "--all-tasks", "--pid", "--cpu-list", str(cpu), str(pid)])
    loop = ["taskset", "--cpu-list", str(cpu), "sh", "-c", "while kill -0 $PPID; do :; done"]
    # Where the scheduler groups by session, all in one session would count as one.
    hogs = [subprocess.Popen(loop, start_new_session=True) for _ in range(count)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
        for hog in hogs:
            hog.wait()


@contextmanager
def few_dirty_pages(mount: Path, most_bytes: int) -> Iterator[None]:
    device = mount.stat().st_dev
    limit = Path(f"/sys/class/bdi/{os.major(device)}:{os.minor(device)}/max_bytes")
    before = limit.with_name("max_ratio_fine").read_text()
    limit.write_text(str(most_bytes))
    try:
        yield
    finally:
        limit.with_name("max_ratio_fine").write_text(before)


def _dissolve(group: Path) -> bool:
    """A daemon may have forked meanwhile, and a child that is exiting cannot be moved."""
    for pid in (group / "cgroup.procs").read_text().split():
        with suppress(ProcessLookupError):
            (group.parent / "cgroup.procs").write_text(pid)
    with suppress(OSError):
        group.rmdir()
    return not group.exists()


@contextmanager
def limited(
    pids: Sequence[int], controller: str, version_1: dict[str, str], version_2: dict[str, str]
) -> Iterator[Path]:
    """Puts them into a cgroup beneath our own, with the settings for its version."""
    own = dict(line.strip().split(":", 2)[1:] for line in Path("/proc/self/cgroup").open())
    hierarchy = next((names for names in own if controller in names.split(",")), "")
    parent = Path("/sys/fs/cgroup", hierarchy, own[hierarchy].lstrip("/"))
    group = parent / f"fsprism-test-{os.getpid()}"
    if not hierarchy:
        (parent / "cgroup.subtree_control").write_text("+cpu +io")
    group.mkdir()
    try:
        for name, value in (version_1 if hierarchy else version_2).items():
            (group / name).write_text(value)
        for pid in pids:
            (group / "cgroup.procs").write_text(str(pid))
        yield group
    finally:
        wait_for("the cgroup to empty", lambda: _dissolve(group))


def throttled(pid: int, period_us: int) -> AbstractContextManager[Path]:
    """To one millisecond of CPU time in each period."""
    version_1 = {"cpu.cfs_period_us": str(period_us), "cpu.cfs_quota_us": "1000"}
    return limited([pid], "cpu", version_1, {"cpu.max": f"1000 {period_us}"})
