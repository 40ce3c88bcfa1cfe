"""The package, its units, the image and the manifests, on a Debian 13 node in the VM."""

import hashlib
import json
import shlex

import pytest

from fsbench.common import scratch_folder
from fslab import VM, CephFS
from fslab.image import IMAGE, build_image
from fslab.kubernetes import Kubernetes
from fslab.lab import HOME
from fslab.system import REPOSITORY
from fslab.system_disk import make_system_disk
from support import count_of, groups_of, ops_of

pytestmark = [pytest.mark.long, pytest.mark.alone, pytest.mark.timeout(1800)]

DELAYS = {"network": 60, "metadata": 120, "data": 120}
MANIFESTS = REPOSITORY / "contrib/kubernetes"
CSI_DRIVER = "/var/lib/kubelet/plugins/kubernetes.io/csi/cephfs.csi.ceph.com"


@pytest.fixture(scope="module")
def node(all_labs):
    all_labs.stop()
    with scratch_folder() as scratch:
        disk = make_system_disk(scratch, build_image(scratch))
        with CephFS(folder=HOME / "deployment") as lab, VM(lab, "6.12", system_disk=disk) as vm:
            yield vm


@pytest.fixture
def delayed(node):
    node.lab.set_faults(**DELAYS)
    yield node
    node.lab.set_faults()


def check_split(report, op, count):
    """Each request takes at least the delays, however slow the emulation is."""
    stats = ops_of(report, report["phases"][0]["name"])[op]
    assert (report["target"]["filesystem"], report["probes"]["missing"]) == ("cephfs", [])
    assert stats["count"] - stats["errors"] == count
    assert stats["split_us"]["network"] > 0.8 * 1000 * DELAYS["network"]
    server = "data" if op == "read" else "metadata"
    assert stats["split_us"][server] > 0.8 * 1000 * DELAYS[server]


def first_run(output):
    return json.loads(output[output.index("{\n") :])["runs"][0]


@pytest.mark.parametrize(
    ("unit", "recording"), [("fsprism", "all"), ("fsprism-trace@mnt-lab", "mnt-lab.fsprism")]
)
def test_systemd_runs_the_units_of_the_package(delayed, unit, recording):
    delayed.mount_client("kernel")
    assert delayed.shell(f"systemctl is-active {unit}; true") == "inactive\n"
    delayed.shell(f"""
        set -e; systemctl start {unit}
        until journalctl -u {unit} | grep -q tracing; do sleep 1; done
        systemd-run --wait --unit=maker mkdir $(seq -f {delayed.mount}/{recording}%g 5)
        systemctl stop {unit}
    """)
    state = delayed.shell(f"systemctl show {unit} -P Result -P NRestarts")
    assert sorted(state.split()) == ["0", "success"]
    words = f"/var/log/fsprism/{recording} --format json"
    runs = json.loads(delayed.shell(f"fsprism report {words}"))["runs"]
    (report,) = (each for each in runs if each["target"]["path"] == str(delayed.mount))
    check_split(report, "mkdir", 5)
    assert any("maker" in name for name in groups_of(report, "workloads"))


@pytest.mark.parametrize("client", ["kernel", "fuse"])
def test_podman_runs_the_image_in_a_cgroup_namespace_of_its_own(delayed, client):
    delayed.mount_client(client)
    delayed.shell(f"podman image exists {IMAGE} || podman load --input /root/fsprism.tar")
    container = "--rm --privileged --pid=host --cgroupns=private --network=none"
    trace = f"trace /volume --format json --output - -- mkdir /volume/podman-{client}"
    output = delayed.shell(f"podman run {container} -v {delayed.mount}:/volume {IMAGE} {trace}")
    report = first_run(output)
    check_split(report, "mkdir", 1)
    assert report["target"]["client"] == {"kernel": None, "fuse": "ceph-fuse"}[client]


def stage_volume(vm, client):
    """As ceph-csi does: the mount is made in a container of the driver, and propagates to the node.

    Its ceph-fuse stays in that container, and sees the volume at no path that a pod does.
    """
    path = f"{CSI_DRIVER}/{hashlib.sha256(client.encode()).hexdigest()}/globalmount"
    in_kernel = ["mount", "-i", *vm.lab.kernel_mount(), path]
    mounts = shlex.join(map(str, in_kernel if client == "kernel" else vm.lab.client_command(path)))
    vm.shell(f"""
        set -e; mkdir -p {path}
        systemd-run --unit=driver-{client} unshare --mount --propagation unchanged {mounts}
        until mountpoint -q {path}; do sleep 0.5; done
    """)
    return path


def claim(kubernetes, path):
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    volume = {
        "capacity": {"storage": "1Gi"},
        "local": {"path": path},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
    }
    wish = {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": "volume"}
    kubernetes.apply(
        *(
            {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "spec": shared | spec}
            for kind, name, spec in [
                ("PersistentVolume", "volume", volume),
                ("PersistentVolumeClaim", "my-claim", wish),
            ]
        )
    )


def run_the_job(kubernetes, path):
    """The manifest's own, but with a workload that an emulated CPU gets through."""
    claim(kubernetes, path)
    manifest = str(MANIFESTS / "bench-job.yaml")
    job = json.loads(kubernetes.kubectl("create", "--dry-run=server", "-ojson", "-f", manifest))
    for made_by_server in (
        (job["spec"], "selector"),
        (job["spec"]["template"]["metadata"], "labels"),
    ):
        made_by_server[0].pop(made_by_server[1])
    job["metadata"] = {"name": job["metadata"]["name"]}
    arguments = job["spec"]["template"]["spec"]["containers"][0]["args"]
    arguments += "--phases rand-read --file-size 24k --format json".split()
    kubernetes.apply(job)
    kubernetes.kubectl("wait", "--for=condition=Complete", "job/fsprism-bench", "--timeout=8m")
    report = first_run(kubernetes.kubectl("logs", "job/fsprism-bench"))
    kubernetes.kubectl("delete", "job/fsprism-bench", "pvc/my-claim", "pv/volume")
    return report


def test_a_kubelet_runs_the_manifests_over_volumes_at_the_paths_of_ceph_csi(delayed):
    delayed.unmount()
    delayed.shell("rm -rf /var/log/fsprism")  # what the units recorded
    with Kubernetes(delayed) as kubernetes:
        kubernetes.kubectl("apply", "-f", str(MANIFESTS / "trace-daemonset.yaml"))
        kubernetes.kubectl("rollout", "status", "daemonset/fsprism-trace", "--timeout=8m")
        recorder = "daemonset/fsprism-trace"
        delayed.lab.wait_for(
            "the trace", lambda: "tracing" in kubernetes.kubectl("logs", recorder), 300
        )
        paths = [stage_volume(delayed, client) for client in ("kernel", "fuse")]
        for path in paths:
            check_split(run_the_job(kubernetes, path), "read", 6)
        words = "exec", recorder, "--", "fsprism", "report", "/var/log/fsprism/all", "--format=json"
        runs = json.loads(kubernetes.kubectl(*words))["runs"]
        (pod,) = json.loads(kubernetes.kubectl("get", "pods", "-lapp=fsprism-trace", "-ojson"))[
            "items"
        ]
        metrics = delayed.shell(f"curl -sf http://{pod['status']['podIP']}:9750/metrics")
    assert pod["status"]["containerStatuses"][0]["restartCount"] == 0
    volumes = [run for run in runs if run["target"]["filesystem"] == "cephfs"]
    assert sorted(run["target"]["path"] for run in volumes) == sorted(paths)
    for run in volumes:
        assert count_of(run, "read") == 6 and run["probes"]["missing"] == []
        assert any("fsprism-bench" in name for name in groups_of(run, "workloads"))
        assert run["target"]["path"] in metrics
