"""The code keeps to its page on the architecture. These tests only read the source."""

import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FOLDERS = [*sorted(path for path in (ROOT / "src").iterdir() if path.is_dir()), ROOT / "bpf"]

# Words that once named things here, and whose meaning a storage engineer could not guess.
PRIVATE_WORD = re.compile(
    "(inquir|stor)(y|ies)|(leg|relic|cue|piece|past|together|disguise|form|quick|blind)s?"
    "|cued|disguised|quickly"
)
COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)

each_folder = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


def sources(folder):
    return sorted(folder.rglob("*.[ch]"))


def name_of(path):
    return str(path.relative_to(ROOT))


def module_of(path):
    return name_of(path.with_suffix(""))


def folder_of(path):
    return next(folder.name for folder in FOLDERS if folder in path.parents)


def included_by(path):
    """The headers of the source tree that a file includes; generated ones are left out."""
    for name in re.findall(r'^\s*#\s*include "(.+?)"', path.read_text(), re.M):
        places = [(base / name).resolve() for base in (path.parent, ROOT / "src", ROOT / "bpf")]
        yield from [place for place in places if place.exists()][:1]


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return " -> ".join(reversed(error.args[1]))
    return None


def architecture():
    """Each folder's row in the table: the other folders that it may include."""
    rows = re.findall(
        r"^\| `(?:src/(\w+)|(bpf)/)` \|.*\|(.*)\|$",
        (ROOT / "docs/architecture.md").read_text(),
        re.M,
    )
    return {src or bpf: set(re.findall(r"\w+", others)) for src, bpf, others in rows}


def allowed_in(name):
    if name == "base":
        return architecture()[name]
    return (architecture()[name] | {"base", "shared"}) - {name}


def private_words(name):
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return [word for word in words if PRIVATE_WORD.fullmatch(word.lower())]


def test_the_architecture_puts_all_folders_in_one_order():
    table = architecture()
    assert set(table) == {folder.name for folder in FOLDERS}
    assert [name for name in table if "all" in table[name]] in ([], ["cli"])
    graph = {
        name: set(table) - {name} if "all" in table[name] else allowed_in(name) for name in table
    }
    assert set().union(*graph.values()) <= set(table)
    assert circle_in(graph) is None


@each_folder
def test_folders_include_only_what_the_architecture_allows(folder):
    allowed = allowed_in(folder.name) | {folder.name}
    assert [
        f"{name_of(path)} includes {name_of(header)}"
        for path in sources(folder)
        for header in included_by(path)
        if "all" not in allowed and folder_of(header) not in allowed
    ] == []


@pytest.mark.parametrize("folder", [*FOLDERS, ROOT], ids=[*(path.name for path in FOLDERS), "tree"])
def test_no_modules_include_each_other(folder):
    """A module is x.c with x.h. Each folder is also judged alone, to show more circles."""
    graph = {}
    for path in [path for top in FOLDERS for path in sources(top) if folder in path.parents]:
        needs = graph.setdefault(module_of(path), set())
        needs |= set(map(module_of, included_by(path))) - {module_of(path)}
    assert circle_in(graph) is None


@each_folder
def test_names_use_no_private_words(folder):
    found = set()
    for path in sources(folder):
        names = re.findall(r"\w+", COMMENT_OR_LITERAL.sub(" ", path.read_text()))
        found |= {f"{name_of(path)}: {name}" for name in names if private_words(name)}
    found |= {name_of(path) for path in folder.rglob("*") if private_words(name_of(path))}
    assert not found, "\n".join(sorted(found))


@each_folder
def test_every_header_starts_with_a_comment(folder):
    assert [
        name_of(path)
        for path in folder.rglob("*.h")
        if not path.read_text().startswith(("/*", "//"))
    ] == []


def test_the_checks_know_a_fault_when_they_see_one():
    assert circle_in({"a": ["b"], "b": ["c"], "c": ["a"]}) and not circle_in({"a": ["b"], "b": []})
    assert all(map(private_words, ["call_legs", "CUE_OPEN", "tellStory", "src/cli/piece.c"]))
    assert not any(map(private_words, ["format", "history", "legacy", "rescue"]))
    assert COMMENT_OR_LITERAL.sub("", 'a/* b */\'"\'c"d//"e// f') == "ace"
    assert ROOT / "src/base/error.h" in included_by(ROOT / "src/base/error.c")


def test_the_method_lists_every_rule_of_the_split():
    rules = re.findall(r'\] =\s+\{"([a-z-]+)"', (ROOT / "src/split/rules.c").read_text())
    section = (ROOT / "docs/method.md").read_text().split("## Rules")[1].split("\n## ")[0]
    assert len(rules) > 30
    assert re.findall(r"^\| `([a-z-]+)` \|", section, re.M) == rules


def test_every_finding_has_a_section_in_the_page_of_causes():
    code = "".join(path.read_text() for path in (ROOT / "src/analyze").rglob("*.c"))
    ids = re.findall(r'(?:diagnosis\)\{|(?:warn|note)\)?\(\s*exam,)\s*"([a-z-]+)"', code)
    sections = re.findall(r"^### (\S+)$", (ROOT / "docs/causes.md").read_text(), re.M)
    assert len(set(ids)) > 45
    assert set(ids) <= set(sections)
