"""--title and --label, and errors by errno."""

import json
import sys

import pytest

from fslab.system import REPOSITORY
from support import fsprism, ops_of, report_of, traced

RECORDING = REPOSITORY / "tests/recordings/version-1.fsprism"
SWEEP = REPOSITORY / "tests/recordings/version-1-sweep.fsprism"
SMALL = ("--phases", "stat", "--files", "5", "--via", "direct")

FAILING = """
import contextlib, os, sys
os.chdir(sys.argv[1])
for _ in range(50):
    for call in (os.stat, os.mkdir, os.mkdir, os.stat, open, os.rmdir):
        with contextlib.suppress(OSError):
            call("a")
    with contextlib.suppress(OSError):
        os.mkdir("a/b")
"""


def json_of(*words):
    return json.loads(fsprism(*words, "--format", "json").stdout)


def labels_of(*words):
    return [run["label"] for run in json_of(*words)["runs"]]


def test_runs_get_their_labels_in_order(folder):
    names = ("--label", "before", "--label", "after")
    report = json_of("compare", RECORDING, RECORDING, *names, "--title", "Old \udcff and new")
    assert report["title"] == r"Old \xff and new" and json_of("report", RECORDING)["title"] is None
    assert [run["label"] for run in report["runs"]] == ["before", "after"]
    assert "after" in report["comparisons"][0]["summary"]
    assert set(labels_of("report", SWEEP, "--label", "one")) == {"one"}
    assert labels_of("bench", folder, *SMALL, "--label", "one") == ["one"]
    assert labels_of("bench", folder, folder, *SMALL, *names) == ["before", "after"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("compare", RECORDING, RECORDING, "--label", "a"), "given 1 time, for 2 runs"),
        (("report", RECORDING, "--label", "a", "--label", "b"), "given 2 times, for 1 run;"),
        (("compare", RECORDING, RECORDING, "--label", "a", "--label", "a"), "has that name"),
        (("report", RECORDING, "--label", ""), "must not be empty"),
        (("report", RECORDING, "--title", ""), "must not be empty"),
    ],
)
def test_bad_names_are_refused(words, message):
    assert message in fsprism(*words, status=2).stderr


def test_errors_are_counted_by_errno_also_where_the_kernel_adds_calls_up(folder, memory):
    record = folder / "errors.fsprism"
    live = traced(folder, memory, sys.executable, "-c", FAILING, memory, words=("--record", record))
    for report in live, report_of("report", record):
        stat, mkdir = ops_of(report)["stat"], ops_of(report)["mkdir"]
        assert (stat["errors_by_errno"], stat["unexpected_errors"]) == ({"ENOENT": 50}, 0)
        assert mkdir["errors_by_errno"] == {"ENOENT": 50, "EEXIST": 50}
        assert (mkdir["count"], mkdir["errors"], mkdir["unexpected_errors"]) == (150, 100, 50)
