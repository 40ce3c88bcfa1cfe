"""Tracers that run in the background while a benchmark or a test does its work."""

import ctypes
import json
import os
import signal
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Self

from fslab import LabError, Node
from fslab.system import REPOSITORY, children_of, wait_for

from .common import FSPRISM, Report

RAW_TRACEPOINT = 17  # a type of BPF program
SYSCALL_HOOKS = ("sys_enter", "sys_exit")
SCHEDULER_HOOKS = ("sched_switch", "sched_waking")


def _read(path: Path) -> str:
    """Empty once the process is gone."""
    try:
        return path.read_text(errors="replace")
    except (FileNotFoundError, ProcessLookupError):
        return ""


def process_tree(pid: int) -> list[int]:
    """The process, and all that its main thread has started, and so on."""
    children = _read(Path(f"/proc/{pid}/task/{pid}/children")).split()
    return [pid, *(member for child in children for member in process_tree(int(child)))]


def descendant_named(pid: int, name: str) -> int:
    named = [each for each in process_tree(pid) if _read(Path(f"/proc/{each}/comm")) == f"{name}\n"]
    if len(named) != 1:
        raise LabError(f"process {pid} has {len(named)} descendants named {name}")
    return named[0]


def thread_names(pid: int) -> list[str]:
    """With those of its descendants, since `mount` and `run` measure in a child."""
    return subprocess.run(
        ["ps", "-T", "-o", "comm=", *map(str, process_tree(pid))], capture_output=True, text=True
    ).stdout.split()


def resident_megabytes(pid: int, field: str = "VmRSS") -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6


class Trace:
    """A trace in the background, whose report is at hand once it has ended."""

    def __init__(self, *words: str | Path, prefix: Sequence[str] = ()) -> None:
        self.command = [*prefix, str(FSPRISM), "trace", "--format", "json", *map(str, words)]

    def __enter__(self) -> Self:
        self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE, text=True)
        pid = self.process.pid
        wait_for("the probes", lambda: "fsprism-split" in thread_names(pid) or self.process.poll())
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        output = self.process.communicate()[0]
        if self.process.returncode:
            raise LabError(f"`{' '.join(self.command)}` failed")
        self.report: Report = json.loads(output[output.index("{\n") :])["runs"][0]

    def resident_megabytes(self, field: str = "VmRSS") -> float:
        return resident_megabytes(self.process.pid, field)


class TraceOfAll:
    """`trace --all` on a node. Once it has ended, `runs` has its report by mount, worst first."""

    def __init__(self, node: Node, folder: Path, *words: str | Path) -> None:
        self.log, self.output = folder / "log", folder / "output"
        self.command = node.inside([FSPRISM, "trace", "--all", "--format", "json", *words])

    def __enter__(self) -> Self:
        with self.log.open("w") as log, self.output.open("w") as output:
            self.starter = subprocess.Popen(self.command, stdout=output, stderr=log)
        self.wait_for("tracing every network filesystem")
        (self.pid,) = children_of(self.starter.pid)
        return self

    def wait_for(self, words: str, times: int = 1) -> None:
        def is_said() -> bool:
            if self.starter.poll() is not None:
                raise LabError(f"the trace has ended: {self.log.read_text()}")
            return self.log.read_text().count(f"fsprism: {words}") >= times

        wait_for(f"the trace to say '{words}'", is_said)

    def __exit__(self, *_: object) -> None:
        if self.starter.poll() is None:
            os.kill(self.pid, signal.SIGTERM)
        if self.starter.wait():
            raise LabError(f"the trace failed: {self.log.read_text()}")
        self.listed, _brace, report = f"\n{self.output.read_text()}".partition("\n{\n")
        runs = json.loads("{" + report)["runs"] if report else []
        self.runs: dict[str, Report] = {run["target"]["path"]: run for run in runs}
        if len(self.runs) < len(runs):
            raise LabError("two runs have the same name")


@contextmanager
def empty_programs(*tracepoints: str) -> Iterator[None]:
    """The least that any tracer costs: a BPF program that returns at once, on each of these."""
    libbpf = ctypes.CDLL("libbpf.so.1")
    clear_and_exit = struct.pack("=B7xB7x", 0xB7, 0x95)
    with ExitStack() as descriptors:
        for name in tracepoints:
            program = libbpf.bpf_prog_load(
                RAW_TRACEPOINT, b"empty", b"GPL", clear_and_exit, ctypes.c_size_t(2), None
            )
            link = libbpf.bpf_raw_tracepoint_open(name.encode(), program)
            if link < 0:
                raise LabError(f"the kernel refuses a program on {name}")
            descriptors.callback(os.close, program)
            descriptors.callback(os.close, link)
        yield


def bpftrace(script: str, *words: str) -> AbstractContextManager[list[str]]:
    """Runs one of tools/bpftrace."""
    return bpftrace_program((REPOSITORY / "tools/bpftrace" / script).read_text(), *words)


@contextmanager
def bpftrace_program(program: str, *words: str) -> Iterator[list[str]]:
    """Afterwards it fills the list with the program's lines."""
    with_tracefs = 'mount -t tracefs tracing /sys/kernel/tracing 2> /dev/null; exec "$@"'
    ready = 'interval:ms:50 /!@told/ { @told = 1; printf("ready\\n"); }'
    command = ["unshare", "--mount", "sh", "-c", with_tracefs, "sh", "bpftrace", "-B", "line"]
    lines: list[str] = []
    with subprocess.Popen(
        [*command, "-e", program + ready, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line.rstrip())
                if line == "ready\n":
                    break
            else:
                raise LabError(f"bpftrace failed: {' '.join(lines)}")
            time.sleep(0.5)  # the rest of its probes
            yield lines
        finally:
            process.send_signal(signal.SIGINT)
            lines += [line.rstrip() for line in process.stdout or ()]


def device_words(path: Path) -> tuple[str, str]:
    device = path.stat().st_dev
    return str(os.major(device)), str(os.minor(device))
