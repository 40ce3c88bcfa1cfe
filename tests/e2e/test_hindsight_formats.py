"""What CSV, Prometheus text and the Perfetto timeline make of windows, mounts and stuck calls."""

import csv
import json
import re
import subprocess
from pathlib import Path

import pytest

from support import count_of, fsprism, report_of

RECORDINGS = Path(__file__).parents[1] / "recordings"
FOLDER, STUCK = RECORDINGS / "two-faults", RECORDINGS / "still-stuck.fsprism"
WINDOW = (FOLDER, "--from=35s", "--to=50s")  # around the frozen OSD


def rows_of(kind, *words):
    rows = csv.DictReader(fsprism("report", *words, "--format=csv").stdout.splitlines())
    return [row for row in rows if row["kind"] == kind]


def slices_of(category, *words):
    events = json.loads(fsprism("report", *words, "--format=perfetto").stdout)["traceEvents"]
    return [event for event in events if event.get("cat") == category]


def test_csv_says_which_time_a_row_covers():
    run = report_of("report", *WINDOW)
    (phase,), (incident,) = rows_of("phase", *WINDOW), rows_of("incident", *WINDOW)
    assert (phase["from"], phase["to"]) == (run["from"], run["to"]) and 10 < run["seconds"] < 20
    assert float(phase["per_second"]) == pytest.approx(int(phase["count"]) / run["seconds"], 1e-3)
    assert (incident["name"], incident["from"]) == ("server-stalled", run["incidents"][0]["from"])
    assert [row["run"] for row in rows_of("phase", FOLDER)] == ["/mnt/shared", "/mnt/scratch"]


def test_calls_that_never_returned_are_in_the_csv_and_on_the_timeline():
    calls = {call["op"]: call["latency_us"] for call in report_of("report", STUCK)["waiting"]}
    rows = rows_of("waiting", STUCK)
    assert {row["name"]: float(row["mean_us"]) for row in rows} == pytest.approx(calls)
    assert len(calls) == 2 and all(row["unknown_us"] == "" for row in rows)
    lengths = {each["name"]: each["dur"] for each in slices_of("calls", STUCK)}
    for op, length in calls.items():
        assert lengths[f"{op} (has not returned)"] == pytest.approx(length)


def test_the_timeline_has_incidents_and_gaps_and_one_mount():
    words = (FOLDER, "--path=/mnt/shared")
    run = report_of("report", *words)
    for key in "incidents", "gaps":
        starts = [each["start_seconds"] for each in run[key]]
        assert starts and [each["ts"] / 1e6 for each in slices_of(key, *words)] == pytest.approx(
            starts
        )
    refusal = fsprism("report", FOLDER, "--format=perfetto", status=2).stderr
    assert "--path" in refusal and "/mnt/shared" in refusal


def test_prometheus_text_holds_every_mount_and_only_the_window():
    pattern = r'duration_seconds_count\{mount="([^"]+)".*op="read"\} (\d+)'
    text = fsprism("report", FOLDER, "--format=prometheus").stdout
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert [mount for mount, _ in re.findall(pattern, text)] == ["/mnt/shared", "/mnt/scratch"]
    text = fsprism("report", *WINDOW, "--format=prometheus").stdout
    count = count_of(report_of("report", *WINDOW), "read")
    assert re.findall(pattern, text) == [("/mnt/shared", str(count))]
