// Incidents: their marks on the timeline, their list, and the detail of the one that is chosen.
const ROOM_FOR_A_NUMBER = { wide: 0.04, phone: 0.09 }; // of the timeline's width
const MOST_SUFFERERS = 5;

const incidentsOf = (run) => run.incidents ?? [];
const incidentCount = (run) => incidentsOf(run).length + run.lesser_incidents;
const incidentsIn = ({ run, from, to }) => incidentsOf(run).filter((each) => each.start_seconds < to && each.start_seconds + each.seconds > from);
const worstFirst = (incidents) => [...incidents].sort((a, b) => b.extra_wait_seconds - a.extra_wait_seconds);
const numberOf = (run, incident) => run.incidents.indexOf(incident) + 1;
const runId = (run) => `run-${report.runs.indexOf(run) + 1}`;
const incidentId = (run, incident) => `${report.runs.length > 1 ? `${runId(run)}-` : ""}incident-${numberOf(run, incident)}`;
const lasted = (incident) => `${seconds(incident.seconds)}${incident.ongoing ? " and still going on" : ""}`;
const sentence = (clause) => clause.replace(/^[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1));

// Where they crowd, the worst get their numbers. The list has all of them, also for the keyboard.
function markers(view) {
  const { run } = view, numbered = [];
  const marks = worstFirst(incidentsIn(view)).map((incident) => {
    const middle = (Math.max(incident.start_seconds, view.from) + Math.min(incident.start_seconds + incident.seconds, view.to)) / 2;
    const room = Math.min(...numbered.map((other) => Math.abs(view.share(other) - view.share(middle)))), fits = room >= ROOM_FOR_A_NUMBER.wide;
    const badge = fits && make(room < ROOM_FOR_A_NUMBER.phone ? "span.badge.minor" : "span.badge", numberOf(run, incident));
    const mark = placed(view, link(incidentId(run, incident), "a.mark", badge), middle);
    if (fits) numbered.push(middle);
    else mark.tabIndex = -1;
    mark.title = visible(incident.brief);
    mark.setAttribute("aria-label", mark.title);
    return [middle, mark];
  });
  return marks.length > 0 && make("div.plot", make("span"), make("div.marks", marks.sort(([a], [b]) => a - b).map(([, mark]) => mark)));
}

function incidentInWords(run, incident, withName) {
  return make("p.told", link(incidentId(run, incident), "a.badge", numberOf(run, incident)), make("span", withName && make("strong", run.name, ". "), incident.brief));
}

// The worst of these runs' incidents, in the order of time.
function worstIncidents(runs, most) {
  const all = runs.flatMap((run) => incidentsOf(run).map((incident) => ({ run, incident, extra_wait_seconds: incident.extra_wait_seconds })));
  const shown = worstFirst(all).slice(0, most).sort((a, b) => a.incident.start_seconds - b.incident.start_seconds), count = sum(runs.map(incidentCount));
  return [shown.map(({ run, incident }) => incidentInWords(run, incident, runs.length > 1)),
    count > shown.length && make("p.faint", `${shown.length > 1 ? `These are the worst ${shown.length}` : "This is the worst"} of ${number(count)}. The details have more.`)];
}

function sufferers(incident) {
  const rows = (kind, list) => list.slice(0, MOST_SUFFERERS).map((each, i) => [i ? "" : kind, each.name, number(each.count), seconds(each.waited_seconds)]);
  return table([["", ".text"], ["name", ".name"], ["operations"], ["waited"]], [...rows("workload", incident.workloads), ...rows("process", incident.processes)]);
}

// Beyond its servers' first and last points, the recording may have ended.
function serversDuring(run, incident) {
  const waits = incident.server_waits, end = incident.start_seconds + incident.seconds;
  const times = waits.servers.flatMap(({ points }) => points.length ? [points[0][0], points.at(-1)[0] + waits.interval_seconds] : []);
  const [from, to] = [Math.min(incident.start_seconds, ...times), Math.max(end, ...times)];
  const view = run.windowed ? viewOf(run, from, to) : viewOf(run, Math.max(from, run.start_seconds), Math.min(to, run.end_seconds));
  const lines = view.to > view.from && serverPlot(view, waits);
  const { split } = totalOf(Object.values(incident.ops));
  const drawn = sum(waits.servers.flatMap(({ points }) => points.filter(([time]) => time + waits.interval_seconds > incident.start_seconds && time < end).map(([, waited]) => 1e6 * waited)));
  return lines && make("div.timeline", lines, clockAxis(view),
    2 * drawn < split.metadata + split.data && make("p.faint", "Most of its time in the servers could not be put down to one of them, and is in none of these lines."));
}

// With the date and the zone, so that they mean the same on another day and another host.
function windowOptions(run, { window: { from, to }, start_seconds, seconds: length }) {
  const quoted = (text) => /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
  const [start, end] = from ? [from, to].map((time) => time.replace(".000", "")) : [`${Math.floor(start_seconds)}s`, `${Math.ceil(start_seconds + length + 1)}s`];
  return `--from ${start} --to ${end}${run.among_mounts && !run.fleet ? ` --path ${quoted(run.target.path)}` : ""}`;
}

function incidentDetail(run, incident) {
  const part = (title, ...children) => children.flat(Infinity).some((child) => child) && [make("h3", title), children];
  const ops = Object.entries(incident.ops).sort(([, a], [, b]) => totalOf([b]).time - totalOf([a]).time);
  return [
    incident.agreement && make("p", make("strong", incident.agreement)), make("p", incident.text),
    facts([["cause", incident.id && `${incident.id}${incident.share == null ? "" : `, ${percent(incident.share)} of the waiting`}`], ["culprit", incident.culprit],
      ["when", `${clock(run, incident.start_seconds)} to ${clock(run, incident.start_seconds + incident.seconds)}`],
      ["cost", `${seconds(incident.extra_wait_seconds)} of waiting beyond the usual`]]),
    incident.advice && make("p.advice", make("strong", "Try: "), incident.advice), incident.manual && make("p", manual(incident)),
    serversDuring(run, incident), part("What the clients blame", incident.blamed.length > 1 && blames(incident.blamed)),
    part("Who suffered", sufferers(incident)),
    part("Its operations", ops.length > 0 && [legend(totalOf(ops.map(([, op]) => op)), false),
      table([["operation", ".text"], ...LATENCIES, ["errors", ".wrap"], ["where the time went", ".wide"]], ops.map(([name, op]) => [name, ...latencies(op), errors(op), bar(op.split_us)]))]),
    part("Still waiting", waterfalls(run, incident.waiting)), part("Its slowest operations", waterfallNote(incident.slowest), waterfalls(run, incident.slowest)),
    make("h3", "To report on it alone, add"), make("pre.options", windowOptions(run, incident)),
  ];
}

function incidentList(run) {
  const row = (incident) => fold("details.incident", incidentId(run, incident),
    [make("span.badge", numberOf(run, incident)), make("span.when", clock(run, incident.start_seconds), make("span.faint", ` for ${lasted(incident)}`)), make("span.what", sentence(incident.headline))],
    () => incidentDetail(run, incident));
  return [incidentsOf(run).map(row),
    run.lesser_incidents > 0 && make("p.faint", `${counted(run.lesser_incidents, "lesser incident")} did not fit; a narrower window has room for more.`)];
}

// An id such as run-2-incident-3 is within the fold run-2, which may not have been drawn yet.
function choose(id) {
  const outer = id.match(/^run-\d+/)?.[0];
  if (!document.getElementById(id)) document.getElementById(outer)?.unfold?.();
  const chosen = document.getElementById(id);
  document.querySelectorAll(".chosen").forEach((each) => each.classList.remove("chosen"));
  if (!chosen) return;
  document.querySelectorAll(".incident[open]").forEach((each) => { each.open = each === chosen; });
  for (let node = chosen; node; node = node.parentElement) node.unfold?.();
  [chosen, ...document.querySelectorAll(`a[href="#${CSS.escape(id)}"]`)].forEach((each) => each.classList.add("chosen"));
  chosen.querySelector(":scope > summary")?.focus({ preventScroll: true });
  chosen.scrollIntoView();
}

function followChoices() {
  addEventListener("hashchange", () => choose(location.hash.slice(1)));
  // A link to where the address already points raises no event.
  addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && choose(location.hash.slice(1)));
  addEventListener("beforeprint", () => {
    const closed = [...document.querySelectorAll(".incident:not([open])")];
    closed.forEach((each) => each.unfold());
    addEventListener("afterprint", () => closed.forEach((each) => { each.open = false; }), { once: true });
  });
  if (location.hash) choose(location.hash.slice(1));
}
