"""The mount's options, and its client's kind and version."""

import os
import re
import subprocess

import pytest

from fsbench.common import mounted_filesystem
from fslab.processes import stopped
from support import ops_of, report_of, traced

SECRET = "hunter2"
TUNED = {
    "moosefs": (["-o", f"mfsentrycacheto=7,mfspassword={SECRET}"], "mfsentrycacheto", "7.000"),
    "cephfs": (
        ["--client-cache-size", "777", f"--client_metadata=pw={SECRET}"],
        "client_cache_size",
        "777",
    ),
}


def version_of(lab):
    command = lab.network.inside("client", [lab.client_command(lab.mount)[0], "--version"])
    done = subprocess.run(command, capture_output=True, text=True)
    return re.search(r"(?:FS|ceph) version:? (\d+\.\d+\.\d+)", done.stdout + done.stderr)[1]


@pytest.fixture
def tuned(lab):
    point = lab.add_client("tuned", options=TUNED[lab.name][0])
    yield point
    lab.remove_client("tuned")


def test_a_daemons_options_and_version_are_recorded_but_no_secret(lab, tuned, folder):
    _, name, value = TUNED[lab.name]
    words, prefix = ("--record", folder / "recording"), lab.network.inside("wire", [])
    report = traced(folder, tuned, "true", words=words, prefix=prefix)
    target = report["target"]
    assert (target["client_kind"], target["client_version"]) == ("fuse", version_of(lab))
    assert target["options"][name] == value
    assert SECRET not in (folder / "report").read_text()
    assert report_of("report", folder / "recording")["target"] == target


def test_reading_them_adds_no_call_and_outlasts_no_stopped_daemon(lab, tuned, folder):
    words, prefix = ("trace", tuned, "--duration", "100ms"), lab.network.inside("wire", [])
    assert ops_of(report_of(*words, prefix=prefix)) == {}
    with stopped(lab.pid("tuned")):
        report = report_of(*words, prefix=prefix)
    assert ops_of(report) == {}
    assert report["target"]["client_version"] == version_of(lab)


def test_a_kernel_client_has_the_kernels_release(folder):
    with mounted_filesystem("-t", "tmpfs", "-o", "noatime,uid=7", "none", folder / "a") as point:
        plain = traced(folder, point, "true")["target"]
        hidden = traced(folder, point, "true", words=["--anonymize"])["target"]
    release = os.uname().release
    assert (plain["client_kind"], plain["client_version"]) == ("kernel", release)
    assert hidden["client_version"] == re.match(r"[\d.]+", release)[0]
    assert plain["options"] == hidden["options"] == {"noatime": ""}
