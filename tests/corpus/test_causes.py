"""Divides a capture of each cause again, and holds its verdict to what the lab did.

`tools/corpus/corpus causes` makes those in causes/. The captures are anonymized, so a process, file
or host is known by its place in the report's other tables.
"""

from functools import cache
from pathlib import Path

import pytest

from fsbench.common import resplit
from fsbench.drill.cases import CASES
from fsbench.drill.score import outcome
from fscorpus.causes import SHORT_RUNS

CORPUS = Path(__file__).parent
MDS, DATA0, DATA1, JOURNAL = "192.0.2.10", "192.0.2.20", "192.0.2.21", "192.0.2.22"


def busiest(table):
    return lambda report: [
        max(report[table], key=lambda row: row["count"] * row["mean_us"])["name"]
    ]


def files(report):
    return [row["name"] for row in report["files"]]


def other_clients(report):
    daemons = (daemon for agent in report["agents"] for daemon in agent["daemons"])
    return [each["name"] for daemon in daemons for each in daemon["clients"] if not each["own"]]


def metadata_daemon(report):
    return [server["name"] for server in report["servers"] if server["role"] == "metadata"]


def busiest_disk(key):
    def of(report):
        disks = (row for row in report["stages"] if row["stage"] == "disk")
        return [max(disks, key=lambda row: row["share"])[key]]

    return of


process, file, folder = busiest("processes"), busiest("files"), busiest("directories")

# The capture, its cause, and then what the culprit must hold: one word of each list.
VERDICTS = [
    ("incidents/cephfs-frozen-metadata-6", "server-stalled", [MDS]),
    ("incidents/moosefs-killed-metadata-1", "server-stalled", [MDS]),
    ("incidents/cephfs-paused-writes-6", "cluster-blocked", ["pool 2"]),
    ("incidents/moosefs-killed-data-files-1", "cluster-blocked", ["chunkserver"]),
    ("cephfs-slow-server", "slow-server", [DATA1]),
    ("moosefs-slow-server", "slow-server", [DATA1]),
    ("causes/cephfs-flooded.agents", "server-busy", other_clients),
    ("agents/agent-cephfs18-disk", "slow-disk", busiest_disk("host"), busiest_disk("culprit")),
    ("agents/agent-cephfs18-replica", "slow-replica", [DATA0, DATA1]),
    ("agents/agent-cephfs18-journal", "slow-journal", [JOURNAL]),
    ("causes/cephfs-cold-mds.agents", "metadata-cache-misses", metadata_daemon),
    ("causes/cephfs-recovering.agents", "recovery", ["osd.0", "osd.1"]),
    ("causes/cephfs-large-loss.alone", "packet-loss"),
    ("causes/cephfs-ls-beside-writer.agents", "other-client", folder, other_clients),
    ("incidents/cephfs-posix-lock-1", "file-lock", file),
    ("incidents/moosefs-flock-1", "file-lock", file),
    ("causes/moosefs-crowded-folder.alone", "folder-lock", folder),
    ("conditions/moosefs-spikes-metadata-1", "network-jitter", [MDS]),
    ("conditions/cephfs-spikes-reads-1", "network-jitter", [DATA0, DATA1]),
    ("moosefs-random-loss", "packet-loss"),
    ("conditions/cephfs-large-loss-reads-1", "packet-loss"),
    ("cephfs-100-megabits", "link-limit"),
    ("cephfs-network", "round-trips-dominate"),
    ("incidents/cephfs-frozen-client-1", "client-stalled", ["ceph-fuse"]),
    ("causes/moosefs-throttled-client.alone", "client-throttled", ["mfsmount"]),
    ("causes/moosefs-hogs.alone", "client-cpu-bound"),
    ("causes/moosefs-dirty-limit.alone", "dirty-throttle", process),
    ("causes/moosefs-tree-walk.alone", "tree-walk", process),
    ("causes/moosefs-missing-names.alone", "repeated-lookups", process),
    ("causes/moosefs-sqlite-commits.alone", "sync-heavy", process, files),
    ("causes/cephfs-small-reads.alone", "small-io", process, file),
]
HEALTHY = [f"causes/{name}.{view}" for name, (view, _) in SHORT_RUNS.items() if "healthy" in name]


@cache
def report_of(name):
    return resplit(CORPUS / f"{name}.fsprism", "--by=process,file,directory")


def staged(cause, *culprit, also_true=()):
    truth = {"culprit": {"agents": culprit}, "also_true": {"agents": also_true}}
    return {"id": cause, "text": "", **truth}


@pytest.mark.parametrize("row", VERDICTS, ids=lambda row: row[0])
def test_the_verdict_names_the_cause_and_its_culprit(row):
    name, cause, *culprit = row
    report = report_of(name)
    words = [each(report) if callable(each) else each for each in culprit]
    assert outcome(report["verdict"], [staged(cause, *words)], "agents") == "right", (
        words,
        report["verdict"],
    )


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_has_no_verdict(name):
    assert report_of(name)["verdict"] is None


def test_only_the_loss_of_large_packets_points_to_the_mtu():
    assert "MTU" in report_of("causes/cephfs-large-loss.alone")["verdict"]["text"]
    assert "MTU" not in report_of("moosefs-random-loss")["verdict"]["text"]


def test_each_cause_of_the_drill_has_a_capture_and_each_capture_is_used():
    assert {row[1] for row in VERDICTS} == {case.cause for case in CASES.values()} - {""}
    used = {name for name in [*(row[0] for row in VERDICTS), *HEALTHY] if "causes/" in name}
    assert {f"causes/{path.stem}" for path in CORPUS.glob("causes/*.fsprism")} == used


@pytest.mark.parametrize(
    ("cause", "culprit", "expected"),
    [
        ("server-stalled", "mds.0 (192.0.2.10:6800)", "right"),
        ("server-stalled", "192.0.2.102", "wrong culprit"),
        ("server-stalled", None, "wrong culprit"),
        ("sync-heavy", "sqlite3", "also true"),
        ("slow-server", MDS, "wrong cause"),
    ],
)
def test_the_drill_knows_a_miss_when_it_sees_one(cause, culprit, expected):
    verdict = {"id": cause, "culprit": culprit, "text": ""}
    truth = staged("server-stalled", [MDS], also_true=["sync-heavy"])
    assert outcome(verdict, [truth], "agents") == expected
    assert outcome(verdict, [staged("")], "agents") == "false alarm"
    assert outcome(None, [truth], "agents") == "no verdict"
