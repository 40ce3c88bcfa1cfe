"""Real storage clusters on one machine, in private network namespaces, with known faults."""

from .cephfs import CephFS
from .glusterfs import GlusterFS
from .lab import Lab
from .lizardfs import LizardFS
from .moosefs import MooseFS
from .nfs import NFS
from .node import Node
from .system import LabError
from .vm import VM

CLUSTERS: dict[str, type[Lab]] = {
    kind.name: kind for kind in (CephFS, MooseFS, LizardFS, GlusterFS, NFS)
}

__all__ = [
    "CLUSTERS",
    "NFS",
    "VM",
    "CephFS",
    "GlusterFS",
    "Lab",
    "LabError",
    "LizardFS",
    "MooseFS",
    "Node",
]
