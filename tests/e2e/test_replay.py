"""Recordings with --events: replaying them, and their timelines."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter

import pytest

import crafted
from crafted import chunks_of
from fsbench import programs
from fsbench.common import FSPRISM, mounted_filesystem, scratch_folder
from fsbench.replay import CHANGES, record, try_projection
from fsbench.tracers import Trace
from fslab.system import wait_for
from support import Mount, assert_parts_add_up, findings_of, fsprism, ops_of, report_of, share
from timing import timing


def python(folder, script):
    return [sys.executable, "-c", f"import os; os.chdir('{folder}')\n{script}"]


def replay(recording, directory, *words, **options):
    """The report, and the folder that it left."""
    before = set(directory.iterdir())
    report = report_of("replay", recording, directory, "--keep", *words, **options)
    (left,) = set(directory.iterdir()) - before
    return report, left


def sizes_in(folder):
    return {
        str(path.relative_to(folder)): path.stat().st_size
        for path in folder.rglob("*")
        if path.is_file() and not path.is_symlink()
    }


def successes(ops):
    return {name: (op["count"] - op["errors"], op["bytes"]) for name, op in ops.items()}


def assert_faithful(report, left, source, before=None):
    """A file that the workload never touched is not in the replay, or is an empty stand-in."""
    assert report["replay"]["differences"] == []
    assert successes(ops_of(report, "replay")) == successes(report["replay"]["recorded"]["ops"])
    real, replayed = sizes_in(source), sizes_in(left)
    changed = {name: size for name, size in real.items() if (before or {}).get(name) != size}
    assert changed.items() <= replayed.items()
    assert {
        name: size for name, size in replayed.items() if size and ".fsprism-" not in name
    }.items() <= real.items()
    assert_parts_add_up(report)


@pytest.fixture(scope="module")
def recordings():
    """Made once, for both clusters."""
    with scratch_folder() as scratch:
        made = {}
        for program, size in (
            (programs.git, 40),
            (programs.build, 0),
            (programs.sqlite, 15),
            (programs.pgbench, 20),
        ):
            name = program.__name__
            (scratch / name).mkdir()
            command = program(scratch / name, scratch, size)
            made[name] = (scratch / f"{name}.fsprism", scratch / name, sizes_in(scratch / name))
            record(scratch / name, made[name][0], command)
        yield made


@pytest.mark.parametrize("name", ["git", "build", "sqlite", "pgbench"])
@pytest.mark.long_on("cephfs")
def test_real_programs_replay_on_a_cluster(lab, recordings, name):
    recording, source, before = recordings[name]
    report, left = replay(
        recording, lab.mount, "--pace", "max", prefix=lab.network.inside("wire", [])
    )
    assert_faithful(report, left, source, before)
    assert share(ops_of(report, "replay")["create"], "network", "metadata") > 0
    assert report["replay"]["recorded"]["ops"]["create"]["split_us"]["network"] == 0
    subprocess.run(["rm", "-r", left], check=True)


EVERYTHING = """
import fcntl, mmap
old = os.open("old/data", os.O_RDWR | os.O_DIRECT)
block = mmap.mmap(-1, 8192)
os.preadv(old, [block], 4096), os.pwritev(old, [block], 20480), os.fdatasync(old)
os.getxattr("old/data", "user.colour"), os.listdir("old"), os.readlink("link"), os.stat("link/data")
os.makedirs("a/b"), os.symlink("../../old", "a/b/up"), os.stat("a/b/up/data")
log = os.open("a/log", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
if os.fork() == 0:
    os.write(log, b"child"), os._exit(0)
os.wait(), os.writev(log, [b"ab", b"cde"]), fcntl.lockf(log, fcntl.LOCK_EX), os.fsync(log)
os.link("a/log", "a/b/hard"), os.rename("a", "c"), os.unlink("c/log"), os.write(log, b"more")
with open("old/text") as text, open("copy", "w") as copy:
    os.copy_file_range(text.fileno(), copy.fileno(), 3000)
    os.sendfile(copy.fileno(), text.fileno(), 10, 500)
    mmap.mmap(text.fileno(), 0, prot=mmap.PROT_READ).close(), fcntl.flock(copy, fcntl.LOCK_EX)
    os.posix_fallocate(copy.fileno(), 0, 9000), os.fchmod(copy.fileno(), 0o640)
os.truncate("old/text", 77), os.utime("copy"), os.chown("copy", 0, 0), os.statvfs("copy")
os.setxattr("copy", "user.a", b"xyz"), os.listxattr("copy"), os.removexattr("copy", "user.a")
for failing in (lambda: os.rmdir("full"), lambda: os.mkdir("empty"), lambda: os.stat("no/such")):
    try: failing()
    except OSError: pass
os.rmdir("empty"), os.access("copy", os.R_OK)
"""


def furnish(source):
    for name in ("old", "full/unseen", "empty"):
        (source / name).mkdir(parents=True)
    (source / "old/data").write_bytes(bytes(16384))
    (source / "old/text").write_bytes(bytes(5000))
    (source / "link").symlink_to("old")
    os.setxattr(source / "old/data", "user.colour", b"blue")
    return sizes_in(source)


@pytest.mark.parametrize("way", ["trace", "run", "mount"])
def test_every_kind_of_call_from_every_command(folder, source, point, way):
    before, recording = furnish(source), folder / "recording"
    if way == "mount":
        with Mount(source, point, "-o", f"events,record={recording}"):
            subprocess.run(python(point, EVERYTHING), check=True)
    else:
        fsprism(way, source, "--events", "--record", recording, "--", *python(source, EVERYTHING))
    (folder / "to").mkdir()
    report, left = replay(recording, folder / "to", "--pace", "max", "--record", folder / "again")
    (left / "link").resolve().rename(left / ".fsprism-twin")  # a second copy of what it led to
    assert_faithful(report, left, source, before)
    assert len(ops_of(report, "replay")) >= 27
    assert ops_of(report, "replay")["write"]["bytes"] == 8192 + 14
    assert report_of("report", folder / "again") == report
    text = fsprism("report", folder / "again", "--details").stdout
    assert "recorded" in text and "replayed" in text
    assert "times as long here" in words_of(folder / "again")


def test_files_that_were_open_before_the_trace_began(folder, disk, source):
    with (
        open(disk / "log", "ab", buffering=0) as log,
        open(disk / "gone", "wb", buffering=0) as gone,
    ):
        log.write(bytes(100))
        (disk / "gone").unlink()
        with Trace(disk, "--events", "--record", folder / "r"):
            log.write(bytes(11)), gone.write(bytes(5))
    report, left = replay(folder / "r", source)
    assert report["replay"]["differed"] == 0
    assert (left / "log").stat().st_size == 111


def timeline_of(recording):
    events = json.loads(fsprism("report", recording, "--format", "perfetto").stdout)["traceEvents"]
    return [event for event in events if event["ph"] == "X"]


def depths_of(recording, op):
    """How many were in flight as each began."""
    slices = [
        (e["ts"], e["ts"] + e["dur"])
        for e in timeline_of(recording)
        if e["name"] == op and e["cat"] == "calls"
    ]
    return Counter(sum(start <= each < end for start, end in slices) for each, _ in slices)


@pytest.mark.parametrize("engine", ["libaio", "io_uring --registerfiles --fixedbufs"])
def test_queue_depth_and_o_direct_are_kept(labs, folder, source, engine):
    job = f"fio --name=a --directory={source} --rw=randwrite --size=64m --number_ios=200"
    job += f" --fallocate=none --direct=1 --iodepth=4 --output=/dev/null --ioengine={engine}"
    record(source, folder / "r", job.split())
    lab = labs.get("moosefs")
    lab.set_faults(data=2)
    calls = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=openat,io_submit,io_uring_enter",
        "-o",
        folder / "calls",
    ]
    words = (
        "replay",
        folder / "r",
        lab.mount,
        "--pace",
        "max",
        "--events",
        "--record",
        folder / "again",
        "--no-probes",
    )
    assert report_of(*words, prefix=calls)["replay"]["differed"] == 0
    trace = (folder / "calls").read_text()
    assert (
        "O_DIRECT|" in trace
        and trace.count("io_submit(" if engine == "libaio" else "io_uring_enter(") >= 200
    )
    deepest = max(depths_of(folder / "again", "write"))
    assert 2 <= deepest <= 4
    with timing():
        assert deepest == 4


def test_pace_and_copies(folder, source, memory):
    script = "import time\nfor i in range(5): open(f'f{i}', 'w').write('x'); time.sleep(0.2)"
    record(source, folder / "r", python(source, script))
    seconds = {
        pace: report_of("replay", folder / "r", memory, "--pace", pace)["phases"][0]["seconds"]
        for pace in ("original", "4x", "max")
    }
    assert seconds["original"] >= 0.8 and seconds["4x"] >= 0.2
    with timing():
        assert seconds["4x"] < 0.5 and seconds["max"] < 0.2
    assert not list(memory.iterdir())
    report, left = replay(folder / "r", memory, "--copies", "3", "--pace", "max", "--via", "layer")
    assert sizes_in(left) == {f"{copy}/f{i}": 1 for copy in range(3) for i in range(5)}
    assert ops_of(report, "replay")["create"]["split_us"]["layer"] > 0


def words_of(recording):
    return " ".join(fsprism("report", recording).stdout.split())


def replay_mkdirs(labs, folder, starts, pace):
    """Each mkdir takes 40 ms or more, and took 1 ms in the recording. `starts` are in seconds."""
    calls = [("mkdir", 1, f"/top/{i}", None, int(at * 1e9), 10**6) for i, at in enumerate(starts)]
    (folder / "r").write_bytes(crafted.recording(crafted.events(calls)))
    lab = labs.get("moosefs")
    lab.set_faults(metadata=40)
    words = ("--pace", pace, "--no-probes", "--record", folder / "again")
    report = report_of("replay", folder / "r", lab.mount, *words)
    assert report_of("report", folder / "again") == report
    return report


def test_a_replay_that_falls_behind_says_so_and_by_how_much(labs, folder):
    report = replay_mkdirs(labs, folder, [i / 50 for i in range(20)], "2x")
    pace = report["replay"]
    assert pace["kept_up"] is False
    assert pace["headroom"] == {"at_least": None, "less_than": 2}
    assert pace["target_seconds"] == pytest.approx(0.381 / 2)
    assert pace["seconds"] == report["phases"][0]["seconds"] >= 20 * 0.04
    assert pace["late_seconds"] == pytest.approx(pace["seconds"] - pace["target_seconds"])
    assert pace["achieved_pace"] == pytest.approx(0.381 / pace["seconds"])
    assert 19 * 30_000 <= pace["lateness_us"]["max"] < pace["late_seconds"] * 1e6
    assert "operations took longest" in findings_of(report)["pace-missed"]["advice"]
    assert "At 2x the recorded pace, the replay did not keep up" in words_of(folder / "again")


def test_catching_up_while_the_recording_is_idle_is_not_keeping_up(labs, folder):
    report = replay_mkdirs(labs, folder, [i / 500 for i in range(8)] + [3], "original")
    assert report["replay"]["kept_up"] is False
    with timing():
        assert "There is no headroom, though it caught up" in words_of(folder / "again")


def test_a_replay_that_keeps_up_claims_only_the_headroom_that_it_tested(folder, memory):
    calls = [("mkdir", 1, f"/top/{i}", None, i * 10**9, 1000) for i in range(5)]
    (folder / "r").write_bytes(crafted.recording(crafted.events(calls)))
    report = report_of("replay", folder / "r", memory, "--pace", "2x", "--record", folder / "again")
    with timing():
        assert report["replay"]["kept_up"] is True
        assert report["replay"]["headroom"] == {"at_least": 2, "less_than": None}
        assert "pace-missed" not in findings_of(report)
        assert "The headroom is at least 2x." in words_of(folder / "again")
    unpaced = report_of("replay", folder / "r", memory, "--pace", "max")["replay"]
    assert unpaced["kept_up"] is unpaced["lateness_us"] is unpaced["target_seconds"] is None
    assert unpaced["headroom"] == {"at_least": None, "less_than": None}


def test_threads_that_ran_one_at_a_time_replay_after_their_ids_wrap(folder, memory):
    """Thread 1 lives throughout: it makes a folder first, and removes it last."""
    calls = [("mkdir", 1, "/top/d", None, 0, 500)]
    calls += [
        ("access", 300 + i % 32468, "/top/d", None, 1000 * (i + 1), 100 + hash((i,)) % 800)
        for i in range(43_000)
    ]
    calls += [("rmdir", 1, "/top/d", None, 50_000_000, 500)]
    (folder / "r").write_bytes(crafted.recording(crafted.events(calls)))
    report = report_of("replay", folder / "r", memory, "--pace", "max", "--no-probes")
    assert (report["replay"]["threads"], report["replay"]["differed"]) == (1, 0)
    assert ops_of(report, "replay")["access"]["count"] == 43_000


def test_threads_whose_only_calls_overlapped_are_played_side_by_side(folder, memory):
    calls = [("mkdir", thread, f"/top/{thread}", None, thread, 1000) for thread in range(1, 9)]
    (folder / "r").write_bytes(crafted.recording(crafted.events(calls)))
    assert report_of("replay", folder / "r", memory, "--no-probes")["replay"]["threads"] == 8


def test_threads_that_depend_on_each_other_keep_their_order(folder, source, memory):
    script = """
import threading, queue
first, second = queue.Queue(), queue.Queue()
def take(inbox, act):
    for i in iter(inbox.get, None): act(i)
def move(i): os.rename(f"d{i}", f"e{i}"); open(f"e{i}/f", "a").write("more"); second.put(i)
def remove(i): assert len(open(f"e{i}/f").read()) == 5; os.unlink(f"e{i}/f"); os.rmdir(f"e{i}")
threads = [threading.Thread(target=take, args=pair) for pair in ((first, move), (second, remove))]
[thread.start() for thread in threads]
for i in range(500): os.mkdir(f"d{i}"); open(f"d{i}/f", "w").write("x"); first.put(i)
for inbox, thread in zip((first, second), threads): inbox.put(None); thread.join()
"""
    record(source, folder / "r", python(source, script))
    report, left = replay(folder / "r", memory, "--pace", "max", "--copies", "4")
    assert report["replay"]["differed"] == 0
    assert ops_of(report, "replay")["rmdir"]["count"] == 2000
    assert not list(left.glob("*/*"))


def test_a_result_that_differs_is_counted_and_named(folder, source):
    record(source, folder / "r", python(source, "open('f', 'w'); os.setxattr('f', 'user.a', b'1')"))
    with mounted_filesystem("-t", "ramfs", "none", folder / "plain") as plain:
        report = report_of("replay", folder / "r", plain)
    assert (
        report["replay"]["differed"]
        == report["replay"]["recorded"]["ops"]["setxattr"]["differed"]
        == 1
    )
    assert (
        "setxattr of f gave 'Operation not supported'"
        in findings_of(report)["replay-differs"]["text"]
    )


def test_nothing_leads_out_and_nothing_dangerous_is_made(folder, source, point):
    (folder / "precious").write_text("mine")
    script = f"""
os.makedirs("a/b"), os.symlink("{folder}/precious", "absolute")
os.symlink("../../x", "a/b/relative")
os.rename("a/b", "b"), os.symlink("..", "up"), os.mknod("device", 0o020666, os.makedev(1, 3))
os.close(os.open("suid", os.O_CREAT, 0o4755)), os.chmod("a", 0o2777), os.chown("suid", 1, 1)
os.setxattr("suid", "trusted.a", b"1")
for path in ("absolute", "up/precious", "../precious"): open(path, "a").write("!")
"""
    record(source, folder / "r", python(source, script))
    report, left = replay(folder / "r", point)
    assert (folder / "precious").read_text() == "mine!!!"
    assert report["replay"]["unplayable"] >= 1 <= report["replay"]["outside"]
    assert len(list(left.rglob("*"))) == 7
    for path in left.rglob("*"):
        assert path.resolve().is_relative_to(left)
        assert (
            not path.lstat().st_mode & 0o6000
            and not path.lstat().st_rdev
            and not path.lstat().st_uid
        )


def test_what_cannot_be_replayed_is_refused_first(folder, source, memory):
    fsprism("trace", source, "--record", folder / "plain", "--", "true")
    assert "--events" in fsprism("replay", folder / "plain", memory, status=2).stderr
    assert "add --record" in fsprism("trace", source, "--events", status=2).stderr
    words = (
        "run",
        source,
        "--events",
        "--record",
        folder / "r",
        "--no-probes",
        "--",
        "touch",
        source / "ran",
    )
    assert "needs to see the system calls" in fsprism(*words, status=1).stderr
    record(source, folder / "r", ["truncate", "-s", "8T", source / "huge"])
    assert "needs 8.0 TiB" in fsprism("replay", folder / "r", memory, status=2).stderr
    assert (
        "would overwrite"
        in fsprism("replay", folder / "r", memory, "--record", folder / "r", status=2).stderr
    )
    assert not list(memory.iterdir()) and not (source / "ran").exists()


def test_lost_events_are_told_first_and_ctrl_c_tidies_up(folder, disk, memory):
    with Trace(disk, "--events", "--record", folder / "r") as trace:
        trace.process.send_signal(signal.SIGSTOP)
        subprocess.run(python(disk, "for i in range(80000): os.stat('.')"), check=True)
        trace.process.send_signal(signal.SIGCONT)
    command = [FSPRISM, "replay", folder / "r", memory, "--pace", "0.001x", "--format", "json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert "events, so operations may be missing" in process.stderr.readline()
        wait_for("its folder", lambda: any(memory.iterdir()))
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate()[0])["runs"][0]
    assert {"recording-partial", "incomplete"} <= findings_of(report).keys()
    assert not list(memory.iterdir())


@pytest.mark.parametrize("extra", [(), ("--anonymize",)])
def test_no_contents_are_kept_and_names_can_be_replaced(folder, source, memory, extra):
    script = "mkdir Payroll; echo Salary > Payroll/Secret; ln -s Payroll/Secret Shortcut"
    script += "; cat Shortcut; setfattr -n user.Private -v Salary Shortcut"
    fsprism(
        "trace",
        source,
        "--events",
        *extra,
        "--record",
        folder / "r",
        "--",
        "sh",
        "-c",
        f"cd {source}; {script}",
    )
    kept = b"".join(chunks_of(folder / "r"))
    assert b"Salary" not in kept
    for name in (b"Payroll", b"Secret", b"Shortcut", b"Private", b"setfattr", folder.name.encode()):
        assert (name in kept) != bool(extra), name
    report, left = replay(folder / "r", memory)
    assert report["replay"]["differed"] == 0
    assert [(name.count("/"), size) for name, size in sizes_in(left).items()] == [(1, 7)]


def test_the_timeline_has_each_call_above_its_requests(labs, folder):
    lab = labs.get("moosefs")
    lab.set_faults(network=2)
    words = (
        "run",
        lab.mount,
        "--events",
        "--record",
        folder / "r",
        "--",
        "mkdir",
        lab.mount / 'a"\n',
    )
    fsprism(*words, prefix=lab.network.inside("wire", []))
    (lab.mount / 'a"\n').rmdir()
    call, daemon, server = (
        next(e for e in timeline_of(folder / "r") if (e["name"], e["cat"]) == ("mkdir", level))
        for level in ("calls", "FUSE", "servers")
    )
    assert call["args"]["path"].endswith('/a"\n') and call["args"]["network_us"] > 2000
    assert call["tid"] < daemon["tid"] < server["tid"]
    assert (
        call["ts"]
        < daemon["ts"]
        < server["ts"]
        < server["ts"] + server["dur"]
        < call["ts"] + call["dur"]
    )
    assert server["args"]["server"].startswith(lab.address("metadata0"))


@pytest.mark.parametrize("change", [CHANGES[1], CHANGES[5]], ids=["rtt", "data"])
@pytest.mark.long_on("moosefs")
def test_a_projection_is_near_the_real_change(lab, change):
    before, projected, real = try_projection(lab, change)
    with timing():
        assert projected == pytest.approx(real, rel=0.15) != before


def test_a_projection_is_labelled_and_the_json_has_the_best_change(labs, folder, source):
    lab = labs.get("moosefs")
    lab.set_faults(network=5)
    words = ("bench", lab.mount, "--phases", "stat", "--files", "5", "--record", folder / "r")
    best = report_of(*words, prefix=lab.network.inside("wire", []))["best_change"]
    assert best["text"] == "half the round trip"
    text = fsprism("report", folder / "r", "--what-if", best["what_if"]).stdout
    assert "not a measurement" in text and "This assumes:" in text
    for change, message in (
        ("rtt=5", "with its unit"),
        ("data=2", "0.5x"),
        ("cpu=1x", "some of"),
        ("disk=0.5x", "no disk time"),
    ):
        assert message in fsprism("report", folder / "r", "--what-if", change, status=2).stderr
