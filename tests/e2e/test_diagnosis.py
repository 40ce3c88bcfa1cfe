"""Faults that people really have, and what the report says of them. tests/corpus has more."""

import json
import os
import subprocess
import time

import pytest

from fsbench.accuracy import Outcome
from fsbench.common import bench, cpus_awake, fsprism_in
from fslab.system import run, wait_for
from support import chunks_uncached, disk_of, findings_of, limited, ops_of, share, stopped, traced
from timing import timing

FILES = ("--workload", "smallfile", "--files")
BLOCKS = ("--workload", "direct", "--file-size")


def test_the_slowest_calls_name_their_requests(lab):
    lab.set_faults(metadata=20)
    slowest = bench(lab, "--phases", "delete", "--files", "5")["slowest"][0]
    unlink = slowest["requests"][-1]
    assert slowest["path"].startswith(f"{lab.mount}/fsprism-")
    assert (unlink["type"], unlink["role"]) == ("unlink", "metadata")
    assert unlink["server"].startswith(lab.address("metadata0"))
    assert int(unlink["id"]) > 0
    assert unlink["split_us"]["metadata"] <= slowest["latency_us"]
    assert unlink["duration_us"] > 20_000


@pytest.mark.long_on("cephfs")
def test_request_counts_agree_with_the_servers(lab, awake):
    time.sleep(1)
    before = lab.requests_served()
    report = bench(
        lab, "--threads", "4", "--files", "150", "--file-size", "64k", "--block-size", "4k"
    )
    served = {name: count - before[name] for name, count in lab.requests_served().items()}
    seen = dict.fromkeys(served, 0)
    for server in report["servers"]:
        for name, count in server["requests_by_type"].items():
            # An MDS does not count the flushing of capabilities among its requests.
            key = name if name in seen else server["role"]
            if key in seen and name != "flush-caps":
                seen[key] += count
    assert seen == pytest.approx(served, rel=0.01, abs=2)
    assert max(served.values()) > 500


def test_a_stopped_metadata_server_is_named_while_calls_wait(lab, folder):
    recording, server = folder / "recording", lab.pid("metadata0")
    script = f"read go; mkdir {lab.mount}/stuck; rmdir {lab.mount}/stuck"
    words = ("run", lab.mount, "--record", recording, "--", "sh", "-c", f"echo; {script}")

    def report():
        return json.loads(run(fsprism_in(lab, "report", recording, "--format", "json")))["runs"][0]

    with subprocess.Popen(
        fsprism_in(lab, *words), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        with stopped(server):
            process.stdin.close()
            wait_for("the call to be listed", lambda: report()["waiting"], 10)
            live = report()
    assert (live["waiting"][0]["op"], live["waiting"][0]["process"]) == ("mkdir", "mkdir")
    assert lab.address("metadata0") in findings_of(live)["still-waiting"]["text"]
    finished = report()
    assert finished["waiting"] == []
    assert ops_of(finished)["mkdir"]["latency_us"]["max"] > 1e6


@pytest.mark.long
def test_a_throttled_disk_under_a_chunkserver(labs):
    lab = labs.get("moosefs", "no-proxy")
    words = (*BLOCKS, "4M", "--phases", "seq-read", "--threads", "4", "--via", "direct")
    disk = disk_of(lab.folder)
    version_1, version_2 = (
        {"blkio.throttle.read_bps_device": f"{disk} 4000000"},
        {"io.max": f"{disk} rbps=4000000"},
    )
    throttle = limited([lab.pid("data0"), lab.pid("data1")], "blkio", version_1, version_2)
    with chunks_uncached(lab), cpus_awake():
        before = bench(lab, *words)
        with throttle:
            outcome = Outcome(before, bench(lab, *words))
    with timing():
        assert outcome.landed("data") >= 0.8, outcome.growth


@pytest.mark.long
def test_a_second_client_that_holds_capabilities(labs, folder, awake):
    lab = labs.get("cephfs", "no-proxy")
    other = lab.folder / "other"
    if not other.exists():
        lab.add_client("other")
    (other / "shared").write_text("held")
    script = f"echo; read go; cat {lab.mount}/shared"
    words = (
        "run",
        lab.mount,
        "--format",
        "json",
        "--output",
        folder / "report",
        "--",
        "sh",
        "-c",
        script,
    )
    with subprocess.Popen(
        fsprism_in(lab, *words), stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        with open(other / "shared", "ab", 0) as held:
            held.write(b" and dirty")
            with stopped(lab.pid("other")):  # slow to give them back
                process.stdin.close()
                time.sleep(1)
        assert process.stdout.read() == b"held and dirty"
    slowest = json.loads((folder / "report").read_text())["runs"][0]["slowest"][0]
    with timing():
        assert slowest["latency_us"] > 500_000
        assert slowest["split_us"]["metadata"] > 0.9 * slowest["latency_us"]


@pytest.mark.long
def test_two_mounts_on_one_host_are_told_apart(labs, awake):
    lab = labs.get("cephfs", "two-mds")
    other = lab.add_client("other")
    (lab.mount / "pinned").mkdir()
    (lab.mount / "pinned/content").touch()
    os.setxattr(lab.mount / "pinned", "ceph.dir.pin", b"1")

    def is_exported():
        subtrees = lab.ask("metadata0", "get", "subtrees")
        return any(
            tree["dir"]["path"] == "/pinned" and tree["auth_first"] == 1 for tree in subtrees
        )

    noise = subprocess.Popen(
        ["sh", "-c", f"while :; do ln -s x {other}/link; rm {other}/link; done"]
    )
    try:
        wait_for("the export", is_exported, 30)
        lab.set_faults(metadata=5)
        report = bench(lab, *FILES, "30", folder=lab.mount / "pinned")
    finally:
        noise.kill()
        noise.wait()
    types = [server["requests_by_type"] for server in report["servers"]]
    assert sum(each.get("create", 0) for each in types) == 30
    assert sum(server["role"] == "metadata" for server in report["servers"]) == 2
    assert not any("symlink" in each for each in types)
    with timing():
        assert share(ops_of(report, "create")["create"], "metadata") > 0.6


# It uses chmod because the client sends the cut request again, and a second create would fail.
ACROSS_A_CUT = """
import os, subprocess, sys, time
def work(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        os.chmod(sys.argv[1], 0o600)
work(0.5)
assert b"9421" in subprocess.check_output(sys.argv[2:])
work(2.1)
"""


def test_a_reconnect_is_followed(labs, folder, awake):
    lab = labs.get("moosefs", "no-proxy", "fsync")  # the lab that test_outages.py needs
    (lab.mount / "reconnect").touch()
    cut = lab.network.inside("servers", ["ss", "-K", "sport = 9421"])
    command = ["python3", "-c", ACROSS_A_CUT, lab.mount / "reconnect", *cut]
    report = traced(folder, lab.mount, *command, prefix=lab.network.inside("wire", []))
    last = report["intervals"][-1]["split_us"]
    assert last["metadata"] > 0
    with timing():
        assert last["unknown"] < last["metadata"]
    assert ops_of(report)["chmod"]["requests_per_op"]["metadata"] == pytest.approx(2, rel=0.02)
