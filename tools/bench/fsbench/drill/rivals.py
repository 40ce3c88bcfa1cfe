"""What others do beside the traced program, until killed: rivals.py WHAT FOLDER NUMBER."""

import os
import sys
import threading
import time
from pathlib import Path


def flood(folder: Path, threads: int) -> None:
    """Each thread has a folder of its own, so they share only the server."""

    def work(own: Path) -> None:
        own.mkdir()
        while True:
            (own / "name").mkdir()
            (own / "name").rmdir()

    for number in range(threads):
        threading.Thread(target=work, args=(folder / str(number),)).start()
    time.sleep(0.2)
    print(flush=True)


def append(folder: Path, pause_ms: int) -> None:
    logs = [path.open("ab", buffering=0) for path in folder.iterdir()]
    print(flush=True)
    while True:
        for log in logs:
            log.write(b"a line\n")
        time.sleep(pause_ms / 1000)


def overwrite(folder: Path, kilobytes: int) -> None:
    block = os.urandom(kilobytes << 10)
    print(flush=True)
    while True:
        with (folder / "shared.dat").open("r+b", buffering=0) as file:
            file.write(block)
            os.fsync(file)


def create(folder: Path, pause_ms: int) -> None:
    print(flush=True)
    while True:
        (folder / f"theirs{time.monotonic_ns()}").touch()
        time.sleep(pause_ms / 1000)


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
