"""Each script in tools/bpftrace runs alone, and counts what a known workload did."""

import re
import subprocess
import sys

import pytest

from fsbench.common import run_ops
from fsbench.tracers import bpftrace, device_words
from fslab.system import REPOSITORY
from support import Mount


def histogram_total(lines, title):
    start = next(number for number, line in enumerate(lines) if title in line)
    rows = lines[start + 1 : lines.index("", start)]
    return sum(int(row.split("|")[0].split()[-1]) for row in rows)


def test_latency(memory):
    with bpftrace("latency.bt", *device_words(memory)) as lines:
        run_ops(memory, 1, {"create": 70})
    assert histogram_total(lines, "sys_exit_write]") == 70
    assert histogram_total(lines, "sys_exit_close]") >= 70


@pytest.mark.long
def test_slow(labs):
    lab = labs.get("moosefs")
    lab.set_faults(metadata=30)
    script = "import os; input(); open('late', 'w').write('x'); os.unlink('late')"
    with (
        subprocess.Popen(
            [sys.executable, "-Ic", script], cwd=lab.mount, stdin=subprocess.PIPE
        ) as slow,
        bpftrace("slow.bt", "25", str(slow.pid)) as lines,
    ):
        slow.communicate(b"\n")
    found = re.findall(r"^ +\d+ ms .*sys_exit_(\w+) +(\S+)$", "\n".join(lines), re.MULTILINE)
    assert {("openat", "late"), ("close", "//late")} <= set(found)


def test_fuse(source, point):
    with Mount(source, point), bpftrace("fuse.bt", *device_words(point)) as lines:
        run_ops(point, 1, {"create": 30})
    assert any(line.startswith("@microseconds[35, create]: count 30,") for line in lines), lines


def test_servers(labs):
    lab = labs.get("moosefs")
    with bpftrace("servers.bt", str(lab.pid("mnt"))) as lines:
        run_ops(lab.mount, 1, {"mkdir": 30, "rmdir": 30})
    assert histogram_total(lines, f"[{lab.address('metadata0')}, 9421]") >= 60


def test_layer(source, point):
    with Mount(source, point) as mount, bpftrace("layer.bt", "-p", str(mount.daemon.pid)) as lines:
        run_ops(point, 1, {"create": 30})
        assert not (point / "absent").exists()
    assert any(line.startswith("@microseconds_by_opcode[35]: count 30,") for line in lines), lines
    assert any(line.startswith("@errors_by_opcode_and_errno[1, 2]") for line in lines)


def test_every_script_has_a_test_and_a_place_in_the_manual():
    manual = (REPOSITORY / "docs/tracing.md").read_text()
    for script in (REPOSITORY / "tools/bpftrace").iterdir():
        assert f"test_{script.stem}" in globals()
        assert f"`{script.name}" in manual
