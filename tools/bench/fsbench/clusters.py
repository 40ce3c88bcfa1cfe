"""What a layer adds on a cluster: time, and requests that the servers have to answer."""

import tempfile
import time
from pathlib import Path

from fslab import CephFS, Lab, MooseFS
from fslab.system import run

from .common import print_table, run_ops
from .layers import NO_LAYER, mounted
from .speed import SMALL_FILE_PHASES

ROUND_TRIP_MS = 0.5
FILES = 500


def measure(lab: Lab, template: str | None, files: int) -> tuple[dict[str, float], float]:
    """Seconds for each file by phase, and the requests for each file that the servers counted."""
    source = Path(tempfile.mkdtemp(dir=lab.mount))
    with (
        tempfile.TemporaryDirectory() as scratch,
        mounted(template, source, Path(scratch), lab) as mount,
    ):
        before = lab.metadata_requests()
        times = run_ops(mount.path, 1, dict.fromkeys(SMALL_FILE_PHASES, files))
        time.sleep(0.2)  # the last releases
        requests = lab.metadata_requests() - before
    run(["rm", "-r", source])
    return times, requests / files


def compare_on_clusters(layers: dict[str, str]) -> None:
    for kind in (MooseFS, CephFS):
        with kind() as lab:
            lab.set_faults(network=ROUND_TRIP_MS)
            measure(lab, None, FILES)  # to warm it up
            results = {name: measure(lab, layers.get(name), FILES) for name in (NO_LAYER, *layers)}
        bare_times, bare_requests = results.pop(NO_LAYER)
        rows = [
            [
                f"{NO_LAYER}, ms",
                *(f"{t * 1e3:.2f}" for t in bare_times.values()),
                f"{bare_requests:.1f} a file",
            ]
        ]
        for name, (times, requests) in results.items():
            ratios = [times[phase] / bare_times[phase] for phase in times]
            rows.append([name, *(f"{r:.2f}" for r in (*ratios, requests / bare_requests))])
        title = f"{kind.name} at a round trip of {ROUND_TRIP_MS} ms, as multiples of no layer"
        print_table(title, ["", *SMALL_FILE_PHASES, "metadata requests"], rows)
