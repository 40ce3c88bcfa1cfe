"""Adds a known delay in the lab, and sees where the split puts it."""

from dataclasses import dataclass
from itertools import product

from fslab import CephFS, GlusterFS, Lab, MooseFS

from .common import Report, bench, cpus_awake, print_table

PLACES = ("client", "network", "metadata", "data")
PAIRS = (("network", "metadata"), ("network", "data"), ("client", "network"))
SERVER = ("metadata", "data")


def time_by_part(report: Report, only_phase: str | None = None) -> dict[str, float]:
    """Microseconds in each part, over all operations."""
    totals: dict[str, float] = {}
    for phase in report["phases"]:
        if only_phase not in (None, phase["name"]):
            continue
        for op in phase["ops"].values():
            for part, mean in op["split_us"].items():
                totals[part] = totals.get(part, 0) + (mean or 0) * op["count"]
    return totals


@dataclass
class Outcome:
    """The same work, without and with a fault."""

    before: Report
    after: Report

    @property
    def growth(self) -> dict[str, float]:
        before, after = time_by_part(self.before), time_by_part(self.after)
        return {part: max(after[part] - before[part], 0) for part in after}

    def landed(self, *parts: str) -> float:
        """The share of all growth that these parts got. A part that shrank excuses no other."""
        return sum(self.growth[part] for part in parts) / (sum(self.growth.values()) or 1)

    def balance(self, one: str, other: str) -> float:
        """Of two equal delays on the same requests, the smaller growth against the larger."""
        before, after = (time_by_part(report, "delete") for report in (self.before, self.after))
        growth = sorted(after[part] - before[part] for part in (one, other))
        return growth[0] / growth[1]

    @property
    def unknown(self) -> float:
        after = time_by_part(self.after)
        return after["unknown"] / sum(after.values())


def workload_for(lab: Lab, places: tuple[str, ...], delay: float, threads: int) -> list[str]:
    """Phases that wait for the delayed places, long enough to rise above the noise."""
    count = min(max(round(300 / delay / threads**0.5), 8), 1000)
    words = ["--threads", str(threads)]
    if "data" in places:
        return [
            *words,
            "--workload",
            "direct",
            "--file-size",
            f"{count * 8}k",
            "--block-size",
            "4k",
        ]
    # ceph-fuse serves the other phases from its capabilities.
    if isinstance(lab, CephFS) and "client" not in places:
        return [*words, "--phases", "create,delete", "--files", str(2 * count)]
    return [*words, "--workload", "smallfile", "--files", str(count // 2)]


def try_delay(
    lab: Lab,
    places: tuple[str, ...],
    delay: float,
    threads: int = 1,
    via: str = "layer",
    extra: tuple[str, ...] = (),
) -> Outcome:
    words = [*workload_for(lab, places, delay, threads), "--via", via, *extra]
    with cpus_awake():
        before = bench(lab, *words)
        try:
            lab.set_faults(**dict.fromkeys(places, delay))
            return Outcome(before, bench(lab, *words))
        finally:
            lab.set_faults()


def _matrix(lab: Lab, delays: list[float]) -> None:
    rows = []
    faults = [*((place,) for place in PLACES), *PAIRS]
    for threads, via, delay in product((1, 16), ("layer", "direct"), delays):
        outcomes = [try_delay(lab, places, delay, threads, via) for places in faults]
        cells = [f"{o.landed(*places):.0%}" for o, places in zip(outcomes, faults, strict=True)]
        rows.append(
            [str(threads), via, f"{delay:g}", *cells, f"{max(o.unknown for o in outcomes):.1%}"]
        )
    headings = ["threads", "via", "ms", *(" + ".join(places) for places in faults), "most unknown"]
    print_table(
        f"{lab.name}: share of the added latency that lands in the right part", headings, rows
    )


def _network_against_server(name: str, lab: Lab, server: str) -> list[list[str]]:
    rows = []
    for threads, delay in ((1, 5), (16, 20)):
        network, slow = (try_delay(lab, (place,), delay, threads) for place in ("network", server))
        rows.append(
            [
                name,
                str(threads),
                str(delay),
                f"{network.landed('network'):.0%}",
                f"{slow.landed(*SERVER):.0%}",
            ]
        )
    return rows


def print_accuracy(delays: list[float]) -> None:
    for kind in (MooseFS, CephFS):
        with kind() as lab:
            _matrix(lab, delays)
    with GlusterFS() as lab:
        rows = _network_against_server("GlusterFS", lab, "data")
    with CephFS("secure") as lab:
        rows += _network_against_server("CephFS, secure mode", lab, "metadata")
    print_table(
        "A delay on the network or on the servers", ["", "threads", "ms", "network", "server"], rows
    )
