"""The manual's recipes for whole studies, scaled down, on the lab."""

import json
import re
import shlex
from statistics import median

import pytest

from fslab.hosts import Hosts
from fslab.system import REPOSITORY
from support import fsprism, long

RECIPES = (REPOSITORY / "docs/studies.md").read_text().split("## Recipes")[1].split("\n## ")[0]
BLOCKS = re.findall(r"```sh\n(.*?)```", RECIPES.replace("\\\n", ""), re.S)
SHRUNK = ["--scale", "0.00002", "--threads", "2", "--samples", "1"]


def run_recipe(block, lab, host_folder):
    """The last DIR of each line is the lab's, and any other a host folder."""
    for line in block.splitlines():
        before, _, words = line.partition("fsprism ")
        words = shlex.split(words)
        mounts = [i for i, word in enumerate(words) if word.startswith("/mnt/")]
        for i in mounts:
            words[i] = lab.mount if i == mounts[-1] else host_folder
        words = [str(lab.pid("data0")) if word == "ceph-osd" else word for word in words]
        words += ["--vary", "threads=1,2"] * ("--until-saturated" in words)
        # A phase of 20 ms can be over before its files are open, so a lone one gets longer.
        words += ["--duration", "200ms" if "--phases" in words else "20ms"]
        prefix = Hosts(lab, 2).launcher(2) if "mpirun" in before else lab.network.inside("wire", [])
        runs = json.loads(fsprism(*words, *SHRUNK, "--format", "json", prefix=prefix).stdout)[
            "runs"
        ]
        assert len(runs) >= len(mounts) and runs[-1]["target"]["filesystem"] == lab.name
        assert all(median(phase["iops"] for phase in run["phases"]) > 0 for run in runs)
        assert runs[-1]["servers"] and not any(run["incomplete"] for run in runs)


@pytest.mark.parametrize(
    ("number", "cluster"),
    [
        long(0, "cephfs"),
        long(1, "cephfs"),
        long(2, "moosefs"),
        (3, "moosefs"),
        (4, "moosefs"),
        long(4, "glusterfs"),
    ],
)
def test_recipe(labs, memory, folder, monkeypatch, number, cluster):
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    assert len(BLOCKS) == 5
    run_recipe(BLOCKS[number], labs.get(cluster), memory)
