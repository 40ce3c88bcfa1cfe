"""Real programs on the layer."""

import os
import pwd
import signal
import subprocess
import time
from pathlib import Path

import pytest

from fslab.system import REPOSITORY, birth, wait_for

STRESSORS = """
access chdir chmod chown copy-file dentry dir dirdeep fallocate fcntl filename flock fstat
getdent hdd link lockf lockofd mmap open rename symlink utime xattr
"""


def test_postgresql_recovers_from_a_kill_under_pgbench(layer, folder):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    data, sockets = layer.point / "data", folder / "sockets"
    sockets.mkdir()
    os.chown(sockets, pwd.getpwnam("postgres").pw_uid, -1)
    options = {
        "user": "postgres",
        "cwd": "/",
        "env": {"PGHOST": str(sockets)},
        "stderr": subprocess.DEVNULL,
    }

    def ask(program, *words):
        return subprocess.check_output([programs / program, *words], text=True, **options)

    def start():
        server = subprocess.Popen(
            [programs / "postgres", "-D", data, "-k", sockets, "-h", ""], **options
        )
        wait_for(
            "PostgreSQL", lambda: subprocess.call([programs / "pg_isready", "-q"], **options) == 0
        )
        return server

    ask("initdb", "--data-checksums", "--no-sync", data)
    with start() as server:
        try:
            ask("pgbench", "-i")
            load = subprocess.Popen(
                [programs / "pgbench", "-c4", "-T30"], stdout=subprocess.DEVNULL, **options
            )
            time.sleep(2)
            committed = int(ask("psql", "-Atc", "select count(*) from pgbench_history"))
        finally:
            children = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
            for pid in (server.pid, *map(int, children)):
                os.kill(pid, signal.SIGKILL)
    load.wait()
    wait_for("its processes to end", lambda: not any(birth(int(pid)) for pid in children))
    with start() as server:
        try:
            balance = "(select sum(abalance) from pgbench_accounts)"
            books = f"select count(*), sum(delta) = {balance} from pgbench_history"
            count, balanced = ask("psql", "-Atc", books).strip().split("|")
        finally:
            server.send_signal(signal.SIGINT)
    assert int(count) >= committed > 0
    assert balanced == "t"
    assert "Bad checksums:  0" in ask("pg_checksums", data)


def test_git_and_a_parallel_build(layer):
    work = layer.point / "work"
    subprocess.run(
        ["git", "-c", "safe.directory=*", "clone", "-q", "--no-local", REPOSITORY, work], check=True
    )
    (work / "Makefile").write_text(
        "CFLAGS = -Isrc -D_GNU_SOURCE\n"
        "all.a: $(patsubst %.c,%.o,$(wildcard src/base/*.c src/model/*.c))\n\tar rc $@ $^\n"
    )
    subprocess.run(["make", "-sj8"], cwd=work, check=True)
    subprocess.run(["git", "fsck", "--strict", "--no-progress"], cwd=work, check=True)
    assert subprocess.check_output(["git", "diff"], cwd=work) == b""
    assert b" T histogram_add" in subprocess.check_output(["nm", layer.source / "work/all.a"])


@pytest.mark.long
def test_stress_ng(layer):
    stressors = [word for name in STRESSORS.split() for word in (f"--{name}", "1")]
    sizes = [word for name in ("hdd", "fallocate", "mmap") for word in (f"--{name}-bytes", "8M")]
    command = [
        "stress-ng",
        "--verify",
        "-t",
        "3",
        "--temp-path",
        layer.point,
        "--mmap-file",
        *stressors,
        *sizes,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr + done.stdout
    assert "fail:" not in done.stderr + done.stdout
