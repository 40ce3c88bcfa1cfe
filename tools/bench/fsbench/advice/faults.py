"""Trials of advice on the servers, the network and the client's host."""

import os
import time
from functools import partial

from fslab import CephFS
from fslab.processes import stopped, throttled
from fslab.system import run

from .habits import times
from .trial import Outcome, Trial

FILES = 12  # enough that every data server has some
READ = times(FILES, "dd if=f$n of=/dev/null bs=1M iflag=direct status=none")
WRITE = times(FILES, "dd if=/dev/urandom of=f$n bs=256k count=1 conv=fsync status=none")
NAMES = "seq -f n%g 100 | xargs mkdir; seq -f n%g 100 | xargs rmdir"


def _ceph(trial: Trial) -> CephFS:
    assert isinstance(trial.lab, CephFS)
    return trial.lab


def _settle(trial: Trial, *words: str) -> None:
    """Runs a command that makes placement groups peer again, and lets them."""
    trial.ceph(*words)
    time.sleep(3)
    trial.do(WRITE)


def resume_client(trial: Trial) -> Outcome:
    with stopped(pid := trial.lab.pid("mnt")):
        return trial.unblock(NAMES, partial(run, ["kill", "-CONT", str(pid)]))


def resume_server(trial: Trial) -> Outcome:
    with stopped(pid := trial.lab.pid("metadata0")):
        return trial.unblock(NAMES, partial(run, ["kill", "-CONT", str(pid)]))


def fail_mds(trial: Trial) -> Outcome:
    lab = _ceph(trial)
    lab.add_standby()
    active = lab.active_mds()
    with stopped(lab.pid(active)):
        outcome = trial.unblock(NAMES, partial(lab.ceph, "mds", "fail", active))
    lab.end(active)
    return outcome


def mark_osd_down(trial: Trial) -> Outcome:
    with stopped(trial.lab.pid("data0")):
        return trial.unblock(WRITE, partial(trial.ceph, "osd", "down", "osd.0"))


def unpause(trial: Trial) -> Outcome:
    with _ceph(trial).paused():
        time.sleep(1)
        return trial.unblock(WRITE, partial(trial.ceph, "osd", "unpause"))


def start_data_servers(trial: Trial) -> Outcome:
    servers = ("data0", "data1")
    for server in servers:
        trial.lab.end(server)
    return trial.unblock(WRITE, lambda: list(map(trial.lab.start_again, servers)))


def start_master(trial: Trial) -> Outcome:
    trial.lab.end("metadata0")
    return trial.unblock(NAMES, partial(trial.lab.start_again, "metadata0"))


def primary_affinity(trial: Trial) -> Outcome:
    trial.do(WRITE)
    trial.lab.set_faults(data0=40)
    before = trial.time_cold(READ)
    _settle(trial, "osd", "primary-affinity", "osd.0", "0")
    after = trial.time_cold(READ)
    _settle(trial, "osd", "primary-affinity", "osd.0", "1")
    return before, after


def osd_out(trial: Trial) -> Outcome:
    trial.lab.set_faults(disk0=20)
    before = trial.time(WRITE)
    _settle(trial, "osd", "out", "osd.0")
    return before, trial.time(WRITE)


def stop_chunkserver(trial: Trial) -> Outcome:
    trial.do(WRITE)
    trial.lab.set_faults(data0=40)
    before = trial.time_cold(READ)
    config = trial.lab.folder / "data0.cfg"
    trial.do(f"mfschunkserver -c {config} stop", "servers")
    trial.lab.end("data0")
    return before, trial.time_cold(READ)


def move_metadata_pool(trial: Trial) -> Outcome:
    trial.lab.set_faults(journal=20)
    before = trial.time(WRITE)
    _settle(trial, "osd", "pool", "set", "metadata", "crush_rule", "replicated_rule")
    time.sleep(5)
    return before, trial.time(WRITE)


def larger_mds_cache(trial: Trial) -> Outcome:
    """The second walk of a tree, by a new client."""
    lab = _ceph(trial)
    trial.fill("tree", 100, 10)
    timings = []
    for limit in ("200K", "4G"):
        lab.ask("metadata0", "config", "set", "mds_cache_memory_limit", limit)
        trial.do("ls -lR tree")
        lab.mount_again()
        lab.ask("metadata0", "flush", "journal")  # which pins all that it mentions
        time.sleep(3)  # the MDS trims its cache each second
        lab.empty_caches_of_journal()  # as on a cluster whose metadata outgrows memory
        lab.set_faults(journal=10)
        timings.append(trial.time("ls -lR tree"))
        lab.set_faults()
    return timings[0], timings[1]


def _flood(threads: int) -> str:
    each = "mkdir -p N; seq -f N/%g 200 | xargs mkdir -p; rmdir N/*"
    return f"seq {threads} | xargs -P {threads} -I N sh -c '{each}'"


def pause_the_flood(trial: Trial) -> Outcome:
    """At a small server: a tenth of a CPU."""
    with throttled(trial.lab.pid("metadata0"), 10_000):
        with trial.beside(_flood(8)):
            before = trial.time(NAMES)
        return before, trial.time(NAMES)


def fewer_threads(trial: Trial) -> Outcome:
    timings = []
    with throttled(trial.lab.pid("metadata0"), 10_000):
        for threads in (8, 1):
            with trial.beside(_flood(threads), "client"):
                timings.append(trial.time(NAMES))
    return timings[0], timings[1]


def smaller_mtu(trial: Trial) -> Outcome:
    trial.do(WRITE)
    trial.lab.set_faults(**{"large-loss": 15})
    before = trial.time_cold(READ)
    trial.do("ip link set eth0 mtu 1280")
    after = trial.time_cold(READ)
    trial.do("ip link set eth0 mtu 1500")
    return before, after


def compress(trial: Trial) -> Outcome:
    trial.lab.network.limit(50)
    text = "seq 1000000"
    store = "dd of=table bs=1M iflag=fullblock conv=fsync status=none"
    return trial.time(f"{text} | {store}"), trial.time(f"{text} | gzip -1 | {store}")


def lift_cpu_limit(trial: Trial) -> Outcome:
    with throttled(trial.lab.pid("mnt"), 20_000):
        before = trial.time(NAMES)
    return before, trial.time(NAMES)


def more_cpu_for_server(trial: Trial) -> Outcome:
    with throttled(trial.lab.pid("metadata0"), 30_000):
        before = trial.time(NAMES)
    return before, trial.time(NAMES)


def nicer_rivals(trial: Trial) -> Outcome:
    cpu = min(os.sched_getaffinity(0))
    run(["taskset", "--all-tasks", "--pid", "--cpu-list", str(cpu), str(trial.lab.pid("mnt"))])
    timings = []
    for nice in (0, 19):
        loop = f"taskset -c {cpu} nice -n {nice} sh -c 'while :; do :; done'"
        # In one session, since a scheduler that groups by session heeds `nice` only within one.
        hogs = times(8, f'{loop} & hogs="$hogs $!"')
        work = f"taskset -c {cpu} sh -c '{times(3, NAMES)}'"
        timings.append(trial.time(f"trap 'kill $hogs' EXIT; {hogs}; {work}"))
    return timings[0], timings[1]
