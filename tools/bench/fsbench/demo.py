"""The same slow create for two different reasons, side by side; and then an incident."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fslab import LabError, MooseFS
from fslab.lab import HOME
from fslab.processes import stopped
from fslab.system import REPOSITORY, run, wait_for

from .common import FSPRISM, Report, fsprism_in, print_table

CASES = {"5 ms on the network": {"network": 5}, "5 ms on the master": {"metadata": 5}}
FREEZE_SECONDS = 3
PARTS = ("layer", "client", "network", "metadata", "data", "unknown")


def describe_create(report: Report) -> list[str]:
    create = report["phases"][0]["ops"]["create"]
    mean = create["latency_us"]["mean"]
    shares = (create["split_us"][part] for part in PARTS)
    return [f"{mean / 1000:.1f} ms", *("?" if ns is None else f"{ns / mean:.0%}" for ns in shares)]


def show_incident(lab: MooseFS, scratch: Path) -> None:
    """fsprism is told nothing of the freeze."""
    print(
        f"\n== tar unpacks some source, and the master freezes for {FREEZE_SECONDS} s", flush=True
    )
    lab.set_faults()
    archive = scratch / "source.tar"
    run(["tar", "cf", archive, "-C", REPOSITORY, "bpf", "src", "tools"])
    words = ("trace", lab.mount, "--", "tar", "xf", archive, "-C", lab.mount)
    with subprocess.Popen(fsprism_in(lab, *words)) as trace:
        wait_for("tar to begin", lambda: (lab.mount / "bpf").exists() or trace.poll() is not None)
        with stopped(lab.pid("metadata0")):
            time.sleep(FREEZE_SECONDS)
    if trace.returncode:
        raise LabError("fsprism failed")


def main() -> None:
    columns = []
    with MooseFS(folder=HOME / "demo") as lab, tempfile.TemporaryDirectory() as scratch:
        recording = Path(scratch, "recording")
        for title, fault in CASES.items():
            print(f"\n== MooseFS with {title}", flush=True)
            lab.set_faults(**fault)
            words = ("bench", lab.mount, "--workload", "smallfile", "--record", recording)
            if subprocess.call(fsprism_in(lab, *words)):
                raise LabError("fsprism failed")
            report = json.loads(run([FSPRISM, "report", recording, "--format", "json"]))
            columns.append(describe_create(report["runs"][0]))
        rows = list(zip(("latency", *PARTS), *columns, strict=True))
        print_table("== One create, side by side", ["", *CASES], rows)
        show_incident(lab, Path(scratch))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except LabError as error:
        sys.exit(f"demo: {error}")
    except KeyboardInterrupt:
        sys.exit("demo: interrupted; the lab is gone")
