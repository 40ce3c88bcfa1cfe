"""run, report, doctor, and the command line itself."""

import json
import os
import sys
from pathlib import Path

import pytest

from support import assert_parts_add_up, findings_of, fsprism, ops_of, report_of, traced
from timing import timing

SAMPLES = Path(__file__).parents[1] / "recordings"
WORK = """
import os, sys
os.chdir(sys.argv[1])
for number in range(25):
    name = f"file{number}"
    fd = os.open(name, os.O_CREAT | os.O_RDWR)
    os.write(fd, b"x" * 1000)
    os.pread(fd, 600, 0)
    os.fsync(fd)
    os.close(fd)
    os.rename(name, "moved")
    os.unlink("moved")
    os.path.exists("moved")
    os.stat("/etc")
"""


def run_report(source, folder, *words, command, **options):
    output = folder / "source" / "report.json"
    fsprism(
        "run", source, "--format", "json", "--output", output, *words, "--", *command, **options
    )
    return json.loads(output.read_text())["runs"][0]


@pytest.mark.parametrize("words", [(), ("--passthrough", "never"), ("--skip-probe", "fuse")])
def test_run_counts_the_commands_calls_on_dir_and_no_others(source, folder, words):
    report = run_report(source, folder, *words, command=[sys.executable, "-Ic", WORK, source])
    ops = ops_of(report)
    for name in ("create", "write", "read", "fsync", "close", "rename", "delete", "stat"):
        assert ops[name]["count"] == 25, name
    assert (ops["write"]["bytes"], ops["read"]["bytes"], ops["stat"]["errors"]) == (
        25000,
        15000,
        25,
    )
    assert report["slowest"][0]["path"].startswith(f"{source}")
    assert report["slowest"][0]["process"].startswith("python")
    assert_parts_add_up(report)


def test_run_as_an_ordinary_user_counts_requests_instead(source, folder, user):
    script = f"cd {source}; for i in 1 2 3; do echo hello > file$i; done"
    report = run_report(source, folder, command=["sh", "-c", script], prefix=user)
    assert (ops_of(report)["create"]["count"], ops_of(report)["write"]["bytes"]) == (3, 18)
    assert "stand in for system calls" in findings_of(report)["probes-missing"]["text"]


def test_run_leaves_the_output_and_the_status_to_the_command(source):
    script = "stat -f -c %t .; touch x; exit 7"
    done = fsprism("run", ".", "--details", "--", "sh", "-c", script, status=7, cwd=source)
    assert done.stdout == "65735546\n"  # FUSE
    assert "create" in done.stderr
    assert "check its name" in fsprism("run", source, "--", "no-such-program", status=127).stderr
    fsprism("run", source, "--", "sh", "-c", "kill -9 $$", status=137)


def test_run_serves_what_the_command_left_running(source):
    script = f"exec 3> {source}/late; (sleep 1.5; echo written >&3) > /dev/null 2>&1 &"
    assert "still have files open" in fsprism("run", source, "--", "sh", "-c", script).stderr
    assert (source / "late").read_text() == "written\n"


def test_odd_names_stay_text(source, folder):
    name = os.fsdecode(b"\x1b[2J\xff\n%s\xc3\xa9")
    fsprism("run", source, "--record", folder / "r", "--", "touch", source / name)
    paths = [story["path"] for story in report_of("report", folder / "r")["slowest"]]
    assert f"{source}/\x1b[2J\\xff\n%sé" in paths
    text = fsprism("report", folder / "r", "--details").stdout
    assert "\\x1b[2J\\xff\\x0a%sé" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_recording_reports_the_same_as_the_run(source, folder, user, form):
    live = fsprism(
        "bench",
        source,
        "--files",
        "20",
        "--file-size",
        "8k",
        "--record",
        folder / "r",
        "--format",
        form,
    )
    assert (folder / "r").stat().st_mode & 0o777 == 0o600
    assert "only its owner" in fsprism("report", folder / "r", prefix=user, status=2).stderr
    (folder / "r").chmod(0o644)
    assert fsprism("report", folder / "r", "--format", form, prefix=user).stdout == live.stdout


def test_the_released_sample_of_a_bench_opens_whole():
    report = report_of("report", SAMPLES / "version-1.fsprism")
    assert report["incomplete"] is None
    assert report["target"]["filesystem"] == "moosefs"
    assert ops_of(report, "create")["create"]["count"] == 20
    assert ops_of(report, "create")["create"]["requests_by_type"] == {"lookup": 1, "create": 1}
    assert report["summary"].startswith("The network takes")
    assert len(report["slowest"]) == 10


def test_the_samples_of_events_and_of_a_sweep_open_whole(memory):
    report = report_of("replay", SAMPLES / "version-1-events.fsprism", memory, "--pace", "max")
    assert (report["replay"]["differed"], ops_of(report, "replay")["write"]["bytes"]) == (0, 6)
    runs = json.loads(
        fsprism("report", SAMPLES / "version-1-sweep.fsprism", "--format", "json").stdout
    )["runs"]
    assert [(run["point"]["threads"], run["incomplete"]) for run in runs] == [
        (threads, None) for threads in ("1", "4", "16")
    ]


def test_no_other_file_is_overwritten(source, folder):
    precious, link = folder / "precious", folder / "link"
    precious.write_text("mine")
    link.symlink_to(precious)
    assert "is not a recording" in fsprism("bench", source, "--record", precious, status=2).stderr
    assert "is not a recording" in fsprism("bench", source, "--record", link, status=2).stderr
    fsprism("bench", folder / "none", "--output", precious, status=2)
    fsprism("bench", source, "--record", folder / "r", "--output", folder / "r", status=2)
    assert precious.read_text() == "mine"
    assert not (folder / "r").exists()


@pytest.mark.parametrize(
    ("name", "words", "start"),
    [
        ("x.html", (), "<!doctype html>"),
        ("X.HTM", (), "<!doctype html>"),
        ("x.json", (), '{\n  "format": "fsprism-report"'),
        ("x.csv", (), "run,filesystem,"),
        ("x.prom", (), "# HELP fsprism_"),
        ("x.txt", (), "/"),
        ("x.html.old", (), "/"),
        ("x.html", ("--format", "text"), "/"),
        ("x.json", ("--format", "csv"), "run,filesystem,"),
    ],
)
def test_the_outputs_extension_chooses_the_format_unless_one_is_given(folder, name, words, start):
    fsprism("report", SAMPLES / "version-1.fsprism", *words, "--output", folder / name)
    assert (folder / name).read_text().startswith(start)


def test_a_program_that_hardly_waits_gets_no_advice(memory, folder):
    script = f"mkdir {memory}/a; sleep 0.5"
    report = traced(folder, memory, "sh", "-c", script)
    assert ops_of(report)["mkdir"]["count"] == 1
    with timing():
        assert report["summary"].startswith("File operations took only")
        assert report["best_change"] is None


def test_what_is_not_a_recording_is_refused(folder):
    (folder / "text").write_text("hello, this is no recording")
    (folder / "newer").write_bytes(b"fsprism\n\x63\0\0\0")
    assert "not an fsprism recording" in fsprism("report", folder / "text", status=2).stderr
    assert "upgrade" in fsprism("report", folder / "newer", status=2).stderr
    assert "is not a folder of" in fsprism("report", folder, status=2).stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bnech .", "did you mean bench?"),
        ("bench . --thread 2", "did you mean --threads?"),
        ("bench . --frobnicate", "bench has no option --frobnicate"),
        ("bench . --threads", "--threads takes a value"),
        ("bench . --threads 0", "from 1 to 4096"),
        ("bench . --threads 99999999", "from 1 to 4096"),
        ("bench . --file-size lots", "such as 4k"),
        ("bench . --block-size 1000", "multiple of 512"),
        ("bench . --depth 4 --engine sync", "--engine io_uring"),
        ("bench . --threads 4096 --depth 4096", "of buffers"),
        ("bench . --workload huge", "bench --list"),
        ("bench . --phases fly", "no phase 'fly'"),
        ("bench . --format pdf", "text|json"),
        ("bench . --server master=data", "give an IP address"),
        ("bench . --dry-run=yes", "takes no value"),
        ("bench", "usage: fsprism bench DIR"),
        ("run . true", "usage: fsprism run DIR -- COMMAND"),
        ("mount . -o cache=soon", "such as 500ms"),
        ("mount . -o bogus", "no mount option 'bogus'"),
        ("mount . nowhere", "create that directory"),
    ],
)
def test_wrong_usage_names_the_cause_and_the_cure(source, words, message):
    done = fsprism(*words.split(), status=2, cwd=source)
    assert message in done.stderr
    assert not done.stdout
    assert not list(source.iterdir())


def test_doctor_finds_all_for_root_and_tells_a_user_to_use_sudo(source, user):
    assert "missing" not in fsprism("doctor", source).stdout
    lines = fsprism("doctor", prefix=user).stdout.splitlines()
    assert lines[1].split()[:2] == ["ok", "layer"]
    missing = next(i for i, line in enumerate(lines) if line.startswith("missing  syscalls"))
    assert "sudo" in lines[missing + 1]
