"""Makes a cluster copy or scrub data of its own, beside whatever its clients do.

The data is ballast that nothing else uses, so removing it ends the work at once. It competes with
clients only where a disk has a limit, such as `disk0-megabytes=60`. Set that after the ballast is
in place, and lift it before the end.
"""

import json
import os
import shutil
import signal
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from .cephfs import CephFS
from .lab import Lab
from .moosefs import MooseFS
from .system import LabError

BALLAST = "ballast"
GROUPS = 4
OBJECT_MEGABYTES = 4
CHUNK_MEGABYTES = 8

# The work has begun within a second of its return. MooseFS 4 may then slow it to a trickle.
Start = Callable[[], None]


def configure_osds(lab: CephFS, **settings: object) -> None:
    for name, value in settings.items():
        lab.ceph("config", "set", "osd", name, str(value))


def groups_of_ballast(lab: CephFS) -> list[str]:
    pool = json.loads(lab.ceph("osd", "pool", "get", BALLAST, "size", "--format=json"))["pool_id"]
    return [f"{pool}.{group}" for group in range(GROUPS)]


def _wait_for_state(lab: CephFS, *words: str) -> None:
    """Of any group, as its OSD tells it. The lab has no manager to gather them."""
    groups = groups_of_ballast(lab)
    lab.wait_for(
        words[0],
        lambda: any({*words} & {*lab.state_of_pg(group).split("+")} for group in groups),
        timeout=20,
    )


@contextmanager
def _pool_of_ballast(lab: CephFS, megabytes: int, copies: int) -> Iterator[None]:
    lab.ceph("config", "set", "mon", "mon_allow_pool_delete", "true")
    configure_osds(lab, osd_delete_sleep_hdd=0, osd_delete_sleep_ssd=0)
    lab.ceph("osd", "pool", "create", BALLAST, str(GROUPS), f"--size={copies}")
    try:
        objects = str(megabytes // OBJECT_MEGABYTES)
        fill = ["bench", "60", "write", "-t", "4", "--max-objects", objects, "--no-cleanup"]
        lab.rados("--pool", BALLAST, *fill)
        yield
    finally:
        lab.ceph("osd", "pool", "rm", BALLAST, BALLAST, "--yes-i-really-really-mean-it")


@contextmanager
def _osds_in_a_hurry(lab: CephFS, at_once: int) -> Iterator[None]:
    """As an administrator leaves them who wants the cluster clean again soon."""
    settings: dict[str, object] = {"osd_max_backfills": at_once, "osd_recovery_max_active": at_once}
    settings |= {"osd_recovery_sleep_hdd": 0, "osd_max_scrubs": at_once}
    settings |= {"osd_scrub_load_threshold": 1000, "osd_scrub_backoff_ratio": 0}
    if "debian13" in lab.options:
        settings = {"osd_mclock_override_recovery_settings": "true"} | settings
        settings["osd_mclock_profile"] = "high_recovery_ops"
    configure_osds(lab, **settings)
    try:
        yield
    finally:
        for name in settings:
            lab.ceph("config", "rm", "osd", name)


@contextmanager
def _backfill(lab: CephFS, megabytes: int, at_once: int) -> Iterator[Start]:
    def start() -> None:
        lab.ceph("osd", "pool", "set", BALLAST, "size", "2")
        _wait_for_state(lab, "recovering", "backfilling")

    with _osds_in_a_hurry(lab, at_once), _pool_of_ballast(lab, megabytes, copies=1):
        yield start


@contextmanager
def deep_scrub(lab: CephFS, megabytes: int, at_once: int) -> Iterator[Start]:
    def start() -> None:
        # These only make a scrub due, and only a shallow one that is due becomes a deep one.
        for group in groups_of_ballast(lab):
            lab.ceph("tell", group, "deep_scrub")
            lab.ceph("tell", group, "scrub")
        _wait_for_state(lab, "scrubbing")

    with _osds_in_a_hurry(lab, at_once), _pool_of_ballast(lab, megabytes, copies=2):
        yield start


def configure_master(lab: MooseFS, **settings: object) -> None:
    config = lab.folder / "metadata0.cfg"
    kept = [line for line in config.read_text().splitlines() if line.split()[0] not in settings]
    added = [f"{name} = {value}" for name, value in settings.items() if value is not None]
    config.write_text("".join(f"{line}\n" for line in (*kept, *added)))
    os.kill(lab.pid("metadata0"), signal.SIGHUP)


@contextmanager
def _replication(lab: MooseFS, megabytes: int, at_once: int) -> Iterator[Start]:
    folder = lab.mount / BALLAST

    def set_goal(copies: int) -> None:
        name = str(copies)
        if "debian13" in lab.options:  # MooseFS 4 has no class for each count of copies
            name = f"{BALLAST}{copies}"
            if name not in lab.tool("mfslistsclass", "-M", lab.mount):
                lab.tool("mfscreatesclass", "-M", lab.mount, "-K", f"{copies}*", name)
        lab.tool("mfssetsclass", "-r", name, folder)

    def start() -> None:
        set_goal(2)

    settings = {"CHUNKS_WRITE_REP_LIMIT": at_once, "REPLICATIONS_DELAY_INIT": 0}
    configure_master(lab, **settings)
    folder.mkdir()
    try:
        set_goal(1)
        contents = os.urandom(CHUNK_MEGABYTES << 20)
        for number in range(megabytes // CHUNK_MEGABYTES):
            (folder / str(number)).write_bytes(contents)
        yield start
    finally:
        for file in folder.iterdir():
            os.truncate(file, 1)  # the chunks of a removed file stay for minutes
        shutil.rmtree(folder)
        configure_master(lab, **dict.fromkeys(settings))


def recovery(lab: Lab, megabytes: int, at_once: int) -> AbstractContextManager[Start]:
    """Stores one copy of the ballast. Starting asks for a second, `at_once` pieces at a time."""
    if isinstance(lab, CephFS):
        return _backfill(lab, megabytes, at_once)
    if isinstance(lab, MooseFS):
        return _replication(lab, megabytes, at_once)
    raise LabError(f"the lab cannot make {lab.name} recover")
