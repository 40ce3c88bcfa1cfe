"""Nothing that only measures may take the filesystem down, stall it, or spoil the report."""

import fcntl
import json
import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from fsbench.common import FSPRISM, run_ops
from fsbench.tracers import Trace, descendant_named, thread_names
from fslab.system import birth, run, wait_for
from support import (
    NOBODY,
    Child,
    Mount,
    checked,
    count_of,
    findings_of,
    fsprism,
    libc,
    long,
    report_of,
)

NO_CORE = ("prlimit", "--core=0")
MIX = {"create": 50, "stat": 50, "open+read": 50, "delete": 50}
FOLDERS = {"mkdir": 20, "rmdir": 20}
ALL_THREADS = 0x40000000  # __WALL
PTRACE_SEIZE, PTRACE_INTERRUPT = 0x4206, 0x4207


def measurer_of(process):
    return descendant_named(process.pid, "fsprism-measure")


def links_of(pid):
    """How many probes the process keeps attached."""
    count = 0
    for fd in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            count += "bpf_link" in os.readlink(fd)
    return count


def await_message(process, words):
    """The test's timeout ends the wait."""
    seen = b""
    while words.encode() not in seen:
        more = os.read(process.stderr.fileno(), 4096)
        assert more, seen
        seen += more
    return seen.decode()


def ending_of(process):
    output, messages = process.communicate(timeout=60)
    return process.returncode, json.loads(output)["runs"][0] if output else None, messages.decode()


def crash(layer, how=signal.SIGKILL):
    os.kill(measurer_of(layer.daemon), how)
    return await_message(layer.daemon, "goes on unmeasured")


@pytest.mark.parametrize(
    ("how", "ending"),
    [(signal.SIGSEGV, "signal"), (signal.SIGKILL, "umount"), long(signal.SIGABRT, "signal")],
)
def test_a_mount_outlives_its_measuring_process(source, point, folder, how, ending):
    def append_until_told():
        with open(point / "log", "wb", buffering=0) as log:
            while not (point / "enough").exists():
                log.write(b"x")
            return log.tell()

    with Mount(source, point, "--record", folder / "recording", prefix=NO_CORE) as layer:
        writer = Child(append_until_told)
        wait_for("the writer", (source / "log").exists)
        assert f"died of signal {how.value}" in crash(layer, how)
        assert links_of(layer.daemon.pid) == 0
        run_ops(point, 4, MIX)
        (point / "enough").touch()
        assert writer.result() == len((source / "log").read_bytes())
        layer.daemon.terminate() if ending == "signal" else run(["umount", point])
        status, report, messages = ending_of(layer.daemon)
    assert (status, report, layer.is_mounted()) == (1, None, False)
    assert "there is no report" in messages
    assert "cut short" in report_of("report", folder / "recording")["incomplete"]


def test_a_trace_can_take_over_from_a_dead_measuring_process(source, point):
    with Mount(source, point) as layer:
        assert "`fsprism trace` can still attach" in crash(layer)
        with Trace(point) as trace:
            run_ops(point, 1, FOLDERS)
        assert "measured no more" in fsprism("report", point, status=2).stderr
        layer.daemon.terminate()
        ending_of(layer.daemon)
    assert (trace.report["via"], count_of(trace.report, "rmdir")) == ("layer", 20)
    assert trace.report["phases"][0]["ops"]["rmdir"]["split_us"]["layer"] > 0


def test_a_hint_from_dead_probes_lends_no_rights(source, point):
    """A read leaves its hint unused. The next lookup must not take it for the caller's groups."""
    group = 4242
    (source / "f").write_text("secret")
    os.chown(source, 0, group)
    source.chmod(0o750)

    def become(groups):
        os.seteuid(0)
        os.setgroups(groups)
        os.setegid(NOBODY)
        os.seteuid(NOBODY)

    def read_and_leave_the_group():
        become([group])
        fd = os.open(point / "f", os.O_RDONLY)
        for _ in range(50):  # until each of the layer's threads knows these credentials
            (point / "f").stat()
        os.pread(fd, 6, 0)
        os.seteuid(0)
        crash(layer)
        become([])
        with pytest.raises(PermissionError):
            os.open(point / "f", os.O_PATH)

    with Mount(source, point, "--passthrough", "never") as layer:
        assert links_of(layer.daemon.pid) > 0
        Child(read_and_leave_the_group).result()
        layer.daemon.terminate()
        ending_of(layer.daemon)


def test_a_stopped_measuring_process_costs_events_and_nothing_else(source, point):
    calls = 70_000  # with no probes each is two spans, and so they overfill the ring
    with Mount(source, point, "--no-probes") as layer:
        os.kill(measurer_of(layer.daemon), signal.SIGSTOP)
        for _ in range(calls):
            os.statvfs(point)
        await_message(layer.daemon, "has not answered")
    counted, lost = count_of(layer.report, "statfs"), layer.report["probes"]["lost_events"]
    assert 0 < counted < calls
    assert 2 * counted + lost == pytest.approx(2 * calls, abs=10)  # mounting makes a few requests
    assert "CPU" not in findings_of(layer.report)["lost-events"]["advice"]


@pytest.mark.long
def test_a_measuring_process_that_cannot_be_continued_is_given_up(source, point):
    with Mount(source, point) as layer:
        measurer = measurer_of(layer.daemon)
        threads = sorted(map(int, os.listdir(f"/proc/{measurer}/task")), key=measurer.__eq__)
        for thread in threads:  # as a debugger does
            for request in PTRACE_SEIZE, PTRACE_INTERRUPT:
                checked(libc.ptrace(request, thread, 0, 0))
        run_ops(point, 4, MIX)
        layer.daemon.terminate()
        status, report, messages = ending_of(layer.daemon)
        for thread in threads:
            while not os.WIFSIGNALED(os.waitpid(thread, ALL_THREADS)[1]):
                continue
    assert (status, report, layer.is_mounted()) == (1, None, False)
    assert "does not answer, and is being killed; there is no report" in messages


@pytest.mark.parametrize(("how", "status"), [("KILL", 0), long("SEGV", 7), ("STOP", 7)])
def test_run_keeps_its_command_and_its_status(source, how, status):
    script = f"""
        echo before > f; kill -{how} "$(pgrep -P $PPID -x fsprism-measure)"; sleep 0.2
        echo after >> f; stat -f -c %t .; exit {status}
    """
    words = ("run", ".", "--details", "--", "sh", "-ec", script)
    done = fsprism(*words, status=status, cwd=source, prefix=NO_CORE)
    assert (done.stdout, (source / "f").read_text()) == ("65735546\n", "before\nafter\n")  # FUSE
    assert ("write " if how == "STOP" else "died of signal") in done.stderr


def test_the_measuring_process_reports_the_death_of_the_layer_and_leaves(source, folder):
    with Mount(source, source, "--record", folder / "recording") as layer:
        run_ops(source, 1, FOLDERS)
        measurer = measurer_of(layer.daemon)
        os.kill(measurer, signal.SIGSTOP)
        layer.daemon.kill()
        report = ending_of(layer.daemon)[1]
    wait_for("it to leave", lambda: not birth(measurer))
    wait_for("the source to be uncovered", lambda: not layer.is_mounted())
    for each in report, report_of("report", folder / "recording"):
        assert (count_of(each, "rmdir"), "layer died" in each["incomplete"]) == (20, True)


@pytest.mark.parametrize("megabytes", [100, long(60), long(200)])
def test_the_layer_serves_under_a_limit_on_address_space(source, point, megabytes):
    limit = ("prlimit", "--core=0", f"--as={megabytes * 10**6}")
    command = [*limit, FSPRISM, "mount", "-f", "--format", "json", source, point]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as daemon:
        try:
            wait_for("the layer", lambda: "fsprism-watch" in thread_names(daemon.pid))
            run_ops(point, 32, MIX)
            (point / "f").write_text("served")
            assert os.path.ismount(point)
        finally:
            daemon.terminate()
        status, report, messages = ending_of(daemon)
    assert (source / "f").read_text() == "served"
    assert status == (0 if report else 1), messages
    assert report or "the measuring process" in messages


def test_a_limit_on_file_size_does_not_stop_the_measuring(source):
    limit = ("prlimit", "--fsize=100000")
    done = fsprism("run", source, "--format", "json", "--", "mkdir", source / "d", prefix=limit)
    assert count_of(json.loads(done.stderr)["runs"][0], "mkdir") == 1


@contextmanager
def frozen(filesystem):
    run(["fsfreeze", "--freeze", filesystem])
    try:
        yield
    finally:
        run(["fsfreeze", "--unfreeze", filesystem])


@contextmanager
def started(*words, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with subprocess.Popen([FSPRISM, *words, "--format", "json"], **options) as process:
        try:
            wait_for("the probes", lambda: "fsprism-split" in thread_names(process.pid))
            yield process
        finally:
            process.kill()


@pytest.mark.alone
@pytest.mark.parametrize("command", [("trace",), long(("mount", "-f"))], ids=["trace", "mount"])
def test_a_frozen_recording_disk_loses_nothing_and_holds_nothing_up(memory, disk, command):
    recording, rounds, reads = disk / "recording", 10, 25_000  # more than the probes' buffer holds
    with started(*command, memory, "--record", recording, "--events") as process:
        writer = descendant_named(process.pid, "fsprism-record")
        with frozen(disk):
            for number in range(rounds):
                (memory / str(number)).mkdir()
                run_ops(memory / str(number), 1, {"cached-read": reads})
                time.sleep(0.2)
            await_message(process, "up to 64 MiB of it waits in memory")
            process.terminate()
            status, report, messages = ending_of(process)
    assert (count_of(report, "read"), report["probes"]["lost_events"]) == (rounds * reads, 0)
    assert (status, "not whole yet" in messages, f"process {writer} " in messages) == (
        1,
        True,
        True,
    )
    wait_for("the writer", lambda: not birth(writer))
    assert report_of("report", recording) == report


@pytest.mark.long
def test_a_recording_catches_up_when_its_disk_thaws(source, point, disk):
    with Mount(source, point, "--record", disk / "recording") as layer:
        with frozen(disk):
            run_ops(point, 1, MIX)
            await_message(layer.daemon, "nothing could be written")
        await_message(layer.daemon, "has caught up")
    assert report_of("report", disk / "recording") == layer.report


@pytest.mark.long
def test_a_command_runs_though_the_recording_cannot_even_be_made(source, disk):
    with frozen(disk):
        words = (FSPRISM, "run", source, "--record", disk / "r", "--", "mkdir", source / "d")
        process = subprocess.Popen(words, stderr=subprocess.PIPE)
        measurer = int(await_message(process, "is not measured").split("process ")[1].split()[0])
        assert (process.wait(30), (source / "d").is_dir()) == (0, True)
    process.communicate()
    wait_for("it to leave", lambda: not birth(measurer))


def test_a_killed_writer_stops_the_recording_and_nothing_else(memory, folder):
    with started("trace", memory, "--record", folder / "recording") as trace:
        os.kill(descendant_named(trace.pid, "fsprism-record"), signal.SIGKILL)
        run_ops(memory, 1, FOLDERS)
        trace.terminate()
        status, report, messages = ending_of(trace)
    assert (status, count_of(report, "rmdir")) == (1, 20)
    assert "is not whole: the process that wrote it was killed" in messages


def test_a_trace_does_not_count_the_writing_of_its_own_recording(memory):
    with Trace(memory, "--record", memory / "recording") as trace:
        run_ops(memory, 1, FOLDERS)
    assert [process["name"] for process in trace.report["processes"]] == ["bench-ops"]


@contextmanager
def full_pipe():
    """The writing end of a pipe that nobody reads."""
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)))
    with open(reader), open(writer, "w") as end:
        yield end


def test_a_listing_that_nobody_reads_costs_only_its_lines(memory, folder):
    words = ("trace", memory, "--slower", "0", "--output", folder / "report")
    with full_pipe() as pipe, started(*words, stdout=pipe) as trace:
        run_ops(memory, 1, {"cached-read": 30_000})
        trace.terminate()
        status, _, messages = ending_of(trace)
    report = json.loads((folder / "report").read_text())["runs"][0]
    calls = sum(op["count"] for op in report["phases"][0]["ops"].values())
    assert (status, count_of(report, "read"), report["probes"]["lost_events"]) == (0, 30_000, 0)
    assert f" {calls} slow calls were not listed" in messages


def test_a_log_that_nobody_reads_holds_up_neither_the_mount_nor_its_end(source, point):
    with full_pipe() as pipe, started("mount", "-f", source, point, stderr=pipe) as daemon:
        os.kill(measurer_of(daemon), signal.SIGKILL)
        wait_for("the probes to go", lambda: not links_of(daemon.pid))
        run_ops(point, 1, MIX)
        daemon.terminate()
        assert daemon.wait(30) == 1
    assert not os.path.ismount(point)
