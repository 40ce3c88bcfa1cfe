"""A root mount gives nobody anything that the backing directory would deny."""

import os
import shutil
import socket
import subprocess

import pytest

from support import NOBODY, Mount, as_user, checked, elsewhere, libc

TEAM = 4321
CLONE_NEWUSER = 0x10000000


@pytest.fixture(
    params=[(), ("--no-probes",), ("-o", "cache=5")], ids=["hints", "no-hints", "cache"]
)
def root(request, source, point):
    with Mount(source, point, *request.param):
        yield point


def make(path, mode, gid=0, uid=0):
    path.write_text("secret")
    os.chown(path, uid, gid)
    path.chmod(mode)
    return path


def test_new_files_belong_to_the_caller(layer):
    as_user((layer.point / "f").touch, uid=1234)
    made = (layer.source / "f").stat()
    assert (made.st_uid, made.st_gid) == (1234, 1234)


@pytest.mark.parametrize("others", [0, 200])
def test_supplementary_groups_allow_and_deny(root, others):
    shared, barred = make(root / "shared", 0o640, TEAM), make(root / "barred", 0o604, TEAM)
    member = [*range(5000, 5000 + others), TEAM]
    assert as_user(shared.read_text, groups=member) == "secret"
    assert as_user(barred.read_text) == "secret"
    with pytest.raises(PermissionError):
        as_user(shared.read_text)
    with pytest.raises(PermissionError):
        as_user(barred.read_text, groups=member)


def test_a_process_that_leaves_a_group_loses_its_access_at_once(root):
    shared = make(root / "shared", 0o640, TEAM, uid=1)

    def leave():
        for groups in ([TEAM], []):
            os.seteuid(0)
            os.setgroups(groups)
            os.seteuid(NOBODY)
            yield os.access(shared, os.R_OK, effective_ids=True)

    assert elsewhere(lambda: list(leave())) == [True, False]


def test_groups_count_from_a_container(layer):
    shared = make(layer.point / "shared", 0o640, TEAM)
    user = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", f"--groups={TEAM}"]
    assert (
        subprocess.check_output(
            ["unshare", "--pid", "--fork", "--mount-proc", *user, "cat", shared]
        )
        == b"secret"
    )


def test_root_without_its_capabilities_is_nobody_special(root):
    private = make(root / "private", 0o600, uid=1)
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    assert (
        b"Permission denied"
        in subprocess.run([*powerless, "cat", private], capture_output=True).stderr
    )


@pytest.mark.parametrize("uid", [0, NOBODY])
def test_capabilities_in_a_user_namespace_give_nothing(root, uid):
    private = make(root / "private", 0o600, gid=1, uid=1)

    def try_it():
        checked(libc.unshare(CLONE_NEWUSER))
        return private.read_text()

    with pytest.raises(PermissionError):
        as_user(try_it, uid=uid)


def test_a_closed_folder_stays_closed_after_root_has_looked(root):
    (root / "closed").mkdir(0o700)
    inner = make(root / "closed/f", 0o666)
    for attempt in (inner.stat, inner.read_text, inner.unlink, lambda: os.listdir(inner.parent)):
        with pytest.raises(PermissionError):
            as_user(attempt)


def test_acls_decide(root):
    file = make(root / "f", 0o600)
    subprocess.run(["setfacl", "-m", f"u:{NOBODY}:r", file], check=True)
    assert as_user(file.read_text) == "secret"
    with pytest.raises(PermissionError):
        as_user(file.read_text, uid=1234)


def test_only_the_owner_changes_or_removes(root):
    root.chmod(0o1777)
    file = make(root / "f", 0o4644)
    for attempt in (
        file.unlink,
        lambda: file.rename(root / "g"),
        lambda: file.chmod(0o777),
        lambda: os.chown(file, NOBODY, -1),
        lambda: os.utime(file),
        lambda: os.truncate(file, 0),
        lambda: os.setxattr(file, "user.x", b""),
    ):
        with pytest.raises(PermissionError):
            as_user(attempt)
    assert file.stat().st_mode == 0o104644


def test_execution_needs_the_callers_own_bit_and_no_right_to_read(root):
    for name, mode in (("hidden", 0o711), ("barred", 0o744)):
        shutil.copy("/bin/true", root / name)
        (root / name).chmod(mode)
    assert as_user(lambda: subprocess.call([root / "hidden"])) == 0
    for attempt in ((root / "hidden").read_bytes, lambda: subprocess.call([root / "barred"])):
        with pytest.raises(PermissionError):
            as_user(attempt)


def test_the_modes_of_fifos_and_sockets_hold(root):
    os.mkfifo(root / "fifo", 0o644)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(root / "socket"))
        server.listen()
        assert as_user((root / "socket").lstat).st_uid == 0
        assert as_user(lambda: os.open(root / "fifo", os.O_RDONLY | os.O_NONBLOCK)) >= 0
        for attempt in (
            lambda: os.open(root / "fifo", os.O_RDWR),
            lambda: socket.socket(socket.AF_UNIX).connect(str(root / "socket")),
        ):
            with pytest.raises(PermissionError):
                as_user(attempt)
        (root / "socket").chmod(0o666)
        as_user(lambda: socket.socket(socket.AF_UNIX).connect(str(root / "socket")))


def test_a_swapped_in_symlink_leads_nowhere(source, point, folder):
    (folder / "outside").mkdir()
    (source / "d").mkdir()
    with Mount(source, point, prefix=["prlimit", "--nofile=128:128"]):
        held = os.open(point / "d", os.O_PATH)
        for other in range(50):  # so that the layer must find it again by name
            (point / f"other{other}").mkdir()
        (source / "d").rename(source / "moved")
        (source / "d").symlink_to(folder / "outside")
        with pytest.raises(OSError, match="Stale"):
            os.open("f", os.O_CREAT, dir_fd=held)
        os.close(held)
    assert not list((folder / "outside").iterdir())
