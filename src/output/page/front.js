// The first page, for someone who only decides: what was measured, when, and the conclusion. It has
// to fit one sheet, so each list here is cut short, and the pages after it have all of it.
const MOST = { operations: 6, rows: 10, columns: 4, runs: 4, knees: 3, warnings: 2, incidents: 3, hosts: 5 };
const SHEET = { width: 680, height: 930 }; // in pixels: within the margins of both A4 and Letter
const COMMAND_WORDS = { bench: "A benchmark", replay: "A replay of a recorded workload", run: "One command's file operations" };

const omitted = (list, most, noun) => list.length > most && make("p.faint", `${counted(list.length - most, `more ${noun}`)} in the details.`);
const whereOf = (run) => `${run.filesystem} at ${run.target.path}${run.fleet ? `, from ${counted(run.fleet.hosts.length, "client")}` : run.setup.host ? `, from ${run.setup.host}` : ""}`;
const ownLabel = (run) => run.label !== run.target.path && run.label;
const labelledPlace = (run) => (ownLabel(run) ? `${run.label}: ` : "") + whereOf(run);
const earliest = (runs) => runs.reduce((first, run) => run.started + run.start_seconds < first.started + first.start_seconds ? run : first);

function header(title, ...lines) {
  return make("header", make("p.title", report.title || title), lines.flat().filter((line) => line).map((line) => make("p.faint", line)));
}

function replayOutcome({ replay, conclusion, filesystem }) {
  const pace = replay.pace === 1 ? "the recorded workload" : `${replay.pace} times the recorded pace`;
  return make("p.lead", replay.kept_up != null && make("strong", `${filesystem} ${replay.kept_up ? "kept" : "did not keep"} up with ${pace}. `), conclusion.replay);
}

// Where there is no cause, the evidence may tell of the replay too, which has a paragraph of its own here.
function verdict(run, tag = "h1") {
  const { headline, advice, replay } = run.conclusion, evidence = run.conclusion.evidence?.replace(replay ?? "", "").trim();
  return [
    make(tag, headline), evidence && make("p.lead", evidence), advice && make("p.advice", make("strong", "Try: "), advice),
    run.conclusion.manual && make("p", manual(run.conclusion)), replay && replayOutcome(run),
  ];
}

// Warnings that are no cause of waiting, but limit what the figures show. One that several runs share is told once.
function caveats(runs) {
  const found = runs.flatMap((run) => run.findings.filter((each) => each.severity === "warning" && each.share == null).map((each) => ({ ...each, run })));
  const kinds = unique(found.map((each) => each.id)).map((id) => found.filter((each) => each.id === id));
  const where = (kind) => runs.length > 1 && kind[0].run.name + (kind.length > 1 ? `, and ${kind.length - 1} more like it` : "");
  return [kinds.slice(0, MOST.warnings).map((kind) => finding(kind[0], where(kind))), omitted(kinds, MOST.warnings, "warning")];
}

function mainOperations(run) {
  const time = (op) => op.count * op.latency_us.mean;
  const ops = run.phases.flatMap((phase) => Object.entries(phase.ops)).filter(([, op]) => op.latency_us).sort(([, a], [, b]) => time(b) - time(a));
  return [
    table([["operation", ".text"], ["count"], ["median when recorded"], ["median"], ["slowest"], ["total", ".minor"], ["where the time went", ".wide.minor"]],
      ops.slice(0, MOST.operations).map(([name, op]) => [name, number(op.count), duration(run.replay?.recorded.ops[name]?.latency_us?.p50),
        duration(op.latency_us.p50), duration(op.latency_us.max), duration(time(op)), bar(op.split_us)])),
    omitted(ops, MOST.operations, "kind"),
  ];
}

// The rates of generated load, with the longer of the runs and the phases down the page.
function results(runs) {
  const names = phaseNames(runs), byRun = report.sweep || runs.length > MOST.columns;
  const cell = (run, name) => {
    const phase = run.phases.find((each) => each.name === name);
    return phase ? [rate(phase), byteRate(phase)].filter((each) => each).join(", ") : "";
  };
  const [rows, columns] = byRun ? [runs, names] : [names, runs];
  const heading = (each) => each.name ?? each, shown = columns.slice(0, MOST.columns), runWord = report.sweep ? "setting" : "run";
  return section("Speed (higher is better)",
    table([[byRun ? runWord : "test", ".name"], ...shown.map((each) => [runs.length > 1 || byRun ? heading(each) : "rate", ".wrap"])],
      rows.slice(0, MOST.rows).map((row) => [heading(row), ...shown.map((column) => byRun ? cell(row, column) : cell(column, row))])),
    runs.some((run) => run.phases.some((phase) => phase.samples?.iops.ci95 != null)) && make("p.faint", "\u00b1 is the 95% confidence interval, from repeating the test."),
    omitted(rows, MOST.rows, byRun ? runWord : "test"), omitted(columns, MOST.columns, "test"));
}

function measured(run) {
  const total = totalOf(opsOf(run)), until = run.start && (run.gaps.length || run.windowed || run.seconds >= 60);
  const when = until ? `from ${run.start} to ${clock(run, run.end_seconds)}, ` : run.start ? `from ${run.start} ` : "";
  return `Measured ${when}for ${seconds(run.seconds)}${run.windowed ? " of a longer recording" : ""}: ${counted(total.count, "operation")}, whose times add up to ${duration(total.time)}.` +
    (run.waiting.length ? ` At the end, ${counted(run.waiting.length, "call")} had waited ${duration(sum(run.waiting.map((call) => call.latency_us)))} and not returned.` : "");
}

function frontOfOne(run) {
  const total = totalOf(opsOf(run)), recorded = run.replay?.recorded.target, troubled = incidentsOf(run).length > 0;
  return [
    header(ownLabel(run) || `${run.filesystem} at ${run.target.path}`,
      `${COMMAND_WORDS[run.command] ?? "File operations"} on ${whereOf(run)}${report.title && ownLabel(run) ? ` (${run.label})` : ""}${run.filter ? `; only ${run.filter}` : ""}.`,
      recorded && `It was recorded on ${run.recorded_filesystem} at ${recorded.path}.`,
      measured(run), run.gaps_text),
    verdict(run), caveats([run]),
    run.fleet && section("The clients, worst first", hostTable(run, run.fleet.hosts.slice(0, MOST.hosts)), omitted(run.fleet.hosts, MOST.hosts, "client")),
    troubled && section(counted(incidentCount(run), "incident"), worstIncidents([run], MOST.incidents), timeline(run, "waiting")),
    total.time > 0 && section("Where the time went", bar(total.split, { large: true }), legend(total, true)),
    hasPhases([run]) ? results([run]) : !troubled && section("The operations that took the most time", mainOperations(run)),
  ];
}

// Such as "5.2 times slower than A". The comparison's summary has the figures and the small print.
function standing(comparison) {
  const { ratio, by } = comparison, first = report.runs[0].name;
  if (!ratio) return `not comparable with ${first}`;
  const times = Math.max(ratio, 1 / ratio), factor = times.toLocaleString("en", { maximumFractionDigits: times < 2 ? 2 : times < 10 ? 1 : 0 });
  const words = comparison.within_noise || factor === "1" ? "not measurably faster or slower" : `${factor} times ${ratio > 1 ? "slower" : "faster"}`;
  return `${words} than ${first}${by === "latency" ? ", at the kinds of operation that both made" : ""}${comparison.different_work ? ", but did different work" : ""}`;
}

function runCards(runs) {
  const totals = runs.map((run) => totalOf(opsOf(run)));
  return section("The runs", runs.slice(0, MOST.runs).map((run, i) => make("div.run",
    make("div", make("strong", run.name), make("div.faint", whereOf(run), run.start && `; ${run.start}`)),
    make("div", bar(totals[i].split), !hasPhases(runs) && totals[i].count > 0 &&
      make("div.faint", `${counted(totals[i].count, "operation")} in ${duration(1e6 * run.seconds)}, mean ${duration(totals[i].time / totals[i].count)}`)),
    make("p", run.conclusion.headline, run.conclusion.advice && [" ", make("strong", "Try: "), run.conclusion.advice]),
    incidentsOf(run).length > 0 && make("div.whole", worstIncidents([run], 1)))),
  legend(totalOf(runs.slice(0, MOST.runs).flatMap(opsOf)), false), omitted(runs, MOST.runs, "run"));
}

function frontOfComparison(runs) {
  const shown = report.comparisons.slice(0, MOST.runs - 1);
  return [
    header(`${runs.length} runs compared`, unique(runs.map((run) => run.filesystem)).join(", ") + (earliest(runs).start ? `; measured from ${earliest(runs).start}` : "")),
    make(shown.length > 1 ? "h1.long" : "h1", shown.map((each) => `${runs[each.run].name} is ${standing(each)}.`).join(" ")),
    shown.map((each) => make("p", each.summary)), caveats(runs), runCards(runs), hasPhases(runs) && results(runs),
  ];
}

function sweepConclusions() {
  const knees = [...report.sweep.knees].sort((a, b) => b.found - a.found);
  return [report.sweep.cheapest, ...knees].filter((each) => each).map((each) => each.summary);
}

// Each cause once, as the last setting that has it shows it. One setting's advice stays in the details,
// since it may be to try what the sweep has already measured.
function sweepCauses(runs) {
  const causes = [...new Map(runs.filter((run) => run.verdict).map((run) => [run.verdict.id, run])).values()];
  return [
    causes.length === 0 && make("p", make("strong", `With ${runs.at(-1).name}, the last setting. `), runs.at(-1).conclusion.headline),
    causes.slice(0, MOST.warnings).map((run) => make("p", make("strong", `With ${run.name}. `), run.conclusion.headline, " ", manual(run.verdict))),
    omitted(causes, MOST.warnings, "cause"),
  ];
}

function frontOfSweep(runs) {
  const keys = Object.keys(runs[0].point).join(" and "), phases = phaseNames(runs);
  const [first = `A sweep over ${keys}.`, ...others] = sweepConclusions();
  const end = first.search(/[^.]\. [A-Z]/) + 2, [headline, rest] = end > 1 ? [first.slice(0, end), first.slice(end + 1)] : [first, ""];
  return [
    header(`How speed depends on ${keys}`, unique(runs.map(labelledPlace)).slice(0, MOST.runs),
      `A benchmark at ${counted(runs.length, "setting")} of ${keys}${earliest(runs).start ? `, measured from ${earliest(runs).start}` : ""}.`),
    make("h1", headline), rest && make("p.lead", rest),
    others.slice(0, MOST.knees).map((text) => make("p", text)), omitted(others, MOST.knees, "conclusion"),
    sweepCauses(runs), caveats(runs), phases.length === 1 && grid(sweepCharts(runs, phases[0]).slice(0, 1)), results(runs),
  ];
}

// Names and advice may be of any length. Lays the page out as for printing, and notes how much it must shrink there.
function fitToSheet(front) {
  document.documentElement.classList.add("sheet");
  front.style.width = `${SHEET.width}px`;
  const height = front.offsetHeight;
  document.documentElement.classList.remove("sheet");
  front.style.cssText = `--fit: ${Math.max(Math.min(SHEET.height / height, 1), 0.6)}`;
}
