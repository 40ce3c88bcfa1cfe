"""MooseFS: a master, two chunkservers and mfsmount."""

import os
import re
import struct
import sys
from pathlib import Path
from typing import Any, ClassVar

from .disks import mount_ext4
from .lab import SERVER_OPTIONS, Lab
from .protocols import Decoder, moosefs
from .system import Command, LabError, require, run

MASTER_PORT = 9421
CHUNKSERVER_PORT = 9422
REGISTRATION_PORT = 9420
CHUNKSERVERS = ("data0", "data1")
CHUNKSERVERS_FOR_ERASURE = 3  # on each of the two hosts: a code of 4+1 needs six
ENCODE_AT_ONCE: dict[str, Any] = {
    "REPLICATIONS_DELAY_INIT": 0,
    "CHUNKS_LOOP_MIN_TIME": 60,
    "CHUNKS_WRITE_REP_LIMIT": 50,
    "CHUNKS_READ_REP_LIMIT": 50,
}
COUNTERS = {"lookup": 3, "mkdir": 4, "rmdir": 5, "unlink": 9, "read-chunk": 14, "write-chunk": 15}

# Asks the master, from inside the lab, for its table of sessions.
SESSION_LIST = """
import socket, struct, sys
master = socket.create_connection((sys.argv[1], int(sys.argv[2])))
master.sendall(struct.pack(">IIB", 508, 1, 0))
reply = master.makefile("rb")
print(reply.read(struct.unpack(">II", reply.read(8))[1]).hex())
"""


class MooseFS(Lab):
    name = "moosefs"
    known_options: ClassVar[tuple[str, ...]] = ("fsync", "erasure", *SERVER_OPTIONS)
    ports = f"{MASTER_PORT}-{CHUNKSERVER_PORT + CHUNKSERVERS_FOR_ERASURE - 1}"
    foreground: ClassVar[str] = "-f"
    recovery: ClassVar[Command] = ("-a",)
    export: ClassVar[str] = "rw,alldirs,admin,maproot=0:0,maxtrashtime=0,mingoal=1,maxgoal=2"

    @property
    def host_names(self) -> dict[str, str]:
        return {"metadata0": "master1", "data0": "chunk0", "data1": "chunk1"}

    def program(self, name: str) -> str:
        require(name)
        return name

    def _start(
        self, server: str, program: str, port: int, name: str = "", **settings: object
    ) -> None:
        """`name` is for a further daemon on that server."""
        name = name or server
        # The defaults take a high priority and hide from the OOM killer.
        common = {"NICE_LEVEL": 0, "DISABLE_OOM_KILLER": 0, "DATA_PATH": self.folder / name}
        owner = {"WORKING_USER": "root", "WORKING_GROUP": "root"}
        config = self.folder / f"{name}.cfg"
        config.write_text("".join(f"{k} = {v}\n" for k, v in (common | owner | settings).items()))
        self.spawn_daemon(name, server, [self.program(program), self.foreground, "-c", config])
        self.wait_for_port(server, port)

    def start_again(self, server: str) -> None:
        if server in CHUNKSERVERS:
            self.start_chunkserver(server)
            return
        config = self.folder / f"{server}.cfg"
        self.spawn_daemon(
            server,
            server,
            [self.program("mfsmaster"), self.foreground, *self.recovery, "-c", config],
        )
        self.wait_for_port(server, MASTER_PORT)

    def set_quota(self, folder: Path, size: int) -> None:
        self.tool("mfssetquota", "-S", str(size), folder)

    def tool(self, *words: str | Path) -> str:
        """A tool talks to the client, and so runs beside it."""
        return run(self.network.inside("client", self.of_release(words)))

    def erasure_code(self, folder: Path) -> None:
        """Returns once each chunk in it has four parts and one of parity, and no whole copy."""
        if "coded" not in self.tool("mfslistsclass", "-M", self.mount):
            self.tool("mfscreatesclass", "-M", self.mount, "-K", "*", "-A", "@4+1", "coded")
        self.tool("mfssetsclass", "-r", "coded", folder)
        self.tool("mfssetarchive", folder)
        files = [path for path in folder.rglob("*") if path.is_file()]
        self.wait_for(
            "the chunks to be encoded", lambda: "copy " not in self.tool("mfsfileinfo", *files), 300
        )

    def start_servers(self) -> None:
        if "erasure" in self.options and (
            "debian13" not in self.options or "slow-disks" in self.options
        ):
            raise LabError("the option erasure needs debian13, and does not go with slow-disks")
        master = self.address("metadata0")
        (self.folder / "metadata0").mkdir()
        (self.folder / "metadata0/metadata.mfs").write_text("MFSM NEW")
        exports = self.folder / "exports.cfg"
        exports.write_text(f"* / {self.export}\n")
        self._start(
            "metadata0",
            "mfsmaster",
            MASTER_PORT,
            EXPORTS_FILENAME=exports,
            MATOML_LISTEN_HOST=master,
            MATOCS_LISTEN_HOST=master,
            MATOCL_LISTEN_HOST=master,
            **(ENCODE_AT_ONCE if "erasure" in self.options else {}),
        )
        for server in CHUNKSERVERS:
            for number in range(CHUNKSERVERS_FOR_ERASURE if "erasure" in self.options else 1):
                self.start_chunkserver(server, number)

    def start_chunkserver(self, server: str, number: int = 0) -> None:
        name = f"{server}-{number}" if number else server
        disk = self.folder / name / "disk"
        if not disk.exists():
            disk.mkdir(parents=True)
            if "slow-disks" in self.options:
                # A chunkserver's own fsync comes after its reply, so no write would wait for it.
                mount_ext4(self.add_slow_disk(server), disk, sync="fsync" in self.options)
        disks = self.folder / f"{name}-disks.cfg"
        disks.write_text(f"{disk}\n")
        self._start(
            server,
            "mfschunkserver",
            CHUNKSERVER_PORT + number,
            name,
            CSSERV_LISTEN_PORT=CHUNKSERVER_PORT + number,
            HDD_CONF_FILENAME=disks,
            HDD_FSYNC_BEFORE_CLOSE=int("fsync" in self.options),
            MASTER_HOST=self.address("metadata0"),
            MASTER_PORT=REGISTRATION_PORT,
            BIND_HOST=self.address(server),
            MASTER_RECONNECTION_DELAY=1,
            CSSERV_LISTEN_HOST=self.address(server),
        )

    @property
    def decoder(self) -> Decoder:
        return moosefs

    def client_command(self, mountpoint: Path) -> Command:
        options = "mfsnice=0,mfsallowoomkiller,suid"
        return [
            self.program("mfsmount"),
            mountpoint,
            "-f",
            "-H",
            self.address("metadata0"),
            "-o",
            options,
        ]

    def is_ready(self) -> bool:
        # Both chunkservers have joined once there is more room than the disk of one has.
        cluster, host = os.statvfs(self.mount), os.statvfs(self.folder / "data0/disk")
        if cluster.f_bavail * cluster.f_frsize <= host.f_bavail * host.f_frsize:
            return False
        # The master makes the first chunks wait for a moment.
        for _ in range(4):
            (self.mount / "first").write_text("data")
            (self.mount / "first").unlink()
        return True

    def metadata_requests(self) -> int:
        """The master counts only some types, so this counts the packets that carry any."""
        sockets = run(self.network.inside("client", ["ss", "-Htni", f"dport = {MASTER_PORT}"]))
        return sum(map(int, re.findall(r"data_segs_out:(\d+)", sockets)))

    def requests_served(self) -> dict[str, int]:
        """By type, for the types that the master counts exactly once. Needs a single client."""
        ask = [sys.executable, "-c", SESSION_LIST, self.address("metadata0"), str(MASTER_PORT)]
        table = bytes.fromhex(run(self.network.inside("servers", ask)))
        this_and_last_hour = struct.unpack(">32I", table[-128:])
        return {
            name: this_and_last_hour[slot] + this_and_last_hour[slot + 16]
            for name, slot in COUNTERS.items()
        }
