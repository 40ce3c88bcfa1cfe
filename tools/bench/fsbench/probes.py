"""What `trace` costs: time for each call beside a bpftrace script, lost events, and memory."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from fslab.system import run

from .common import BENCH_OPS, mounted_filesystem, print_table, run_ops
from .tracers import Trace, bpftrace, device_words

CALLS = 10_000
BURSTS = 60
FILES = 1_000_000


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
