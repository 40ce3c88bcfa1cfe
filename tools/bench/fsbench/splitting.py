"""How fast a capture is split again: real ones, and invented ones of ever larger sites."""

import json
import resource
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from statistics import median
from typing import NamedTuple

from fslab import CLUSTERS
from fslab.system import BUILD, run

from .common import Report, bench, print_table, resplit, scratch_folder

BENCH_SITE = BUILD / "tools/bench/bench-site"
REAL_WORK = "--via direct --threads 8 --phases create,stat,read,delete --files 1500 --file-size 4k"


class Site(NamedTuple):
    client: str = "ceph-fuse"
    servers: int = 4
    threads: int = 16
    cpus: int = 2
    rate: int = 20_000
    seconds: int = 10
    handlers: int = 0  # of the daemon, if it has not one for each thread


SITES = {
    "small": Site(),
    "servers-200": Site(servers=200),
    "servers-2000": Site(servers=2000),
    "threads-1000": Site(threads=1000),
    "threads-10000": Site(threads=10_000),
    "cpus-128": Site(cpus=128),
    "large": Site(servers=2000, threads=10_000, cpus=128),
    "queue-300": Site(threads=300, seconds=2, handlers=10),
    "queue-10000": Site(threads=10_000, seconds=2, handlers=10),
    "kernel-small": Site("ceph-kernel"),
    "kernel-large": Site("ceph-kernel", 2000, 10_000, 128),
    "moosefs-small": Site("moosefs"),
    "moosefs-large": Site("moosefs", threads=10_000, cpus=128),
}


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _time_resplit(capture: Path, rounds: int) -> tuple[float, Report]:
    """The median CPU time of the whole command, and its report."""
    samples = []
    for _ in range(rounds):
        before = _cpu_of_children()
        report = resplit(capture)
        samples.append(_cpu_of_children() - before)
    return median(samples), report


def _operations(report: Report) -> list[Report]:
    return [op for phase in report["phases"] for op in phase["ops"].values()]


def _real_row(cluster: str, capture: Path, rounds: int) -> list[str]:
    with CLUSTERS[cluster]("no-proxy") as lab:
        bench(lab, *REAL_WORK.split(), f"--record={capture}", "--capture")
    events = json.loads(run([BENCH_SITE, capture]))["events"]
    seconds, report = _time_resplit(capture, rounds)
    calls = sum(op["count"] for op in _operations(report))
    return [cluster, f"{calls:,}", f"{events:,}", f"{events / seconds:,.0f}"]


def _site_row(site: Site, capture: Path, rounds: int) -> list[str]:
    truth = json.loads(run([BENCH_SITE, capture, *map(str, site)], timeout=600))
    seconds, report = _time_resplit(capture, rounds)
    operations = _operations(report)
    found = {
        part: sum(op["split_us"][part] * op["count"] for op in operations) / 1e6
        for part in operations[0]["split_us"]
    }
    error = max(abs(found[part] - true) for part, true in truth["seconds"].items())
    return [
        f"{site.client}, {site.handlers} threads" if site.handlers else site.client,
        *(f"{size:,}" for size in (site.servers, site.threads, site.cpus)),
        f"{seconds / truth['events'] * 1e9:,.0f}",
        f"{truth['steps'] / truth['events']:.1f}",
        *(f"{each / sum(found.values()):.1%}" for each in (error, found["unknown"])),
    ]


def print_splitting(only: Sequence[str], rounds: int) -> None:
    """The cases are real-cephfs, real-moosefs, and site- with each name of SITES."""

    def is_chosen(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in only)

    with scratch_folder() as folder:
        capture = folder / "capture.fsprism"
        clusters = [name for name in ("cephfs", "moosefs") if is_chosen(f"real-{name}")]
        if rows := [_real_row(name, capture, rounds) for name in clusters]:
            print_table("Real captures", ["", "calls", "events", "events a CPU second"], rows)
        sites = [site for name, site in SITES.items() if is_chosen(f"site-{name}")]
        if rows := [_site_row(site, capture, rounds) for site in sites]:
            costs = ["CPU ns an event", "steps an event", "largest error", "unknown"]
            print_table("Invented sites", ["client", "servers", "threads", "CPUs", *costs], rows)
