"""A real Slurm whose nodes are the lab's clients. It makes no cgroup and needs no munge."""

from typing import Self

from .hosts import Hosts
from .network import CLIENT_HOST
from .system import Command, require, run

CONFIG = """
ClusterName=lab
SlurmctldHost={controller}({address})
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SelectType=select/linear
SlurmdParameters=config_overrides
ReturnToService=2
MailProg=/bin/true
StateSaveLocation={folder}
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
SlurmdSpoolDir={folder}/%n
TmpFS={folder}/%n
{nodes}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Slurm:
    def __init__(self, hosts: Hosts) -> None:
        require("slurmctld", "slurmd", "srun", group="long")
        self.hosts, self.lab = hosts, hosts.lab
        self.folder = self.lab.folder / "slurm"
        self.environment = ["env", f"SLURM_CONF={self.folder}/slurm.conf"]

    def __enter__(self) -> Self:
        self.folder.mkdir(exist_ok=True)
        nodes = (
            f"NodeName={place} NodeAddr={self.hosts.address(place)} CPUs=4"
            for place in self.hosts.places
        )
        config = CONFIG.format(
            controller=run(["hostname", "--short"]).strip(),
            address=self.lab.network.address(CLIENT_HOST),
            folder=self.folder,
            nodes="\n".join(nodes),
        )
        (self.folder / "slurm.conf").write_text(config)
        self.lab.spawn("slurmctld", "client", [*self.environment, "slurmctld", "-D", "-c"])
        for place in self.hosts.places:
            (self.folder / place).mkdir(exist_ok=True)
            slurmd: Command = [self.hosts.agent, self.hosts.address(place), "exec slurmd -D"]
            self.lab.spawn(f"slurmd-{place}", "client", [*self.environment, *slurmd])
        idle = self.command("sinfo", "--noheader", "--states=idle", "--responding", "--format=%D")
        self.lab.wait_for("Slurm's nodes", lambda: run(idle).strip() == str(len(self.hosts.places)))
        return self

    def __exit__(self, *_: object) -> None:
        for name in "slurmctld", *(f"slurmd-{place}" for place in self.hosts.places):
            self.lab.end(name)

    def command(self, *words: str) -> list[str]:
        return self.lab.network.inside("client", [*self.environment, *words])
