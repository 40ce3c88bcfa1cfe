"""The manual is whole, and its examples run."""

import re
import shutil
import subprocess

import pytest

from fsbench.common import FSPRISM
from fslab.system import REPOSITORY
from support import fsprism

COMMANDS = re.findall(r"^  ([a-z]+) +[A-Z]", fsprism("--help").stdout, re.M)
PAGES = ["docs/jobs.md", "docs/monitoring.md", "docs/replay.md", "docs/tracing.md"]

# An example's places and files, with a trace that ends soon and a workload that is small.
SETTING = f"""
mount -t tmpfs none /mnt; mkdir /mnt/nvme /mnt/cephfs /mnt/mfs; mkdir -p $LAB/db project
mount --bind $LAB /mnt/cephfs; mount --bind $LAB /mnt/mfs; mount -t tmpfs none /var/lib/postgresql
export XDG_STATE_HOME=$PWD PATH=$PWD/bin:$PATH
mkdir bin; echo 'shift 3; exec {FSPRISM} "$@"' > bin/ssh; chmod +x bin/ssh
sudo() {{ "$@"; }}
fsprism() {{
  case "$*" in
    *" -- "*) {FSPRISM} "$@" ;;
    bench*|sweep*) {FSPRISM} "$@" --scale 0.002 --duration 10ms ;;
    trace*/postgresql*) (while mkdir $2/a; do rmdir $2/a; sleep 0.2; done) &
      {FSPRISM} "$@" --duration 0.7; kill $! ;;
    trace*|top*|agent*) {FSPRISM} "$@" --duration 0.1 ;;
    *) {FSPRISM} "$@" ;;
  esac
}}
"""


def page_of(command):
    return (REPOSITORY / f"man/fsprism-{command}.1.scd").read_text()


@pytest.mark.parametrize("command", COMMANDS)
def test_every_option_is_in_the_manual_and_every_help_has_an_example(command):
    options, _, example = fsprism(command, "--help").stdout.partition("Example:")
    others = re.findall(r"are in \*fsprism-(\w+)", page_of(command))
    manual = (REPOSITORY / "man/fsprism.1.scd").read_text() + page_of(command)
    manual += "".join(map(page_of, others))
    assert f"fsprism {command}" in example and f"*fsprism-{command}*(1)" in manual
    assert [
        word
        for word in re.findall(r"^ +(?:-\w,)? +(--[\w-]+)", options, re.M)
        if f"*{word}*" not in manual
    ] == []


def examples():
    for command in COMMANDS:
        yield page_of(command).partition("# EXAMPLES")[2].split("```")[1]
    for page in PAGES:
        yield from re.findall(r"```sh\n(.*?)```", (REPOSITORY / page).read_text(), re.S)


def test_the_examples_run(labs, folder):
    lab = labs.get("moosefs")
    shutil.copy(REPOSITORY / "examples/mixed.fio", folder / "database.fio")
    shutil.copy(REPOSITORY / "examples/small-files.yaml", folder)
    for name in ("db", "before", "after", "node1", "node2"):
        shutil.copy(
            REPOSITORY / "tests/recordings/version-1-events.fsprism", folder / f"{name}.fsprism"
        )
    (lab.mount / "examples").mkdir()
    script = f"cd {folder}; LAB={lab.mount}/examples" + SETTING
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    commit = [
        "git",
        "-c",
        "user.name=a",
        "-c",
        "user.email=a@invalid",
        "commit",
        "-qm",
        "a",
        "--allow-empty",
    ]
    subprocess.run(commit, cwd=folder, check=True)
    lines = [line for block in examples() for line in block.splitlines() if line]
    command = lab.network.inside(
        "wire", ["unshare", "--mount", "sh", "-exc", script + "\n".join(lines)]
    )
    done = subprocess.run(command, capture_output=True, text=True)
    shutil.rmtree(lab.mount / "examples")
    assert done.returncode == 0 and len(lines) > 25, done.stderr[-1000:]


def test_a_mistyped_command_or_option_gets_a_suggestion():
    assert "did you mean sweep?" in fsprism("swepe", status=2).stderr
    assert "did you mean --copies?" in fsprism("replay", "--copys", "2", status=2).stderr


def sections_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_links_lead_somewhere():
    for page in [REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")]:
        for name, section in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), (page, name)
            assert not section or section in sections_of(target), (page, name, section)
