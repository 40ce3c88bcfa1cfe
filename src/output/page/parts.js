// The elements that the page is made of. Text only ever goes in as text.
"use strict";

const report = JSON.parse(document.getElementById("report").textContent);
const PART_WORDS = {
  layer: "fsprism's overhead", client: "client", network: "network", metadata: "servers (metadata)", data: "servers (data)",
  disk: "local disk", unknown: "unexplained",
};
const PARTS = Object.keys(PART_WORDS);
const STAGE_WORDS = {
  queue: "queued", cpu: "working", run_queue: "waiting for a CPU", lock: "behind other requests", other_client: "waiting for another client",
  journal: "writing the journal", fetch: "fetching uncached metadata", disk: "waiting for the disk", replica: "waiting for the next copy",
  network: "in transit", sending: "in transit", unseen: "not seen",
};
const stageWords = (stage) => STAGE_WORDS[stage] ?? stage;
const cssValue = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const sum = (values) => values.reduce((total, value) => total + (value || 0), 0);
const unique = (values) => [...new Set(values)];
const percent = (share) => share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
const number = (value) => value == null ? "" : value.toLocaleString("en", value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// Control characters, and those that reorder a line, are shown by their codes.
const visible = (text) => String(text).replace(/[\p{Cc}\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu,
  (letter) => `\\u${letter.codePointAt(0).toString(16).padStart(4, "0")}`);

function duration(us) {
  if (us == null) return "";
  const [size, unit] = us >= 72e8 ? [36e8, "h"] : us >= 3e8 ? [6e7, "min"] : us >= 999500 ? [1e6, "s"] : us >= 999.5 ? [1e3, "ms"] : [1, "\u00b5s"];
  return `${number(us / size)}\u00a0${unit}`;
}

function make(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  node.classList.add(...classes);
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false)
    .map((child) => child instanceof Node ? child : visible(child)));
  return node;
}

// The time of some operations together, by part.
function totalOf(ops) {
  const split = Object.fromEntries(PARTS.map((part) => [part, sum(ops.map((op) => op.count * op.split_us[part]))]));
  return { count: sum(ops.map((op) => op.count)), time: sum(Object.values(split)), split };
}

const opsOf = (run) => run.phases.flatMap((phase) => Object.values(phase.ops));
const phaseNames = (runs) => unique(runs.flatMap((run) => run.phases.map((phase) => phase.name)));

// Only generated load has phases. Any other run is one, whose name says nothing.
const hasPhases = (runs) => runs.some((run) => run.command === "bench");

function rate(phase) {
  const mean = phase.samples?.iops.mean ?? phase.iops, margin = phase.samples?.iops.ci95;
  return mean == null ? "" : `${number(mean)}${margin == null ? "" : `\u00a0\u00b1${number(margin)}`} ${phase.files == null ? "operations" : "files"}/s`;
}

const byteRate = (phase) => !phase.mib_per_second ? ""
  : phase.mib_per_second < 0.1 ? `${number(1024 * phase.mib_per_second)}\u00a0KiB/s` : `${number(phase.mib_per_second)}\u00a0MiB/s`;

// `length` is how much of the room it fills.
function bar(split, { length = 1, large = false } = {}) {
  const whole = sum(PARTS.map((part) => split?.[part]));
  const node = make(large ? "div.bar.large" : "div.bar");
  for (const part of PARTS.filter((each) => split?.[each] > 0)) {
    const share = split[part] / whole, width = share * length;
    const label = large && width > 0.55 ? `${PART_WORDS[part]} ${percent(share)}` : percent(share);
    const segment = make("span", width > (large ? 0.1 : 0.22) && label);
    segment.style.cssText = `width: ${100 * width}%; background: var(--${part})`;
    segment.title = `${PART_WORDS[part]} ${percent(share)}`;
    node.append(segment);
  }
  node.setAttribute("role", "img");
  node.setAttribute("aria-label", [...node.children].map((segment) => segment.title).join(", "));
  return node;
}

function key(colour, ...words) {
  const swatch = make("span.swatch");
  swatch.style.background = colour;
  return make("span", swatch, words);
}

const legend = ({ split, time }, withShares) => make("div.legend", PARTS.filter((part) => split[part] > 0)
  .map((part) => key(`var(--${part})`, PART_WORDS[part], withShares && ` ${percent(split[part] / time)}`)));

const facts = (pairs) => make("dl", pairs.filter(([, value]) => value).map(([name, value]) => [make("dt", name), make("dd", value)]));
const link = (id, tag, ...children) => Object.assign(make(tag, children), { href: `#${id}` });

// A page may have a thousand of these, so each is drawn only when it is opened, by the reader or by unfold().
function fold(tag, id, summary, draw) {
  const node = make(tag, make("summary", summary));
  node.unfold = () => {
    node.open = true;
    if (node.children.length > 1) return;
    node.append(make("div", draw()));
    drawCharts();
  };
  node.addEventListener("toggle", () => node.open && node.unfold());
  return id ? Object.assign(node, { id }) : node;
}

// Each column is a heading and its classes, and is left out if it is empty. A row whose first cell has text starts a group.
function table(columns, rows) {
  const shown = columns.map((_, i) => i).filter((i) => rows.some((row) => row[i]));
  const grouped = rows.some((row) => row[shown[0]] === "");
  return rows.length > 0 && make("div.scroll", make("table",
    make("thead", make("tr", shown.map((i) => make(`th${(columns[i][1] ?? "").replace(/name|wide/, "text")}`, columns[i][0])))),
    make("tbody", rows.map((row) => make(grouped && row[shown[0]] !== "" ? "tr.first" : "tr", shown.map((i) => make(`td${columns[i][1] ?? ""}`, row[i])))))));
}

function section(title, ...children) {
  return children.flat(Infinity).some((child) => child) && make("section", make("h2", title), children);
}

const serverName = (address, name) => name ? `${address} ${name}` : address;

const grid = (charts) => charts.some((each) => each) && make("div.charts", charts);
const manual = (finding) => make("span.faint", `More in ${finding.manual}`);

const finding = (each, where) => make(`p.finding.${each.severity}`,
  make("strong", each.severity === "warning" ? "Warning" : "Note", where && ` (${where})`, ": "), each.text, " ", each.advice, " ", manual(each));
