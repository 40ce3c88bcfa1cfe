"""Roots of Debian 13 that are made once and kept. One of them has Ceph 18 and MooseFS 4."""

import fcntl
import tempfile
from pathlib import Path

from .system import CACHE, MIRROR, Command, require, run

ROOT = CACHE / "debian13"
PACKAGES = (
    "ceph-mon,ceph-osd,ceph-mds,ceph-fuse,ceph-common,"
    "moosefs-master,moosefs-chunkserver,moosefs-client"
)

# What a command mounts in a root must be gone before the clean-up, also if it is killed.
APART = ("unshare", "--mount", "--pid", "--mount-proc", "--kill-child")

# Only /usr and the loader's cache change, and only for this command. Other mounts keep their
# propagation, so that what a client mounts in the lab's folder is seen outside.
SCRIPT = """
for path in /usr /etc/ld.so.cache; do
    mount --make-private "$(findmnt --first-only --noheadings --output TARGET --target $path)"
done
mount --bind -o ro "$1/etc/ld.so.cache" /etc/ld.so.cache
mount --bind -o ro "$1/usr" /usr
shift
exec "$@"
"""


def make_root(root: Path = ROOT, packages: str = PACKAGES) -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    with root.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another process may be making it
        if root.exists():
            return root
        require("mmdebstrap", group="debian13")
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            unfinished = Path(scratch, "root")
            make = ["mmdebstrap", "--mode=root", "--variant=apt", f"--include={packages}"]
            run([*APART, *make, "trixie", unfinished, MIRROR], timeout=1800)
            return unfinished.rename(root)


def share_mounts(folder: Path) -> None:
    run(["mount", "--bind", "--make-private", folder, folder])
    run(["mount", "--make-shared", folder])


def from_root(command: Command) -> Command:
    alone = ["unshare", "--mount", "--propagation", "unchanged"]
    return [*alone, "sh", "-ec", SCRIPT, "sh", ROOT, *command]
