// The charts. The parts keep their colours to themselves, so other lines differ by dash and mark.
const INKS = ["#2b83c9", "#9f7fd1", "#7d8793", "#bf7b3a", "#2aa7a0"];
const MARKS = ["circle", "rect", "triangle", "rectRot", "crossRot"];
const DASHES = [[], [7, 3], [2, 3], [10, 3, 2, 3]];
const pendingCharts = [];

const lineStyle = (i) => ({
  borderColor: INKS[i % INKS.length], backgroundColor: INKS[i % INKS.length], borderWidth: 2,
  borderDash: DASHES[i % DASHES.length], pointStyle: MARKS[i % MARKS.length], pointRadius: 4,
});

function chart(title, type, data, scales, showLegend = true) {
  if (typeof Chart === "undefined") return null;
  const canvas = make("canvas");
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", visible(title));
  for (const set of data.datasets) set.label = visible(set.label);
  const legendOptions = { display: showLegend, position: "bottom", labels: { boxWidth: 22, boxHeight: type === "bar" ? 10 : 0 } };
  pendingCharts.push(() => new Chart(canvas, {
    type, data,
    options: { animation: false, maintainAspectRatio: false, scales, plugins: { legend: legendOptions } },
  }));
  return make("div", make("h3", title), make("div.chart", canvas));
}

// Greys that read on paper and in both modes.
function drawCharts() {
  if (typeof Chart === "undefined") return;
  Chart.defaults.color = "#7d8793";
  Chart.defaults.borderColor = "#8883";
  Chart.defaults.font.family = "system-ui, sans-serif";
  pendingCharts.splice(0).forEach((draw) => draw());
}

const titled = (text) => ({ display: true, text: visible(text) });
const timeAxis = { beginAtZero: true, ticks: { callback: duration } };
const isRound = (value) => [1, 3].includes(Number(value.toExponential(3).split("e")[0]));

function distributionChart(title, curves) {
  const datasets = curves.map(([label, points], i) => ({
    label, data: [[points[0][0], 0], ...points].map(([x, y]) => ({ x, y })), clip: 4, ...lineStyle(i), pointRadius: 0,
  }));
  return curves.length > 0 && chart(title, "line", { datasets }, {
    x: { type: "logarithmic", grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 12, callback: (us) => isRound(us) ? duration(us) : null } },
    y: { min: 0, max: 1, ticks: { stepSize: 0.25, callback: percent }, title: titled("operations at most this slow") },
  });
}

function splitChart(title, labels, splits, xTitle) {
  const datasets = PARTS.filter((part) => splits.some((split) => split?.[part] > 0)).map((part) => ({
    label: PART_WORDS[part], data: splits.map((split) => split?.[part]), backgroundColor: cssValue(part),
    barPercentage: labels.length > 40 ? 1 : 0.85, categoryPercentage: 1, maxBarThickness: 64,
  }));
  return chart(title, "bar", { labels: labels.map(visible), datasets }, {
    x: { stacked: true, grid: { display: false }, title: titled(xTitle), ticks: { maxRotation: 0, maxTicksLimit: 12 } },
    y: { stacked: true, ...timeAxis },
  });
}

// Along the key with the most values, with a line for each combination of the others.
function sweepCharts(runs, phaseName) {
  const valuesOf = (key) => [...new Map(runs.map((run) => [run.point[key], run.quantities[key]]))].sort((a, b) => a[1] - b[1]).map(([value]) => value);
  const key = Object.keys(runs[0].point).reduce((best, each) => valuesOf(each).length >= valuesOf(best).length ? each : best);
  const values = valuesOf(key), lines = new Map();
  for (const run of runs) {
    const others = run.name.split(", ").filter((word) => word !== `${key}=${run.point[key]}`).join(", ");
    if (!lines.has(others)) lines.set(others, []);
    lines.get(others)[values.indexOf(run.point[key])] = run.phases.find((phase) => phase.name === phaseName);
  }
  const inBytes = key === "block-size";
  const datasets = [...lines].map(([label, phases], i) => ({
    label, data: Array.from(phases, (phase) => inBytes ? phase?.mib_per_second : phase?.iops), ...lineStyle(i),
  }));
  const [label, phases] = [...lines].at(-1);
  const splits = Array.from(phases, (phase) => {
    const total = totalOf(Object.values(phase?.ops ?? {}));
    return Object.fromEntries(PARTS.map((part) => [part, total.split[part] / total.count]));
  });
  const unit = inBytes ? "MiB" : phases.some((phase) => phase?.files != null) ? "files" : "operations";
  return [
    chart(`${phaseName}: ${unit} a second`, "line", { labels: values.map(visible), datasets },
      { x: { title: titled(key), offset: true, grid: { display: false } }, y: { beginAtZero: true, title: titled(`${unit}/s`) } }, lines.size > 1),
    splitChart(`${phaseName}: mean latency${label && ` with ${label}`}`, values, splits, key),
  ];
}
