"""A disk for the VM with Debian 13, systemd, podman and containerd, and fsprism's own package."""

import shutil
from pathlib import Path

from .debian13 import APART, make_root
from .image import Built
from .kubernetes import install_kubernetes
from .lab import HOME
from .system import CACHE, run

PACKAGES = (
    "systemd-sysv,dbus,kmod,iproute2,procps,curl,ceph-fuse,podman,crun,"
    "containerd,runc,containernetworking-plugins,iptables"
)
# The lab's commands reach the VM through this unit. The host's root is at /host.
UNIT = """
[Service]
ExecStart=/bin/sh /run/shared/serve
KillMode=process
[Install]
WantedBy=multi-user.target
"""
INSTALL = """
mount -t proc proc "$1/proc"; mount --rbind /dev "$1/dev"; cp /etc/resolv.conf "$1/etc"
exec chroot "$1" sh -ec '
    apt-get update -q; apt-get install -qy --no-install-recommends /root/fsprism.deb
    systemctl enable lab; systemctl disable containerd; systemctl mask getty.target
    rm /etc/resolv.conf; touch /etc/resolv.conf'
"""


def make_system_disk(folder: Path, built: Built) -> Path:
    root = folder / "root"
    run(["cp", "--archive", make_root(CACHE / "debian13-system", PACKAGES), root], timeout=600)
    shutil.copy(built.package, root / "root/fsprism.deb")
    shutil.copy(built.image, root / "root/fsprism.tar")
    shutil.copy(built.pause, root / "root/pause.tar")
    shutil.copy(install_kubernetes() / "kubelet", root / "usr/local/bin")
    (root / "etc/systemd/system/lab.service").write_text(UNIT)
    (root / "etc/hostname").write_text("node1\n")
    (root / "host").mkdir()
    for of_host in CACHE, HOME:
        (link := root / of_host.relative_to("/")).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"/host{of_host}")
    run([*APART, "sh", "-ec", INSTALL, "sh", root], timeout=600)
    run(["mkfs.ext4", "-q", "-d", root, folder / "system.disk", "6G"], timeout=600)
    shutil.rmtree(root)
    return folder / "system.disk"
