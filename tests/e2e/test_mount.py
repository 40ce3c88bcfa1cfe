"""Mounting and unmounting, and what the daemon does when things around it fail."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from fsbench.common import FSPRISM, mounted_filesystem
from fsbench.layers import Mounted
from fslab.system import mounts_under, wait_for
from support import NOBODY, Child, Mount, findings_of, fsprism, ops_of, report_of
from timing import timing


def finished(recording):
    return report_of("report", recording)["incomplete"] is None


def test_a_daemon_in_place_whose_recording_can_be_read_while_it_runs(source, folder):
    recording = folder / "recording"
    fsprism("mount", source, "-o", f"record={recording}")
    try:
        for number in range(10):
            (source / f"f{number}").touch()
        wait_for("the recording", lambda: "create" in ops_of(report_of("report", recording)), 10)
        assert (
            "still being written"
            in findings_of(report_of("report", recording))["incomplete"]["text"]
        )
    finally:
        subprocess.run(["umount", source], check=True)
    wait_for("the daemon to finish", lambda: finished(recording), 10)
    assert ops_of(report_of("report", recording))["create"]["count"] == 10


def test_mount_8_and_fstab(source, point, folder):
    (source / "f").write_text("below")
    (folder / "fstab").write_text(
        f"{source} {point} fuse.fsprism ro,nofail,_netdev,x-systemd.automount,cache=1 0 0\n"
    )
    # mount(8) gives its helper no PATH, so the program is put where an installation has it.
    script = f"""
        mount -t tmpfs none /usr/local/bin; ln -s {FSPRISM} /usr/local/bin/fsprism
        mount -t fuse.fsprism {source} {point}; cat {point}/f; umount {point}
        mount --fstab {folder}/fstab {point}; cat {point}/f; findmnt -no FSTYPE,SOURCE {point}
        touch {point}/g 2>&1 || umount {point}
    """
    output = subprocess.check_output(["unshare", "--mount", "sh", "-ec", script], text=True)
    assert output.startswith(f"belowbelowfuse.fsprism {source}\n")
    assert "Read-only file system" in output


def test_an_ordinary_user_mounts_through_fusermount(source, user, folder):
    os.chown(source, NOBODY, NOBODY)
    script = f"""
        {folder}/fsprism mount {source} --record {source}/recording
        echo hello > {source}/f; findmnt -no FSTYPE {source}; fusermount3 -u {source}
    """
    as_user = [word.replace(f'{folder}/fsprism "$@"', 'sh -ec "$1"') for word in user]
    assert subprocess.check_output([*as_user, "-", script], text=True) == "fuse.fsprism\n"
    wait_for("the daemon to finish", lambda: finished(source / "recording"), 10)
    assert ops_of(report_of("report", source / "recording"))["write"]["bytes"] == 6


def test_caching_is_opt_in_and_reported(source, point):
    (source / "f").write_text("1")
    with Mount(source, point, "-o", "cache=60") as layer:
        (point / "f").stat()
        (source / "f").write_text("12")
        assert (point / "f").stat().st_size == 1
    assert "60.0s" in findings_of(layer.report)["layer-cache"]["text"]


def test_a_kill_loses_no_acknowledged_write_and_uncovers_the_source(source, folder, passthrough):
    def write_until_it_fails():
        fd, count = os.open(source / "log", os.O_CREAT | os.O_WRONLY), 0
        try:
            while True:
                count += os.write(fd, b"x" * 100)
                os.fstat(fd)
        except OSError:
            return count

    with Mount(source, source, *passthrough, "--record", folder / "recording") as layer:
        writer = Child(write_until_it_fails)
        time.sleep(1.5)
        layer.daemon.kill()
        layer.daemon.communicate()
    acknowledged = writer.result()
    wait_for("the source to be uncovered", lambda: not mounts_under(source), 10)
    assert acknowledged > 0
    assert (source / "log").read_bytes()[:acknowledged] == b"x" * acknowledged
    assert ops_of(report_of("report", folder / "recording"))["write"]["count"] > 0


def test_a_full_disk_stops_the_recording_and_nothing_else(source, point, folder):
    with mounted_filesystem("-t", "tmpfs", "-o", "size=4k", "none", folder / "tiny") as tiny:
        with Mount(source, point, "--record", tiny / "recording") as layer:
            while (tiny / "recording").stat().st_size < 4096:
                (point / "f").write_text("on and on")
            (point / "f").write_text("still served")
            layer.daemon.terminate()
            messages = layer.daemon.communicate()[1]
        assert b"the recording has stopped: No space left" in messages
        assert ops_of(report_of("report", tiny / "recording"))["write"]["count"] > 0
    assert (source / "f").read_text() == "still served"


def test_a_hung_backing_server_blocks_only_its_own_requests(source, point, folder):
    for path in (source / "hung", folder / "behind"):
        path.mkdir()
    server = subprocess.Popen(["bindfs", "-f", folder / "behind", source / "hung"])
    try:
        wait_for("bindfs", lambda: mounts_under(source))
        with Mount(source, point):
            server.send_signal(signal.SIGSTOP)
            stuck = [Child((point / f"hung/f{number}").exists) for number in range(30)]
            time.sleep(0.3)
            for number in range(100):
                (point / f"f{number}").write_text("served")
            assert all(os.waitpid(child.pid, os.WNOHANG) == (0, 0) for child in stuck)
            server.send_signal(signal.SIGCONT)
            assert not any(child.result() for child in stuck)
    finally:
        server.send_signal(signal.SIGCONT)
        server.terminate()
        server.wait()


def test_an_idle_mount_uses_no_cpu(source, point):
    with Mount(source, point) as layer:
        (point / "f").write_text("x")
        time.sleep(1.5)
        daemon = Mounted(point, layer.daemon.pid)
        before = daemon.cpu_seconds()
        time.sleep(3)
        spent = daemon.cpu_seconds() - before
    with timing():
        assert spent < 0.015


def memory_of(pid):
    time.sleep(2)  # at rest, it gives back the buffers of a burst
    return int(Path(f"/proc/{pid}/status").read_text().partition("RssAnon:")[2].split()[0]) * 1024


@pytest.mark.long
def test_cached_inodes_are_small_and_are_given_back(point, folder):
    count = int(os.environ.get("FSPRISM_TEST_FILES", 100_000))
    with mounted_filesystem("-t", "ramfs", "none", folder / "no-file-handles") as source:
        for number in range(count):
            if number % 1000 == 0:
                (source / f"d{number // 1000}").mkdir()
            os.mknod(source / f"d{number // 1000}/file-{number:07}")
        with Mount(source, point, prefix=["prlimit", "--nofile=1024:1024"]) as layer:
            for _ in range(70_000):  # until the split's own buffers have their full size
                point.stat()
            before = memory_of(layer.daemon.pid)
            assert (
                subprocess.check_output(["find", point, "-size", "0", "-type", "f"]).count(b"\n")
                == count
            )
            grown = memory_of(layer.daemon.pid) - before
            assert grown / count < 300
            remount = ["mount", "--internal-only", "-o", "remount,ro", point]
            subprocess.run(remount, check=True)  # drops the kernel's unused names
            wait_for("the memory", lambda: memory_of(layer.daemon.pid) - before < grown / 5, 10)
            print(f"{grown / count:.0f} bytes for each of {count} inodes")


def test_a_copy_of_the_mount_is_served_until_its_namespace_ends(source, point):
    (source / "file").write_text("kept")
    container = ["unshare", "--mount", "sh", "-c", f"echo; read line; cat {point}/file"]
    with Mount(source, point) as layer:
        with subprocess.Popen(container, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as copy:
            copy.stdout.readline()
            layer.daemon.terminate()
            assert any(b"a container has a copy" in line for line in layer.daemon.stderr)
            assert copy.communicate(b"\n")[0] == b"kept"
        layer.daemon.communicate(timeout=30)
    assert layer.daemon.returncode == 0
