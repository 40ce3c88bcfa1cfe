"""Several filesystems side by side, and the formats that hold them."""

import csv
import io
import json
import os

import pytest

from support import fsprism, traced

QUICK = ("--phases", "create,stat", "--files", "20", "--via", "direct")


def study_of(*words, **options):
    return json.loads(fsprism(*words, "--format", "json", **options).stdout)


@pytest.mark.timing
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
    assert 10 < comparison["ci95"][0] < comparison["ratio"] < comparison["ci95"][1]
    assert (comparison["gap_part"], comparison["basis"]) == ("network", "samples")
    assert comparison["gap_share"] > 0.6
    assert study_of("report", folder / "r") == study
    assert "times slower than" in fsprism("report", folder / "r").stdout
    assert not list(memory.iterdir()) and not list(lab.mount.glob("fsprism-*"))


def test_samples_take_turns(source, memory, folder):
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=mkdir", "-o", folder / "calls"]
    fsprism("bench", source, memory, *QUICK, "--no-probes", "--samples", "2", prefix=trace)
    made = [
        line.split('"')[1]
        for line in (folder / "calls").read_text().splitlines()
        if str(folder) in line
    ]
    assert [os.path.dirname(path) for path in made] == [str(source), str(memory)] * 2


def test_recordings_noise_and_exit_status(memory, folder):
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
    assert same["within_noise"] and "within noise" in same["summary"] and not other["within_noise"]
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
