"""Real programs to record. Each sets a folder up, and gives the command that works in it."""

import random
import shutil
from collections.abc import Callable
from pathlib import Path

from fslab.system import REPOSITORY, run

GIT = "git -c safe.directory=* -c user.name=lab -c user.email=lab@invalid"


def _shell(folder: Path, script: str) -> list[str]:
    return ["sh", "-ec", f"cd {folder}; {script}"]


def git_origin(scratch: Path, size: int) -> Path:
    """A repository with two commits of `size` files."""
    origin = scratch / "origin"
    if not origin.exists():
        chance = random.Random(1)
        run(["git", "init", "-q", "-b", "main", origin])
        for branch, step in (("main", 1), ("other", 3)):
            for number in range(0, size, step):
                path = origin / f"d{number % 7}/e{number % 3}/f{number}"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(chance.randbytes(int(chance.expovariate(1 / 4000))).hex())
            run(
                _shell(
                    origin, f"{GIT} checkout -qB {branch}; {GIT} add .; {GIT} commit -qm {branch}"
                )
            )
    return origin


def git(folder: Path, scratch: Path, size: int) -> list[str]:
    """Clones that repository, and checks the first commit out."""
    origin = git_origin(scratch, size)
    return _shell(
        folder, f"{GIT} clone -qn --no-local {origin} work; cd work; {GIT} checkout -q main"
    )


def build(folder: Path, scratch: Path, size: int) -> list[str]:
    shutil.copytree(REPOSITORY / "src/base", folder / "base")
    (folder / "Makefile").write_text(
        "CFLAGS = -I. -D_GNU_SOURCE -MD\n"
        "all.so: all.a\n\t$(CC) -r -o $@ -Wl,--whole-archive $<\n"
        "all.a: $(patsubst %.c,%.o,$(wildcard base/*.c))\n\tar rc $@ $^\n"
    )
    return _shell(folder, "make -sj4")


def sqlite(folder: Path, scratch: Path, size: int) -> list[str]:
    """Two processes write at once, in WAL mode.

    A third keeps the log in place. A look at its name that races with its creation or removal can
    replay with another result.
    """
    run(["sqlite3", folder / "db", "pragma journal_mode=wal; create table t(x)"])
    (scratch / "inserts").write_text(
        ".timeout 60000\n" + "insert into t values(randomblob(3000));\n" * size
    )
    writer = f"sqlite3 db < {scratch}/inserts"
    (scratch / "writers").write_text(f"{writer} & {writer}; wait $!")
    return _shell(folder, f"sqlite3 db 'select x from t' '.shell sh {scratch}/writers'")


def postgres(folder: Path, scratch: Path, client: str, settings: str = "") -> list[str]:
    """Starts PostgreSQL with pgbench's tables, runs the `client` command, and stops it."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    home = scratch / "postgres"
    user = [
        "setpriv",
        "--reuid=postgres",
        "--regid=postgres",
        "--clear-groups",
        "env",
        f"PGHOST={home}",
        f"PATH={programs}:/usr/bin",
    ]

    def served(data: Path, command: str) -> list[str]:
        options = f"-k {home} -h '' -c autovacuum=off {settings}"
        control = f'pg_ctl -s -D {data} -l {home}/log -o "{options}"'
        stop = f"trap 'pg_ctl -s -D {data} stop' EXIT"
        return [*user, *_shell(home, f"{control} start; {stop}; {command} >> {home}/log 2>&1")]

    if not home.exists():
        home.mkdir()
        shutil.chown(home, "postgres")
        run([*user, *_shell(home, "initdb --no-sync --wal-segsize=1 -A trust data")])
        run(served(home / "data", "pgbench -i"))
        for template in ("1", "4"):  # unused, and slow to copy to a cluster
            shutil.rmtree(home / "data/base" / template)
    run(["cp", "-a", home / "data", folder], timeout=300)
    return served(folder / "data", client)


def pgbench(folder: Path, scratch: Path, size: int, clients: int = 1) -> list[str]:
    """Runs `size` transactions from each client."""
    return postgres(folder, scratch, f"pgbench -n --random-seed=1 -c{clients} -t{size}")


Program = Callable[[Path, Path, int], list[str]]
