"""The drill stages its cases live, and scores them again without a lab."""

import os
import subprocess
import sys

import pytest

from fsbench.drill.score import results_of
from fslab.system import REPOSITORY
from timing import timing

FAULTY = ("moosefs-frozen-metadata", "moosefs-held-lock+spikes", "cephfs-ls-beside-writer")
HEALTHY = "moosefs-healthy-ls"


def drill(folder, **environment):
    only = [f"--only={name}" for name in (*FAULTY, HEALTHY)]
    command = [sys.executable, REPOSITORY / "tools/bench/bench", "incidents", "--keep", folder]
    return subprocess.check_output([*command, *only], text=True, env=os.environ | environment)


@pytest.mark.long
@pytest.mark.timeout(300)
def test_the_drill_finds_its_incidents(folder):
    table = drill(folder)
    assert "| with agents" in table
    assert drill(folder, FSPRISM_LAB_HOME="/dev/null/no-lab-can-start-here") == table
    for name in (*FAULTY, HEALTHY):
        with_agents, alone = results_of(name, folder)
        assert with_agents.report["agents"] and not alone.report["agents"]
        with timing():
            expected = "quiet" if name == HEALTHY else "right"
            assert (with_agents.outcome, alone.outcome) == (expected, expected), table
