"""What a case of the drill is given, and what it gives back."""

import os
import random
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from fslab import Lab
from fslab.lab import OTHER_CLIENT
from fslab.system import Command

T = TypeVar("T")
Fault = AbstractContextManager[object]


class Work(NamedTuple):
    """A shell script that runs in the scene's folder. `$n` counts its rounds."""

    name: str
    script: str
    repeats: bool = True  # until the run is over


class Spell(NamedTuple):
    start: float
    seconds: float
    after: float = 0.5  # until the run ends


@dataclass
class Plan:
    work: Work
    fault: Fault = field(default_factory=nullcontext)
    spell: Spell | None = None  # or the fault lasts for the whole run
    # The culprit must hold one word of each of these lists.
    culprit: Sequence[Sequence[str]] = ()
    culprit_alone: Sequence[Sequence[str]] | None = None  # if it differs without agents
    text: str = ""  # which the verdict's text must hold
    # Other causes that are true of the run by construction, and so neither right nor wrong.
    also_true: Sequence[str] = ()
    also_true_alone: Sequence[str] = ()
    # By the clock, once its spell is over: before and after the fault was set, and then lifted.
    times: list[float] = field(default_factory=list)


@dataclass
class Scene:
    lab: Lab
    folder: Path  # new, and on the mount
    scratch: Path  # not on the mount; it lasts as long as the lab
    chance: random.Random
    settings: dict[str, float]  # the lab's faults now, which the cases of a pair share
    drawn: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, lab: Lab, folder: Path, scratch: Path) -> "Scene":
        """One for programs alone."""
        return cls(lab, folder, scratch, random.Random(1), {})

    @property
    def is_ceph(self) -> bool:
        return self.lab.name == "cephfs"

    @property
    def other_folder(self) -> Path:
        """The same folder, as the other client sees it."""
        return self.lab.other_mount / self.folder.relative_to(self.lab.mount)

    def between(self, name: str, least: int, most: int) -> int:
        self.drawn[name] = number = self.chance.randint(least, most)
        return number

    def one_of(self, name: str, *choices: T) -> T:
        choice = self.chance.choice(choices)
        self.drawn[name] = getattr(choice, "__name__", choice)
        return choice

    def work(self, *programs: Callable[["Scene"], Work]) -> Work:
        return self.chance.choice(programs)(self)

    def spell(self) -> Spell:
        return Spell(round(self.chance.uniform(0.3, 1), 2), round(self.chance.uniform(1.5, 2.5), 2))

    def spell_in_long_run(self) -> Spell:
        return Spell(round(self.chance.uniform(4, 6), 2), round(self.chance.uniform(2, 5), 2), 4)

    def spell_or_always(self) -> Spell | None:
        return self.spell() if self.chance.random() < 0.4 else None

    @contextmanager
    def faults(self, **faults: float) -> Iterator[None]:
        """Those of Lab.set_faults, added to any that are set."""
        self.settings.update(faults)
        self.lab.set_faults(**self.settings)
        try:
            yield
        finally:
            for name in faults:
                del self.settings[name]
            self.lab.set_faults(**self.settings)

    @contextmanager
    def beside(self, command: Command, place: str = OTHER_CLIENT) -> Iterator[None]:
        """Runs something that is not traced. It prints a line once it is under way."""
        with in_session(self.lab.network.inside(place, command)) as process:
            assert process.stdout
            process.stdout.readline()
            yield


@contextmanager
def in_session(command: Command) -> Iterator[subprocess.Popen[bytes]]:
    """With pipes. At the end, it and all that it started are ended."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True)
    try:
        yield process
    finally:
        end_session(process, signal.SIGKILL)
        process.communicate()


def end_session(process: subprocess.Popen[bytes], how: signal.Signals) -> None:
    if process.returncode is None:  # or its id may be someone else's by now
        with suppress(ProcessLookupError):
            os.killpg(process.pid, how)


@contextmanager
def together(*faults: Fault) -> Iterator[None]:
    with ExitStack() as stack:
        for fault in faults:
            stack.enter_context(fault)
        yield
