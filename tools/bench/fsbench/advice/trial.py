"""What a trial of advice works with."""

import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fslab import CephFS, Lab, LabError
from fslab.lab import OTHER_CLIENT
from fslab.system import mounts_under, run

from ..common import fsprism_in
from ..drill.scene import in_session

BLOCKED_SECONDS = 2
LONGEST_SECONDS = 120


class Timing(NamedTuple):
    seconds: float | None  # None if the program was blocked
    advice: str = ""  # the verdict's

    @property
    def projected(self) -> str:
        found = re.search(r"Projected: \D*(\d+%)", self.advice)
        return found[1] if found else ""


Outcome = tuple[Timing, Timing]


@dataclass
class Trial:
    lab: Lab
    folder: Path  # new, and on the mount
    scratch: Path

    @property
    def ceph(self) -> Callable[..., str]:
        assert isinstance(self.lab, CephFS)
        return self.lab.ceph

    def _shell(self, script: str, place: str) -> list[str]:
        mount = self.lab.other_mount if place == OTHER_CLIENT else self.lab.mount
        folder = mount / self.folder.name
        return self.lab.network.inside(place, ["sh", "-ec", f"cd {folder}; {script}"])

    def do(self, script: str, place: str = "client") -> str:
        return run(self._shell(script, place), timeout=LONGEST_SECONDS)

    def time(self, script: str) -> Timing:
        """Under a trace, whose advice and projection can then be held against the outcome."""
        if not mounts_under(self.lab.mount):
            raise LabError(f"{self.lab.mount} is not mounted")
        report = self.scratch / "report.json"
        timed = self._shell(f"date +%s.%N; ({script}) >/dev/null; date +%s.%N", "client")
        words = ["--format", "json", "--output", str(report), "--", *timed]
        output = run(fsprism_in(self.lab, "trace", self.lab.mount, *words), timeout=LONGEST_SECONDS)
        start, end = map(float, output.split())
        verdict = json.loads(report.read_text())["runs"][0]["verdict"]
        return Timing(end - start, verdict["advice"] if verdict else "")

    def time_cold(self, script: str, *options: str) -> Timing:
        self.lab.mount_again(*options)
        return self.time(script)

    def time_warm(self, script: str, *options: str) -> Timing:
        self.lab.mount_again(*options)
        self.do(script)
        return self.time(script)

    def unblock(self, script: str, cure: Callable[[], object]) -> Outcome:
        """The second time runs from the start of the cure."""
        with in_session(self._shell(script, "client")) as program:
            try:
                program.wait(BLOCKED_SECONDS)
            except subprocess.TimeoutExpired:
                start = time.monotonic()
                cure()
                if program.wait(LONGEST_SECONDS) == 0:
                    return Timing(None), Timing(time.monotonic() - start)
        raise LabError(f"`{script}` failed, or was not blocked")

    @contextmanager
    def beside(self, script: str, place: str = OTHER_CLIENT) -> Iterator[None]:
        """Keeps running it, untraced."""
        with in_session(self._shell(f"while :; do {script}; done >/dev/null", place)) as rival:
            time.sleep(0.3)
            yield
            if rival.poll() is not None:
                raise LabError(f"`{script}` failed")

    def fill(self, name: str, folders: int, files: int, size: int = 0) -> None:
        """`files` in each of `folders`."""
        source = self.scratch / f"{self.folder.name}-{name}"
        for number in range(folders * files):
            (folder := source / f"d{number % folders}").mkdir(parents=True, exist_ok=True)
            (folder / f"f{number}").write_bytes(b"x" * size)
        self.do(f"cp -r {source} {name}")
