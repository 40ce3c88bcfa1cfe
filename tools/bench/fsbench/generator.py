"""The generator beside fio, fs_mark and a bare loop of the same system calls."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from fslab import CephFS, MooseFS
from fslab.system import run

from .common import FSPRISM, fsprism_in, mounted_filesystem, print_table, run_ops
from .speed import SMALL_FILE_PHASES

BARE = ("--via", "direct", "--no-probes")
FILES = 100_000
TIMED = "--name=job --time_based --runtime=1"
ENGINES = {
    "psync": "--ioengine=psync",
    "io_uring, depth 32": "--ioengine=io_uring --iodepth=32",
    "libaio, depth 32": "--ioengine=libaio --iodepth=32",
}
ON_CLUSTERS = {
    "4 KiB random reads": "--rw=randread --ioengine=psync",
    "4 KiB random writes, depth 8": "--rw=randwrite --ioengine=libaio --iodepth=8 --end_fsync=1",
    "1 MiB writes": "--rw=write --bs=1m --end_fsync=1",
}


def _iops(output: str) -> float:
    job = json.loads(output[output.index("{") :])["jobs"][0]
    return float(job["read"]["iops"] + job["write"]["iops"])


def _fio(folder: Path, flags: str) -> float:
    output = run(
        ["fio", f"--directory={folder}", "--output-format=json", *flags.split(), "--unlink=1"]
    )
    return _iops(output)


def _in_turn(rounds: int, *measures: Callable[[], float]) -> list[list[float]]:
    samples = [[measure() for measure in measures] for _ in range(rounds)]
    return [list(column) for column in zip(*samples, strict=True)]


def _compare_reads(folder: Path, flags: str, rounds: int) -> list[str]:
    flags = f"{TIMED} --rw=randread --size=64m {flags}"
    own = [str(FSPRISM), "bench", str(folder), *BARE, "--format", "fio-json", "--fio", flags]
    theirs, ours = _in_turn(rounds, lambda: _fio(folder, flags), lambda: _iops(run(own)))
    ratio = median(a / b for a, b in zip(ours, theirs, strict=True))
    return [f"{median(theirs) / 1e3:.0f}", f"{median(ours) / 1e3:.0f}", f"{ratio:.2f}"]


def _fs_mark(folder: Path) -> float:
    words = ["-d", str(folder / "m"), "-n", str(FILES), "-s", "4096", "-S", "0", "-l", "/dev/null"]
    return float(run(["fs_mark", *words]).splitlines()[-1].split()[3])


def _compare_small_files(folder: Path, rounds: int) -> None:
    words = ["bench", str(folder), *BARE, "--workload", "smallfile", "--files", str(FILES)]
    bare, own, marks = [], [], []
    for _ in range(rounds):
        bare.append(
            [1 / s for s in run_ops(folder, 1, dict.fromkeys(SMALL_FILE_PHASES, FILES)).values()]
        )
        report = json.loads(run([FSPRISM, *words, "--format", "json"]))["runs"][0]
        own.append([phase["files_per_second"] for phase in report["phases"]])
        marks.append(_fs_mark(folder))
    loop, ours = ([max(column) for column in zip(*rates, strict=True)] for rates in (bare, own))
    rows = [
        ["bare loop", *(f"{rate / 1e3:.0f}" for rate in loop)],
        ["fs_mark", f"{max(marks) / 1e3:.0f}", "", "", "", ""],
        ["fsprism", *(f"{rate / 1e3:.0f}" for rate in ours)],
        ["fsprism / bare loop", *(f"{a / b:.2f}" for a, b in zip(ours, loop, strict=True))],
    ]
    print_table(
        "Thousands of files a second on tmpfs, best of all rounds", ["", *SMALL_FILE_PHASES], rows
    )


def compare_generator(rounds: int) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        mounted_filesystem("-t", "tmpfs", "none", Path(scratch, "m")) as folder,
    ):
        rows = [[name, *_compare_reads(folder, flags, rounds)] for name, flags in ENGINES.items()]
        print_table(
            "Thousands of 4 KiB random reads a second on tmpfs",
            ["", "fio", "fsprism", "ratio"],
            rows,
        )
        _compare_small_files(folder, rounds)


def _spread(rates: list[float]) -> str:
    return f"{median(rates):.0f} ({min(rates):.0f} to {max(rates):.0f})"


def compare_rates_on_clusters(rounds: int) -> None:
    rows = []
    for kind in (MooseFS, CephFS):
        with kind() as lab:
            lab.set_faults(network=1)
            for name, job in ON_CLUSTERS.items():
                flags = f"{TIMED} --direct=1 --size=32m {job}"
                words = (
                    "bench",
                    lab.mount,
                    "--via",
                    "direct",
                    "--format",
                    "fio-json",
                    "--fio",
                    flags,
                )
                own = fsprism_in(lab, *words)
                theirs, ours = [], []
                for _ in range(rounds):
                    theirs.append(_fio(lab.mount, flags))
                    ours.append(_iops(run(own)))
                rows.append([f"{lab.name}, {name}", _spread(theirs), _spread(ours)])
    print_table(
        "O_DIRECT operations a second at a round trip of 1 ms", ["", "fio", "fsprism"], rows
    )
