"""Agents put a delay behind the lab's servers in its stage, and name its culprit."""

import tempfile
from pathlib import Path

import pytest

from fsbench.common import agents_on
from fsbench.stages import (
    CASES,
    COMPARISONS,
    LAB_OPTIONS,
    compare_with_history,
    landed_share,
    trace_work,
)
from support import assert_parts_add_up, findings_of, fsprism, long, ops_of, report_of, traced
from timing import timing

COUNT = 12


@pytest.mark.parametrize(
    ("cluster", "case", "release"),
    [(each.cluster, each, ()) for each in CASES]
    + [long(each.cluster, each, ("debian13",)) for each in CASES],
    ids=lambda value: "-".join(value[1:3] or value) if isinstance(value, tuple) else value,
)
@pytest.mark.timeout(1800)  # the first use of Debian 13 makes its root
def test_a_delay_lands_in_its_stage_with_its_culprit(labs, awake, cluster, case, release):
    lab = labs.get(cluster, *LAB_OPTIONS[cluster], *release)
    share = landed_share(lab, case, COUNT)
    with timing():
        assert share >= 0.9


@pytest.fixture
def cephfs(labs):
    return labs.get("cephfs", *LAB_OPTIONS["cephfs"])


@pytest.mark.parametrize("what", COMPARISONS, ids=lambda each: each.fault)
def test_the_daemons_own_history_agrees(cephfs, what):
    ours, theirs = compare_with_history(cephfs, what, COUNT)
    with timing():
        assert ours == pytest.approx(theirs, rel=0.1)


def test_one_slow_call_reads_down_to_a_replicas_disk_in_every_output(cephfs, folder):
    capture = folder / "capture"
    cephfs.set_faults(disk1=50)
    keep = ["--record", capture, "--capture", "--events"]
    live = trace_work(cephfs, "overwrites", COUNT, *agents_on(cephfs), *keep)
    assert_parts_add_up(live)
    for again in report_of("report", capture), report_of("report", capture, "--resplit"):
        for key in "phases", "stages", "agents", "servers", "slowest":
            assert again[key] == live[key], key
    disk = cephfs.disk_of("data1").name
    requests = [each for call in live["slowest"] for each in call["requests"]]
    paths = [{(s["depth"], s["daemon"], s["stage"]) for s in each["stages"]} for each in requests]
    text = fsprism("report", capture, "--details").stdout
    page = fsprism("report", capture, "--format=html").stdout
    fsprism("report", capture, "--output", folder / "timeline.perfetto")
    with timing():
        assert any({(0, "osd.0", "replica"), (1, "osd.1", "disk")} <= path for path in paths)
        assert any("> disk" in line and disk in line for line in text.splitlines())
        assert disk in page and disk.encode() in (folder / "timeline.perfetto").read_bytes()


def test_without_uprobes_it_still_finds_a_replica_and_says_what_it_misses(cephfs):
    cephfs.set_faults(replica=50)
    agents = [f"{option} --no-uprobes" for option in agents_on(cephfs, "osd0", "osd1")]
    report = trace_work(cephfs, "overwrites", COUNT, *agents)
    assert "--no-uprobes" in findings_of(report)["agent-gap"]["advice"]
    with timing():
        assert ops_of(report)["fsync"]["data_us"]["replica"] > 45_000


def test_an_mds_that_has_nothing_cached_waits_for_its_fetches(cephfs, folder):
    own = Path(tempfile.mkdtemp(dir=cephfs.mount))
    files = [own / str(number) / "file" for number in range(COUNT)]
    for file in files:
        file.parent.mkdir()
        file.touch()
    cephfs.mount_again()
    cephfs.forget_metadata()
    cephfs.set_faults(journal=20)
    inside = cephfs.network.inside("wire", [])
    report = traced(folder, cephfs.mount, "stat", *files, words=agents_on(cephfs), prefix=inside)
    stat, first = ops_of(report)["stat"], report["stages"][0]
    with timing():
        assert stat["metadata_us"]["fetch"] > 0.9 * stat["split_us"]["metadata"]
        assert (first["stage"], first["culprit"][:5]) == ("fetch", "osd.2")


def test_a_faster_mds_does_nothing_for_a_wait_on_another_client(cephfs, folder):
    cephfs.set_faults(**{"other-client": 50})
    keep = ["--record", folder / "capture", "--capture", "--anonymize"]
    live = trace_work(cephfs, "stats_of_a_log", COUNT, *agents_on(cephfs), *keep)
    projection = report_of("report", folder / "capture", "--what-if", "metadata=0.1x")["projection"]
    anonymous = fsprism("report", folder / "capture", "--resplit", "--format=json").stdout
    assert not [name for name in ("builder7", "mds1", "osd0", "nsenter") if name in anonymous]
    with timing():
        assert ops_of(live)["stat"]["metadata_us"]["other_client"] > 45_000
        assert projection["projected_wait_seconds"] > 0.9 * projection["recorded_wait_seconds"]


@pytest.mark.parametrize("options", [("msgr1", "ipv6"), long(("no-proxy",))], ids="-".join)
def test_the_clients_traffic_names_the_daemons_without_an_agent(labs, options):
    """msgr2 has the name only in a connection's greeting, and the MDS's is over by then."""
    lab = labs.get("cephfs", *options)
    lab.mount_again()
    report = trace_work(lab, "new_files", COUNT)
    names = {"osd.0", "osd.1", "mds.0" if "msgr1" in options else None}
    assert names <= {each["name"] for each in report["servers"]}
    assert report["agents"] == report["stages"] == []


def test_encrypted_traffic_is_not_joined_and_the_report_says_so(labs):
    lab = labs.get("cephfs", "secure")
    report = trace_work(lab, "new_files", 3 * COUNT, *agents_on(lab))
    assert report["stages"] == []
    assert "Encrypted" in findings_of(report)["agent-gap"]["advice"]
    assert all(each["cpu_share"] > 0 for each in report["agents"][0]["daemons"])


@pytest.mark.parametrize("cluster", ["glusterfs", "moosefs", "cephfs"])
def test_the_border_is_exact_with_no_echoes(labs, cluster):
    lab = labs.get(cluster)
    lab.set_faults(network=10, metadata=20, data=20)
    report = trace_work(lab, "new_files", COUNT, *agents_on(lab), "--no-ping")
    for server in (each for each in report["servers"] if each["requests"] >= COUNT):
        assert server["joined_share"] >= 0.9 and server["service_us"]["p50"] >= 19_800
    create = ops_of(report)["create"]
    assert create["split_us"]["network"] >= 10_000
    assert create["unknown_us"]["network_or_server"] == 0
