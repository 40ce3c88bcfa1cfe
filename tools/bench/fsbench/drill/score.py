"""Holds the verdicts of the drill's captures to what was staged."""

import json
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from fslab import LabError

from ..common import Report, print_table, resplit, scratch_folder
from .staging import VIEWS, Run, Truth, all_runs, stage_all

Finding = dict[str, Any]
TITLES = {"agents": "with agents", "alone": "client alone"}


def _holds(culprit: str, word: str) -> bool:
    """As a whole word, since 192.0.2.10 is not 192.0.2.102."""
    return bool(re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", culprit))


def names(finding: Finding, case: Truth, view: str) -> bool:
    """Whether it has the case's cause and its culprit."""
    culprit = finding["culprit"] or ""
    return (
        finding["id"] == case["id"]
        and case["text"] in finding["text"]
        and all(any(_holds(culprit, word) for word in words) for words in case["culprit"][view])
    )


def outcome(verdict: Finding | None, cases: Sequence[Truth], view: str) -> str:
    causes = [case for case in cases if case["id"]]
    if not causes:
        return "false alarm" if verdict else "quiet"
    if not verdict:
        return "no verdict"
    if any(names(verdict, case, view) for case in causes):
        return "right"
    if any(verdict["id"] == case["id"] for case in causes):
        return "wrong culprit"
    if any(verdict["id"] in case["also_true"][view] for case in causes):
        return "also true"
    return "wrong cause"


class Result(NamedTuple):
    name: str
    view: str
    cases: list[Truth]
    report: Report

    @property
    def outcome(self) -> str:
        return outcome(self.report["verdict"], self.cases, self.view)

    @property
    def visible(self) -> list[Truth]:
        """The causes that this view can name."""
        return [c for c in self.cases if c["id"] and (c["seen_alone"] or self.view == "agents")]

    @property
    def is_miss(self) -> bool:
        if self.visible:
            return self.outcome != "right"
        return self.outcome in ("false alarm", "wrong cause")

    @property
    def finds_all(self) -> bool:
        findings = self.report["findings"]
        return all(any(names(each, case, self.view) for each in findings) for case in self.cases)


def results_of(name: str, folder: Path) -> list[Result]:
    cases = json.loads((folder / f"{name}.json").read_text())["cases"]
    return [Result(name, view, cases, resplit(folder / f"{name}.{view}.fsprism")) for view in VIEWS]


def share(hits: Sequence[bool]) -> str:
    return f"{sum(hits) / len(hits):.0%} ({sum(hits)} of {len(hits)})" if hits else "-"


def _row(results: Sequence[Result]) -> list[str]:
    faulty = [each for each in results if each.cases[0]["id"]]
    return [
        share([each.outcome == "right" for each in faulty if each.visible]),
        share([each.outcome == "wrong cause" for each in faulty]),
        share([each.is_miss for each in results if each not in faulty]),
        share([each.finds_all for each in faulty if len(each.visible) > 1]),
    ]


def _described(finding: Finding | None) -> str:
    if not finding:
        return "none"
    culprit = f" [{finding['culprit']}]" if finding["culprit"] else ""
    return f"{finding['id']}{culprit} {finding['share'] or 0:.0%}"


def _print_miss(miss: Result) -> None:
    staged = " and ".join(f"{c['id'] or 'healthy'} under {c['program']}" for c in miss.cases)
    findings = ", ".join(map(_described, miss.report["findings"])) or "none"
    verdict = _described(miss.report["verdict"])
    print(f"{miss.name}.{miss.view}: {miss.outcome}; {staged}; verdict {verdict}; all: {findings}")


def chosen_runs(runs: Sequence[Run], patterns: Sequence[str]) -> list[Run]:
    chosen = [run for run in runs if any(fnmatch(run.name, each) for each in patterns)]
    if not chosen:
        known = ", ".join(run.name for run in runs)
        raise LabError(f"no incident has such a name; there are {known}")
    return chosen


def _score(seed: int, patterns: Sequence[str], folder: Path, debian13: bool) -> None:
    runs = chosen_runs(all_runs(debian13), patterns)
    folder.mkdir(parents=True, exist_ok=True)
    stage_all([run for run in runs if not (folder / f"{run.name}.json").exists()], seed, folder)
    results = [result for run in runs for result in results_of(run.name, folder)]
    for miss in (each for each in results if each.is_miss):
        _print_miss(miss)
    headings = ["right cause and culprit", "a wrong cause", "a verdict on a healthy run"]
    rows = [[TITLES[v], *_row([each for each in results if each.view == v])] for v in VIEWS]
    print_table("The verdicts", ["", *headings, "both of a pair found"], rows)


def drill(seed: int, patterns: Sequence[str], keep: Path | None, debian13: bool) -> None:
    """Stages the runs that `keep` does not have yet, and scores them all."""
    with scratch_folder() as scratch:
        _score(seed, patterns, (keep or scratch).absolute(), debian13)
