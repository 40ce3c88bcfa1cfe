"""Stages faults for a spell in a longer run, and holds the incidents found to their times."""

import json
import shlex
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

from fslab import CLUSTERS, LabError
from fslab.lab import HOME
from fslab.system import mounts_under, run

from ..common import FSPRISM, Report, fsprism_in, print_table, resplit, scratch_folder
from . import work
from .scene import Scene
from .score import chosen_runs, outcome, share
from .staging import Run, Truth, all_runs, stage_all

TOLERANCE = 1.0
Incident = dict[str, Any]


def _runs() -> list[Run]:
    return [
        each._replace(views=("alone" if case.seen_alone else "agents",), in_spell=True)
        for each in all_runs()
        for case in each.cases
        if len(each.cases) == 1 and case.comes_and_goes
    ]


def _clock(incident: Incident, end: str) -> float:
    return datetime.fromisoformat(incident[end]).timestamp()


def _error(time: float, earliest: float, latest: float) -> float:
    return time - min(max(time, earliest), latest)


def errors(incident: Incident, truth: Truth) -> tuple[float, float]:
    """A fault takes a while to set and to lift, so each of its ends is a range."""
    times = truth["times"]
    return _error(_clock(incident, "from"), *times[:2]), _error(_clock(incident, "to"), *times[2:])


def judge(report: Report, truth: Truth) -> str:
    times, incidents = truth["times"], report["incidents"]
    during = [i for i in incidents if _clock(i, "from") < times[3] and _clock(i, "to") > times[0]]
    if len(during) != 1:
        return "in pieces" if during else "missed"
    if max(map(abs, errors(during[0], truth))) > TOLERANCE:
        return "mistimed"
    return "found" if len(incidents) == 1 else "found, and one more"


def _score(each: Run, folder: Path) -> tuple[str, bool]:
    (view,) = each.views
    (truth,) = json.loads((folder / f"{each.name}.json").read_text())["cases"]
    report = resplit(folder / f"{each.name}.{view}.fsprism")
    timing = judge(report, truth)
    causes = [outcome(i if i["id"] else None, [truth], view) for i in report["incidents"]]
    if timing != "found" or causes != ["right"]:
        found = [
            "{} {:+.1f} s {:+.1f} s".format(i["id"], *errors(i, truth)) for i in report["incidents"]
        ]
        print(f"{each.name}: {timing} under {truth['program']}; {found}; {causes}")
    return timing, "right" in causes


def drill_spells(seed: int, patterns: Sequence[str], keep: Path | None) -> None:
    with scratch_folder() as scratch:
        folder, runs = (keep or scratch).absolute(), chosen_runs(_runs(), patterns)
        folder.mkdir(parents=True, exist_ok=True)
        stage_all([r for r in runs if not (folder / f"{r.name}.json").exists()], seed, folder)
        scores = [_score(each, folder) for each in runs]
    row = [
        share([timing.startswith("found") for timing, _ in scores]),
        share([right for _, right in scores]),
        share([timing.endswith("one more") for timing, _ in scores]),
    ]
    headings = ["one incident, within 1 s at each end", "right cause and culprit", "one too many"]
    print_table("The spells", headings, [row])


def steady_script(scene: Scene, seconds: int) -> str:
    """Two jobs that pause between their steps, so that the machine keeps up."""
    names = [work.empty_files(scene).script, work.git_status(scene).script, "rm -r $n"]
    data = [each(scene).script for each in (work.dd_write, work.dd_read, work.ls)]
    jobs = []
    for steps in (names, data):
        body = "; ".join(f"({step}) >/dev/null; sleep 0.7" for step in steps)
        loop = f"cd {scene.folder}; n=0; while :; do {body}; n=$((n + 1)); done"
        jobs.append(f"timeout {seconds} sh -ec {shlex.quote(loop)}; [ $? = 124 ]")
    return f"({jobs[0]}) & {jobs[1]} && wait $!"


def _record_steady_load(cluster: str, seconds: int, recording: Path) -> None:
    with (
        scratch_folder() as scratch,
        CLUSTERS[cluster]("no-proxy", folder=HOME / f"steady-{cluster}") as lab,
    ):
        if not mounts_under(lab.mount):
            raise LabError(f"{lab.mount} is not mounted")
        scene = Scene.of(lab, Path(tempfile.mkdtemp(dir=lab.mount)), scratch)
        words = ["--record", str(recording), "--retain", "24h", "--output", "/dev/null", "--"]
        script = steady_script(scene, seconds)
        run(fsprism_in(lab, "trace", lab.mount, *words, "sh", "-c", script), timeout=seconds + 120)


def _steady_row(recording: Path) -> list[str]:
    (report,) = json.loads(run([FSPRISM, "report", recording, "--format", "json"]))["runs"]
    for incident in report["incidents"]:
        print(f"{recording.name}: {incident['from']}: {incident['text']}")
    calls = sum(op["count"] for op in report["phases"][0]["ops"].values())
    return [
        recording.name,
        f"{report['seconds'] / 60:.0f}",
        str(calls),
        str(len(report["incidents"])),
    ]


def count_false_incidents(minutes: float, keep: Path | None) -> None:
    with scratch_folder() as scratch, ThreadPoolExecutor() as threads:
        folder = (keep or scratch).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        recordings = {cluster: folder / cluster for cluster in ("cephfs", "moosefs")}
        pending = [
            threads.submit(_record_steady_load, cluster, round(60 * minutes), recording)
            for cluster, recording in recordings.items()
            if not recording.exists()
        ]
        for each in pending:
            each.result()
        rows = list(map(_steady_row, recordings.values()))
    print_table("Steady healthy load", ["", "minutes", "operations", "incidents"], rows)
