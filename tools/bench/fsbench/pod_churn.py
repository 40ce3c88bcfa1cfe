"""What it costs to name pods that come and go without end, and whether memory stays level."""

import os
import subprocess
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fslab.system import run

from .agent_cost import cpu_seconds
from .common import mounted_filesystem, print_table, scratch_folder
from .tracers import Trace

PODS = 10_000
PODS_A_SECOND = 100  # at most
NAMES = 100
LOGS_KEPT = 500  # the kubelet removes them some time after the pod
NODE_MOUNTS = 500

NODE = f"""
mount -t tmpfs logs /var/log; mkdir /var/log/containers
for n in $(seq {NODE_MOUNTS}); do mount --mkdir -t tmpfs other /var/log/mounts/$n; done
echo ready; read -r _ || :
"""


@contextmanager
def _node() -> Iterator[int]:
    """The process that holds its mount namespace."""
    command = ["unshare", "--mount", "sh", "-ec", NODE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        holder.stdout.readline()
        yield holder.pid


def _run_pods(logs: Path, folder: int) -> Iterator[None]:
    """This process is each pod in turn. It makes one call, and its cgroup is removed at once."""
    top = run(["findmnt", "-nfo", "TARGET", "-t", "cgroup2"]).strip()
    own = Path(top + Path("/proc/self/cgroup").read_text().split("0::")[1].strip())
    links: deque[Path] = deque()
    for number in range(PODS):
        container = os.urandom(32).hex()
        links.append(logs / f"job-{number % NAMES}_batch_main-{container}.log")
        links[-1].symlink_to("nowhere")
        group = own / f"pod{uuid.uuid4()}" / container
        group.mkdir(parents=True)
        try:
            (group / "cgroup.procs").write_text("0")
            os.mkdir(str(number), dir_fd=folder)
        finally:
            (own / "cgroup.procs").write_text("0")
            group.rmdir()
            group.parent.rmdir()
        if len(links) > LOGS_KEPT:
            links.popleft().unlink()
        yield


def print_pod_churn() -> None:
    with (
        scratch_folder() as scratch,
        mounted_filesystem("-t", "tmpfs", "none", scratch / "volume") as volume,
        _node() as node,
        Trace(volume, "--op", "mkdir", prefix=["nsenter", f"--mount=/proc/{node}/ns/mnt"]) as trace,
    ):
        folder = os.open(volume, os.O_PATH)
        before, memory = cpu_seconds(trace.process.pid), []
        for _ in _run_pods(Path(f"/proc/{node}/root/var/log/containers"), folder):
            time.sleep(1 / PODS_A_SECOND)
            memory.append(trace.resident_megabytes())
        spent = cpu_seconds(trace.process.pid) - before
        os.close(folder)
    named = [each for each in trace.report["workloads"] if each["container"] == "main"]
    rows = [
        ["pods named", f"{sum(each['count'] for each in named):,}"],
        ["ms of CPU for each", f"{spent / PODS * 1000:.1f}"],
        ["MB halfway", f"{memory[PODS // 2]:.0f}"],
        ["MB at the end", f"{memory[-1]:.0f}"],
    ]
    print_table(f"{PODS:,} pods on a node with {NODE_MOUNTS} more mounts", ["", ""], rows)
