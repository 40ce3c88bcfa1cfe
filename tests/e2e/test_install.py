"""What `meson install` puts where, and the least capabilities that each command needs."""

import os
import platform
import shutil
import subprocess

import pytest

from fslab.system import BUILD, REPOSITORY
from support import NOBODY, fsprism, ops_of, report_of, share
from timing import timing


@pytest.fixture
def installed(folder):
    subprocess.run(
        ["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", folder],
        check=True,
    )
    return folder / "usr/local"


def test_an_installation_works_away_from_the_checkout(installed, source, point):
    wanted = """share/man/man1/fsprism-sweep.1 share/man/man5/fsprism-json.5
        share/fsprism/alerts.yml share/fsprism/dashboard.json
        share/fsprism/bpftrace/slow.bt share/doc/fsprism/jobs.md
        lib/systemd/system/fsprism.service
        lib/systemd/system/fsprism-trace@.service lib/*/fsprism/fsprism-mpi.so"""
    assert [name for name in wanted.split() if not any(installed.glob(name))] == []
    script = f"""
        cd /; mount --bind {installed} /usr/local; mount -t tmpfs none {REPOSITORY}
        for job in /usr/local/share/doc/fsprism/examples/*; do
            fsprism bench {source} --job $job --scale 0.01 --format html | grep -c '</html>'
        done
        /usr/local/sbin/mount.fuse.fsprism {source} {point} -n -o rw,cache=1
        findmnt -no FSTYPE {point} | sed s/fuseblk/fuse/; umount {point}
        . /usr/local/share/bash-completion/completions/fsprism
        offer() {{
            COMP_WORDS=(fsprism "$@") COMP_CWORD=$#; _fsprism fsprism; echo "${{COMPREPLY[@]}}"
        }}
        offer com; offer replay --cop; offer bench --format ht; offer bench --workload sour
    """
    output = subprocess.check_output(
        ["unshare", "--mount", "bash", "-ec", script],
        text=True,
        env={"PATH": "/usr/local/bin:/usr/bin"},
    )
    assert output.split() == [*"111", "fuse.fsprism", "compare", "--copies", "html", "source-tree"]


def test_the_probes_and_the_tables_of_system_calls_compile_for_arm64(folder):
    triple = subprocess.check_output(["cc", "-print-multiarch"], text=True).strip()
    headers = (
        "/usr/aarch64-linux-gnu/include"
        if platform.machine() != "aarch64"
        else f"/usr/include/{triple}"
    )
    common = [
        "clang",
        "-Wall",
        "-Werror",
        "-Isrc",
        "-Ibpf",
        f"-I{BUILD}/src",
        "-isystem",
        headers,
        "-c",
        "-o",
        folder / "o",
    ]
    for build in "-UBEFORE_5_17", "-DBEFORE_5_17":
        words = [
            "-target",
            "bpf",
            "-mcpu=v3",
            "-O2",
            "-g",
            "-DTARGET_aarch64",
            build,
            "bpf/probes.bpf.c",
        ]
        subprocess.run([*common, *words], cwd=REPOSITORY, check=True)
    for name in ("syscall_table", "arguments"):
        subprocess.run(
            [*common, "-target", "aarch64-linux-gnu", "-D_GNU_SOURCE", f"src/probe/{name}.c"],
            cwd=REPOSITORY,
            check=True,
        )
    assert (folder / "o").read_bytes()[18] == 183  # EM_AARCH64


@pytest.fixture
def holding(user):
    """The start of a command line that runs fsprism as nobody, with just these capabilities."""

    def prefix(names):
        wanted = ",".join(f"+{name}" for name in names.split())
        return [
            word.replace(
                "--clear-groups", f"--clear-groups --inh-caps={wanted} --ambient-caps={wanted}"
            )
            for word in user
        ]

    return prefix


LOCAL = "bpf perfmon"
CLUSTER = f"{LOCAL} sys_admin sys_ptrace dac_read_search net_admin net_raw"


@pytest.mark.parametrize("command", ["bench", "trace", "replay"])
def test_the_split_on_a_host_folder_needs_two_capabilities(source, folder, holding, command):
    shutil.copy(REPOSITORY / "tests/recordings/version-1-events.fsprism", folder / "r")
    words = {
        "bench": (source, "--via", "direct", "--phases", "create", "--files", "5"),
        "replay": (folder / "r", source),
        "trace": (source, "--duration", "0.1"),
    }[command]
    assert report_of(command, *words, prefix=holding(LOCAL))["probes"]["missing"] == []


def test_the_split_on_a_cluster(labs, holding):
    lab = labs.get("moosefs")
    lab.set_faults(network=5)
    inside = lab.network.inside("wire", [])
    words = ("bench", lab.mount, "--via", "direct", "--phases", "stat", "--files", "8")
    report = report_of(*words, prefix=[*inside, *holding(CLUSTER)])
    assert report["probes"]["missing"] == []
    with timing():
        assert share(ops_of(report, "stat")["stat"], "network") > 0.5
    assert (
        report_of("trace", lab.mount, "--duration", "0.1", prefix=[*inside, *holding(CLUSTER)])[
            "probes"
        ]["missing"]
        == []
    )
    unit = (REPOSITORY / "contrib/fsprism-trace@.service.in").read_text()
    assert set(unit.partition("BoundingSet=")[2].split("\n")[0].split()) == {
        f"CAP_{name.upper()}" for name in CLUSTER.split()
    }


@pytest.mark.parametrize("command", ["bench", "run"])
def test_the_layer_with_passthrough_needs_one_more(source, holding, command):
    os.chown(source, NOBODY, NOBODY)
    words = (
        ("--phases", "create", "--files", "5")
        if command == "bench"
        else ("--", "touch", source / "f")
    )
    words = ("--details", "--output", "-", *words)
    text = " ".join(
        fsprism(command, source, *words, prefix=holding(f"{LOCAL} sys_admin")).stdout.split()
    )
    assert "with kernel passthrough" in text and "Warning" not in text
