"""How true a replay and a projection are, and what recording every event costs."""

import json
import shutil
import time
from pathlib import Path
from statistics import median

from fslab import CephFS, Lab, MooseFS
from fslab.system import run

from . import programs
from .common import (
    BENCH_OPS,
    FSPRISM,
    Report,
    bench,
    cpus_awake,
    fsprism_in,
    mounted_filesystem,
    print_table,
    scratch_folder,
)

SMALL = ("--workload", "smallfile", "--files", "60")
DIRECT = ("--fio", "--name=a --rw=randrw --direct=1 --fsync=1 --size=32m --number_ios=60")
LARGE = ("--phases", "seq-write", "--file-size", "16m")
# What runs; the faults before and after; the change as a user would write it.
CHANGES = (
    (SMALL, {"network": 5}, {"network": 1}, "rtt"),
    (SMALL, {"network": 1}, {"network": 5}, "rtt"),
    (SMALL, {"network": 0}, {"network": 5}, "rtt"),
    (DIRECT, {"network": 1}, {"network": 10}, "rtt"),
    (SMALL, {"metadata": 10}, {"metadata": 5}, "metadata=0.5x"),
    (DIRECT, {"data": 10}, {"data": 5}, "data=0.5x"),
    (LARGE, {"megabits": 0}, {"megabits": 100}, "bandwidth=100Mbit"),
    (LARGE, {"megabits": 100}, {"megabits": 300}, "bandwidth=300Mbit"),
)
Change = tuple[tuple[str, ...], dict[str, int], dict[str, int], str]


def _report(command: list[str | Path]) -> Report:
    report: Report = json.loads(run([*command, "--format", "json"], timeout=900))["runs"][0]
    return report


def seconds_in(phases: list[Report]) -> float:
    ops = (op for phase in phases for op in phase["ops"].values())
    return float(sum(op["count"] * op["latency_us"]["mean"] for op in ops) / 1e6)


def record(folder: Path, recording: Path, command: list[str]) -> None:
    words = ["trace", str(folder), "--events", "--record", str(recording), "--output", "/dev/null"]
    run([FSPRISM, *words, "--", *command], timeout=300)


def _really(lab: Lab, program: programs.Program, scratch: Path, size: int) -> float:
    with scratch_folder(lab.mount) as folder:
        command = program(folder, scratch, size)
        words = ("trace", folder, "--format", "json", "--output", "-", "--")
        return seconds_in(
            json.loads(run(fsprism_in(lab, *words, *command), timeout=300))["runs"][0]["phases"]
        )


def compare_replays(rounds: int) -> None:
    rows = []
    for kind in (MooseFS, CephFS):
        with kind() as lab, scratch_folder() as scratch, cpus_awake():
            lab.set_faults(network=1)
            for program, size in ((programs.git, 400), (programs.pgbench, 500)):
                with scratch_folder() as folder:
                    record(folder, scratch / "recording", program(folder, scratch, size))
                real, replayed = [], []
                for _ in range(rounds):
                    real.append(_really(lab, program, scratch, size))
                    report = _report([*fsprism_in(lab, "replay", scratch / "recording", lab.mount)])
                    replayed.append(seconds_in(report["phases"]))
                times = [
                    f"{median(real):.2f}",
                    f"{median(replayed):.2f}",
                    f"{median(replayed) / median(real):.2f}",
                ]
                rows.append(
                    [f"{lab.name}, {program.__name__}", *times, str(report["replay"]["differed"])]
                )
    headings = ["", "really", "replayed", "ratio", "results that differed"]
    print_table("Seconds in file operations at a round trip of 1 ms", headings, rows)


def _set(lab: Lab, faults: dict[str, int]) -> None:
    lab.network.limit(faults.get("megabits", 0))
    lab.set_faults(**{name: amount for name, amount in faults.items() if name != "megabits"})


def try_projection(lab: Lab, change: Change) -> tuple[float, float, float]:
    """The seconds spent waiting: as recorded, as projected, and after really making the change."""
    words, before, after, what_if = change
    with scratch_folder() as scratch, cpus_awake():
        try:
            _set(lab, before)
            bench(lab, *words, "--via", "direct", "--record", str(scratch / "before"))
            _set(lab, after)
            real = bench(lab, *words, "--via", "direct")
        finally:
            _set(lab, {})
        if what_if == "rtt":
            busiest = max(real["servers"], key=lambda server: server["requests"])
            what_if = f"rtt={busiest['round_trip_us']['p50']:.0f}us"
        projection = _report([FSPRISM, "report", scratch / "before", "--what-if", what_if])[
            "projection"
        ]
    return (
        projection["recorded_wait_seconds"],
        projection["projected_wait_seconds"],
        seconds_in(real["phases"]),
    )


def compare_projections(rounds: int) -> None:
    def name(change: Change) -> str:
        ((fault, before),), (after,) = change[1].items(), change[2].values()
        work = {SMALL: "small files", DIRECT: "O_DIRECT, 4 KiB", LARGE: "O_DIRECT, 1 MiB"}[
            change[0]
        ]
        return f"{work}: {fault} {before} to {after}"

    rows = [[name(change)] for change in CHANGES]
    for kind in (MooseFS, CephFS):
        with kind() as lab:
            for row, change in zip(rows, CHANGES, strict=True):
                tries = [try_projection(lab, change) for _ in range(rounds)]
                before, projected, real = (median(column) for column in zip(*tries, strict=True))
                row += [f"{real / before:.2f}", f"{projected / real:.2f}"]
    headings = [
        "",
        *(
            f"{lab}: {what}"
            for lab in ("moosefs", "cephfs")
            for what in ("after / before", "projected / after")
        ),
    ]
    print_table("Time spent waiting, around a change in the lab", headings, rows)


def compare_recording(rounds: int) -> None:
    rates: dict[str, list[float]] = {"untraced": [], "traced": [], "with events": []}
    with scratch_folder() as scratch:
        recording = scratch / "recording"
        for _ in range(rounds):
            for name, extra in zip(rates, (None, [], ["--events"]), strict=True):
                with scratch_folder() as folder:
                    command = programs.pgbench(folder, scratch, 3000, clients=4)
                    tracer = [str(FSPRISM), "trace", str(folder), "--record", str(recording)]
                    run(["sync"])
                    run(
                        command if extra is None else [*tracer, *extra, "--", *command], timeout=300
                    )
                rates[name].append(
                    float((scratch / "postgres/log").read_text().rpartition("tps = ")[2].split()[0])
                )
        count = sum(
            op["count"]
            for op in _report([FSPRISM, "report", recording])["phases"][0]["ops"].values()
        )
        size = recording.stat().st_size / count
    rows = [
        [
            name,
            f"{median(tps):.0f}",
            f"{median(a / b for a, b in zip(tps, rates['traced'], strict=True)):.3f}",
        ]
        for name, tps in rates.items()
    ]
    print_table(
        f"pgbench on a host folder; an event takes {size:.1f} bytes",
        ["", "transactions a second", "against traced"],
        rows,
    )


def _cost(scratch: Path, *words: str | Path) -> list[str]:
    started = time.monotonic()
    run(
        [
            "/usr/bin/time",
            "-f",
            "%M",
            "-o",
            scratch / "peak",
            FSPRISM,
            *words,
            "--output",
            "/dev/null",
        ],
        timeout=900,
    )
    megabytes = int((scratch / "peak").read_text()) * 1024 / 1e6
    return [f"{time.monotonic() - started:.1f} s, {megabytes:.0f} MB"]


def measure_growth() -> None:
    """Ten operations on each file, paced so that no event is lost."""
    rows = []
    with (
        scratch_folder() as scratch,
        mounted_filesystem("-t", "tmpfs", "-o", "nr_inodes=0", "none", scratch / "m") as folder,
    ):
        for bursts in (10, 100):
            phases = " ".join(
                f"{name}=10000"
                for name in ("create", "stat", "chmod", "open+read", "stat", "delete")
            )
            loop = (
                f"for i in $(seq {bursts}); do mkdir $i; {BENCH_OPS} $i 1 {phases}; sleep 0.1; done"
            )
            record(folder, scratch / "r", ["sh", "-ec", f"cd {folder}; {loop}"])
            for child in folder.iterdir():
                shutil.rmtree(child)
            report = _report([FSPRISM, "report", scratch / "r"])
            count = sum(op["count"] for op in report["phases"][0]["ops"].values())
            rows.append(
                [
                    f"{count:,}",
                    str(report["probes"]["lost_events"]),
                    f"{(scratch / 'r').stat().st_size / count:.1f}",
                    *_cost(scratch, "report", scratch / "r"),
                    *_cost(scratch, "report", scratch / "r", "--format", "perfetto"),
                    *_cost(scratch, "replay", scratch / "r", folder, "--pace", "max"),
                ]
            )
    print_table(
        "Large recordings, on tmpfs",
        ["operations", "lost", "bytes each", "report", "timeline", "replay"],
        rows,
    )
