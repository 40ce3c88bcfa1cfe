"""Several filesystems side by side, and the formats that hold them."""

import csv
import io
import json
import os
import signal
import subprocess

import pytest

from crafted import HEADER, chunk, chunks_of
from fsbench.common import FSPRISM
from fsbench.tracers import thread_names
from fslab.system import wait_for
from support import findings_of, fsprism, ops_of, report_of, share, traced
from timing import timing

QUICK = ("--phases", "create,stat", "--files", "20", "--via", "direct")


def study_of(*words, **options):
    return json.loads(fsprism(*words, "--format", "json", **options).stdout)


def test_the_gap_between_two_filesystems_is_explained(labs, memory, folder):
    lab = labs.get("moosefs")
    lab.set_faults(network=3)
    words = (
        "bench",
        memory,
        lab.mount,
        *QUICK,
        "--record",
        folder / "r",
        "--fail-if",
        "slower>50%",
    )
    study = study_of(*words, prefix=lab.network.inside("wire", []), status=1)
    (comparison,) = study["comparisons"]
    assert [run["phases"][0]["samples"]["count"] for run in study["runs"]] == [3, 3]
    assert [run["phases"][0]["ops"]["create"]["count"] for run in study["runs"]] == [60, 60]
    assert (comparison["by"], comparison["basis"]) == ("elapsed", "samples")
    assert not any("layer-in-comparison" in findings_of(run) for run in study["runs"])
    with timing():
        assert 10 < comparison["ci95"][0] < comparison["ratio"] < comparison["ci95"][1]
        assert comparison["gap_part"] == "network" and comparison["gap_share"] > 0.6
    assert study_of("report", folder / "r") == study
    assert "times slower than" in words_of(fsprism("report", folder / "r").stdout)
    assert not list(memory.iterdir()) and not list(lab.mount.glob("fsprism-*"))


def words_of(text):
    return " ".join(text.split())


def test_commands_are_compared_by_elapsed_time_then_calls_then_latency(memory, folder):
    """The second has fewer pauses, but its calls are slower, since they are larger."""
    for name, pause, size in (("serial", 1.5, "4k"), ("parallel", 0, "4M")):
        script = f"dd if=/dev/zero of={memory}/{name} bs={size} count=5 status=none; sleep {pause}"
        traced(folder, memory, "sh", "-c", script, words=("--record", folder / name))
    both = ("compare", "serial", "parallel")
    (comparison,) = study_of(*both, cwd=folder)["comparisons"]
    text = words_of(fsprism(*both, cwd=folder).stdout)
    assert comparison["by"] == "elapsed" and comparison["elapsed_seconds"][0] >= 1.5
    assert comparison["calls"][0] == comparison["calls"][1] >= 5
    assert comparison["different_work"] and "They did different work" in text
    assert text.index("in elapsed time") < text.index("Both made") < text.index("Latency per call")
    with timing():
        assert comparison["ratio"] < 0.5 and comparison["latency_ratio"] > 2
        assert "times faster than serial in elapsed time" in text


def test_traces_of_a_set_length_are_compared_by_latency(memory, folder):
    with subprocess.Popen(["sh", "-c", f"while sleep 0.05; do cd {memory}; : > f; done"]) as load:
        try:
            for name, duration in (("a", "0.3"), ("b", "0.6")):
                fsprism("trace", memory, "--duration", duration, "--record", folder / name)
        finally:
            load.kill()
    (comparison,) = study_of("compare", folder / "a", folder / "b")["comparisons"]
    assert (comparison["by"], comparison["elapsed_seconds"]) == ("latency", None)
    assert "in latency per call" in comparison["summary"]
    assert "the whole filesystem (--path" in fsprism("report", folder / "a", "--details").stdout


def test_the_layers_time_in_a_comparison_is_warned_of_in_every_format(source, memory, folder):
    words = ("--phases", "stat", "--files", "50", "--samples", "1", "--no-probes")
    study = study_of("bench", memory, source, *words, "--record", folder / "r")
    with timing():  # one preemption inside a stat of the tmpfs outweighs all 50 calls
        assert share(ops_of(study["runs"][0], "stat")["stat"], "layer") > 0.1
    assert "--via direct" in findings_of(study["runs"][0])["layer-in-comparison"]["advice"]
    for form, said in (("text", "own mount"), ("html", "own mount"), ("csv", "layer-in-comp")):
        assert said in words_of(fsprism("report", folder / "r", "--format", form).stdout)


def test_a_condition_does_not_pass_on_a_trace_that_lost_calls(memory, folder):
    command = [FSPRISM, "trace", memory, "--events", "--record", folder / "r"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as trace:
        try:
            wait_for("the probes", lambda: "fsprism-split" in thread_names(trace.pid))
            trace.send_signal(signal.SIGSTOP)
            copy = f"dd if=/dev/zero of={memory}/f bs=1 count=400000 status=none"
            subprocess.run(copy.split(), check=True)
        finally:
            trace.send_signal(signal.SIGCONT)
            trace.send_signal(signal.SIGINT)
    assert report_of("report", folder / "r")["probes"]["lost_events"] > 0
    said = fsprism("report", folder / "r", "--fail-if", "write.p99>1h", status=1).stderr
    assert "cannot judge write.p99>1h" in said and "lost" in said


def test_a_condition_does_not_pass_on_what_was_not_measured(memory, folder):
    both, one, cut = folder / "both", folder / "one", folder / "cut"
    fsprism("bench", memory, *QUICK, "--no-probes", "--record", both)
    fsprism("bench", memory, *QUICK, "--no-probes", "--phases", "create", "--record", one)
    cut.write_bytes(both.read_bytes()[:-1])
    fsprism("report", both, "--fail-if", "p99>1h")
    for words, status, message in (
        (("report", cut, "--fail-if", "p99>1h"), 1, "results are partial"),
        (("report", both, "--fail-if", "slower>10%"), 2, "needs a first run"),
        (("compare", cut, both, "--fail-if", "slower>1000000x"), 1, "the first run is flawed"),
        (("compare", both, one, "--fail-if", "slower>1000000x"), 1, "only the first run has stat"),
        (("compare", both, both, one, "--fail-if", "stat.p99>1h"), 2, "about nothing"),
    ):
        assert message in fsprism(*words, status=status).stderr


def test_a_recording_is_partial_wherever_it_is_cut(memory, folder):
    whole, cut = folder / "whole", folder / "cut"
    fsprism("bench", memory, *QUICK, "--no-probes", "--record", whole)
    *earlier, _ = chunks_of(whole)
    for count in range(1, len(earlier) + 1):
        cut.write_bytes(HEADER + b"".join(map(chunk, earlier[:count])))
        for condition in ("p99>1h", "stat.p99>1h"):
            said = fsprism("report", cut, "--fail-if", condition, status=1).stderr
            assert "results are partial" in said
    assert ops_of(report_of("report", cut), "stat")["stat"]["count"] == 20


def test_samples_take_turns(source, memory, folder):
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=mkdir", "-o", folder / "calls"]
    fsprism("bench", source, memory, *QUICK, "--no-probes", "--samples", "2", prefix=trace)
    made = [
        line.split('"')[1]
        for line in (folder / "calls").read_text().splitlines()
        if str(folder) in line
    ]
    assert [os.path.dirname(path) for path in made] == [str(source), str(memory)] * 2


def test_compare_tells_a_difference_from_noise_and_sets_the_exit_status(memory, folder):
    for name, rate in (("fast", 400), ("slow", 100)):
        job = f"--name=a --size=1m --number_ios=20 --rate_iops={rate} --rate_process=poisson"
        fsprism(
            "bench",
            memory,
            "--via",
            "direct",
            "--samples",
            "3",
            "--record",
            folder / name,
            "--fio",
            job,
        )
    fast, slow = folder / "fast", folder / "slow"
    same, other = study_of("compare", fast, fast, slow)["comparisons"]
    assert same["within_noise"] and "within noise" in same["summary"]
    with timing():
        assert not other["within_noise"]
        assert other["ratio"] == pytest.approx(4, rel=0.4)
    fsprism("compare", fast, fast, "--fail-if", "slower>=0%")
    fsprism("compare", slow, fast, "--fail-if", "slower>10%", "--fail-if", "a.read.p50>1s")
    assert (
        "a.iops is 0."
        in fsprism("compare", fast, slow, "--fail-if", "a.iops<0.9x", status=1).stderr
    )
    fsprism("report", slow, "--fail-if", "iops < 1k", status=1)
    for words, message in (
        (("--fail-if", "b.iops<5"), "about nothing that was measured"),
        (("--fail-if", "p99>5"), "give one such as"),
        (("--format", "prometheus"), "holds one run"),
        (("--output", slow), "would overwrite"),
    ):
        assert message in fsprism("compare", fast, slow, *words, status=2).stderr


def test_a_spreadsheet_gets_text_and_never_a_formula(disk, folder):
    program = folder / "=1+1"
    program.symlink_to("/usr/bin/touch")
    name = os.fsdecode(b'a,"b"\n\x1b\xff\xc3\xa9')
    report = traced(folder, disk, program, disk / name, words=("--record", folder / "r"))
    text = fsprism("report", folder / "r", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    names = {row["kind"]: row["name"] for row in rows}
    assert text.startswith("\ufeffrun,")
    assert (names["process"], names["file"]) == ("'=1+1", f'{disk}/a,"b"\\x0a\\x1b\\xff\u00e9')
    create = next(row for row in rows if row["name"] == "create")
    assert float(create["mean_us"]) == pytest.approx(
        report["phases"][0]["ops"]["create"]["latency_us"]["mean"], abs=0.001
    )
