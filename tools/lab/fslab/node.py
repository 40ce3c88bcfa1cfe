"""A client host with processes and mounts of its own, so that `--all` sees no others."""

import subprocess
from pathlib import Path
from typing import Self

from .lab import Lab
from .system import Command, LabError, children_of, run, wait_for

# As process 1, the shell reaps the daemons that have left their parents.
FIRST_PROCESS = "ip link set lo up; echo ready; while :; do sleep 3600; done"
NETWORKED = ("fuse", "nfs", "ceph", "cifs", "smb3", "9p", "virtiofs")


class Node:
    """It has none of the network filesystems of this machine. All in it ends with it.

    Each lab that it is to mount must be up before it, or it would lack that one's namespaces.
    """

    def __init__(self) -> None:
        self.daemons: list[subprocess.Popen[bytes]] = []

    def __enter__(self) -> Self:
        apart = [
            "unshare",
            "--net",
            "--pid",
            "--mount-proc",
            "--kill-child",
            "sh",
            "-c",
            FIRST_PROCESS,
        ]
        self.keeper = subprocess.Popen(apart, stdout=subprocess.PIPE, text=True)
        if not self.keeper.stdout or self.keeper.stdout.readline() != "ready\n":
            raise LabError("cannot make the namespaces of a node")
        (self.first,) = children_of(self.keeper.pid)
        try:
            self._drop_inherited_mounts()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.keeper.kill()
        self.keeper.communicate()
        for daemon in self.daemons:
            daemon.wait()

    def _drop_inherited_mounts(self) -> None:
        """Only the node's own copies go. Those of loop devices would keep other disks busy."""
        while inherited := [
            point
            for source, point, kind in self._table(self.first)
            if kind.startswith(NETWORKED) or (source.startswith("/dev/loop") and point != "/")
        ]:
            self.run(
                "sh",
                "-c",
                'umount -l -c "$1" || ! grep -qF " $1 " /proc/mounts',
                "sh",
                inherited[-1],
            )

    @staticmethod
    def _table(viewer: int) -> list[list[str]]:
        return [
            line.split()[:3] for line in Path(f"/proc/{viewer}/mounts").read_text().splitlines()
        ]

    def inside(self, command: Command) -> list[str]:
        """The process that this starts has the command as its child."""
        enter = ["nsenter", f"--target={self.first}", "--pid", "--mount", "--net", "--no-fork"]
        # If nsenter forked, it would stop along with its child, and stay stopped.
        return [*enter, "sh", "-c", '"$@"; exit', "sh", *map(str, command)]

    def run(self, *command: str | Path) -> str:
        return run(self.inside(command), timeout=300)

    def start(self, command: Command) -> int:
        """Gives its process id outside the node."""
        quiet = subprocess.DEVNULL
        starter = subprocess.Popen(self.inside(command), stdin=quiet, stdout=quiet, stderr=quiet)
        self.daemons = [*(each for each in self.daemons if each.poll() is None), starter]
        wait_for(f"{command[0]} to start", lambda: children_of(starter.pid))
        return children_of(starter.pid)[0]

    def mount(self, lab: Lab, point: Path, *options: str, apart: bool = False) -> int:
        """With `apart`, in a mount namespace of its own. Gives its client."""
        point.mkdir(exist_ok=True)
        client = lab.network.inside("client", [*lab.client_command(point), *options])
        daemon = self.start([*(["unshare", "--mount"] if apart else []), *client])
        wait_for(
            f"the mount at {point}",
            lambda: any(row[1] == str(point) for row in self._table(daemon)),
        )
        return daemon

    def unmount(self, point: Path) -> None:
        self.run("umount", "--no-canonicalize", point)


def id_in_node(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("NSpid:")[1].split("\n")[0].split()[-1])
