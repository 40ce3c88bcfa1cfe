"""Stages the drill's runs. Two traces watch each one: with agents, and from the client alone."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from fslab import CLUSTERS, Lab, LabError
from fslab.lab import HOME
from fslab.system import Command, mounts_under, wait_for

from ..common import agents_on, cpus_awake, fsprism_in, scratch_folder
from .cases import CASES, ERASURE, PAIRS, SLOW_DISKS, Case
from .scene import Plan, Scene, end_session, in_session, together

VIEWS = ("agents", "alone")
LONGEST_RECOVERY = 90
Truth = dict[str, Any]


class Run(NamedTuple):
    name: str
    cluster: str
    cases: tuple[Case, ...]
    seconds: float = 3  # of a program that repeats, unless a spell lasts longer
    views: tuple[str, ...] = VIEWS
    words: tuple[str, ...] = ()  # more options for the traces
    debian13: bool = False  # on Ceph 18 or MooseFS 4
    in_spell: bool = False  # the fault comes and goes within a longer run


def all_runs(debian13: bool = False) -> list[Run]:
    groups = [*((name,) for name in CASES), *PAIRS]
    return [
        Run(
            f"{cluster}-{'+'.join(group)}",
            cluster,
            tuple(CASES[name] for name in group),
            debian13=debian13,
        )
        for cluster in ("cephfs", "moosefs")
        for group in groups
        if all(cluster in CASES[name].clusters for name in group)
        if debian13 or CASES[group[0]].lab != ERASURE
    ]


def _script(scenes: Sequence[Scene], plans: Sequence[Plan], log: Path, stamp: str) -> str:
    """It waits for a line, and then runs the programs side by side. It fails if one does."""
    lines = [f"exec >{log} 2>&1", "read go"]
    for scene, plan in zip(scenes, plans, strict=True):
        body = plan.work.script
        if plan.work.repeats:
            body = f"while :; do {body}; n=$((n + 1)); {stamp}done"
        lines.append(f'(cd {scene.folder}; n=0; {body}) & all="$all $!"')
    return "\n".join([*lines, "for each in $all; do wait $each; done"])


@contextmanager
def _traced(lab: Lab, pid: int, options: Sequence[Command]) -> Iterator[None]:
    """A trace's own command only says that the trace has begun, and ends it on demand."""
    if not mounts_under(lab.mount):
        raise LabError(f"{lab.mount} is not mounted")
    common: Command = ["trace", lab.mount, "--tree", str(pid), "--capture", "--output", "/dev/null"]
    commands = [fsprism_in(lab, *common, *own, "--", "sh", "-c", "echo; cat") for own in options]
    with ExitStack() as stack:
        traces = [stack.enter_context(in_session(command)) for command in commands]
        if all(trace.stdout and trace.stdout.readline() for trace in traces):
            yield
            for trace in traces:
                trace.communicate(timeout=LONGEST_RECOVERY)
        if any(trace.returncode != 0 for trace in traces):
            raise LabError("a trace failed")


def _happen(plan: Plan) -> None:
    assert plan.spell
    time.sleep(plan.spell.start)
    plan.times.append(time.time())
    with plan.fault:
        plan.times.append(time.time())
        time.sleep(plan.spell.seconds)
        plan.times.append(time.time())
    plan.times.append(time.time())
    time.sleep(plan.spell.after)


def _allow_for_recovery(plan: Plan, rounds: Path) -> None:
    """A cluster takes its own time to recover, which only the program's next round shows."""
    ends = map(float, rounds.read_text().split())
    plan.times[-1] = next((end for end in ends if end > plan.times[-1]), time.time())


def _wait_for_calls(program: subprocess.Popen[bytes]) -> None:
    """The shell ends at once, but its programs may be in the middle of a call."""

    def has_ended() -> bool:
        try:
            os.killpg(program.pid, 0)
        except ProcessLookupError:
            return True
        return False

    program.wait(LONGEST_RECOVERY)
    wait_for("the programs to end", has_ended, LONGEST_RECOVERY)


def _play(program: subprocess.Popen[bytes], plans: Sequence[Plan], seconds: float) -> bool:
    """Returns whether the programs worked."""
    assert program.stdin
    end = time.monotonic() + seconds
    program.stdin.write(b"\n")
    program.stdin.flush()
    with ThreadPoolExecutor() as threads:
        list(threads.map(_happen, [plan for plan in plans if plan.spell]))
    repeats = any(plan.work.repeats for plan in plans)
    with suppress(subprocess.TimeoutExpired):
        program.wait(max(end - time.monotonic(), 0) if repeats else LONGEST_RECOVERY)
    failed = bool(program.returncode)
    end_session(program, signal.SIGTERM)
    _wait_for_calls(program)
    return not failed


def _truth(case: Case, scene: Scene, plan: Plan) -> Truth:
    alone = plan.culprit if plan.culprit_alone is None else plan.culprit_alone
    return {
        "id": case.cause,
        "program": plan.work.name,
        "drawn": scene.drawn,
        "spell": plan.spell and plan.spell._asdict(),
        "times": plan.times,
        "seen_alone": case.seen_alone,
        "culprit": {"agents": plan.culprit, "alone": alone},
        "text": plan.text,
        "also_true": {"agents": plan.also_true, "alone": [*plan.also_true, *plan.also_true_alone]},
    }


def stage(run: Run, seed: int, lab: Lab, scratch: Path, folder: Path) -> None:
    chance = random.Random(f"{seed} {run.name}")
    settings = {"seed": float(chance.randrange(1, 1 << 20))}
    scenes = []
    for _ in run.cases:
        own = Path(tempfile.mkdtemp(prefix="job-", dir=lab.mount))
        own.chmod(0o755)
        scenes.append(Scene(lab, own, scratch, chance, settings))
    plans = [case.plan(scene) for case, scene in zip(run.cases, scenes, strict=True)]
    if run.in_spell:
        plans[0].spell = scenes[0].spell_in_long_run()
    lab.mount_again()  # so that nothing is cached, and nothing of the last run is being written
    captures = {view: folder / f"{run.name}.{view}.fsprism" for view in run.views}
    options: list[Command] = []
    for view, capture in captures.items():
        capture.unlink(missing_ok=True)
        agents = agents_on(lab) if view == "agents" else []
        options.append(["--record", capture, *agents, *run.words])
    log, rounds = scratch / "programs.log", scratch / f"{run.name}.rounds"
    recovers = run.in_spell and run.cases[0].recovers_slowly
    stamp = f"date +%s.%N >>{rounds}; " if recovers else ""
    shell = lab.network.inside("client", ["sh", "-ec", _script(scenes, plans, log, stamp)])
    with (
        in_session(shell) as program,
        together(*(plan.fault for plan in plans if not plan.spell)),
        _traced(lab, program.pid, options),
    ):
        if not _play(program, plans, run.seconds):
            raise LabError(f"a program of {run.name} failed:\n{log.read_text()[-2000:]}")
    if recovers:
        _allow_for_recovery(plans[0], rounds)
    for capture in captures.values():
        capture.chmod(0o644)  # scoring needs no root
    cases = list(map(_truth, run.cases, scenes, plans))
    truth = {"cluster": run.cluster, "seed": seed, "cases": cases}
    (folder / f"{run.name}.json").write_text(json.dumps(truth, indent=1) + "\n")


def _in_one_lab(runs: Sequence[Run]) -> Iterator[list[Run]]:
    """A run that spoils its lab is the last in it."""
    for kind in dict.fromkeys((run.cluster, run.cases[0].lab) for run in runs):
        alike = [run for run in runs if (run.cluster, run.cases[0].lab) == kind]
        spoilers = [run for run in alike if run.cases[0].spoils_lab]
        yield [run for run in alike if run not in spoilers] + spoilers[:1]
        yield from ([run] for run in spoilers[1:])


def stage_all(runs: Sequence[Run], seed: int, folder: Path) -> None:
    for group in _in_one_lab(runs):
        cluster, options = group[0].cluster, group[0].cases[0].lab
        # Without it, no write would wait for a chunkserver's disk.
        synced = ["fsync"] if (cluster, options) == ("moosefs", SLOW_DISKS) else []
        release = ["debian13"] if group[0].debian13 else []
        lab = CLUSTERS[cluster](
            *options.split(), *synced, *release, folder=HOME / f"drill-{cluster}"
        )
        with scratch_folder() as scratch, lab, cpus_awake():
            for run in group:
                began = time.monotonic()
                stage(run, seed, lab, scratch, folder)
                print(f"{run.name}: {time.monotonic() - began:.0f} s", file=sys.stderr)
