"""Follows docs/guide.md on a real cluster, with the troubles that it shows."""

import re
import shlex
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from fsbench.common import FSPRISM
from fslab import Node
from fslab.processes import stopped
from fslab.ssh import login
from fslab.system import REPOSITORY
from timing import timing

GUIDE = (REPOSITORY / "docs/guide.md").read_text()
STEPS = re.findall(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", GUIDE, re.M)
WRITER = """
while :; do for n in $(seq 16); do
    dd if=/dev/urandom of=/mnt/cephfs/part$n bs=64k count=2 oflag=direct conv=notrunc
done; done
"""


def write_stand_ins(lab, folder):
    """The real ssh and scp, which know osd1 by its name, and find `folder` as the home there."""
    *ssh, address = login(lab, lab.server_on("osd1"))
    options = shlex.join(ssh[1:])
    scripts = {
        "sudo": 'exec "$@"',
        "ssh": f'shift; exec /usr/bin/ssh {options} {address} "cd {folder}; PATH=bin:/bin; $*"',
        "scp": f'exec /usr/bin/scp -O {options} "$1" {address}:{folder}',
    }
    (folder / "bin").mkdir()
    for name, script in scripts.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)


@contextmanager
def client_host(lab):
    with Node() as node:
        for place in "/mnt", "/var/log", "/usr/local/bin":
            node.run("mount", "-t", "tmpfs", "none", place)
        node.run("mkdir", "/mnt/cephfs")
        node.run("cp", FSPRISM, "/usr/local/bin")
        node.mount(lab, Path("/mnt/cephfs"))
        node.start(["sh", "-c", WRITER])
        yield node


def freeze_the_mds(lab, node):
    """Between two quiet times, in which the recorder learns what is usual."""
    time.sleep(3)
    with stopped(lab.pid("metadata0")):
        node.start(["mkdir", "/mnt/cephfs/new"])
        time.sleep(3)
    time.sleep(3)


def outline(report):
    """What does not change from run to run."""
    return re.findall(r"^(?:More: .*|Incident at|Cause:|Try:|\w+ +(?:client|echo)  )", report, re.M)


def test_the_commands_of_the_guide_give_what_it_shows(labs, folder):
    lab = labs.get("cephfs", "hosts", "slow-disks")
    write_stand_ins(lab, folder)
    lab.set_faults(disk1=30)
    shell = ["env", f"PATH={folder}/bin:/usr/local/bin:/usr/bin", "sh", "-c"]
    outputs = []
    with client_host(lab) as node:
        for typed, shown in STEPS:
            command = lab.network.inside("client", [*shell, typed.replace(" 30s", " 4s")])
            if "--retain" in typed:
                lab.set_faults()
                recorder = subprocess.Popen(node.inside(command), stderr=subprocess.PIPE, text=True)
                for line in shown.splitlines(keepends=True):
                    assert recorder.stderr.readline() == line
                freeze_the_mds(lab, node)
            else:
                outputs.append((outline(output := node.run(*command)), outline(shown)))
                print(f"$ {typed}\n{output}")
    recorder.communicate()
    assert len(outputs) == 6
    with timing():
        assert [got for got, _ in outputs] == [shown for _, shown in outputs]
