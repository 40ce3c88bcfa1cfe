// The page: the first sheet, and then the details that it rests on.
const LATENCIES = [["count", ".minor"], ["median", ".minor"], ["p99"], ["max"], ["mean", ".minor"]];
const latencies = (each) => [number(each.count), ...["p50", "p99", "max", "mean"].map((key) => duration(each.latency_us?.[key]))];
const PROBE_WORDS = {
  syscalls: "system calls", sched: "the scheduler", fuse: "FUSE requests", wire: "network traffic", block: "disk requests",
  aio: "asynchronous I/O", faults: "page faults", echo: "round-trip probes",
};

// Programs look for names and attributes that are not there, so only other errors are marked.
function errors(op) {
  const named = Object.entries(op.errors_by_errno ?? {}).map(([name, count]) => `${number(count)}\u00a0${name === "unknown" ? "unnamed" : name}`).join(", ");
  return op.errors > 0 && make(op.unexpected_errors ? "span.trouble" : "span.faint", named || number(op.errors));
}

function operations(run) {
  const figures = (op) => [...latencies(op), errors(op), bar(op.split_us), op.estimated_share > 0.1 && make("span.faint", "estimated")];
  const rows = run.phases.flatMap((phase) => Object.entries(phase.ops).flatMap(([name, op], i) => {
    const before = run.replay?.recorded.ops[name];
    return before ? [["", name, "recorded", ...figures(before)], ["", "", "replayed", ...figures(op)]]
      : [[i || !hasPhases([run]) ? "" : phase.name, name, "", ...figures(op)]];
  }));
  return table([["test", ".text"], ["operation", ".text"], ["run", ".text"], ...LATENCIES, ["errors", ".wrap"], ["where the time went", ".wide"], ["", ".text"]], rows);
}

function rates(run) {
  return hasPhases([run]) && table([["test", ".text"], ["took", ".minor"], ["rate"], ["until the first thread finished", ".minor"], ["data"], ["read from cache"]],
    run.phases.map((phase) => [phase.name, duration(1e6 * phase.seconds), rate(phase), phase.threads > 1 && rate({ iops: phase.first_finisher.iops, files: phase.files }),
      byteRate(phase), phase.cached_share == null ? "" : percent(phase.cached_share)]));
}

function costliest(runs, most) {
  const time = (name) => sum(runs.flatMap((run) => run.phases.map((phase) => phase.ops[name]?.count * phase.ops[name]?.latency_us.mean)));
  return unique(runs.flatMap((run) => Object.keys(run.curves))).sort((a, b) => time(b) - time(a)).slice(0, most);
}

function servers(run) {
  const asked = run.servers.filter((each) => each.requests);
  return section("Servers",
    table([["server", ".text"], ["serves", ".text.minor"], ["requests", ".minor"], ["network round trip"], ["time in server: median"], ["p99", ".minor"], ["max"], ["packets resent", ".minor"]],
      asked.map((each) => [serverName(each.address, each.name), each.role !== "unknown" && each.role, number(each.requests), duration(each.round_trip_us?.p50),
        ...["p50", "p99", "max"].map((key) => duration(each.service_us?.[key])), each.retransmissions > 0 && number(each.retransmissions)])),
    asked.some((each) => !each.service_us) && make("p.faint", "Where a server's own time is missing, it could not be told from the network's."));
}

function insideServers(run) {
  const stages = run.stages.filter((each) => each.share >= 0.005);
  const daemons = run.agents.flatMap((agent) => agent.daemons).filter((each) => each.requests).sort((a, b) => b.requests - a.requests);
  return [
    section("Inside the servers", table([["requests were", ".name"], ["in", ".name"], ["on account of", ".name"], ["for"], ["share"]],
      stages.map((each) => [`${"\u203a".repeat(each.depth)} ${stageWords(each.stage)}`, `${each.daemon} on ${each.host}`, each.culprit, duration(1e6 * each.waited_seconds), percent(each.share)])),
      stages.some((each) => each.depth) && make("p.faint", "\u203a is in a server that another was waiting for, and is a part of that wait.")),
    section("Who keeps the servers busy", table([["daemon", ".name"], ["CPU", ".minor"], ["client", ".name"], ["share"], ["requests/s"], ["mean", ".minor"]],
      daemons.flatMap((daemon) => daemon.clients.filter((each, i) => i < 5 || each.own).map((each, i) => [i ? "" : `${daemon.name} on ${daemon.host}`, i ? "" : percent(daemon.cpu_share),
        each.name + (each.own ? ", this client" : ""), percent(each.share), number(each.requests_per_second), duration(each.mean_us)])))),
  ];
}

function clients(run) {
  const longest = Math.max(...run.clients.map((client) => client.latency_us?.mean ?? 0));
  return table([["client", ".name"], ["ranks", ".minor"], ["finished last in", ".minor"], ...LATENCIES, ["mean, to scale", ".wide"]],
    run.clients.map((each) => [each.name, each.ranks, `${each.last_in_phases} of ${run.phases.length}`, ...latencies(each),
      bar(each.split_us, { length: each.latency_us?.mean / longest })]));
}

const busiest = (run, kind) => section(`Busiest ${kind}`, table([["name", ".name"], ["count", ".minor"], ["total"], ["mean"], ["where the time went", ".wide"]],
  run[kind].map((each) => [(kind === "cgroups" && each.container) || each.name, number(each.count), duration(each.count * each.mean_us), duration(each.mean_us), bar(each.split_us)])));

// Without `hindsight`, the timeline of waiting, the incidents and the hosts are elsewhere on the page.
function details(run, { hindsight = true, onFront = false } = {}) {
  const [slowest, others] = [run.slowest.slice(0, 3), run.slowest.slice(3)], best = run.best_change, total = totalOf(opsOf(run));
  return [
    hindsight && [section("Each incident", !onFront && incidentsOf(run).length > 0 && timeline(run, "waiting"), incidentList(run)), section("All clients", run.fleet && allHosts(run))],
    section("All findings", run.findings.map((each) => finding(each))),
    section("Operations", total.count > 0 && [legend(total, false), operations(run)]),
    section("Rates", rates(run)),
    section("Clients", clients(run)),
    section("Latency", grid([distributionChart("The operations that took the most time", costliest([run], 5).map((name) => [name, run.curves[name]]))])),
    section("Over time", hindsight && !incidentsOf(run).length ? timeline(run, "waiting", "load") : timeline(run, "load")),
    servers(run), insideServers(run),
    section("Still waiting", waterfalls(run, run.waiting.slice(0, 10))),
    section("Slowest operations", waterfallNote(run.slowest), waterfalls(run, slowest),
      others.length > 0 && make("details", make("summary", `${others.length} more`), waterfalls(run, others))),
    ["workloads", "processes", "cgroups", "directories", "files"].map((kind) => busiest(run, kind)),
    section("A projection", best && make("p", `By calculation, ${best.text} would save ${percent(best.saving)} of the time in file operations.`)),
  ];
}

function setup(run) {
  const { command, ...circumstances } = {
    ...run.setup, measured: run.via === "layer" ? "through a FUSE mount of fsprism's own, on top of the filesystem" : "on the filesystem as it is mounted",
    watched: run.probes.attached.map((name) => PROBE_WORDS[name] ?? name).join(", "),
  };
  const jobs = run.phases.filter((phase) => Object.keys(phase.settings ?? {}).length > 1);
  return section("To repeat it", command && make("pre", command), facts(Object.entries(circumstances)),
    jobs.length > 0 && make("details", make("summary", "Each test's settings"),
      facts(jobs.map((phase) => [phase.name, Object.entries(phase.settings).map((pair) => pair.join("=")).join(" ")]))));
}

// Within each phase, the bars are to scale. Elapsed time and calls are those of one sample.
function sideBySide(runs) {
  const perSample = (phase, total) => total / (phase.samples?.count ?? 1);
  return table([["test", ".text"], [report.sweep ? "setting" : "run", ".name"], ["elapsed"], ["operations", ".minor"], ["rate"], ["data", ".minor"], ["mean", ".minor"], ["mean, to scale", ".wide"]],
    phaseNames(runs).flatMap((name) => {
      const rows = runs.map((run) => [run, run.phases.find((phase) => phase.name === name)]).filter(([, phase]) => phase)
        .map(([run, phase]) => [run, phase, totalOf(Object.values(phase.ops))]);
      const longest = Math.max(...rows.map(([, , total]) => total.time / total.count || 0));
      return rows.map(([run, phase, total], i) => [i || !hasPhases([run]) ? "" : name, run.name, duration(perSample(phase, 1e6 * phase.seconds)), number(perSample(phase, total.count)),
        rate(phase), byteRate(phase), duration(total.time / total.count || null), bar(total.split, { length: total.time / total.count / longest })]);
    }));
}

function contrasts(comparison) {
  const other = report.runs[comparison.run];
  const gap = (row) => row.within_noise ? "within noise" : row.gap_part && Math.abs(Math.log(row.latency_ratio)) > Math.log(1.1) ? `${PART_WORDS[row.gap_part]} ${percent(row.gap_share)}` : "";
  const times = (factor) => factor > 0 && factor < Infinity ? `${number(factor)}\u00d7` : "";
  return [make("h3", `${other.name} against ${report.runs[0].name}`), make("p", comparison.summary),
    table([["test", ".text"], ["operation", ".text"], ["judged by", ".text"], ["times slower"], ["95% interval", ".minor"], ["count", ".minor"], ["mean latency", ".minor"], ["where the difference is", ".text"]],
      comparison.rows.map((row) => [row.op || !hasPhases([other]) ? "" : row.phase, row.op ?? "overall", row.by, times(row.ratio), row.ci95?.map(number).join(" to "),
        times(row.calls?.[1] / row.calls?.[0]), times(row.latency_ratio), gap(row)]))];
}

const foldedRun = (run) => fold("details", runId(run), `${run.name}: ${run.conclusion.headline}`,
  () => [make("p.faint", whereOf(run), run.start && `; ${run.start}`, run.gaps_text && `. ${run.gaps_text}`), verdict(run, "h3"), details(run)]);

function detailsOfSeveral(runs) {
  const warnings = new Map(runs.flatMap((run) => run.findings.filter((each) => each.severity === "warning")
    .map((each) => [report.sweep ? each.id : each.id + run.name, finding(each, run.name)])).reverse());
  return [
    report.sweep && section("Curves", sweepConclusions().map((text) => make("p", text)), phaseNames(runs).slice(0, 40).map((name) => grid(sweepCharts(runs, name)))),
    section("All warnings", [...warnings.values()].reverse()),
    section("Side by side", legend(totalOf(runs.flatMap(opsOf)), false), sideBySide(runs)),
    section("Ratios", report.comparisons.map(contrasts)),
    !report.sweep && section("Latency", grid(costliest(runs, 4).map((name) =>
      distributionChart(name, runs.filter((run) => run.curves[name]).map((run) => [run.name, run.curves[name]]))))),
    section("Each run", runs.map(foldedRun)),
  ];
}

function layoutOf(runs) {
  if (runs[0].among_mounts) return [frontOfMounts(runs), detailsOfMounts(runs)];
  if (runs.length === 1 && !report.sweep) return [frontOfOne(runs[0]), [details(runs[0], { onFront: true }), setup(runs[0])]];
  return [report.sweep ? frontOfSweep(runs) : frontOfComparison(runs), [detailsOfSeveral(runs), setup(runs[0])]];
}

function drawPage(runs) {
  const [opening, rest] = layoutOf(runs), front = make("div.front", opening);
  document.querySelector("main").append(front);
  fitToSheet(front);
  front.after(make("div", rest));
  drawCharts();
  followChoices();
}

drawPage(report.runs);
