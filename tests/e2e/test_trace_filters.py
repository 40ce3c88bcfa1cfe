"""Choosing whose calls a trace counts, and finding a mount from another namespace."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from fsbench.tracers import Trace
from fslab.system import run
from support import count_of, fsprism, groups_of, ops_of, traced

# Each makes three folders itself and five through a child, once it is told to.
WORKER = """
import os, subprocess, sys
print(os.getpid(), flush=True); input()
for n in range(3): os.mkdir(f"{sys.argv[1]}{n}")
subprocess.run(["mkdir", *(f"{sys.argv[1]}child{n}" for n in range(5))], check=True)
"""


@contextmanager
def worker(stem, prefix=()):
    command = [*prefix, sys.executable, "-Ic", WORKER, stem]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def work(*workers):
    for each in workers:
        each.communicate(b"\n")
        assert each.returncode == 0


@pytest.mark.parametrize(("option", "count"), [("--pid", 3), ("--tree", 8)])
def test_by_process(memory, option, count):
    with (
        worker(memory / "a") as chosen,
        worker(memory / "b") as other,
        Trace(memory, option, str(chosen.pid)) as trace,
    ):
        work(chosen, other)
    assert count_of(trace.report, "mkdir") == count
    assert f"process {chosen.pid}" in trace.report["filter"]


def test_a_command_is_followed_into_its_orphans_and_no_further(memory, folder):
    script = f"(sleep 0.2; mkdir {memory}/orphan) & exit"
    with subprocess.Popen(["sh", "-c", f"until [ -e {memory}/orphan ]; do :; done"]):
        report = traced(folder, memory, "sh", "-c", f"sh -c '{script}'; sleep 1")
    assert (count_of(report, "mkdir"), count_of(report, "stat")) == (1, 0)


@pytest.fixture
def cgroup():
    """Beneath our own, and named as a container's is."""
    top = run(["findmnt", "-nfo", "TARGET", "-t", "cgroup2"]).strip()
    own = next(line for line in Path("/proc/self/cgroup").open() if line.startswith("0::"))
    name = os.path.join(own[3:].strip(), f"docker-{os.getpid():012x}{'0' * 52}.scope")
    inner = Path(f"{top}{name}/inner")
    inner.mkdir(parents=True)
    yield name, inner
    inner.rmdir()
    inner.parent.rmdir()


def test_by_cgroup_and_container(memory, cgroup):
    name, inner = cgroup
    with worker(memory / "a") as chosen, worker(memory / "b") as other:
        (inner / "cgroup.procs").write_text(str(chosen.pid))
        with Trace(memory, "--cgroup", name) as trace, Trace(memory) as everything:
            work(chosen, other)
    assert (count_of(trace.report, "mkdir"), count_of(everything.report, "mkdir")) == (8, 16)
    assert list(groups_of(trace.report, "cgroups")) == [f"{name}/inner"]
    containers = {group["container"] for group in everything.report["cgroups"]}
    assert f"{os.getpid():012x}" in containers


def test_by_path_operation_and_latency(memory, folder):
    script = f"cd {memory}; for d in a ab; do mkdir -p $d; echo > $d/f; cat $d/f; done"
    report = traced(folder, memory, "sh", "-c", script, words=("--path", memory / "a"))
    assert groups_of(report, "files").keys() == {f"{memory}/a", f"{memory}/a/f"}
    report = traced(folder, memory, "sh", "-c", script, words=("--op", "write,create"))
    assert {name: op["count"] for name, op in ops_of(report).items()} == {"create": 2, "write": 2}
    waits = f"cd {memory}; flock a/f sleep 1 & sleep 0.3; flock a/f cat a/f"
    report = traced(folder, memory, "sh", "-c", waits, words=("--min-latency", "300ms"))
    assert {name: op["count"] for name, op in ops_of(report).items()} == {"lock": 1}


@pytest.mark.parametrize(("how", "count"), [("--pid", 3), ("--tree", 8), ("/proc", 8)])
def test_a_mount_that_only_a_container_has(point, how, count):
    script = f'mount -t tmpfs none {point}; exec "$@"'
    with worker(point / "a", ["unshare", "--mount", "sh", "-ec", script, "sh"]) as inside:
        words = [f"/proc/{inside.pid}/root{point}"] if how == "/proc" else [point, how, inside.pid]
        with Trace(*words) as trace:
            work(inside)
    target = trace.report["target"]
    assert (target["path"], target["filesystem"], target["client"]) == (str(point), "tmpfs", None)
    assert count_of(trace.report, "mkdir") == count


def test_a_container_that_has_the_mount_under_another_name(memory, point):
    script = f'mount --bind {memory} {point}; exec "$@"'
    with (
        worker(point / "a", ["unshare", "--mount", "sh", "-ec", script, "sh"]) as inside,
        Trace(memory) as trace,
    ):
        work(inside)
    assert count_of(trace.report, "mkdir") == 8
    assert f"{point}/a0" in groups_of(trace.report, "files")


def test_from_inside_a_pid_namespace(memory, folder):
    """There the worker is process 2, and fsprism process 1."""
    loop = f"while :; do : > {memory}/mine; sleep 0.05; done"
    script = f'sh -c "{loop}" & exec "$@" --pid $!'
    inside = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script, "sh"]
    with subprocess.Popen(["sh", "-c", loop.replace("mine", "theirs")]) as outsider:
        try:
            text = fsprism("trace", memory, "--duration", "1", "--details", prefix=inside).stdout
        finally:
            outsider.kill()
    assert f"{memory}/mine by sh[2]" in text
    assert "theirs" not in text


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (("--pid", "4194303"), "no process 4194303"),
        (("--cgroup", "/no/such"), "/proc/PID/cgroup"),
        (("--op", "raed"), "read,write"),
        (("--by", "colour"), "directory and file"),
        (("--slower", "soon"), "500ms"),
        (("--metrics", "everywhere"), "give a port"),
        (("--duration", "1", "--", "true"), "leave out --duration"),
    ],
)
def test_bad_options_name_their_cure(memory, words, cure):
    assert cure in fsprism("trace", memory, *words, status=2).stderr
