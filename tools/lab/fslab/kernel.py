"""The kernels that the VM boots, unpacked from their packages and never installed."""

import fcntl
import platform
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .system import CACHE, MIRROR, Command, LabError, require, run

# Debian's kernels, by their suites. "stock" is this distribution's own.
DEBIANS = {
    "5.10": "bullseye",
    "6.1": "bookworm",
    "6.12": "trixie",
    "latest": "trixie-backports",
}
KERNELS = ("stock", *DEBIANS)
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
BOOT_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "virtio_net")
UNPACKERS = {".xz": "xz", ".zst": "zstd"}

# Mounts the host's root, read-only, and hands over to a script in the shared folder.
INIT = """#!/busybox sh
/busybox mkdir /host /sbin
for module in /modules/*; do /busybox insmod "$module"; done
/busybox mount -t 9p -o ro,trans=virtio,msize=524288,cache=loose host /host
/busybox mount -t tmpfs run /host/run
/busybox mkdir /host/run/shared
/busybox mount -t 9p -o trans=virtio,msize=524288 shared /host/run/shared
/busybox mount -t devtmpfs dev /host/dev
exec /busybox switch_root -c /dev/console /host /bin/sh /run/shared/agent
"""


@dataclass
class Kernel:
    root: Path

    @property
    def image(self) -> Path:
        beside_modules = self.root / "lib/modules" / self.release / "vmlinuz"
        return beside_modules if beside_modules.exists() else next(self.root.glob("boot/vmlinuz-*"))

    @property
    def release(self) -> str:
        return next(self.root.glob("lib/modules/*")).name

    @property
    def initramfs(self) -> Path:
        return self.root / "initramfs"


def _apt_options(suite: str, scratch: Path) -> Command:
    """Makes apt see that suite alone, and leaves this machine's own lists as they are."""
    (scratch / "lists/partial").mkdir(parents=True)
    (scratch / "sources.list").write_text(f"deb [signed-by={KEYRING}] {MIRROR} {suite} main\n")
    settings = {
        "Etc::SourceList": scratch / "sources.list",
        "Etc::SourceParts": "/nonexistent",
        "State::Lists": scratch / "lists",
        "State::status": "/dev/null",
        "Cache": scratch,
    }
    options = [f"-oDir::{name}={path}" for name, path in settings.items()]
    run(["apt-get", *options, "-oAcquire::Languages=none", "update"], timeout=600)
    return options


def _packages(meta_package: str, apt_options: Command) -> list[str]:
    names = [meta_package]
    for name in names:
        lines = run(["apt-cache", *apt_options, "depends", "--important", name]).splitlines()[1:]
        wanted = (line.split()[-1] for line in lines if "Depends:" in line)
        kinds = ("linux-image-", "linux-modules-", "linux-binary-", "linux-base-")
        names += [each for each in wanted if each.startswith(kinds) and each not in names]
    if not names[1:]:
        raise LabError(f"apt knows no kernel behind {meta_package}; run `apt-get update`")
    return names[1:]


def _make_initramfs(kernel: Kernel, tree: Path) -> None:
    (tree / "modules").mkdir(parents=True)
    shutil.copy(shutil.which("busybox") or "", tree / "busybox")
    (tree / "init").write_text(INIT)
    (tree / "init").chmod(0o755)
    ask = ["modprobe", "-d", str(kernel.root), "-S", kernel.release, "--show-depends", "-a"]
    lines = run([*ask, *BOOT_MODULES]).splitlines()
    modules = dict.fromkeys(Path(line.split()[1]) for line in lines if line.startswith("insmod"))
    for number, module in enumerate(modules):
        command = [UNPACKERS[module.suffix], "-dc"] if module.suffix in UNPACKERS else ["cat"]
        contents = subprocess.check_output([*command, module])
        (tree / f"modules/{number:02}.ko").write_bytes(contents)
    pack = 'cd "$1" && find . | busybox cpio -o -H newc > "$2"'
    run(["sh", "-c", pack, "sh", tree, kernel.initramfs])


def _unpack(name: str, kernel: Kernel) -> None:
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        options = _apt_options(DEBIANS[name], Path(scratch)) if name in DEBIANS else []
        ubuntus = name == "stock" and platform.freedesktop_os_release()["ID"] == "ubuntu"
        packages = _packages("linux-image-generic" if ubuntus else "linux-image-amd64", options)
        run(["env", "-C", scratch, "apt-get", *options, "download", *packages], timeout=600)
        unfinished = Kernel(Path(scratch, "root"))
        for package in Path(scratch).glob("*.deb"):
            run(["dpkg-deb", "-x", package, unfinished.root], timeout=600)
        if not (unfinished.root / "lib").exists():
            (unfinished.root / "lib").symlink_to("usr/lib")
        run(["depmod", "-b", unfinished.root, unfinished.release], timeout=600)
        _make_initramfs(unfinished, Path(scratch, "initramfs"))
        unfinished.root.rename(kernel.root)


def fetch_kernel(name: str = "stock") -> Kernel:
    """It is downloaded once. Remove its folder to get a newer build."""
    if platform.machine() != "x86_64":
        raise LabError("the lab's VM runs the host's own programs, and knows only x86_64")
    if name not in KERNELS:
        raise LabError(f"the lab has no kernel {name}; it has {', '.join(KERNELS)}")
    require("busybox", "modprobe", "depmod")
    kernel = Kernel(CACHE / f"linux-{name}")
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"linux-{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another process may be unpacking it
        if not kernel.root.exists():
            _unpack(name, kernel)
    return kernel
