"""Every operation of the backing filesystem works through the layer, and gives the same result."""

import os
import stat
import subprocess

import pytest

import differential
from support import Mount, elsewhere, long


@pytest.mark.parametrize("seed", [0, long(1), long(2)])
@pytest.mark.parametrize("limit", [100, 4096], ids=["few-descriptors", "many"])
def test_random_operations_match_a_plain_directory(folder, source, point, passthrough, seed, limit):
    (folder / "plain").mkdir()
    (folder / "plain").chmod(0o777)
    with Mount(source, point, *passthrough, prefix=["prlimit", f"--nofile={limit}:{limit}"]):
        succeeded = elsewhere(
            lambda: differential.compare(folder / "plain", point, source, seed, 6000)
        )
    assert len(succeeded) >= 35


def test_holes(layer):
    with open(layer.point / "f", "wb", 0) as file:
        os.pwrite(file.fileno(), bytes([1]) * 4096, 1 << 20)
        assert os.lseek(file.fileno(), 0, os.SEEK_DATA) == 1 << 20
        assert os.lseek(file.fileno(), 0, os.SEEK_HOLE) == 0
    subprocess.run(
        ["fallocate", "--punch-hole", "-o", "1M", "-l", "4096", layer.point / "f"], check=True
    )
    assert (layer.source / "f").stat().st_blocks == 0


def test_statx_and_statfs(layer):
    (layer.source / "f").write_text("x")
    shown = [
        subprocess.check_output(["stat", "-c", "%w %i %b %o %y %z", root / "f"])
        for root in (layer.point, layer.source)
    ]
    assert shown[0] == shown[1]
    ours, theirs = os.statvfs(layer.point), os.statvfs(layer.source)
    assert (ours.f_blocks, ours.f_frsize, ours.f_namemax) == (theirs.f_blocks, theirs.f_frsize, 255)


def test_special_files(layer):
    os.mknod(layer.point / "null", stat.S_IFCHR | 0o666, os.makedev(1, 3))
    os.mkfifo(layer.point / "fifo")
    assert (layer.source / "null").stat().st_rdev == os.makedev(1, 3)
    fd = os.open(layer.point / "fifo", os.O_RDWR)
    os.write(fd, b"through")
    assert os.read(fd, 99) == b"through"
    os.close(fd)


def test_a_program_built_there_runs(layer):
    (layer.point / "main.c").write_text("int main(void) { return 42; }")
    subprocess.run(["cc", "main.c"], cwd=layer.point, check=True)
    assert subprocess.call([layer.point / "a.out"]) == 42


def test_fsync_reaches_files_and_folders(source, point, folder, passthrough):
    trace = ["strace", "-D", "-f", "-y", "-e", "trace=fsync,fdatasync", "-o", folder / "trace"]
    with Mount(source, point, *passthrough, prefix=trace):
        (point / "f").write_text("x")
        subprocess.run(["sync", point, point / "f"], check=True)
        subprocess.run(["sync", "--data", point / "f"], check=True)
    calls = [line.split()[1] for line in (folder / "trace").open() if "sync(" in line]
    assert [(call.partition("(")[0], call.partition("<")[2]) for call in calls] == [
        ("fsync", f"{source}>)"),
        ("fsync", f"{source}/f>)"),
        ("fdatasync", f"{source}/f>)"),
    ]


def test_fio_verifies_what_it_wrote(layer):
    jobs = [
        "--name=a",
        "--ioengine=psync",
        "--name=b",
        "--ioengine=mmap",
        "--name=c",
        "--ioengine=libaio",
        "--direct=1",
        "--iodepth=8",
        "--name=d",
        "--ioengine=io_uring",
        "--direct=1",
        "--iodepth=8",
    ]
    common = [
        "--size=4M",
        "--rw=randwrite",
        "--bsrange=4k-64k",
        "--verify=crc32c",
        "--verify_fatal=1",
    ]
    output = subprocess.check_output(["fio", *common, *jobs], cwd=layer.point, text=True)
    assert output.count("err= 0") == 4
