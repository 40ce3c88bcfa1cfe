"""Several clients of one cluster, as hosts for MPI."""

from pathlib import Path

from .lab import Lab
from .network import CLIENT_HOST
from .system import Command, require

# Stands in for ssh. Each host has a name of its own, and its own mount where the first has its.
AGENT = """#!/bin/sh -e
[ "$1" != -x ] || shift
place=client$((${{1##*.}} - {first}))
shift
exec nsenter --net={folder}/$place.netns unshare --uts --mount sh -ec \\
  "hostname $place; mount --bind {folder}/$place {mount}; $*"
"""


class Hosts:
    def __init__(self, lab: Lab, count: int) -> None:
        require("mpirun.openmpi", group="test")
        self.lab = lab
        self.places = [lab.network.add_client(number) for number in range(count)]
        for place in self.places:
            if not (lab.folder / place).exists():
                lab.add_client(place, place)
        self.agent: Path = lab.folder / "agent"
        self.agent.write_text(
            AGENT.format(first=CLIENT_HOST + 10, folder=lab.folder, mount=lab.mount)
        )
        self.agent.chmod(0o755)

    def address(self, place: str) -> str:
        return self.lab.network.address(CLIENT_HOST + 10 + self.places.index(place))

    def mpich_launcher(self, ranks: int) -> list[str]:
        require("mpiexec.mpich", group="long")
        hosts = ",".join(map(self.address, self.places))
        own = self.lab.network.address(CLIENT_HOST)
        words = (
            f"-launcher ssh -launcher-exec {self.agent} -localhost {own} -hosts {hosts} -n {ranks}"
        )
        return self.lab.network.inside("client", ["mpiexec.mpich", *words.split()])

    def launcher(self, ranks: int | str, slots: int = 1) -> list[str]:
        """Open MPI's, from the first client's namespace, and with `slots` ranks on each host."""
        addresses = map(self.address, self.places)
        settings = {
            "plm_rsh_agent": self.agent,
            "plm_rsh_no_tree_spawn": 1,
            "pml": "ob1",
            "btl": "self,tcp",
            "rtc": "^hwloc",
        }
        command: Command = [
            "mpirun.openmpi",
            "--allow-run-as-root",
            "--bind-to",
            "none",
            "-n",
            str(ranks),
            "-H",
            ",".join(f"{address}:{slots}" for address in addresses),
            *(word for name, value in settings.items() for word in ("--mca", name, str(value))),
        ]
        return self.lab.network.inside("client", command)
