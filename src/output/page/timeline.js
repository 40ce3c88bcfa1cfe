// Plots over time, on one axis of the clock. They are SVG, stretched to any width, so a page can
// have hundreds of them and print them all. A view is the stretch of one run that they show.
const MOST_COLUMNS = 600, MOST_LINES = 200, SERVERS_KEPT_A_SECOND = 8;
const SERVER_INKS = ["#2b83c9", "#d6589b", "#bf7b3a", "#2aa7a0", "#9f7fd1"]; // grey is for the others
const LEAST_COVERED = 0.5; // seconds of a column
const PLOT = { width: 1000, height: 100 };

// `recorded` has its stretches between the gaps, and `repeated` those that a step back of the clock made twice.
function viewOf(run, from = run.start_seconds, to = run.end_seconds) {
  const gaps = run.gaps.map((gap) => ({ ...gap, ends: [gap.start_seconds, gap.start_seconds + gap.seconds].sort((a, b) => a - b) }))
    .filter(({ ends }) => ends[0] < to && ends[1] > from).sort((a, b) => a.ends[0] - b.ends[0]);
  const recorded = [];
  let reached = from;
  for (const [start, end] of [...gaps.filter((gap) => gap.seconds > 0).map((gap) => gap.ends), [to, to]]) {
    if (start > reached) recorded.push([reached, start]);
    reached = Math.max(reached, end);
  }
  const repeated = gaps.filter((gap) => gap.seconds < 0).map((gap) => gap.ends);
  return { run, from, to, gaps, recorded, repeated, share: (time) => Math.min(Math.max((time - from) / (to - from), 0), 1) };
}

// Columns of whole intervals. `rates` turns pairs of a time and an amount into each column's amount for each second that was recorded.
function columnsOf(view, interval) {
  let step = interval;
  while ((view.to - view.from) / step > MOST_COLUMNS) step *= 2;
  const first = Math.floor(view.from / step), count = Math.max(Math.ceil(view.to / step) - first, 1);
  const at = (time) => Math.min(Math.max(Math.floor(time / step) - first, 0), count - 1);
  const cut = ([from, to]) => Array.from({ length: at(to) - at(from) + 1 }, (_, i) => at(from) + i)
    .map((column) => ({ column, from: Math.max(from, (first + column) * step), to: Math.min(to, (first + column + 1) * step) })).filter((piece) => piece.to > piece.from);
  const stretches = view.recorded.map(cut).filter((pieces) => pieces.length), covered = Array(count).fill(0);
  for (const piece of [...stretches.flat(), ...view.repeated.flatMap(cut)]) covered[piece.column] += piece.to - piece.from;
  // A moment at the edge of a gap has too few calls for a rate of its own, and would look like a drop to zero.
  for (const pieces of stretches.filter((each) => each.length > 1))
    for (const [edge, next] of [[pieces[0], pieces[1]], [pieces.at(-1), pieces.at(-2)]])
      if (covered[edge.column] < LEAST_COVERED && covered[next.column] >= LEAST_COVERED) edge.column = next.column;
  const rates = (pairs) => {
    const values = Array(count).fill(0);
    for (const [time, amount] of pairs) values[at(time)] += amount ?? 0;
    return values.map((value, i) => covered[i] ? value / Math.max(covered[i], LEAST_COVERED) : 0);
  };
  return { step, stretches, rates, at, startOf: (time) => Math.max((first + at(time)) * step, view.from) };
}

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Each stretch is drawn by itself, so nothing crosses a gap.
function stepPath(view, { stretches }, values, top, filled) {
  const x = (time) => +(PLOT.width * view.share(time)).toFixed(2), y = (value) => +(PLOT.height * (1 - value / top)).toFixed(1);
  return stretches.map((pieces) => {
    const heights = pieces.map((piece) => y(values[piece.column]));
    const steps = pieces.map((piece, i) => heights[i] === heights[i + 1] ? "" : `V${heights[i]}H${x(piece.to)}`).join("");
    return `M${x(pieces[0].from)} ${filled ? PLOT.height : heights[0]}${steps}${filled ? `V${PLOT.height}Z` : ""}`;
  }).join("");
}

function placed(view, node, from, to) {
  node.style.left = `${100 * view.share(from)}%`;
  if (to != null) node.style.width = `${100 * (view.share(to) - view.share(from))}%`;
  return node;
}

const gapWords = (run, gap) => `${gap.kind === "clock_step" ? "The clock went" : "Nothing was recorded"} from ${clock(run, gap.start_seconds)} to ${clock(run, gap.start_seconds + gap.seconds)}`;

function shading(view) {
  return [
    view.gaps.map((gap) => placed(view, make(gap.kind === "clock_step" ? "div.clock-step" : "div.gap"), ...gap.ends)),
    incidentsIn(view).map((each) => placed(view, make("div.spell"), each.start_seconds, each.start_seconds + each.seconds)),
  ];
}

// Tells the figures under the pointer.
function addReadout(area, view, columns, wordsFor) {
  const tip = make("div.tip");
  area.addEventListener("pointermove", (event) => {
    const box = area.getBoundingClientRect(), share = (event.clientX - box.left) / box.width, time = view.from + share * (view.to - view.from);
    const gap = view.gaps.find((each) => each.seconds > 0 && each.ends[0] <= time && time < each.ends[1]);
    const lines = gap ? [gapWords(view.run, gap)] : [clock(view.run, columns.startOf(time)), ...wordsFor(columns.at(time))];
    tip.replaceChildren(...lines.map((line) => make("div", line)));
    tip.style.cssText = share < 0.5 ? `left: ${100 * share + 2}%` : `right: ${102 - 100 * share}%`;
    area.append(tip);
  });
  area.addEventListener("pointerleave", () => tip.remove());
}

// Minutes in a second would only puzzle.
const waitWords = (us) => us < 1e6 ? duration(us) : `${number(us / 1e6)}\u00a0s`;

function roundAbove(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].map((each) => each * power).find((each) => each >= value) ?? 10 * power;
}

// Each series has a `name`, `values` by column and perhaps a `colour`. The first is drawn on top.
function plot(view, columns, { kind, title, series, stacked, show = waitWords }) {
  const heights = series.map(({ values }, i) => stacked ? values.map((_, column) => sum(series.slice(0, i + 1).map((each) => each.values[column]))) : values);
  const most = Math.max(0, ...heights.map((values) => Math.max(...values))), top = most && roundAbove(most);
  if (!top) return null;
  const paths = series.map(({ name, colour }, i) => svg("path", {
    d: stepPath(view, columns, heights[i], top, stacked), "data-name": visible(name), class: stacked ? "area" : colour ? "line" : "line lesser", style: colour ? `color: ${colour}` : "",
  }));
  const area = make("div.area", shading(view), svg("svg", { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, preserveAspectRatio: "none", role: "img", "aria-label": title }, ...paths.reverse()));
  addReadout(area, view, columns, (column) => series.filter((each) => each.values[column] > 0).sort((a, b) => b.values[column] - a.values[column])
    .slice(0, 5).map((each) => `${each.name}: ${show(each.values[column])}`));
  const named = series.filter((each) => each.colour), others = series.length - named.length;
  return make(`div.plot.${kind}`,
    make("div.legend", make("strong", title), kind !== "rate" && named.map((each) => key(each.colour, each.name)), others > 0 && key("var(--lesser)", counted(others, "other"))),
    make("div.scale", [top, top / 2].map((value) => make("span", show(value))), make("span", "0")), area);
}

const partSeries = (run, columns) => PARTS.map((part) => ({
  name: PART_WORDS[part], colour: `var(--${part})`, values: columns.rates(run.intervals.map((each) => [each.start_seconds, each.waited_us[part]])),
})).filter((each) => each.values.some((value) => value > 0));

const callRates = (run, columns) => columns.rates(run.intervals.map((each) => [each.start_seconds, each.count]));

function waitingPlot(view) {
  const columns = columnsOf(view, view.run.intervals[0].seconds);
  return plot(view, columns, { kind: "waiting", title: "Waiting in each second", series: partSeries(view.run, columns), stacked: true });
}

function loadPlots(view) {
  const columns = columnsOf(view, view.run.intervals[0].seconds), rates = callRates(view.run, columns);
  const means = partSeries(view.run, columns).map((each) => ({ ...each, values: each.values.map((value, i) => rates[i] ? value / rates[i] : 0) }));
  return [
    plot(view, columns, { kind: "rate", title: "Operations a second", series: [{ name: "operations/s", colour: INKS[0], values: rates }], show: number }),
    plot(view, columns, { kind: "latency", title: "Mean latency", series: means, stacked: true }),
  ];
}

// A server ranks by what it made calls wait beyond its own median, so one that stalled once comes before one that is only busy.
function rankedServers(view, waits) {
  const columns = columnsOf(view, waits.interval_seconds);
  const servers = waits.servers.map(({ address, points }) => {
    const values = columns.rates(points.map(([time, waited]) => [time, 1e6 * waited])), usual = [...values].sort((a, b) => a - b)[values.length >> 1];
    return { address, values, total: sum(values), excess: sum(values.map((value) => Math.max(value - usual, 0))) };
  }).sort((a, b) => b.excess - a.excess);
  const busiest = servers.reduce((most, each) => each.total > most.total ? each : most, servers[0]);
  return { columns, servers: servers.length ? unique([...servers.slice(0, SERVER_INKS.length - 1), busiest, ...servers]) : [] };
}

// A server that has a colour in the whole run's plot keeps it in an incident's.
function serverPlot(view, waits) {
  if (!waits) return null;
  const { run } = view, { columns, servers } = rankedServers(view, waits), worst = servers.slice(0, SERVER_INKS.length).map((each) => each.address);
  run.coloured ??= run.server_waits === waits || !run.server_waits ? worst : rankedServers(viewOf(run), run.server_waits).servers.slice(0, SERVER_INKS.length).map((each) => each.address);
  const spare = SERVER_INKS.filter((_, i) => !worst.includes(run.coloured[i]));
  const series = servers.slice(0, MOST_LINES).map(({ address, values }, i) => ({
    values, name: serverName(address, run.servers.find((each) => each.address === address)?.name),
    colour: i < SERVER_INKS.length && (SERVER_INKS[run.coloured.indexOf(address)] ?? spare.shift()),
  }));
  return plot(view, columns, { kind: "servers", title: "Waiting for each server", series });
}

function clockAxis(view) {
  const { run, from, to } = view, zones = run.zones.length ? unique([from, to].map((time) => zoneAt(run, time).name)) : [];
  const ticks = clockTicks(run, from, to).filter(([time]) => view.share(time) < 0.93);
  return make("div.plot", make("span.zone", zones.length === 1 && zones),
    make(zones.length > 1 ? "div.axis.tall" : "div.axis", ticks.map(([time, label], i) => placed(view, make(i % 2 || view.share(time) > 0.8 ? "span.minor" : "span", label), time))));
}

function timelineNote(view) {
  const { run } = view, { step } = columnsOf(view, run.intervals[0].seconds), has = (kind) => view.gaps.some((gap) => gap.kind === kind);
  return make("div.legend.faint", incidentsIn(view).length > 0 && make("span", make("span.swatch.spell"), "incident"),
    has("not_recorded") && make("span", make("span.swatch.gap"), "not recorded"), has("clock_step") && make("span", make("span.swatch.clock-step"), "a step of the clock"),
    make("span", "Calls that wait together add up.", step > 1 && ` Each column is the mean of ${seconds(step)}.`,
      run.server_waits?.servers.length > SERVERS_KEPT_A_SECOND && ` Each second kept only its ${SERVERS_KEPT_A_SECOND} most awaited servers.`));
}

const hasTimeline = (run) => run.intervals.length > (run.incidents?.length ? 0 : 1) && run.end_seconds > run.start_seconds;

// `which` has "waiting", "load" or both.
function timeline(run, ...which) {
  if (!hasTimeline(run)) return null;
  const view = viewOf(run), waiting = which.includes("waiting");
  const plots = [waiting && [waitingPlot(view), serverPlot(view, run.server_waits)], which.includes("load") && loadPlots(view)].flat().filter((each) => each);
  return plots.length > 0 && make("div.timeline", plots, clockAxis(view), waiting && [markers(view), timelineNote(view)]);
}
