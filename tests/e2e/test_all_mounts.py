"""`--all`, on a node with processes and mounts of its own, so that it sees no other test's."""

import json
import os
import shlex
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from fsbench.common import BENCH_OPS, FSPRISM, agents_on
from fsbench.tracers import TraceOfAll
from fslab import VM, MooseFS, Node
from fslab.lab import HOME
from fslab.node import id_in_node
from fslab.system import wait_for
from support import assert_parts_add_up, count_of, fsprism, ops_of, report_of, share, stopped
from terminal import Terminal
from timing import timing

pytestmark = pytest.mark.alone

# Other numbers may be free below the one that the mount had.
TAKE_ITS_DEVICE = """
device=$(stat --format=%d $1); umount $1; now=0
while [ $now -lt $device ]; do mount -t tmpfs none $1; now=$(stat --format=%d $1); done
[ $now = $device ]
"""


@pytest.fixture
def moosefs(labs):
    return labs.get("moosefs")


@pytest.fixture
def node(moosefs):
    with Node() as node:
        yield node


def make_folders(point, count):
    """A command that makes this many mkdir calls there, each of which is one request."""
    return ["mkdir", *(f"{point}/{time.time_ns()}-{each}" for each in range(count))]


def requests_of(run, name):
    """Those of that type that its mkdir calls waited for."""
    op = ops_of(run)["mkdir"]
    return round(op["requests_by_type"].get(name, 0) * op["count"])


def test_two_filesystems_get_their_own_calls_requests_and_delays(labs, folder):
    cephfs = labs.get("cephfs")
    first, second = folder / "ceph", folder / "moose"
    (cephfs.mount / (fresh := folder.name)).mkdir()  # a mkdir of what is there needs no request
    with MooseFS(folder=HOME / f"second-{os.getpid()}") as moosefs, Node() as node:
        node.mount(cephfs, first)
        with TraceOfAll(node, folder) as trace:
            moosefs.set_faults(network=10)  # from the first, since time near a jump is withheld
            node.mount(moosefs, second)
            trace.wait_for(f"following {second} (moosefs)")
            cephfs.set_faults(metadata=20)
            work = [
                subprocess.Popen(node.inside(command))
                for command in (make_folders(first, 60), make_folders(second, 25))
            ]
            assert [each.wait() for each in work] == [0, 0]
            cephfs.set_faults()
            moosefs.set_faults()
            node.run(BENCH_OPS, first / fresh, "1", "cached-read=30000")
            node.run(BENCH_OPS, second, "1", "cached-read=20000")
    assert list(trace.runs) == [str(first), str(second)]
    ceph, moose = trace.runs.values()
    assert (ceph["target"]["filesystem"], moose["target"]["filesystem"]) == ("cephfs", "moosefs")
    assert (count_of(ceph, "mkdir"), count_of(moose, "mkdir")) == (61, 26)
    assert (count_of(ceph, "read"), count_of(moose, "read")) == (30000, 20000)
    for run, made in ((ceph, 61), (moose, 26)):
        assert requests_of(run, "mkdir") == made
        assert (run["probes"]["missing"], run["probes"]["lost_events"]) == ([], 0)
        assert_parts_add_up(run)
    with timing():
        assert share(ops_of(ceph)["mkdir"], "metadata") > 0.8
        assert share(ops_of(moose)["mkdir"], "network") > 0.8


def test_a_mount_that_only_a_container_has_is_named_by_one_of_its_processes(moosefs, node, folder):
    point = folder / "volume"
    with TraceOfAll(node, folder) as trace:
        daemon = id_in_node(node.mount(moosefs, point, apart=True))
        name = f"/proc/{daemon}/root{point}"
        trace.wait_for(f"following {name} ")
        node.run("nsenter", f"--target={daemon}", "--mount", *make_folders(point, 7))
        node.run(*make_folders(point, 3))  # out here, that is a folder on the disk
    assert list(trace.runs) == [name]
    assert count_of(trace.runs[name], "mkdir") == requests_of(trace.runs[name], "mkdir") == 7


def test_a_remount_goes_on_in_the_same_run_and_what_reuses_its_device_is_left_out(
    moosefs, node, folder
):
    point = folder / "volume"
    node.mount(moosefs, point)
    with TraceOfAll(node, folder, f"--record={folder}/kept", "--retain=1h") as trace:
        node.run(*make_folders(point, 5))
        with stopped(trace.pid):  # so that the probes alone have to notice
            node.run("sh", "-ec", TAKE_ITS_DEVICE, "sh", point)
            node.run(*make_folders(point, 100))
        trace.wait_for(f"no longer following {point} ")
        node.unmount(point)
        node.mount(moosefs, point)
        trace.wait_for(f"following {point} ", times=2)
        node.run(*make_folders(point, 6))
    assert list(trace.runs) == [str(point)]
    run = trace.runs[str(point)]
    assert count_of(run, "mkdir") == requests_of(run, "mkdir") == 11
    kept = report_of("report", folder / "kept")
    assert count_of(kept, "mkdir") == 11 and not kept["among_mounts"]
    assert "clock_step" not in [gap["kind"] for gap in kept["gaps"]]


def test_a_daemon_that_leaves_its_parent_is_followed(moosefs, node, folder):
    (point := folder / "volume").mkdir()
    client = [word for word in moosefs.client_command(point) if word != "-f"]
    with TraceOfAll(node, folder) as trace:
        node.run(*moosefs.network.inside("client", client))
        trace.wait_for(f"following {point} ")
        node.run(*make_folders(point, 4))
    assert requests_of(trace.runs[str(point)], "mkdir") == 4


def test_a_frozen_mount_holds_up_neither_the_start_nor_the_others(moosefs, node, folder):
    frozen, healthy = folder / "frozen", folder / "healthy"
    daemon = node.mount(moosefs, frozen)
    with stopped(daemon):
        node.start(make_folders(frozen, 1))
        with TraceOfAll(node, folder) as trace:
            node.mount(moosefs, healthy)
            trace.wait_for(f"following {healthy} ")
            node.run(*make_folders(healthy, 20))
            time.sleep(1.2)
            node.unmount(healthy)
    assert list(trace.runs) == [str(frozen), str(healthy)]
    stuck, well = trace.runs.values()
    # mfsmount looks at its own mount point as it starts, and may be stopped in that call.
    assert [call["op"] for call in stuck["waiting"] if call["process"] != "mfsmount"] == ["mkdir"]
    assert (count_of(well, "mkdir"), well["waiting"]) == (20, [])


def test_filters_slow_calls_and_a_command_span_the_mounts(moosefs, node, folder):
    points = [folder / "one", folder / "two"]
    for point in points:
        node.mount(moosefs, point)
    node.start(["sh", "-c", f"while mkdir {points[0]}/$$; do rmdir {points[0]}/$$; done"])
    command = [*make_folders(points[0], 2), *make_folders(points[1], 3)[1:]]
    words = ["--all", "--op=mkdir", "--slower=0", "--format=json", f"--output={folder}/report"]
    listed = fsprism("trace", *words, "--", *command, prefix=node.inside([])).stderr
    runs = json.loads((folder / "report").read_text())["runs"]
    counts = {run["target"]["path"]: {op: count_of(run, op) for op in ops_of(run)} for run in runs}
    assert counts == {str(points[0]): {"mkdir": 2}, str(points[1]): {"mkdir": 3}}
    calls = [json.loads(line) for line in listed.splitlines() if line.startswith("{")]
    assert sorted(call["path"] for call in calls) == sorted(command[1:])


@contextmanager
def agent_from_outside(lab, folder):
    """The servers' processes are out of the node's sight, so two pipes stand in for ssh."""
    for name in ("queries", "answers"):
        os.mkfifo(folder / name)
    command = agents_on(lab)[0].removeprefix("--agent=")
    with subprocess.Popen(f"exec {command} < queries > answers", shell=True, cwd=folder) as agent:
        try:
            yield f"--agent=cat {folder}/answers & exec cat > {folder}/queries"
        finally:
            agent.terminate()


def test_the_mounts_share_an_agent_and_each_has_its_metrics_while_it_lasts(moosefs, node, folder):
    def scrape():
        fetch = "exec 3<> /dev/tcp/127.0.0.1/9750; printf 'GET /metrics HTTP/1.0\\r\\n\\r\\n' >&3"
        return node.run("bash", "-ec", f"{fetch}; cat <&3")

    points = [folder / "one", folder / "two"]
    for point in points:
        node.mount(moosefs, point)
    with (
        agent_from_outside(moosefs, folder) as option,
        TraceOfAll(node, folder, "--metrics=9750", option) as trace,
    ):
        for point in points:
            node.run(*make_folders(point, 30))
        wait_for("the metrics", lambda: all(f'"{point}"' in scrape() for point in points))
        node.unmount(points[0])
        wait_for("its metrics to go", lambda: f'"{points[0]}"' not in scrape())
    for run in trace.runs.values():
        assert count_of(run, "mkdir") == 30
        (agent,) = run["agents"]
        with timing():  # the agent has five seconds to start
            assert (agent["joined_share"] or 0) > 0.9


def test_top_lists_the_worst_mount_first_and_shows_it(moosefs, node, folder):
    idle, busy = folder / "a-idle", folder / "busy"
    for point in (idle, busy):
        node.mount(moosefs, point)
    own = busy / str(time.time_ns())  # process ids repeat from one node to the next
    node.start(["sh", "-c", f"while mkdir {own}; do rmdir {own}; done"])
    shown = fsprism("top", "--all", "--duration=1.5", prefix=node.inside([])).stdout
    last = shown[shown.rindex("== ") :]
    mounts, operations = last.split("\nMOUNT")[1].split("\nOP")
    assert str(busy) in last.split("\nMOUNT")[0]
    assert mounts.index("/busy") < mounts.index("/a-idle")
    assert "mkdir" in operations

    terminal, command = Terminal(folder), shlex.join(node.inside([FSPRISM, "top", "--all"]))
    terminal("new-session", "-d", "-x", "120", "-y", "24", f"{command}; echo status $?; read line")
    try:
        terminal.shows(r"MOUNT.*/busy.*/a-idle.*mkdir")
        terminal("send-keys", "q")
        terminal.shows("status 0")
    finally:
        terminal("kill-server")


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["trace", "/mnt"], "leave out either"),
        (["trace", "--record=x"], "add --retain"),
        (["trace", "--record=x", "--events"], "name its DIR"),
        (["trace", "--record=x", "--capture"], "name its DIR"),
        (["trace", "--label=x"], "leave out --label"),
        (["trace", "--format=prometheus"], "use text, json"),
        (["top", "--record=x"], "trace --all --record"),
    ],
)
def test_what_needs_one_filesystem_is_refused(folder, words, cure):
    assert cure in fsprism(*words, "--all", status=2, cwd=folder).stderr
    assert not list(folder.iterdir())


def test_with_no_mount_it_says_so(node):
    done = fsprism("trace", "--all", "--duration=0.1", prefix=node.inside([]))
    assert "no network filesystem was mounted" in done.stderr


@pytest.mark.long
@pytest.mark.timeout(600)
@pytest.mark.parametrize(("cluster", "request_type"), [("cephfs", "mkdir"), ("nfs", "create")])
def test_a_kernel_client_whose_module_is_loaded_later(labs, cluster, request_type):
    lab = labs.get(cluster)
    with VM(lab) as vm:
        trace = f"{FSPRISM} trace --all --format json --output /run/report 2> /run/log"
        until_told = (
            'until grep -q "{}" /run/log; do kill -0 $(cat /run/pid) || exit; sleep 1; done'
        )
        vm.shell(f"{trace} > /dev/null & echo $! > /run/pid; {until_told.format('tracing every')}")
        for times, count in enumerate((3, 5), 1):
            lab.set_faults()
            vm.mount_client("kernel")
            told = f"$(grep -c ': following {vm.mount} ' /run/log)"
            vm.shell(f"until [ {told} = {times} ]; do sleep 1; done")
            vm.run(["touch", vm.mount / f"first-{time.time_ns()}"])
            # The lab's one NFS server counts as a data server.
            lab.set_faults(**{"data" if cluster == "nfs" else "metadata": 300})
            vm.run(make_folders(vm.mount, count))
        vm.shell("kill $(cat /run/pid); while kill -0 $(cat /run/pid); do sleep 1; done")
        runs = json.loads(vm.run(["cat", "/run/report"]))["runs"]
    (run,) = (each for each in runs if Path(each["target"]["path"]) == vm.mount)
    assert (run["target"]["filesystem"], run["probes"]["missing"]) == (cluster, [])
    assert count_of(run, "mkdir") == requests_of(run, request_type) == 8
    with timing():
        assert share(ops_of(run)["mkdir"], "metadata") > 0.8
