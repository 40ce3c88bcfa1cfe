"""--retain: the folder stays within its limit, and outlasts whatever befalls a host."""

import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import pytest

from fsbench.common import FSPRISM, mounted_filesystem
from fsbench.tracers import Trace, descendant_named
from fslab.system import REPOSITORY, birth, helper, run, wait_for
from support import NOBODY, Mount, count_of, fsprism, long, report_of, stopped
from timing import timing

YEAR = 365 * 24 * 3600
HEADROOM = 96 << 10  # what fsprism leaves free, and the blocks of the folder itself
OLD = "20200101T000000Z-00000001-{}.fsprism"


@pytest.fixture
def kept(folder):
    return folder / "kept"


def odometer(file):
    return int(file.name.split("-")[2].split(".")[0]) / 1000


def clock_time(file):
    return datetime.strptime(file.name[:16], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC).timestamp()


def segments(kept):
    return sorted(
        (each for each in kept.glob("*Z-*.fsprism") if len(each.suffixes) == 1), key=odometer
    )


def recorded(kept):
    """The mkdir calls in the folder. A segment may be gone, or not yet have a whole chunk."""
    calls = 0
    for file in segments(kept):
        with suppress(AssertionError):
            calls += count_of(report_of("report", file), "mkdir")
    return calls


def work(directory, calls=10):
    for _ in range(calls):
        (directory / str(time.monotonic_ns())).mkdir()


def work_until_recorded(directory, kept):
    before = recorded(kept)
    work(directory)
    wait_for("the calls to be recorded", lambda: recorded(kept) == before + 10)


class Recorder:
    def __init__(self, process):
        self.process, self.messages = process, ""

    @property
    def writer(self):
        return descendant_named(self.process.pid, "fsprism-record")

    def await_message(self, words):
        while words not in self.messages:
            more = os.read(self.process.stderr.fileno(), 4096)
            assert more, self.messages
            self.messages += more.decode()

    def stop(self, status=0):
        self.process.terminate()
        self.messages += self.process.communicate(timeout=60)[1].decode()
        assert self.process.returncode == status, self.messages


@contextmanager
def recording(directory, kept, limit="24h", *words, **options):
    command = [FSPRISM, "trace", directory, "--record", kept, "--retain", limit, *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, **options) as process:
        try:
            recorder = Recorder(process)
            recorder.await_message("tracing")
            yield recorder
            if process.returncode is None:
                recorder.stop()
        finally:
            process.kill()


def old_folder(kept, files, size):
    kept.mkdir(exist_ok=True)
    (kept / "fsprism-folder").write_text("fsprism folder 1\n")
    for number in range(files):
        (kept / OLD.format(number * 1000_000)).write_bytes(bytes(size))


def disk_usage(kept):
    """The newest first, or a file could be counted together with what took its place."""
    blocks = kept.stat().st_blocks
    for file in sorted(kept.iterdir(), reverse=True):
        with suppress(FileNotFoundError):
            blocks += file.stat().st_blocks
    return 512 * blocks


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))


@contextmanager
def small_disk(folder):
    with mounted_filesystem("-t", "tmpfs", "-o", "size=2M", "none", folder / "small") as point:
        yield point


def with_long_names(directory, calls):
    """Some 100 bytes of events each."""
    for _ in range(calls):
        (directory / os.urandom(100).hex()).mkdir()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--retain", "24h"), "add --record DIR"),
        (("--record", "kept", "--retain", "5m"), "write 5min or 5M"),
        (("--record", "kept", "--retain", "24h", "--capture"), "leave out --capture"),
        (("--record", "kept", "--retain", "24h", "--anonymize"), "--anonymize would"),
        (("--record", "no/kept", "--retain", "24h"), "No such file or directory"),
        (("--record", ".", "--retain", "16s"), "has other files in it"),
        (("--record", "theirs", "--retain", "16s"), "is another user's"),
        (("--record", OLD.format(0), "--retain", "16s"), "Not a directory"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(folder, memory, words, message):
    (folder / OLD.format(0)).write_text("mine")
    (folder / "theirs").mkdir()
    os.chown(folder / "theirs", NOBODY, NOBODY)
    before = sorted(folder.rglob("*"))
    assert message in fsprism("trace", memory, *words, status=2, cwd=folder).stderr
    assert sorted(folder.rglob("*")) == before


def test_under_sudo_the_folder_is_the_users_alone(memory, kept):
    env = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    fsprism("trace", memory, "--record", kept, "--retain", "1M", "--", "true", env=env)
    found = [(each.stat().st_uid, each.stat().st_mode & 0o777) for each in (kept, *kept.iterdir())]
    assert found == [(NOBODY, 0o700), (NOBODY, 0o600), (NOBODY, 0o600)]


def test_a_second_fsprism_is_refused(memory, kept):
    with recording(memory, kept):
        refusal = fsprism("trace", memory, "--record", kept, "--retain", "16s", status=2).stderr
    assert "another fsprism is recording" in refusal and len(segments(kept)) == 1


def test_a_mount_keeps_a_folder_too(source, point, kept):
    with Mount(source, point, "-o", f"record={kept},retain=16s") as layer:
        work(point)
        wait_for("a second segment", lambda: len(segments(kept)) > 1)
        work(point)
    assert recorded(kept) == count_of(layer.report, "mkdir") == 20


@pytest.mark.parametrize("kind", ["ext4", long("xfs")])
def test_the_folder_never_exceeds_its_size(memory, folder, kind):
    run(["truncate", "--size=512M", folder / "image"])
    run([f"mkfs.{kind}", "-q", folder / "image"])
    with mounted_filesystem("-o", "loop", folder / "image", folder / "disk") as disk:
        old_folder(disk / "kept", 8, 240_000)
        (disk / "kept/notes").touch()
        sizes, file_sizes, done = [], set(), threading.Event()

        def watch():
            while not done.wait(0.001):
                sizes.append(disk_usage(disk / "kept"))
                with suppress(FileNotFoundError):
                    file_sizes.update(
                        512 * each.stat().st_blocks for each in segments(disk / "kept")
                    )

        with recording(memory, disk / "kept", "2M", "--events"):
            watcher = threading.Thread(target=watch)
            watcher.start()
            try:
                while segments(disk / "kept")[0].name.startswith("2020"):
                    with_long_names(memory, 300)
                    time.sleep(0.1)
            finally:
                done.set()
                watcher.join()
        assert max(sizes) <= 2 << 20
        # No segment went that would have fitted. How large they are depends on the machine's speed.
        assert disk_usage(disk / "kept") + max(file_sizes) > (2 << 20) - HEADROOM
        assert (disk / "kept/notes").exists()


@pytest.mark.long
def test_the_folder_keeps_the_latest_time(memory, kept):
    with recording(memory, kept, "16s"):
        first = segments(kept)[0]
        wait_for("the first segment to go", lambda: not first.exists())
    with timing():
        assert 12 <= odometer(segments(kept)[-1]) - odometer(segments(kept)[0]) <= 16


@pytest.mark.parametrize("victims", [("fsprism",), ("writer", "fsprism")], ids="+".join)
def test_a_kill_loses_nothing_that_was_written_and_a_restart_goes_on(memory, kept, victims):
    with recording(memory, kept, "16s") as recorder:
        work_until_recorded(memory, kept)
        pids = {"fsprism": recorder.process.pid, "writer": recorder.writer}
        os.kill(pids["fsprism"], signal.SIGSTOP)
        for victim in victims:
            os.kill(pids[victim], signal.SIGKILL)
        recorder.process.wait()
    before = segments(kept)
    with recording(memory, kept, "16s"):
        assert not birth(pids["writer"]) or not os.listdir(f"/proc/{pids['writer']}/fd")
        work(memory)
    assert segments(kept)[: len(before)] == before and recorded(kept) == 20


@pytest.mark.long
def test_a_kill_loses_only_a_few_seconds(memory, kept):
    with recording(memory, kept) as recorder:
        for _ in range(100):
            work(memory, 1)
            time.sleep(0.1)
        recorder.process.kill()
        recorder.process.wait()
    with timing():
        assert recorded(kept) >= 80


def test_a_killed_writer_is_replaced_and_nothing_is_lost(memory, kept):
    with recording(memory, kept, "16s") as recorder:
        os.kill(recorder.writer, signal.SIGKILL)
        work(memory)
        recorder.await_message("another has taken over")
        work(memory)
    assert recorded(kept) == 20
    assert [report_of("report", file)["incomplete"] for file in segments(kept)].count(None) == len(
        segments(kept)
    )


def test_recording_resumes_when_a_full_disk_has_room_and_nothing_is_lost(memory, folder):
    with small_disk(folder) as disk:
        with recording(memory, disk / "kept", "24h", "--events") as recorder:
            fill(disk)
            with_long_names(memory, 100)
            recorder.await_message("No space left on device")
            work(memory)
            (disk / "filler").unlink()
            recorder.await_message("is being written again, and no second is lost")
        assert recorded(disk / "kept") == 110


def test_on_a_full_disk_the_oldest_segments_make_way(memory, folder):
    with small_disk(folder) as disk:
        old_folder(disk / "kept", 4, 300_000)
        fill(disk)
        with recording(memory, disk / "kept", "24h", "--events"):
            with_long_names(memory, 3500)
        assert recorded(disk / "kept") == 3500
        assert sorted(map(odometer, (disk / "kept").glob("2020*"))) == [2000, 3000]


def test_a_program_that_fills_the_disk_does_not_get_all_of_the_old_segments(memory, folder):
    with small_disk(folder) as disk:
        old_folder(disk / "kept", 4, 300_000)
        fill(disk)
        with recording(memory, disk / "kept", "24h", "--events") as recorder:
            wait_for("room to be made", lambda: not (disk / "kept" / OLD.format(0)).exists())
            fill(disk)
            with_long_names(memory, 100)
            recorder.await_message("No space left on device")
            recorder.stop(status=1)
        assert "the end of the recording" in recorder.messages
        assert len(list((disk / "kept").glob("2020*"))) == 3


def test_a_frozen_disk_loses_nothing(memory, disk):
    with recording(memory, disk / "kept", "16s") as recorder:
        run(["fsfreeze", "--freeze", disk])
        try:
            work(memory)
            recorder.await_message("its disk does not answer")
            work(memory)
        finally:
            run(["fsfreeze", "--unfreeze", disk])
        recorder.await_message("no second is lost")
    assert recorded(disk / "kept") == 20


def test_an_emptied_folder_fills_again(memory, kept):
    with recording(memory, kept) as recorder:
        wait_for("a segment", lambda: segments(kept))
        for file in kept.iterdir():
            file.unlink()
        work(memory)
        recorder.await_message("a new one has begun")
        wait_for("a new segment", lambda: segments(kept))
        work(memory)
    assert recorded(kept) >= 10 and (kept / "fsprism-folder").exists()


def test_a_step_of_the_clock_begins_a_segment_and_removes_none(memory, folder, kept):
    env = os.environ | {
        "LD_PRELOAD": str(helper("lab-stepped-clock.so")),
        "FSLAB_CLOCK": str(folder / "clock"),
        "ASAN_OPTIONS": "verify_asan_link_order=0",
    }
    with recording(memory, kept, "1h", env=env):
        for count, step in enumerate((YEAR, -YEAR), 2):
            work_until_recorded(memory, kept)
            (folder / "next").symlink_to(str(step))
            (folder / "next").rename(folder / "clock")
            wait_for("a new segment", lambda count=count: len(segments(kept)) == count)
        work(memory)
    years = [round((clock_time(file) - time.time()) / YEAR) for file in segments(kept)]
    assert (years, recorded(kept)) == ([0, 1, -1], 30)


@pytest.mark.long_on("moosefs")
def test_the_evidence_of_a_stall_explains_it_as_the_live_run_did(lab, kept):
    words = (lab.mount, "--record", kept, "--retain", "24h")
    with Trace(*words, prefix=lab.network.inside("wire", [])) as trace:
        until = time.monotonic() + 6  # so that the evidence cannot begin with the run
        while time.monotonic() < until:
            work(lab.mount, 1)
            time.sleep(0.05)
        with stopped(lab.pid("metadata0")):
            stalled = subprocess.Popen(["mkdir", lab.mount / "stalled"])
            time.sleep(1.5)
        assert stalled.wait() == 0
    live = next(call for call in trace.report["slowest"] if call["path"].endswith("/stalled"))
    reports = [report_of("report", file, "--explain") for file in kept.glob("*.evidence.fsprism")]
    again = [call for each in reports for call in each["slowest"] if call["path"] == live["path"]]
    assert again[-1]["latency_us"] == live["latency_us"] and again[-1]["stretches"]
    with timing():
        assert odometer(next(kept.glob("*.evidence.fsprism"))) > odometer(segments(kept)[0]) + 1
        assert again[-1]["split_us"] == pytest.approx(live["split_us"], abs=5000)
        assert again[-1]["split_us"]["metadata"] > 0.95 * live["latency_us"]
        assert reports[-1]["verdict"]["id"] == "server-stalled"


@pytest.mark.long_on("moosefs")
def test_stalls_whose_evidence_overlaps_are_each_counted_once(lab, kept):
    words = (lab.mount, "--record", kept, "--retain", "24h")
    names = [lab.mount / f"stalled{number}" for number in range(2)]
    with Trace(*words, prefix=lab.network.inside("wire", [])):
        for name in names:
            with stopped(lab.pid("metadata0")):
                stalled = subprocess.Popen(["mkdir", name])
                time.sleep(1.2)
            assert stalled.wait() == 0
            for _ in range(16):
                work(lab.mount, 1)
                time.sleep(0.2)
    chosen = report_of("report", kept, "--explain", "--path", lab.mount, "--min-latency", "1us")
    stalls = [call["path"] for call in chosen["slowest"] if "stalled" in call["path"]]
    assert len(stalls) == len(set(stalls)) >= 1
    assert count_of(chosen, "mkdir") <= count_of(report_of("report", kept), "mkdir")


def test_a_folder_of_the_first_release_still_opens():
    report = report_of("report", REPOSITORY / "tests/recordings/version-3-folder", "--explain")
    slowest = report["slowest"][0]
    assert (count_of(report, "mkdir"), len(report["gaps"])) == (50, 1)
    assert slowest["path"].endswith("/stalled") and slowest["stretches"]
