"""What an agent costs its server: the daemon's CPU time for each request, and the agent's own."""

import ctypes
import json
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

from fslab import CLUSTERS, Lab
from fslab.system import run, wait_for

from .common import FSPRISM, print_table, run_ops, spread

THREADS = 8


class Load(NamedTuple):
    name: str
    cluster: str
    servers: tuple[str, ...]
    prepare: dict[str, int]
    work: dict[str, int]
    options: tuple[str, ...] = ()


CEPH = [
    Load("MDS", "cephfs", ("metadata0",), {}, {"mkdir": 300}),
    Load("OSDs", "cephfs", ("data0", "data1"), {"direct-write-1m": 1}, {"direct-write-4k": 250}),
]
LOADS = [
    *CEPH,
    *(each._replace(name=f"{each.name}, --no-uprobes", options=("--no-uprobes",)) for each in CEPH),
    Load("MooseFS master", "moosefs", ("metadata0",), {}, {"mkdir": 800}),
    Load("chunkservers", "moosefs", ("data0", "data1"), {}, {"direct-write-1m": 8}),
]


def cpu_seconds(pid: int) -> float:
    clock = ctypes.c_int()
    ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime(clock.value)


def peak_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@contextmanager
def watching(lab: Lab, load: Load) -> Iterator[int]:
    """An agent for these daemons alone. Gives its process id."""
    pids = [f"--pid={lab.pid(server)}" for server in load.servers]
    command = lab.network.inside(
        "servers", [FSPRISM, "agent", "--format=json", *pids, *load.options]
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE) as agent:
        try:
            threads = Path(f"/proc/{agent.pid}/task")
            wait_for("the agent", lambda: len(list(threads.iterdir())) > 1)
            yield agent.pid
        finally:
            agent.send_signal(signal.SIGINT)
        report = json.loads(agent.communicate()[0])
    assert report["daemons"][0]["requests"] and len(report["gaps"]) == len(load.options), report


def _sample(lab: Lab, load: Load, pids: list[int]) -> list[float]:
    """For each call: the time that passed, and the CPU time of each of these processes."""
    folder = Path(tempfile.mkdtemp(dir=lab.mount))
    if load.prepare:
        run_ops(folder, THREADS, load.prepare)
    time.sleep(0.5)  # for the daemons to finish the last sample's work
    before = [cpu_seconds(pid) for pid in pids]
    (passed,) = run_ops(folder, THREADS, load.work).values()
    calls = THREADS * sum(load.work.values())
    spent = [(cpu_seconds(pid) - then) / calls for pid, then in zip(pids, before, strict=True)]
    if "mkdir" not in load.work:  # the lab's servers have little room for data
        run(["rm", "-r", folder])
    return [passed, *spent]


def _row(load: Load, rounds: int) -> list[str]:
    bare, watched, own, memory = [], [], [], 0.0
    with CLUSTERS[load.cluster]("no-proxy") as lab:
        pids = [lab.pid(server) for server in load.servers]
        _sample(lab, load, pids)  # to warm it up
        for _ in range(rounds):
            passed, *spent = _sample(lab, load, pids)
            bare.append((passed, sum(spent)))
            with watching(lab, load) as agent:
                passed, *spent, agents = _sample(lab, load, [*pids, agent])
                memory = max(memory, peak_megabytes(agent))
            watched.append((passed, sum(spent)))
            own.append(agents)

    def ratios(column: int) -> str:
        return spread(a[column] / b[column] for a, b in zip(bare, watched, strict=True))

    daemon = f"{1e6 * median(cpu for _, cpu in bare):.0f}"
    return [load.name, daemon, ratios(1), ratios(0), f"{1e6 * median(own):.1f}", f"{memory:.0f}"]


def print_agent_cost(rounds: int) -> None:
    headings = ["daemon", "its CPU, us a call", "calls per CPU second", "calls a second"]
    headings += ["agent's CPU, us a call", "agent's MB"]
    title = "With an agent, as multiples of none: the median, and the quartiles"
    print_table(title, headings, [_row(load, 3 * rounds) for load in LOADS])
