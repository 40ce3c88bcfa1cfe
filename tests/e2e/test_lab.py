"""The lab keeps its traffic to itself, and leaves nothing behind."""

import os
import signal
import subprocess

import pytest

from fslab import LabError, MooseFS
from fslab.lab import HOME
from fslab.network import PLACES
from fslab.system import REPOSITORY, birth, mounts_under, run, wait_for


def test_no_namespace_has_a_way_out(labs):
    lab = labs.get("moosefs")
    for place in PLACES:
        assert "default" not in run(
            lab.network.inside(place, ["ip", "route", "show", "table", "all"])
        )
    assert os.path.samefile(f"/proc/{lab.pid('mnt')}/ns/net", lab.network.namespace("client"))


def test_it_refuses_to_run_a_client_outside_its_namespace(folder):
    lab = MooseFS(folder=folder)
    lab.network.namespace("client").touch()
    with pytest.raises(LabError, match="refusing"):
        lab.add_client("mnt")


def test_a_failure_cleans_up(folder):
    class Broken(MooseFS):
        def client_command(self, mountpoint):
            self.pids = [self.pid(name) for name in ("relay", "metadata0", "data1")]
            return ["false"]

    lab = Broken(folder=folder / "lab")
    with pytest.raises(LabError, match="mnt ended"):
        lab.up()
    assert not any(map(birth, lab.pids))
    assert not list(folder.iterdir())


def test_ctrl_c_cleans_up():
    lab = MooseFS()
    assert not lab.folder.exists(), "take down the lab that is running"
    process = subprocess.Popen(
        [REPOSITORY / "tools/lab/lab", "up", "moosefs"], stderr=subprocess.PIPE
    )
    wait_for("a chunkserver", (lab.folder / "data0.process").exists)
    master = lab.pid("metadata0")
    process.send_signal(signal.SIGINT)
    assert b"interrupted" in process.communicate(timeout=30)[1]
    assert not birth(master)
    assert not lab.folder.exists()
    assert not mounts_under(HOME / "moosefs")
