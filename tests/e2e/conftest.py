"""These tests need root, real mounts and the lab's packages. None of them skips."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from fsbench.common import FSPRISM, cpus_awake, mounted_filesystem
from fslab import CLUSTERS
from fslab.lab import HOME
from fslab.system import mounts_under
from support import NOBODY, Mount, checked, libc

CLONE_NEWNS = 0x20000


def keep_mounts_apart():
    """A lab that copies the mounts would keep another worker's layer alive after its unmount."""
    checked(libc.unshare(CLONE_NEWNS))
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)


def pytest_sessionstart(session):
    if os.geteuid():
        pytest.exit("the end-to-end tests mount filesystems; run `sudo tools/check`", 1)
    os.umask(0o022)
    if "PYTEST_XDIST_WORKER" in os.environ:
        keep_mounts_apart()
    for ending in signal.SIGINT, signal.SIGTERM:  # so that the lab is taken down
        signal.signal(ending, signal.default_int_handler)


def pytest_itemcollected(item):
    mark = item.get_closest_marker("long_on")
    if mark and item.callspec.params["cluster_name"] in mark.args:
        item.add_marker(pytest.mark.long)


@pytest.fixture
def awake():
    with cpus_awake():
        yield


@pytest.fixture
def folder():
    """On a disk, and open to all users."""
    path = Path(tempfile.mkdtemp(dir="/var/tmp", prefix="fsprism-test-"))
    path.chmod(0o755)
    yield path
    left = mounts_under(path)
    for point in left:
        subprocess.run(["umount", "--lazy", point], check=True)
    shutil.rmtree(path)
    assert not left


@pytest.fixture
def disk(folder):
    """A filesystem that nothing else uses, so that a trace of it sees only the test."""
    with (folder / "image").open("wb") as image:
        image.truncate(1 << 30)
    subprocess.run(["mkfs.ext4", "-q", "-E", "lazy_itable_init=0", folder / "image"], check=True)
    with mounted_filesystem("-o", "loop", folder / "image", folder / "disk") as point:
        yield point


@pytest.fixture
def memory(folder):
    with mounted_filesystem("-t", "tmpfs", "none", folder / "memory") as point:
        yield point


@pytest.fixture
def source(folder):
    (folder / "source").mkdir()
    (folder / "source").chmod(0o777)
    return folder / "source"


@pytest.fixture
def point(folder):
    (folder / "point").mkdir()
    return folder / "point"


@pytest.fixture(params=["always", "never"], ids=["passthrough", "no-passthrough"])
def passthrough(request):
    return ("--passthrough", request.param)


@pytest.fixture
def layer(source, point, passthrough):
    with Mount(source, point, *passthrough) as mount:
        yield mount


@pytest.fixture
def user(folder):
    """The start of a command line that runs fsprism as nobody, on a host that lets users mount."""
    device = folder / "fuse"
    os.mknod(device, 0o020000, os.stat("/dev/fuse").st_rdev)
    device.chmod(0o666)
    shutil.copy(FSPRISM, folder / "fsprism")  # the checkout may be closed to other users
    become = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    script = f'mount --bind {device} /dev/fuse; shift; exec {become} {folder}/fsprism "$@"'
    return ["unshare", "--mount", "sh", "-ec", script, "sh"]


class Labs:
    """Starts a cluster on first use, and keeps one running at a time."""

    def __init__(self):
        self.key = self.lab = None

    def get(self, name, *options):
        if self.key != (name, options):
            self.stop()
            self.lab = CLUSTERS[name](*options, folder=HOME / f"test-{os.getpid()}")
            self.lab.up()
            self.key = (name, options)
        return self.lab

    def heal(self):
        if self.key:
            self.lab.set_all_faults()

    def stop(self):
        if self.key:
            self.lab.down()
        self.key = None


@pytest.fixture(scope="session")
def all_labs():
    labs = Labs()
    yield labs
    labs.stop()


@pytest.fixture
def labs(all_labs):
    yield all_labs
    all_labs.heal()


@pytest.fixture(scope="session", params=["moosefs", "cephfs"])
def cluster_name(request):
    return request.param


@pytest.fixture
def lab(labs, cluster_name):
    return labs.get(cluster_name)
