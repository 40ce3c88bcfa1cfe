"""The HTML report, in headless Chromium, with no network."""

import html
import json
import os
import re
import subprocess
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import pytest

import crafted_spells
from browser import ENTER, TAB, Browser
from support import fsprism, report_of, traced

RECORDINGS = Path(__file__).parents[1] / "recordings"
CORPUS = Path(__file__).parents[1] / "corpus"
SAMPLE = RECORDINGS / "version-1.fsprism"
SWEEP = RECORDINGS / "version-1-sweep.fsprism"
# Of the lab's CephFS: /mnt/shared with one OSD slow for 8 s, the other frozen for 4 s, and a gap of
# 6 s; and then /mnt/scratch. STUCK ends while an OSD is frozen.
FOLDER, STUCK = RECORDINGS / "two-faults", RECORDINGS / "still-stuck.fsprism"
SHARED = (FOLDER, "--path=/mnt/shared")
SLOW_OSD, FROZEN_OSD = "192.0.2.20:6800", "192.0.2.21:6800"
BERLIN = {**os.environ, "TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
SUMMER_TIME = 1806195600  # when it begins there in 2027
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
      width: page.documentElement.scrollWidth,
      foreign: all("img, b, a:not([href^='#']), link").length,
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


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """In another zone than any report's."""
    started = Browser(tmp_path_factory.mktemp("profile"), zone="America/Los_Angeles")
    yield started
    started.close()


def show(browser, folder, *words, command="report", **how):
    """Opens the page, and gives the runs of the same report as JSON."""
    fsprism(command, *words, "--output", folder / "page.html", env=BERLIN)
    browser.open(folder / "page.html", **how)
    assert_sound(browser)
    return json.loads(fsprism(command, *words, "--format=json", env=BERLIN).stdout)["runs"]


def assert_sound(browser):
    assert not re.search(r"\b(undefined|NaN|null|false)\b", browser.each("body")[0])
    assert not any("NaN" in path for path in browser.each("path", "node.getAttribute('d')"))
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert not browser.each("img, b, a:not([href^='#'])")


def opened(browser):
    return browser.each(".incident[open]", "node.id")


def time_of_day(iso):
    return f"{iso[11:19]} CET"


def share_of(run, seconds):
    length = datetime.fromisoformat(run["to"]) - datetime.fromisoformat(run["from"])
    return (seconds - run["start_seconds"]) / length.total_seconds()


def readout(browser, run, plot, seconds):
    browser.point_at(f".front .{plot} > .area", share_of(run, seconds))
    return [plain(line) for line in browser.each(".tip > div")]


def heights(browser, run, plot, seconds):
    """Of each path at that time, as a share of the plot; or None where it has nothing."""
    x = 1000 * share_of(run, seconds)
    inside = "node.isPointInFill" if plot == "waiting" else "node.isPointInStroke"
    top = f"[...Array(202).keys()].find((y) => {inside}(new DOMPoint({x}, y / 2))) ?? null"
    found = browser.each(f".front .{plot} path", f"[node.dataset.name, {top}]")
    return {
        name.split()[0] if plot == "servers" else name: None if y is None else 1 - y / 200
        for name, y in found
    }


def test_the_timeline_shows_stuck_seconds_each_server_and_the_gap(browser, folder):
    (run,) = show(browser, folder, *SHARED)
    slow, frozen = (each["start_seconds"] + each["seconds"] / 2 for each in run["incidents"])
    (gap,) = run["gaps"]
    stuck = next(each for each in run["intervals"] if each["start_seconds"] == int(frozen))
    assert stuck["count"] == 0
    assert heights(browser, run, "waiting", int(frozen) + 0.5)["servers (data)"] > 0.5
    when, most, *_ = readout(browser, run, "waiting", int(frozen) + 0.5)
    assert (when, most) == (time_of_day(stuck["time"]), "servers (data): 2 s")
    for middle, culprit, other in (slow, SLOW_OSD, FROZEN_OSD), (frozen, FROZEN_OSD, SLOW_OSD):
        lines = heights(browser, run, "servers", int(middle) + 0.5)
        assert lines[culprit] > 0.3 and lines[other] < 0.1

    middle = gap["start_seconds"] + gap["seconds"] / 2
    for plot in "waiting", "servers":
        assert set(heights(browser, run, plot, middle).values()) == {None}
    assert readout(browser, run, "waiting", middle) == [
        f"Nothing was recorded from {time_of_day(gap['from'])} to {time_of_day(gap['to'])}"
    ]

    area = browser.boxes(".front .waiting > .area")[0]

    def x_of(seconds):
        return pytest.approx(area["left"] + share_of(run, seconds) * area["width"], abs=1.5)

    marks = [box["left"] + box["width"] / 2 for box in browser.boxes(".mark")]
    assert marks == [x_of(slow), x_of(frozen)]
    assert browser.each(".front .zone") == ["CET"]
    labels, ticks = browser.each(".front .axis > span"), browser.boxes(".front .axis > span")
    assert labels == ["11:43:30", "11:43:40", "11:43:50", "11:44:00", "11:44:10", "11:44:20"]
    for label, box in zip(labels, ticks, strict=True):
        moment = datetime.fromisoformat(f"2027-01-01T{label}+01:00").timestamp()
        assert box["left"] == x_of(moment - run["started"])


def test_a_click_on_a_mark_shows_that_incident(browser, folder):
    (run,) = show(browser, folder, *SHARED)
    assert not opened(browser)
    for number, culprit in (2, FROZEN_OSD), (1, SLOW_OSD):
        incident = run["incidents"][number - 1]
        browser.click(f".mark[href='#incident-{number}']")
        assert opened(browser) == [f"incident-{number}"]
        assert 0 <= browser.boxes(".incident[open]")[0]["top"] < 50
        detail = plain(browser.each(".incident[open]")[0])
        for key in "id", "text", "advice":
            assert incident[key] in detail
        for words in f"culprit {culprit}", time_of_day(incident["from"]), "backup", "indexer":
            assert words in detail
        assert f"at {incident['slowest'][0]['time'][11:23]} CET" in detail
        assert len(browser.each(".incident[open] .slow-call")) == len(incident["slowest"]) == 3
        assert browser.each(".incident[open] path", "node.dataset.name")[-1].startswith(culprit)
        assert {"read", "write"} <= set(browser.each(".incident[open] td"))
        options = browser.each(".incident[open] .options")[0].split()
        assert report_of("report", *SHARED, *options)["verdict"]["culprit"] == culprit
    browser.click(".incident[open] > summary")
    assert not opened(browser)
    browser.click(".mark[href='#incident-1']")
    assert opened(browser) == ["incident-1"]
    assert_sound(browser)


def test_the_keyboard_and_a_link_choose_too(browser, folder):
    show(browser, folder, *SHARED, fragment="#incident-2", width=360, dark=True)
    assert opened(browser) == ["incident-2"] and browser.each(".incident[open] .slow-call")
    browser.open(folder / "page.html")
    for key in TAB, ENTER:
        browser.press(key)
    assert opened(browser) == ["incident-1"]
    for key in ENTER, TAB, ENTER:
        browser.press(key)
    assert opened(browser) == ["incident-2"] and FROZEN_OSD in browser.each(".incident[open] dl")[0]


def test_paper_has_the_incidents_first_and_their_details_without_a_click(browser, folder):
    (run,) = show(browser, folder, *SHARED)
    first, *rest = browser.sheets()
    assert "Where the time went" in first and rest[0].startswith("Each incident")
    for incident in run["incidents"]:
        assert time_of_day(incident["from"]) in first and incident["headline"] in first
        assert any(incident["headline"] in line for line in without_script(folder))
    assert " ".join(rest).count("Its slowest operations") == 2 and not opened(browser)


def test_a_window_has_its_own_times(browser, folder):
    (run,) = show(browser, folder, *SHARED, "--from=11:44:00", "--to=11:44:10")
    assert f"from 2027-01-01 {time_of_day(run['from'])}" in plain(browser.each("header")[0])
    assert run["from"] > "2027-01-01T11:43:5" and len(browser.each(".mark")) == 1


def test_calls_that_never_returned_show_on_their_servers_line(browser, folder):
    (run,) = show(browser, folder, STUCK, fragment="#incident-1")
    stuck = int(run["incidents"][0]["start_seconds"]) + 2.5
    assert heights(browser, run, "servers", stuck)[FROZEN_OSD] > 0.5
    assert "2 calls had waited" in browser.each("header")[0]
    assert "still going on" in browser.each(".incident[open] > summary")[0]
    assert browser.each(".incident[open]")[0].count("has not returned") == 2


def test_time_that_a_step_back_of_the_clock_repeats_is_not_drawn_twice_as_high(browser, folder):
    (run,) = show(browser, folder, STUCK)
    stuck = int(run["incidents"][0]["start_seconds"]) + 2.5
    step = {"kind": "clock_step", "start_seconds": stuck + 1.5, "seconds": -3}
    page = (folder / "page.html").read_text()
    (folder / "page.html").write_text(page.replace('"gaps":[]', f'"gaps":{json.dumps([step])}'))
    browser.open(folder / "page.html")
    assert readout(browser, run, "waiting", stuck)[1] == "servers (data): 1 s"
    assert browser.each(".area > .clock-step") and not browser.each(".gap")


def test_mounts_are_listed_worst_first_and_not_compared(browser, folder):
    shared, scratch = show(browser, folder, FOLDER, width=360)
    assert (
        browser.each(".front td a")
        == browser.each(".mount > h2")
        == ["/mnt/shared", "/mnt/scratch"]
    )
    assert not re.search("compared|times slower|times faster", browser.each("body")[0])
    assert len(browser.each(".mount > .timeline")) == len(browser.each(".mount > h3")) == 2
    assert (
        shared["verdict"]["culprit"] in browser.each(".mount > h3")[0] and not scratch["incidents"]
    )
    browser.click(".front .told a[href$='incident-2']")
    assert opened(browser) == ["run-1-incident-2"]
    assert browser.each(".options")[0].endswith(" --path /mnt/shared")
    browser.click("#run-2 > details > summary")
    assert "Busiest processes" in browser.each("#run-2")[0]
    assert_sound(browser)


def test_a_link_reaches_an_incident_in_a_folded_run(browser, folder):
    show(browser, folder, SAMPLE, STUCK, command="compare", fragment="#run-2-incident-1")
    assert (
        opened(browser) == ["run-2-incident-1"] and "stopped answering" in browser.each(".told")[0]
    )


def test_a_day_with_100_incidents_and_200_servers_and_the_change_to_summer_time(browser, folder):
    crafted_spells.write_day(folder / "day", SUMMER_TIME - 7 * 3600)
    for width in 360, 1100:
        (run,) = show(browser, folder, folder / "day", width=width)
        for selector in ".mark .badge", ".front .axis > span":
            shown = [box for box in browser.boxes(selector) if box["width"]]
            assert len(shown) > 2
            assert all(one["right"] <= two["left"] for one, two in pairwise(shown))
    assert len(browser.each(".mark")) == len(browser.each(".incident")) == 100
    labels = [plain(each) for each in browser.each(".front .axis > span")]
    assert labels[:3] == ["21:00 CET", "Mar 28 CET", "03:00 CEST"]
    _, *named, others = browser.each(".servers > .legend > *")
    assert len(named) == 5 and others == "195 others" and len(browser.each(".servers path")) == 200
    assert set(named) <= {crafted_spells.server(number) for number in range(75, 100)}
    browser.click("#incident-100 > summary")
    start = run["incidents"][-1]["from"]
    assert f"{start[:10]} {start[11:19]} CEST" in plain(browser.each(".incident[open] dl")[0])


def test_a_thousand_hosts(browser, folder):
    names = [f"node{number}" for number in range(1000)]
    show(browser, folder, *crafted_spells.write_hosts(folder, SUMMER_TIME, names, "node617"))
    assert browser.each("h1") == ["It is one client of 1,000: node617."]
    first, second, *_ = browser.sheets()
    assert "995 more clients" in first and second.startswith("Each incident")
    rows = ".hosts td:first-child"
    assert browser.each(rows)[0] == "node617" and len(browser.each(rows)) == 25
    browser.click(".hosts button")
    assert sorted(browser.each(rows)) == sorted(names)
    browser.click(".hosts input")
    browser.type("NODE99")
    assert browser.each(rows) == ["node99", *names[990:]]


def test_names_stay_text_in_incidents_and_hosts(browser, folder):
    host, server, process = "</script><b>host", '"><img src=x>', "<a href=x>\u202e"
    paths = crafted_spells.write_hosts(folder, SUMMER_TIME, [host, "other"], host, server, process)
    (run,) = show(browser, folder, *paths, fragment="#incident-1", width=360)
    detail = browser.each(".incident[open]")[0]
    assert host in detail and server in detail and "<a href=x>\\u202e" in detail
    assert readout(browser, run, "servers", 22.5)[1].startswith(server)
    assert_sound(browser)
