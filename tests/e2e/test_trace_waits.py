"""No wait is missing from a report: not outside the usual calls, nor one that began before it."""

import fcntl
import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from fsbench.common import FSPRISM, fsprism_in
from fsbench.guests import trace_in
from fsbench.tracers import Trace
from fslab import VM
from fslab.system import run, wait_for
from support import (
    assert_parts_add_up,
    count_of,
    findings_of,
    fsprism,
    groups_of,
    ops_of,
    report_of,
    share,
    stopped,
    traced,
)
from timing import timing

DELAY_US = 50_000

PRELUDE = """
import ctypes, mmap, os, select, sys, threading, time
libc = ctypes.CDLL(None)
os.chdir(sys.argv[1])
def written(name):
    fd = os.open(name, os.O_CREAT | os.O_RDWR | os.O_TRUNC)
    os.write(fd, b"x" * 4096)
    return fd
def dirtied(name):
    fd = written(name)
    os.fsync(fd)
    pages = mmap.mmap(fd, 4096)
    pages[0] = 1
    return pages
"""

# Each leaves written data for something other than close() to flush.
FLUSHES = {
    "dup2": "os.dup2(0, written('flushed'))",
    "dup3": "os.dup2(0, written('flushed'), inheritable=False)",
    "close_range": "assert libc.close_range(written('flushed'), 99, 0) == 0",
    "exit": "written('flushed'); os._exit(0)",
    "exit of a thread": "written('flushed'); threading.Thread(target=os._exit, args=[0]).start()",
    "kill": "written('flushed'); os.kill(os.getpid(), 9)",
    "exec": "written('flushed'); os.execv('/bin/true', ['true'])",
}


def python(directory, script):
    return [sys.executable, "-Ic", PRELUDE + script, directory]


def total_us(report):
    return sum(op["count"] * op["latency_us"]["mean"] for op in ops_of(report).values())


def measured(lab, folder, how, *command):
    output = folder / "report"
    run(fsprism_in(lab, how, lab.mount, "--format", "json", "--output", output, "--", *command))
    return json.loads(output.read_text())["runs"][0]


@pytest.fixture
def moosefs(labs):
    return labs.get("moosefs")


@pytest.mark.parametrize("how", ["trace", "run"])
def test_every_way_to_close_a_file_counts_its_flush(moosefs, folder, how):
    scripts = [f"os.makedirs('{way}', exist_ok=True); os.chdir('{way}')\n" for way in FLUSHES]
    scripts = [start + flush for start, flush in zip(scripts, FLUSHES.values(), strict=True)]
    each = 'for script; do "$0" -Ic "$script" "$DIR"; done 2> /dev/null; true'
    moosefs.set_faults(data=DELAY_US / 1000)
    command = ["env", f"DIR={moosefs.mount}", "sh", "-c", each, sys.executable]
    report = measured(moosefs, folder, how, *command, *(PRELUDE + script for script in scripts))
    closes = ops_of(report)["close"]
    assert closes["count"] * closes["split_us"]["data"] > 0.9 * len(FLUSHES) * DELAY_US
    assert "exec" not in ops_of(report)
    for way in FLUSHES:
        file = groups_of(report, "files")[f"{moosefs.mount}/{way}/flushed"]
        assert file["count"] * file["mean_us"] >= DELAY_US, way
    assert_parts_add_up(report)


def test_the_redirections_of_a_shell_wait_for_the_chunkservers(moosefs, folder):
    moosefs.set_faults(data=DELAY_US / 1000)
    script = f"for n in 1 2 3 4 5; do echo hello > {moosefs.mount}/redirected; done"
    report = measured(moosefs, folder, "trace", "bash", "-c", script)
    assert total_us(report) >= 5 * DELAY_US
    with timing():
        assert share(ops_of(report)["close"], "data") > 0.8
        assert "client-cpu-bound" not in findings_of(report)


WAITS = """
os.symlink(os.getcwd(), sys.argv[2])
watches, handle = libc.inotify_init(), ctypes.create_string_buffer(b"\\x80", 136)
start = time.monotonic()
for n in range(2):
    os.dup2(0, written("a"))
    libc.close_range(written("b"), 99, 0)
    dirtied("c").flush()
    dirtied("d").close()
    os.mkdir(f"{sys.argv[2]}/e")
    libc.inotify_add_watch(watches, b"missing", 1)
    libc.name_to_handle_at(-100, b"missing", handle, ctypes.byref(ctypes.c_int()), 0)
    os.rmdir(f"{sys.argv[2]}/e")
open(sys.argv[3], "w").write(str(time.monotonic() - start))
os._exit(0)
"""


@pytest.mark.parametrize(
    "words", [("trace",), ("trace", "--skip-probe", "fuse"), ("run",)], ids=" ".join
)
def test_the_total_is_the_wall_time_of_a_program_that_only_waits(moosefs, folder, words):
    moosefs.set_faults(data=25, metadata=10)
    command = [*python(moosefs.mount, WAITS), folder / "link", folder / "seconds"]
    options = [*words[1:], "--format", "json", "--output", folder / "report", "--"]
    run(fsprism_in(moosefs, words[0], moosefs.mount, *options, *command))
    report = json.loads((folder / "report").read_text())["runs"][0]
    wall_us = float((folder / "seconds").read_text()) * 1e6
    assert count_of(report, "other") >= 4
    assert (count_of(report, "mkdir"), count_of(report, "rmdir")) == (2, 2)
    assert_parts_add_up(report)
    with timing():
        assert 0.97 < total_us(report) / wall_us < 1.05


def test_sleeps_that_are_not_for_the_target_are_not_counted(moosefs, folder):
    """Timers fire and asynchronous calls complete while the client daemon is replying."""
    fio = ["fio", "--name=job", f"--directory={moosefs.mount}", "--size=1M", "--direct=1"]
    job = [*fio, "--rw=randwrite", "--iodepth=4", "--output=/dev/null", "--thread"]
    run([*job, "--create_only=1"])
    ticks = f"{sys.executable} -Ic 'import time\nfor n in range(3000): time.sleep(1e-4)'"
    loads = "; ".join(" ".join([*job, f"--ioengine={name}"]) for name in ("libaio", "io_uring"))
    report = measured(moosefs, folder, "trace", "sh", "-c", f"{ticks} & {loads}; wait")
    assert count_of(report, "write") == 2 * 256
    assert count_of(report, "other") == 0


@pytest.mark.parametrize("how", ["trace", "run"])
def test_msync_is_an_fsync_of_the_mapped_file(disk, folder, how):
    script = "pages = dirtied('mapped')\nfor n in range(5): pages[0] = n; pages.flush()\n"
    script += "mmap.mmap(-1, 4096).flush()"
    output = ["--format", "json", "--output", folder / "report", "--op", "fsync"]
    fsprism(how, disk, *output[: 6 if how == "trace" else 4], "--", *python(disk, script))
    report = json.loads((folder / "report").read_text())["runs"][0]
    assert count_of(report, "fsync") == 1 + 5
    assert ops_of(report)["fsync"]["split_us"]["disk"] > 0
    assert groups_of(report, "files")[f"{disk}/mapped"]["count"] >= 1 + 5


def test_an_open_by_handle_is_counted_and_replayed(disk, folder, source):
    (disk / "file").write_text("text")
    script = """
handle, top = ctypes.create_string_buffer(b"\\x80", 136), os.open(".", os.O_RDONLY)
assert libc.name_to_handle_at(-100, b"file", handle, ctypes.byref(ctypes.c_int()), 0) == 0
fd = libc.open_by_handle_at(top, handle, os.O_RDWR)
assert os.read(fd, 9) == b"text"
mmap.mmap(fd, 4).flush()
os.dup2(fd, fd); os.dup2(0, fd)
"""
    words = ("--path", disk / "file", "--record", folder / "r", "--events")
    report = traced(folder, disk, *python(disk, script), words=words)
    assert [count_of(report, op) for op in ("open", "read", "fsync", "close")] == [1, 1, 1, 2]
    replayed = report_of("replay", folder / "r", source)
    ops = replayed["phases"][0]["ops"]
    assert [ops[op]["count"] for op in ("open", "read", "fsync", "close")] == [1, 1, 1, 2]
    assert not [each for each in findings_of(replayed) if each.startswith("replay-")]


def is_asleep_in_kernel(process):
    return any(
        word in Path(f"/proc/{process.pid}/wchan").read_text()
        for word in ("request_wait", "fuse", "folio_wait", "rwsem", "lock")
    )


@contextmanager
def waiting_to_go(directory, preparation, call):
    """A process that has made its preparation, and makes its call once it reads a line."""
    script = f"{preparation}\nprint(flush=True); input()\n{call}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(python(directory, script), **pipes) as process:
        process.stdout.readline()
        yield process


def block(process):
    process.stdin.write(b"\n")
    process.stdin.flush()
    wait_for("the call to block", lambda: is_asleep_in_kernel(process))


def test_calls_that_hang_before_the_trace_are_listed_and_finished(moosefs):
    top = moosefs.mount / "hung"
    for name in "abcde":
        (top / name).mkdir(parents=True)
    calls = {
        ("mkdir", "a/new"): ("", "os.mkdir('a/new')"),
        ("stat", "b/missing"): ("", f"os.path.exists('{top}/b/missing')"),
        ("chmod", "c/f"): ("fd = written('c/f'); os.fsync(fd)", "os.fchmod(fd, 0o600)"),
        ("close", "d/f"): ("fd = written('d/f'); os.fsync(fd)", "os.write(fd, b'x'); os.close(fd)"),
        ("close", "e/f"): ("fd = written('e/f'); os.fsync(fd)", "os.write(fd, b'x'); os._exit(0)"),
    }
    inside = moosefs.network.inside("wire", [])
    with ExitStack() as stack:
        callers = [stack.enter_context(waiting_to_go(top, *each)) for each in calls.values()]
        with ExitStack() as outage:
            outage.enter_context(stopped(*map(moosefs.pid, ("metadata0", "data0", "data1"))))
            began = time.monotonic()
            for caller in callers:
                block(caller)
            time.sleep(1.1)
            with Trace(moosefs.mount, prefix=inside) as during:
                pass
            oldest_us = (time.monotonic() - began) * 1e6
            text = run(fsprism_in(moosefs, "trace", top / "a", "--duration", "10ms"))
            screen = run(fsprism_in(moosefs, "top", moosefs.mount, "--duration", "1.1s"))
            with Trace(moosefs.mount, prefix=inside) as after:
                outage.close()
                assert [caller.wait() for caller in callers] == [0] * len(calls)

    expected = {
        (op, f"{top}/{path}", each.pid) for (op, path), each in zip(calls, callers, strict=True)
    }
    waiting = during.report["waiting"]
    assert {(call["op"], call["path"], call["pid"]) for call in waiting} == expected
    assert all(1e6 < call["latency_us"] < oldest_us for call in waiting)
    assert "still-waiting" in findings_of(during.report)
    assert "No file operations" not in text
    assert f"mkdir {top}/a/new by python" in " ".join(text.split())
    assert f"mkdir {top}/a/new by python" in " ".join(screen.split())

    # The look-up of the folder, by the trace that gave up on it, has hung too.
    slowest = [call for call in after.report["slowest"] if call["process"] != "fsprism"]
    # So does any monitor of the host that looks at the callers' working folders.
    slowest = [call for call in slowest if not (call["path"] or "").endswith("/cwd")]
    slowest = [call for call in slowest if call["latency_us"] > 2e6]
    assert {(call["op"], call["path"], call["pid"]) for call in slowest} == expected
    assert after.report["waiting"] == []
    assert ops_of(after.report)["mkdir"]["local_share"] == 0
    assert "already-blocked" in findings_of(after.report)
    assert_parts_add_up(after.report)
    with timing():
        assert share(ops_of(after.report)["mkdir"], "unknown") > 0.9


def test_blocked_calls_obey_the_filters_and_other_filesystems_are_left_out(memory, folder):
    lock = "import fcntl; fd = os.open('held', os.O_RDWR)", "fcntl.flock(fd, fcntl.LOCK_EX)"
    with (
        waiting_to_go(memory, "written('held')\n" + lock[0], lock[1]) as chosen,
        waiting_to_go(memory, *lock) as other,
        waiting_to_go(folder, "written('held')\n" + lock[0], lock[1]) as elsewhere,
        (memory / "held").open() as held,
        (folder / "held").open() as held_elsewhere,
    ):
        for file in held, held_elsewhere:
            fcntl.flock(file, fcntl.LOCK_EX)
        for caller in chosen, other, elsewhere:
            block(caller)
        time.sleep(1.1)
        with Trace(memory) as everything, Trace(memory, "--pid", str(chosen.pid)) as one:
            pass
    assert {call["pid"] for call in everything.report["waiting"]} == {chosen.pid, other.pid}
    assert [(call["op"], call["pid"]) for call in one.report["waiting"]] == [("lock", chosen.pid)]


@pytest.mark.parametrize("held", [False, True], ids=["free", "held open"])
def test_what_is_mounted_in_the_targets_place_is_not_counted(point, folder, held):
    run(["mount", "-t", "tmpfs", "none", point])
    script = f"""
mkdir {point}/before
{f"exec 3< {point}" if held else ""}
umount --lazy {point}; mount -t tmpfs none {point}
mkdir {point}/after; echo text > {point}/after/file
"""
    try:
        report = traced(folder, point, "sh", "-ec", script)
    finally:
        run(["umount", point])
    assert (count_of(report, "mkdir"), count_of(report, "write")) == (1, 0)
    assert "unmounted" in findings_of(report)["incomplete"]["text"]


def test_a_cluster_that_is_mounted_again_ends_the_trace_with_a_warning(moosefs):
    with Trace(moosefs.mount, prefix=moosefs.network.inside("wire", [])) as trace:
        with stopped(trace.process.pid):  # so that only the probes can notice in time
            moosefs.mount_again()
            (moosefs.mount / "after-remount").mkdir()
        trace.process.wait(10)
    assert count_of(trace.report, "mkdir") == 0
    assert "unmounted" in findings_of(trace.report)["incomplete"]["text"]


def test_a_trace_of_a_folder_is_headed_by_its_filesystem(memory):
    (memory / "empty").mkdir()
    done = fsprism("trace", memory / "empty", "--", "touch", memory / "outside")
    assert done.stderr.startswith(
        f"fsprism: tracing {memory} until the command ends\n{memory}: tmpfs"
    )
    done = fsprism("trace", memory / "empty", "--duration", "1ms", "--details")
    assert done.stderr == f"fsprism: tracing {memory} for 1.0ms; Ctrl-C stops it sooner\n"
    assert (
        done.stdout.startswith(f"{memory}: tmpfs") and "the whole filesystem (--path" in done.stdout
    )


def test_the_schedulers_probes_allocate_nothing(memory):
    """An allocation there can wake kswapd, and so deadlock on the run queue's lock."""
    with Trace(memory) as trace:
        infos = (path.read_text() for path in Path(f"/proc/{trace.process.pid}/fdinfo").iterdir())
        ids = {info.split("prog_id:")[1].split()[0] for info in infos if "tp_name:\tsched_" in info}
        dumps = [run(["bpftool", "prog", "dump", "xlated", "id", each]) for each in ids]
    assert len(dumps) == 2
    for dump in dumps:
        assert "update_elem" not in dump
        look_ups = dump.split("call bpf_task_storage_get")[:-1]
        assert look_ups
        for before in look_ups:  # its fourth argument would be BPF_LOCAL_STORAGE_GET_F_CREATE
            assert before.rsplit("r4 = ", 1)[1].split()[0] == "0"


@pytest.mark.long
@pytest.mark.timeout(400)
@pytest.mark.parametrize(("cluster", "client"), [("nfs", "kernel"), ("moosefs", "fuse")])
def test_flushes_and_hung_calls_on_the_stock_kernel(labs, cluster, client):
    lab = labs.get(cluster)
    with VM(lab) as vm:
        vm.mount_client(client)
        lab.set_faults(data=300)
        script = f"cd {vm.mount}; echo > dup2; (exec 3> exit; echo >&3)"
        flushes = trace_in(vm, "bash", "-c", script)
        lab.set_faults()
        with stopped(lab.pid("proxy")):
            vm.shell(f"mkdir {vm.mount}/hung > /dev/null 2>&1 & sleep 2")
            output = vm.run([FSPRISM, "trace", vm.mount, "--duration", "10ms", "--format", "json"])
    assert set(flushes["probes"]["missing"]) <= {"fuse"}
    for name in "dup2", "exit":
        calls = [call for call in flushes["slowest"] if call["path"] == f"{vm.mount}/{name}"]
        assert sum(call["latency_us"] for call in calls if call["op"] == "close") > 250_000, name
    (hung,) = json.loads(output)["runs"][0]["waiting"]
    assert (hung["op"], hung["path"]) == ("mkdir", f"{vm.mount}/hung")
