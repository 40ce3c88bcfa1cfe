"""CephFS: a monitor, two OSDs in memory, one or two MDSs and ceph-fuse."""

import json
import os
import signal
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .lab import SERVER_OPTIONS, Lab
from .protocols import Decoder, ceph_msgr1, ceph_msgr2
from .system import Command, require, run

HOST_NAMES = {"metadata0": "mds1", "metadata1": "mds2"}
CONFIG = """
[global]
fsid = {fsid}
mon host = {monitor}
keyring = {folder}/keyring
run dir = {folder}
crash dir = {folder}
admin socket = {folder}/$name.$pid.asok
log file = /dev/null
mon cluster log to file = false
ms bind ipv4 = {ipv4}
ms bind ipv6 = {ipv6}
ms bind msgr1 = {msgr1}
ms bind msgr2 = {msgr2}
ms client mode = {mode}
ms bind port min = 6800
ms bind port max = 6899
paxos propose interval = 0.02
paxos min wait = 0.005
mon data = {folder}/mon
mon data avail crit = 0
mon allow pool size one = true
osd pool default size = {copies}
osd pool default pg autoscale mode = off
osd crush chooseleaf type = 0
osd objectstore = {store}
bluestore block size = 2147483648
bluestore fsck on mkfs = false
memstore device bytes = 4294967296
memstore page set = true
osd data = {folder}/osd.$id
osd mclock skip benchmark = true
osd class update on start = false
osd crush initial weight = 1
mds data = {folder}

[osd.2]
crush location = root=journal
"""


class CephFS(Lab):
    name = "cephfs"
    ports = "6800-6899"
    known_options = ("secure", "msgr1", "ipv6", "two-mds", "bluestore", *SERVER_OPTIONS)

    @property
    def _config(self) -> Command:
        return ["--conf", self.folder / "ceph.conf"]

    @property
    def _metadata_servers(self) -> tuple[str, ...]:
        return ("metadata0", "metadata1") if "two-mds" in self.options else ("metadata0",)

    @property
    def _osds(self) -> tuple[str, ...]:
        return ("data0", "data1", *(["journal"] if "slow-disks" in self.options else []))

    @property
    def _copies(self) -> int:
        return 2 if "replicated" in self.options else 1

    @property
    def host_names(self) -> dict[str, str]:
        return HOST_NAMES | {server: f"osd{number}" for number, server in enumerate(self._osds)}

    def _run(self, program: str, *words: str, place: str = "servers") -> str:
        return run(self.network.inside(place, self.of_release([program, *self._config, *words])))

    def ceph(self, *words: str) -> str:
        return self._run("ceph", *words)

    def rados(self, *words: str) -> str:
        return self._run("rados", *words)

    def _start(self, server: str, program: str, identity: str) -> None:
        address = self.address(server)
        address = f"[{address}]" if self.network.ipv6 else address
        bind = ["--public-addr", address, "--cluster-addr", address]
        if "containers" in self.options:
            bind += ["--admin-socket", "/var/run/ceph/$cluster-$name.asok"]
        self.spawn_daemon(server, server, [program, "-f", "-i", identity, *self._config, *bind])

    def _write_config(self) -> None:
        host = self.address("metadata0")
        host = f"[{host}]" if self.network.ipv6 else host
        msgr1 = "msgr1" in self.options
        config = CONFIG.format(
            fsid=uuid.uuid4(),
            folder=self.folder,
            monitor=f"v1:{host}:6789" if msgr1 else f"v2:{host}:3300",
            store="bluestore" if {"bluestore", "slow-disks"} & {*self.options} else "memstore",
            copies=self._copies,
            ipv4=not self.network.ipv6,
            ipv6=self.network.ipv6,
            msgr1=msgr1,
            msgr2=not msgr1,
            mode="secure" if "secure" in self.options else "crc",
        )
        (self.folder / "ceph.conf").write_text(config)

    def _write_keyring(self) -> None:
        key = run(["ceph-authtool", "--gen-print-key"]).strip()
        capabilities = "".join(f'caps {kind} = "allow *"\n' for kind in ("mon", "osd", "mds"))
        names = ["mon.", "client.admin", "mds.metadata0", "mds.metadata1"]
        names += [f"osd.{number}" for number in range(len(self._osds))]
        keyring = "".join(f"[{name}]\nkey = {key}\n{capabilities}" for name in names)
        (self.folder / "keyring").write_text(keyring)

    def start_servers(self) -> None:
        require("ceph", "ceph-authtool", "ceph-mon", "ceph-osd", "ceph-mds", "ceph-fuse")
        self._write_config()
        self._write_keyring()
        monitor = ["ceph-mon", "-i", "a"]
        self._run(*monitor, "--mkfs", place=self.place_of("metadata0"))
        self.spawn_daemon("monitor", "metadata0", [*monitor, "-f", *self._config])
        for number, server in enumerate(self._osds):
            self._add_osd(number, server)
        self._add_metadata_pool()
        self.ceph("osd", "pool", "create", "data", "16")
        self.ceph("fs", "new", "lab", "metadata", "data")
        if len(self._metadata_servers) > 1:
            self.ceph("fs", "set", "lab", "max_mds", "2")
        for server in self._metadata_servers:
            self._start(server, "ceph-mds", server)
        self.wait_for("an active MDS", self.is_ready)

    def _add_osd(self, number: int, server: str) -> None:
        identity = str(uuid.uuid4())
        self.ceph("osd", "create", identity)
        (data := self.folder / f"osd.{number}").mkdir()
        if "slow-disks" in self.options:
            (data / "block").symlink_to(self.add_slow_disk(server))
        self._run("ceph-osd", "-i", str(number), "--mkfs", "--osd-uuid", identity)
        self._start(server, "ceph-osd", str(number))

    def _add_metadata_pool(self) -> None:
        if "journal" not in self._osds:
            self.ceph("osd", "pool", "create", "metadata", "2")
            return
        self.ceph("osd", "crush", "add-bucket", "journal", "root")
        self.ceph("osd", "crush", "rule", "create-replicated", "journal", "journal", "osd")
        self.ceph(
            "osd", "pool", "create", "metadata", "2", "2", "replicated", "journal", "--size=1"
        )

    def start_again(self, server: str) -> None:
        if server in self._osds:
            self._start(server, "ceph-osd", str(self._osds.index(server)))
        else:
            self._start(server, "ceph-mds", server)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Clients, and the MDS among them, send nothing to an OSD once they have heard of it."""
        self.ceph("osd", "pause")
        try:
            yield
        finally:
            self.ceph("osd", "unpause")

    def spread_map(self) -> None:
        """A client hears of a new map from the OSDs, and an idle OSD may not for many seconds."""
        epoch = json.loads(self.ceph("osd", "stat", "--format=json"))["epoch"]
        for server in self._osds:
            self.ask(server, "get_latest_osdmap")
        self.wait_for(
            "the new map on every OSD",
            lambda: all(self.ask(server, "status")["newest_map"] >= epoch for server in self._osds),
        )

    @contextmanager
    def inactive(self) -> Iterator[None]:
        """The data pool wants more copies than there are OSDs, so they tell clients to back off."""
        self.ceph("osd", "pool", "set", "data", "size", "3")
        try:
            self.ceph("osd", "pool", "set", "data", "min_size", "3")
            self.wait_for("inactive PGs", lambda: "peered" in self.state_of_pg("2.0"))
            yield
        finally:
            size = str(self._copies)
            self.ceph("osd", "pool", "set", "data", "size", size, "--yes-i-really-mean-it")

    def state_of_pg(self, name: str) -> str:
        return str(json.loads(self.ceph("tell", name, "query"))["state"])

    def active_mds(self) -> str:
        (filesystem,) = json.loads(self.ceph("fs", "dump", "--format=json"))["filesystems"]
        (daemon,) = filesystem["mdsmap"]["info"].values()
        return str(daemon["name"])

    def add_standby(self) -> None:
        """On whichever MDS host is free. It takes over after `ceph mds fail 0`."""
        spare = "metadata1" if self.active_mds() == "metadata0" else "metadata0"
        self.end(spare)
        self._start(spare, "ceph-mds", spare)
        self.wait_for("a standby MDS", lambda: "up:standby" in self.ceph("mds", "stat"))

    @contextmanager
    def failing_over(self, death: signal.Signals) -> Iterator[None]:
        """After add_standby(). The monitor would take 15 s to notice by itself."""
        active = self.active_mds()
        os.kill(self.pid(active), death)
        yield
        self.ceph("mds", "fail", "0")
        time.sleep(1)
        self.end(active)

    def forget_metadata(self) -> None:
        """With slow disks. What no client holds must then come from the disk of the third OSD."""
        self.ask("metadata0", "flush", "journal")
        self.ask("metadata0", "cache", "drop", "1")
        self.empty_caches_of_journal()

    def empty_caches_of_journal(self) -> None:
        # Until it is compacted, RocksDB serves the folders from memory and the slow disk is idle.
        self.ask("journal", "compact")
        with self.disk_of("journal").open("rb") as disk:
            os.posix_fadvise(disk.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        self.ask("journal", "cache", "drop")

    def set_quota(self, folder: Path, size: int) -> None:
        os.setxattr(folder, "ceph.quota.max_bytes", str(size).encode())

    @property
    def decoder(self) -> Decoder:
        return ceph_msgr1 if "msgr1" in self.options else ceph_msgr2

    def client_command(self, mountpoint: Path) -> Command:
        return ["ceph-fuse", "-f", *self._config, "--client_acl_type=posix_acl", mountpoint]

    def kernel_mount(self) -> Command:
        key = (self.folder / "keyring").read_text().split("key = ")[1].split()[0]
        port, mode = (6789, "") if "msgr1" in self.options else (3300, ",ms_mode=crc")
        options = f"name=admin,secret={key}{mode}"
        return ["-t", "ceph", "-o", options, f"{self.address('metadata0')}:{port}:/"]

    def is_ready(self) -> bool:
        return self.ceph("mds", "stat").count("up:active") == len(self._metadata_servers)

    def ask(self, server: str, *words: str) -> Any:
        if "containers" in self.options:
            socket = next(Path(f"/proc/{self.pid(server)}/root/run/ceph").glob("*.asok"))
        else:
            socket = next(self.folder.glob(f"*.{self.pid(server)}.asok"))
        return json.loads(self.ceph("--admin-daemon", str(socket), *words).strip() or "null")

    def _counters(self, server: str) -> Any:
        return self.ask(server, "perf", "dump")

    def requests_served(self) -> dict[str, int]:
        servers = [self._counters(server)["mds_server"] for server in self._metadata_servers]
        # The OSDs also count what the MDS asks of them.
        journal = sum(self._counters(s)["objecter"]["op_send"] for s in self._metadata_servers)
        return {
            "metadata": sum(server["handle_client_request"] for server in servers),
            "data": sum(self._counters(server)["osd"]["op"] for server in self._osds) - journal,
        }
