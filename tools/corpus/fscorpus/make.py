"""Stages the scenarios in the lab, and keeps a capture and the truth of each."""

import json
import shlex
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from fsbench.common import FSPRISM, agents_on, cpus_awake, mounted_filesystem, scratch_folder
from fslab import CLUSTERS, VM, Lab, LabError, MooseFS
from fslab.bulk import bulk_traffic
from fslab.lab import HOME, HOSTS
from fslab.oracle import CLOCK_PORT, Interval, Oracle
from fslab.processes import stopped, throttled
from fslab.ssh import login
from fslab.system import REPOSITORY, Command, run

from . import work
from .scenarios import Scenario
from .truth import Call, Observations, describe

INCIDENT_SECONDS = 2
HEADER_SIZE = 12
# The VM sees the host's root, and the Python of a virtual environment may be elsewhere.
PYTHON = "/usr/bin/python3"


@contextmanager
def _faults(lab: Lab, faults: dict[str, float]) -> Iterator[None]:
    plain = {}
    with ExitStack() as undo:
        for name, amount in faults.items():
            if (place := name.removeprefix("lose-to-")) != name:
                lab.network.lose_every(int(amount), place)
                undo.callback(lab.network.lose_every, 0, place)
            elif (process := name.removeprefix("throttle-")) != name:
                undo.enter_context(throttled(lab.pid(process), int(amount * 1000)))
            elif name == "bulk":
                undo.enter_context(bulk_traffic(lab.network, lab.address("data1"), amount))
            else:
                plain[name] = amount
        undo.callback(lab.set_all_faults)
        lab.set_all_faults(**plain)
        yield


@contextmanager
def _incident(lab: Lab, what: str) -> Iterator[None]:
    action, *processes = what.split()
    with ExitStack() as undo:
        if action == "stop":
            undo.enter_context(stopped(*map(lab.pid, processes)))
        elif action == "kill":
            for process in processes:
                lab.end(process)
                undo.callback(lab.start_again, process)
        else:
            name, amount = action.split("=")
            undo.enter_context(_faults(lab, {name: float(amount)}))
        yield


def _work(scenario: Scenario, mount: Path, steps: str, clock_peer: str = "-") -> Command:
    words = [str(mount / scenario.name), str(scenario.threads), clock_peer, *steps.split()]
    return [PYTHON, "-I", work.__file__, *words]


def _prepare(scenario: Scenario, mount: Path, execute: Callable[[Command], str]) -> None:
    folders = work.names("thread", scenario.threads)
    execute(["mkdir", "-p", *(mount / scenario.name / name for name in folders)])
    if scenario.prepare:
        execute(_work(scenario, mount, scenario.prepare))


def _fsprism(scenario: Scenario, mount: Path, capture: Path, clock_peer: str = "-") -> Command:
    keep: Command = ["--record", capture, "--capture", "--anonymize", "--output", "/dev/null"]
    command = [FSPRISM, *scenario.command.split(), mount, *keep]
    if scenario.counts:
        return [*command, *scenario.work.split()]
    return [*command, "--", *_work(scenario, mount, scenario.work, clock_peer)]


def _calls(output: str) -> list[Call]:
    return [Call(*each) for each in json.loads(output or "[]")]


def _measure_on_host(lab: Lab, scenario: Scenario, capture: Path, seen: Observations) -> None:
    command = lab.network.inside("wire", _fsprism(scenario, lab.mount, capture))
    if scenario.agents:
        place = command.index("--record")
        command[place:place] = agents_on(lab)
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as fsprism:
        assert fsprism.stdin and fsprism.stdout
        if scenario.incident and fsprism.stdout.readline():
            with _incident(lab, scenario.incident):
                start = time.time_ns()
                print(file=fsprism.stdin, flush=True)
                time.sleep(INCIDENT_SECONDS)
                seen.incident = Interval(start, time.time_ns())
        seen.calls = _calls(fsprism.stdout.read())
    if fsprism.returncode:
        raise LabError(f"{scenario.name}: `{shlex.join(command)}` failed")


def _measure_in_vm(vm: VM, scenario: Scenario, capture: Path, seen: Observations) -> None:
    peer = f"{vm.lab.address('data0')}:{CLOCK_PORT}"
    command = list(_fsprism(scenario, vm.mount, Path("/run/capture"), peer))
    if scenario.agents:
        command.insert(2, f"--agent={shlex.join([*login(vm.lab, 'data0'), str(FSPRISM), 'agent'])}")
    seen.calls = _calls(vm.run(command))
    vm.run(["mv", "/run/capture", "/run/shared/capture"])
    capture.write_bytes((vm.shared / "capture").read_bytes())


def stage(scenario: Scenario, capture: Path, lab: Lab, vm: VM | None = None) -> Observations:
    seen = Observations(addresses={server: lab.address(server) for server in HOSTS})
    if vm:
        vm.mount_client(scenario.vm_client)
    if vm and not scenario.warm_up:
        _prepare(scenario, vm.mount, vm.run)
    else:
        _prepare(scenario, lab.mount, run)
    if vm and scenario.warm_up:
        vm.run(_work(scenario, vm.mount, scenario.warm_up))
    if isinstance(lab, MooseFS) and "erasure" in lab.options:
        lab.erasure_code(lab.mount / scenario.name)
        lab.mount_again()
    with ExitStack() as stack:
        if not scenario.waits:
            seen.oracle = stack.enter_context(Oracle(lab, in_vm=bool(vm)))
        stack.enter_context(_faults(lab, scenario.faults))
        if vm:
            _measure_in_vm(vm, scenario, capture, seen)
        else:
            with cpus_awake():
                _measure_on_host(lab, scenario, capture, seen)
    return seen


def _on_disk(scenario: Scenario, capture: Path) -> Observations:
    with scratch_folder() as scratch:
        run(["mkfs.ext4", "-q", "-E", "lazy_itable_init=0", scratch / "image", "64M"])
        with mounted_filesystem("-o", "loop", scratch / "image", scratch / "disk") as disk:
            _prepare(scenario, disk, run)
            return Observations(_calls(run(_fsprism(scenario, disk, capture))))


def _zstd(data: bytes, *options: str) -> bytes:
    return subprocess.run(
        ["zstd", "-qc", *options], input=data, capture_output=True, check=True
    ).stdout


def _chunks(capture: Path) -> Iterator[bytes]:
    data, at = capture.read_bytes(), HEADER_SIZE
    while at < len(data):
        (size,) = struct.unpack_from("<I", data, at)
        yield _zstd(data[at + 4 : at + 4 + size], "-d")
        at += 4 + size


def _packed_tightly(capture: Path) -> bytes:
    """fsprism compresses for speed, and the corpus has a limit on its size."""
    frames = (_zstd(each, "-19", f"--stream-size={len(each)}") for each in _chunks(capture))
    chunks = (struct.pack("<I", len(frame)) + frame for frame in frames)
    return capture.read_bytes()[:HEADER_SIZE] + b"".join(chunks)


def _check_anonymous(name: str, capture: Path) -> None:
    contents = b"".join(_chunks(capture))
    # A host's name may be so short that it occurs by chance, and so it counts only as a string.
    host = f'"{socket.gethostname()}"'
    for word in (host, str(HOME), str(REPOSITORY), "/var/tmp", name, "thread0"):
        if word.encode() in contents:
            raise LabError(f"the capture of {name} holds {word}")


def _laid_out(value: object, indent: str = "") -> str:
    """As JSON, with a line for each object that holds no other."""
    if not isinstance(value, dict) or not any(isinstance(each, dict) for each in value.values()):
        return json.dumps(value)
    lines = (f'{indent} "{key}": {_laid_out(each, indent + " ")}' for key, each in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def _keep(scenario: Scenario, seen: Observations, capture: Path, corpus: Path) -> None:
    _check_anonymous(scenario.name, capture)
    (corpus / f"{scenario.name}.json").write_text(_laid_out(describe(scenario, seen)) + "\n")
    (corpus / f"{scenario.name}.fsprism").write_bytes(_packed_tightly(capture))
    print(f"{scenario.name}: {capture.stat().st_size // 1024} KiB", file=sys.stderr)
    capture.unlink()


def _make_on(cluster: str, scenarios: list[Scenario], capture: Path, corpus: Path) -> None:
    if cluster == "disk":
        for scenario in scenarios:
            _keep(scenario, _on_disk(scenario, capture), capture, corpus)
        return
    name, *options = cluster.split()
    with CLUSTERS[name](*options, folder=HOME / "corpus") as lab:
        # A VM comes last, since it takes CPU time even while it is idle.
        for scenario in (each for each in scenarios if not each.vm_client):
            _keep(scenario, stage(scenario, capture, lab), capture, corpus)
        in_vm = [each for each in scenarios if each.vm_client]
        for kernel in dict.fromkeys(each.kernel for each in in_vm):
            with VM(lab, kernel) as vm:
                for scenario in (each for each in in_vm if each.kernel == kernel):
                    _keep(scenario, stage(scenario, capture, lab, vm), capture, corpus)


def make(scenarios: list[Scenario], corpus: Path) -> None:
    corpus.mkdir(exist_ok=True)
    with scratch_folder() as scratch:
        for cluster in dict.fromkeys(each.cluster for each in scenarios):
            chosen = [each for each in scenarios if each.cluster == cluster]
            _make_on(cluster, chosen, scratch / "capture", corpus)
