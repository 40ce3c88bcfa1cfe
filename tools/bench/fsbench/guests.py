"""The accuracy of `trace` in the lab's VM: kernel clients, and FUSE clients on a stock kernel."""

import json

from fslab import NFS, VM, CephFS, Lab, MooseFS

from .accuracy import SERVER, Outcome
from .common import BENCH_OPS, FSPRISM, Report, print_table

DELAY_MS = 50  # emulation blurs anything much shorter
COUNT = 40
WORK = [f"{phase}={COUNT}" for phase in ("mkdir", "direct-write-4k", "direct-read-4k")]


def trace_in(vm: VM, *command: str) -> Report:
    words = ["trace", str(vm.mount), "--format", "json", "--output", "-", "--", *command]
    output = vm.run([FSPRISM, *words])
    report: Report = json.loads(output[output.index('{\n  "format": "fsprism-report"') :])["runs"][
        0
    ]
    return report


def try_delays(vm: VM, client: str, places: tuple[str, ...], threads: int = 1) -> list[Outcome]:
    vm.mount_client(client)
    command = [str(BENCH_OPS), str(vm.mount), str(threads)]

    def measure() -> Report:
        report = trace_in(vm, *command, *WORK)
        vm.lab.set_faults()
        vm.run([*command, f"rmdir={COUNT}"])  # an MDS may wait seconds over one
        return report

    vm.run([*command, "direct-write-1m=1", *WORK, f"rmdir={COUNT}"])
    before = measure()
    outcomes = []
    try:
        for place in places:
            vm.lab.set_faults(**{place: DELAY_MS})
            outcomes.append(Outcome(before, measure()))
    finally:
        vm.lab.set_faults()
    return outcomes


def right_parts(lab: Lab, client: str, place: str) -> tuple[str, ...]:
    """One server of NFS serves names and contents, and behind virtiofs all is the host's."""
    return (
        SERVER if client == "virtiofs" or (lab.name == "nfs" and place != "network") else (place,)
    )


def _row(name: str, vm: VM, client: str, threads: int) -> list[str]:
    places = ("network", "data") if vm.lab.name == "nfs" else ("network", "metadata", "data")
    outcomes = dict(zip(places, try_delays(vm, client, places, threads), strict=True))
    landed = {p: f"{o.landed(*right_parts(vm.lab, client, p)):.0%}" for p, o in outcomes.items()}
    cells = (landed.get(place, "") for place in ("network", "metadata", "data"))
    return [name, str(threads), *cells, f"{max(o.unknown for o in outcomes.values()):.1%}"]


def print_accuracy_in_vm() -> None:
    cases: list[tuple[Lab, dict[str, str]]] = [
        (CephFS(), {"kernel": "Kernel CephFS, msgr2", "fuse": "ceph-fuse"}),
        (CephFS("msgr1"), {"kernel": "Kernel CephFS, msgr1"}),
        (NFS(), {"kernel": "NFS 4.1"}),
        (NFS("v3"), {"kernel": "NFS 3"}),
        (MooseFS(), {"fuse": "mfsmount", "virtiofs": "virtiofs (all is the host's)"}),
    ]
    rows = []
    for lab, clients in cases:
        with lab, VM(lab) as vm:
            release = vm.run(["uname", "-r"]).strip()
            for client, name in clients.items():
                rows += [
                    _row(name, vm, client, n) for n in ((1, 4) if client == "kernel" else (1,))
                ]
    print_table(
        f"Linux {release}: share of {DELAY_MS} ms that lands in the right part",
        ["", "threads", "network", "metadata", "data", "most unknown"],
        rows,
    )
