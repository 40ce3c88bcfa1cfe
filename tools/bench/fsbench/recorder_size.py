"""What a day of a busy mount takes in a flight recorder's folder, and what keeping it costs."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fslab import CLUSTERS, Lab
from fslab.system import run

from .agent_cost import cpu_seconds
from .common import print_table, scratch_folder
from .tracers import Trace, process_tree, resident_megabytes

DAY = 24 * 3600
FILES_A_JOB = 250
# Calls a second of each job, of which there are two each. They come to some 5,000 requests.
JOBS = {
    "cephfs": {"read": 1500, "write": 750, "create": 100},
    "moosefs": {"read": 700, "write": 150, "create": 100},
}


def _jobs(lab: Lab) -> list[str]:
    rates = JOBS[lab.name]
    words = [f"--directory={lab.mount}", "--output=/dev/null", "--time_based", "--numjobs=2"]
    words += [f"--runtime={DAY}", "--bs=4k", "--filesize=16k", f"--nrfiles={FILES_A_JOB}"]
    words += ["--filename_format=$jobname/$jobnum/$filenum", "--file_service_type=random"]
    words += ["--invalidate=0", "--fallocate=none", "--rate_process=poisson"]
    for name in "read", "write":
        words += [f"--name={name}", f"--rw=rand{name}", "--direct=1", f"--rate_iops={rates[name]}"]
    words += ["--name=create", "--rw=write", "--create_on_open=1", "--unlink_each_loop=1"]
    return [*words, "--filesize=4k", "--openfiles=1", f"--rate_iops={rates['create']}"]


@contextmanager
def busy(lab: Lab) -> Iterator[None]:
    """Small reads and writes of 1,000 files that pass every cache, and files that come and go."""
    run(["fio", "--create_only=1", *_jobs(lab)], timeout=600)
    with subprocess.Popen(["fio", *_jobs(lab)]) as load:
        try:
            time.sleep(5)
            yield
        finally:
            load.terminate()


def _watch(lab: Lab, seconds: float, *words: str | Path) -> tuple[float, float, float]:
    """Requests a second, the share of a CPU, and the most megabytes."""
    with Trace(lab.mount, *words, prefix=lab.network.inside("wire", [])) as trace:
        processes = process_tree(trace.process.pid)
        before = sum(map(cpu_seconds, processes))
        time.sleep(seconds)
        cpu = (sum(map(cpu_seconds, processes)) - before) / seconds
        memory = sum(resident_megabytes(pid, "VmHWM") for pid in processes)
    requests = sum(server["requests"] for server in trace.report["servers"])
    return requests / trace.report["seconds"], cpu, memory


def _room(files: Iterator[Path]) -> int:
    return sum(file.stat().st_blocks * 512 for file in files)


def _row(cluster: str, seconds: float) -> list[str]:
    with CLUSTERS[cluster]("no-proxy") as lab, busy(lab), scratch_folder() as folder:
        plain = _watch(lab, 30)
        rate, cpu, memory = _watch(lab, seconds, "--record", folder, "--retain", "24h")
        evidence = _room(folder.glob("*.evidence.fsprism"))
        segments = _room(folder.glob("*.fsprism")) - evidence
    day = f"{segments * DAY / seconds / 1e6:.0f}"
    shares = [f"{5000 * share / requests:.1%}" for requests, share in (plain[:2], (rate, cpu))]
    return [cluster, f"{rate:.0f}", day, f"{evidence / 1e6:.1f}", *shares, f"{memory:.0f}"]


def print_recorder_size(minutes: float) -> None:
    headings = ["mount", "requests a second", "MB of segments a day", "MB of evidence seen"]
    headings += ["CPU at 5,000, no recording", "with --retain", "MB of memory"]
    print_table("A busy mount", headings, [_row(cluster, 60 * minutes) for cluster in JOBS])
