"""The drill's cases. A case is one function that draws a plan, and one row of CASES."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fslab import CephFS, MooseFS
from fslab.lab import DISKS, OTHER_CLIENT
from fslab.network import OTHER_CLIENT_HOST
from fslab.processes import few_dirty_pages, hogs_on, killed, stopped, throttled
from fslab.recovery import recovery

from . import work
from .scene import Fault, Plan, Scene, Spell, Work, together

NAMES = (work.tar, work.git, work.rsync)
WRITERS = (work.dd_write, work.rsync_synced)
DATA = (*WRITERS, work.dd_read)
DATA_SERVERS = ("data0", "data1")


def _addresses(scene: Scene, *servers: str) -> list[list[str]]:
    return [[scene.lab.address(server) for server in servers]]


def _client_daemon(scene: Scene) -> list[list[str]]:
    return [["ceph-fuse" if scene.is_ceph else "mfsmount"]]


def _other_client(scene: Scene) -> list[str]:
    return [OTHER_CLIENT, scene.lab.network.address(OTHER_CLIENT_HOST)]


def _rival(scene: Scene, what: str, folder: str, number: int) -> Fault:
    script = Path(__file__).with_name("rivals.py")
    return scene.beside([work.PYTHON, "-I", script, what, scene.other_folder / folder, str(number)])


def _lan(scene: Scene) -> Fault:
    return scene.faults(network=scene.between("network_ms", 1, 3))


def _on_one_server(scene: Scene) -> Work:
    """A MooseFS client writes to both copies through one server, and cannot tell them apart."""
    return scene.work(*DATA) if scene.is_ceph else work.dd_read(scene)


@contextmanager
def _with_client(scene: Scene, fault: Callable[[int], Fault]) -> Iterator[None]:
    """The run has a new client, whose process id the plan cannot know."""
    with fault(scene.lab.pid("mnt")):
        yield


# The servers.


def frozen_metadata(scene: Scene) -> Plan:
    fault = stopped(scene.lab.pid("metadata0"))
    return Plan(scene.work(*NAMES), fault, scene.spell(), _addresses(scene, "metadata0"))


def frozen_data(scene: Scene) -> Plan:
    server = scene.one_of("server", *DATA_SERVERS)
    fault = stopped(scene.lab.pid(server))
    return Plan(_on_one_server(scene), fault, scene.spell(), _addresses(scene, server))


def failover(scene: Scene) -> Plan:
    assert isinstance(scene.lab, CephFS)
    scene.lab.add_standby()
    fault = scene.lab.failing_over(signal.SIGKILL)
    culprit = _addresses(scene, "metadata0", "metadata1")
    return Plan(scene.work(*NAMES), fault, scene.spell(), culprit)


def killed_master(scene: Scene) -> Plan:
    fault, culprit = killed(scene.lab, "metadata0"), _addresses(scene, "metadata0")
    return Plan(work.empty_files(scene), fault, scene.spell(), culprit)


def paused(scene: Scene) -> Plan:
    assert isinstance(scene.lab, CephFS)
    return Plan(scene.work(*DATA), scene.lab.paused(), scene.spell(), [["pool"]])


def inactive(scene: Scene) -> Plan:
    assert isinstance(scene.lab, CephFS)
    return Plan(scene.work(*DATA), scene.lab.inactive(), scene.spell(), [["pool 2"]])


def no_chunkserver(scene: Scene) -> Plan:
    fault = killed(scene.lab, *DATA_SERVERS)
    return Plan(scene.work(*NAMES), fault, scene.spell(), [["chunkserver"]])


def delayed_server(scene: Scene) -> Plan:
    server = scene.one_of("server", *DATA_SERVERS)
    fault = scene.faults(**{server: scene.between("delay_ms", 20, 60)})
    return Plan(scene.work(*DATA), fault, scene.spell_or_always(), _addresses(scene, server))


def _coded_reads(scene: Scene) -> Work:
    assert isinstance(scene.lab, MooseFS)
    scene.lab.erasure_code(work.large_files(scene))
    return work.dd_read(scene)


def delayed_parts(scene: Scene) -> Plan:
    """A read needs parts from both hosts, and so always waits for the slow one."""
    return replace(delayed_server(scene), work=_coded_reads(scene))


def frozen_parts(scene: Scene) -> Plan:
    return replace(frozen_data(scene), work=_coded_reads(scene))


def starved_server(scene: Scene) -> Plan:
    server = scene.one_of("server", *DATA_SERVERS)
    fault = throttled(scene.lab.pid(server), 1000 * scene.between("period_ms", 20, 50))
    return Plan(_on_one_server(scene), fault, scene.spell_or_always(), _addresses(scene, server))


def flooded(scene: Scene) -> Plan:
    """A small server: a tenth of a CPU or less."""
    (scene.folder / "flood").mkdir()
    period = scene.between("period_ms", 8, 14) * (1 if scene.is_ceph else 3)
    small = throttled(scene.lab.pid("metadata0"), 1000 * period)
    fault = together(_rival(scene, "flood", "flood", scene.between("threads", 6, 10)), small)
    alone = _addresses(scene, "metadata0")
    return Plan(scene.work(*NAMES), fault, None, [_other_client(scene)], alone)


# Behind the servers. Without an agent, all that shows is that the server is slow.


def _behind(program: Work, fault: Fault, spell: Spell | None, *culprit: list[str]) -> Plan:
    return Plan(program, fault, spell, culprit, also_true_alone=["slow-server"])


def slow_disk(scene: Scene) -> Plan:
    server = scene.one_of("server", *DATA_SERVERS)
    fault = scene.faults(**{DISKS[server]: scene.between("delay_ms", 15, 50)})
    host, device = scene.lab.host_names[server], scene.lab.disk_of(server).name
    return _behind(scene.work(*WRITERS), fault, scene.spell_or_always(), [host], [device])


def slow_disk_under_sqlite(scene: Scene) -> Plan:
    return replace(slow_disk(scene), work=work.sqlite_rows(scene), also_true=["sync-heavy"])


def slow_replica(scene: Scene) -> Plan:
    fault = scene.faults(replica=scene.between("delay_ms", 30, 80))
    culprit = _addresses(scene, *DATA_SERVERS)
    return _behind(scene.work(*WRITERS), fault, scene.spell_or_always(), *culprit)


def slow_journal(scene: Scene) -> Plan:
    fault = scene.faults(journal=scene.between("delay_ms", 20, 60))
    culprit = _addresses(scene, "journal")
    return _behind(work.rsync_synced(scene), fault, scene.spell_or_always(), *culprit)


@contextmanager
def _cold_mds(lab: CephFS) -> Iterator[None]:
    lab.forget_metadata()
    yield


def cold_mds(scene: Scene) -> Plan:
    assert isinstance(scene.lab, CephFS)
    program = work.stat_of_scattered_files(scene)
    fault = together(_cold_mds(scene.lab), scene.faults(journal=scene.between("disk_ms", 5, 15)))
    return _behind(program, fault, None, ["mds.metadata0", "mds.0"])


@contextmanager
def _recovering(scene: Scene, disk: str, megabytes: int, at_once: int) -> Iterator[None]:
    """With ballast for ten seconds at the disk's limit, which outlasts the run."""
    with (
        recovery(scene.lab, 10 * megabytes, at_once) as start,
        scene.faults(**{f"{disk}-megabytes": megabytes}),
    ):
        start()
        yield


def recovering(scene: Scene) -> Plan:
    server = scene.one_of("server", *DATA_SERVERS)
    limit, at_once = scene.between("disk_megabytes", 40, 80), scene.between("at_once", 6, 12)
    fault = _recovering(scene, DISKS[server], limit, at_once)
    return _behind(scene.work(*WRITERS), fault, None, [scene.lab.host_names[server]])


# Others who want the same files.


def _shared(scene: Scene, program: Work, rival: Fault, names: list[str], delay: int) -> Plan:
    fault = together(scene.faults(**{"other-client": delay}), rival)
    return Plan(program, fault, None, [names, _other_client(scene)], [names])


def ls_beside_writer(scene: Scene) -> Plan:
    rival = _rival(scene, "append", "logs", scene.between("pause_ms", 2, 10))
    return _shared(scene, work.ls(scene), rival, ["logs"], scene.between("other_ms", 1, 10))


def shared_file(scene: Scene) -> Plan:
    kilobytes = scene.between("kilobytes", 256, 1024)
    program, rival = work.dd_shared(scene, kilobytes), _rival(scene, "overwrite", "", kilobytes)
    names = ["shared.dat"]
    return _shared(scene, program, rival, names, scene.between("other_ms", 10, 30))


def shared_folder(scene: Scene) -> Plan:
    (scene.folder / "spool").mkdir()
    program = Work("touch and ls", "touch spool/ours$n; ls spool; rm spool/ours$n")
    rival = _rival(scene, "create", "spool", scene.between("pause_ms", 5, 20))
    return _shared(scene, program, rival, ["spool"], scene.between("other_ms", 15, 40))


def held_lock(scene: Scene) -> Plan:
    (scene.folder / "job.lock").touch()
    place = scene.one_of("holder", OTHER_CLIENT, "client")
    lock = (scene.other_folder if place == OTHER_CLIENT else scene.folder) / "job.lock"
    holder = scene.beside(["flock", lock, "sh", "-c", "echo; sleep 60"], place)
    program = Work("flock cp", "flock job.lock cp /etc/passwd copy$n; sleep 0.02")
    return Plan(program, holder, scene.spell(), [["job.lock"]])


def crowded_folder(scene: Scene) -> Plan:
    (scene.folder / "spool").mkdir()
    tool, count = scene.one_of("tool", "touch", "mkdir"), scene.between("processes", 6, 16)
    script = f"seq -f spool/$n-%g 5000 | xargs -P{count} -n100 {tool}"
    return Plan(Work(f"xargs -P {tool}", script), _lan(scene), None, [["spool"]])


# The network.


def spikes(scene: Scene) -> Plan:
    way = scene.one_of("way", "spikes", "spikes-up", "spikes-down")
    fault = scene.faults(**{way: scene.between("spike_ms", 15, 60)})
    culprit = _addresses(scene, "metadata0", *DATA_SERVERS)
    return Plan(scene.work(*NAMES), fault, scene.spell_or_always(), culprit)


def loss(scene: Scene) -> Plan:
    """Ceph has more packets in flight, so TCP mends most of a light loss at once."""
    fault = scene.faults(loss=scene.between("percent", *((10, 16) if scene.is_ceph else (2, 8))))
    return Plan(scene.work(*NAMES), fault, None if scene.is_ceph else scene.spell_or_always())


def large_loss(scene: Scene) -> Plan:
    """Only a program that also sends many small requests can show that those get through."""
    fault = scene.faults(**{"large-loss": scene.between("percent", 15, 30)})
    return Plan(work.rsync_small_synced(scene), fault, text="MTU")


@contextmanager
def _narrow_link(scene: Scene, megabits: int) -> Iterator[None]:
    scene.lab.network.limit(megabits)
    try:
        yield
    finally:
        scene.lab.network.limit(0)


def narrow_link(scene: Scene) -> Plan:
    return Plan(scene.work(*DATA), _narrow_link(scene, scene.between("megabits", 30, 200)))


def long_link(scene: Scene) -> Plan:
    fault = scene.faults(network=scene.between("network_ms", 1, 8))
    return Plan(scene.work(work.tar, work.git), fault)


# The client.


def frozen_client(scene: Scene) -> Plan:
    fault = _with_client(scene, stopped)
    return Plan(scene.work(*NAMES, *DATA), fault, scene.spell(), _client_daemon(scene))


def throttled_client(scene: Scene) -> Plan:
    period = 1000 * scene.between("period_ms", 10, 50)
    fault = _with_client(scene, partial(throttled, period_us=period))
    return Plan(scene.work(*NAMES), fault, scene.spell_or_always(), _client_daemon(scene))


def hogs(scene: Scene) -> Plan:
    """They share one CPU with the program and the client daemon. The servers have the others."""
    cpu, program = min(os.sched_getaffinity(0)), scene.work(*NAMES)
    fault = _with_client(scene, partial(hogs_on, cpu, scene.between("hogs", 6, 12)))
    return Plan(program._replace(script=f"taskset -pc {cpu} $$; {program.script}"), fault)


def dirty_limit(scene: Scene) -> Plan:
    """Writeback has to be slower than the writer, and the daemon's cache would keep up."""
    few = few_dirty_pages(scene.lab.mount, scene.between("limit_kilobytes", 512, 2048) << 10)
    fault = together(few, scene.faults(client=scene.between("daemon_ms", 5, 20)))
    after_reading = Spell(0.3, 2.5)
    return Plan(work.mapped_writes(scene), fault, after_reading, [["python3"]])


# Habits of the program.


def tree_walk(scene: Scene) -> Plan:
    walk = scene.one_of("walk", "du -s {}", "find {} -mtime +9", "chown -R 1:1 {}", "ls -lR {}")
    program = Work(walk.format("").strip(), walk.format(work.tree(scene)), repeats=False)
    return Plan(program, _lan(scene), None, [[walk.split()[0]]])


def same_names(scene: Scene) -> Plan:
    program = scene.work(work.python_import, work.git_status)
    return Plan(program, _lan(scene), None, [[program.name.split()[0]]])


def missing_names(scene: Scene) -> Plan:
    return Plan(work.python_with_library_path(scene), _lan(scene), None, [["python3"]])


def sqlite_commits(scene: Scene) -> Plan:
    return Plan(work.sqlite_rows(scene), culprit=[["sqlite3"], ["shop.db"]])


def postgres_commits(scene: Scene) -> Plan:
    return Plan(work.pgbench_synced(scene), culprit=[["postgres"], ["pg_wal"]])


def small_writes(scene: Scene) -> Plan:
    block = scene.one_of("block", "bs=64", "bs=512", "bs=4k oflag=direct")
    script = f"dd if=/dev/urandom of=table.dat {block} count=4000 conv=notrunc status=none"
    return Plan(Work(f"dd {block}", script), culprit=[["dd"], ["table.dat"]])


def small_reads(scene: Scene) -> Plan:
    (scene.folder / "table.dat").write_bytes(os.urandom(8 << 20))
    block = scene.one_of("block", "bs=512", "bs=4k")
    script = f"dd if=table.dat of=/dev/null {block} iflag=direct count=4000 status=none"
    return Plan(Work(f"dd {block} iflag=direct", script), culprit=[["dd"], ["table.dat"]])


def healthy(program: Callable[[Scene], Work], rounds: int, scene: Scene) -> Plan:
    once = program(scene)
    return Plan(Work(once.name, f"for n in $(seq {rounds}); do {once.script}; done", False))


# The options of the labs. Cases with the same ones share a lab.
PLAIN = "hosts other-client"
SLOW_DISKS = "hosts other-client replicated slow-disks"
PROXY = ""
ERASURE = "erasure"  # only with MooseFS 4
CEPH, MOOSEFS = ("cephfs",), ("moosefs",)


class Case(NamedTuple):
    cause: str  # or "" for a healthy run
    plan: Callable[[Scene], Plan]
    clusters: tuple[str, ...] = (*CEPH, *MOOSEFS)
    lab: str = PLAIN
    seen_alone: bool = True
    spoils_lab: bool = False  # so the next case gets a new one

    @property
    def comes_and_goes(self) -> bool:
        """Whether its fault can be set and lifted at once, under a program that goes on."""
        lasting = ("metadata-cache-misses", "recovery", "folder-lock", "dirty-throttle")
        habits = ("tree-walk", "repeated-lookups", "sync-heavy", "small-io")
        return self.cause not in ("", *lasting, *habits) and self.plan is not hogs

    @property
    def recovers_slowly(self) -> bool:
        return self.spoils_lab or self.cause == "cluster-blocked"


def _healthy(program: Callable[[Scene], Work], rounds: int = 1) -> tuple[str, Case]:
    name = program.__name__.replace("_", "-")
    return f"healthy-{name}", Case("", partial(healthy, program, rounds))


CASES = {
    "frozen-metadata": Case("server-stalled", frozen_metadata),
    "frozen-data": Case("server-stalled", frozen_data),
    "failover": Case("server-stalled", failover, CEPH, spoils_lab=True),
    "killed-master": Case("server-stalled", killed_master, MOOSEFS, spoils_lab=True),
    "paused": Case("cluster-blocked", paused, CEPH),
    "inactive": Case("cluster-blocked", inactive, CEPH),
    "no-chunkserver": Case("cluster-blocked", no_chunkserver, MOOSEFS, spoils_lab=True),
    "delayed-server": Case("slow-server", delayed_server, lab=PROXY),
    "delayed-parts": Case("slow-server", delayed_parts, MOOSEFS, ERASURE),
    "frozen-parts": Case("server-stalled", frozen_parts, MOOSEFS, ERASURE),
    "starved-server": Case("slow-server", starved_server),
    "flooded": Case("server-busy", flooded),
    "slow-disk": Case("slow-disk", slow_disk, lab=SLOW_DISKS, seen_alone=False),
    "slow-disk-sqlite": Case("slow-disk", slow_disk_under_sqlite, lab=SLOW_DISKS, seen_alone=False),
    "slow-replica": Case("slow-replica", slow_replica, lab=SLOW_DISKS, seen_alone=False),
    "slow-journal": Case("slow-journal", slow_journal, CEPH, SLOW_DISKS, seen_alone=False),
    "cold-mds": Case("metadata-cache-misses", cold_mds, CEPH, SLOW_DISKS, seen_alone=False),
    "recovering": Case("recovery", recovering, lab=SLOW_DISKS, seen_alone=False),
    "ls-beside-writer": Case("other-client", ls_beside_writer, CEPH),
    "shared-file": Case("other-client", shared_file),
    "shared-folder": Case("other-client", shared_folder, CEPH),
    "held-lock": Case("file-lock", held_lock),
    "crowded-folder": Case("folder-lock", crowded_folder),
    "spikes": Case("network-jitter", spikes),
    "loss": Case("packet-loss", loss),
    "large-loss": Case("packet-loss", large_loss),
    "narrow-link": Case("link-limit", narrow_link),
    "long-link": Case("round-trips-dominate", long_link),
    "frozen-client": Case("client-stalled", frozen_client),
    "throttled-client": Case("client-throttled", throttled_client),
    "hogs": Case("client-cpu-bound", hogs),
    "dirty-limit": Case("dirty-throttle", dirty_limit),
    "tree-walk": Case("tree-walk", tree_walk),
    "same-names": Case("repeated-lookups", same_names),
    "missing-names": Case("repeated-lookups", missing_names),
    "sqlite-commits": Case("sync-heavy", sqlite_commits),
    "postgres-commits": Case("sync-heavy", postgres_commits),
    "small-writes": Case("small-io", small_writes),
    "small-reads": Case("small-io", small_reads),
} | dict(
    [
        *(_healthy(program) for program in NAMES),
        _healthy(work.sqlite_batches),
        _healthy(work.pgbench_unsynced),
        _healthy(work.python_import),
        _healthy(work.ls),
        _healthy(work.git_status),
        _healthy(work.dd_write, 36),
        _healthy(work.dd_read, 12),
        ("healthy-parts", Case("", partial(healthy, _coded_reads, 12), MOOSEFS, ERASURE)),
        _healthy(work.rsync_synced, 2),
    ]
)

# Two cases at once, each with its own program. The lab is that of the first.
PAIRS = [
    ("held-lock", "spikes"),
    ("frozen-data", "sqlite-commits"),
    ("tree-walk", "frozen-client"),
    ("slow-disk", "held-lock"),
]
