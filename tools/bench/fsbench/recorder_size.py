"""What a day of a busy mount takes in a flight recorder's folder, and a stall's evidence."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fslab import CephFS, Lab, LabError, MooseFS
from fslab.processes import stopped
from fslab.system import run

from .common import BENCH_OPS, print_table, scratch_folder
from .tracers import Trace

DAY = 24 * 3600
SEGMENT_SECONDS = 300
STALL_SECONDS = 3
FOLDER_CALLS = 4000  # a second, from four threads


def _jobs(lab: Lab) -> list[str]:
    words = [f"--directory={lab.mount}", "--output=/dev/null", "--time_based", "--numjobs=2"]
    words += [f"--runtime={DAY}", "--bs=4k", "--filesize=16k", "--nrfiles=250"]
    words += ["--filename_format=$jobname/$jobnum/$filenum", "--file_service_type=random"]
    words += ["--invalidate=0", "--fallocate=none", "--rate_process=poisson"]
    words += ["--name=read", "--rw=randread", "--direct=1", "--rate_iops=200"]
    words += ["--name=write", "--rw=randwrite", "--direct=1", "--rate_iops=50"]
    words += ["--name=create", "--rw=write", "--create_on_open=1", "--unlink_each_loop=1"]
    return [*words, "--filesize=4k", "--openfiles=1", "--rate_iops=20"]


@contextmanager
def _busy(lab: Lab, seconds: float) -> Iterator[None]:
    """Direct reads and writes of 1,000 files, while 1,500 other files and folders come and go."""
    run(["fio", "--create_only=1", *_jobs(lab)], timeout=600)
    (lab.mount / "folders").mkdir()
    phases = ["mkdir=250", "rmdir=250"] * round(seconds * FOLDER_CALLS / 1000)
    commands = [["fio", *_jobs(lab)], [str(BENCH_OPS), f"{lab.mount}/folders", "4", *phases]]
    paced = os.environ | {"BENCH_OPS_PACE": str(FOLDER_CALLS / 4)}
    with ExitStack() as stack:
        loads = [subprocess.Popen(each, stdout=subprocess.DEVNULL, env=paced) for each in commands]
        for load in loads:
            stack.enter_context(load)
            stack.callback(load.terminate)
        yield
        if any(load.poll() is not None for load in loads):
            raise LabError("the load ended early")


def _bytes_in(folder: Path, evidence: bool = False) -> int:
    files = (file for file in folder.glob("*.fsprism") if ("evidence" in file.name) == evidence)
    return sum(file.stat().st_size for file in files)


def _row(lab: Lab, seconds: float) -> list[str]:
    with _busy(lab, seconds + 60), scratch_folder() as folder:
        words = (lab.mount, "--record", folder, "--retain", "24h")
        with Trace(*words, prefix=lab.network.inside("wire", [])) as trace:
            time.sleep(10)
            with stopped(lab.pid("data0")):
                time.sleep(STALL_SECONDS)
            time.sleep(5)
            stall = _bytes_in(folder, evidence=True)
            time.sleep(seconds / 2)  # a recording first spends what it has saved and may borrow
            warm = _bytes_in(folder)
            time.sleep(seconds / 2)
            unsealed = _bytes_in(folder)
        summary = _bytes_in(folder) - unsealed
    each_second = (unsealed - warm) / (seconds / 2) + summary / SEGMENT_SECONDS
    rate = sum(server["requests"] for server in trace.report["servers"]) / trace.report["seconds"]
    sizes = f"{each_second:,.0f}", f"{each_second * DAY / 1e6:.0f}", f"{stall / 1e6:.1f}"
    return [lab.name, f"{rate:,.0f}", *sizes]


def print_recorder_size(minutes: float) -> None:
    rows = []
    for kind in CephFS, MooseFS:
        with kind("no-proxy") as lab:
            rows.append(_row(lab, 60 * minutes))
    headings = ["", "requests a second", "bytes a second", "MB a day", "MB of a stall's evidence"]
    print_table("A busy mount's folder", headings, rows)
