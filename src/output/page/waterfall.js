// One operation and its requests, on one axis of time. A bar says only when something happened. Who
// spent the time is said in words, since the order of those shares within a request is not known.
const LEAST_SHOWN_STAGE = 0.02; // of its request, or of the operation if that is shorter

// Round times from `from` on, that leave room for their labels before `to`.
function ticksBetween(from, to) {
  const power = 10 ** Math.floor(Math.log10((to - from) / 5));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => 5 * each >= to - from) ?? 10 * power;
  return Array.from({ length: 6 }, (_, i) => (Math.ceil(from / step) + i) * step).filter((us) => us <= to - 0.15 * (to - from));
}

function shares(split) {
  const whole = sum(Object.values(split ?? {}));
  return PARTS.filter((part) => whole > 0 && split[part] >= 0.05 * whole).map((part) => `${PART_WORDS[part]} ${duration(split[part])}`).join(", ");
}

function stagePart(request, stage) {
  if (stage.stage === "network" || stage.stage === "sending") return "network";
  return stage.depth || request.role === "data" ? "data" : "metadata";
}

function timeAxisOf(call) {
  const intervals = call.requests.flatMap((request) => [request, ...request.stages]);
  const from = Math.min(0, ...intervals.map((each) => each.start_us));
  const to = Math.max(call.latency_us, from + 0.001, ...intervals.map((each) => each.start_us + each.duration_us));
  const place = (node, start, length) => {
    node.style.left = `${100 * (start - from) / (to - from)}%`;
    if (length != null) node.style.width = `${100 * length / (to - from)}%`;
    return node;
  };
  const tick = (us) => place(make("span", us ? (us < 0 ? "\u2212" : "") + duration(Math.abs(us)) : "0"), us);
  return { place, ruler: make("div.step", make("span"), make("div.axis", ticksBetween(from, to).map(tick))) };
}

function waterfall(run, call) {
  const { place, ruler } = timeAxisOf(call);
  const line = (kind, words, { start_us, duration_us }, colour, indent) => {
    const label = make("span", words), interval = place(make("div.interval"), start_us, duration_us);
    label.style.paddingLeft = `${indent}em`;
    interval.style.background = `var(--${colour})`;
    return make(`div.step.${kind}`, label, make("div.lane", place(make("div.during"), 0, call.latency_us), interval));
  };
  const stageLine = (request, each) => line("stage",
    [`${duration(each.duration_us)} ${stageWords(each.stage)}${each.culprit ? `: ${each.culprit}` : ""} `, make("span.faint", `(${stagePart(request, each) === "network" ? "to or from" : "in"} ${each.daemon} on ${each.host})`)],
    each, stagePart(request, each), each.depth + 1);
  const requestLines = (request) => [
    line("request", [`${duration(request.duration_us)} ${request.type} #${request.id} to ${serverName(request.server, request.name)} `,
      shares(request.split_us) && make("span.faint", `(of the wait: ${shares(request.split_us)})`)], request, "faint", 0),
    request.stages.filter((each) => each.duration_us >= LEAST_SHOWN_STAGE * Math.min(request.duration_us, call.latency_us)).map((each) => stageLine(request, each)),
  ];
  return make("div.slow-call",
    make("p", make("strong", `${duration(call.latency_us)} ${call.op}`), ` ${call.path ?? ""} `,
      make("span.faint", `by ${call.process}[${call.pid}]${call.workload ? ` (${call.workload})` : ""}, ${run.zones.length ? "at " : ""}${clock(run, call.start_seconds, "millisecond")}`, call.error && `: ${call.error}`)),
    line("call", [`the whole ${call.op}: `, make("span.faint", call.split_us ? shares(call.split_us) : "has not returned")], { start_us: 0, duration_us: call.latency_us }, "ink", 0),
    [...call.requests].sort((a, b) => a.start_us - b.start_us).map(requestLines), ruler,
    call.request_count > call.requests.length && make("p.faint", `These are the costliest ${call.requests.length} of its ${number(call.request_count)} requests.`));
}

const waterfalls = (run, calls) => calls.map((call) => waterfall(run, call));

const waterfallNote = (calls) => calls.some((call) => call.requests.some((request) => request.stages.length)) &&
  make("p.faint", "A stage's length is measured in the server. Its place within the request is estimated, since the way there and the way back are timed together.");
