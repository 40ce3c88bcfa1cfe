"""What is staged for each capture."""

from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Scenario:
    name: str
    cluster: str  # its name and options, as for `tools/lab/lab up`, or "disk"
    work: str  # steps of work.py, or for `bench` its options
    prepare: str = ""  # steps that run beforehand, with no fault and no capture
    warm_up: str = ""  # unmeasured steps in the VM, whose client then has no part in `prepare`
    threads: int = 1
    # As for `tools/lab/lab set`. `lose-to-PLACE` drops each nth packet, and `throttle-PROCESS`
    # leaves that process 1 ms of CPU time in so many.
    faults: dict[str, float] = field(default_factory=dict)
    # What happens for a while at the work's `pause`: "stop PROCESS", "kill PROCESS" or "FAULT=N".
    incident: str = ""
    command: str = "trace"  # with any options; `run` and by default `bench` go through the layer
    vm_client: str = ""
    kernel: str = "stock"  # of the VM
    agents: bool = False  # on all servers
    # Where packets cannot tell: the roles of the requests that each call of a kind must wait for.
    waits: dict[str, list[str]] = field(default_factory=dict)
    # Kinds of call that work in the client while it reads ahead, and so need not wait for that.
    overlapping: tuple[str, ...] = ()
    # For `bench`, which has no log of its calls: those that its options ask for.
    counts: dict[str, int] = field(default_factory=dict)


def _names(count: int) -> dict[str, Any]:
    return {"work": f"mkdir={count} stat_missing={count // 2} rmdir={count}"}


def _files(count: int) -> dict[str, Any]:
    work = f"create={count} chmod={count} read_files={count} delete={count}"
    return {"prepare": "create_synced=1 delete=1", "work": work}


def _reads(count: int) -> dict[str, Any]:
    """A file each, since mfsmount reads ahead."""
    return {"prepare": f"create_synced={count}", "work": f"read_files={count}"}


def _blocks(count: int) -> dict[str, Any]:
    return {"prepare": "create=1 write_large=1", "work": f"write={count} read={count}"}


def _mixed(count: int) -> dict[str, Any]:
    work = f"mkdir={count} write={count} read={count}"
    return {"prepare": "create=1 write_large=1 read=4", "work": work}


def _large(count: int) -> dict[str, Any]:
    return {"prepare": "create=1", "work": f"write_large={count} read_large={count}"}


ALL_DELAYS: dict[str, float] = {"network": 10, "metadata": 20, "data": 30}
# Emulation blurs anything much shorter.
VM_DELAYS: dict[str, float] = {"network": 60, "metadata": 120, "data": 180}
PAUSED_READS = _reads(4) | {"work": "pause=0 read_files=4"}
MKDIR_WAITS = {"mkdir": ["metadata"], "rmdir": ["metadata"]}


def _on(cluster: str, label: str, *scenarios: Scenario) -> list[Scenario]:
    return [replace(each, name=f"{label}-{each.name}", cluster=cluster) for each in scenarios]


def _a(name: str, faults: dict[str, float] | None = None, **settings: Any) -> Scenario:
    return Scenario(name, "", faults=faults or {}, **settings)


def _on_kernels(scenarios: list[Scenario], *kernels: str) -> list[Scenario]:
    return [
        replace(each, name=f"{each.name}-{kernel}", vm_client="kernel", kernel=kernel)
        for kernel in kernels
        for each in scenarios
    ]


# Requests of many lengths overlap, so that a call that gets another's request gets the wrong time.
UNEVEN_DELAYS = VM_DELAYS | {"metadata-jitter": 100, "data-jitter": 100}
KERNEL_CEPHFS = [
    _a("crowd", UNEVEN_DELAYS, threads=12, **_mixed(3)),
    # The first request in a folder that another MDS has taken over goes to the wrong one.
    # Make one kernel at a time: after a first VM, the MDS was not seen to hand folders over.
    _a(
        "forwarded", VM_DELAYS, prepare="pin=9", warm_up="visit_folder=8", work="mkdir_in_folders=8"
    ),
    # After its first create in a folder, the client makes further files without waiting.
    _a(
        "async",
        VM_DELAYS,
        work="create_empty=8 create_and_rename=8",
        overlapping=("create", "close"),
    ),
]

ON_BOTH = (
    _a("healthy", command="run", **_files(30)),
    _a("network", {"network": 5}, command="run", **_files(15)),
    _a("metadata", {"metadata": 5}, **_names(30)),
    _a("data", {"data": 5}, command="run", **_reads(20)),
    _a("client", {"client": 5}, command="run", **_files(10)),
    _a("all-delays", ALL_DELAYS, **_files(10)),
    _a("threads-metadata", {"metadata": 20}, threads=8, command="run", **_names(4)),
    _a("threads-data", {"data": 20}, threads=8, **_reads(4)),
    _a("threads-client", {"client": 20}, threads=8, **_names(2)),
    _a("slow-server", {"data1": 10}, threads=4, **_reads(30)),
    _a("100-megabits", {"megabits": 100}, **_large(4)),
    _a("no-fuse-probe", ALL_DELAYS, command="trace --skip-probe fuse", **_files(8)),
    _a("stopped-metadata", incident="stop metadata0", work="mkdir=5 pause=0 rmdir=5"),
)

SCENARIOS = [
    *_on(
        "moosefs",
        "moosefs",
        *ON_BOTH,
        _a("threads-network", {"network": 20}, threads=16, **_names(4)),
        _a("healthy-large", overlapping=("read",), **_large(8)),
        _a("lost-requests", {"lose-to-servers": 14}, **_names(30)),
        _a("lost-replies", {"lose-to-client": 14}, **_names(30)),
        _a("random-loss", {"loss": 2}, **_files(20)),
        _a(
            "full-link",
            {"megabits": 40, "metadata": 3, "data": 3},
            prepare="create=1",
            work="write_large=6",
        ),
        _a("no-wire-probe", {"metadata": 5}, command="trace --skip-probe wire", **_names(10)),
        _a("no-ping", {"metadata": 5}, command="trace --no-ping", **_names(10)),
        _a("throttled-metadata", {"throttle-metadata0": 60}, **_names(60)),
        _a("throttled-client", {"throttle-mnt": 20}, **_names(60)),
        _a("late-delay", incident="network=20", work="mkdir=40 pause=1500 rmdir=40"),
        _a("cached-io", {"data": 5}, overlapping=("read",), **_blocks(64)),
        _a(
            "bench",
            {"network": 20, "metadata": 20},
            command="bench",
            work="--phases delete --files 10",
            counts={"delete": 10},
            waits={"delete": ["metadata", "metadata"]},
        ),
    ),
    *_on(
        "moosefs no-proxy fsync",
        "moosefs",
        _a("stopped-data", incident="stop data0 data1", **PAUSED_READS),
        _a("network-cut", incident="loss=100", work="mkdir=5 pause=0 rmdir=5"),
        _a(
            "killed-data",
            incident="kill data0 data1",
            **PAUSED_READS,
        ),
        _a(
            "killed-data-writes",
            incident="kill data0 data1",
            command="run",
            prepare="create_synced=1",
            work="pause=0 write_large=1",
        ),
        _a("killed-metadata", incident="kill metadata0", work="mkdir=5 pause=0 stat_missing=5"),
    ),
    *_on(
        "cephfs",
        "cephfs",
        *ON_BOTH,
        _a("threads-network", {"network": 20}, threads=16, **_reads(4)),
        _a("synced", ALL_DELAYS, work="create_synced=8"),
        _a("lost-requests", {"lose-to-servers": 14}, **_blocks(40)),
        _a("no-echoes", {"network": 5, "echoes": 0}, **_blocks(40)),
        _a("throttled-metadata", {"throttle-metadata0": 20}, **_names(40)),
        _a(
            "bench-io-uring",
            {"data": 20},
            command="bench --via direct",
            work="--phases rand-read --file-size 128k --engine io_uring --depth 4",
            counts={"read": 32},
            waits={"read": ["data"]},
        ),
    ),
    *_on("cephfs msgr1 ipv6", "cephfs", _a("msgr1-ipv6", ALL_DELAYS, **_mixed(10))),
    *_on(
        "cephfs secure",
        "cephfs-secure",
        _a("network", {"network": 50}, work="mkdir=15", waits={"mkdir": ["metadata"]}),
        _a("metadata", {"metadata": 20}, work="mkdir=15", waits={"mkdir": ["metadata"]}),
        _a("threads", {"metadata": 20}, threads=8, work="mkdir=6", waits={"mkdir": ["metadata"]}),
        _a(
            "named-role",
            {"metadata": 20},
            command="trace --server 192.0.2.10=data",
            work="mkdir=10",
            waits={"mkdir": ["metadata"]},
        ),
        _a("data", {"data": 20}, **_blocks(10), waits={"read": ["data"], "write": ["data"]}),
    ),
    *_on(
        "cephfs debian13",
        "cephfs18",
        _a("all-delays", ALL_DELAYS, **_reads(8) | {"work": "mkdir=4 read_files=8"}),
    ),
    *_on("moosefs debian13", "moosefs4", _a("all-delays", ALL_DELAYS, **_files(4))),
    *_on(
        "moosefs debian13 erasure",
        "moosefs4",
        _a(
            "erasure",
            ALL_DELAYS,
            prepare="create=1 write_large=4",
            work="read_large=4",
            overlapping=("read",),
        ),
    ),
    *_on(
        "lizardfs replicated",
        "lizardfs",
        _a("all-delays", ALL_DELAYS, **_files(6)),
        _a("network", {"network": 5}, command="run", **_files(6)),
        _a("threads-metadata", {"metadata": 20}, threads=8, **_names(2)),
        _a("threads-data", {"data": 20}, threads=4, **_reads(3)),
        _a("stopped-metadata", incident="stop metadata0", work="mkdir=5 pause=0 rmdir=5"),
    ),
    *_on("lizardfs", "lizardfs", _a("slow-server", {"data1": 10}, threads=2, **_reads(24))),
    *_on(
        "lizardfs no-proxy",
        "lizardfs",
        _a("killed-data", incident="kill data0 data1", **PAUSED_READS),
    ),
    *_on(
        "glusterfs",
        "glusterfs",
        _a("network", {"network": 5}, command="run", **_files(10)),
        _a("data", {"data": 5}, **_files(10)),
        _a("threads-data", {"data": 20}, threads=8, **_reads(2)),
    ),
    *_on(
        "disk",
        "disk",
        _a("direct", **_blocks(40)),
        _a("layer", command="run", work="create_synced=10 chmod=10 read_files=10 delete=10"),
        _a(
            "bench-libaio",
            command="bench --via direct",
            work="--phases rand-read --file-size 256k --engine libaio --depth 4",
            counts={"read": 64},
        ),
    ),
    *_on(
        "cephfs",
        "vm-cephfs",
        _a("kernel", VM_DELAYS, vm_client="kernel", **_mixed(8)),
        _a("kernel-threads", VM_DELAYS, vm_client="kernel", threads=4, **_mixed(4)),
        _a("fuse", VM_DELAYS, vm_client="fuse", **_mixed(6) | {"work": "mkdir=6 read=6"}),
    ),
    *_on("cephfs two-mds", "vm-cephfs", *_on_kernels(KERNEL_CEPHFS, "6.12", "latest")),
    *_on("cephfs msgr1", "vm-cephfs", _a("msgr1", VM_DELAYS, vm_client="kernel", **_mixed(8))),
    *_on(
        "nfs",
        "vm-nfs4",
        _a("kernel", VM_DELAYS, vm_client="kernel", **_mixed(8)),
        _a("threads", VM_DELAYS, vm_client="kernel", threads=4, **_mixed(4)),
        *_on_kernels([_a("crowd", UNEVEN_DELAYS, threads=12, **_mixed(3))], "6.12"),
    ),
    *_on("nfs v3", "vm-nfs3", _a("kernel", VM_DELAYS, vm_client="kernel", **_mixed(8))),
    *_on(
        "moosefs",
        "vm-moosefs",
        _a("fuse", VM_DELAYS, vm_client="fuse", **_files(4)),
        _a("virtiofs", {"metadata": 120}, vm_client="virtiofs", **_names(6), waits=MKDIR_WAITS),
    ),
]
