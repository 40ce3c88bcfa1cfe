"""How much of the calls' time the split gives to the wrong part, and how much it withholds."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from fsbench.common import FSPRISM, print_table
from fslab.system import run

from .scenarios import Scenario

REMOTE = ("network", "metadata", "data")
CLUSTERS = ("moosefs", "cephfs")
THREADS = (1, 6, 16)
LAN = {"network": 0.2}
STEADY: dict[str, dict[str, float]] = {
    "lan": LAN,
    "network-1ms": {"network": 1},
    "network-5ms": {"network": 5},
    "servers-1ms": LAN | {"metadata": 1, "data": 1},
}
UNSTEADY: dict[str, dict[str, float]] = {
    "spikes": LAN | {"spikes": 20},
    "spikes-up": LAN | {"spikes-up": 20},
    "spikes-down": LAN | {"spikes-down": 20},
    "jitter": LAN | {"jitter": 4},
    "jitter-up": LAN | {"jitter-up": 8},
    "jitter-down": LAN | {"jitter-down": 8},
    "server-spikes": LAN | {"metadata-spikes": 20, "data-spikes": 20},
    "server-jitter": LAN | {"metadata-jitter": 8, "data-jitter": 8},
    "both-spikes": LAN | {"spikes": 20, "metadata-spikes": 20, "data-spikes": 20},
    "jitter-slow-servers": LAN | {"jitter": 4, "metadata": 5, "data": 5},
    "queue": LAN | {"megabits": 100, "bulk": 80},
    "loss": LAN | {"loss": 1},
    "large-loss": LAN | {"large-loss": 2},
}
WORK = {"metadata": "names_for", "reads": "reads_for", "writes": "writes_for"}


def condition(
    cluster: str, name: str, work: str, threads: int, seed: int, milliseconds: int
) -> Scenario:
    return Scenario(
        f"{cluster}-{name}-{work}-{threads}",
        cluster,
        f"{WORK[work]}={milliseconds}",
        prepare="create_synced=4" if work != "metadata" else "",
        threads=threads,
        faults=(STEADY | UNSTEADY)[name] | {"seed": seed},
    )


def matrix(seed: int, milliseconds: int, clusters: Sequence[str]) -> Iterator[Scenario]:
    """Each condition with 1, 6 and 16 threads. Metadata, reads and writes take turns."""
    for cluster, (row, name) in product(clusters, enumerate(STEADY | UNSTEADY)):
        for column, threads in enumerate(THREADS):
            # No request for metadata fills a packet.
            works = list(WORK)[name == "large-loss" :]
            work = works[(row + column + seed) % len(works)]
            # A steady run needs no sample of the spikes, and has many more packets to read.
            length = milliseconds // 5 if name in STEADY else milliseconds
            yield condition(cluster, name, work, threads, seed, length)


def with_agents(scenario: Scenario, proxy: bool) -> Scenario:
    """Only the proxy can delay a server."""
    needs_proxy = any(name.startswith(("metadata", "data")) for name in scenario.faults)
    option = "" if proxy or needs_proxy else " no-proxy"
    return replace(scenario, cluster=scenario.cluster + option, agents=True)


def _for_the_corpus(cluster: str, row: int, name: str) -> Scenario:
    """A capture's size goes by its calls, so these are short, and most have one thread."""
    data = name == "large-loss" or (row + CLUSTERS.index(cluster)) % 2
    threads = {"jitter-slow-servers": 16, "network-5ms": 6}.get(name, 1)
    quick = name in ("loss", "large-loss", "spikes-down", "server-spikes") or threads > 6
    milliseconds = 500 if name in STEADY else 1000 if quick else 5000
    return condition(cluster, name, "reads" if data else "metadata", threads, 3, milliseconds)


CONDITIONS = [
    _for_the_corpus(cluster, row, name)
    for cluster, (row, name) in product(CLUSTERS, enumerate(STEADY | UNSTEADY))
]


class Score(NamedTuple):
    wrong: float
    withheld: float
    joined: float | None = None  # the share of the requests that agents knew


def _excess(spent: Counter[str], bounds: dict[str, list[float]]) -> float:
    """Time that parts got beyond the most that they can have spent."""
    remote = sum(max(spent[part] - bounds[part][1], 0) for part in REMOTE)
    most_local = spent.total() - sum(bounds[part][0] for part in REMOTE)
    return remote + max(spent["client"] + spent["layer"] + spent["disk"] - most_local, 0)


def _least_excess(spent: Counter[str], own: dict[str, Any], queued: dict[str, Any]) -> float:
    """Packets do not show how long calls queued for a client's threads, behind other requests."""
    mixtures = (
        {
            part: [a + (b - a) * step / 20 for a, b in zip(own[part], queued[part], strict=True)]
            for part in REMOTE
        }
        for step in range(21)
    )
    return min(_excess(spent, bounds) for bounds in mixtures)


def score(report: dict[str, Any], truth: dict[str, Any]) -> Score:
    """Each kind of call is judged by its sums, as far as the truth tells kinds apart."""
    (phase,) = report["phases"]
    wrong = withheld = whole = 0.0
    for kind, waits in truth["waits"].items():
        spent = Counter[str]()
        for name, op in phase["ops"].items():
            if kind in (name, "all"):
                spent.update({part: (us or 0) * op["count"] for part, us in op["split_us"].items()})
        wrong += _least_excess(spent, truth.get("own_waits", truth["waits"])[kind], waits)
        withheld += spent["unknown"]
        whole += spent.total()
    asked = [each for each in report["servers"] if each["joined_share"] is not None]
    requests = sum(each["requests"] for each in asked)
    joined = sum(each["joined_share"] * each["requests"] for each in asked)
    return Score(wrong / whole, withheld / whole, joined / requests if requests else None)


def score_capture(capture: Path) -> Score:
    report = json.loads(run([FSPRISM, "report", capture, "--resplit", "--format", "json"]))
    return score(report["runs"][0], json.loads(capture.with_suffix(".json").read_text()))


def _show(each: Score) -> str:
    joined = "" if each.joined is None else f" / {100 * each.joined:.1f}"
    return f"{100 * each.wrong:.1f} / {100 * each.withheld:.0f}{joined}"


def print_scores(folder: Path, clusters: Sequence[str]) -> None:
    """A cell has the percentages of the time that are wrong and withheld, that of the
    requests that agents joined, and the work."""
    columns, rows = list(product(clusters, THREADS)), []
    for name in STEADY | UNSTEADY:
        rows.append([name])
        for cluster, threads in columns:
            captures = {w: folder / f"{cluster}-{name}-{w}-{threads}.fsprism" for w in WORK}
            scores = {w[0]: score_capture(each) for w, each in captures.items() if each.exists()}
            cells = (f"{_show(s)} {w}" for w, s in scores.items())
            rows[-1].append(", ".join(cells) or "-")
    headings = ["condition", *(f"{cluster}, {threads}" for cluster, threads in columns)]
    print_table("Wrong / withheld, with (m)etadata, (r)eads or (w)rites", headings, rows)
