"""fsprism bench on a host folder."""

import json
import os
import pty
import re
import signal
import subprocess

import pytest

from fsbench.common import FSPRISM, mounted_filesystem
from fslab.system import mounts_under, wait_for
from support import (
    assert_parts_add_up,
    findings_of,
    fsprism,
    ops_of,
    probe_ids,
    report_of,
    share,
)
from timing import timing

SMALL = ("--files", "50", "--file-size", "64k")


@pytest.fixture
def precious(source):
    """DIR holds a file of the user's, which must come through untouched, and alone."""
    file = source / "precious"
    file.write_text("mine")
    before, probes = file.stat(), probe_ids()
    yield source
    assert list(source.iterdir()) == [file]
    assert file.stat() == before
    assert not mounts_under(source)
    wait_for("the probes to go", lambda: probe_ids() <= probes, 10)


@pytest.mark.parametrize("via", ["layer", "direct"])
@pytest.mark.parametrize("depth", ["1", "8"])
def test_counts_equal_what_was_asked_for(precious, via, depth):
    words = ("--via", via, "--threads", "3", "--depth", depth, "--block-size", "16k")
    report = report_of("bench", precious, *SMALL, *words)
    counts = {p["name"]: {k: op["count"] for k, op in p["ops"].items()} for p in report["phases"]}
    assert counts == {
        "create": {"create": 150, "write": 600, "close": 150},
        "stat": {"stat": 150},
        "chmod": {"chmod": 150},
        "read": {"open": 150, "read": 600, "close": 150},
        "delete": {"delete": 150},
        "seq-write": {"create": 3, "write": 12, "fsync": 3, "close": 3},
        "seq-read": {"open": 3, "read": 12, "close": 3},
        "rand-write": {"open": 3, "write": 12, "fsync": 3, "close": 3},
        "rand-read": {"open": 3, "read": 12, "close": 3},
    }
    assert ops_of(report, "create")["write"]["bytes"] == 150 * 65536
    assert report["via"] == via
    assert report["probes"]["missing"] == []
    assert (ops_of(report, "stat")["stat"]["split_us"]["layer"] > 0) == (via == "layer")
    assert_parts_add_up(report)


def test_counts_equal_the_system_calls_made(source, folder):
    trace = ["strace", "-f", "-e", "trace=fchmodat,pread64", "-y", "-o", folder / "trace"]
    words = ("--via", "direct", "--phases", "chmod,rand-read", "--duration", "100ms")
    report = report_of("bench", source, "--file-size", "64k", *words, prefix=trace)
    made = [line for line in (folder / "trace").open() if str(source) in line]
    assert ops_of(report, "chmod")["chmod"]["count"] == sum("fchmodat(" in line for line in made)
    assert ops_of(report, "rand-read")["read"]["count"] == sum("pread64(" in line for line in made)


def assert_fsync_waits_for_the_disk(report):
    """A sleep or a block request that was missed would be one of the other two.

    Its share of the whole says less: on a quick disk, the waits for a CPU can be longer.
    """
    fsync = ops_of(report, "seq-write")["fsync"]
    assert fsync["split_us"]["disk"] > fsync["client_us"]["kernel"] + fsync["split_us"]["unknown"]


def test_direct_io_waits_for_the_disk_and_a_cached_stat_does_not(source, passthrough):
    report = report_of("bench", source, "--files", "2", "--file-size", "8M", *passthrough)
    with timing():
        assert share(ops_of(report, "seq-read")["read"], "disk") > 0.2
        assert ops_of(report, "rand-read")["read"]["local_share"] < 0.1
        assert_fsync_waits_for_the_disk(report)
    assert ops_of(report, "stat")["stat"]["split_us"]["disk"] == 0
    assert report["layer"]["kernel_passthrough"] == ("always" in passthrough)
    assert "direct-io-cached" not in findings_of(report)


def test_direct_io_from_memory_says_so(folder):
    with mounted_filesystem("-t", "tmpfs", "none", folder / "memory") as memory:
        report = report_of("bench", memory, "--workload", "direct", "--file-size", "1M")
    assert report["target"]["filesystem"] == "tmpfs"
    assert findings_of(report)["direct-io-cached"]["text"].startswith("100%")


def test_the_text_has_the_table_and_the_verdict(source):
    done = fsprism("bench", source, *SMALL)
    lines = done.stdout.splitlines()
    assert re.search(r"\n\n(No fault found|No cause|Cause: )", done.stdout) and len(lines) < 24
    assert re.search(
        r"^PHASE +RATE +OP .* WHERE THE TIME WENT\ncreate .* files/s", done.stdout, re.M
    )
    assert done.stderr == ""
    details = fsprism("bench", source, *SMALL, "--details").stdout
    assert re.search(r"^PHASE +OP +COUNT +P50 +P99 +MAX +MEAN +FSPRISM +CLIENT", details, re.M)
    assert re.search(r"^create +create +50 ", details, re.M)


def test_progress_is_shown_on_a_terminal(source):
    terminal, its_other_end = pty.openpty()
    words = ["bench", source, "--phases", "rand-read", "--file-size", "1M", "--duration", "400ms"]
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(
        [FSPRISM, *words],
        stderr=its_other_end,
        stdout=subprocess.DEVNULL,
        env=environment,
        check=True,
    )
    assert b"rand-read    [#" in os.read(terminal, 65536)


def test_what_is_not_measured_is_null(source):
    report = report_of("bench", source, *SMALL, "--no-probes")
    stat = ops_of(report, "stat")["stat"]
    assert [part for part, time in stat["split_us"].items() if time is not None] == [
        "layer",
        "unknown",
    ]
    assert stat["requests_per_op"] == {"metadata": None, "data": None}
    assert "syscalls" in report["probes"]["missing"]
    assert_parts_add_up(report)


def test_an_ordinary_user_gets_the_layer_and_is_told_the_rest(precious, user):
    report = report_of("bench", precious, *SMALL, prefix=user)
    assert report["via"] == "layer"
    assert not report["layer"]["kernel_passthrough"]
    assert ops_of(report, "read")["read"]["bytes"] == 50 * 65536
    assert "sudo" in findings_of(report)["probes-missing"]["advice"]


def test_without_fuse_it_goes_direct_and_says_why(precious, user, folder):
    (folder / "fuse").chmod(0o600)
    report = report_of("bench", precious, *SMALL, prefix=user)
    assert report["via"] == "direct"
    assert "/dev/fuse" in findings_of(report)["layer-missing"]["text"]
    assert "/dev/fuse" in fsprism("bench", precious, "--via", "layer", prefix=user, status=1).stderr


def test_it_works_inside_a_pid_namespace(source):
    inside = ["unshare", "--pid", "--fork", "--mount-proc"]
    report = report_of("bench", source, "--phases", "seq-write", "--file-size", "8M", prefix=inside)
    assert report["probes"]["missing"] == []
    with timing():
        assert_fsync_waits_for_the_disk(report)


def test_a_dry_run_touches_nothing(precious):
    before = precious.stat().st_mtime_ns
    assert (
        "needing up to 128 MiB" in fsprism("bench", precious, "--dry-run", "--threads", "2").stdout
    )
    assert precious.stat().st_mtime_ns == before


def test_a_missing_directory(folder):
    assert "does not exist; create it" in fsprism("bench", folder / "none", status=2).stderr


def test_a_read_only_directory(folder):
    with mounted_filesystem("-t", "tmpfs", "-o", "ro", "none", folder / "ro") as path:
        assert "read-only filesystem; remount" in fsprism("bench", path, status=2).stderr


def test_a_full_directory_is_refused_at_once(folder):
    with mounted_filesystem("-t", "tmpfs", "-o", "size=1M", "none", folder / "small") as path:
        assert "not enough space" in fsprism("bench", path, status=2).stderr
        assert not list(path.iterdir())


def test_running_out_of_space_keeps_the_results_and_cleans_up(folder):
    with mounted_filesystem("-t", "tmpfs", "-o", "nr_inodes=40", "none", folder / "few") as path:
        done = fsprism("bench", path, *SMALL, "--format", "json", status=1)
        assert not list(path.iterdir())
    report = json.loads(done.stdout)["runs"][0]
    assert "No space left on device; free some space" in done.stderr
    assert ops_of(report, "create")["create"]["errors"] == 1
    assert "incomplete" in findings_of(report)


def start_long_run(path):
    words = [
        "bench",
        path,
        "--files",
        "500000",
        "--file-size",
        "1",
        "--threads",
        "4",
        "--workload",
        "smallfile",
    ]
    process = subprocess.Popen(
        [FSPRISM, *words, "--duration", "20s"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    wait_for("files", lambda: any(path.glob("fsprism-*/t003/f0000100")))
    return process


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_leaves_nothing_behind(precious, number):
    process = start_long_run(precious)
    process.send_signal(number)
    output, messages = process.communicate(timeout=30)
    assert process.returncode == 1
    assert "interrupted; the test files are removed" in messages
    assert "These results are partial" in output


def test_a_kill_leaves_no_mount_and_no_stuck_thread(source):
    process = start_long_run(source)
    process.kill()
    # The pipes close, and the process can be reaped, only once every thread has ended.
    process.communicate(timeout=30)
    assert process.returncode == -signal.SIGKILL
    assert not mounts_under(source)
