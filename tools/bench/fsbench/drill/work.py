"""The drill's programs. Each prepares what it needs, before the trace begins."""

import os
import random
import shlex
import shutil
from pathlib import Path

from fslab.system import require, run

from .. import programs
from .scene import Scene, Work

PYTHON = "/usr/bin/python3"
LARGE_FILES = 12  # enough that every data server has some


def _fill(folder: Path, files: int, folders: int, size: int) -> Path:
    """Once for each folder. MooseFS stores no block of zeroes, so the bytes are random."""
    if not folder.exists():
        chance = random.Random(1)
        for number in range(files):
            path = folder / f"d{number % folders}" if folders else folder
            path.mkdir(parents=True, exist_ok=True)
            (path / f"f{number}").write_bytes(chance.randbytes(size))
    return folder


def _sources(scene: Scene) -> Path:
    return _fill(scene.scratch / "sources", 400, 20, 6000)


def _large_sources(scene: Scene) -> Path:
    return _fill(scene.scratch / "large", LARGE_FILES, 0, 1 << 20)


def large_files(scene: Scene) -> Path:
    return _fill(scene.lab.mount / "large", LARGE_FILES, 0, 1 << 20)


def tree(scene: Scene) -> Path:
    return _fill(scene.lab.mount / "tree", 600, 200, 0)


# Programs that mostly wait for the metadata server.


def tar(scene: Scene) -> Work:
    archive = scene.scratch / "sources.tar"
    run(["tar", "cf", archive, "-C", _sources(scene), "."])
    return Work("tar x", f"mkdir $n; tar xf {archive} -C $n")


def git(scene: Scene) -> Work:
    origin = programs.git_origin(scene.scratch, 300)
    return Work("git clone", f"set -f; {programs.GIT} clone -q --no-local {origin} $n")


def rsync(scene: Scene) -> Work:
    require("rsync", group="bench")
    return Work("rsync -a", f"rsync -a {_sources(scene)}/ $n")


def empty_files(scene: Scene) -> Work:
    """It needs no data server, which a new master would not know of yet."""
    archive = scene.scratch / "empty.tar"
    run(["tar", "cf", archive, "-C", _fill(scene.scratch / "empty", 400, 20, 0), "."])
    return Work("tar x", f"mkdir $n; tar xf {archive} -C $n")


# Programs that mostly wait for the data servers, in calls that are not small.


def dd_write(scene: Scene) -> Work:
    source, target = _large_sources(scene) / "f0", f"f$((n % {LARGE_FILES}))"
    return Work("dd conv=fsync", f"dd if={source} of={target} bs=1M conv=fsync,notrunc status=none")


def dd_read(scene: Scene) -> Work:
    source = f"{large_files(scene)}/f$((n % {LARGE_FILES}))"
    return Work("dd iflag=direct", f"dd if={source} of=/dev/null bs=1M iflag=direct status=none")


def rsync_synced(scene: Scene) -> Work:
    require("rsync", group="bench")
    return Work("rsync --fsync", f"rsync -rI --fsync {_large_sources(scene)}/ copy")


def rsync_small_synced(scene: Scene) -> Work:
    require("rsync", group="bench")
    return Work("rsync --fsync", f"rsync -r --fsync {_sources(scene)}/ $n")


def dd_shared(scene: Scene, kilobytes: int) -> Work:
    source = _large_sources(scene) / "f0"
    shutil.copy(source, scene.folder / "shared.dat")
    how = f"bs={kilobytes}k count=1 conv=fsync,notrunc status=none"
    return Work("dd conv=fsync", f"dd if={source} of=shared.dat {how}")


def mapped_writes(scene: Scene) -> Work:
    """These FUSE clients have write() go straight to the daemon, so only a mapping is dirty."""
    (scene.folder / "array.dat").write_bytes(os.urandom(8 << 20))
    script = (
        "import mmap, time; file = open('array.dat', 'r+b'); data = file.read()\n"
        "pages = mmap.mmap(file.fileno(), 0); time.sleep(0.4)\n"
        "while True: pages[:] = data"
    )
    return Work("python3 mmap", shlex.join([PYTHON, "-Ic", script]))


# Databases.


def _sqlite(scene: Scene, name: str, statement: str, count: int) -> Work:
    run(["sqlite3", scene.folder / "shop.db", "create table t(x)"])
    script = scene.scratch / f"{scene.folder.name}.sql"
    script.write_text(f"{statement};\n" * count)
    return Work(name, f"sqlite3 shop.db < {script}")


def sqlite_rows(scene: Scene) -> Work:
    statement = f"insert into t values(randomblob({scene.between('row_bytes', 50, 2000)}))"
    return _sqlite(scene, "sqlite3, a commit for each row", statement, 5000)


def sqlite_batches(scene: Scene) -> Work:
    rows = scene.between("rows", 2000, 6000)
    statement = f"insert into t select randomblob(1000) from generate_series(1, {rows})"
    return _sqlite(scene, "sqlite3, large transactions", statement, 3)


def _pgbench(scene: Scene, name: str, settings: str) -> Work:
    command = programs.postgres(
        scene.folder, scene.scratch, "pgbench -nN -M prepared -T3", settings
    )
    return Work(name, shlex.join(command), repeats=False)


def pgbench_synced(scene: Scene) -> Work:
    return _pgbench(scene, "pgbench", "")


def pgbench_unsynced(scene: Scene) -> Work:
    return _pgbench(scene, "pgbench, synchronous_commit=off", "-c synchronous_commit=off")


# Programs that only look.


def python_import(scene: Scene) -> Work:
    modules = scene.between("modules", 10, 30)
    (package := scene.folder / "site/app").mkdir(parents=True)
    for number in range(modules):
        (package / f"m{number}.py").write_text(f"VALUE = {number}\n" * 100)
    (package / "__init__.py").write_text("".join(f"from . import m{n}\n" for n in range(modules)))
    run([PYTHON, "-m", "compileall", "-q", package])
    return Work("python3 import", f"PYTHONPATH=$PWD/site {PYTHON} -c 'import app'")


def python_with_library_path(scene: Scene) -> Work:
    """The loader looks for each library in each of these folders, and finds none."""
    folders = [scene.folder / f"lib{number}" for number in range(scene.between("folders", 3, 8))]
    for folder in folders:
        folder.mkdir()
    path = ":".join(map(str, folders))
    return Work("python3 with LD_LIBRARY_PATH", f"LD_LIBRARY_PATH={path} {PYTHON} -Ic 'import ssl'")


def git_status(scene: Scene) -> Work:
    _fill(scene.folder / "repo", scene.between("files", 20, 50), 5, 100)
    git = f"set -f; cd {scene.folder}/repo; {programs.GIT}"
    # Files as new as the index would be read each time.
    run(["sh", "-ec", f"touch -d yesterday {scene.folder}/repo/*/*; {git} init -q; {git} add ."])
    return Work("git status", f"{git} --no-optional-locks status -s")


def ls(scene: Scene) -> Work:
    _fill(scene.folder / "logs", scene.between("files", 5, 30), 0, 100)
    return Work("ls -l", "ls -l logs; sleep 0.05")


def stat_of_scattered_files(scene: Scene) -> Work:
    """Each in a folder of its own, and too few to be a walk of a tree."""
    count = scene.between("files", 40, 80)
    _fill(scene.folder / "homes", count, count, 0)
    return Work("stat", "stat " + " ".join(f"homes/d{n}/f{n}" for n in range(count)), False)
