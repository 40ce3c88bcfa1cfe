"""What the lab really did in a scenario, measured without fsprism and kept beside the capture.

Times are whole microseconds. A pair of numbers is the least and the most that can be true.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fslab.oracle import Interval, Oracle, Request, time_by_part

from .scenarios import Scenario

Json = dict[str, Any]
FUSE_DAEMON_THREADS = 10  # libfuse starts no more
# Writeback goes on during other calls, and an MDS takes seconds to answer a flush of capabilities.
AWAITED_BY = {"write": ["write", "read", "fsync", "close", "all"], "flush-caps": ["fsync"]}


class Call(NamedTuple):
    op: str
    start: int
    end: int
    result: int


@dataclass
class Observations:
    calls: list[Call] = field(default_factory=list)
    oracle: Oracle | None = None
    incident: Interval | None = None
    addresses: dict[str, str] = field(default_factory=dict)


def _us(nanoseconds: float) -> int:
    return round(nanoseconds / 1000)


def _totals(calls: list[Call]) -> Json:
    return {
        "count": len(calls),
        "errors": sum(call.result < 0 for call in calls),
        "bytes": sum(max(call.result, 0) for call in calls),
        "time": _us(sum(call.end - call.start for call in calls)),
    }


def _time_within(spell: Interval, calls: list[Call]) -> int:
    return _us(sum(max(min(c.end, spell.end) - max(c.start, spell.start), 0) for c in calls))


def _queues(scenario: Scenario) -> bool:
    return scenario.threads > FUSE_DAEMON_THREADS and scenario.vm_client != "kernel"


def _waits_on_the_wire(scenario: Scenario, op: str, calls: list[Call], oracle: Oracle) -> Json:
    awaited = [each for each in oracle.requests if op in AWAITED_BY.get(each.type, [op])]
    spans = oracle.on_our_clock(Interval(call.start, call.end) for call in calls)
    queueing = _queues(scenario)
    bounds = time_by_part(spans, awaited, queueing)
    # mfsmount answers an open first, and tells the master afterwards.
    surely = [each for each in awaited if (each.type, oracle.lab.name) != ("open", "moosefs")]
    sure_bounds = time_by_part(spans, surely, queueing)
    # mfsmount takes writes into its cache, and sends them while the next calls go on.
    need_not_wait = op in scenario.overlapping or (op, oracle.lab.name) == ("write", "moosefs")
    return {
        part: [
            0 if need_not_wait else _us(min(least, sure_bounds[part][0])),
            _us(max(most, sure_bounds[part][1])),
        ]
        for part, (least, most) in bounds.items()
    }


def _waits_for_faults(scenario: Scenario, roles: list[str], count: int) -> Json:
    """Each request takes at least the delays that were set. There is no upper bound."""
    least = Counter[str]()
    for part in [*roles, *["network"] * len(roles)]:
        least[part] += round(count * scenario.faults.get(part, 0) * 1000)
    return {part: [us, None] for part, us in least.items() if us}


def _server(requests: list[Request], work: Interval) -> Json:
    """fsprism starts before the work and after the oracle, so it may see a few requests more."""
    inside = (
        each for each in requests if work.start <= each.sent < (each.received or 0) <= work.end
    )
    certain = Counter(each.type for each in inside)
    possible = Counter(each.type for each in requests)
    own = sorted(each.answered - each.arrived for each in requests if each.answered)
    roles = {each.role for each in requests}
    return {
        "role": roles.pop() if len(roles) == 1 else "both",
        "requests": {kind: [certain[kind], possible[kind]] for kind in sorted(possible)},
        # Of a few requests of two kinds, the median may lie anywhere between the kinds.
        "median_service": [_us(own[len(own) * tenths // 10]) for tenths in (4, 6) if own],
    }


def _servers(oracle: Oracle, calls: list[Call]) -> Json:
    whole = Interval(min(call.start for call in calls), max(call.end for call in calls))
    (work,) = oracle.on_our_clock([whole])
    by_server = defaultdict(list)
    for request in oracle.requests:
        by_server[str(request.server)].append(request)
    return {address: _server(by_server[address], work) for address in sorted(by_server)}


def describe(scenario: Scenario, seen: Observations) -> Json:
    by_op = defaultdict(list)
    for call in seen.calls:
        by_op[call.op].append(call)
    ops = {op: _totals(calls) for op, calls in by_op.items()}
    ops |= {op: {"count": count, "errors": 0} for op, count in scenario.counts.items()}
    truth: Json = {
        "cluster": scenario.cluster.split(),
        "vm_client": scenario.vm_client or None,
        "command": scenario.command.split(),
        "threads": scenario.threads,
        "work": scenario.work,
        "faults": scenario.faults,
        "addresses": seen.addresses,
        "ops": ops,
        "waits": {
            op: _waits_for_faults(scenario, roles, ops[op]["count"])
            for op, roles in scenario.waits.items()
        },
    }
    if seen.oracle:
        # With several threads, a request that is out may be that of a call of another kind.
        groups = by_op if scenario.threads == 1 else {"all": seen.calls}
        truth["waits"] = {
            op: _waits_on_the_wire(scenario, op, of, seen.oracle) for op, of in groups.items()
        }
        if _queues(scenario):
            alone = replace(scenario, threads=1)
            truth["own_waits"] = {"all": _waits_on_the_wire(alone, "all", seen.calls, seen.oracle)}
        truth["servers"] = _servers(seen.oracle, seen.calls)
        truth["resent"] = seen.oracle.resent
    if seen.incident:
        action, *processes = what = scenario.incident.split()
        truth["incident"] = {"what": what, "calls_time": _time_within(seen.incident, seen.calls)}
        for op, calls in by_op.items() if action == "kill" else ():
            # Calls wait for a dead server with no request out, and then until they try again.
            if stalled := [call for call in calls if call.start < seen.incident.end < call.end]:
                role = processes[0].rstrip("01")
                truth["waits"][op][role] = [_time_within(seen.incident, stalled), None]
    return truth
