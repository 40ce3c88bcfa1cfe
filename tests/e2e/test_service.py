"""The service's own command line and capabilities, on a node that has no systemd."""

import json
import os
import signal
import subprocess
from string import Template

import pytest

from fsbench.common import FSPRISM
from fslab import Node
from fslab.system import REPOSITORY, children_of
from support import count_of

pytestmark = pytest.mark.alone


def test_the_service_records_a_mount_that_was_there_before_it(labs, point):
    lines = (REPOSITORY / "contrib/fsprism.service.in").read_text().splitlines()
    unit = dict(line.split("=", 1) for line in lines if "=" in line)
    variables = dict([unit["Environment"].split("=")], FSPRISM_OPTIONS="")
    words = Template(unit["ExecStart"]).substitute(variables).split()[1:]
    kept = unit["CapabilityBoundingSet"].lower().replace("cap_", "+").replace(" ", ",")
    command = ["setpriv", "--no-new-privs", f"--bounding-set=-all,{kept}", FSPRISM, *words]
    lab = labs.get("moosefs")
    with Node() as node:
        node.run("mount", "-t", "tmpfs", "none", "/var/log")
        node.run("mkdir", "--mode=700", f"/var/log/{unit['LogsDirectory']}")
        node.mount(lab, point)
        with subprocess.Popen(node.inside(command), stderr=subprocess.PIPE, text=True) as service:
            assert any("tracing every network filesystem" in line for line in service.stderr)
            try:
                node.run("mkdir", *(point / f"service{number}" for number in range(5)))
            finally:
                os.kill(children_of(service.pid)[0], signal.SIGTERM)
            messages = service.stderr.read()
        assert service.returncode == 0, messages
        folder = words[words.index("--record") + 1]
        (run,) = json.loads(node.run(FSPRISM, "report", folder, "--format", "json"))["runs"]
    assert (count_of(run, "mkdir"), run["probes"]["missing"]) == (5, [])
