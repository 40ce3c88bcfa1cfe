"""What a layer adds on a cluster: time, and requests that the servers have to answer."""

import tempfile
import time
from pathlib import Path
from statistics import median

from fslab import CephFS, Lab, MooseFS
from fslab.system import run

from .common import cpus_awake, print_table, run_ops
from .layers import NO_LAYER, mounted
from .speed import SMALL_FILE_PHASES

ROUND_TRIP_MS = 0.5
FILES = 150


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


def _sample(lab: Lab, layers: dict[str, str], rounds: int) -> dict[str, list[list[float]]]:
    """For each layer and round: the phases' times, then the requests."""
    samples: dict[str, list[list[float]]] = {name: [] for name in (NO_LAYER, *layers)}
    measure(lab, None, FILES)  # to warm it up
    for _ in range(rounds):
        for name, rows in samples.items():
            times, requests = measure(lab, layers.get(name), FILES)
            rows.append([*times.values(), requests])
    return samples


def compare_on_clusters(layers: dict[str, str], rounds: int) -> None:
    for kind in (MooseFS, CephFS):
        with kind() as lab, cpus_awake():
            lab.set_faults(network=ROUND_TRIP_MS)
            samples = _sample(lab, layers, rounds)
        medians = {name: list(map(median, zip(*s, strict=True))) for name, s in samples.items()}
        *times, requests = bare = medians.pop(NO_LAYER)
        rows = [[f"{NO_LAYER}, ms", *(f"{t * 1e3:.2f}" for t in times), f"{requests:.1f} a file"]]
        for name, own in medians.items():
            rows.append([name, *(f"{a / b:.2f}" for a, b in zip(own, bare, strict=True))])
        title = f"{kind.name} at a round trip of {ROUND_TRIP_MS} ms, as multiples of no layer"
        print_table(title, ["", *SMALL_FILE_PHASES, "metadata requests"], rows)
