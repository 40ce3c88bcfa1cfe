"""Stages freezes, pauses, failovers and held locks, and scores a split against what happened.

The lab knows whom it stopped, so a call that the incident held up belongs to that culprit, but
for its time on the wire. For all other calls the oracle's packets give the truth.
Times are whole microseconds.
"""

import fcntl
import json
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from typing import Any

from fsbench.common import FSPRISM, print_table, resplit
from fslab import CLUSTERS, Lab, LabError
from fslab.cephfs import CephFS
from fslab.lab import HOME
from fslab.oracle import Interval, Oracle, time_by_part
from fslab.processes import few_dirty_pages, killed, stopped
from fslab.system import Command, run

from .accuracy import THREADS, Score
from .make import PYTHON, _check_anonymous
from .truth import AWAITED_BY, FUSE_DAEMON_THREADS, Call

Json = dict[str, Any]
SECONDS = 3
LONGEST_RECOVERY = 90
HELD_UP_NS = 500_000_000  # no healthy call of these takes as long
WORK: Command = [PYTHON, "-I", Path(__file__).with_name("incident_work.py")]
OTHER_MOUNT = "other"


@dataclass(frozen=True)
class Incident:
    cluster: str
    name: str
    culprit: str  # a part, or "" if the packets decide for every call
    cause: str  # within that part, or "" if the packets decide
    happen: Callable[[Any, list[Path]], AbstractContextManager[object]]  # given the threads' files
    work: str  # steps of incident_work.py; it happens at their pause
    prepare: str = "create_synced=1"
    threads: tuple[int, ...] = THREADS


def _stopped(servers: str, lab: Lab, _: list[Path]) -> AbstractContextManager[None]:
    if servers == "metadata":
        servers = lab.active_mds() if isinstance(lab, CephFS) else "metadata0"
    return stopped(*map(lab.pid, servers.split()))


def _killed(servers: str, lab: Lab, _: list[Path]) -> AbstractContextManager[None]:
    return killed(lab, *servers.split())


def _failover(death: signal.Signals, lab: CephFS, _: list[Path]) -> AbstractContextManager[None]:
    lab.add_standby()
    return lab.failing_over(death)


@contextmanager
def _locked(lock: Callable[[Any, int], object], lab: Lab, files: list[Path]) -> Iterator[None]:
    """By another client."""
    other = lab.folder / OTHER_MOUNT
    if not other.exists():
        lab.add_client(OTHER_MOUNT, lab.network.add_client(1))
    with ExitStack() as held:
        for file in files:
            lock(held.enter_context((other / file).open("r+b")), fcntl.LOCK_EX)
        yield


@contextmanager
def _slow_writeback(lab: Lab, _: list[Path]) -> Iterator[None]:
    """The mount may have few dirty pages, and its daemon takes 20 ms over each request."""
    with few_dirty_pages(lab.mount, 1 << 20):
        lab.set_faults(client=20)
        yield
        lab.set_faults()


def _of_both(cluster: str) -> list[Incident]:
    on = partial(Incident, cluster)
    metadata, data = partial(_stopped, "metadata"), partial(_stopped, "data0 data1")
    flock, posix = partial(_locked, fcntl.flock), partial(_locked, fcntl.lockf)
    return [
        on("frozen-metadata", "metadata", "unseen", metadata, NAMES),
        on("frozen-metadata-files", "metadata", "", metadata, FILES, ""),
        on("frozen-metadata-lock", "metadata", "unseen", metadata, "flock=2 pause=0 flock=2"),
        on("frozen-data-files", "data", "", data, FILES, ""),
        on("frozen-data-reads", "data", "unseen", data, READS, "create_synced=4"),
        on("one-frozen-data-files", "data", "", partial(_stopped, "data0"), FILES, ""),
        on("frozen-client", "client", "daemon", partial(_stopped, "mnt"), NAMES),
        on("flock", "client", "lock", flock, "mkdir=2 pause=0 flock=2"),
        on("posix-lock", "client", "lock", posix, "mkdir=2 pause=0 posix_lock=2"),
    ]


def _paused(lab: CephFS, _: list[Path]) -> AbstractContextManager[None]:
    return lab.paused()


def _inactive(lab: CephFS, _: list[Path]) -> AbstractContextManager[None]:
    return lab.inactive()


NAMES = "mkdir=4 pause=0 rmdir=4"
FILES = "create_synced=2 delete=2 pause=0 create_synced=4"
READS = "mkdir=2 pause=0 read_files=4"
WRITES = "write=2 pause=0 write=6"
_ceph, _moosefs = partial(Incident, "cephfs"), partial(Incident, "moosefs")
INCIDENTS = [
    *_of_both("moosefs"),
    _moosefs("killed-data-files", "data", "held_back", partial(_killed, "data0 data1"), FILES, ""),
    _moosefs("throttled", "", "", _slow_writeback, "pause=0 dirty=4", threads=(1,)),
    _moosefs("killed-metadata", "metadata", "held_back", partial(_killed, "metadata0"), NAMES),
    _ceph("paused-writes", "data", "held_back", _paused, WRITES),
    _ceph("paused-reads", "data", "held_back", _paused, READS, "create_synced=4"),
    _ceph("paused-files", "data", "", _paused, FILES, ""),
    *_of_both("cephfs"),
    _ceph("inactive-writes", "data", "held_back", _inactive, WRITES),
    _ceph("failover", "metadata", "held_back", partial(_failover, signal.SIGKILL), NAMES),
    _ceph("failover-files", "metadata", "", partial(_failover, signal.SIGKILL), FILES, ""),
    _ceph("frozen-failover", "metadata", "", partial(_failover, signal.SIGSTOP), NAMES),
]


def _truth(incident: Incident, threads: int, calls: list[Call], oracle: Oracle) -> Json:
    """With the most time that each part can have had."""
    spans = [Interval(call.start, call.end) for call in calls]
    usual = [each for each in spans if each.end - each.start < HELD_UP_NS or not incident.culprit]
    whole, usual_time = (sum(each.end - each.start for each in of) for of in (spans, usual))
    bounds = time_by_part(usual, oracle.requests, queueing=threads > FUSE_DAEMON_THREADS)
    most = Counter({part: bound[1] for part, bound in bounds.items()})
    awaited = [
        each
        for each in oracle.requests
        if each.type not in AWAITED_BY and (each.received or 0) - each.sent < HELD_UP_NS
    ]
    most["client"] = usual_time - sum(least for least, _ in time_by_part(usual, awaited).values())
    if incident.culprit:
        most[incident.culprit] += whole - usual_time
        # On a busy machine the relay can be held up too, and that is the network's time.
        held_up = [each for each in spans if each not in usual]
        queueing = threads > FUSE_DAEMON_THREADS
        most["network"] += time_by_part(held_up, oracle.requests, queueing)["network"][1]
    return {
        "culprit": incident.culprit,
        "cause": incident.cause,
        "calls": len(calls),
        "time": whole // 1000,
        "held_up": (whole - usual_time) // 1000,
        "most": {part: ns // 1000 for part, ns in most.items()},
    }


def stage(incident: Incident, threads: int, lab: Lab, capture: Path) -> Json:
    folders = [Path(capture.stem, f"thread{number}") for number in range(threads)]
    run(["mkdir", "-p", *(lab.mount / folder for folder in folders)])
    work = [*WORK, lab.mount / capture.stem, str(threads), "-"]
    run([*work, *incident.prepare.split()])
    keep: Command = ["--record", capture, "--capture", "--anonymize", "--output", "/dev/null"]
    trace = [FSPRISM, "trace", lab.mount, *keep, "--", *work, *incident.work.split()]
    command, pipe = lab.network.inside("wire", trace), subprocess.PIPE
    capture.unlink(missing_ok=True)
    with (
        Oracle(lab) as oracle,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as fsprism,
    ):
        assert fsprism.stdin and fsprism.stdout
        try:
            if fsprism.stdout.readline():
                with incident.happen(lab, [folder / "file0" for folder in folders]):
                    print(file=fsprism.stdin, flush=True)
                    time.sleep(SECONDS)
            calls, _ = fsprism.communicate(timeout=LONGEST_RECOVERY)
        except BaseException:
            lab.end("mnt")  # or the calls that hang would never end
            raise
    if fsprism.returncode:
        raise LabError(f"{capture.stem}: the trace failed")
    return _truth(incident, threads, [Call(*each) for each in json.loads(calls)], oracle)


def spent(report: Json, within: str = "split_us") -> Counter[str]:
    totals = Counter[str]()
    for op in report["phases"][0]["ops"].values():
        totals.update({key: (us or 0) * op["count"] for key, us in (op[within] or {}).items()})
    return totals


def score(report: Json, truth: Json) -> Score:
    parts = spent(report)
    whole, withheld = parts.total(), parts.pop("unknown")
    wrong = sum(max(us - truth["most"].get(part, 0), 0) for part, us in parts.items())
    return Score(wrong / whole, withheld / whole)


def runs(few: bool) -> dict[str, tuple[Incident, int]]:
    """By name. The corpus has `few`: one of each incident, and most with few threads."""
    turns = 1, 6, 1, 16, 1, 6, 1
    return {
        f"{each.cluster}-{each.name}-{threads}": (each, threads)
        for row, each in enumerate(INCIDENTS)
        for threads in ([min(turns[row % len(turns)], max(each.threads))] if few else each.threads)
    }


def _stage_on(cluster: str, captures: dict[Path, tuple[Incident, int]]) -> None:
    # The proxy would accept connections for a server that is dead.
    with CLUSTERS[cluster]("no-proxy", folder=HOME / f"incidents-{cluster}") as lab:
        for capture, (incident, threads) in captures.items():
            truth = stage(incident, threads, lab, capture)
            _check_anonymous(capture.stem, capture)
            capture.with_suffix(".json").write_text(json.dumps(truth, indent=1) + "\n")


def judge_incidents(patterns: list[str], few: bool, folder: Path) -> None:
    """Stages those that `folder` does not have yet, and prints the score of each."""
    chosen = {
        folder.absolute() / f"{name}.fsprism": each
        for name, each in runs(few).items()
        if any(fnmatch(name, pattern) for pattern in patterns)
    }
    if not chosen:
        raise LabError(f"no incident has such a name; there are {', '.join(runs(few))}")
    folder.mkdir(parents=True, exist_ok=True)
    new = {path: each for path, each in chosen.items() if not path.with_suffix(".json").exists()}
    for cluster in dict.fromkeys(incident.cluster for incident, _ in new.values()):
        _stage_on(cluster, {path: each for path, each in new.items() if each[0].cluster == cluster})
    rows = []
    for capture in chosen:
        shares = score(resplit(capture), json.loads(capture.with_suffix(".json").read_text()))
        rows.append([capture.stem, *(f"{share:.1%}" for share in shares[:2])])
    print_table("The split in incidents", ["incident, threads", "wrong", "withheld"], rows)
