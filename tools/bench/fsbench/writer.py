"""Writes and syncs files in a folder, and prints the name of each, or the error that ends it."""

import errno
import os
import random
import sys
from itertools import count
from pathlib import Path


def contents(name: str) -> bytes:
    return random.Random(name).randbytes(40_000)


def write_files(folder: Path) -> None:
    for number in count():
        name = f"{folder.name}/{number}"
        with open(folder / str(number), "xb") as file:
            file.write(contents(name))
            file.flush()
            os.fsync(file)
        print(name, flush=True)
        # A new file goes to whichever data server is up, but an old one has to wait for its own.
        with open(folder / f"journal{number % 4}", "ab", buffering=0) as journal:
            journal.write(name.encode())
            os.fsync(journal)


if __name__ == "__main__":
    try:
        write_files(Path(sys.argv[1]))
    except OSError as error:
        # A FUSE request that is under way as its daemon dies gets the first.
        print(errno.errorcode[error.errno or 0].replace("ECONNABORTED", "ENOTCONN"))
