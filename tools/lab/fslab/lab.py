"""What every cluster shares: its folder, its processes, its faults and its clean-up."""

import json
import os
import re
import shutil
import signal
import struct
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import ClassVar, Self

from . import debian13, disks
from .containers import contained
from .network import PROXY_PORT, Network
from .protocols import Decoder
from .system import (
    Command,
    LabError,
    birth,
    children_of,
    end_process,
    helper,
    mounts_under,
    run,
    wait_for,
)

HOME = Path(os.environ.get("FSPRISM_LAB_HOME", "/var/lib/fsprism-lab"))

# Each server has an address of its own; its place in this table is its slot in settings.h.
HOSTS = {"metadata0": 10, "metadata1": 11, "data0": 20, "data1": 21}
# With slow disks, Ceph has a third OSD, which holds only what the MDS writes.
ADDRESSES = HOSTS | {"journal": 22}
# The faults of the links and of the servers' disks, in the order of their slots.
LINKS = ("replica", "other-client")
DISKS = {"data0": "disk0", "data1": "disk1", "journal": "journal"}
OTHER_CLIENT = "builder7"
# Those of the clusters that fsprism's agent follows into their servers.
SERVER_OPTIONS = ("hosts", "replicated", "slow-disks", "other-client", "containers", "debian13")
# In the order of struct lab_settings. Up is towards the servers.
SETTINGS = [
    *("seed", "network", "loss", "large-loss"),
    *("spikes-up", "spikes-down", "jitter-up", "jitter-down", "client"),
    *(server + kind for kind in ("", "-spikes", "-jitter") for server in HOSTS),
    *LINKS,
    *DISKS.values(),
    *(f"{disk}-megabytes" for disk in DISKS.values()),
]
UNITS = {"seed": 1, "loss": 1e4, "large-loss": 1e4}  # all others are in ms, or in MB a second
SETTINGS_SIZE = 4096


class Lab(ABC):
    name: ClassVar[str]
    ports: ClassVar[str]
    known_options: ClassVar[tuple[str, ...]] = ()
    has_fuse_client: ClassVar[bool] = True

    def __init__(self, *options: str, folder: Path | None = None) -> None:
        known = ("no-proxy", *self.known_options)
        for option in options:
            if option not in known:
                raise LabError(f"{self.name} has no option {option}; it has {', '.join(known)}")
        self.options = options
        self.folder = folder or HOME / self.name
        self.mount = self.folder / "mnt"
        self.other_mount = self.folder / "other"
        self.network = Network(self.folder, ipv6="ipv6" in options)
        self._children: list[subprocess.Popen[bytes]] = []

    @classmethod
    def as_running(cls) -> Self:
        """With the options that it was started with, if it was."""
        options = HOME / cls.name / "options"
        return cls(*(options.read_text().split() if options.exists() else ()))

    @abstractmethod
    def start_servers(self) -> None: ...

    @property
    @abstractmethod
    def decoder(self) -> Decoder:
        """Of the traffic on `ports`."""

    @property
    def host_names(self) -> dict[str, str]:
        """Of the servers that this lab can run, for the option `hosts`."""
        return {}

    def client_command(self, mountpoint: Path) -> Command:
        raise LabError(f"{self.name} has no FUSE client; mount it in the lab's VM")

    def kernel_mount(self) -> Command:
        """What `mount -i` needs to mount it with the kernel's client, but for the mount point."""
        raise LabError(f"Linux has no kernel client for {self.name}")

    @abstractmethod
    def is_ready(self) -> bool:
        """Whether the first mount can store data."""

    def requests_served(self) -> dict[str, int]:
        """Client requests by role or by type, from the servers' own counters."""
        raise LabError(f"the lab cannot read the counters of {self.name}")

    def metadata_requests(self) -> int:
        """All that the metadata servers have been asked so far."""
        return self.requests_served()["metadata"]

    def __enter__(self) -> Self:
        self.up()
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    def address(self, server: str) -> str:
        return self.network.address(ADDRESSES[server])

    def place_of(self, server: str) -> str:
        return self.host_names[server] if "hosts" in self.options else "servers"

    def server_on(self, host: str) -> str:
        """`host` is a host's name, such as osd0, or its server's, such as data0."""
        for server, name in self.host_names.items():
            if host in (server, name):
                return server
        known = ", ".join(self.host_names.values()) or "no hosts"
        raise LabError(f"{self.name} has no host {host}; it has {known}")

    def on(self, host: str) -> list[str]:
        """The start of a command line that runs on a server's host, or on the other client."""
        place = host if host == OTHER_CLIENT else self.place_of(self.server_on(host))
        return self.network.inside(place, [])

    def of_release(self, command: Command) -> Command:
        """For a program of the cluster's own, which must be of the same release as its servers."""
        return debian13.from_root(command) if "debian13" in self.options else command

    def up(self) -> None:
        if os.geteuid():
            raise LabError("the lab needs root for its namespaces; run it with sudo")
        if self.folder.exists():
            raise LabError(f"{self.folder} exists; run `tools/lab/lab down {self.name}` first")
        if "debian13" in self.options:
            debian13.make_root()
        try:
            self.folder.mkdir(parents=True)
            (self.folder / "settings").write_bytes(bytes(SETTINGS_SIZE))
            (self.folder / "options").write_text(" ".join(self.options))
            if "debian13" in self.options:
                debian13.share_mounts(self.folder)
            self._start_network()
            self.start_servers()
            if self.has_fuse_client:
                self.add_client("mnt")
            self.wait_for("the cluster to accept data", self.is_ready)
            if "other-client" in self.options:
                self._start_link("other-client", self.network.add_other_client(OTHER_CLIENT))
                self.add_client(self.other_mount.name, OTHER_CLIENT)
        except BaseException:
            self.down()
            raise

    def _start_network(self) -> None:
        settings = self.folder / "settings"
        hosts = {name: ADDRESSES[server] for server, name in self.host_names.items()}
        shared = [] if "hosts" in self.options else sorted({*HOSTS.values(), *hosts.values()})
        self.network.create(shared)
        self.spawn("relay", "wire", [helper("lab-relay"), settings, "left-tap", "right-tap"])
        if "hosts" in self.options:
            self.network.add_server_hosts(hosts)
            pair = {self.host_names[server]: HOSTS[server] for server in ("data0", "data1")}
            self._start_link("replica", self.network.add_link(pair))
        elif "no-proxy" not in self.options:
            self.spawn("proxy", "servers", [helper("lab-proxy"), settings, str(PROXY_PORT)])
            self.network.redirect_to_proxy(list(HOSTS.values()), self.ports)

    def _start_link(self, fault: str, taps: list[str]) -> None:
        relay = [helper("lab-relay"), self.folder / "settings"]
        self.spawn(f"{fault}-relay", "wire", [*relay, *taps, str(LINKS.index(fault))])

    def add_slow_disk(self, server: str) -> Path:
        """Returns the block device."""
        (image := self.folder / f"{server}.image").touch()
        disk: Command = [
            helper("lab-slow-disk"),
            self.folder / "settings",
            str(list(DISKS).index(server)),
        ]
        self.spawn(f"{server}-disk", "wire", [*disk, str(disks.DISK_BYTES), image])
        self.wait_for(f"the disk of {server}", lambda: mounts_under(image))
        return disks.attach(image)

    def disk_of(self, server: str) -> Path:
        (device,) = disks.devices_under(self.folder / f"{server}.image")
        return device

    def add_client(self, name: str, place: str = "client", options: Command = ()) -> Path:
        mountpoint = self.folder / name
        mountpoint.mkdir()
        shim = [
            "env",
            f"LD_PRELOAD={helper('lab-slow-client.so')}",
            f"LAB_SETTINGS={self.folder / 'settings'}",
        ]
        command = [*shim, *self.client_command(mountpoint), *options]
        self.spawn(name, place, self.of_release(command))
        self.wait_for(f"the mount at {mountpoint}", lambda: mounts_under(mountpoint))
        return mountpoint

    def down(self) -> None:
        """Ends only the processes that the lab started. Ctrl-C waits until it is done."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            if not (self.folder / "settings").exists():
                return
            # The disks go last, since what is on them writes to them as it goes.
            self._end_all(but="-disk")
            self._unmount_all(self.folder / server / "disk" for server in DISKS)
            try:
                disks.detach_all(self.folder)
            finally:
                self._end_all()
            for child in self._children:
                child.wait()
            self._unmount_all([self.folder])
            shutil.rmtree(self.folder)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _end_all(self, but: str | None = None) -> None:
        for record in self.folder.glob("*.process"):
            if not (but and record.stem.endswith(but)):
                self.end(record.stem)

    @staticmethod
    def _unmount_all(folders: Iterable[Path]) -> None:
        for point in (point for folder in folders for point in mounts_under(folder)):
            run(["umount", "--lazy", "--no-canonicalize", point])

    def start_again(self, server: str) -> None:
        """After end(), with what it had stored."""
        raise LabError(f"the lab cannot start a server of {self.name} again")

    def set_quota(self, folder: Path, size: int) -> None:
        raise LabError(f"the lab cannot set a quota on {self.name}")

    def remove_client(self, name: str) -> None:
        """One that is alive says goodbye, or its session would linger."""
        run(["umount", "--lazy", "--no-canonicalize", self.folder / name])
        if (self.folder / f"{name}.process").exists():
            wait_for("the client to leave", lambda: not birth(self.pid(name)))
            self.end(name)
        (self.folder / name).rmdir()

    def mount_again(self, *options: str) -> None:
        """With a new client, which gets these words too."""
        self.remove_client("mnt")
        self.add_client("mnt", options=options)

    def spawn(self, name: str, place: str, command: Command) -> None:
        with (self.folder / f"{name}.log").open("ab") as log:
            child = subprocess.Popen(
                self.network.inside(place, command),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._children.append(child)
        self._record(name, child.pid)

    def _record(self, name: str, pid: int) -> None:
        (self.folder / f"{name}.process").write_text(json.dumps([pid, birth(pid)]))

    def spawn_daemon(self, name: str, server: str, command: Command) -> None:
        """One of the cluster's own, on the host of `server`."""
        if "containers" not in self.options:
            self.spawn(name, self.place_of(server), self.of_release(command))
            return
        image = debian13.ROOT if "debian13" in self.options else Path("/")
        self.spawn(name, self.place_of(server), contained(image, self.folder, command))
        self.wait_for(f"the container of {name}", lambda: children_of(self.pid(name)))
        self._record(name, *children_of(self.pid(name)))

    def end(self, name: str) -> None:
        record = self.folder / f"{name}.process"
        if record.exists():
            end_process(*json.loads(record.read_text()))
            record.unlink()

    def pid(self, name: str) -> int:
        return int(json.loads((self.folder / f"{name}.process").read_text())[0])

    def wait_for(self, what: str, ready: Callable[[], object], timeout: float = 60) -> None:
        def ready_and_alive() -> object:
            for record in self.folder.glob("*.process"):
                if not birth(self.pid(record.stem)):
                    log = record.with_suffix(".log").read_text(errors="replace")
                    raise LabError(f"{record.stem} ended while waiting for {what}:\n{log[-2000:]}")
            return ready()

        wait_for(what, ready_and_alive, timeout)

    def wait_for_port(self, server: str, port: int) -> None:
        listening = self.network.inside(self.place_of(server), ["ss", "-Hltn", f"sport = {port}"])
        self.wait_for(f"{server} to listen", lambda: self.address(server) in run(listening))

    def set_faults(self, **faults: float) -> None:
        """Replaces all faults: delays in ms by place (see SETTINGS), and `loss` in percent.

        `metadata` and `data` stand for every server of the role, and `spikes` and `jitter` for both
        directions.
        """
        values = dict.fromkeys(SETTINGS, 0)
        for name, amount in faults.items():
            targets = [s for s in SETTINGS if name in (s, re.sub(r"\d|-up|-down", "", s))]
            if not targets or amount < 0:
                raise LabError(
                    f"cannot set {name}={amount}; try metadata, data, {', '.join(values)}"
                )
            if amount and (needs := self._missing_for(targets[0])):
                raise LabError(f"cannot set {name}={amount}; it needs {needs}")
            values |= dict.fromkeys(targets, round(amount * UNITS.get(name, 1e6)))
        with (self.folder / "settings").open("r+b") as settings:
            settings.write(struct.pack(f"{len(values)}q", *values.values()))

    def _missing_for(self, setting: str) -> str | None:
        if setting.startswith(tuple(HOSTS)) and "hosts" in self.options:
            return "the proxy, which the option hosts leaves out"
        if setting == "journal" and setting not in self.host_names:
            return "cephfs with the option slow-disks"
        options = {"replica": "hosts", "other-client": "other-client"}
        of_disk = setting.startswith(tuple(DISKS.values()))
        option = "slow-disks" if of_disk else options.get(setting)
        return f"the option {option}" if option and option not in self.options else None

    def set_all_faults(self, megabits: float = 0, echoes: float = 1, **faults: float) -> None:
        """Also those that take a command each, and so are too slow to change during a run."""
        self.network.limit(megabits)
        self.network.filter_echoes(not echoes, at_switch="hosts" in self.options)
        self.set_faults(**faults)
