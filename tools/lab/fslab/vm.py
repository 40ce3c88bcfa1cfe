"""A client with a distribution's kernel, under QEMU's software emulation.

It sits on the lab's wire beside the usual client, with no default route. Its root is the host's,
read-only, so it runs the host's programs. Commands and their output pass through a shared folder.
"""

import shlex
import shutil
from pathlib import Path
from typing import Self

from .kernel import Kernel, fetch_kernel
from .lab import Lab
from .system import Command, LabError, require, run, wait_for

GUEST_HOST = 101
DISK_IOPS = 30
MOUNT = Path("/mnt/lab")
VIRTIOFSD = ("/usr/libexec/virtiofsd", "/usr/lib/qemu/virtiofsd")

SETUP = """
export PATH=/usr/sbin:/usr/bin:/sbin:/bin TMPDIR=/run HOME=/run
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t cgroup2 groups /sys/fs/cgroup
mount -t tracefs tracing /sys/kernel/tracing; mount -t securityfs security /sys/kernel/security
mount -t tmpfs mnt /mnt; mkdir {mount}
ln -s /proc/self/fd /dev/fd
printf '#!/bin/sh\\nexec /sbin/modprobe -d {modules} "$@"\\n' > /run/modprobe
chmod +x /run/modprobe; echo /run/modprobe > /proc/sys/kernel/modprobe; /run/modprobe fuse
ip link set lo up; ip link set eth0 up; ip address add {address}/24 dev eth0
"""
SERVE = """
cd /run/shared
while :; do
    until [ -e command ]; do sleep 0.1; done
    mv command running
    (cd /; exec sh /run/shared/running) < /dev/null > output 2> errors
    echo $? > ending; mv ending status
done
"""
# In place of serving, process 1 becomes the systemd on that disk, which has a unit that serves.
START_SYSTEM = """
/run/modprobe -a virtio_blk ext4; mount --mkdir /dev/vda /mnt/root; cd /mnt/root
mkdir -p .{mount}; ln -s {modules}/lib/modules lib/modules
for path in dev proc sys run; do mount --move /$path $path; done
pivot_root . host; exec env -i /sbin/init
"""


class VM:
    def __init__(
        self,
        lab: Lab,
        kernel: str = "stock",
        multipath_disk: bool = False,
        system_disk: Path | None = None,
    ) -> None:
        self.lab = lab
        self.kernel = kernel
        self.multipath_disk = multipath_disk
        self.system_disk = system_disk  # the root, from system_disk.py, in place of the host's
        self.shared = lab.folder / "vm"
        self.mount = MOUNT

    def __enter__(self) -> Self:
        self.up()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        try:
            if not failure:  # an MDS would wait a minute for a client that has vanished
                self.unmount()
        finally:
            self.down()

    def _serve_virtiofs(self) -> Command:
        """The cluster's FUSE mount, so that the lab's delays become the host's."""
        server = next(filter(shutil.which, VIRTIOFSD), "virtiofsd")
        require(server)
        socket = self.shared / "virtiofs"
        export = f"source={self.lab.mount},cache=none"
        self.lab.spawn("virtiofsd", "wire", [server, f"--socket-path={socket}", "-o", export])
        self.lab.wait_for("virtiofsd", socket.exists)
        device = "vhost-user-fs-pci,chardev=fs,tag=lab"
        return ["-chardev", f"socket,id=fs,path={socket}", "-device", device]

    def _make_multipath_disk(self) -> Command:
        """/dev/nvme0n1, with ext4 on it. It takes only DISK_IOPS requests a second."""
        image = self.shared / "disk"
        run(["mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0", image, "32M"])
        return shlex.split(f"""
            -drive id=disk,if=none,format=raw,file={image},throttling.iops-total={DISK_IOPS}
            -device nvme-subsys,id=paths -device nvme,serial=lab,subsys=paths
            -device nvme-ns,drive=disk,shared=on
        """)

    def up(self) -> None:
        require("qemu-system-x86_64")
        if self.lab.network.ipv6 or self.shared.exists():
            raise LabError("a lab has at most one VM, and only over IPv4")
        try:
            self._boot(fetch_kernel(self.kernel))
        except BaseException:
            self.down()
            raise

    def _boot(self, kernel: Kernel) -> None:
        self.shared.mkdir()
        address = self.lab.network.address(GUEST_HOST)
        agent = SETUP + (START_SYSTEM if self.system_disk else SERVE)
        (self.shared / "agent").write_text(
            agent.format(modules=kernel.root, address=address, mount=MOUNT)
        )
        (self.shared / "serve").write_text(SERVE)
        memory = "4G" if self.system_disk else "1G"
        self.lab.network.add_tap("guest")
        # One CPU. With two, QEMU 7.2 can run stale code after Linux patches a tracepoint.
        machine = f"""
            -accel tcg -cpu qemu64 -nodefaults -nographic -no-reboot -serial stdio -m {memory}
            -object memory-backend-memfd,id=memory,size={memory},share=on
            -machine q35,memory-backend=memory
            -kernel {kernel.image} -initrd {kernel.initramfs}
            -append 'console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable ipv6.disable=1'
            -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap
            -virtfs local,path={self.shared},mount_tag=shared,security_model=none
            -netdev tap,id=wire,ifname=guest,script=no,downscript=no
            -device virtio-net-pci,netdev=wire,romfile=
        """
        virtiofs = self._serve_virtiofs() if self.lab.has_fuse_client else []
        disk = self._make_multipath_disk() if self.multipath_disk else []
        system = ["-drive", f"if=virtio,format=raw,snapshot=on,file={self.system_disk}"]
        devices = [*shlex.split(machine), *virtiofs, *disk, *(system if self.system_disk else [])]
        self.lab.spawn("vm", "wire", ["qemu-system-x86_64", *devices])
        self.run(["true"])

    def down(self) -> None:
        self.lab.end("vm")
        self.lab.end("virtiofsd")
        shutil.rmtree(self.shared, ignore_errors=True)

    def shell(self, script: str, timeout: float = 300) -> str:
        if not self.shared.exists():
            raise LabError(f"no VM is running; run `tools/lab/lab vm {self.lab.name} CLIENT`")
        status = self.shared / "status"
        status.unlink(missing_ok=True)
        (self.shared / "next").write_text(script)
        (self.shared / "next").rename(self.shared / "command")
        self.lab.wait_for(f"the VM to run `{script}`", status.exists, timeout)
        if int(status.read_text()):
            raise LabError(f"`{script}` failed in the VM: {(self.shared / 'errors').read_text()}")
        return (self.shared / "output").read_text()

    def run(self, command: Command) -> str:
        return self.shell(shlex.join(map(str, command)))

    def unmount(self) -> None:
        self.shell(f"! grep -q ' {MOUNT} ' /proc/mounts || umount {MOUNT}")

    def mount_client(self, client: str) -> None:
        """`client` is kernel, fuse or virtiofs. It takes the place of the one before."""
        self.unmount()
        if client == "fuse":
            daemon = shlex.join(map(str, self.lab.client_command(MOUNT)))
            self.shell(f"{daemon} > /run/client.log 2>&1 &")
            wait_for("the mount", lambda: f" {MOUNT} " in self.run(["cat", "/proc/mounts"]), 120)
        else:
            what = ["-t", "virtiofs", "lab"] if client == "virtiofs" else self.lab.kernel_mount()
            self.run(["mount", "-i", *what, MOUNT])
