"""Builds contrib/Containerfile with no registry. A root of Debian 13 stands in for its base."""

import shutil
from pathlib import Path
from typing import NamedTuple

from .debian13 import APART, make_root
from .system import CACHE, REPOSITORY, Command, require, run

IMAGE = "fsprism:0.1.0"
PAUSE = "docker.io/library/pause:lab"
BASES = ("debian:13", "debian:13-slim")
BUILD_SECONDS = 1800


class Built(NamedTuple):
    image: Path  # an archive
    package: Path  # for Debian 13, from the first stage
    pause: Path  # an archive of an image that only sleeps, for the sandboxes of pods


def build_image(folder: Path) -> Built:
    """podman keeps all its state in the folder, and makes no cgroup."""
    require("podman", "busybox", group="vm")
    base = make_root(CACHE / "debian13-base", "ca-certificates")
    podman: Command = [*APART, "podman", f"--root={folder}/storage", f"--runroot={folder}/run"]
    podman = [
        *podman,
        f"--tmpdir={folder}/tmp",
        "--cgroup-manager=cgroupfs",
        "--events-backend=none",
    ]
    run(["tar", "-C", base, "-cf", folder / "base.tar", "."], timeout=600)
    run([*podman, "import", folder / "base.tar", f"docker.io/library/{BASES[0]}"], timeout=600)
    run([*podman, "tag", BASES[0], f"docker.io/library/{BASES[1]}"])
    build: Command = [
        *podman,
        "build",
        "--isolation=chroot",
        "--network=host",
        "--pull=never",
        "--layers",
    ]
    build = [*build, "--file", REPOSITORY / "contrib/Containerfile"]
    run([*build, "--target=build", "--tag=builder", REPOSITORY], timeout=BUILD_SECONDS)
    run([*build, f"--tag=docker.io/library/{IMAGE}", REPOSITORY], timeout=BUILD_SECONDS)
    run(
        [*podman, "save", "--output", folder / "image.tar", f"docker.io/library/{IMAGE}"],
        timeout=600,
    )
    copy = 'to=$1; shift; cp "$("$@" image mount builder)"/src/build/package/fsprism_*.deb "$to"'
    run([*APART, "sh", "-ec", copy, "sh", folder / "fsprism.deb", *podman[len(APART) :]])
    run(
        [
            "tar",
            "-C",
            Path(shutil.which("busybox") or "").parent,
            "-cf",
            folder / "base.tar",
            "busybox",
        ]
    )
    sleeps = '--change=ENTRYPOINT ["/busybox", "sleep", "inf"]'
    run([*podman, "import", sleeps, folder / "base.tar", PAUSE])
    run([*podman, "save", "--output", folder / "pause.tar", PAUSE])
    return Built(folder / "image.tar", folder / "fsprism.deb", folder / "pause.tar")
