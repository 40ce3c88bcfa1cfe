"""Real storage clusters on one machine, in private network namespaces, with known faults."""

from .cephfs import CephFS
from .glusterfs import GlusterFS
from .lab import Lab
from .moosefs import MooseFS
from .system import LabError

CLUSTERS: dict[str, type[Lab]] = {kind.name: kind for kind in (CephFS, MooseFS, GlusterFS)}

__all__ = ["CLUSTERS", "CephFS", "GlusterFS", "Lab", "LabError", "MooseFS"]
