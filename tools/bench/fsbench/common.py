"""What the benchmarks share."""

import json
import os
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

from fslab import Lab
from fslab.system import BUILD, run

FSPRISM = Path(os.environ.get("FSPRISM", BUILD / "fsprism"))
BENCH_OPS = BUILD / "tools/bench/bench-ops"
Report = dict[str, Any]
Sample = TypeVar("Sample")


def fsprism_in(lab: Lab, *words: str | Path) -> list[str]:
    """From a namespace with no address at all, so echoes work only if it enters the client's."""
    return lab.network.inside("wire", [FSPRISM, *words])


def agents_on(lab: Lab, *servers: str) -> list[str]:
    """The options that start an agent on these servers' hosts, or on every host that has one."""
    running = (each for each in lab.host_names if (lab.folder / f"{each}.process").exists())
    hosts = [lab.on(each) for each in servers or running] or [lab.network.inside("servers", [])]
    commands = dict.fromkeys(shlex.join([*host, str(FSPRISM), "agent"]) for host in hosts)
    return [f"--agent={command}" for command in commands]


def bench(lab: Lab, *words: str, folder: Path | None = None) -> Report:
    command = fsprism_in(lab, "bench", folder or lab.mount, "--format", "json", *words)
    report: Report = json.loads(run(command, timeout=300))["runs"][0]
    return report


def resplit(capture: Path, *words: str) -> Report:
    report = run([FSPRISM, "report", capture, "--resplit", "--format", "json", *words])
    return dict(json.loads(report)["runs"][0])


@contextmanager
def mounted_filesystem(*words: str | Path) -> Iterator[Path]:
    """The words are those of mount(8), with the mount point last."""
    point = Path(words[-1])
    point.mkdir(exist_ok=True)
    run(["mount", *words])
    try:
        yield point
    finally:
        run(["umount", "--lazy", point])


@contextmanager
def scratch_folder(parent: Path = Path("/var/tmp")) -> Iterator[Path]:
    """Open to all users."""
    with tempfile.TemporaryDirectory(dir=parent) as name:
        Path(name).chmod(0o755)
        yield Path(name)


def run_ops(folder: Path, threads: int, phases: dict[str, int]) -> dict[str, float]:
    """Seconds for each operation, over all threads together."""
    words = [f"{name}={count}" for name, count in phases.items()]
    output = run([BENCH_OPS, folder, str(threads), *words], timeout=300)
    rows = (line.split() for line in output.splitlines())
    return {name: float(seconds) / int(count) for name, count, seconds in rows}


@contextmanager
def cpus_awake() -> Iterator[None]:
    """Keeps the CPUs from halting, with loops that give way to anything else.

    A delay leaves them idle, and a halted CPU is slow to wake. That is real time, spent in the
    client and the servers, which would pass for an error of the split.
    """
    # Where the scheduler groups by session, a group competes whatever its members' priority.
    script = "echo 19 2>/dev/null >/proc/self/autogroup; while kill -0 $PPID; do :; done"
    loops = [
        subprocess.Popen(
            ["taskset", "-c", str(cpu), "chrt", "-i", "0", "sh", "-c", script],
            start_new_session=True,
        )
        for cpu in os.sched_getaffinity(0)
    ]
    try:
        yield
    finally:
        for loop in loops:
            loop.kill()
            loop.wait()


def in_turns(
    names: Sequence[str], rounds: int, sample: Callable[[str], Sample]
) -> dict[str, list[Sample]]:
    """A sample of each in every round, with another one first each time."""
    samples: dict[str, list[Sample]] = {name: [] for name in names}
    for turn in range(rounds):
        first = turn % len(names)
        for name in [*names[first:], *names[:first]]:
            samples[name].append(sample(name))
    return samples


def spread(values: Iterable[float]) -> str:
    """The median, and the quartiles."""
    each = sorted(values)
    return f"{median(each):.2f} ({each[len(each) // 4]:.2f} to {each[-1 - len(each) // 4]:.2f})"


def print_table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """In Markdown, ready for the manual."""
    widths = [max(len(row[i]) for row in [headings, *rows]) for i in range(len(headings))]
    print(f"\n{title}\n")
    for row in [headings, ["-" * width for width in widths], *rows]:
        cells = (cell.ljust(width) for cell, width in zip(row, widths, strict=True))
        print("|", " | ".join(cells), "|", flush=True)
