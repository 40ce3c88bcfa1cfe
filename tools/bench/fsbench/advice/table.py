"""The trials, and the table of their outcomes."""

import sys
import tempfile
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from fslab import CLUSTERS, Lab, LabError
from fslab.lab import HOME

from ..common import cpus_awake, print_table, scratch_folder
from . import faults, habits
from .trial import Outcome, Trial

CEPH, MOOSEFS, GLUSTER = ("cephfs",), ("moosefs",), ("glusterfs",)
BOTH = (*CEPH, *MOOSEFS)
SLOW_DISKS = "replicated slow-disks"


class Row(NamedTuple):
    stage: Callable[[Trial], Outcome]
    program: str
    advice: str
    clusters: tuple[str, ...] = BOTH
    own_lab: str | None = None  # the options of one, for a trial that spoils it or needs others


ROWS = [
    Row(habits.size_without_walk, "du", "Ask for the folder's size"),
    Row(habits.parallel_walk, "ls -lR", "8 walks at a time"),
    Row(habits.parallel_chown, "chown -R", "8 walks at a time"),
    Row(habits.chown_where_needed, "chown -R", "Only files that need it"),
    Row(habits.entry_caches, "git status", "Entry caches of 60 s", MOOSEFS),
    Row(habits.local_copy, "git status", "A local copy"),
    Row(habits.missing_name_cache, "python3", "Cache missing names", (*MOOSEFS, *GLUSTER)),
    Row(habits.shorter_search_path, "python3", "A shorter search path"),
    Row(habits.parallel_files, "touch, 4 ms away", "8 files at a time"),
    Row(habits.folder_for_each_thread, "8 mkdirs in a folder", "A folder for each"),
    Row(habits.transactions, "sqlite3", "10 rows in a transaction"),
    Row(habits.asynchronous_commits, "pgbench", "synchronous_commit = off"),
    Row(habits.fewer_syncs, "dd oflag=dsync", "A tenth of the syncs"),
    Row(habits.without_sync_option, "dd, mounted sync", "Mount without it"),
    Row(habits.larger_writes, "dd bs=256", "Write 1 MiB"),
    Row(habits.larger_reads, "dd bs=512 iflag=direct", "Read 1 MiB"),
    Row(habits.listing_without_sizes, "ls -l beside a writer", "ls -1", CEPH),
    Row(habits.folder_for_the_writer, "ls -l beside a writer", "A folder for the writer", CEPH),
    Row(habits.file_for_each_host, "Two hosts write a file", "A file for each"),
    Row(habits.folder_for_each_host, "Two hosts fill a folder", "A folder for each", CEPH),
    Row(faults.resume_client, "mkdir, client stopped", "kill -CONT"),
    Row(faults.resume_server, "mkdir, server stopped", "kill -CONT"),
    Row(faults.unpause, "Writes, cluster paused", "ceph osd unpause", CEPH),
    Row(
        faults.larger_mds_cache,
        "ls -lR, small MDS cache",
        "mds_cache_memory_limit",
        CEPH,
        SLOW_DISKS,
    ),
    Row(faults.pause_the_flood, "mkdir beside a flood", "Pause the other job"),
    Row(faults.fewer_threads, "mkdir beside 8 threads", "One thread"),
    Row(faults.smaller_mtu, "Reads, large packets lost", "MTU 1280"),
    Row(faults.compress, "Text over 50 Mbit/s", "Compress it"),
    Row(faults.lift_cpu_limit, "mkdir, client throttled", "Lift the limit"),
    Row(faults.more_cpu_for_server, "mkdir, server throttled", "Lift the limit"),
    Row(faults.nicer_rivals, "mkdir beside busy loops", "nice -n 19"),
    Row(faults.fail_mds, "mkdir, MDS frozen", "ceph mds fail", CEPH, ""),
    Row(faults.mark_osd_down, "Writes, OSD frozen", "ceph osd down", CEPH, "replicated"),
    Row(faults.start_data_servers, "Writes, data servers down", "Start them", BOTH, "bluestore"),
    Row(faults.start_master, "mkdir, master killed", "mfsmaster -a", MOOSEFS, "no-proxy"),
    Row(faults.primary_affinity, "Reads, one OSD slow", "primary-affinity 0", CEPH, "replicated"),
    Row(faults.osd_out, "Writes, one disk slow", "ceph osd out", CEPH, "slow-disks"),
    Row(faults.stop_chunkserver, "Reads, one chunkserver slow", "Stop it", MOOSEFS, ""),
    Row(faults.move_metadata_pool, "Writes, journal slow", "Move the pool", CEPH, SLOW_DISKS),
]


def _name(cluster: str, row: Row) -> str:
    return f"{cluster}-{row.stage.__name__.replace('_', '-')}"


def _cells(outcome: Outcome) -> list[str]:
    before, after = outcome
    assert after.seconds
    if before.seconds is None:
        return ["blocked", f"{after.seconds:.2f}", "", "", ""]
    ratio, saved = before.seconds / after.seconds, 1 - after.seconds / before.seconds
    times = [f"{before.seconds:.2f}", f"{after.seconds:.2f}"]
    return [*times, f"{ratio:.1f}", f"{saved:.0%}", before.projected]


def _try(lab: Lab, row: Row) -> list[str]:
    folder = Path(tempfile.mkdtemp(dir=lab.mount))
    folder.chmod(0o755)
    with scratch_folder() as scratch:
        outcome = row.stage(Trial(lab, folder, scratch))
    cells = _cells(outcome)
    print(_name(lab.name, row), *cells, outcome[0].advice, file=sys.stderr)
    return [row.program, row.advice, lab.name, *cells]


def _try_in_one_lab(cluster: str, options: str, rows: list[Row]) -> dict[Row, list[str]]:
    kind = CLUSTERS[cluster]
    lines: dict[Row, list[str]] = {}
    known = [each for each in options.split() if each in ("no-proxy", *kind.known_options)]
    with kind(*known, folder=HOME / f"advice-{cluster}") as lab, cpus_awake():
        for row in rows:
            if lines:
                lab.set_all_faults()
                lab.mount_again()
            lines[row] = _try(lab, row)
    return lines


def try_advice(patterns: list[str]) -> None:
    lines: list[tuple[Row, list[str]]] = []
    for cluster in (*BOTH, *GLUSTER):
        rows = [
            row
            for row in ROWS
            if cluster in row.clusters and any(fnmatch(_name(cluster, row), p) for p in patterns)
        ]
        labs = [("other-client", [row for row in rows if row.own_lab is None])]
        labs += [(row.own_lab, [row]) for row in rows if row.own_lab is not None]
        for options, some in labs:
            lines += _try_in_one_lab(cluster, options, some).items() if some else []
    if not lines:
        raise LabError("no trial has such a name; they look like moosefs-entry-caches")
    headings = ["program", "advice", "on", "before, s", "after, s", "ratio", "saved", "projected"]
    lines.sort(key=lambda line: ROWS.index(line[0]))
    print_table("Following the advice", headings, [cells for _, cells in lines])
