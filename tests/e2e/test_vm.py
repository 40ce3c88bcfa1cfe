"""Kernel clients, and FUSE clients on the stock kernel. tools/bench runs the whole set."""

import json

import pytest

from fsbench.common import BENCH_OPS, FSPRISM
from fsbench.guests import right_parts, trace_in, try_delays
from fslab import VM
from support import count_of, ops_of, share
from timing import timing

pytestmark = pytest.mark.timeout(400)


def check_delays(vm, client, places):
    outcomes = try_delays(vm, client, places)
    for place, outcome in zip(places, outcomes, strict=True):
        with timing():
            assert outcome.landed(*right_parts(vm.lab, client, place)) >= 0.85, outcome.growth
    return outcomes[-1].after


def trace_with_all_delays(lab):
    """One trace, since each takes ten seconds to start under emulation."""
    with VM(lab) as vm:
        vm.mount_client("kernel")
        own = vm.run(["mktemp", "-d", "-p", vm.mount]).strip()
        command = [str(BENCH_OPS), own, "1"]
        # The same reads beforehand, so that none has to connect to its server first.
        vm.run([*command, "direct-write-1m=1", "direct-read-4k=8"])
        lab.set_faults(network=60, metadata=120, data=120)
        return trace_in(vm, *command, "mkdir=8", "direct-read-4k=8")


@pytest.mark.parametrize(("cluster", "request_type"), [("cephfs", "mkdir"), ("nfs", "create")])
def test_a_kernel_clients_calls_get_the_delays_of_their_requests(labs, cluster, request_type):
    report = trace_with_all_delays(labs.get(cluster))
    mkdir, read = ops_of(report)["mkdir"], ops_of(report)["read"]
    assert (report["target"]["filesystem"], report["probes"]["missing"]) == (cluster, [])
    assert (mkdir["count"] - mkdir["errors"], read["count"]) == (8, 8)
    assert round(mkdir["requests_by_type"][request_type] * mkdir["count"]) == 8
    assert mkdir["requests_per_op"]["data"] == read["requests_per_op"]["metadata"] == 0
    with timing():
        for op, server in ((mkdir, "metadata"), (read, "data")):
            requests = op["requests_per_op"][server]
            assert op["split_us"]["network"] == pytest.approx(requests * 60_000, rel=0.2)
            assert op["split_us"][server] == pytest.approx(requests * 120_000, rel=0.2)
            assert share(op, "network", server) > 0.85


@pytest.mark.long
def test_asynchronous_calls_on_nfs_are_counted(labs):
    with VM(labs.get("nfs")) as vm:
        vm.mount_client("kernel")
        job = f"--directory={vm.mount} --size=80k --direct=1 --rw=write --iodepth=4 --thread"
        engines = "--name=a --ioengine=libaio --name=b --ioengine=io_uring"
        report = trace_in(vm, "fio", *job.split(), *engines.split())
    assert count_of(report, "write") == 40


def check_limits_with_cgroups_of_version_2(vm):
    script = f"""
    top=/sys/fs/cgroup
    echo +cpu +memory > $top/cgroup.subtree_control; mkdir $top/server
    sleep 600 > /dev/null 2>&1 & pid=$!; echo $pid > $top/server/cgroup.procs
    XDG_STATE_HOME=/run {FSPRISM} sweep /run --no-probes --via direct --process $pid \\
      --vary cpu=0.5 --vary memory=64M --fio --name=a --size=1m --time_based --runtime=2 >&2 &
    sweep=$!
    until ls /run/fsprism-*/a.0.0 > /dev/null 2>&1; do kill -0 $sweep; sleep 0.1; done
    cat $top/server/fsprism-*/cpu.max $top/server/fsprism-*/memory.high; wait $sweep
    cat /proc/$pid/cgroup $top/server/cgroup.subtree_control; kill $pid
    """
    assert vm.run(["sh", "-ec", script]).split() == ["50000", "100000", "67108864", "0::/server"]


@pytest.mark.long
def test_moosefs_and_virtiofs_on_the_stock_kernel(labs):
    with VM(labs.get("moosefs")) as vm:
        report = check_delays(vm, "fuse", ("metadata",))
        check_delays(vm, "virtiofs", ("metadata",))
        doctor = vm.run([FSPRISM, "doctor"])
        check_limits_with_cgroups_of_version_2(vm)
    assert report["probes"]["missing"] == [] and "ok       fuse" in doctor


@pytest.mark.long
def test_the_agent_runs_on_the_stock_kernel_beside_nfs(labs):
    with VM(labs.get("nfs")) as vm:
        server = "(while :; do :; done) & "
        agent = f"{FSPRISM} agent --pid $! --duration 1s --format json; kill $!"
        (daemon,) = json.loads(vm.shell(server + agent))["daemons"]
    assert daemon["cpu_share"] > 0
