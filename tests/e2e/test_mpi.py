"""Many clients, through real MPI. Each has a network namespace and a mount of its own."""

import json
import os
import shlex
import shutil
import signal
import subprocess

import pytest

from fsbench.common import FSPRISM
from fslab.hosts import Hosts
from fslab.slurm import Slurm
from fslab.system import REPOSITORY, run, wait_for
from support import assert_parts_add_up, findings_of, fsprism, ops_of, report_of, share
from timing import timing


@pytest.fixture
def hosts(labs):
    return Hosts(labs.get("moosefs"), 3)


def leftovers(hosts):
    """Through a mount that has cached nothing of them."""
    return [name for name in os.listdir(hosts.lab.mount) if name.startswith("fsprism-")]


@pytest.mark.long
def test_thirty_ranks_on_a_source_tree(hosts):
    hosts.lab.set_faults(network=1)
    report = report_of(
        "bench",
        hosts.lab.mount,
        "--workload",
        "source-tree",
        "--files",
        "20",
        prefix=hosts.launcher(30, 10),
    )
    assert [(each["name"], each["ranks"]) for each in report["clients"]] == [
        (place, 10) for place in hosts.places
    ]
    phases = {phase["name"]: phase for phase in report["phases"]}
    assert (phases["create"]["files"], phases["create"]["threads"]) == (600, 30)
    assert phases["read"]["cached_share"] < 0.1
    create = ops_of(report, "create")["create"]
    assert create["count"] == 600
    assert create["requests_by_type"]["create"] == pytest.approx(1, abs=0.05)
    with timing():
        assert share(create, "unknown") < 0.1
        assert "slow-client" not in findings_of(report)
    assert_parts_add_up(report)
    assert not leftovers(hosts)


def test_the_client_with_a_slow_link_is_named(hosts):
    hosts.lab.network.limit(10, ("client1",))
    try:
        words = ("--phases", "seq-read", "--file-size", "2m", "--block-size", "128k")
        report = report_of("bench", hosts.lab.mount, *words, prefix=hosts.launcher(3))
    finally:
        hosts.lab.network.limit(0, ("client1",))
    finding = findings_of(report).get("slow-client", {"text": ""})["text"]
    with timing():
        assert finding.startswith("Client client1 takes")
        assert finding.endswith("of the difference is time spent on the network.")
        assert [each["last_in_phases"] for each in report["clients"]] == [0, 1, 0]
        assert report["phases"][0]["first_finisher"]["iops"] > 3 * report["phases"][0]["iops"]


def test_the_stonewall_stops_all_ranks(hosts, folder):
    (folder / "job.yaml").write_text("operation: read\nthreads: 1\nfiles: 100\nfinish: n")
    hosts.lab.network.limit(10, ("client2",))
    try:
        report = report_of(
            "bench", hosts.lab.mount, "--job", folder / "job.yaml", prefix=hosts.launcher(3)
        )
    finally:
        hosts.lab.network.limit(0, ("client2",))
    files = [each["phases"][0]["files"] for each in report["clients"]]
    assert max(files) == 100
    with timing():  # how far the slow client gets depends on how quick the others are
        assert 0 < files[2] < 50


def rank_on(lab, place):
    """The oldest fsprism in that network namespace of the lab's."""
    beside_the_client = ["--ns", str(lab.pid(place)), "--nslist", "net"]
    return int(subprocess.check_output(["pgrep", "--oldest", "-x", *beside_the_client, "fsprism"]))


@pytest.mark.alone  # the rank has to be killed within the two seconds of its second phase
def test_a_rank_that_dies_leaves_what_was_finished(hosts, folder):
    words = (
        "bench",
        hosts.lab.mount,
        "--phases",
        "seq-write,rand-write",
        "--file-size",
        "64k",
        "--duration",
        "2",
        "--record",
        folder / "r",
    )
    with subprocess.Popen(
        [*hosts.launcher(3), FSPRISM, *words],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as mpirun:
        wait_for(
            "the first phase", lambda: (folder / "r").exists() and (folder / "r").stat().st_size
        )
        os.kill(rank_on(hosts.lab, "client2"), signal.SIGKILL)
        output = mpirun.communicate()[0]
    report = report_of("report", folder / "r")
    for name in leftovers(hosts):
        shutil.rmtree(hosts.lab.mount / name)
    assert mpirun.returncode and "signal 9" in output
    assert [phase["name"] for phase in report["phases"]] == ["seq-write"] and report["incomplete"]
    assert ops_of(report, "seq-write")["create"]["count"] == 3


def test_the_ranks_on_a_mount_share_one_layer(hosts):
    hosts.lab.set_faults(metadata=2)
    words = ("--via", "layer", "--phases", "create,read", "--files", "10")
    report = report_of("bench", hosts.lab.mount, *words, prefix=hosts.launcher(6, 2))
    create = ops_of(report, "create")["create"]
    assert (report["via"], report["probes"]["missing"], create["count"]) == ("layer", [], 60)
    assert (create["requests_by_type"]["create"], ops_of(report, "read")["read"]["count"]) == (
        1,
        60,
    )
    with timing():
        assert 0 < share(create, "layer") < 0.3 and share(create, "metadata") > 0.5
    assert not leftovers(hosts)


def test_kept_files_serve_the_next_run(hosts):
    words = ("bench", hosts.lab.mount, "--keep", "--phases", "read", "--files", "4")
    kept = hosts.lab.mount / "fsprism-kept"

    def files():
        found = (path for path in kept.glob("r*/**/*") if path.is_file() and path.name[0] != ".")
        return {path: path.stat().st_ino for path in found}

    try:
        report_of(*words, prefix=hosts.launcher(2))
        before = files()
        report = report_of(*words, prefix=hosts.launcher(3))
        assert (len(before), len(files())) == (8, 12) and before.items() <= files().items()
        assert ops_of(report, "read")["read"]["count"] == 12
        (kept / "r001/.fsprism-inventory").unlink()  # as a rank that is killed leaves it
        assert "r001 is in use" in fsprism(*words, prefix=hosts.launcher(3), status=2).stderr
        assert not (kept / "r001/.fsprism-inventory").exists()
    finally:
        shutil.rmtree(kept)


def test_the_operations_of_all_ranks_are_recorded(hosts, folder):
    words = ("--phases", "create,delete", "--files", "10", "--events", "--record", folder / "r")
    fsprism("bench", hosts.lab.mount, *words, prefix=hosts.launcher(4, 2))
    events = json.loads(fsprism("report", folder / "r", "--format", "perfetto").stdout)[
        "traceEvents"
    ]
    deletes = [each for each in events if (each.get("cat"), each["name"]) == ("calls", "delete")]
    assert (len(deletes), len({each["tid"] for each in deletes})) == (40, 4)
    assert not report_of("report", folder / "r")["incomplete"]
    assert [path.name for path in folder.iterdir()] == ["r"]


def test_each_checkpoint_takes_the_place_of_a_whole_one(hosts, folder):
    log, recording = folder / "log", folder / "r"
    fsprism(
        "bench",
        folder,
        "--via",
        "direct",
        "--phases",
        "stat",
        "--files",
        "1",
        "--record",
        recording,
    )
    words = (
        "bench",
        hosts.lab.mount,
        "--phases",
        "create,stat",
        "--files",
        "2",
        "--record",
        recording,
    )
    strace = ("strace", "-qqyAo", log, "-etrace=ftruncate,write,rename,renameat", "-esignal=none")
    fsprism(*words, prefix=[*hosts.launcher(2), *strace])
    calls = log.read_text().splitlines()
    assert [call for call in calls if f"<{recording}>" in call] == []
    assert sum(call.startswith("rename") and f'"{recording}"' in call for call in calls) == 3
    assert len(report_of("report", recording)["phases"]) == 2


@pytest.fixture(scope="module")
def with_mpich(tmp_path_factory):
    """A copy of fsprism, beside a module that meson has built for MPICH."""
    build = tmp_path_factory.mktemp("mpich")
    run(["meson", "setup", build, REPOSITORY, "-Dmpi=enabled", "-Dmpi_library=mpich"])
    run(["ninja", "-C", build, "fsprism-mpi.so"])
    return shutil.copy(FSPRISM, build)


def check_three_clients(hosts, command):
    words = (
        "bench",
        hosts.lab.mount,
        "--phases",
        "create,read",
        "--files",
        "5",
        "--format",
        "json",
    )
    report = json.loads(run([*command, *words], timeout=100))["runs"][0]
    assert [each["name"] for each in report["clients"]] == hosts.places
    assert (ops_of(report, "create")["create"]["count"], report["probes"]["missing"]) == (15, [])
    assert not leftovers(hosts)


@pytest.mark.long
def test_under_mpich(hosts, with_mpich):
    check_three_clients(hosts, [*hosts.mpich_launcher(3), with_mpich])


@pytest.mark.long
@pytest.mark.timeout(300)
def test_under_srun_but_not_from_its_interactive_shell(hosts, with_mpich, folder):
    with Slurm(hosts) as slurm:
        over_tcp = ("env", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,tcp")
        check_three_clients(hosts, slurm.command("srun", "-N3", "--mpi=pmix", *over_tcp, FSPRISM))
        check_three_clients(hosts, slurm.command("srun", "-N3", "--mpi=pmi2", with_mpich))
        typed = (
            f"{FSPRISM} bench {hosts.lab.mount} --phases create --files 5 --output {folder}/r.json"
        )
        first_task = f"[ $SLURM_PROCID != 0 ] || {typed}; exit 0"
        shell = shlex.join(
            slurm.command("srun", "-N3", "--mpi=pmi2", "--pty", "sh", "-c", first_task)
        )
        run(["script", "--quiet", "--return", "--command", shell, "/dev/null"])
    (alone,) = json.loads((folder / "r.json").read_text())["runs"]
    assert (ops_of(alone, "create")["create"]["count"], alone["clients"]) == (5, [])


def test_a_capture_is_refused_before_any_work(hosts, folder):
    words = ("bench", hosts.lab.mount, "--capture", "--record", folder / "r")
    done = fsprism(*words, prefix=hosts.launcher(3), status=2)
    assert done.stderr.count("fsprism trace DIR --capture") == 1
    assert not (folder / "r").exists() and not leftovers(hosts)


def test_a_rank_that_fails_is_named(hosts):
    limit = '[ $OMPI_COMM_WORLD_RANK != 1 ] || ulimit -f 20480; exec "$@"'
    words = (
        "bench",
        hosts.lab.mount,
        "--phases",
        "create,seq-write",
        "--files",
        "5",
        "--block-size",
        "1m",
        "--format",
        "json",
    )
    done = fsprism(*words, prefix=[*hosts.launcher(3), "sh", "-c", limit, "sh"], status=1)
    report = json.loads(done.stdout)["runs"][0]
    assert "rank 1 on client1: " in done.stderr and "File too large" in report["incomplete"]
    assert report["phases"][0]["files"] == 15
    assert not leftovers(hosts)


def test_the_scaling_curve(hosts, folder, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(folder))
    hosts.lab.set_faults(metadata=5)
    words = (
        "--phases",
        "create",
        "--files",
        "30",
        "--vary",
        "clients=1,3",
        "--launcher",
        shlex.join(hosts.launcher("{}")),
    )
    one, three = json.loads(fsprism("sweep", hosts.lab.mount, *words, "--format", "json").stdout)[
        "runs"
    ]
    assert (one["phases"][0]["files"], three["phases"][0]["files"]) == (30, 90)
    with timing():
        assert three["phases"][0]["iops"] > 1.5 * one["phases"][0]["iops"]


def test_it_starts_without_mpi_and_says_so_under_a_launcher(source, folder):
    assert b"libmpi" not in subprocess.check_output(["ldd", FSPRISM])
    shutil.copy(FSPRISM, folder / "fsprism")
    done = subprocess.run(
        [folder / "fsprism", "bench", source], env={"PMI_SIZE": "4"}, capture_output=True, text=True
    )
    assert done.returncode == 2 and "one of 4 ranks" in done.stderr.replace("the 4", "one of 4")
