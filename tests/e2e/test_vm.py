"""Kernel clients, and a kernel with no FUSE tracepoints. tools/bench runs the whole set."""

import pytest

from fsbench.common import FSPRISM
from fsbench.guests import right_parts, trace_in, try_delays
from fslab import VM
from support import count_of, findings_of, long, ops_of

pytestmark = [pytest.mark.timing, pytest.mark.timeout(400)]


def check_delays(vm, client, places):
    outcomes = try_delays(vm, client, places)
    for place, outcome in zip(places, outcomes, strict=True):
        assert outcome.landed(*right_parts(vm.lab, client, place)) >= 0.85, (place, outcome.growth)
    return outcomes[-1].after


@pytest.mark.parametrize("places", [("metadata",), long(("network", "data"))], ids="+".join)
def test_the_kernels_cephfs_client(labs, places):
    with VM(labs.get("cephfs")) as vm:
        report = check_delays(vm, "kernel", places)
    assert (report["target"]["filesystem"], report["probes"]["missing"]) == ("cephfs", [])
    assert ops_of(report)["mkdir"]["requests_by_type"]["mkdir"] == pytest.approx(1, abs=0.1)


@pytest.mark.long
def test_nfs(labs):
    with VM(labs.get("nfs")) as vm:
        report = check_delays(vm, "kernel", ("network", "data"))
        job = f"--directory={vm.mount} --size=80k --direct=1 --rw=write --iodepth=4 --thread"
        engines = "--name=a --ioengine=libaio --name=b --ioengine=io_uring"
        asynchronous = trace_in(vm, "fio", *job.split(), *engines.split())
    ops = ops_of(report)
    assert (
        ops["mkdir"]["requests_per_op"]["data"] == ops["write"]["requests_per_op"]["metadata"] == 0
    )
    assert ops["mkdir"]["split_us"]["metadata"] > 45_000 < ops["write"]["split_us"]["data"]
    assert count_of(asynchronous, "write") == 40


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
        report = check_delays(vm, "fuse", ("network", "metadata"))
        check_delays(vm, "virtiofs", ("metadata",))
        doctor = vm.run([FSPRISM, "doctor"])
        check_limits_with_cgroups_of_version_2(vm)
    # Debian 12's kernel has none, and later ones do.
    assert set(report["probes"]["missing"]) <= {"fuse"}
    if report["probes"]["missing"]:
        assert "estimated" in findings_of(report)
        assert "no FUSE tracepoints" in doctor
