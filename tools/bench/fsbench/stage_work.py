"""Work that waits in one stage of a server: stage_work.py WORK COUNT FOLDER OTHER-CLIENTS-VIEW."""

import os
import sys
import threading
import time
from pathlib import Path

BLOCK = b"x" * 4096  # MooseFS stores no block of zeroes


def new_files(count: int, own: Path, other: Path) -> None:
    for number in range(count):
        with (own / str(number)).open("wb", buffering=0) as file:
            file.write(BLOCK)
            os.fsync(file)


def overwrites(count: int, own: Path, other: Path) -> None:
    """Of several files, so that each data server is the first copy of some."""
    files = [os.open(own / str(number), os.O_RDWR | os.O_CREAT) for number in range(6)]
    for number in range(count):
        os.pwrite(files[number % len(files)], BLOCK, 0)
        os.fdatasync(files[number % len(files)])


def synced_names(count: int, own: Path, other: Path) -> None:
    folder = os.open(own, os.O_RDONLY)
    for number in range(count):
        (own / str(number)).mkdir()
        os.fsync(folder)


def stats_of_a_log(count: int, own: Path, other: Path) -> None:
    with (other / "log").open("ab", buffering=0) as log:
        for _ in range(count):
            log.write(b"line\n")
            (own / "log").stat()


def shared_chunk(count: int, own: Path, other: Path) -> None:
    def write(folder: Path, pause: float) -> None:
        file = os.open(folder / "shared", os.O_RDWR)
        for _ in range(count):
            turn.wait()
            time.sleep(pause)
            os.pwrite(file, BLOCK, 0)
            os.fsync(file)

    (other / "shared").write_bytes(BLOCK)
    turn = threading.Barrier(2, timeout=30)
    rival = threading.Thread(target=write, args=(other, 0))
    rival.start()
    write(own, 0.015)  # by then the other has the chunk, if it is slow
    rival.join()


if __name__ == "__main__":
    globals()[sys.argv[1]](int(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
