"""Kubernetes with one node: its control plane beside the lab's servers, its kubelet in the VM."""

import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from .system import CACHE, Command, LabError, require, run
from .vm import GUEST_HOST, VM

PORT = 6443
CONTROL_PLANE = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
CONTAINERD = """
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/pause:lab"
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
containerd.runtimes.runc.options.SystemdCgroup = true
"""
# Pods get an address that only their node reaches, and no default route.
NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "198.51.100.0/24"}}],
}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "cgroupDriver": "systemd",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "makeIPTablesUtilChains": False,
    "runtimeRequestTimeout": "10m",
}


def install_kubernetes() -> Path:
    """From conda-forge, since Debian has no kubelet. Gives the folder of its programs."""
    prefix = CACHE / "kubernetes"
    if not (prefix / "bin/kubectl").exists():
        require("micromamba", group=None)
        packages = ("kubernetes-server", "kubernetes-client", "etcd")
        run(
            ["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *packages],
            timeout=900,
        )
    return prefix / "bin"


class Kubernetes:
    def __init__(self, vm: VM) -> None:
        self.vm, self.lab = vm, vm.lab
        self.programs = install_kubernetes()
        self.folder = self.lab.folder / "kubernetes"
        self.address = self.lab.address("metadata1")
        self.config = self.folder / "kubeconfig"

    def __enter__(self) -> Self:
        self.folder.mkdir()
        self._start_control_plane()
        self._start_node()
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(CONTROL_PLANE):
            self.lab.end(name)

    def kubectl(self, *words: str, stdin: str = "") -> str:
        command: Command = [
            self.programs / "kubectl",
            f"--cache-dir={self.folder}/cache",
            "--kubeconfig",
            self.config,
            *words,
        ]
        return run(self.lab.network.inside("servers", command), stdin=stdin, timeout=600)

    def apply(self, *objects: dict[str, Any]) -> None:
        self.kubectl("apply", "-f", "-", stdin="\n".join(map(json.dumps, objects)))

    def _answers(self, *words: str) -> bool:
        with suppress(LabError):
            self.kubectl(*words)
            return True
        return False

    def _start(self, name: str, *words: str) -> None:
        self.lab.spawn(name, "servers", [self.programs / name, *words])

    def _start_control_plane(self) -> None:
        token, key = secrets.token_hex(16), self.folder / "key"
        (self.folder / "tokens").write_text(f"{token},admin,0,system:masters\n")
        run(["openssl", "genrsa", "-out", key, "2048"])
        server = {"server": f"https://{self.address}:{PORT}", "insecure-skip-tls-verify": True}
        config = {
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "admin"}}],
        }
        self.config.write_text(json.dumps(config | {"current-context": "lab"}))
        self._start("etcd", f"--data-dir={self.folder}/etcd", "--unsafe-no-fsync")
        self._start(
            "kube-apiserver",
            *f"""--etcd-servers=http://127.0.0.1:2379 --advertise-address={self.address}
            --cert-dir={self.folder} --token-auth-file={self.folder}/tokens --allow-privileged
            --service-account-issuer=lab --service-account-key-file={key}
            --service-account-signing-key-file={key} --service-cluster-ip-range=203.0.113.0/24
            --kubelet-preferred-address-types=InternalIP""".split(),
        )
        self.lab.wait_for("the API server", lambda: self._answers("get", "--raw", "/readyz"))
        alone = (f"--kubeconfig={self.config}", "--leader-elect=false", "--secure-port=0")
        self._start("kube-scheduler", *alone)
        self._start(
            "kube-controller-manager",
            *alone,
            f"--root-ca-file={self.folder}/apiserver.crt",
            f"--flex-volume-plugin-dir={self.folder}/plugins",
            "--node-monitor-grace-period=10m",
        )
        self.lab.wait_for("its controllers", lambda: self._answers("get", "serviceaccount/default"))

    def _start_node(self) -> None:
        files = {
            "containerd/config.toml": CONTAINERD,
            "cni/net.d/pods.conflist": json.dumps(NETWORK),
            "kubelet.json": json.dumps(KUBELET),
            "kubeconfig": self.config.read_text(),
        }
        for name, text in files.items():
            (path := self.vm.shared / "etc" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.vm.shell(f"""
            set -e; cp -r /run/shared/etc /; systemctl start containerd
            for image in pause fsprism; do ctr -n k8s.io images import /root/$image.tar; done
            systemd-run --unit=kubelet kubelet --config=/etc/kubelet.json \\
                --kubeconfig=/etc/kubeconfig --node-ip={self.lab.network.address(GUEST_HOST)}
        """)
        self.lab.wait_for("the node", lambda: self._answers("get", "node/node1"), 300)
        self.kubectl("wait", "--for=condition=Ready", "node/node1", "--timeout=5m")
