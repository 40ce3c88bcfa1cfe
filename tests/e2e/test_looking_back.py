"""Windows of recordings and of folders, and the recordings of several hosts."""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import time
from collections import Counter
from contextlib import ExitStack
from datetime import datetime

import pytest

from fsbench.common import FSPRISM
from fsbench.tracers import Trace
from fslab.system import REPOSITORY, helper, wait_for
from support import count_of, fsprism, groups_of, long, ops_of, report_of, stopped
from timing import timing

SAMPLES = REPOSITORY / "tests/recordings"
STALL = REPOSITORY / "tests/corpus/moosefs-stopped-metadata.fsprism"


def totals(report):
    found = Counter()
    for phase in report["phases"]:
        for name, op in phase["ops"].items():
            found.update({(name, key): op[key] for key in ("count", "bytes", "errors")})
    found.update({each["address"]: each["requests"] for each in report["servers"]})
    return +found


def tiles(path, step, *words):
    seconds = report_of("report", path)["seconds"]
    edges = [f"{step * i}s" for i in range(max(round(seconds / step), 1))]
    windows = [("--from", a, "--to", b) for a, b in itertools.pairwise(edges)]
    return [report_of("report", path, *each, *words) for each in (*windows, ("--from", edges[-1]))]


def screen(*words, **options):
    """The default report, as one line."""
    lines = fsprism(*words, **options).stdout.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80, "\n".join(lines)
    return " ".join(" ".join(lines).split())


def suggested_window(text):
    time = r"('[^']+'|\S+)"
    return shlex.split(re.search(rf"--from {time} --to {time}", text)[0])


def window_of(incident):
    return "--from", incident["window"]["from"], "--to", incident["window"]["to"]


def work(directory, calls):
    for _ in range(calls):
        (directory / str(time.monotonic_ns())).mkdir()


def await_calls(kept, calls):
    def has_them():
        done = subprocess.run([FSPRISM, "report", kept, "--format", "json"], capture_output=True)
        return (
            not done.returncode and count_of(json.loads(done.stdout)["runs"][0], "mkdir") == calls
        )

    wait_for("the calls to be recorded", has_them)


@pytest.mark.parametrize(
    "path",
    [*(each for each in sorted(SAMPLES.glob("*.fsprism")) if "sweep" not in each.name), STALL],
    ids=lambda path: path.stem,
)
def test_the_windows_of_a_recording_add_up_to_it(path):
    assert sum(map(totals, tiles(path, 1)), Counter()) == totals(report_of("report", path)) != {}


def test_the_windows_of_a_capture_add_up_when_it_is_divided_again():
    whole = totals(report_of("report", STALL, "--resplit"))
    assert sum(map(totals, tiles(STALL, 2, "--resplit")), Counter()) == whole


@pytest.mark.parametrize("zone", ["UTC0", "IST-5:30", "<+0545>-5:45"])
def test_the_window_that_a_report_suggests_has_the_incidents_cause(zone):
    env = os.environ | {"TZ": zone}
    text = screen("report", STALL, "--resplit", env=env)
    (incident,) = report_of("report", STALL, "--resplit", env=env)["incidents"]
    assert f"{datetime.fromisoformat(incident['from']):%T} {zone.strip('<')[:3]}" in text
    for words in suggested_window(text), window_of(incident):
        window = report_of("report", STALL, "--resplit", *words, env=env)
        assert window["verdict"]["id"] == incident["id"] == "server-stalled"
        assert window["slowest"][0] == incident["slowest"][0]


@pytest.mark.parametrize("name", ["cephfs-failover-1", "moosefs-frozen-client-1"])
def test_so_has_that_of_a_stall_which_ended_in_the_last_scrap_of_a_second(name):
    words = ("report", REPOSITORY / f"tests/corpus/incidents/{name}.fsprism", "--resplit")
    (incident,) = report_of(*words)["incidents"]
    for window in suggested_window(screen(*words)), window_of(incident):
        assert report_of(*words, *window)["verdict"]["id"] == incident["id"]


@pytest.mark.parametrize("words", [(), ("--resplit",)])
def test_a_second_in_which_nothing_returned_shows_the_waiting_and_its_server(words):
    window = report_of("report", STALL, "--from", "1s", "--to", "2s", *words)
    assert [server["role"] for server in window["servers"]] == ["metadata"]
    assert not ops_of(window) and len(window["waiting"]) == 1


def test_a_pipe_has_windows_and_says_what_it_cannot_give():
    events = SAMPLES / "version-1-events.fsprism"
    with subprocess.Popen(["cat", STALL], stdout=subprocess.PIPE) as cat:
        piped = report_of("report", "/dev/stdin", "--from", "1s", stdin=cat.stdout)
    assert piped == report_of("report", STALL, "--from", "1s")
    with subprocess.Popen(["cat", events], stdout=subprocess.PIPE) as cat:
        refusal = fsprism("report", "/dev/stdin", "--op", "write", stdin=cat.stdout, status=2)
    assert "save it to a file first" in refusal.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("one", "--from", "1h"), "so give --from and --to within that"),
        (("one", "--to", "2001-01-01"), "so give --from and --to within that"),
        (("one", "--from", "teatime"), "--from cannot be 'teatime'"),
        (("one", "--from", "2s", "--to", "1s"), "is not after --from"),
        (("one", "--min-latency", "1ms"), "record with --events or --capture"),
        (("one", "one"), "is named twice"),
        ((SAMPLES / "version-1-sweep.fsprism", "--from", "1s"), "holds only the totals"),
        ((SAMPLES / "version-1-sweep.fsprism", "one"), "is no host's recording"),
        ((".",), "is not a folder of fsprism's recordings"),
        (("one", "."), "is not a folder of fsprism's recordings"),
        (("empty",), "holds no recording yet"),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(folder, words, message):
    shutil.copy(SAMPLES / "version-1.fsprism", folder / "one")
    (folder / "empty").mkdir()
    (folder / "empty/fsprism-folder").write_text("fsprism folder 1\n")
    (folder / "report").write_text("mine")
    before = {each: each.is_file() and each.read_bytes() for each in folder.rglob("*")}
    assert message in fsprism("report", *words, "--output=report", status=2, cwd=folder).stderr
    assert {each: each.is_file() and each.read_bytes() for each in folder.rglob("*")} == before


@pytest.mark.parametrize("retain", [(), ("--retain", "24h")], ids=["file", "folder"])
def test_a_window_is_chosen_from_compared_and_replayed(folder, memory, retain):
    for name in "early", "late", "replay":
        (memory / name).mkdir()
    with Trace(memory, "--record", folder / "kept", "--events", *retain):
        work(memory / "early", 10)
        await_calls(folder / "kept", 10)
        edge = report_of("report", folder / "kept")["to"]
        time.sleep(1)
        work(memory / "late", 20)
    late = report_of("report", folder / "kept", "--from", edge)
    assert count_of(late, "mkdir") == 20
    assert f"{memory}/early" not in groups_of(late, "directories")
    chosen = report_of("report", folder / "kept", "--path", memory / "early", "--op", "mkdir")
    assert {name: op["count"] for name, op in ops_of(chosen).items()} == {"mkdir": 10}
    timeline = fsprism("report", folder / "kept", "--from", edge, "--format", "perfetto").stdout
    assert Counter(each["name"] for each in json.loads(timeline)["traceEvents"])["mkdir"] == 20
    windows = ("--from", "0", "--to", edge, "--from", edge, "--to", "1h")
    runs = json.loads(fsprism("compare", folder / "kept", *windows, "--format=json").stdout)["runs"]
    assert [count_of(run, "mkdir") for run in runs] == [10, 20]
    replay = report_of("replay", folder / "kept", memory / "replay", "--from", edge, "--pace=max")
    assert ops_of(replay, "replay")["mkdir"]["count"] == 20


def test_a_folder_is_read_while_it_is_written_and_shows_a_kill_as_a_gap(folder, memory):
    kept = folder / "kept"
    command = [FSPRISM, "trace", memory, "--record", kept, "--retain", "24h"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as first:
        try:
            assert any("tracing" in line for line in first.stderr)
            work(memory, 10)
            await_calls(kept, 10)
        finally:
            first.kill()
    time.sleep(0.5)
    with Trace(*command[2:]):
        work(memory, 20)
    whole = report_of("report", kept)
    (gap,) = whole["gaps"]
    assert (count_of(whole, "mkdir"), gap["kind"]) == (30, "not_recorded")
    inside = f"{gap['start_seconds'] + gap['seconds'] / 2:.3f}s"
    for edge, calls in ("--to", 10), ("--from", 20):
        window = report_of("report", kept, edge, inside)
        assert (count_of(window, "mkdir"), window["gaps"]) == (calls, [gap])
        assert "Nothing was recorded from" in screen("report", kept, edge, inside)
    segment = next(kept.glob("*.fsprism"))
    assert "would overwrite" in fsprism("report", kept, "--output", segment, status=2).stderr


@pytest.mark.parametrize("step", [-7200, long(7200)])
def test_a_step_of_the_clock_is_shown_and_loses_no_call(folder, memory, step):
    kept = folder / "kept"
    stepped = [f"LD_PRELOAD={helper('lab-stepped-clock.so')}", f"FSLAB_CLOCK={folder}/clock"]
    prefix = ["env", *stepped, "ASAN_OPTIONS=verify_asan_link_order=0"]
    with Trace(memory, "--record", kept, "--retain", "24h", prefix=prefix):
        work(memory, 10)
        await_calls(kept, 10)
        (folder / "clock").symlink_to(str(step))
        wait_for("a new segment", lambda: len(list(kept.glob("*Z-*[0-9].fsprism"))) == 2)
        work(memory, 20)
    whole = report_of("report", kept)
    (gap,) = whole["gaps"]
    assert (gap["kind"], round(gap["seconds"]), count_of(whole, "mkdir")) == (
        "clock_step",
        step,
        30,
    )
    assert count_of(report_of("report", kept, "--from", "-1m", "--to", "+2m"), "mkdir") == 20
    assert "The clock went from" in screen("report", kept)


def record_two_clients(lab, folder, frozen):
    """Each makes folders all the time, and for three seconds one process is frozen."""
    places = {"a": (lab.mount, lab.network.inside("wire", []))}
    places["b"] = (lab.other_mount, lab.on("builder7"))
    loop = 'd=$(mktemp -dp "$0"); while mkdir "$d/x" && rmdir "$d/x"; do sleep 0.02; done'
    with ExitStack() as stack:
        for name, (mount, prefix) in places.items():
            assert os.path.ismount(mount)
            words = (mount, "--record", folder / name, "--retain", "24h")
            stack.enter_context(Trace(*words, prefix=prefix))
        for mount, _ in places.values():
            worker = stack.enter_context(subprocess.Popen(["sh", "-c", loop, mount]))
            stack.callback(worker.kill)
        time.sleep(6)
        with stopped(lab.pid(frozen)):
            time.sleep(3)
        time.sleep(2)
    return folder / "a", folder / "b"


def test_two_clients_agree_on_a_frozen_server_and_its_evidence_explains_it(labs, folder):
    hosts = record_two_clients(labs.get("moosefs", "other-client"), folder, "metadata0")
    merged, own = report_of("report", *hosts), [report_of("report", host) for host in hosts]
    assert totals(merged) == totals(own[0]) + totals(own[1])
    assert "builder7" in {host["name"] for host in merged["fleet"]["hosts"]}
    stall = window_of(max(own[0]["incidents"], key=lambda each: each["seconds"]))
    explained = report_of("report", hosts[0], *stall, "--explain")
    assert explained["slowest"][0]["stretches"]
    assert totals(explained) == totals(report_of("report", hosts[0], *stall))
    slow = report_of("report", hosts[0], *stall, "--min-latency", "2s")
    timeline = json.loads(fsprism("report", hosts[0], *stall, "--format", "perfetto").stdout)
    assert max(each.get("dur", 0) for each in timeline["traceEvents"]) > 2e6
    with timing():
        assert sum(op["count"] for op in ops_of(slow).values()) == 1
        assert slow["verdict"]["id"] == "server-stalled"
        assert "It is both clients, and they agree on the server" in screen("report", *hosts)
        assert [each["blamed"][0]["hosts"] for each in merged["incidents"]] == [2]


@pytest.mark.long
def test_a_frozen_client_is_one_of_two(labs, folder):
    hosts = record_two_clients(labs.get("moosefs", "other-client"), folder, "other")
    worst = report_of("report", *hosts)["fleet"]["hosts"][0]
    with timing():
        assert (worst["name"], worst["cause"]) == ("builder7", "client-stalled")
        assert "It is one client of 2: builder7." in screen("report", *hosts)
