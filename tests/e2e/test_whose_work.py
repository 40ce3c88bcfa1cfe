"""Naming pods, containers, units, jobs and users. The node's folders are in a mount namespace."""

import csv
import json
import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from fsbench.common import FSPRISM, mounted_filesystem
from fsbench.tracers import Trace
from fslab import VM
from fslab.system import run, wait_for
from support import fsprism, groups_of, report_of, stopped

# A mount namespace holds copies of other tests' mounts, which would delay their unmounting.
pytestmark = pytest.mark.alone

ALICE = 47110
AS_ALICE = f"setpriv --reuid {ALICE}"
UID = "1858680e-b044-4fd5-9dd4-f137e30e2180"
ID = "8618d3540ce713dd59ed0549719643a71dd482c40c21685773e7ac1291b004f5"
POD = f"kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/cri-containerd-{ID}.scope"
POSTGRES = "pod shop/db-0, container postgres"
LINGER = "echo ready; read -r _ || :"

# What a node has, with two volumes on the traced filesystem and one elsewhere.
NODE = f"""
mount -t tmpfs logs /var/log; mount -t tmpfs state /var/lib
echo alice:x:{ALICE}:{ALICE}::/:/bin/sh | cat /etc/passwd - > /var/lib/passwd
mount --bind /var/lib/passwd /etc/passwd
mkdir -p /var/lib/kubelet/pods/{UID}/containers/postgres /var/log/pods /var/log/containers
cd /var/lib/kubelet/pods/{UID}; touch etc-hosts containers/postgres/5e0f3a1c
for volume in data wal; do
    mkdir "$1/$volume"
    mount --mkdir --bind "$1/$volume" volumes/kubernetes.io~csi/pvc-$volume/mount
done
mount --mkdir -t tmpfs token volumes/kubernetes.io~projected/token
{LINGER}
"""
POD_LOGS = f"mkdir /var/log/pods/shop_db-0_{UID}"
# What a runtime does before it starts a container. It does so outside the container's cgroup.
CONTAINER_MOUNTS = f"""
cd /var/lib/kubelet/pods/{UID}; mount -t tmpfs inside /mnt; touch /mnt/log
mount --bind containers/postgres/5e0f3a1c /mnt/log; mount --bind etc-hosts /etc/hosts
mount --mkdir --bind volumes/kubernetes.io~csi/pvc-data/mount /mnt/data
mount --mkdir --bind volumes/kubernetes.io~csi/pvc-wal/mount /mnt/wal
"""


@contextmanager
def own_cgroups(top, controller=""):
    """A new group beneath our own, in the tree of version 2 or in that of a controller."""
    own = dict(line.strip().split(":", 2)[1:] for line in Path("/proc/self/cgroup").open())
    group = Path(f"{top}{own[controller]}/fsprism-test-{os.getpid()}")
    group.mkdir()
    try:
        yield group
    finally:
        for each, _, _ in os.walk(group, topdown=False):
            wait_for(f"{each} to empty", lambda each=each: is_removed(each))


def is_removed(group):
    with suppress(OSError):
        os.rmdir(group)
    return not os.path.exists(group)


@pytest.fixture
def cgroups():
    with own_cgroups(run(["findmnt", "-nfo", "TARGET", "-t", "cgroup2"]).strip()) as group:
        yield group


@pytest.fixture
def freezer(folder):
    with (
        mounted_filesystem("-t", "cgroup", "-o", "freezer", "none", folder / "freezer") as top,
        own_cgroups(top, "freezer") as group,
    ):
        yield group


def started_node(memory, *namespaces):
    """Gives the process that holds its namespaces."""
    memory.chmod(0o777)
    command = ["unshare", "--mount", *namespaces, "sh", "-ec", NODE, "sh", memory]
    return lingering(command)


@pytest.fixture
def node(memory):
    """The words that run a command on it."""
    with started_node(memory) as pid:
        yield ["nsenter", f"--mount=/proc/{pid}/ns/mnt"]


def inside(group, script, before=""):
    """A command that runs the script in that cgroup. `before` makes mounts of its own."""
    joining = f"{before}\nmkdir -p '{group}'; echo $$ > '{group}/cgroup.procs'\n{script}"
    return [*(("unshare", "--mount") if before else ()), "sh", "-ec", joining]


@contextmanager
def lingering(command):
    """Its script has run to the words LINGER, and stays there."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process.pid


def counts_of(report):
    return {name: group["count"] for name, group in groups_of(report, "workloads").items()}


def test_each_kind_is_named_in_every_format_and_survives_a_resplit(memory, folder, node, cgroups):
    docker = f"/var/lib/docker/containers/{ID}"
    config = f"""mkdir -p {docker}; echo '{{"Name": "/web"}}' > {docker}/config.v2.json"""
    run([*node, "sh", "-ec", f"{POD_LOGS}; {config}"])
    others = {
        "container web": (f"docker-{ID}.scope", AS_ALICE),
        "container 0123456789ab": (f"libpod-{'0123456789abcdef' * 4}.scope", ""),
        "container a\\x2c\\x20<b>": ("lxc.payload.a, <b>", ""),
        "unit backup.service": ("backup.service", ""),
        "unit cron.service, user alice": ("cron.service", AS_ALICE),
        "Slurm job 4711.0 of alice": ("slurmstepd.scope/job_4711/step_0/user/task_0", AS_ALICE),
        "user alice": ("session-3.scope", AS_ALICE),
        f"user {ALICE + 1}": ("session-3.scope", f"setpriv --reuid {ALICE + 1}"),
    }
    recording = folder / "recording"
    words = ("--op", "mkdir", "--capture", "--record", recording)
    script = f"cd /mnt/data; mkdir a b; cd /mnt/wal; mkdir c; {LINGER}"
    with ExitStack() as later, Trace(memory, *words, prefix=node) as trace:
        later.enter_context(lingering([*node, *inside(cgroups / POD, script, CONTAINER_MOUNTS)]))
        for number, (group, user) in enumerate(others.values()):
            run([*node, *inside(cgroups / group, f"{user} mkdir {memory}/{number}")])
    expected = dict.fromkeys(others, 1)
    expected |= {f"{POSTGRES}, volume pvc-data": 2, f"{POSTGRES}, volume pvc-wal": 1}
    assert counts_of(trace.report) == expected

    named = groups_of(trace.report, "workloads")
    parts = {"namespace": "shop", "pod": "db-0", "container": "postgres", "volume": "pvc-wal"}
    assert (parts | {"user": None}).items() <= named[f"{POSTGRES}, volume pvc-wal"].items()
    parts = {"slurm_job": "4711", "slurm_step": "0", "user": "alice", "pod": None}
    assert parts.items() <= named["Slurm job 4711.0 of alice"].items()
    assert {call["workload"] for call in trace.report["slowest"]} <= expected.keys()
    assert report_of("report", recording, "--resplit")["workloads"] == trace.report["workloads"]
    rows = csv.reader(fsprism("report", recording, "--format", "csv").stdout.splitlines())
    assert {cell for row in rows if "workload" in row for cell in row} >= expected.keys()
    table = fsprism("report", recording, "--by", "workload").stdout
    assert all(name in table for name in expected)


def test_the_one_screen_says_who_waited(memory, node, cgroups):
    def screen(group, *words):
        command = inside(cgroups / group, f"mkdir {memory}/{group}")
        return fsprism("trace", memory, *words, "--", *command, prefix=node).stderr

    assert "\nWho waited: unit backup.service (100%).\n" in screen("backup.service")
    assert "Who waited" not in screen("session-3.scope")
    assert "\n    for unit other.service\n" in screen("other.service", "--details")


def test_a_cgroup_that_is_gone_before_its_calls_are_read(memory, node, cgroups):
    (cgroups / "older.service").mkdir()
    units = ["older.service", "newer.service"]
    with Trace(memory, "--op", "mkdir", prefix=node) as trace, stopped(trace.process.pid):
        for unit in units:
            run([*node, *inside(cgroups / unit, f"mkdir {memory}/{unit}")])
            (cgroups / unit).rmdir()
    assert counts_of(trace.report) == {f"unit {unit}": 1 for unit in units}


def test_a_pod_keeps_its_ids_until_its_folders_appear(memory, folder, node, cgroups):
    recording = folder / "recording"

    def is_counted(name):
        run([*node, *inside(cgroups / POD, f"mktemp -d {memory}/data/XXXXXX")])
        return name in counts_of(report_of("report", recording))

    with Trace(memory, "--op", "mkdir", "--record", recording, prefix=node) as trace:
        wait_for("the ids", lambda: is_counted("pod 1858680e, container 8618d3540ce7"))
        log = f"/var/log/containers/db-0_shop_postgres-{ID}.log"
        run([*node, "ln", "-s", "/nowhere", log])
        wait_for("the names", lambda: is_counted(POSTGRES))
    assert len(counts_of(trace.report)) == 2  # and no volume: it has two there, and no mounts


def test_anonymizing_leaves_no_name(memory, folder, node, cgroups):
    run([*node, "sh", "-c", POD_LOGS])
    recording = folder / "recording"
    command = inside(cgroups / POD, "cd /mnt/data; mkdir a", CONTAINER_MOUNTS)
    words = ("--op", "mkdir", "--anonymize", "--capture", "--record", recording)
    fsprism("trace", memory, *words, "--", *command, prefix=node)
    for how in ((), ("--resplit",)):
        text = fsprism("report", recording, "--format", "json", *how).stdout
        assert '"name": "pod ' in text
        assert not [name for name in ("shop", "db-0", "postgres", "pvc-", ID[:12]) if name in text]


# A root of its own, with the image's users and none of the node's logs.
IN_CONTAINER = """
mkdir -p /var/lib/empty /var/lib/image; cd /var/lib/image
mount -t overlay image -o lowerdir=/:/var/lib/empty .; cd /var/lib/image
for each in proc sys dev; do mount --rbind /$each $each; done
mount -t tmpfs none var/log; mount --bind /dev/null etc/passwd
exec chroot . "$@"
"""


def test_from_a_container_that_shares_the_nodes_processes(memory, cgroups):
    with started_node(memory, "--pid", "--fork", "--mount-proc") as pid:
        node = ["nsenter", f"--mount=/proc/{pid}/ns/mnt", f"--pid=/proc/{pid}/ns/pid_for_children"]
        run([*node, "sh", "-c", POD_LOGS])
        contained = [*node, "unshare", "--mount", "--cgroup", "sh", "-ec", IN_CONTAINER, "sh"]

        def workloads(group, script):
            command = ("nsenter", "-t", "1", "--mount", "--cgroup", *inside(group, script))
            words = (f"/proc/1/root{memory}", "--op", "mkdir", "--format", "json", "--", *command)
            output = fsprism("trace", *words, prefix=contained).stderr
            return list(counts_of(json.loads(output[output.index("{\n") :])["runs"][0]))

        in_pod = workloads(cgroups / POD, f"mkdir {memory}/a")
        assert in_pod == ["pod shop/db-0, container 8618d3540ce7"]
        assert workloads(cgroups / "session-3.scope", f"{AS_ALICE} mkdir {memory}/b") == [
            "user alice"
        ]


def test_a_slurm_job_in_cgroups_of_version_1(memory, freezer, node, cgroups):
    job = freezer / f"slurm/uid_{ALICE}/job_4711/step_batch"
    job.mkdir(parents=True)
    script = f"echo $$ > {job}/cgroup.procs; echo > {memory}/f; {LINGER}"
    command = [*node, *inside(cgroups / "slurmd.service", script)]
    with ExitStack() as later, Trace(memory, "--op", "write", prefix=node) as trace:
        later.enter_context(lingering(command))
    assert counts_of(trace.report) == {"Slurm job 4711.batch of alice": 1}


# The VM's own root is a network filesystem, on which fsprism would read no file.
WRITABLE_NODE = """
/run/modprobe overlay; mkdir -p /run/node; mount -t tmpfs node /run/node; cd /run/node
mkdir upper work root
mount -t overlay root -o lowerdir=/,upperdir=upper,workdir=work root; cd root
mount -t proc proc proc; for each in sys dev mnt; do mount --rbind /$each $each; done
for each in run var/lib; do mount -t tmpfs none $each; done
mkdir -p run/old dev/shm; pivot_root . run/old; cd /; umount --lazy run/old
mkdir -p /run/image/bin; cp "$(command -v busybox)" /run/image/bin
exec "$@"
"""
PODMAN = """
podman --cgroup-manager cgroupfs --events-backend none run --network none --ulimit host \\
    --name "$1" --rm --volume "$2:/data" --workdir /data --rootfs /run/image \\
    /bin/busybox sh -c 'mkdir a b; sleep 3'
"""


@pytest.mark.long
@pytest.mark.timeout(400)
def test_a_real_podman_container_on_nfs(labs):
    with VM(labs.get("nfs")) as vm:
        vm.mount_client("kernel")
        own = vm.run(["mktemp", "-d", "-p", vm.mount]).strip()
        node = ("unshare", "--pid", "--fork", "--mount", "sh", "-ec", WRITABLE_NODE, "sh")
        trace = (FSPRISM, "trace", vm.mount, "--op", "mkdir", "--format", "json", "--output", "-")
        output = vm.run([*node, *trace, "--", "sh", "-ec", PODMAN, "sh", "web", own])
    assert counts_of(json.loads(output)["runs"][0])["container web"] >= 2
