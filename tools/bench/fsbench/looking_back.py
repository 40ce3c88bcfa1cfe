"""How long a report takes on a day of a busy mount, and on an hour of many hosts.

All of it is one real recording, repeated along the clock and under other host names.
"""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from fslab import CLUSTERS, Lab, LabError
from fslab.processes import stopped

from .chunks import Segment, lengthen
from .common import FSPRISM, Report, print_table, scratch_folder
from .drill.scene import Scene
from .drill.spells import steady_script
from .tracers import Trace

SECOND = 10**9
HOUR = 3600 * SECOND
MIDNIGHT = 1798761600 * SECOND
SEGMENT_SECONDS = 295  # so that no second one begins
FLEETS = (100, 300, 1000)
PLAIN_HOSTS = 10
ROUNDS = 3


@contextmanager
def _busy(lab: Lab, scratch: Path, seconds: int) -> Iterator[None]:
    scene = Scene.of(lab, Path(tempfile.mkdtemp(dir=lab.mount)), scratch)
    with subprocess.Popen(["sh", "-c", steady_script(scene, seconds)]):
        yield


def record(folder: Path, seconds: int = SEGMENT_SECONDS) -> None:
    """Of a busy CephFS mount: a whole segment, a short one with a stall, and a plain file."""
    with CLUSTERS["cephfs"]("no-proxy") as lab, _busy(lab, folder, seconds + 45):
        inside = lab.network.inside("wire", [])
        words = (lab.mount, "--record", folder / "kept", "--retain", "24h")
        with Trace(*words, prefix=inside):
            time.sleep(seconds)
        with Trace(*words, prefix=inside):
            time.sleep(8)
            with stopped(lab.pid("metadata0")):
                time.sleep(3)
            time.sleep(3)
        with Trace(lab.mount, "--record", folder / "plain.fsprism", prefix=inside):
            time.sleep(15)


def _fill(folder: Path, calm: Segment, stall: Segment, hours: int, host: str) -> None:
    """Each hour has one stall."""
    folder.mkdir()
    (folder / "fsprism-folder").write_text("fsprism folder 1\n")
    at, stalls = 0, 0
    while at < hours * HOUR:
        due = at >= stalls * HOUR + HOUR // 2
        segment, stalls = (stall, stalls + 1) if due else (calm, stalls)
        clock = datetime.fromtimestamp((MIDNIGHT + at) // SECOND, UTC)
        name = f"{clock:%Y%m%dT%H%M%SZ}-00000001-{at // 10**6}.fsprism"
        (folder / name).write_bytes(segment.moved_to(MIDNIGHT + at, host))
        at += segment.length


def _report(*words: str | Path) -> tuple[Report, float, float, float]:
    """With its seconds, those on a CPU, and its most megabytes."""
    began = time.monotonic()
    command = [FSPRISM, "report", "--format", "json", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read() if process.stdout else b""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.monotonic() - began
    if process.returncode or (report := json.loads(output)["runs"][0])["incomplete"]:
        raise LabError(f"the report on {words[0]} failed, or is partial")
    return report, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def _row(name: str, *words: str | Path, rounds: int = ROUNDS) -> list[str]:
    """The middle one of some rounds."""
    results = sorted((_report(*words) for _ in range(rounds)), key=lambda result: result[1])
    report, seconds, cpu, megabytes = results[rounds // 2]
    calls = sum(op["count"] for phase in report["phases"] for op in phase["ops"].values())
    costs = f"{seconds:.2f}", f"{cpu:.2f}", f"{megabytes:.0f}"
    return [name, f"{calls:,}", str(len(report["incidents"])), *costs]


def _rows_of_day(folder: Path, calm: Segment, stall: Segment) -> list[list[str]]:
    day = folder / "day"
    _fill(day, calm, stall, 24, "node")
    return [
        _row("five minutes of a day", day, "--from", "12h28m", "--to", "+5m"),
        _row("the whole day", day),
    ]


def _rows_of_fleets(folder: Path, calm: Segment, stall: Segment) -> list[list[str]]:
    hosts = [folder / f"node{number}" for number in range(max(FLEETS))]
    for host in hosts:
        _fill(host, calm, stall, 1, host.name)
    rows = [_row(f"an hour of {count:,} hosts", *hosts[:count], rounds=1) for count in FLEETS]
    for host in hosts:
        shutil.rmtree(host)
    return rows


def _row_of_plain_files(folder: Path, plain: Path) -> list[str]:
    files = [folder / f"node{number}.fsprism" for number in range(PLAIN_HOSTS)]
    for file, contents in zip(
        files, lengthen(plain, HOUR, [each.stem for each in files]), strict=True
    ):
        file.write_bytes(contents)
    return _row(f"an hour of {PLAIN_HOSTS} hosts, in plain files", *files, rounds=1)


def measure(recorded: Path) -> None:
    files = (each for each in (recorded / "kept").glob("*.fsprism") if len(each.suffixes) == 1)
    calm, stall = map(Segment, sorted(files)[:2])
    with scratch_folder() as folder:
        rows = _rows_of_day(folder, calm, stall) + _rows_of_fleets(folder, calm, stall)
        rows.append(_row_of_plain_files(folder, recorded / "plain.fsprism"))
    headings = ["report on", "calls", "incidents", "seconds", "CPU seconds", "MB"]
    print_table("Looking back", headings, rows)


def print_looking_back() -> None:
    with scratch_folder() as folder:
        record(folder)
        measure(folder)
