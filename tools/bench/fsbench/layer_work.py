"""What each small-file operation costs a layer, in counts that do not depend on the machine."""

import os
import re
import time
from collections import Counter
from pathlib import Path

from .common import print_table, run_ops, scratch_folder
from .layers import mounted
from .speed import SMALL_FILE_PHASES
from .tracers import bpftrace_program

THREADS = 16
FILES = 200
IDENTITY_CALLS = ("setfsuid", "setfsgid", "setgroups", "capset", "setreuid", "setresuid")
COUNTS = ("FUSE requests", "system calls", "context switches", "identity switches")


def _program(device: int, daemon: int) -> str:
    """Requests on this mount, the daemon's system calls, and its and the callers' switches."""
    connection = os.major(device) << 20 | os.minor(device)
    identity = ", ".join(f"tracepoint:syscalls:sys_enter_{call}" for call in IDENTITY_CALLS)
    return f"""
        tracepoint:fuse:fuse_request_send /args->connection == {connection}/ {{ @n[0] = count(); }}
        tracepoint:raw_syscalls:sys_enter /pid == {daemon}/ {{ @n[1] = count(); }}
        tracepoint:sched:sched_switch /pid == {daemon} || comm == "bench-ops"/
            {{ @n[2] = count(); }}
        {identity} /pid == {daemon}/ {{ @n[3] = count(); }}
    """


def _counts(folder: Path, daemon: int, phase: str) -> list[float]:
    with bpftrace_program(_program(folder.stat().st_dev, daemon)) as lines:
        run_ops(folder, THREADS, {phase: FILES})
        time.sleep(0.1)  # the last releases
    found = Counter({int(k): int(n) for k, n in re.findall(r"@n\[(\d)\]: (\d+)", "\n".join(lines))})
    return [found[index] / THREADS / FILES for index in range(len(COUNTS))]


def print_layer_work(layers: dict[str, str], parent: Path) -> None:
    rows = []
    for name, template in layers.items():
        with scratch_folder(parent) as scratch:
            (source := scratch / "source").mkdir()
            with mounted(template, source, scratch) as mount:
                assert mount.pid
                phases = [_counts(mount.path, mount.pid, phase) for phase in SMALL_FILE_PHASES]
        rows += [
            [f"{name}: {count}", *(f"{phase[index]:.1f}" for phase in phases)]
            for index, count in enumerate(COUNTS)
        ]
    print_table(f"For each file, with {THREADS} callers", ["", *SMALL_FILE_PHASES], rows)
