"""The default report fits one screen and uses plain words, for every capture and for odd runs."""

import json
import os
import random
import re
import subprocess
import unicodedata
from pathlib import Path

import pytest

import crafted
from fsbench.common import FSPRISM

CAPTURES = sorted(Path(__file__).parent.rglob("*.fsprism"))
PROBES = [
    "syscalls",
    "sched",
    "fuse",
    "wire",
    "block",
    "aio",
    "io_uring",
    "faults",
    "echo",
    "layer",
]
OPS = ["create", "open", "read", "write", "fsync", "stat", "mkdir", "lock", "removexattr", "ioctl"]
CAUSES = ["layer", "daemon", "lock", "round_trip", "retransmission", "metadata", "data_disk"]
CAUSES += ["transfer", "network_or_server", "unexplained", "data_held_back"]
SYMPTOMS = ["stall", "paused", "journal", "shared_size", "file_lock", "folder_lock", "loss"]
# An option's value, a finding's id and a command in backquotes are names, and stay.
UNCLEAR = re.compile(
    r"(?<![-#\w])(?<!--via )(layer|LAYER|direct|wire|echo(es)?|mends?)(?![-\w])|LOCAL|REQ/OP"
    r"|SERVICE-P50|fuse_queue|~|gap is|against the first|PHASE.*\nall "
)
# Older captures hold these words themselves, as the reason and the cure for a missing probe.
RECORDED = re.compile(r"answered\s+an\s+echo|ICMP\s+echoes\s+pass")
MS = 1_000_000


def fsprism(*words, locale="C.UTF-8"):
    done = subprocess.run(
        [FSPRISM, *words], capture_output=True, timeout=60, env=os.environ | {"LC_ALL": locale}
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def width_of(line):
    wide = sum(unicodedata.east_asian_width(each) in "WF" for each in line)
    return len(line) + wide - sum(map(bool, map(unicodedata.combining, line)))


def assert_plain(text):
    prose = RECORDED.sub("", re.sub(r"`[^`]*`", "", text)).replace("--via\n ", "--via")
    assert not UNCLEAR.search(prose), text


def assert_fits(text):
    lines = text.splitlines()
    assert len(lines) < 24 and max(map(width_of, lines)) <= 80, text
    assert "\x1b" not in text


def assert_no_warning_is_lost(text, run):
    counted = re.search(r"(\d+) more warning", text.splitlines()[-1])
    told = len(re.findall("^Warning: ", text, re.M)) + (int(counted[1]) if counted else 0)
    assert told == sum(f["severity"] == "warning" and f["share"] is None for f in run["findings"])


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda path: path.stem)
def test_every_capture_fits_the_screen(capture):
    text = fsprism("report", capture, "--resplit")
    assert_fits(text)
    assert_plain(text)
    assert (
        re.search(r"^(Cause: |No fault found|No cause)", text, re.M)
        and "WHERE THE TIME WENT" in text
    )


@pytest.mark.parametrize("capture", CAPTURES[::8], ids=lambda path: path.stem)
def test_the_details_have_every_finding_whole(capture):
    (run,) = json.loads(fsprism("report", capture, "--resplit", "--format", "json"))["runs"]
    text = fsprism("report", capture, "--resplit", "--details")
    assert_plain(text)
    assert_no_warning_is_lost(fsprism("report", capture, "--resplit"), run)
    for finding in run["findings"]:
        assert flat(finding["advice"]) in flat(text) and finding["manual"] in text
        assert finding == run["verdict"] or flat(finding["text"]) in flat(text)


def latencies(*groups):
    """A histogram of (count, nanoseconds) pairs, with rising lengths."""
    buckets, last = [], 0
    for count, ns in groups:
        shift = max(ns.bit_length() - 7, 0)
        buckets += [64 * shift + (ns >> shift) - last, count]
        last = 64 * shift + (ns >> shift)
    return {"sum": sum(n * ns for n, ns in groups), "max": groups[-1][1], "buckets": buckets}


def calls(op, cause, *groups, **more):
    latency = latencies(*groups)
    return {"op": op, "latency": latency, "split": {cause: latency["sum"]}} | more


def recording(folder, profile, **run):
    circumstances = {"filesystem": "cephfs", "remote": True, "events": 0} | run
    profile = crafted.chunk({"profile": {"end": 10_000 * MS} | profile})
    (folder / "r").write_bytes(crafted.recording(profile, **circumstances))
    return folder / "r"


def odd_text(chance):
    pieces = [
        "word ",
        "/folder",
        "文件夹",
        "🐢",
        "e\u0301",
        "\x1b[2J",
        "\n",
        "`a b` ",
        "`",
        "x" * 90,
    ]
    return "".join(chance.choices(pieces, k=chance.choice([1, 4, 30, 300])))


def odd_calls(chance, phase):
    count, ns = chance.choice([1, 900, 10**6]), chance.choice([100, 5 * MS, 3000 * MS])
    errnos = [{"errno": code, "count": 1} for code in chance.sample(range(1, 200), 9)]
    errors = {"errors": 12, "errnos": errnos} if chance.random() < 0.3 else {}
    return [
        calls(op, chance.choice(CAUSES), (count, ns), phase=phase, **errors)
        | {"estimated": chance.choice([0, count]), "bytes": chance.choice([0, 10**15])}
        for op in chance.sample(OPS, chance.choice([1, 3, len(OPS)]))
    ]


def odd_recording(folder, chance):
    def text():
        return odd_text(chance)

    phases = [
        {"name": text(), "counts_files": chance.random() < 0.5, "files": 7, "length": 5 * MS}
        for _ in range(chance.choice([1, 9, 60]))
    ]
    missing = chance.sample(PROBES, chance.choice([0, 1, len(PROBES)]))
    probes = {name: {"attached": True} for name in PROBES}
    probes |= {name: {"reason": text(), "cure": text()} for name in missing}
    waiting = {"op": "read", "process": "文件夹", "path": text(), "length": 9000 * MS}
    profile = {
        "ops": [each for phase in range(len(phases)) for each in odd_calls(chance, phase)],
        "waiting": [waiting] * chance.choice([0, 3]),
        "lost_events": chance.choice([0, 10**18]),
    }
    waited = sum(each["latency"]["sum"] for each in profile["ops"])
    profile["symptoms"] = [
        {"kind": kind, "op": "stat", "calls": 50, "waited": waited // 3, "longest": 3000 * MS}
        | {key: text() for key in ("address", "daemon", "host", "object", "actor")}
        for kind in chance.sample(SYMPTOMS, chance.choice([0, 1, 4]))
    ]
    original = {"run": {"filesystem": text()}, "profile": {"end": MS}}
    command = chance.choice(["bench", "trace", "replay"])
    run = {"replayed": original | {"pace": 2.0, "copies": 1}} if command == "replay" else {}
    run |= {key: text() for key in ("path", "filter", "incomplete") if chance.random() < 0.5}
    run |= {"started": chance.choice([0, 1_800_000_000, 2**62]), "notes": [text()]}
    return recording(folder, profile, command=command, phases=phases, probes=probes, **run)


@pytest.mark.parametrize("seed", range(60))
def test_any_run_fits_the_screen(tmp_path, seed):
    chance = random.Random(seed)
    path = odd_recording(tmp_path, chance)
    names = ("--title", odd_text(chance), "--label", odd_text(chance)) if seed % 3 else ()
    text = fsprism("report", path, *names, locale="C.UTF-8" if seed % 2 else "C")
    assert_fits(text)
    assert_no_warning_is_lost(text, json.loads(fsprism("report", path, "--format=json"))["runs"][0])


def test_a_benchmark_keeps_the_rate_of_every_phase_beside_many_warnings(tmp_path):
    phases = [{"name": f"step{i}", "length": 1000 * MS} for i in range(12)]
    ops = [calls("read", "data", (100 + i, MS), phase=i, bytes=4096) for i in range(12)]
    probes = {name: {"reason": f"reason {name}", "cure": "cure it"} for name in PROBES}
    path = recording(tmp_path, {"ops": ops}, command="bench", phases=phases, probes=probes)
    text = fsprism("report", path)
    assert_fits(text)
    assert all(f"step{i} {100 + i} ops/s" in flat(text) for i in range(12)), text


def test_only_unexpected_errors_are_on_the_screen(tmp_path):
    def failed(op, code):
        return calls(op, "kernel", (9, MS), errors=7, errnos=[{"errno": code, "count": 7}])

    path = recording(tmp_path, {"ops": [failed("stat", 2), failed("getxattr", 61)]})
    assert "Errors" not in fsprism("report", path)
    assert "expect: 7 ENOENT from stat, 7 ENODATA" in fsprism("report", path, "--details")
    path = recording(tmp_path, {"ops": [failed("stat", 2), failed("write", 28)]})
    assert "\nErrors: 7 ENOSPC from write.\n" in fsprism("report", path)


@pytest.mark.parametrize(
    ("cause", "groups", "summary"),
    [
        ("metadata", [(99, MS), (1, 3000 * MS)], "1 of 100 mkdir calls took 3.0s, and the others"),
        ("metadata", [(4, MS), (6, 3000 * MS)], "6 of 10 mkdir calls took 3.0s"),
        ("metadata", [(5000, MS), (1, 3000 * MS)], "1 of 5,001 mkdir calls took 3.0s"),
        ("metadata", [(50, 20 * MS), (50, 30 * MS)], "Each mkdir waits 25.0ms there"),
        ("metadata_journal", [(50, 20 * MS)], "The MDS's wait for its journal takes 100%"),
        ("metadata_fetch", [(50, 20 * MS)], "The MDS's wait for metadata that it had not cached"),
        ("metadata_other_client", [(50, 20 * MS)], "The MDS's wait for another client takes"),
        ("data_replica", [(50, 20 * MS)], "One OSD's wait for the replica"),
    ],
)
def test_the_summary_is_true_of_the_calls_that_suffered(tmp_path, cause, groups, summary):
    path = recording(tmp_path, {"ops": [calls("mkdir", cause, *groups)]})
    assert summary in json.loads(fsprism("report", path, "--format=json"))["runs"][0]["summary"]


@pytest.mark.parametrize(("count", "length", "shown"), [(40, 50 * MS, True), (2000, MS, False)])
def test_twice_as_fast_is_a_projection_for_the_details_alone(tmp_path, count, length, shown):
    path = recording(tmp_path, {"ops": [calls("mkdir", "metadata", (count, length))]})
    assert json.loads(fsprism("report", path, "--format=json"))["runs"][0]["best_change"]
    assert "twice" not in fsprism("report", path)
    projection = "A projection, not advice: with metadata served twice as fast"
    assert (projection in fsprism("report", path, "--details")) == shown


def test_the_help_fits_and_starts_from_a_slow_mount():
    overview = fsprism("--help")
    assert_fits(overview)
    assert overview.startswith('"My mount is slow.') and "fsprism trace" in overview.split("\n")[2]
    for command in re.findall(r"^  ([a-z]+) +[A-Z]", overview, re.M):
        text = fsprism(command, "--help")
        assert max(map(width_of, text.splitlines())) <= 80, text
        assert_plain(text.replace("layer|direct", ""))


def test_a_comparison_uses_plain_words():
    runs = [Path(__file__).parent / f"moosefs-{name}.fsprism" for name in ("healthy", "network")]
    text = fsprism("compare", *runs, "--label", "before", "--label", "after", "--title", "A title")
    assert_plain(text)
    assert text.startswith("A title\nbefore: ") and "of the difference is time spent" in flat(text)
