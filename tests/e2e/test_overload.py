"""Counts stay exact, and the split fair, when calls come faster than they can be divided.

A stopped trace stands in for a collector that has fallen behind.
"""

import subprocess
import sys

import pytest

from fsbench.common import BENCH_OPS, run_ops
from fsbench.tracers import Trace
from support import (
    assert_parts_add_up,
    count_of,
    findings_of,
    groups_of,
    ops_of,
    report_of,
    share,
    stopped,
)
from timing import timing

GROUPINGS = ("processes", "cgroups", "directories", "files", "intervals")
# Each name is new, so that the kernel's totals have no room for it.
FLOOD = """
import os, sys
for number in range(int(sys.argv[2])): os.access(f"{sys.argv[1]}/missing{number}", 0)
"""
SYNCS = """
import os, sys
file = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
for number in range(1500):
    os.pwrite(file, bytes(4096), 0)
    os.fdatasync(file)
"""


def python(script, *words):
    subprocess.run([sys.executable, "-Ic", script, *map(str, words)], check=True)


def assert_nothing_is_missing(report):
    assert report["probes"]["lost_events"] == 0
    total = sum(op["count"] for op in ops_of(report).values())
    for kind in GROUPINGS:
        assert sum(group["count"] for group in report[kind]) == total, kind
    assert_parts_add_up(report)


def test_six_busy_processes_have_every_call_counted(memory):
    for number in range(6):
        (memory / str(number)).mkdir()
    phases = ["create=20000", *3 * ["stat=20000"], "delete=20000"]
    with Trace(memory) as trace:
        loads = [
            subprocess.Popen([BENCH_OPS, memory / str(n), "1", *phases], stdout=subprocess.DEVNULL)
            for n in range(6)
        ]
        assert [load.wait() for load in loads] == 6 * [0]
    counts = [count_of(trace.report, op) for op in ("create", "write", "stat", "delete")]
    assert counts == [120_000, 120_000, 360_000, 120_000]
    assert ops_of(trace.report)["write"]["bytes"] == 120_000 * 4096
    assert_nothing_is_missing(trace.report)


def test_calls_that_need_no_split_lose_only_their_file_names(memory):
    with Trace(memory) as trace, stopped(trace.process.pid):
        python(FLOOD, memory, 400_000)
    access = ops_of(trace.report)["access"]
    assert (access["count"], access["errors_by_errno"]) == (400_000, {"ENOENT": 400_000})
    assert groups_of(trace.report, "processes").keys() <= {"python", "python3"}
    assert_nothing_is_missing(trace.report)


def test_more_processes_than_the_totals_have_room_for_are_counted_too(memory):
    script = """
import ctypes, os, sys
for number in range(12_000):
    ctypes.CDLL(None).prctl(15, b"name%d" % number)
    os.access(f"{sys.argv[1]}/missing", 0)
"""
    with Trace(memory) as trace, stopped(trace.process.pid):
        python(FLOOD, memory, 400_000)
        python(script, memory)
    assert count_of(trace.report, "access") == 412_000
    assert_nothing_is_missing(trace.report)


def test_the_calls_that_are_left_out_get_the_split_of_a_sample(disk, folder):
    with Trace(disk) as whole:
        python(SYNCS, disk / "file")
    with Trace(disk, "--record", folder / "r", "--capture") as trace, stopped(trace.process.pid):
        python(FLOOD, disk, 100_000)
        python(SYNCS, disk / "file")
    fsync = ops_of(trace.report)["fsync"]
    assert fsync["count"] == 1500 and 0.5 < fsync["left_out_share"] < 1
    assert_nothing_is_missing(trace.report)
    findings = findings_of(trace.report)
    assert "random sample" in findings["sampled"]["text"] and "sync-heavy" not in findings
    assert "sampled" not in findings_of(whole.report)
    for words in ([], ["--resplit"]):
        assert ops_of(report_of("report", folder / "r", *words)) == ops_of(trace.report)
    with timing():
        expected = share(ops_of(whole.report)["fsync"], "disk")
        assert share(fsync, "disk") == pytest.approx(expected, abs=0.2)


def test_a_long_call_is_never_left_out(memory):
    script = """
import fcntl, sys, threading
first, second = open(sys.argv[1], "w"), open(sys.argv[1], "w")
fcntl.flock(first, fcntl.LOCK_EX)
threading.Timer(0.3, first.close).start()
fcntl.flock(second, fcntl.LOCK_EX)
"""
    with Trace(memory) as trace, stopped(trace.process.pid):
        python(FLOOD, memory, 400_000)
        python(script, memory / "file")
    (slowest,) = (call for call in trace.report["slowest"] if call["op"] == "lock")
    assert slowest["path"] == f"{memory}/file"
    assert ops_of(trace.report)["lock"]["client_us"]["lock"] > 0


@pytest.mark.parametrize("engine", ["libaio", "io_uring"])
def test_asynchronous_calls_are_counted_too(memory, engine):
    (memory / "file").write_bytes(bytes(4 << 20))
    job = f"--name=a --ioengine={engine} --iodepth=8 --rw=read --bs=512 --size=4m --loops=40"
    with Trace(memory) as trace, stopped(trace.process.pid):
        subprocess.run(["fio", *job.split(), f"--filename={memory}/file"], check=True)
    read = ops_of(trace.report)["read"]
    assert (read["count"], read["bytes"]) == (40 * 8192, 40 << 22)
    assert read["left_out_share"] > 0
    assert_nothing_is_missing(trace.report)


def test_calls_that_wait_for_their_own_block_request_are_added_up_with_their_split(disk, folder):
    run_ops(disk, 1, {"direct-write-1m": 64})
    reports = []
    for words in (["--path", disk], []):  # the first has each call sent whole
        recording = folder / f"{len(words)}.fsprism"
        with Trace(disk, *words, "--record", recording, "--capture") as trace:
            run_ops(disk, 1, {"direct-read-4k": 10_000})
        read = ops_of(trace.report)["read"]
        assert (read["count"], read["bytes"]) == (10_000, 40_960_000)
        assert_nothing_is_missing(trace.report)
        reports.append((share(read, "disk"), read["local_share"], recording.stat().st_size))
    (whole, whole_local, whole_size), (added_up, local, size) = reports
    with timing():
        assert added_up == pytest.approx(whole, abs=0.15)
        assert local == pytest.approx(whole_local, abs=0.05)
        assert size < whole_size / 2
