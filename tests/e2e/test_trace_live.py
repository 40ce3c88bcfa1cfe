"""What shows while a trace runs: slow calls, top, metrics, and a mount that others attach to."""

import fcntl
import json
import os
import re
import shlex
import subprocess
import time
from contextlib import contextmanager

import pytest

from fsbench.common import FSPRISM, run_ops
from fsbench.tracers import Trace, thread_names
from fslab.system import run, wait_for
from support import Mount, count_of, fsprism, groups_of, ops_of, report_of, share
from terminal import Terminal
from timing import timing

ODD_NAME = 'é"\\\x1b[31m\nx'


@contextmanager
def background(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def busy(directory):
    loop = 'while :; do echo > "$1"; for n in 1 2 3; do [ -e absent ]; done; sleep 0.01; done'
    return background("sh", "-c", loop, "sh", ODD_NAME, cwd=directory)


@pytest.mark.parametrize("form", ["text", "json"])
def test_slow_calls_are_listed_as_they_happen(memory, form):
    words = (FSPRISM, "trace", memory, "--slower", "200ms", "--format", form)
    with background(*words, stdout=subprocess.PIPE, text=True) as trace:
        wait_for("the probes", lambda: "fsprism-split" in thread_names(trace.pid))
        run(
            ["sh", "-c", 'flock "$1" sleep 1 & sleep 0.3; flock "$1" true', "sh", memory / ODD_NAME]
        )
        line = trace.stdout.readline()
    if form == "text":
        assert re.match(
            r"\d\d:\d\d:\d\d\.\d{3} \S+ +\d+ms +lock .*\\x1b\[31m\\x0ax by flock.*client", line
        )
    else:
        call = json.loads(line)
        assert (call["op"], call["path"]) == ("lock", str(memory / ODD_NAME))
        with timing():
            assert call["split_us"]["client"] > 200_000


def test_top_prints_plain_intervals_into_a_pipe(memory):
    with busy(memory):
        text = fsprism("top", memory, "--duration", "2", "--view", "file", "--sort", "name").stdout
    assert len(re.findall(r"^== \ds ", text, re.MULTILINE)) == 2
    assert text.index("/absent") < text.index("\\x1b[31m")
    assert "\x1b" not in text


def test_top_tells_what_is_blocked_and_judges_more_than_the_last_second(memory, folder):
    with (memory / "held").open("w") as held, top_in_terminal(folder, memory) as terminal:
        fcntl.flock(held, fcntl.LOCK_EX)
        with background("flock", memory / "held", "true"):
            terminal.shows(
                r"\[last [2-9]s\] (No |Cause).*Blocked now: for .*lock\s+\S+/held\s+by\s+flock"
            )
            text = fsprism("top", memory, "--duration", "2").stdout
    assert "\n[last 2s] " in text and f"lock {memory}/held by flock" in " ".join(text.split())


@contextmanager
def top_in_terminal(folder, directory, *variables):
    terminal = Terminal(folder)
    command = shlex.join(["env", *variables, str(FSPRISM), "top", str(directory)])
    terminal("new-session", "-d", "-x", "80", "-y", "24", f"{command}; echo status $?; read line")
    try:
        with busy(directory):
            yield terminal
    finally:
        terminal("kill-server")


def test_top_sorts_pauses_and_follows_the_size_of_a_terminal(memory, folder):
    with top_in_terminal(folder, memory) as terminal:
        terminal.shows(r"OP +OPS/S +MiB/S +P50 +P99 +MEAN +WHERE.*write +\d+ .* cccc")
        assert re.search(r"\x1b\[[0-9;]*4[0-8]", terminal("capture-pane", "-pe"))
        terminal("send-keys", "s")
        terminal.shows(r"WHERE\nstat .*sort: rate")
        terminal("send-keys", "5", "p")
        paused = terminal.shows(r'FILE.*é"\\\\x1b\[31m\\x0ax.*PAUSED')
        time.sleep(1.5)
        assert terminal("capture-pane", "-p") == paused
        terminal("resize-window", "-x", "160", "-y", "12")
        terminal.shows(re.escape(f"\n{memory}/absent") + ".*c{40}")
        for size in ("20", "3"):
            terminal("resize-window", "-x", size, "-y", size)
            time.sleep(0.3)
        terminal("resize-window", "-x", "80", "-y", "24")
        terminal("send-keys", "2", "p")
        terminal.shows(r"PROCESS.*\nsh .*p pause")
        terminal("send-keys", "q")
        terminal.shows("status 0")


def test_top_has_no_colour_when_told_so(memory, folder):
    with top_in_terminal(folder, memory, "NO_COLOR=1") as terminal:
        terminal.shows("write .* cccc")
        assert not re.search(r"\x1b\[[0-9;]*[34][0-8]", terminal("capture-pane", "-pe"))


@pytest.fixture
def sealed():
    """The start of a command line that runs in a network namespace with only a loopback device."""
    script = "ip link set lo up; echo; exec sleep 999"
    with background("unshare", "--net", "sh", "-ec", script, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        yield ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


def fetch(prefix, url):
    command = [*prefix, "curl", "--silent", "--fail", "--noproxy", "*", url]
    return subprocess.run(command, capture_output=True, text=True).stdout


def test_a_mount_serves_metrics_on_loopback_alone(folder, point, sealed):
    source = folder / ODD_NAME
    source.mkdir()
    url = "http://127.0.0.1:9750/metrics"
    with Mount(source, point, "-o", "metrics=9750", prefix=sealed):
        run_ops(point, 1, {"create": 40})
        counted = r'duration_seconds_count\{.*op="create"\} 40\n'
        wait_for("the metrics", lambda: re.search(counted, fetch(sealed, url)), 10)
        run(["promtool", "check", "metrics"], stdin=fetch(sealed, url))
        assert run([*sealed, "ss", "-Hltn"]).split()[3::5] == ["127.0.0.1:9750"]
        taken = fsprism("trace", point, "--metrics", "9750", prefix=sealed, status=2)
        assert "free port" in taken.stderr


def test_report_and_top_attach_to_a_running_mount(source, point):
    with Mount(source, point):
        run_ops(point, 1, {"create": 25})
        wait_for("the report", lambda: count_of(report_of("report", point), "create") == 25, 10)
        with busy(point):
            assert re.search(r"^write +\d", fsprism("top", point, "--duration", "2").stdout, re.M)


def test_a_trace_attaches_to_a_mount_that_has_no_probes(labs, point, awake):
    lab = labs.get("moosefs")
    lab.set_faults(metadata=10)
    with (
        Mount(lab.mount, point, "--no-probes", prefix=lab.network.inside("client", [])),
        Trace(point, "--tree", str(os.getpid()), prefix=lab.network.inside("wire", [])) as trace,
    ):
        run_ops(point, 1, {"mkdir": 20, "rmdir": 20})
    rmdir = ops_of(trace.report)["rmdir"]
    assert (trace.report["via"], trace.report["target"]["filesystem"]) == ("layer", "moosefs")
    assert (rmdir["count"], list(groups_of(trace.report, "processes"))) == (20, ["bench-ops"])
    assert rmdir["split_us"]["layer"] > 0
    with timing():
        assert share(rmdir, "metadata") > 0.8
