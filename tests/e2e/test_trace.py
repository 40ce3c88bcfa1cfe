"""A trace counts what fio and strace count, and times each call to its completion."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter

import pytest

from fsbench.common import BENCH_OPS, fsprism_in, run_ops
from fsbench.tracers import Trace
from fslab.system import REPOSITORY, run, wait_for
from support import (
    assert_parts_add_up,
    count_of,
    findings_of,
    fsprism,
    groups_of,
    ops_of,
    probe_ids,
    report_of,
    share,
    stopped,
    traced,
)
from timing import timing

ENGINES = {
    "psync": ["--ioengine=psync"],
    "psync-buffered": ["--ioengine=psync", "--direct=0"],
    "libaio": ["--ioengine=libaio", "--iodepth=16"],
    "libaio-buffered": ["--ioengine=libaio", "--iodepth=4", "--direct=0"],
    # Enough calls that a control block is used again before the kernel is done with it.
    "libaio-own-reaping": [
        "--ioengine=libaio",
        "--iodepth=2",
        "--loops=8",
        "--userspace_reap",
        "--iodepth_batch_complete_min=0",
    ],
    "io_uring": ["--ioengine=io_uring", "--iodepth=16"],
    "io_uring-registered": ["--ioengine=io_uring", "--iodepth=8", "--registerfiles", "--fixedbufs"],
}

STRACED = {
    "open": "openat",
    "read": "read pread64",
    "write": "write pwrite64",
    "close": "close",
    "stat": "newfstatat fstat lstat stat statx",
    "access": "access faccessat faccessat2 chdir",
    "mkdir": "mkdir",
    "rename": "rename",
    "delete": "unlink",
    "readdir": "getdents64",
    "readlink": "readlink",
    "mmap": "mmap",
}


def fio(folder, directory, *words):
    job = ["--name=job", f"--directory={directory}", "--size=8M", "--direct=1", "--group_reporting"]
    return ["fio", *job, "--output-format=json", f"--output={folder}/fio", *words]


@pytest.mark.parametrize("engine", ENGINES)
def test_counts_and_bytes_equal_fios(disk, folder, engine):
    command = fio(folder, disk, "--rw=randrw", "--numjobs=2", "--bsrange=4k-16k", *ENGINES[engine])
    run([*command, "--create_only=1"])
    report = traced(folder, disk, *command)
    job = json.loads((folder / "fio").read_text())["jobs"][0]
    for name in ("read", "write"):
        op = ops_of(report)[name]
        made = job[name]["clat_ns"]["N"], job[name]["io_bytes"]
        assert (op["count"], op["bytes"]) == made
    assert report["probes"]["lost_events"] == 0
    assert {f"{disk}/job.0.0", f"{disk}/job.1.0"} <= groups_of(report, "files").keys()
    assert_parts_add_up(report)


def count_straced(log, top):
    """The calls whose first file, with the working directory that strace shows, lies in `top`."""
    kinds = {call: op for op, calls in STRACED.items() for call in calls.split()}
    counts = Counter()
    for line in log.splitlines():
        name, _, arguments = line.partition("(")
        first = re.search(r'(?:<(/[^>]*)>(?:, "([^"]*)")?|^"([^"]*)")', arguments.split(") = ")[0])
        if name not in kinds or not first:
            continue
        by_path = name.endswith(("at", "at2", "statx")) and name != "fstat"
        path = os.path.join(first[1] or top, first[3] or (first[2] if by_path else "") or "")
        if f"{path}/".startswith(f"{top}/"):
            op = "create" if "O_CREAT" in line and name == "openat" else kinds[name]
            counts[op, "count"] += 1
            counts[op, "errors"] += bool(re.search(r"\) += -1 ", line))
    return counts


def test_counts_equal_straces_for_a_git_checkout(disk, folder):
    work = disk / "work"
    run(["cp", "-r", REPOSITORY / "src", work])
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    steps = ("init -q", "add .", "commit -qm all", "tag all", "rm -rq .", "commit -qm none")
    for step in steps:
        run([*git, "-C", work, *step.split()])
    strace = ["strace", "-ff", "-y", "-s", "999", "-o", folder / "log"]
    command = [*strace, "git", "-C", work, "checkout", "-q", "all"]
    report = traced(folder, disk, *command)
    expected = count_straced("".join(log.read_text() for log in folder.glob("log.*")), str(disk))
    seen = Counter({(op, key): ops_of(report)[op][key] for op, key in expected})
    assert expected["create", "count"] > 100
    assert expected["stat", "errors"] > 100
    assert seen == expected


def test_paths_are_placed_however_they_are_written(memory, folder):
    (memory / "in/mounted").mkdir(parents=True)
    (folder / "link").symlink_to(memory)
    (folder / "memory2").mkdir()
    script = f"""
import os
def tried(call, *arguments):
    try: call(*arguments)
    except OSError: pass
os.chdir("{folder}")
for path in ("{memory}/no", "memory/no", "./memory/no", "../{folder.name}/memory/no"):
    tried(os.rmdir, path)
for path in ("{folder}/memory2/no", "memory2/no", "no", "{memory}/in/mounted/no"):
    tried(os.unlink, path)
os.stat("link/in")
os.close(os.open("link/in", os.O_RDONLY))
os.chdir("memory/in")
for path in ("no", "../no"):
    tried(os.rmdir, path)
for path in ("../../no", "mounted/no", "/no"):
    tried(os.unlink, path)
"""
    run(["mount", "-t", "tmpfs", "none", memory / "in/mounted"])
    report = traced(folder, memory, sys.executable, "-Ic", script)
    assert (count_of(report, "rmdir"), ops_of(report)["rmdir"]["errors"]) == (6, 6)
    assert [count_of(report, op) for op in ("delete", "stat", "open", "close")] == [0, 1, 1, 1]
    assert groups_of(report, "files")[f"{memory}/no"]["count"] == 5


def test_only_page_faults_that_wait_are_counted(disk, folder):
    script = f"""
import mmap, os
with open("{disk}/mapped", "w+b") as file:
    file.write(os.urandom(200 << 12)); file.flush(); os.fsync(file)
    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    for cached in (False, True):
        with mmap.mmap(file.fileno(), 0) as pages:
            pages.madvise(mmap.MADV_RANDOM)
            pages[::4096]
"""
    report = traced(folder, disk, sys.executable, "-Ic", script)
    assert 0 < count_of(report, "fault") <= 200
    with timing():  # a disk that answers before the thread sleeps spares a fault its wait
        assert count_of(report, "fault") >= 20
    assert ops_of(report)["fault"]["split_us"]["disk"] > 0
    assert groups_of(report, "files")[f"{disk}/mapped"]["count"] > count_of(report, "fault")


@pytest.mark.parametrize("engine", ["psync", "libaio", "io_uring", "mmap"])
def test_a_slow_osd_is_blamed_whatever_the_engine(labs, folder, awake, engine):
    lab = labs.get("cephfs")
    depth = ["--iodepth=4"] if engine in ("libaio", "io_uring") else []
    words = [f"--ioengine={engine}", "--rw=randread", "--number_ios=40", "--size=1M", *depth]
    command = fio(folder, lab.mount, *words, *(["--direct=0"] if engine == "mmap" else []))
    run(fio(folder, lab.mount, "--rw=write", "--size=1M", "--bs=1M"))  # past the client's cache
    lab.set_faults(data=20)
    report = traced(folder, lab.mount, *command, prefix=lab.network.inside("wire", []))
    op = ops_of(report)["fault" if engine == "mmap" else "read"]
    assert op["latency_us"]["max"] > 20_000
    with timing():
        assert share(op, "data") > 0.8
    assert (report["via"], op["split_us"]["layer"]) == ("direct", 0)


def test_libaio_is_timed_to_completion_however_late_it_is_reaped(disk, folder):
    script = f"""
import ctypes, mmap, os, struct, time
aio = ctypes.CDLL("libaio.so.1" if os.path.exists("/usr/share/doc/libaio1") else "libaio.so.1t64")
fd = os.open("{disk}/f", os.O_CREAT | os.O_WRONLY | os.O_DIRECT)
context, page = ctypes.c_ulong(), mmap.mmap(-1, 4096)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
block = ctypes.create_string_buffer(struct.pack("16xHhIQQq16x", 1, 0, fd, address, 4096, 0))
assert aio.io_setup(1, ctypes.byref(context)) == 0
assert aio.io_submit(context, 1, ctypes.byref(ctypes.pointer(block))) == 1
time.sleep(1)
assert aio.io_getevents(context, 1, 1, ctypes.create_string_buffer(32), None) == 1
"""
    write = ops_of(traced(folder, disk, sys.executable, "-Ic", script))["write"]
    assert (write["count"], write["bytes"]) == (1, 4096)
    with timing():
        assert write["latency_us"]["max"] < 900_000


def test_a_million_quick_calls_are_all_counted(memory, folder):
    report = traced(folder, memory, BENCH_OPS, memory, "2", "cached-read=500000", "mkdir=20000")
    assert (count_of(report, "read"), count_of(report, "mkdir")) == (1_000_000, 40_002)
    assert report["probes"]["lost_events"] == 0
    total = sum(op["count"] for op in ops_of(report).values())
    for kind in ("processes", "cgroups", "directories", "files", "intervals"):
        assert sum(group["count"] for group in report[kind]) == total
    assert report["files"][-1]["name"] == "(others)"
    # Its first calls can go to the others, before it is known to be among the busiest.
    assert 500_000 <= groups_of(report, "files")[f"{memory}/t1/large"]["count"] <= 500_002
    assert_parts_add_up(report)


def test_events_that_find_no_room_are_counted_and_shown(memory):
    with Trace(memory, "--path", memory) as trace:
        trace.process.send_signal(signal.SIGSTOP)
        run_ops(memory, 1, {"cached-read": 400_000})
        trace.process.send_signal(signal.SIGCONT)
    lost = trace.report["probes"]["lost_events"]
    assert count_of(trace.report, "read") < 400_000 <= count_of(trace.report, "read") + lost
    assert "lost-events" in findings_of(trace.report)


def test_no_probe_outlives_kill_9(memory):
    before = probe_ids()
    trace = Trace(memory).__enter__()
    assert probe_ids() - before
    trace.process.kill()
    trace.process.communicate()
    wait_for("the probes to go", lambda: probe_ids() <= before, 10)


@pytest.mark.parametrize("probe", ["aio", "io_uring", "faults", "sched", "block"])
def test_a_missing_probe_costs_only_its_detail(disk, folder, probe):
    report = traced(folder, disk, BENCH_OPS, disk, "1", "create=50", words=("--skip-probe", probe))
    assert (count_of(report, "create"), count_of(report, "write")) == (50, 50)
    assert probe in report["probes"]["missing"]
    words = {"block": "disk requests"}.get(probe, probe)
    assert words in findings_of(report)["probes-missing"]["text"]


def test_it_keeps_no_mount_busy_and_ends_with_it(folder):
    (folder / "m").mkdir()
    run(["mount", "-t", "tmpfs", "none", folder / "m"])
    with Trace(folder / "m") as trace:
        run(["umount", folder / "m"])
        trace.process.wait(10)
    assert "unmounted" in trace.report["incomplete"]


def test_a_hung_mount_can_be_traced(labs, folder):
    lab = labs.get("moosefs")
    with stopped(lab.pid("mnt")):
        output = run(fsprism_in(lab, "trace", lab.mount, "--duration", "100ms"), timeout=10)
    assert "MooseFS" in output


def test_its_recording_gives_the_same_report(disk, folder):
    words = ("--record", folder / "r", "--op", "create,write")
    live = traced(folder, disk, BENCH_OPS, disk, "2", "create=500", words=words)
    assert report_of("report", folder / "r") == live
    assert f"{disk}/t1" in fsprism("report", folder / "r", "--by", "directory").stdout


def test_the_commands_status_and_output_are_its_own(memory):
    done = fsprism("trace", memory, "--", "sh", "-c", "echo own; exit 7", status=7)
    assert done.stdout == "own\n"
    assert "No file operations" in done.stderr


def test_without_root_it_says_what_to_do(memory, user):
    done = subprocess.run(
        [*user, "-", "trace", memory, "--duration", "1"], capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "sudo" in done.stderr
