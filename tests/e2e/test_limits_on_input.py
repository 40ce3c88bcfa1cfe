"""Input beyond a stated limit is refused within a second of CPU time and 200 MB."""

import subprocess

import pytest

from support import fsprism

HEADER = b"fsprism\n\1\0\0\0"


def chunk_of_zeros(size):
    frame = subprocess.check_output(
        f"head -c {size} /dev/zero | zstd -1 --stream-size={size}", shell=True
    )
    return HEADER + len(frame).to_bytes(4, "little") + frame


INPUTS = {
    "large.fio": (lambda: b";" * (64 << 20), "over 1 MiB"),
    "deep.fio": (lambda: b"[a]\ninclude deep.fio\n", "includes go over 8 deep"),
    "threads.fio": (lambda: b"[global]\nsize=4k\nnumjobs=4000\n[a]\n[b]\n", "keep to 4096"),
    "jobs.fio": (lambda: b"[global]\nsize=4k\nstonewall\n" + b"[a]\n" * 16000, "split"),
    "nested.yaml": (lambda: b"a: " + b"[" * 900_000, "nested.yaml"),
    "aliases.yaml": (
        lambda: b"a0: &a0 {b: 1}\n"
        + b"".join(
            b"a%d: &a%d {x: *a%d, y: *a%d, z: *a%d}\n" % (i + 1, i + 1, i, i, i) for i in range(30)
        ),
        "aliases.yaml",
    ),
    "long-chunk.fsprism": (lambda: HEADER + b"\xff\xff\xff\x7f" + bytes(100), "damaged"),
    "swelling.fsprism": (lambda: chunk_of_zeros(300 << 20), "damaged"),
}


@pytest.mark.parametrize("name", INPUTS)
def test_it_is_refused_quickly(source, folder, name):
    contents, message = INPUTS[name]
    (folder / name).write_bytes(contents())
    words = ("report",) if name.endswith("fsprism") else ("bench", source, "--job")
    measure = ["/usr/bin/time", "-q", "-f", "%U %S %M", "-o", folder / "cost"]
    assert message in fsprism(*words, folder / name, prefix=measure, status=2).stderr
    user, system, kilobytes = map(float, (folder / "cost").read_text().split())
    assert user + system < 1 and kilobytes * 1024 < 200e6
