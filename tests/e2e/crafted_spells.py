"""Recordings with more incidents, servers and hosts than a lab could stage."""

import json
import subprocess
import tempfile
from pathlib import Path

from crafted import HEADER

SECOND, MILLISECOND = 10**9, 10**6
PROBES = {name: {"attached": True} for name in ("syscalls", "sched", "fuse", "wire", "echo")}


def chunks(contents):
    """As crafted.chunk(), with one run of zstd for all."""
    with tempfile.TemporaryDirectory() as folder:
        names = [str(number) for number in range(len(contents))]
        for name, each in zip(names, contents, strict=True):
            Path(folder, name).write_text(json.dumps(each, separators=(",", ":")))
        subprocess.run(["zstd", "-q", *names], cwd=folder, check=True)
        frames = [Path(folder, f"{name}.zst").read_bytes() for name in names]
    return [len(frame).to_bytes(4, "little") + frame for frame in frames]


def histogram(count, value):
    shift = value.bit_length() - 7
    return {"sum": count * value, "max": value, "buckets": [64 * shift + (value >> shift), count]}


def run(started, host="node"):
    about = {"command": "trace", "path": "/mnt/shared", "filesystem": "cephfs", "remote": True}
    about |= {"probes": PROBES, "phases": [{"name": "all"}], "setup": {"host": host}}
    return {"run": about | {"started": started, "finished": True, "examined": True}}


def second(start, server, slow=False, name="reader"):
    """Of reads that all wait for one server."""
    count, latency = (10, 200 * MILLISECOND) if slow else (100, 2 * MILLISECOND)
    tally = {"count": count, "split": {"data": count * latency}}
    times = histogram(count, latency)
    requests = [{"type": "read", "role": "data", "count": count}]
    call = {"op": "read", "process": name, "path": f"/mnt/shared/{name}", "length": latency}
    profile = {
        "ops": [{"op": "read", "latency": times, "split": tally["split"], "requests": requests}],
        "servers": [{"address": server, "role": "data", "requests": requests, "service": times}],
        "intervals": [{"start": start * SECOND, **tally}],
        "processes": [{"name": name, **tally}],
        "slowest": [{**call, "start": start * SECOND, "split": {"data": latency}}] if slow else [],
        "end": (start + 1) * SECOND,
    }
    profile["servers"][0]["waited"] = count * latency
    return {"profile": profile}


def server(number):
    return f"198.51.100.{number}:6800"


def write_day(path, started, incidents=100, servers=200):
    """Bursts of work through 24 hours, each with a slow spell. The later ones are longer."""
    seconds = []
    for burst in range(incidents):
        begin = burst * 86400 // incidents
        seconds += [second(begin + i, server((6 * burst + i) % servers)) for i in range(6)]
        slow = range(begin + 6, begin + 8 + burst // 25)
        seconds += [second(start, server(burst), slow=True) for start in slow]
    path.write_bytes(HEADER + b"".join(chunks([run(started), *seconds, second(86399, server(0))])))


def write_hosts(folder, started, names, sufferer, server_name=None, process="reader"):
    """Half a minute of each host, in which one of them has a slow spell."""
    address = server_name or server(1)
    well, ill = (
        b"".join(chunks([second(i, address, slow and 20 <= i < 24, process) for i in range(30)]))
        for slow in (False, True)
    )
    paths = [folder / f"{number}.fsprism" for number in range(len(names))]
    heads = chunks([run(started, name) for name in names])
    for path, name, head in zip(paths, names, heads, strict=True):
        path.write_bytes(HEADER + head + (ill if name == sufferer else well))
    return paths
