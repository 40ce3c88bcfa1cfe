"""How an agent is started, what it finds, and what its failures cost."""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from fsbench.common import FSPRISM, agents_on, fsprism_in
from fsbench.stages import LAB_OPTIONS, trace_work
from fslab.ssh import ssh_to
from fslab.system import birth, run, wait_for
from support import NOBODY, Mount, assert_parts_add_up, findings_of, fsprism, ops_of, report_of
from timing import timing

IDLE_AGENT = [sys.executable, "-IS", Path(__file__).with_name("idle_agent.py")]
COUNT = 20
MOOSEFS = LAB_OPTIONS["moosefs"]


@pytest.fixture
def moosefs(labs):
    return labs.get("moosefs", *MOOSEFS)


def agent(*words):
    return f"--agent={shlex.join(map(str, words))}"


def noting_its_id(path):
    """The start of a command line, which keeps the process id."""
    return ["sh", "-c", f'echo $$ >{path}; exec "$@"', "sh"]


def server_of(report, role):
    return next(each for each in report["servers"] if each["role"] == role)


def assert_only_the_master_is_joined(report):
    assert ops_of(report)["fsync"]["count"] == COUNT
    assert_parts_add_up(report)
    assert report["agents"][0]["reason"] is None
    assert server_of(report, "metadata")["joined_share"] >= 0.99
    assert server_of(report, "data")["joined_share"] == 0


def test_a_real_sshd_carries_it_and_the_other_servers_need_none(moosefs):
    login = agent(*ssh_to(moosefs, "master1"), FSPRISM, "agent")
    report = trace_work(moosefs, "new_files", COUNT, login)
    assert_only_the_master_is_joined(report)
    (only,) = report["agents"]
    assert (only["host"], only["gaps"]) == ("master1", [])
    assert [each["name"] for each in only["daemons"]] == ["mfsmaster"]
    assert ops_of(report)["fsync"]["data_us"]["unseen"] > 0


def test_no_clocks_need_agree(moosefs):
    a_day_later = ["unshare", "--time", "--monotonic=86400", "--boottime=86400", "--kill-child"]
    moosefs.set_faults(network=20)
    shifted = agent(*moosefs.on("master1"), *a_day_later, FSPRISM, "agent")
    report = trace_work(moosefs, "new_files", COUNT, shifted, "--no-ping")
    assert_only_the_master_is_joined(report)
    create = ops_of(report)["create"]
    assert create["split_us"]["network"] >= 20_000 * create["requests_per_op"]["metadata"]
    assert create["metadata_us"]["cpu"] > 0


FAILURES = {
    "missing": ("no-such-fsprism agent", "status 127", "install this release"),
    "another-version": ("echo fsprism agent protocol 99; cat", "version 99", "install this"),
    "no-login": ("echo Permission denied >&2; exit 255", "Permission denied", "password"),
    "endless-output": ("yes", "something else than an agent's greeting", "by hand"),
    "damaged": ("echo fsprism agent protocol 1; yes", "damaged", "no terminal"),
    "silent": ("trap '' TERM; sleep 600", "no agent spoke", "by hand"),
}


def test_an_agent_that_fails_costs_only_its_own_detail(moosefs, folder):
    shutil.copy(FSPRISM, folder)
    nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    unprivileged = shlex.join([*moosefs.on("chunk0"), *nobody, f"{folder}/fsprism", "agent"])
    failures = [(unprivileged, "may not load eBPF", "with sudo"), *FAILURES.values()]
    words = [f"--agent={command}" for command, _, _ in failures]
    report = trace_work(moosefs, "new_files", COUNT, *agents_on(moosefs, "master1"), *words)
    assert_only_the_master_is_joined(report)
    for (command, reason, cure), told in zip(failures, report["agents"][1:], strict=True):
        assert told["command"] == command
        assert reason in told["reason"] and cure in told["cure"], told
    assert "agent-failed" in findings_of(report)


@pytest.mark.parametrize(("ending", "reason"), [("KILL", "it ended"), ("STOP", "behind")])
def test_an_agent_that_is_killed_or_frozen_stalls_nobody(moosefs, folder, ending, reason):
    victim = agent(*moosefs.on("chunk0"), *noting_its_id(folder / "id"), FSPRISM, "agent")
    write = f"dd if=/dev/zero of={moosefs.mount}/{ending} bs=4k count=1 conv=fsync status=none"
    work = f"kill -{ending} $(cat {folder}/id); for i in $(seq {COUNT}); do {write}; done"
    words = [*agents_on(moosefs, "master1"), victim, "--format=json", "--output=-"]
    output = run(fsprism_in(moosefs, "trace", moosefs.mount, *words, "--", "sh", "-c", work))
    report = json.loads(output)["runs"][0]
    assert_only_the_master_is_joined(report)
    assert reason in report["agents"][1]["reason"] or "stopped" in report["agents"][1]["reason"]
    assert "chunk0" in findings_of(report)["agent-failed"]["text"]
    assert not birth(int((folder / "id").read_text()))


def programs_of(pid):
    notes = "".join(each.read_text() for each in Path(f"/proc/{pid}/fdinfo").iterdir())
    return set(map(int, re.findall(r"prog_id:\s*(\d+)", notes)))


def loaded_programs():
    return {each["id"] for each in json.loads(run(["bpftool", "--json", "prog", "list"]))}


def test_nothing_is_left_when_the_client_is_killed(moosefs, folder):
    own = agent(*moosefs.on("master1"), *noting_its_id(folder / "id"), FSPRISM, "agent")
    work = ["sh", "-c", "echo; read line"]
    command = fsprism_in(moosefs, "trace", moosefs.mount, own, "--", *work)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        pid = int((folder / "id").read_text())
        programs = programs_of(pid)
        client.send_signal(signal.SIGKILL)
    assert programs
    wait_for("the agent to end", lambda: not birth(pid))
    wait_for("its programs to go", lambda: not programs & loaded_programs())


def test_under_sudo_the_command_runs_as_the_user(memory):
    sudo = os.environ | {"SUDO_UID": str(NOBODY), "SUDO_GID": str(NOBODY)}
    who = "--agent=echo $(id -u) $(id -G) $USER >&2"
    report = report_of("trace", memory, "--duration=10ms", who, env=sudo)
    assert report["agents"][0]["reason"].endswith(f": {NOBODY} {NOBODY} nobody")


def test_one_client_handles_a_hundred_agents(moosefs):
    idle = [agent(*IDLE_AGENT, f"host{number}") for number in range(97)]
    report = trace_work(moosefs, "new_files", 200, *agents_on(moosefs), *idle)
    assert len({each["host"] for each in report["agents"]}) == 100
    with timing():
        assert [each["reason"] for each in report["agents"]] == [None] * 100
        assert min(each["joined_share"] for each in report["servers"]) >= 0.99


@pytest.mark.parametrize("output", ["text", "html"])
def test_what_an_agent_says_stays_text(memory, output):
    words = ["--duration=10ms", agent(*IDLE_AGENT, "<script>\x1b[31m"), f"--format={output}"]
    report = fsprism("trace", memory, *words, "--details").stdout
    assert "unknown " in report and "\x1b" not in report
    assert output == "text" or "unknown <b>" not in report


@pytest.mark.parametrize("command", ["bench", "run", "mount"])
def test_each_command_that_probes_takes_agents(moosefs, point, command):
    inside, agents = moosefs.network.inside("wire", []), agents_on(moosefs, "master1")
    if command == "mount":
        with Mount(moosefs.mount, point, *agents, prefix=inside) as layer:
            (point / "through-mount").mkdir()
        report = layer.report
    else:
        rest = {"bench": ["--files=5"], "run": ["--", "mkdir", moosefs.mount / "through-run"]}
        words = [command, moosefs.mount, *agents, "--format=json", "--output=-", *rest[command]]
        report = json.loads(fsprism(*words, prefix=inside).stdout)["runs"][0]
    assert report["agents"][0]["reason"] is None
    assert any(row["daemon"] == "mfsmaster" for row in report["stages"])


def test_it_names_the_neighbour_that_keeps_a_server_busy(moosefs):
    ours, theirs = moosefs.mount / "ours", moosefs.other_mount / "theirs"
    work = ["sh", "-c", f"mkdir {ours}; mkdir $(seq -f {theirs}%g 200)"]
    words = [*agents_on(moosefs, "master1"), "--format=json", "--output=-", "--", *work]
    report = json.loads(run(fsprism_in(moosefs, "trace", moosefs.mount, *words)))["runs"][0]
    busiest, *others = report["agents"][0]["daemons"][0]["clients"]
    assert (busiest["name"], busiest["own"]) == ("192.0.2.102", False)
    assert busiest["requests"] >= 200
    assert [each["name"] for each in others if each["own"]] == ["192.0.2.100"]
    assert server_of(report, "metadata")["requests"] < 20


def gets_new_chunks(lab, server):
    """The free space can count a chunkserver that the master does not use yet."""
    file = lab.mount / "placed"
    file.write_text("data")
    copies = run(lab.network.inside("client", ["mfsfileinfo", file]))
    file.unlink()
    return lab.address(server) in copies


def test_it_follows_a_daemon_that_starts_again(moosefs):
    write = f"dd if=/dev/zero of={moosefs.mount}/again$i bs=4k count=1 conv=fsync status=none"
    work = ["sh", "-c", f"echo; read line; for i in $(seq {COUNT}); do {write}; done"]
    words = [*agents_on(moosefs, "chunk1"), "--format=json", "--output=-", "--", *work]
    command = fsprism_in(moosefs, "trace", moosefs.mount, *words)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        client.stdout.readline()
        moosefs.end("data1")
        moosefs.start_again("data1")
        moosefs.wait_for("chunks on data1", lambda: gets_new_chunks(moosefs, "data1"))
        with pytest.raises(subprocess.TimeoutExpired):
            client.wait(1.5)  # an agent looks for daemons once a second
        report = json.loads(client.communicate(b"\n")[0])["runs"][0]
    (daemon,) = report["agents"][0]["daemons"]
    assert (daemon["name"], report["agents"][0]["gaps"]) == ("mfschunkserver", [])
    assert daemon["requests"] >= COUNT


def own_report(prefix, *words):
    output = fsprism("agent", "--duration=300ms", "--format=json", *words, prefix=prefix).stdout
    return json.loads(output)


def test_by_itself_it_reports_on_its_own_network_namespace(moosefs):
    loop = ["sh", "-c", f"while :; do stat {moosefs.other_mount}/missing; done 2>/dev/null"]
    with subprocess.Popen(loop) as load:
        report = own_report(moosefs.on("master1"))
        text = fsprism("agent", "--duration=300ms", prefix=moosefs.on("master1")).stdout
        load.kill()
    (daemon,) = report["daemons"]
    assert daemon["clients"][0]["name"] == "192.0.2.102" and daemon["stages_us"]["cpu"] > 0
    assert "mfsmaster" in text and "192.0.2.102" in text
    empty = own_report(moosefs.network.inside("wire", []))
    assert not empty["daemons"] and "no storage daemon" in empty["gaps"][0]["reason"]


def test_any_other_server_has_its_cpu_and_disk(moosefs, disk):
    writer = ["dd", "if=/dev/zero", f"of={disk}/file", "oflag=direct,dsync", "bs=4k"]
    with subprocess.Popen(writer) as server:
        report = own_report(moosefs.network.inside("wire", []), f"--pid={server.pid}")
        server.kill()
    (daemon,) = report["daemons"]
    assert daemon["name"] == "dd" and daemon["cpu_share"] > 0 and daemon["disk_share"] > 0
    assert "protocol" in report["gaps"][0]["reason"]


def test_wrong_use_names_the_cure(moosefs):
    inside = moosefs.network.inside("wire", [])
    assert "`ps`" in fsprism("agent", "--pid=4194303", "--duration=1s", status=2).stderr
    typed = subprocess.run([*inside, FSPRISM, "agent"], input=b"hello\n", capture_output=True)
    assert typed.returncode == 1 and b"--duration" in typed.stderr
    assert "at the most" in fsprism("trace", "/", *["--agent=true"] * 201, status=2).stderr
