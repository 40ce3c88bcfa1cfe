"""What `trace --all --retain 24h` costs: idle, under load, and as mounts come and go."""

import ctypes
import os
import re
import struct
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from fslab import CephFS, Lab, LabError, MooseFS, Node

from .common import BENCH_OPS, print_table, scratch_folder
from .tracers import TraceOfAll, process_tree, resident_megabytes

MOUNTS = 50
RATE = 5000
IDLE_SECONDS = 20
BUSY_SECONDS = 15
BPF_SYSCALL = {"x86_64": 321, "aarch64": 280}
BPF_ENABLE_STATS = 32


@contextmanager
def _timing_bpf() -> Iterator[None]:
    """The kernel times every BPF program for as long as this descriptor is open."""
    request = struct.pack("I", 0)
    number = BPF_SYSCALL[os.uname().machine]
    descriptor = ctypes.CDLL(None).syscall(number, BPF_ENABLE_STATS, request, len(request))
    if descriptor < 0:
        raise LabError("the kernel refuses to time BPF programs")
    try:
        yield
    finally:
        os.close(descriptor)


def _sum_of(pid: int, kind: str, field: str) -> int:
    """Over the process's BPF programs or maps."""
    total = 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            info = path.read_text()
        except OSError:  # it was open only for a moment
            continue
        if info.count(f"\n{kind}_type:") and "link_type:" not in info:
            total += sum(map(int, re.findall(rf"^{field}:\s+(\d+)", info, re.M)))
    return total


def _cpu_seconds(pid: int) -> float:
    """Of all its threads, also those that have ended, and of the folder's writer."""
    return sum(time.clock_gettime((~each << 3) | 2) for each in process_tree(pid))


def _megabytes(pid: int) -> float:
    return sum(map(resident_megabytes, process_tree(pid)))


@dataclass
class Cost:
    seconds: float
    own: float  # shares of one CPU
    probes: float


def _cost_of(trace: TraceOfAll, work: Callable[[], object]) -> Cost:
    def read() -> tuple[float, float, float]:
        in_probes = _sum_of(trace.pid, "prog", "run_time_ns") / 1e9
        return time.monotonic(), _cpu_seconds(trace.pid), in_probes

    with _timing_bpf():
        before = read()
        work()
        seconds, own, probes = (now - then for now, then in zip(read(), before, strict=True))
    return Cost(seconds, own / seconds, probes / seconds)


@contextmanager
def _recording(lab: Lab, mounts: int) -> Iterator[tuple[Node, list[Path], TraceOfAll]]:
    with scratch_folder() as scratch, Node() as node:
        points = [scratch / f"mount{number}" for number in range(mounts)]
        for point in points:
            node.mount(lab, point)
        words = ("--record", scratch / "recordings", "--retain", "24h")
        with TraceOfAll(node, scratch, *words) as trace:
            yield node, points, trace


def _start_load(node: Node, point: Path, rate: float, seconds: float) -> subprocess.Popen[bytes]:
    """Each call is of another folder, and has to ask the metadata server."""
    threads = 4 if rate > 1000 else 1
    each = max(round(min(rate / threads, 250)), 1)
    phases = [f"mkdir={each}", f"rmdir={each}"] * round(rate * seconds / threads / each / 2)
    own = f"{point}/{time.time_ns()}"
    script = f'mkdir {own}; BENCH_OPS_PACE={rate / threads} exec {BENCH_OPS} {own} {threads} "$@"'
    command = node.inside(["sh", "-ec", script, "sh", *phases])
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def _load(node: Node, points: Sequence[Path], seconds: float) -> None:
    loads = [_start_load(node, point, RATE / len(points), seconds) for point in points]
    if sum(load.wait() != 0 for load in loads):
        raise LabError("the load failed")


def _idle_row(lab: Lab, mounts: int) -> list[str]:
    with _recording(lab, mounts) as (_, _, trace):
        time.sleep(3)  # the first echoes
        cost = _cost_of(trace, lambda: time.sleep(IDLE_SECONDS))
        return _row(lab, mounts, "idle", cost, trace)


def _busy_row(lab: Lab, mounts: int) -> list[str]:
    with _recording(lab, mounts) as (node, points, trace):
        cost = _cost_of(trace, lambda: _load(node, points, BUSY_SECONDS))
        row = _row(lab, mounts, "", cost, trace)
    phases = [phase for run in trace.runs.values() for phase in run["phases"]]
    calls = sum(op["count"] for phase in phases for op in phase["ops"].values())
    row[2] = f"{calls / cost.seconds:,.0f}"
    lost = max(run["probes"]["lost_events"] for run in trace.runs.values())
    return [*row, f"{cost.own * cost.seconds / calls * 1e6:.1f}", f"{lost:,}"]


def _row(lab: Lab, mounts: int, load: str, cost: Cost, trace: TraceOfAll) -> list[str]:
    maps = _sum_of(trace.pid, "map", "memlock") / 1e6
    shares = f"{cost.own:.2%}", f"{cost.probes:.2%}"
    return [lab.name, str(mounts), load, *shares, f"{_megabytes(trace.pid):.0f}", f"{maps:.0f}"]


def _soak(lab: Lab, minutes: float) -> None:
    """All mounts have some work, and one after another makes way for a new one at a new place."""
    samples, changes = [], 0
    with _recording(lab, MOUNTS) as (node, points, trace):
        end = time.monotonic() + 60 * minutes
        while time.monotonic() < end:
            loads = [_start_load(node, point, 20, 2) for point in points[5:]]
            for _ in range(5):
                node.unmount(gone := points.pop(0))
                points.append(gone.with_name(f"later{(changes := changes + 1)}"))
                node.mount(lab, points[-1])
            for load in loads:
                load.wait()
            tasks, descriptors = (os.listdir(f"/proc/{trace.pid}/{x}") for x in ("task", "fd"))
            samples.append((_megabytes(trace.pid), len(descriptors), len(tasks)))
    fifths = [samples[i * len(samples) // 5 : (i + 1) * len(samples) // 5] for i in range(5)]
    rows = [
        [f"most {name}", *(f"{max((each[i] for each in part), default=0):.0f}" for part in fifths)]
        for i, name in enumerate(("MB", "descriptors", "threads"))
    ]
    title = f"{minutes:g} minutes of {MOUNTS} mounts, in which {changes} came and as many went"
    print_table(title, ["fifth of the run", *"12345"], rows)


def print_recorder_cost(only: Sequence[str], minutes: float) -> None:
    """The cases are named like moosefs-idle-50, cephfs-busy-1 and moosefs-soak."""

    def is_chosen(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in only)

    costs = ["our CPU", "BPF's CPU", "resident MB", "maps' MB", "our µs a call", "lost events"]
    for kind, counts in ((CephFS, (1,)), (MooseFS, (1, MOUNTS))):
        cases = [
            (measure, count)
            for name, measure in (("idle", _idle_row), ("busy", _busy_row))
            for count in counts
            if is_chosen(f"{kind.name}-{name}-{count}")
        ]
        soaks = kind is MooseFS and is_chosen("moosefs-soak")
        if not cases and not soaks:
            continue
        with kind("no-proxy") as lab:
            rows = [[*measure(lab, count), "", ""][:9] for measure, count in cases]
            if rows:
                print_table("The flight recorder", ["", "mounts", "calls a second", *costs], rows)
            if soaks:
                _soak(lab, minutes)
