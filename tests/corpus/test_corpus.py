"""Divides each capture again, and holds the report to what the lab really did.

It needs no root, lab or network. NAME.json has the truth about NAME.fsprism, and fscorpus/truth.py
says how that was measured. No figure here comes from an earlier report.
"""

import json
import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from fsbench.common import FSPRISM
from fscorpus.scenarios import SCENARIOS
from fslab.system import REPOSITORY

CORPUS = Path(os.environ.get("FSPRISM_CORPUS", Path(__file__).parent))
MOST_BYTES = 10_000_000
REMOTE = ("network", "metadata", "data")

# A part may miss its true time by this share of the calls' time, and by this much for each call.
# The latter is about a round trip of the healthy lab, which the split divides only roughly.
TOLERANCE = 0.05
BLUR_US = 250
# The share of a run that may be left unknown: on a steady path, and on any other.
WITHHELD, WITHHELD_UNSTEADY = 0.1, 0.35
# Emulation puts milliseconds between the guest's probes and the wire.
BLUR_IN_VM_US = 5_000
# A kind of call that takes less of a run has too few, too short calls for its times to be judged.
LEAST_SHARE = 0.02


def resplit(name, *words):
    command = [FSPRISM, "report", CORPUS / f"{name}.fsprism", "--resplit", *words]
    done = subprocess.run(command, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


@cache
def output_of(name, *words):
    return resplit(name, "--format", "json", *words)


@dataclass
class Case:
    name: str

    def __post_init__(self):
        self.truth = json.loads((CORPUS / f"{self.name}.json").read_text())
        self.faults, self.command = self.truth["faults"], self.truth["command"]
        self.incident = self.truth.get("incident", {"what": [""]})["what"]
        self.blur_us = BLUR_IN_VM_US if self.truth["vm_client"] else BLUR_US

    def run(self, *words):
        return json.loads(output_of(self.name, *words))["runs"][0]

    @property
    def ops(self):
        (phase,) = self.run()["phases"]
        return phase["ops"]

    @property
    def findings(self):
        return {finding["id"]: finding for finding in self.run()["findings"]}

    def count(self, kind="all"):
        return sum(op["count"] for name, op in self.truth["ops"].items() if kind in (name, "all"))

    def spent(self, kind="all", within="split_us"):
        """Microseconds in each part, as reported for all calls of a kind."""
        totals = Counter()
        for name, op in self.ops.items():
            if kind in ("close" if name == "other" else name, "all"):  # see the test of NFS 4
                parts = (op[within] or {}).items()
                totals.update({part: (us or 0) * op["count"] for part, us in parts})
        return totals

    def matters(self, kind):
        return self.spent(kind).total() >= LEAST_SHARE * self.spent().total()

    def true_share(self, part):
        """At least, and at most."""
        whole = self.spent().total()
        bounds = [waits.get(part, [0, None]) for waits in self.truth["waits"].values()]
        most = sum(whole if most is None else most for _, most in bounds)
        return sum(least for least, _ in bounds) / whole, most / whole

    @property
    def preempts_probes(self):
        """Linux 7 then skips them for other tasks, and any such system call counts as lost."""
        return self.name.endswith("-latest")

    @property
    def is_secure(self):
        return "secure" in self.truth["cluster"]

    @property
    def has_requests(self):
        """Whether both the oracle and fsprism could read them."""
        return "servers" in self.truth and "wire" not in self.command

    @property
    def loses_packets(self):
        return any(name.startswith(("loss", "lose-")) for name in [*self.faults, *self.incident])


CASES = [Case(scenario.name) for scenario in SCENARIOS]


def each_case(applies=lambda case: True):
    cases = list(filter(applies, CASES))
    assert cases
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def named(*names):
    return each_case(lambda case: case.name in names)


def test_the_corpus_is_small_and_has_just_the_scenarios():
    files = [*CORPUS.glob("*.fsprism"), *CORPUS.glob("*.json")]
    assert Counter(path.stem for path in files) == {case.name: 2 for case in CASES}
    assert sum(path.stat().st_size for path in CORPUS.rglob("*.*")) < MOST_BYTES


@each_case()
def test_two_resplits_give_the_same_bytes(case):
    assert resplit(case.name, "--format", "json") == output_of(case.name)


@each_case()
def test_it_knows_what_it_measured(case):
    run, cluster = case.run(), case.truth["cluster"][0]
    filesystem = "virtiofs" if case.truth["vm_client"] == "virtiofs" else cluster
    assert run["target"]["filesystem"] == {"disk": "ext4"}.get(filesystem, filesystem)
    layered = case.command[0] != "trace" and "direct" not in case.command
    assert run["via"] == ("layer" if layered else "direct")
    assert (case.spent()["layer"] > 0) == layered
    assert (run["incomplete"], run["waiting"]) == (None, [])
    assert run["probes"]["lost_events"] == 0 or case.preempts_probes


@each_case()
def test_calls_errors_and_bytes_are_counted_exactly(case):
    ops, true_ops = case.ops, case.truth["ops"]
    if case.command[0] != "bench":  # which also opens and closes its files
        assert ops.keys() - ({"other"} if "nfs4" in case.name else set()) == true_ops.keys()
    for name, true in true_ops.items():
        counted = {key: true[key] for key in true.keys() - {"time"}}
        assert {key: ops[name][key] for key in counted} == counted, name


@pytest.mark.xfail(strict=True, reason="Linux 6.1 sends CLOSE after the system call has ended")
@named("vm-nfs4-kernel")
def test_the_wait_for_nfs_4_to_close_a_file_is_listed_as_close(case):
    assert "other" not in case.ops


@each_case(lambda case: case.command[0] != "bench")
def test_latencies_are_those_that_the_workload_saw(case):
    """Its own clock readings surround each call, so it sees a little more."""
    for name, true in case.truth["ops"].items():
        slack = TOLERANCE * true["time"] + case.blur_us * true["count"]
        assert case.spent(name).total() <= true["time"] + 1, name
        if true["time"] >= LEAST_SHARE * case.spent().total():
            assert case.spent(name).total() >= true["time"] - slack, name


@each_case()
def test_parts_add_up(case):
    for op in case.ops.values():
        split = {part: us or 0 for part, us in op["split_us"].items()}
        assert sum(split.values()) == pytest.approx(op["latency_us"]["mean"], abs=1e-3)
        for part in ("client", "network", "unknown"):
            causes = (us or 0 for us in (op[f"{part}_us"] or {}).values())
            assert sum(causes) == pytest.approx(split[part], abs=1e-3)


def true_waits(case, kind):
    """The truth's bounds, in the parts that the user asked for."""
    waits = dict(case.truth["waits"][kind])
    for part, (least, _) in case.truth.get("own_waits", {}).get(kind, {}).items():
        waits[part] = [least, waits[part][1]]  # the other calls may or may not have queued
    if "--server" in case.command:  # it names the MDS a data server, wrongly on purpose
        waits["data"] = waits.pop("metadata")
    return waits


@each_case(lambda case: case.truth["waits"])
def test_each_part_gets_its_true_time(case):
    """Time that is withheld as unknown excuses a part that got too little, but not too much."""
    for kind in filter(case.matters, case.truth["waits"]):
        spent = case.spent(kind)
        slack = TOLERANCE * spent.total() + case.blur_us * case.count(kind)
        waits = true_waits(case, kind)
        for part, (_, most) in waits.items():
            assert most is None or spent[part] <= most + slack, (kind, part, most, spent)
        shortfall = sum(max(least - spent[part], 0) for part, (least, _) in waits.items())
        assert shortfall <= spent["unknown"] + slack, (kind, waits, spent)
        assert spent["disk"] == 0


@each_case(lambda case: case.incident[0].startswith("network="))
def test_the_server_gets_nothing_of_a_jump_of_the_round_trip(case):
    for kind in filter(case.matters, case.truth["waits"]):
        _, most = case.truth["waits"][kind]["metadata"]
        assert case.spent(kind)["metadata"] <= most + case.blur_us * case.count(kind)


# Without echoes or packets, the split must not guess how a wait divides.
@each_case(lambda case: not {"--no-ping", "wire"} & {*case.command})
def test_little_time_is_withheld(case):
    unsteady = case.loses_packets or "megabits" in case.faults or "=" in case.incident[0]
    spent = case.spent()
    assert spent["unknown"] <= (WITHHELD_UNSTEADY if unsteady else WITHHELD) * spent.total()


@each_case(lambda case: "own_waits" in case.truth)
def test_calls_that_queue_for_the_daemon_wait_for_what_it_waits_for(case):
    spent = case.spent()
    assert spent["network"] >= 0.8 * spent.total()


@each_case(lambda case: case.truth["waits"] and "servers" not in case.truth)
def test_where_packets_cannot_tell_the_delayed_parts_get_the_time(case):
    for kind in case.truth["waits"]:
        spent = case.spent(kind)
        assert sum(spent[part] for part in true_waits(case, kind)) >= 0.85 * spent.total(), spent


@each_case(lambda case: {"client", "throttle-mnt"} & case.faults.keys())
def test_a_slow_client_is_the_clients_time(case):
    spent = case.spent()
    assert spent["client"] >= 0.8 * spent.total()
    assert spent["client"] >= 1000 * case.faults.get("client", 0) * case.ops["close"]["count"]


@each_case(lambda case: "megabits" in case.faults)
def test_a_narrow_link_is_transfer_time(case):
    moved = sum(op["bytes"] for op in case.truth["ops"].values())
    on_the_link_us = 8 * moved / case.faults["megabits"]
    assert case.spent()["network"] == pytest.approx(on_the_link_us, rel=0.15)
    assert case.spent(within="network_us").most_common(1)[0][0] == "transfer"


@each_case(lambda case: case.loses_packets)
def test_a_lost_packet_is_retransmission_time(case):
    assert case.truth["resent"] >= 3
    assert sum(server["retransmissions"] for server in case.run()["servers"]) >= 3
    network = case.spent(within="network_us")
    assert network["retransmission"] >= 0.9 * network.total()


@each_case(lambda case: case.incident[0] in ("stop", "kill", "loss=100"))
def test_an_outage_goes_to_whoever_was_away(case):
    part = case.incident[1][:-1] if case.incident[1:] else "network"
    stalled_us = case.truth["incident"]["calls_time"]
    slowest = case.run()["slowest"][0]
    assert stalled_us > 1_500_000
    assert case.spent()[part] >= (1 - TOLERANCE) * stalled_us
    assert slowest["split_us"][part] >= (1 - TOLERANCE) * slowest["latency_us"]


@named("moosefs-late-delay")
def test_a_delay_that_starts_late_shows_in_its_intervals(case):
    busy = [each for each in case.run()["intervals"] if each["count"]]
    shares = [each["split_us"]["network"] / each["mean_us"] for each in busy]
    assert shares[0] < 0.4 and shares[-1] > 0.7


@each_case(lambda case: case.truth["cluster"] == ["disk"])
def test_a_local_disk_is_waited_for_only_by_calls_that_reach_it(case):
    assert case.run()["servers"] == []
    assert not any(case.spent()[part] for part in REMOTE)
    assert case.spent()["unknown"] <= TOLERANCE * case.spent().total()
    for name, op in case.ops.items():
        direct = name == "read" or (name == "write" and "fsync" not in case.ops)
        if direct or name == "fsync":
            assert op["local_share"] < 0.1 and op["split_us"]["disk"] > 0, name
        elif name in ("open", "close", "chmod"):
            assert op["split_us"]["disk"] == 0, name


def reported_servers(case):
    """But for Ceph's monitor, whose ports the oracle does not watch."""
    servers = (server for server in case.run()["servers"] if server["requests"])
    return {s["address"]: s for s in servers if not s["address"].endswith((":3300", ":6789"))}


@each_case(lambda case: case.has_requests)
def test_each_server_has_its_role_and_its_requests(case):
    servers, true_servers = reported_servers(case), case.truth["servers"]
    assert servers.keys() <= true_servers.keys()
    for address, true in true_servers.items():
        counts = Counter(servers[address]["requests_by_type"] if address in servers else {})
        del counts["session"]  # the frames that open a connection to Ceph
        for kind in counts.keys() | true["requests"].keys():
            least, most = true["requests"].get(kind, [0, 0])
            assert least <= counts[kind] <= most, (address, kind)
        if address in servers:
            one_for_all = case.truth["cluster"][0] == "nfs"
            assert servers[address]["role"] == ("both" if one_for_all else true["role"])


@each_case(lambda case: case.has_requests and {"metadata", "data", "data1"} & {*case.faults})
def test_a_slow_servers_own_time_is_right_or_not_stated(case):
    may_withhold = "megabits" in case.faults or "--no-ping" in case.command
    for address, server in reported_servers(case).items():
        stated = server["service_us"]
        if server["requests"] < 10:
            continue
        least, most = case.truth["servers"][address]["median_service"]
        if not stated and (may_withhold or most < 1000):  # a healthy server is that quick
            continue
        if "megabits" in case.faults:
            # Even at its own end, a chunkserver seems slow while it waits for each later block.
            least, most = (min(us, 1500 * case.faults["data"]) for us in (least, most))
        slack = max((0.3 if may_withhold else 0.1) * most, case.blur_us)
        assert least - slack <= stated["p50"] <= most + slack, address


@each_case(lambda case: case.has_requests)
def test_the_slowest_calls_name_requests_that_were_made(case):
    for call in case.run()["slowest"]:
        for request in call["requests"]:
            if request["type"] not in ("connect", "session", "grant", "commit"):
                assert request["type"] in case.truth["servers"][request["server"]]["requests"]
            assert sum(us or 0 for us in request["split_us"].values()) <= call["latency_us"] + 1e-3


@named("moosefs-all-delays", "cephfs-all-delays")
def test_a_call_has_the_requests_that_its_client_makes(case):
    create, delete = (case.ops[name]["requests_by_type"] for name in ("create", "delete"))
    lookup = {"lookup": 1} if case.truth["cluster"] == ["moosefs"] else {}
    assert (create, delete) == (lookup | {"create": 1}, lookup | {"unlink": 1})


@each_case(lambda case: "forwarded" in case.name)
def test_a_forwarded_request_counts_at_both_servers(case):
    lookups = [
        each["requests_by_type"].get("lookup", 0) for each in reported_servers(case).values()
    ]
    assert len(lookups) == 2 and min(lookups) >= 8
    assert case.spent("mkdir")["unknown"] <= 0.01 * case.spent("mkdir").total()


@each_case(lambda case: "async" in case.name)
def test_an_asynchronous_create_waits_for_nothing(case):
    create = case.ops["create"]
    assert round(create["requests_by_type"]["create"] * create["count"]) == 1
    assert create["latency_us"]["p50"] < case.blur_us


@named("vm-cephfs-crowd-latest", "vm-nfs4-crowd-6.12")
def test_with_the_kernel_clients_tracepoints_no_request_is_guessed(case):
    assert [name for name, op in case.ops.items() if op["estimated_share"]] == []


def expected_findings(case):
    """Those that must be raised, and those that may be. Any other is false."""
    faults, vm_client = case.faults, case.truth["vm_client"]
    no_echoes = "--no-ping" in case.command or faults.get("echoes") == 0
    no_fuse_probe = "fuse" in case.command
    delayed = "network" in faults or case.incident[0].startswith("network=")
    least_network, most_network = case.true_share("network") if delayed else (0, 0)
    action, *victims = case.incident
    kills_data = action == "kill" and victims[0].startswith("data")
    # The lab's own machine held a server or the relay up for over a second in a few captures.
    had_hiccup = case.run()["slowest"][0]["latency_us"] > 1e6 and not action
    must = {
        "server-stalled": action in ("stop", "kill") and not kills_data,
        "cluster-blocked": kills_data,
        "slow-server": "data1" in faults,
        "link-limit": "megabits" in faults,
        "packet-loss": case.loses_packets,
        "client-cpu-bound": "throttle-mnt" in faults,
        "round-trips-dominate": least_network > 0.5 + TOLERANCE,
        "network-or-server": "--no-ping" in case.command and "estimated" not in case.findings,
        "probes-missing": no_echoes or no_fuse_probe or "wire" in case.command,
        "estimated": case.is_secure or no_fuse_probe or case.incident[0] == "kill",
        "direct-io-cached": case.name == "moosefs-cached-io",
        "cost-deferred": case.name == "moosefs-full-link",
    }
    may = {
        "server-stalled": had_hiccup,
        "network-jitter": had_hiccup,
        "packet-loss": "megabits" in faults and case.truth["resent"] >= 3,  # its queue overflows
        "network-or-server": "megabits" in faults or case.loses_packets or "network=" in action,
        "round-trips-dominate": most_network > 0.5 - TOLERANCE,
        "probes-missing": vm_client,
        "lost-events": case.preempts_probes,
        "estimated": vm_client
        or no_echoes
        or case.loses_packets
        or "--engine" in case.truth["work"],
        "direct-io-cached": case.truth["cluster"][0] == "moosefs",
        "cost-deferred": {"write", "close"} <= case.truth["ops"].keys(),
    }
    return ({name for name, holds in each.items() if holds} for each in (must, may))


@each_case()
def test_the_fault_is_found_and_nothing_else(case):
    must, may = expected_findings(case)
    assert must <= case.findings.keys() <= must | may


@each_case(lambda case: "data1" in case.faults)
def test_the_slow_server_is_named(case):
    (text,) = (each["text"] for each in case.run()["findings"] if each["id"] == "slow-server")
    assert case.truth["addresses"]["data1"] in text


@each_case(lambda case: case.is_secure and "--server" not in case.command)
def test_unreadable_traffic_comes_with_advice(case):
    assert "--server" in case.findings["estimated"]["advice"]


@each_case(lambda case: "--no-ping" in case.command)
def test_without_echoes_a_wait_is_not_divided_by_guess(case):
    """A prompt ACK, which a server's kernel sends now and then, may stand in for an echo."""
    for op in (case.ops[name] for name in ("mkdir", "stat", "rmdir")):
        assert op["estimated_share"] + op["split_us"]["unknown"] / op["latency_us"]["mean"] > 0.8
        if not op["estimated_share"]:
            assert op["split_us"]["network"] is op["split_us"]["metadata"] is None
    if "estimated" not in case.findings:
        assert "--no-ping" in case.findings["network-or-server"]["advice"]


@each_case(lambda case: "network" in case.faults and not case.truth["vm_client"])
def test_the_round_trip_is_the_one_that_was_set(case):
    busiest = max(case.run()["servers"], key=lambda server: server["bytes_sent"])
    assert 0.99 < busiest["round_trip_us"]["p50"] / (1000 * case.faults["network"]) < 1.3


@each_case()
def test_stretches_tile_each_slow_call_and_add_up_to_its_split(case):
    explained = case.run("--explain")
    assert explained["phases"] == case.run()["phases"] and explained["slowest"]
    for call in explained["slowest"]:
        now, parts = 0, Counter()
        for stretch in call["stretches"]:
            assert stretch["start_us"] == pytest.approx(now, abs=1e-3)
            assert stretch["duration_us"] > 0
            now += stretch["duration_us"]
            parts[stretch["part"]] += stretch["duration_us"]
        assert now == pytest.approx(call["latency_us"], abs=1e-3)
        assert parts == pytest.approx({p: us for p, us in call["split_us"].items() if us}, abs=1e-3)


def test_the_slowest_calls_use_most_rules():
    rules = set(re.findall(r'\] =\s+\{"([a-z-]+)"', (REPOSITORY / "src/split/rules.c").read_text()))
    calls = [call for case in CASES for call in case.run("--explain")["slowest"]]
    used = {stretch["rule"] for call in calls for stretch in call["stretches"]}
    assert used <= rules
    assert len(used) > len(rules) / 2, rules - used
