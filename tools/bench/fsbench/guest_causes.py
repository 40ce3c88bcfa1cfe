"""The main causes, for each client in the lab's VM.

A trace takes many seconds to start under emulation. So one trace sees all the faults in turn, and
each is judged by the report of its own window.
"""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from fslab import NFS, VM, CephFS, MooseFS
from fslab.kernel import DEBIANS
from fslab.processes import stopped
from fslab.system import children_of, run

from .common import BENCH_OPS, FSPRISM, Report, print_table, scratch_folder
from .drill.scene import in_session

SPELL_SECONDS = 4
FILES = 80
CLIENTS = {
    "kernel CephFS": (CephFS, "kernel"),
    "ceph-fuse": (CephFS, "fuse"),
    "NFS 4.1": (NFS, "kernel"),
    "mfsmount": (MooseFS, "fuse"),
}


class Stage(NamedTuple):
    vm: VM
    folder: str  # beneath the mount

    def work(self, script: str) -> None:
        self.vm.shell(f"set -e; cd {self.vm.mount}/{self.folder}; {script}")

    def make_folders(self, name: str, count: int) -> None:
        self.work(f"mkdir $(seq -f {name}%g {count})")

    def work_through(self, spell: AbstractContextManager[object], script: str) -> None:
        """The script starts once the spell has, and outlasts it."""
        with ThreadPoolExecutor() as threads:
            with spell:
                done = threads.submit(self.work, script)
                time.sleep(SPELL_SECONDS)
            done.result()

    @contextmanager
    def beside(self, script: str) -> Iterator[None]:
        """On the lab's usual client. The script prints a line once it is under way."""
        lab = self.vm.lab
        command = ["sh", "-ec", f"cd {lab.mount}/{self.folder}; {script}"]
        with in_session(lab.network.inside("client", command)) as process:
            assert process.stdout
            process.stdout.readline()
            yield


def long_link(stage: Stage) -> None:
    stage.vm.lab.set_faults(network=100)
    stage.make_folders("far", 20)


def frozen_server(stage: Stage) -> None:
    lab = stage.vm.lab
    (server,) = children_of(lab.pid("data0")) if lab.name == "nfs" else [lab.pid("metadata0")]
    stage.work_through(stopped(server), "mkdir frozen")


def lossy_link(stage: Stage) -> None:
    stage.vm.lab.network.lose_every(4, "servers")
    try:
        stage.make_folders("lossy", 24)
    finally:
        stage.vm.lab.network.lose_every(0, "servers")


def slow_data_server(stage: Stage) -> None:
    stage.vm.lab.set_faults(data1=120)
    stage.work(f"{BENCH_OPS} . 1 open+read={FILES}")


def held_lock(stage: Stage) -> None:
    if stage.vm.lab.has_fuse_client:
        holder = stage.beside("flock job.lock sh -c 'echo; sleep 60'")
        stage.work_through(holder, "flock job.lock true")
    else:
        stage.work(f"flock job.lock sleep {SPELL_SECONDS} & sleep 2; flock job.lock true; wait")


@contextmanager
def _pause_known_to_osds(lab: CephFS) -> Iterator[None]:
    with lab.paused():
        lab.spread_map()
        yield


def paused_cluster(stage: Stage) -> None:
    """Only clients obey a pause, and this one learns of it from the reply to its first write."""
    assert isinstance(stage.vm.lab, CephFS)
    write = "dd if=/dev/zero of=paused bs=4k count=9 oflag=direct status=none"
    stage.work_through(_pause_known_to_osds(stage.vm.lab), write)


def writer_elsewhere(stage: Stage) -> None:
    stage.vm.lab.set_faults(metadata=40)
    with stage.beside("exec 3>> log; echo; while :; do echo line >&3; sleep 0.01; done"):
        stage.work("for n in $(seq 20); do stat log > /dev/null; sleep 0.1; done")


def frozen_client(stage: Stage) -> None:
    daemon = "$(pgrep -x 'mfsmount|ceph-fuse')"
    stage.work(
        f"kill -STOP {daemon}; mkdir stopped & sleep {SPELL_SECONDS}; kill -CONT {daemon}; wait"
    )


class Case(NamedTuple):
    happen: Callable[[Stage], None]
    clients: tuple[str, ...] = tuple(CLIENTS)


ON_CEPH = ("kernel CephFS", "ceph-fuse")
CASES = {
    "slow-server": Case(slow_data_server, (*ON_CEPH, "mfsmount")),
    "server-stalled": Case(frozen_server),
    "file-lock": Case(held_lock),
    "cluster-blocked": Case(paused_cluster, ON_CEPH),
    "other-client": Case(writer_elsewhere, ON_CEPH),
    "client-stalled": Case(frozen_client, ("ceph-fuse", "mfsmount")),
    "round-trips-dominate": Case(long_link),
    "packet-loss": Case(lossy_link),
}


@contextmanager
def _recording(vm: VM) -> Iterator[None]:
    vm.shell(f"""
        {FSPRISM} trace {vm.mount} --record /run/r --capture --output /dev/null > /run/log 2>&1 &
        echo $! > /run/pid; until grep -q tracing /run/log; do kill -0 $! || exit; sleep 0.2; done
    """)
    yield
    vm.shell("""
        kill $(cat /run/pid); while [ -e /proc/$(cat /run/pid)/fd/0 ]; do sleep 0.2; done
        mv /run/r /run/shared/recording
    """)


def reports_of_causes(vm: VM, client: str) -> dict[str, Report]:
    """By the cause that was staged."""
    vm.mount_client(CLIENTS[client][1])
    stage = Stage(vm, Path(vm.run(["mktemp", "-d", "-p", vm.mount]).strip()).name)
    stage.work(f"touch job.lock log; {BENCH_OPS} . 1 create={FILES}; sync")
    vm.mount_client(CLIENTS[client][1])  # so that the files are not cached
    windows = {}
    with _recording(vm):
        for cause, case in CASES.items():
            if client in case.clients:
                start = vm.shell("date +%FT%T%z").strip()
                case.happen(stage)
                vm.lab.set_faults()
                windows[cause] = start, vm.shell("sleep 2; date +%FT%T%z; sleep 0.5").strip()
    with scratch_folder() as scratch:
        recording = scratch / "recording"
        recording.write_bytes((vm.shared / "recording").read_bytes())
        report = [str(FSPRISM), "report", str(recording), "--format", "json"]
        return {
            cause: json.loads(run([*report, "--from", start, "--to", end]))["runs"][0]
            for cause, (start, end) in windows.items()
        }


def verdict_of(report: Report) -> str:
    return str(report["verdict"]["id"]) if report["verdict"] else "none"


def print_causes_in_vm(kernels: tuple[str, ...] = tuple(DEBIANS)) -> None:
    rows = []
    for client, (cluster, _) in CLIENTS.items():
        with cluster() as lab:
            for kernel in kernels:
                with VM(lab, kernel) as vm:
                    found = {c: verdict_of(r) for c, r in reports_of_causes(vm, client).items()}
                    release = vm.run(["uname", "-r"]).strip()
                cells = ("right" if found.get(c) == c else found.get(c, "") for c in CASES)
                rows.append([client, release, *cells])
    print_table("The verdict for each staged cause", ["client", "Linux", *CASES], rows)
