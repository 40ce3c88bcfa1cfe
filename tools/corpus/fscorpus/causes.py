"""Short runs of the drill, for the causes that no other capture of the corpus shows."""

from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from fsbench.drill.cases import Case
from fsbench.drill.staging import all_runs, stage_all
from fslab import LabError

from .make import _check_anonymous

SEED = 1
# The view, and the seconds that keep the capture small.
SHORT_RUNS = {
    "cephfs-flooded": ("agents", 2.5),
    "cephfs-ls-beside-writer": ("agents", 1),
    "cephfs-cold-mds": ("agents", 0),
    "cephfs-recovering": ("agents", 1.5),
    "cephfs-large-loss": ("alone", 2),
    "cephfs-healthy-ls": ("agents", 0),
    "moosefs-crowded-folder": ("alone", 0.4),
    "moosefs-throttled-client": ("alone", 0.8),
    "moosefs-hogs": ("alone", 0.5),
    "moosefs-dirty-limit": ("alone", 0.8),
    "moosefs-tree-walk": ("alone", 0),
    "moosefs-missing-names": ("alone", 0.7),
    "moosefs-sqlite-commits": ("alone", 1),
    "cephfs-small-reads": ("alone", 0.6),
    "moosefs-healthy-python-import": ("alone", 0),
}
# On a near cluster, a habit takes thousands of calls to cost enough.
FAR_AWAY = ("moosefs-sqlite-commits", "cephfs-small-reads")


def _far_away(case: Case) -> Case:
    return case._replace(
        plan=lambda scene: replace(case.plan(scene), fault=scene.faults(network=1))
    )


def make_causes(patterns: list[str], folder: Path) -> None:
    runs = [
        run._replace(views=(view,), seconds=seconds, words=("--anonymize",))
        for run in all_runs()
        for name, (view, seconds) in SHORT_RUNS.items()
        if name == run.name and any(fnmatch(name, pattern) for pattern in patterns)
    ]
    if not runs:
        raise LabError(f"no capture of a cause has such a name; there are {', '.join(SHORT_RUNS)}")
    runs = [
        run._replace(cases=(_far_away(run.cases[0]),)) if run.name in FAR_AWAY else run
        for run in runs
    ]
    folder.mkdir(exist_ok=True)
    stage_all(runs, SEED, folder.absolute())
    for run in runs:
        _check_anonymous(run.name, folder / f"{run.name}.{run.views[0]}.fsprism")
