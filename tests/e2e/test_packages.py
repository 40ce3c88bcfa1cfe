"""The static binary, and a build from a git URL, each away from the checkout."""

import json
import shlex
import shutil
import subprocess

import pytest

from fslab.ssh import ssh_to
from fslab.system import REPOSITORY, run
from support import count_of, ops_of, share
from timing import timing

pytestmark = [pytest.mark.long, pytest.mark.timeout(1200)]

# The folder "$1" becomes the root, with nothing in it but what the kernel provides and the mount.
EMPTY_ROOT = """
cd "$1"; mkdir -p proc sys dev tmp volume; mount --rbind . .; cd "$1"
for each in proc sys dev; do mount --rbind /$each $each; done
mount --bind "$2" volume; shift 2
pivot_root . tmp; exec "$@"
"""


@pytest.fixture(scope="module")
def static():
    run([REPOSITORY / "tools/package", "static"], timeout=1000)
    return REPOSITORY / "build/package/static"


def check_main_job(lab, fsprism, mount):
    lab.set_faults(network=5)
    words = ("bench", mount, "--phases", "create,stat", "--files", "10")
    command = lab.network.inside("wire", [*fsprism, *words])
    report = json.loads(run([*command, "--format", "json"]))["runs"][0]
    create = ops_of(report, "create")["create"]
    assert (report["via"], report["probes"]["missing"], create["count"]) == ("layer", [], 10)
    with timing():
        assert share(create, "network") > 0.5
    assert "Chart.js v" in run([*command, "--format", "html"])


def test_the_static_binary_runs_the_main_job_in_a_root_with_no_libraries(labs, static, point):
    lab = labs.get("moosefs")
    shutil.copy(static / "fsprism", point)
    enter = ["unshare", "--mount", "sh", "-ec", EMPTY_ROOT, "sh", point, lab.mount]
    check_main_job(lab, [*enter, "/fsprism"], "/volume")
    assert [path.name for path in point.rglob("*") if path.is_file()] == ["fsprism"]


def test_one_scp_makes_an_agent(labs, static, folder):
    lab = labs.get("moosefs", "hosts")
    *ssh, address = ssh_to(lab, "master1")
    scp = ["scp" if word == "ssh" else word for word in ssh]
    run([*scp, "-O", static / "fsprism", f"{address}:{folder}"])
    agent = shlex.join([*ssh, address, f"{folder}/fsprism", "agent"])
    words = ["trace", lab.mount, "--agent", agent, "--format", "json", "--output", "-"]
    work = ["mkdir", *(lab.mount / f"{folder.name}-{number}" for number in range(20))]
    output = run(lab.network.inside("wire", [static / "fsprism", *words, "--", *work]))
    report = json.loads(output)["runs"][0]
    assert (count_of(report, "mkdir"), report["agents"][0]["host"]) == (20, "master1")
    assert report["agents"][0]["joined_share"] > 0.9


def test_the_notices_name_what_is_linked_in(static):
    notices = (static / "NOTICES").read_text()
    for library in "libfuse3-dev", "libbpf-dev", "libc6-dev", "libmount-dev", "libjs-chart.js":
        assert f" {library} " in notices
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in notices


def test_the_static_binary_says_what_it_lacks(static, source):
    for words, variables, cure in [
        (["bench", source], {"PMI_SIZE": "2"}, "cannot load MPI; use the Debian packages"),
        (["trace", source, "--metrics", "9750"], {}, "without --metrics; use the Debian package"),
    ]:
        command = ["unshare", "--net", static / "fsprism", *words]
        done = subprocess.run(
            command, env=variables | {"PATH": "/usr/bin"}, capture_output=True, text=True
        )
        assert done.returncode == 2 and cure in done.stderr


def test_an_installation_from_a_git_url_runs_the_main_job(labs, folder):
    script = f"""
        git clone --quiet file://{REPOSITORY} fsprism; cd fsprism
        meson setup build --prefix={folder}/usr; ninja -C build; meson install -C build
        cd ..; rm -r fsprism
    """
    run(["env", "-C", folder, "sh", "-ec", script], timeout=1000)
    lab = labs.get("moosefs")
    check_main_job(lab, [folder / "usr/bin/fsprism"], lab.mount)
