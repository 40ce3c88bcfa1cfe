"""LizardFS, which is set up as MooseFS is. No distribution packages it any more."""

import os
from pathlib import Path

from .moosefs import MooseFS
from .protocols import Decoder, lizardfs
from .system import Command, LabError

PREFIX = "FSPRISM_LAB_LIZARDFS"


class LizardFS(MooseFS):
    name = "lizardfs"
    known_options = ("hosts", "replicated", "slow-disks", "other-client")
    foreground = "-d"
    recovery = ("-o", "auto-recovery")
    export = "rw,alldirs,maproot=0:0,maxtrashtime=0"

    def program(self, name: str) -> str:
        for folder in ("bin", "sbin") if PREFIX in os.environ else ():
            if (path := Path(os.environ[PREFIX], folder, name)).exists():
                return str(path)
        raise LabError(
            f"LizardFS's {name} not found; set {PREFIX} to the prefix where it is installed"
        )

    @property
    def decoder(self) -> Decoder:
        return lizardfs

    def client_command(self, mountpoint: Path) -> Command:
        options = "mfsnice=0,suid,enablefilelocks=1"
        master = self.address("metadata0")
        return [self.program("mfsmount3"), mountpoint, "-f", "-H", master, "-o", options]

    def is_ready(self) -> bool:
        if not super().is_ready():
            return False
        if "replicated" in self.options:
            self.tool(self.program("lizardfs"), "setgoal", "2", self.mount)
        return True

    def set_quota(self, folder: Path, size: int) -> None:
        raise LabError("the lab cannot set a quota on lizardfs")

    def requests_served(self) -> dict[str, int]:
        raise LabError("the lab cannot read the counters of lizardfs")
