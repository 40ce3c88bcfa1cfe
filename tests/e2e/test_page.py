"""The HTML report, in headless Chromium, with no network."""

import html
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from support import fsprism, report_of, traced

RECORDINGS = Path(__file__).parents[1] / "recordings"
CORPUS = Path(__file__).parents[1] / "corpus"
SAMPLE = RECORDINGS / "version-1.fsprism"
SWEEP = RECORDINGS / "version-1-sweep.fsprism"
# Shows the page as wide as a phone, opens all that is folded, and writes down what it finds.
FRAME = """<iframe src="page.html" width="360" height="640"></iframe><pre></pre><script>
document.querySelector("iframe").onload = ({ target }) => {
  const { contentDocument: page, contentWindow } = target;
  const errors = [];
  contentWindow.onerror = (message) => errors.push(message);
  page.querySelectorAll("details").forEach((each) => { each.open = true; });
  setTimeout(() => {
    const all = (selector, within = page) => [...within.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((each) => each.textContent);
    const box = (node) => node.getBoundingClientRect();
    document.querySelector("pre").textContent = JSON.stringify({
      errors, text: page.body.innerText, title: page.title, headings: texts("h1, h2"),
      opening: texts(".front > :not(header)"), columns: texts("th"), trouble: texts(".trouble"),
      width: page.documentElement.scrollWidth, foreign: all("img, b, a, link").length,
      paper: getComputedStyle(page.body).backgroundColor,
      charts: all("canvas").map((each) => contentWindow.Chart.getChart(each)?.chartArea.width ?? 0),
      waterfalls: all(".slow-call").map((call) => ({
        ticks: all(".axis > span", call).map((each) => [each.textContent, box(each).left]),
        bars: all(".interval", call).map((each) => ({
          kind: each.closest(".step").classList[1], left: box(each).left, width: box(each).width,
          shares: each.children.length,
        })),
      })),
    });
  }, 200);
};
</script>"""


def chromium(folder, page, *flags):
    command = ["unshare", "--net", "chromium", "--headless", "--disable-gpu", *flags]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    command += [f"--user-data-dir={folder}/profile", f"file://{folder}/{page}"]
    return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)


def look_at(folder, *words, flags=()):
    fsprism(*words, "--output", folder / "page.html")
    (folder / "frame.html").write_text(FRAME)
    flags = [*flags, "--allow-file-access-from-files", "--virtual-time-budget=5000", "--dump-dom"]
    page = chromium(folder, "frame.html", *flags)
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", page, re.S)[1]))
    assert seen["errors"] == [] and seen["width"] <= 360 and not seen["foreign"]
    assert seen["charts"] and min(seen["charts"]) > 150
    assert not re.search(r"\b(undefined|NaN|null)\b", seen["text"])
    return seen


def plain(text):
    return " ".join(text.split())


def printed(folder, paper, *words):
    """The text of the first two sheets, of a page that was written two hours east of Greenwich."""
    page = fsprism(*words, "--format=html", env={**os.environ, "TZ": "EET-2"}).stdout
    (folder / "page.html").write_text(f"{page}<style>@page {{ size: {paper} }}</style>")
    chromium(folder, "page.html", "--no-pdf-header-footer", f"--print-to-pdf={folder}/page.pdf")
    text = subprocess.check_output(["pdftotext", "-layout", folder / "page.pdf", "-"], text=True)
    return [plain(sheet) for sheet in text.split("\f")[:2]]


def start_of(run):
    return time.strftime("%F %T EET (UTC+0200)", time.gmtime(run["started"] + 7200))


def without_script(folder):
    inside = re.search("<noscript>(.*?)</noscript>", (folder / "page.html").read_text(), re.S)[1]
    return [html.unescape(each) for each in re.findall("<p>([^<]*)</p>", inside)]


def test_a_sweep_opens_with_its_knee_and_fits_a_phone(folder):
    seen = look_at(folder, "report", SWEEP)
    assert seen["headings"][0].startswith("rand-read stops growing")
    assert without_script(folder)[0].startswith(seen["headings"][0])
    assert {"Curves", "Side by side", "Over time", "To repeat it"} <= set(seen["headings"])


def test_the_cause_comes_first_with_its_evidence_and_advice(folder):
    words = ("report", CORPUS / "incidents/cephfs-frozen-metadata-6.fsprism", "--resplit")
    verdict = report_of(*words)["verdict"]
    seen = look_at(folder, *words)
    headline, evidence, advice, manual = seen["opening"][:4]
    assert headline == seen["headings"][0] and headline.startswith("Cause: the MDS at 192.0.2.10")
    assert f"{verdict['share']:.0%} of the waiting" in headline
    assert evidence and verdict["text"].endswith(evidence) and advice == f"Try: {verdict['advice']}"
    assert manual == "More in docs/causes.md#server-stalled"
    assert without_script(folder)[1:4] == [headline, evidence, advice]
    assert "time in server: median" in seen["columns"] and "errors" not in seen["columns"]


def test_no_fault_is_a_verdict_and_empty_columns_are_left_out(folder):
    seen = look_at(folder, "report", CORPUS / "disk-direct.fsprism")
    assert seen["opening"][0] == "No fault found." and "% of" in seen["opening"][1]
    assert without_script(folder)[1:3] == seen["opening"][:2]
    assert not {"test", "run", "median when recorded"} & set(seen["columns"])


def test_a_comparison_in_dark_mode(folder):
    seen = look_at(
        folder, "compare", SAMPLE, SAMPLE, flags=["--blink-settings=preferredColorScheme=0"]
    )
    assert "not measurably faster or slower" in seen["headings"][0]
    assert "within noise" in seen["opening"][1] and seen["paper"] == "rgb(20, 23, 27)"
    assert {"elapsed", "times slower"} <= set(seen["columns"])


def test_the_first_sheet_of_one_run(folder):
    run = report_of("report", SAMPLE)
    first, second = printed(folder, "A4", "report", SAMPLE, "--title=Home folders", "--label=today")
    assert first.startswith("Home folders")
    rate = f"{run['phases'][0]['iops']:.3g} files/s"
    for words in ("today", "MooseFS", start_of(run), rate, "MiB/s", "network 88%"):
        assert words in first
    assert second.startswith("All findings") and run["best_change"]["text"] not in first


def test_the_first_sheet_of_a_comparison_holds_long_names(folder):
    names = ["cephfs-healthy", "cephfs-network", "moosefs-slow-server", "glusterfs-network"]
    files = [CORPUS / f"{name}.fsprism" for name in names]
    labels = [f"--label=offer {n} from the vendor that we met in the spring" for n in "ABCD"]
    first, second = printed(folder, "letter", "compare", *files, *labels, "--title=Which to buy")
    assert re.match(r"Which to buy .*offer B [\w ]+ is [\d.]+ times \w+ than offer A", first)
    starts = [start_of(report_of("report", each)) for each in files]
    for words in ("CephFS", "MooseFS", "GlusterFS", "offer C", "offer D", *starts):
        assert words in first
    assert second.startswith("All warnings")


def test_the_first_sheet_of_a_sweep(folder):
    first, second = printed(folder, "letter", "report", SWEEP, "--need=rand-read.iops>=150")
    assert "The smallest setting that meets rand-read.iops>=150 is threads=4" in first
    assert "threads=16 180 operations/s, 11.3 MiB/s" in first and "MooseFS" in first
    assert start_of(report_of("report", SWEEP)) in first and second.startswith("Curves")


def test_the_first_sheet_of_a_replay(memory, folder):
    events = RECORDINGS / "version-1-events.fsprism"
    first, _ = printed(folder, "A4", "replay", events, memory, "--pace=max", "--no-probes")
    for words in ("workload on tmpfs", "recorded on MooseFS", "the workload took", "EET"):
        assert words in first


def microseconds(label):
    value, _, unit = label.replace("\N{MINUS SIGN}", "-").partition("\N{NO-BREAK SPACE}")
    return float(value) * {"": 1, "\N{MICRO SIGN}s": 1, "ms": 1e3, "s": 1e6}[unit]


def assert_drawn_to_its_axis(call, drawn):
    (first, left), *_, (last, right) = [(microseconds(text), x) for text, x in drawn["ticks"]]
    scale = (right - left) / (last - first)
    expected = [("call", 0, call["latency_us"])]
    for request in sorted(call["requests"], key=lambda each: each["start_us"]):
        least = 0.02 * min(request["duration_us"], call["latency_us"])
        stages = [each for each in request["stages"] if each["duration_us"] >= least]
        expected += [("request", request["start_us"], request["duration_us"])]
        expected += [("stage", each["start_us"], each["duration_us"]) for each in stages]
    for (kind, start, length), bar in zip(expected, drawn["bars"], strict=True):
        assert bar["kind"] == kind and not bar["shares"]
        assert bar["left"] == pytest.approx(left + (start - first) * scale, abs=0.5)
        assert bar["width"] == pytest.approx(max(length * scale, 1), abs=0.5)


@pytest.mark.parametrize(
    ("name", "shows"),
    [
        ("agents/agent-cephfs18-replica", lambda request: request["stages"]),
        ("moosefs-threads-network", lambda request: request["start_us"] < -1000),
    ],
    ids=["stages", "begun-before-the-call"],
)
def test_a_waterfall_has_each_request_at_its_true_time(folder, name, shows):
    calls = report_of("report", CORPUS / f"{name}.fsprism")["slowest"]
    assert any(shows(request) for call in calls for request in call["requests"])
    seen = look_at(folder, "report", CORPUS / f"{name}.fsprism")
    for call, drawn in zip(calls, seen["waterfalls"], strict=True):
        assert_drawn_to_its_axis(call, drawn)


def test_names_stay_text(disk, folder):
    program = folder / "<b>bold"
    program.symlink_to("/usr/bin/mkdir")
    name = os.fsdecode(b"</script><img src=x>\x1b\xff\xe2\x80\xae")
    traced(
        folder,
        disk,
        program,
        "-p",
        f"{disk}/{name}",
        "secret",
        words=("--record", folder / "r"),
        prefix=["env", "-C", folder],
    )
    title, label = "</title></noscript><b>&amp;", "<!--<script>'\"<a href=x>"
    seen = look_at(folder, "report", folder / "r", "--title", title, "--label", label)
    text = seen["text"]
    assert "<b>bold" in text and "script><img src=x>\\u001b\\xff\\u202e" in text
    assert text.startswith(title) and seen["title"] == title and label in text
    assert without_script(folder)[:2] == [title, label]
    assert "secret" not in text


def test_errors_have_their_names_and_only_unexpected_ones_are_marked(disk, folder):
    script = (
        f"test -e {disk}/missing; touch {disk}/file; fallocate -l 1T {disk}/file 2>/dev/null; true"
    )
    traced(folder, disk, "sh", "-c", script, words=("--record", folder / "r"))
    seen = look_at(folder, "report", folder / "r")
    assert "1 ENOENT" in plain(seen["text"])
    assert [plain(each) for each in seen["trouble"]] == ["1 ENOSPC"]
