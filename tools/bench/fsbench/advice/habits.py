"""Trials of advice on what programs do, and on the mount's options."""

import shlex

from ..programs import GIT, postgres
from .trial import Outcome, Trial

LAN_MS = 1
PYTHON = "/usr/bin/python3"
ENTRY_CACHES = ["-o", "mfsentrycacheto=60,mfsdirentrycacheto=60,mfsattrcacheto=60"]
MISSING_NAME_CACHE = {
    "moosefs": ["-o", "mfsnegentrycacheto=60"],
    "glusterfs": ["--negative-timeout=60"],
}


def times(count: int, script: str) -> str:
    return f"for n in $(seq {count}); do {script}; done"


def _on_lan(trial: Trial) -> None:
    trial.lab.set_faults(network=LAN_MS)


def _tree(trial: Trial) -> None:
    trial.do("mkdir tree")
    for number in range(16):
        trial.fill(f"tree/{number}", 12, 3)
    _on_lan(trial)


def _for_each_subfolder(command: str) -> str:
    return f"find tree -mindepth 1 -maxdepth 1 -type d -print0 | xargs -0 -n 1 -P 8 {command}"


def size_without_walk(trial: Trial) -> Outcome:
    _tree(trial)
    ask = "getfattr -n ceph.dir.rbytes" if trial.lab.name == "cephfs" else "mfsdirinfo -h"
    return trial.time_cold("du -s tree"), trial.time_cold(f"{ask} tree")


def parallel_walk(trial: Trial) -> Outcome:
    _tree(trial)
    return trial.time_cold("ls -lR tree"), trial.time_cold(_for_each_subfolder("ls -lR"))


def parallel_chown(trial: Trial) -> Outcome:
    _tree(trial)
    return trial.time_cold("chown -R 1 tree"), trial.time_cold(_for_each_subfolder("chown -R 2"))


def chown_where_needed(trial: Trial) -> Outcome:
    """One subfolder in 16 has the wrong owner."""
    _tree(trial)
    before = trial.time_cold("chown -R bin tree")
    trial.do("chown -R root tree/0")
    return before, trial.time_cold("find tree ! -user bin -exec chown -h bin {} +")


def _repository(trial: Trial) -> str:
    trial.fill("repo", 10, 20, 100)
    git = f"set -f; cd repo; {GIT}"
    # Files as new as the index would be read each time.
    trial.do(f"touch -d yesterday repo/*/*; ({git} init -q); ({git} add .)")
    _on_lan(trial)
    return times(3, f"({git} --no-optional-locks status -s)")


def entry_caches(trial: Trial) -> Outcome:
    status = _repository(trial)
    return trial.time_warm(status), trial.time_warm(status, *ENTRY_CACHES)


def local_copy(trial: Trial) -> Outcome:
    status = _repository(trial)
    trial.do(f"cp -a repo {trial.scratch}")
    return trial.time_warm(status), trial.time_warm(f"cd {trial.scratch}; {status}")


def _library_path(trial: Trial) -> tuple[str, str]:
    """The loader looks for each library in each of these folders, and finds none."""
    trial.do("seq -f lib%g 8 | xargs mkdir")
    _on_lan(trial)
    path = ":".join(f"{trial.folder}/lib{number}" for number in range(1, 9))
    python = times(5, f"{PYTHON} -Ic 'import ssl'")
    return f"export LD_LIBRARY_PATH={path}; {python}", python


def missing_name_cache(trial: Trial) -> Outcome:
    python, _ = _library_path(trial)
    return trial.time_warm(python), trial.time_warm(python, *MISSING_NAME_CACHE[trial.lab.name])


def shorter_search_path(trial: Trial) -> Outcome:
    before, after = _library_path(trial)
    return trial.time_warm(before), trial.time_warm(after)


def parallel_files(trial: Trial) -> Outcome:
    trial.do("mkdir a b; for n in $(seq 8); do mkdir a/$n b/$n; done")
    trial.lab.set_faults(network=4)
    create = "seq 8 | xargs -P {} -I N sh -c 'seq -f {}/N/%g 25 | xargs touch'"
    return trial.time(create.format(1, "a")), trial.time(create.format(8, "b"))


def folder_for_each_thread(trial: Trial) -> Outcome:
    trial.do("mkdir a b; for n in $(seq 8); do mkdir b/$n; done")
    trial.lab.set_faults(network=2)
    create = "seq 8 | xargs -P 8 -I N sh -c 'seq -f {}%g 50 | xargs mkdir'"
    return trial.time(create.format("a/N-")), trial.time(create.format("b/N/"))


def transactions(trial: Trial) -> Outcome:
    trial.do("sqlite3 db 'create table t(x)'")
    _on_lan(trial)
    insert = "insert into t values(randomblob(200));"
    batches = f"begin; {insert * 10} commit;"
    return trial.time(f"sqlite3 db '{insert * 50}'"), trial.time(f"sqlite3 db '{batches * 5}'")


def asynchronous_commits(trial: Trial) -> Outcome:
    """The times include the server's start and end."""
    timings = []
    for setting in ("on", "off"):
        (folder := trial.folder / setting).mkdir()
        client = f"env PGOPTIONS='-c synchronous_commit={setting}' pgbench -n -t 400"
        trial.lab.set_faults()
        command = shlex.join(postgres(folder, trial.scratch, client))
        _on_lan(trial)
        timings.append(trial.time(command))
    return timings[0], timings[1]


def _dd(words: str) -> str:
    return f"dd {words} status=none"


def fewer_syncs(trial: Trial) -> Outcome:
    _on_lan(trial)
    write = "if=/dev/urandom of=log oflag=dsync"
    return trial.time(_dd(f"{write} bs=1k count=200")), trial.time(_dd(f"{write} bs=10k count=20"))


def without_sync_option(trial: Trial) -> Outcome:
    _on_lan(trial)
    write = _dd("if=/dev/urandom of=log bs=4k count=200 conv=fsync")
    return trial.time_cold(write, "-o", "sync"), trial.time_cold(write)


def larger_writes(trial: Trial) -> Outcome:
    _on_lan(trial)
    write = "if=/dev/urandom of=table count=2M iflag=count_bytes"
    return trial.time(_dd(f"{write} bs=256")), trial.time(_dd(f"{write} bs=1M"))


def larger_reads(trial: Trial) -> Outcome:
    trial.do("head -c 1M /dev/urandom >table")
    _on_lan(trial)
    read = "if=table of=/dev/null"
    return trial.time_cold(_dd(f"{read} bs=512 iflag=direct")), trial.time_cold(
        _dd(f"{read} bs=1M")
    )


def _appender(folder: str) -> str:
    program = (
        f"import time; logs = [open(f'{folder}/{{n}}', 'ab', 0) for n in range(10)]\n"
        "while True: [log.write(b'a line') for log in logs]; time.sleep(0.005)"
    )
    return shlex.join([PYTHON, "-Ic", program])


def _listing(trial: Trial, writers_folder: str, ls: str) -> Outcome:
    trial.do("mkdir logs own")
    trial.lab.set_faults(**{"other-client": 5})
    with trial.beside(_appender("logs")):
        before = trial.time(times(3, "ls -l logs"))
    with trial.beside(_appender(writers_folder)):
        return before, trial.time(times(3, f"{ls} logs"))


def listing_without_sizes(trial: Trial) -> Outcome:
    return _listing(trial, "logs", "ls -1 --color=never")


def folder_for_the_writer(trial: Trial) -> Outcome:
    return _listing(trial, "own", "ls -l")


def _apart(trial: Trial, count: int, script: str) -> Outcome:
    """Both hosts run the script on `shared`, and then each on a name of its own."""
    trial.lab.set_faults(**{"other-client": 10})
    timings = []
    for ours, theirs in (("shared", "shared"), ("ours", "theirs")):
        with trial.beside(script.format(theirs)):
            timings.append(trial.time(times(count, script.format(ours))))
    return timings[0], timings[1]


def file_for_each_host(trial: Trial) -> Outcome:
    return _apart(trial, 20, _dd("if=/dev/urandom of={} bs=256k count=1 conv=fsync,notrunc"))


def folder_for_each_host(trial: Trial) -> Outcome:
    trial.do("mkdir shared ours theirs")
    return _apart(trial, 20, "mktemp -p {0}; ls {0}")
