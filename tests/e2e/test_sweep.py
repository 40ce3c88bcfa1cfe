"""Sweeps over settings, and over limits on servers and links."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from fsbench.common import FSPRISM
from fslab.system import run, wait_for
from support import disk_of, fsprism, limited, ops_of
from timing import timing

BARE = ("--via", "direct", "--no-probes")
TINY = ("--phases", "create", "--files", "5", *BARE)


@pytest.fixture(autouse=True)
def state(folder, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    return folder / "state/fsprism"


def sweep(*words, **options):
    return json.loads(fsprism("sweep", *words, "--format", "json", **options).stdout)


def test_settings_are_crossed_and_reach_the_workload(memory, folder, state):
    varied = ("threads=1,2", "depth=4", "block_size=4k,16k", "file-size=256k", "read-share=0,100")
    words = [word for each in varied for word in ("--vary", each)]
    job = ("--fio", "--name=a --rw=randrw --ioengine=libaio --size=1g")
    assert "at depth 4" in fsprism("sweep", memory, *words, "--dry-run", *job).stdout
    study = sweep(memory, *words, *BARE, "--record", folder / "r", *job)
    assert len(study["runs"]) == 8
    for each in study["runs"]:
        point, ops = each["point"], each["phases"][0]["ops"]
        moved = ops["read" if point["read-share"] == "100" else "write"]
        assert moved["bytes"] == int(point["threads"]) * 256 * 1024
        assert moved["bytes"] / moved["count"] == int(point["block-size"][:-1]) * 1024
    assert json.loads(fsprism("report", folder / "r", "--format", "json").stdout) == study
    assert fsprism("report", folder / "r", "--format", "csv").stdout.count('"operation"') == 24
    assert not list(state.iterdir()) and not list(memory.iterdir())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "nothing is varied"),
        (("--vary", "thread=1,2"), "without a --before"),
        (("--vary", "threads=1,x"), "--threads cannot be 'x'"),
        (("--vary", "cpu=1,2"), "give --process or --cgroup"),
        (("--vary", "link=100"), "link=100Mbit"),
        (("--vary", "cpu=1", "--process", "no-such-thing"), "there is no process"),
        (("--vary", "read-share=50"), "both reads and writes"),
        (("--vary", "file-size=1k,60T"), "not enough space"),
        (("--vary", "threads=1", "--need", "creat.iops>1"), "no phase of this workload"),
        (("--vary", "threads=1", "--capture"), "add --record"),
        (("--vary", "clients=1,2", "--capture"), "fsprism trace DIR --capture"),
    ],
)
def test_a_bad_plan_is_refused_before_anything_runs(memory, folder, words, message):
    assert (
        message
        in fsprism(
            "sweep", memory, *TINY, *words, "--after", f"touch {folder}/ran", status=2
        ).stderr
    )
    assert not (folder / "ran").exists()


def test_hooks_and_taking_up_an_interrupted_sweep(memory, folder, state):
    log = folder / "log"
    before = f'echo "+$FSPRISM_POOL_SIZE" >> {log}; '
    before += f"[ $FSPRISM_POOL_SIZE != 3 -o -e {folder}/go ] || kill -INT $PPID"
    words = (
        memory,
        *TINY,
        "--vary",
        "pool-size=1,2,3",
        "--before",
        before,
        "--after",
        f"echo - | tee -a {log}",
    )
    assert len(sweep(*words, status=1)["runs"]) == 2
    (folder / "go").touch()
    assert [each["point"]["pool-size"] for each in sweep(*words)["runs"]] == ["1", "2", "3"]
    assert log.read_text().split() == ["+1", "-", "+2", "-", "+3", "-", "+3", "-"]
    assert not list(state.iterdir())


def resplit(recording, *words):
    return json.loads(fsprism("report", recording, "--resplit", *words).stdout)


def test_a_captured_sweep_is_resplit_to_its_live_figures_also_if_taken_up(disk, folder, state):
    before = f"[ $FSPRISM_THREADS != 3 -o -e {folder}/go ] || kill -INT $PPID"
    words = (disk, "--phases", "create,delete", "--files", "20", "--vary", "threads=1,2,3")
    words += ("--samples", "2", "--before", before, "--capture", "--record", folder / "r")
    interrupted = sweep(*words, status=1)
    assert len(interrupted["runs"]) == 2
    assert resplit(folder / "r", "--format", "json") == interrupted
    (folder / "go").touch()
    whole = sweep(*words)
    assert [ops_of(run, "create")["create"]["count"] for run in whole["runs"]] == [40, 80, 120]
    assert resplit(folder / "r", "--format", "json") == whole
    assert not list(state.iterdir())


def test_a_captured_comparison_is_resplit_to_its_live_figures(labs, memory, folder):
    lab = labs.get("moosefs")
    words = ("--phases", "create", "--files", "20", "--capture", "--record", folder / "r")
    words += ("--format", "json")
    done = fsprism("bench", memory, lab.mount, *words, prefix=lab.network.inside("wire", []))
    live = json.loads(done.stdout)
    assert [ops_of(run, "create")["create"]["count"] for run in live["runs"]] == [60, 60]
    assert ops_of(live["runs"][1], "create")["create"]["split_us"]["metadata"] > 0
    assert resplit(folder / "r", "--format", "json") == live


def test_the_samples_of_a_capture_follow_each_other_in_its_timeline(memory, folder):
    words = ("--samples", "2", "--fail-if", "create.p99>1000s", "--capture", "--record")
    fsprism("bench", memory, "--phases", "create", "--files", "5", *words, folder / "r")
    events = resplit(folder / "r", "--format", "perfetto")["traceEvents"]
    starts = sorted(event["ts"] for event in events if event["name"] == "create")
    assert len(starts) == 10 and starts[5] >= 1e6


@contextmanager
def server(*command):
    with subprocess.Popen(command or ["sleep", "600"]) as process:
        try:
            yield process.pid
        finally:
            process.kill()


def groups_of(pid):
    return Path(f"/proc/{pid}/cgroup").read_text()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_limits_are_put_back_however_it_ends(labs, memory, state, ending):
    network = labs.get("moosefs").network
    inside = network.inside("wire", [])

    def queue():
        return run([*inside, "tc", "qdisc", "show", "dev", "client"])

    with server() as named, server() as other:
        before = groups_of(named), queue()
        limits = ("cpu=0.5", "memory=64M", "disk-bandwidth=1M", "disk-iops=100", "link=10Mbit")
        words = [word for each in limits for word in ("--vary", each)]
        words += [
            "--process",
            str(named),
            "--interface",
            "client",
            *BARE,
            "--phases",
            "rand-read",
            "--duration",
            "60",
        ]
        with subprocess.Popen(
            [*inside, FSPRISM, "sweep", memory, *words],
            start_new_session=True,
            stdout=subprocess.DEVNULL,
        ) as process:
            wait_for("the run", lambda: any(memory.iterdir()))
            assert (
                f"/fsprism-{process.pid}-{named}" in groups_of(named) and "rate 10Mbit" in queue()
            )
            assert groups_of(other) == before[0]
            os.killpg(process.pid, ending)
        if ending == signal.SIGKILL:
            assert groups_of(named) != before[0]
            assert "put back the limits" in fsprism("bench", memory, *TINY, prefix=inside).stderr
        assert (groups_of(named), queue()) == before
    assert not list(state.glob("limits-*"))
    assert not list(Path("/sys/fs/cgroup").glob(f"**/fsprism-{process.pid}-*"))


def test_a_disk_iops_limit_holds_back_the_named_process(disk, memory):
    (disk / "f").write_bytes(bytes(4096))
    script = f"""
import mmap, os
fd, page = os.open("{disk}/f", os.O_RDONLY | os.O_DIRECT), mmap.mmap(-1, 4096)
while os.preadv(fd, [page], 0): pass
"""

    def reads_a_second(pid):
        def reads():
            return int(Path(f"/proc/{pid}/io").read_text().split("syscr:")[1].split()[0])

        start, before = time.monotonic(), reads()
        time.sleep(0.5)
        return (reads() - before) / (time.monotonic() - start)

    with server(sys.executable, "-Ic", script) as pid:
        words = ["--vary", "disk-iops=50", "--process", str(pid), "--disk", disk, *BARE]
        words += ["--phases", "rand-read", "--file-size", "1M", "--duration", "60"]
        with subprocess.Popen([FSPRISM, "sweep", memory, *words], stdout=subprocess.DEVNULL) as job:
            try:
                wait_for("the run", lambda: any(memory.iterdir()))
                wait_for("the reads", lambda: 0 < reads_a_second(pid) < 100, timeout=10)
            finally:
                job.send_signal(signal.SIGINT)
        wait_for("the limit to go", lambda: reads_a_second(pid) > 300, timeout=10)


def test_a_named_cgroup_gets_its_own_limit_back(memory, folder):
    with (
        server() as pid,
        limited([pid], "cpu", {"cpu.cfs_quota_us": "70000"}, {"cpu.max": "70000"}) as group,
    ):
        quota = next(
            path for path in (group / "cpu.cfs_quota_us", group / "cpu.max") if path.exists()
        )
        calls = ["strace", "-e", "trace=write", "-y", "-o", folder / "calls"]
        sweep(memory, *TINY, "--vary", "cpu=0.25", "--cgroup", group, prefix=calls)
        assert f'{quota}>, "25000' in (folder / "calls").read_text()
        assert quota.read_text().split()[0] == "70000"


@pytest.mark.long
def test_until_saturated_names_the_knee_and_its_cause(labs):
    lab = labs.get("cephfs")
    lab.set_faults(network=8)
    lab.network.limit(20)
    words = (
        "--phases",
        "rand-read",
        "--block-size",
        "16k",
        "--file-size",
        "64k",
        "--duration",
        "700ms",
        "--via",
        "direct",
    )
    study = sweep(lab.mount, *words, "--until-saturated", prefix=lab.network.inside("wire", []))
    (knee,) = study["sweep"]["knees"]
    assert knee["key"] == "threads"
    with timing():
        assert (knee["found"], knee["part"]) == (True, "network"), knee
        assert int(knee["value"]) in (2, 4) and len(study["runs"]) <= 6


@pytest.mark.long
def test_sizing_finds_the_disk_limit_of_a_chunkserver(labs, folder):
    lab = labs.get("moosefs", "no-proxy")
    pids, disk = [lab.pid("data0"), lab.pid("data1")], disk_of(lab.folder)
    limit = 8 << 20
    hidden = (
        {"blkio.throttle.read_bps_device": f"{disk} {limit}"},
        {"io.max": f"{disk} rbps={limit}"},
    )
    (own := lab.mount / folder.name).mkdir()
    lab.tool("mfssetsclass", "1", own)  # or the client reads from both copies, as chance has it
    (folder / "job.fio").write_text("[seq-read]\nrw=read\nbs=1m\nsize=24m\ndirect=1\n")
    load = ("--job", folder / "job.fio", "--keep", "--via", "direct")
    fsprism("bench", own, *load, "--no-probes", prefix=lab.network.inside("wire", []))
    chunks = f"{lab.folder}/data*/disk/*/*.mfs"
    evict = f"sync {chunks}; for f in {chunks}; do dd if=$f iflag=nocache count=0 status=none; done"
    words = ("--process", ",".join(map(str, pids)), "--disk", lab.folder, "--before", evict)
    words += ("--vary", "disk-bandwidth=2M,4M,8M,32M", "--record", folder / "r")
    with limited(pids, "blkio", *hidden):
        study = sweep(own, *load, *words, prefix=lab.network.inside("wire", []))
    (knee,) = study["sweep"]["knees"]
    rates = [each["phases"][0]["iops"] for each in study["runs"]]
    need = ("--need", f"seq-read.iops>={0.75 * rates[2]}", "--price", "disk-bandwidth=2/1M")
    text = " ".join(fsprism("report", folder / "r", *need).stdout.split())
    with timing():
        assert (knee["value"], knee["part"]) == ("8M", "data"), rates
        assert "is disk-bandwidth=8M, at a cost of 16" in text
