"""What `trace` costs: time for each call beside a bpftrace script, lost events, and memory."""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from fslab import disks
from fslab.system import run

from .common import (
    BENCH_OPS,
    in_turns,
    mounted_filesystem,
    print_table,
    run_ops,
    scratch_folder,
    spread,
)
from .tracers import SCHEDULER_HOOKS, SYSCALL_HOOKS, Trace, bpftrace, device_words, empty_programs

CALLS = 10_000
BURSTS = 60
FILES = 1_000_000
DISK_HOOKS = (*SCHEDULER_HOOKS, "block_rq_issue", "block_rq_complete")
DISK_PHASES = {"direct-read-4k": 5000, "direct-write-4k": 5000, "buffered-write-4k": 100_000}
BUSY_PROCESSES = 6
BUSY_LOADS = {
    "one file each": [("cached-stat", 2_000_000)],
    "distinct files": 5 * [("create", 30_000), *5 * [("stat", 30_000)], ("delete", 30_000)],
}


@contextmanager
def _two_filesystems() -> Iterator[tuple[Path, Path]]:
    memory = ("-t", "tmpfs", "-o", "nr_inodes=0", "none")
    with (
        tempfile.TemporaryDirectory() as scratch,
        mounted_filesystem(*memory, Path(scratch, "traced")) as traced,
        mounted_filesystem(*memory, Path(scratch, "other")) as other,
    ):
        yield traced, other


def compare_probes(rounds: int) -> None:
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with _two_filesystems() as (traced, other):
        calls = {
            "traced read": (traced, "cached-read"),
            "traced stat": (traced, "cached-stat"),
            "other read": (other, "cached-read"),
            "other stat": (other, "cached-stat"),
            "getppid": (other, "getppid"),
        }
        tracers: dict[str, Callable[[], AbstractContextManager[object]]] = {
            "none": nullcontext,
            "empty programs": lambda: empty_programs(*SYSCALL_HOOKS),
            "fsprism trace": lambda: Trace(traced),
            "latency.bt": lambda: bpftrace("latency.bt", *device_words(traced)),
        }
        for _ in range(rounds):
            for name, tracer in tracers.items():
                with tracer():
                    for call, (folder, phase) in calls.items():
                        lines = run([BENCH_OPS, folder, "1", *BURSTS * [f"{phase}={CALLS}"]])
                        samples[name][call] += (float(s) * 1e9 / CALLS for s in lines.split()[2::3])
    # Noise only ever adds to a loop like this, so the quickest sample is the truest.
    bare = {call: min(times) for call, times in samples.pop("none").items()}
    rows = [["the call itself", *(f"{ns:.0f}" for ns in bare.values())]]
    rows += [
        [f"added by {name}", *(f"{min(times[call]) - bare[call]:.0f}" for call in calls)]
        for name, times in samples.items()
    ]
    print_table("Nanoseconds for each call, on tmpfs", ["", *calls], rows)


@contextmanager
def _own_disk(scratch: Path) -> Iterator[Path]:
    """A trace covers a whole filesystem, so the host's own would bring in other people's calls."""
    image = scratch / "image"
    run(["dd", "if=/dev/zero", f"of={image}", "bs=1M", "count=512", "oflag=direct"])
    try:
        device = disks.attach(image)
        # A discard would punch the image's blocks out again, and writes would have to allocate.
        run(["mkfs.ext4", "-q", "-E", "nodiscard,lazy_itable_init=0,lazy_journal_init=0", device])
        with mounted_filesystem(device, scratch / "disk") as disk:
            yield disk
    finally:
        disks.detach_all(scratch)


def compare_on_disk(parent: Path, rounds: int) -> None:
    with scratch_folder(parent) as scratch, _own_disk(scratch) as folder:
        tracers: dict[str, Callable[[], AbstractContextManager[object]]] = {
            "none": nullcontext,
            "empty programs": lambda: empty_programs(*SYSCALL_HOOKS, *DISK_HOOKS),
            "fsprism trace": lambda: Trace(folder, "--record", scratch / "recording"),
        }

        def sample(name: str) -> dict[str, float]:
            (scratch / "recording").unlink(missing_ok=True)
            os.sync()
            with tracers[name]():
                return run_ops(folder, 1, DISK_PHASES)

        run_ops(folder, 1, {"direct-write-1m": 64})
        samples = in_turns(list(tracers), 4 * rounds, sample)
    bare = samples.pop("none")
    rows = [["no probes, microseconds", *(spread(s[p] * 1e6 for s in bare) for p in DISK_PHASES)]]
    rows += [
        [name, *(spread(a[p] / b[p] for a, b in zip(bare, own, strict=True)) for p in DISK_PHASES)]
        for name, own in samples.items()
    ]
    title = "Rate as a share of the rate with no probes: the median, and the quartiles"
    print_table(title, ["", *DISK_PHASES], rows)


def overload() -> None:
    """More calls than one thread can divide, from more processes than there are CPUs."""
    rows = []
    for name, phases in BUSY_LOADS.items():
        words = [f"{phase}={count}" for phase, count in phases]
        with _two_filesystems() as (traced, _):
            folders = [Path(tempfile.mkdtemp(dir=traced)) for _ in range(BUSY_PROCESSES)]
            with Trace(traced) as trace, ThreadPoolExecutor(BUSY_PROCESSES) as pool:
                commands = [[BENCH_OPS, folder, "1", *words] for folder in folders]
                list(pool.map(lambda command: run(command, timeout=300), commands))
        (phase,) = trace.report["phases"]
        stats = phase["ops"]["stat"]
        made = BUSY_PROCESSES * sum(count for each, count in phases if each.endswith("stat"))
        lost, left_out = trace.report["probes"]["lost_events"], stats.get("left_out_share", 0)
        figures = (phase["iops"], made, stats["count"], lost)
        rows.append([name, *(f"{figure:,.0f}" for figure in figures), f"{left_out:.0%}"])
    headings = ["", "calls a second", "stats made", "stats counted", "lost events", "left out"]
    print_table(f"{BUSY_PROCESSES} busy processes on tmpfs", headings, rows)


def soak(minutes: float) -> None:
    """Stats a million distinct files over and over, as fast as one thread can."""
    with _two_filesystems() as (traced, _):
        run_ops(traced, 1, {"mkdir": FILES})
        memory, rounds, started = [], 0, time.monotonic()
        with Trace(traced) as trace:
            while time.monotonic() < started + 60 * minutes:
                run_ops(traced, 1, {"stat": FILES})
                memory.append(trace.resident_megabytes())
                rounds += 1
            peak = trace.resident_megabytes("VmHWM")
    phase = trace.report["phases"][0]
    tenth = max(len(memory) // 10, 1)
    rows = [
        ["operations a second", f"{phase['iops']:,.0f}"],
        ["stats made", f"{rounds * FILES:,}"],
        ["stats counted", f"{phase['ops']['stat']['count']:,}"],
        ["lost events", f"{trace.report['probes']['lost_events']:,}"],
        ["most MB in the first tenth", f"{max(memory[:tenth]):.0f}"],
        ["most MB in the last tenth", f"{max(memory[-tenth:]):.0f}"],
        ["peak MB", f"{peak:.0f}"],
    ]
    print_table(f"A trace of {minutes:g} minutes over {FILES:,} distinct files", ["", ""], rows)
