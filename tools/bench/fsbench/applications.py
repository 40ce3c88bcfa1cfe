"""Whole programs on both clusters: alone, traced, traced with agents, and through the layer."""

import io
import os
import random
import shlex
import tarfile
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from fslab import CephFS, Lab, MooseFS
from fslab.system import run

from . import programs
from .common import agents_on, fsprism_in, in_turns, print_table, scratch_folder, spread
from .tracers import SCHEDULER_HOOKS, SYSCALL_HOOKS, empty_programs

# Each sample unpacks another part of the tree. Together they make one of a kernel's size.
FILES_IN_A_PART = 2000
FILES_IN_A_FOLDER = 16
MEAN_FILE_BYTES = 6000
TRANSACTIONS = 400
HOOKS = (*SYSCALL_HOOKS, *SCHEDULER_HOOKS)

Command = list[str]
# Prepares a folder. It is given a wrapper for the script to time, and gives the command.
Application = Callable[[Path, Path, Callable[[str], str]], Command]


def _archive(scratch: Path) -> Path:
    path, chance = scratch / "part.tar", random.Random(1)
    if not path.exists():
        with tarfile.open(path, "w") as archive:
            for number in range(FILES_IN_A_PART):
                folder = number // FILES_IN_A_FOLDER
                member = tarfile.TarInfo(f"d{folder // 10}/e{folder}/f{number}.c")
                member.size = int(chance.expovariate(1 / MEAN_FILE_BYTES))
                archive.addfile(member, io.BytesIO(chance.randbytes(member.size)))
    return path


def _untar(folder: Path, scratch: Path, timed: Callable[[str], str]) -> Command:
    unpack = timed(f"tar xf {_archive(scratch)} -C $part")
    return ["sh", "-ec", f"part=$(mktemp -dp {folder}); {unpack}"]


def _git_status(folder: Path, scratch: Path, timed: Callable[[str], str]) -> Command:
    start, git = f"set -f; cd {folder}", programs.GIT
    run(
        ["sh", "-ec", f"{start}; tar xf {_archive(scratch)}; {git} init -q; {git} add ."],
        timeout=300,
    )
    status = f"{git} --no-optional-locks status -s >/dev/null"
    return ["sh", "-ec", f"{start}; {timed('; '.join(3 * [status]))}"]


def _pgbench(folder: Path, scratch: Path, timed: Callable[[str], str]) -> Command:
    client = f"pgbench -n --random-seed=1 -c4 -t{TRANSACTIONS} >/dev/null"
    return programs.postgres(folder, scratch, f"{timed(client)}; true")


APPLICATIONS: dict[str, Application] = {
    "pgbench": _pgbench,
    "git status": _git_status,
    "untar": _untar,
}


def _row(lab: Lab, name: str, scratch: Path, rounds: int) -> list[str]:
    (folder := lab.mount / name.replace(" ", "-")).mkdir()
    (stamps := scratch / "stamps").touch()
    stamps.chmod(0o666)
    stamp = f"date +%s.%N >>{shlex.quote(str(stamps))}"
    command = APPLICATIONS[name](folder, scratch, lambda script: f"{stamp}; {script}; {stamp}")
    recorded = ("--record", scratch / "recording")
    ways = {
        "alone": lab.network.inside("wire", []),
        "empty programs": lab.network.inside("wire", []),
        "trace": fsprism_in(lab, "trace", lab.mount, *recorded, "--"),
        "agents": fsprism_in(lab, "trace", lab.mount, *recorded, *agents_on(lab), "--"),
        "layer": fsprism_in(lab, "run", folder, *recorded, "--"),
    }

    def seconds(way: str) -> float:
        os.truncate(stamps, 0)
        (scratch / "recording").unlink(missing_ok=True)
        with empty_programs(*HOOKS) if way == "empty programs" else nullcontext():
            run([*ways[way], *command], timeout=300)
        start, end = map(float, stamps.read_text().split())
        return end - start

    seconds("alone")  # to warm it up
    alone, *others = in_turns(list(ways), rounds, seconds).values()
    ratios = ([own / bare for own, bare in zip(each, alone, strict=True)] for each in others)
    return [f"{lab.name}, {name}", spread(alone), *map(spread, ratios)]


def compare_applications(rounds: int) -> None:
    rows = []
    for kind in (MooseFS, CephFS):
        with kind("no-proxy") as lab, scratch_folder() as scratch:
            lab.set_faults(network=0.2)
            rows += [_row(lab, name, scratch, 2 * rounds) for name in APPLICATIONS]
    headings = ["", "seconds alone", "empty programs", "trace", "trace with agents", "the layer"]
    print_table("Time as a multiple of that alone: the median, and the quartiles", headings, rows)
