"""Commands, processes and mounts, as the lab needs them."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

Command = Sequence[str | Path]

REPOSITORY = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("FSPRISM_BUILD", REPOSITORY / "build"))
CACHE = Path("/var/cache/fsprism-lab")
MIRROR = os.environ.get("FSPRISM_LAB_MIRROR", "http://deb.debian.org/debian")


class LabError(Exception):
    pass


def require(*programs: str, group: str | None = "lab vm") -> None:
    missing = [program for program in programs if not shutil.which(program)]
    if missing:
        cure = f"run `sudo tools/install-packages {group}`" if group else "install it"
        raise LabError(f"{', '.join(missing)} not found; {cure}")


def helper(name: str) -> Path:
    path = BUILD / "tools/lab" / name
    if not path.exists():
        raise LabError(f"{path} is not built; run `meson setup build && ninja -C build`")
    return path


def run(command: Command, stdin: str = "", timeout: float = 60) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired as error:
        raise LabError(f"`{' '.join(words)}` gave no answer in {timeout} s") from error
    if done.returncode:
        raise LabError(f"`{' '.join(words)}` failed: {done.stderr.strip() or done.stdout.strip()}")
    return done.stdout


def wait_for(what: str, ready: Callable[[], object], timeout: float = 60) -> None:
    deadline = time.monotonic() + timeout
    while not ready():
        if time.monotonic() > deadline:
            raise LabError(f"waited {timeout} s for {what}")
        time.sleep(0.02)


def birth(pid: int) -> str | None:
    """The start time of a live process, which tells it from a later one with the same id."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None
    return None if fields[0] == "Z" and fields[17] == "1" else fields[19]


def children_of(pid: int) -> list[int]:
    try:
        return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))
    except OSError:
        return []


def end_process(pid: int, born: str) -> None:
    if birth(pid) == born:
        os.kill(pid, signal.SIGKILL)
        wait_for(f"process {pid} to end", lambda: birth(pid) != born)


def mounts_under(folder: Path) -> list[Path]:
    """Deepest first, and without touching the mounts, which may hang."""
    points = [Path(line.split()[4]) for line in Path("/proc/self/mountinfo").open()]
    return [point for point in reversed(points) if point.is_relative_to(folder)]
