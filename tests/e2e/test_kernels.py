"""Debian's kernels in the VM, and the probes for old kernels on this one."""

import json
import shlex

import pytest

from fsbench.common import FSPRISM
from fsbench.guest_causes import CASES, CLIENTS, reports_of_causes, verdict_of
from fsbench.guests import trace_in
from fslab import VM
from fslab.system import BUILD, REPOSITORY, LabError
from support import count_of, findings_of, ops_of, share, traced
from timing import timing

pytestmark = pytest.mark.timeout(900)

# Each way to a file that the older build of the probes follows with code of its own.
EVERY_INTERFACE = """
import mmap, os, sys
sys.path.insert(0, sys.argv[1])
import io_calls
os.chdir(sys.argv[2]); os.makedirs("a/b"); os.chdir("a/b")
fd = os.open("./../../file", os.O_RDWR | os.O_CREAT | os.O_DIRECT)
for number, interface in enumerate(io_calls.INTERFACES):
    io_calls.write(interface, fd, b"x" * 4096, 4096 * number)
if sys.argv[3:]:
    with mmap.mmap(fd, 4096) as mapping:
        mapping[0] = 1
        mapping.flush()
"""


def every_interface(folder, *words):
    return [
        "/usr/bin/python3",
        "-B",
        "-c",
        EVERY_INTERFACE,
        str(REPOSITORY / "tests/e2e"),
        str(folder),
        *words,
    ]


def check_every_interface(report, folder):
    assert (count_of(report, "create"), count_of(report, "write")) == (1, 3)
    assert f"{folder}/file" in [call["path"] for call in report["slowest"]]
    assert report["probes"]["lost_events"] == 0


@pytest.mark.parametrize("name", ["probes", "agent"])
def test_both_builds_of_the_probes_have_the_same_variables(name):
    def variables(build):
        skeleton = (BUILD / f"bpf/{build}.skel.h").read_text().replace(build, "")
        return skeleton[skeleton.index("_bpf__bss {") : skeleton.index("#ifdef __cplusplus")]

    assert variables(name) == variables(f"{name}_before_5_17")


def test_the_probes_for_old_kernels_work_on_this_one(labs, folder, monkeypatch):
    monkeypatch.setenv("FSPRISM_BEFORE_5_17", "1")
    lab = labs.get("moosefs")
    (own := lab.mount / folder.name).mkdir()
    lab.set_faults(metadata=20)
    report = traced(folder, lab.mount, *every_interface(own), prefix=lab.network.inside("wire", []))
    check_every_interface(report, own)
    assert report["probes"]["missing"] == []
    assert ops_of(report)["mkdir"]["requests_by_type"]["mkdir"] == 1
    with timing():
        assert share(ops_of(report)["mkdir"], "metadata") > 0.8


def check_the_other_commands(vm):
    """Each loads the programs with other settings, of which a verifier may refuse any."""
    vm.shell("mount -t tmpfs tmp /tmp")
    for words in f"run {vm.mount} --events --record /run/r", "trace --all":
        output = vm.shell(f"{FSPRISM} {words} --format json --output - -- ls {vm.mount}")
        runs = json.loads(output[output.index("{\n") :])["runs"]
        (report,) = (run for run in runs if run["target"]["path"] == str(vm.mount))
        assert count_of(report, "readdir") and set(report["probes"]["missing"]) <= {"fuse"}
    agent = f"sleep 60 & {FSPRISM} agent --pid $! --duration 0.1s --format json; kill $!"
    assert len(json.loads(vm.shell(agent))["daemons"]) == 1


def check_lockdown(vm):
    vm.shell("echo integrity > /sys/kernel/security/lockdown")
    assert "ok       sched" in vm.run([FSPRISM, "doctor"])
    vm.shell("echo confidentiality > /sys/kernel/security/lockdown; umount /sys/kernel/security")
    for command in (
        ["trace", vm.mount, "--duration", "1s"],
        ["agent", "--pid", "1", "--duration", "1s"],
    ):
        with pytest.raises(LabError, match=r"locked down.*lockdown=integrity"):
            vm.run([FSPRISM, *command])
    assert "lockdown=integrity" in vm.run([FSPRISM, "doctor"])


@pytest.mark.long
@pytest.mark.parametrize("kernel", ["5.10", "6.1", "6.12"])
def test_every_command_loads_and_counts_and_then_meets_lockdown(labs, kernel):
    lab = labs.get("moosefs")
    with VM(lab, kernel) as vm:
        vm.mount_client("fuse")
        own = vm.run(["mktemp", "-d", "-p", vm.mount]).strip()
        lab.set_faults(network=60, metadata=120)
        report = trace_in(vm, *every_interface(own, "msync"))
        lab.set_faults()
        check_the_other_commands(vm)
        check_lockdown(vm)
    check_every_interface(report, own)
    assert count_of(report, "fsync") == 1
    assert report["probes"]["missing"] == (["fuse"] if kernel == "5.10" else [])
    with timing():
        assert share(ops_of(report)["mkdir"], "network") == pytest.approx(1 / 3, abs=0.07)
        assert share(ops_of(report)["mkdir"], "metadata") == pytest.approx(2 / 3, abs=0.07)


@pytest.mark.long
def test_on_linux_5_10_kernel_cephfs_gets_counts_and_doctor_says_why_no_more(labs):
    lab = labs.get("cephfs", "msgr1")  # its client has no other
    with VM(lab, "5.10") as vm:
        vm.mount_client("kernel")
        own = vm.run(["mktemp", "-d", "-p", vm.mount]).strip()
        lab.set_faults(network=60)
        report = trace_in(vm, *shlex.split(f"mkdir {own}/a {own}/b"))
        doctor = vm.run([FSPRISM, "doctor", vm.mount])
    mkdir = ops_of(report)["mkdir"]
    assert (mkdir["count"], mkdir["split_us"]["network"]) == (2, None)
    assert mkdir["split_us"]["unknown"] > 50_000
    assert "5.11" in findings_of(report)["probes-missing"]["advice"]
    assert "missing  modules" in doctor and "missing  wire" in doctor


@pytest.mark.long
def test_on_linux_5_10_nfs_is_divided_and_an_absolute_path_is_placed(labs):
    """The second mkdir waits for no look-up, so only its path shows its filesystem."""
    lab = labs.get("nfs")
    with VM(lab, "5.10") as vm:
        vm.mount_client("kernel")
        own = vm.run(["mktemp", "-d", "-p", vm.mount]).strip()
        lab.set_faults(network=60)
        mkdir = ops_of(trace_in(vm, "mkdir", f"{own}/a", f"{own}/b"))["mkdir"]
    assert mkdir["count"] == 2 and mkdir["split_us"]["network"] > 50_000


@pytest.mark.long
@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
@pytest.mark.parametrize(
    ("cluster", "client"), [(kind.name, name) for name, (kind, _) in CLIENTS.items()]
)
def test_the_main_causes_are_named_and_the_delays_divided(labs, cluster, client, kernel):
    with VM(labs.get(cluster), kernel) as vm:
        reports = reports_of_causes(vm, client)
    far = ops_of(reports["round-trips-dominate"])["mkdir"]
    assert (far["count"], reports["round-trips-dominate"]["probes"]["missing"]) == (20, [])
    with timing():
        assert share(far, "network") > 0.85
        assert {cause: verdict_of(report) for cause, report in reports.items()} == {
            cause: cause for cause, case in CASES.items() if client in case.clients
        }
