"""The ways in which passthrough filesystems are known to go wrong, with and without passthrough."""

import ctypes
import errno
import mmap
import os
import re
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from fsbench.common import mounted_filesystem
from support import NOBODY, Mount, as_user, elsewhere, libc, ops_of, rename2

NOREPLACE, EXCHANGE = 1, 2


def test_far_more_files_than_descriptors(source, point, passthrough):
    for folder in range(300):
        (source / f"d{folder}").mkdir()
        for file in range(10):
            (source / f"d{folder}/f{file}").write_text(f"{folder} {file}")
    with Mount(source, point, *passthrough, prefix=["prlimit", "--nofile=128:128"]):
        first = os.open(point / "d0", os.O_PATH)
        assert sum(path.read_text().endswith("9") for path in point.glob("*/*")) == 300
        assert os.stat("f3", dir_fd=first).st_size == 3
        os.close(first)


def test_o_direct_reaches_the_backing_file(layer):
    block = mmap.mmap(-1, 1 << 20)
    block.write(data := os.urandom(len(block)))
    fd = os.open(layer.point / "f", os.O_CREAT | os.O_RDWR | os.O_DIRECT)
    assert os.pwritev(fd, [block], 0) == len(data)
    back = mmap.mmap(-1, 1 << 20)
    assert os.preadv(fd, [back], 0) == len(data)
    with pytest.raises(OSError, match="Invalid argument"):
        os.pwritev(fd, [block], 1)
    os.close(fd)
    assert back[:] == data
    cached = subprocess.check_output(["fincore", "-nbo", "RES", layer.source / "f"])
    assert int(cached) == 0


def test_a_disk_error_in_the_middle_of_a_mapped_file_is_not_its_end(disk, point, passthrough):
    (disk / "f").write_bytes(b"x" * (1 << 20))
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    extents = subprocess.check_output(["filefrag", "-v", "-b1", disk / "f"], text=True)
    start = int(re.search(r"^ +0:.*?: +(\d+)\.\.", extents, re.M)[1])
    device = subprocess.check_output(["findmnt", "-no", "SOURCE", disk], text=True).strip()
    with (disk / "f").open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        os.pread(file.fileno(), 8192, 0)
    os.truncate(disk.parent / "image", start + 8192)
    subprocess.run(["losetup", "--set-capacity", device], check=True)
    read = "import mmap; m = mmap.mmap(0, 0, prot=1); print(m[0], flush=True); print(m[8192])"
    with Mount(disk, point, *passthrough), (point / "f").open("rb") as file:
        done = subprocess.run([sys.executable, "-c", read], stdin=file, capture_output=True)
        size = subprocess.check_output(["stat", "--cached=always", "-c%s", "-"], stdin=file)
    assert (done.stdout, done.returncode, int(size)) == (b"120\n", -signal.SIGBUS, 1 << 20)


def test_racing_opens_in_different_modes(layer):
    path, failures = layer.point / "f", []
    path.write_bytes(bytes(8192))
    modes = [
        os.O_RDONLY,
        os.O_WRONLY,
        os.O_RDWR,
        os.O_RDWR | os.O_APPEND,
        os.O_RDONLY | os.O_DIRECT,
        os.O_RDWR | os.O_CREAT,
    ]

    def churn(flags):
        try:
            for _ in range(300):
                fd = os.open(path, flags)
                if flags == os.O_RDWR:
                    mmap.mmap(fd, 4096).close()
                os.close(fd)
        except OSError as error:
            failures.append(error)

    threads = [threading.Thread(target=churn, args=(flags,)) for flags in modes * 2]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert failures == []


def test_the_table_of_descriptors_does_not_grow_inside_a_call(layer):
    """The kernel would hold that call up for some 10 ms, and the source would get the blame."""

    def slots():
        return Path(f"/proc/{layer.daemon.pid}/status").read_text().split("FDSize:")[1].split()[0]

    before = slots()
    for number in range(600):
        (layer.point / str(number)).touch()
    assert len(os.listdir(f"/proc/{layer.daemon.pid}/fd")) > 600 and slots() == before


def test_a_source_on_overlayfs(folder, point, passthrough):
    for name in ("lower", "upper", "work"):
        (folder / name).mkdir()
    (folder / "lower/f").write_text("old")
    options = f"lowerdir={folder}/lower,upperdir={folder}/upper,workdir={folder}/work"
    with (
        mounted_filesystem("-t", "overlay", "-o", options, "none", folder / "merged") as merged,
        Mount(merged, point, *passthrough),
    ):
        with open(point / "f") as reader, open(point / "f", "a") as writer:
            assert reader.read() == "old"
            writer.write(" and new")
        assert (point / "f").read_text() == "old and new"
    assert (folder / "upper/f").read_text() == "old and new"


def test_append_beside_a_writer_on_the_backing_side(layer):
    with open(layer.point / "log", "ab", 0) as ours, open(layer.source / "log", "ab", 0) as theirs:
        for _ in range(100):
            ours.write(b"a")
            theirs.write(b"bb")
    assert (layer.point / "log").read_bytes() == b"abb" * 100


def test_a_mapping_of_an_appending_descriptor_writes_in_place(layer):
    (layer.source / "f").write_bytes(bytes(4096))
    with open(layer.point / "f", "a+b", 0) as file, mmap.mmap(file.fileno(), 4096) as shared:
        shared[:2] = b"hi"
        shared.flush()
        file.write(b"end")
    assert (layer.source / "f").read_bytes() == b"hi" + bytes(4094) + b"end"


def test_sqlite_in_wal_mode_from_two_processes(layer):
    def insert():
        database = sqlite3.connect(layer.point / "db", timeout=30, isolation_level=None)
        database.executescript(
            "pragma journal_mode=wal; pragma synchronous=off; create table if not exists t(x)"
        )
        for number in range(100):
            database.execute("insert into t values (?)", (number,))
        return database

    ours = insert()
    subprocess.run(["sqlite3", layer.point / "db", "insert into t select * from t"], check=True)
    assert ours.execute("select count(*) from t").fetchone() == (200,)
    assert ours.execute("pragma integrity_check").fetchone() == ("ok",)
    ours.close()


def test_default_acls_override_the_umask(layer):
    (layer.point / "d").mkdir()
    subprocess.run(["setfacl", "-d", "-m", "u::rwx,g::rwx,o::rx", layer.point / "d"], check=True)

    def make():
        os.umask(0o077)
        (layer.point / "d/f").touch()
        (layer.point / "plain").touch()

    elsewhere(make)
    assert stat.S_IMODE((layer.source / "d/f").stat().st_mode) == 0o664
    assert stat.S_IMODE((layer.source / "plain").stat().st_mode) == 0o600


def test_setgid_folders_pass_on_group_and_bit(layer):
    os.chown(layer.point, 0, 4321)
    layer.point.chmod(0o2777)
    as_user((layer.point / "d").mkdir)
    made = (layer.point / "d").stat()
    assert (made.st_uid, made.st_gid, made.st_mode & stat.S_ISGID) == (NOBODY, 4321, stat.S_ISGID)


def test_a_read_only_file_can_be_written_as_it_is_created(layer):
    def as_git_does():
        fd = os.open(layer.point / "object", os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o444)
        os.write(fd, b"contents")
        os.ftruncate(fd, 7)
        os.close(fd)

    as_user(as_git_does)
    assert (layer.source / "object").read_bytes() == b"content"


def test_an_unlinked_file_stays_usable_and_blocks_no_rmdir(layer):
    (layer.point / "d").mkdir()
    with open(layer.point / "d/f", "w+b", 0) as file:
        (layer.point / "d/f").unlink()
        (layer.point / "d").rmdir()
        file.write(b"still here")
        os.fchmod(file.fileno(), 0o600)
        assert os.pread(file.fileno(), 99, 0) == b"still here"
        assert os.fstat(file.fileno()).st_nlink == 0


def test_hard_links_agree(layer):
    (layer.point / "a").write_text("1")
    os.link(layer.point / "a", layer.point / "b")
    (layer.point / "b").write_text("12345")
    a, b = (layer.point / "a").stat(), (layer.point / "b").stat()
    assert (a.st_ino, a.st_size, a.st_nlink) == (b.st_ino, 5, 2)
    assert a.st_ino == (layer.source / "a").stat().st_ino


def test_large_folders_list_whole_and_can_be_sought(layer):
    names = {f"{'n' * (number % 200)}{number}" for number in range(5000)}
    for name in names:
        (layer.source / name).touch()
    assert sorted(os.listdir(layer.point)) == sorted(names)

    libc.opendir.restype = libc.readdir.restype = ctypes.c_void_p
    libc.telldir.restype = ctypes.c_long
    listing = ctypes.c_void_p(libc.opendir(bytes(layer.point)))

    def read(count):
        entries = (libc.readdir(listing) for _ in range(count))
        return [ctypes.string_at(entry + 19) for entry in entries if entry]

    read(1234)
    place = libc.telldir(listing)
    following = read(2000)
    libc.seekdir(listing, ctypes.c_long(place))
    assert read(2000) == following
    (layer.source / "new").touch()
    libc.rewinddir(listing)
    assert len(set(read(6000))) == 5003
    libc.closedir(listing)


def test_rename_flags(layer):
    a, b = layer.point / "a", layer.point / "b"
    a.write_text("file")
    b.mkdir()
    with pytest.raises(FileExistsError):
        rename2(a, b, NOREPLACE)
    rename2(a, b, EXCHANGE)
    assert (layer.source / "a").is_dir()
    assert b.read_text() == "file"


def test_changes_on_the_backing_side_show_at_once(layer):
    ours, theirs = layer.point / "f", layer.source / "f"
    for size in range(1, 200):
        assert not ours.exists()
        theirs.write_bytes(b"x" * size)
        assert ours.stat().st_size == size
        theirs.write_bytes(b"y" * (size + 1))
        assert ours.stat().st_size == size + 1
        fd = os.open(ours, os.O_PATH if size % 2 else os.O_RDONLY)
        ours.stat()
        theirs.write_bytes(b"z" * (size + 2))
        assert os.fstat(fd).st_size == size + 2
        assert size % 2 or os.read(fd, 999) == b"z" * (size + 2)
        os.close(fd)
        theirs.unlink()


def test_a_descriptor_opened_just_after_a_stat_sees_changes(layer):
    for size in range(100):
        (layer.source / "f").write_bytes(bytes(size))
        (layer.point / "f").stat()
        with open(layer.point / "f") as file:
            (layer.source / "f").write_bytes(bytes(size + 7))
            assert os.fstat(file.fileno()).st_size == size + 7


def test_a_reused_inode_number_is_another_file(source, point, passthrough):
    with Mount(source, point, *passthrough, prefix=["prlimit", "--nofile=128:128"]):
        (source / "f").write_text("old")
        number = (source / "f").stat().st_ino
        old = os.open(point / "f", os.O_PATH)
        for other in range(50):  # so that the layer lets go of it
            (point / f"other{other}").touch()
        (source / "f").unlink()
        (source / "f").write_text("newer")
        assert (source / "f").stat().st_ino == number
        assert (point / "f").read_text() == "newer"
        with pytest.raises(OSError) as error:
            os.fstat(old)
        os.close(old)
        assert error.value.errno == errno.ESTALE


def test_a_symlinks_times_are_its_own(layer):
    (layer.point / "target").touch()
    (layer.point / "link").symlink_to("target")
    os.utime(layer.point / "link", (1, 2), follow_symlinks=False)
    assert (layer.source / "link").lstat().st_mtime == 2
    assert (layer.source / "target").stat().st_mtime != 2


def test_writes_cost_no_xattr_requests(source, point, passthrough):
    with (
        Mount(source, point, *passthrough, "--no-probes") as layer,
        open(point / "f", "wb", 0) as file,
    ):
        for _ in range(200):
            file.write(b"x")
    assert ops_of(layer.report).get("getxattr", {"count": 0})["count"] <= 1


@pytest.mark.parametrize("root_has_it_open", [False, True])
def test_a_write_clears_setuid_unless_root_makes_it(layer, root_has_it_open):
    path = layer.point / "program"
    path.touch()
    path.chmod(0o6777)
    with open(path, "ab", 0) as file:
        file.write(b"root")
        if not root_has_it_open:
            file.close()
        assert stat.S_IMODE(path.stat().st_mode) == 0o6777
        as_user(lambda: path.open("ab", 0).write(b"user"))
    assert stat.S_IMODE((layer.source / "program").stat().st_mode) == 0o777


def test_mounting_over_the_source(source, passthrough):
    (source / "f").write_text("below")
    with Mount(source, source, *passthrough) as layer:
        (source / "g").write_text((source / "f").read_text())
    assert (source / "g").read_text() == "below"
    assert ops_of(layer.report)["create"]["count"] == 1


def test_mounting_inside_the_source(source, passthrough):
    (source / "inner").mkdir()
    with Mount(source, source / "inner", *passthrough):
        assert os.listdir(source / "inner") == ["inner"]
        with pytest.raises(OSError, match="levels of symbolic links"):
            os.listdir(source / "inner/inner")
