// Several hosts and several mounts. They are no rivals, so nothing here compares them but to put the worst first.
const HOSTS_AT_FIRST = 25, UNFOLDED_MOUNTS = 16;

const blames = (list) => table([["clients"], ["cause", ".text"], ["culprit", ".name"], ["worst hit", ".name"]],
  list.slice(0, HOSTS_AT_FIRST).map((each) => [number(each.hosts), each.id ?? "none found", each.culprit, each.worst_host]));

function hostTable(run, hosts) {
  const pathsDiffer = run.fleet.hosts.some((each) => each.path !== run.target.path);
  return table([["client", ".name"], ["mount", ".name.minor"], ["operations", ".minor"], ["median", ".minor"], ["p99"], ["waited"], ["against the median client", ".minor"], ["incidents", ".minor"], ["cause", ".name"]],
    hosts.map((each) => [make(each.suffered ? "span.trouble" : "span", each.name), pathsDiffer && each.path, number(each.count), duration(each.p50_us), duration(each.p99_us), seconds(each.waited_seconds),
      each.slowness != null && `${each.slowness.toFixed(1)}\u00d7`, each.incidents > 0 && number(each.incidents), each.cause ? [each.cause, each.culprit && make("span.faint", ` ${each.culprit}`)] : each.idle && make("span.faint", "idle")]));
}

// The worst few, until the reader searches or asks for all.
function allHosts(run) {
  const { hosts, blamed, absent } = run.fleet, search = make("input"), more = make("button", "Show all"), count = make("span.faint"), rows = make("div");
  let most = HOSTS_AT_FIRST;
  const draw = () => {
    const wanted = search.value.trim().toLowerCase();
    const found = hosts.filter((each) => [each.name, each.path, each.cause, each.culprit].some((text) => text?.toLowerCase().includes(wanted)));
    rows.replaceChildren(hostTable(run, found.slice(0, most)) || "");
    count.textContent = `${number(Math.min(found.length, most))} of ${number(found.length)}${wanted && " that match"}, the worst first`;
    more.hidden = found.length <= most;
  };
  Object.assign(search, { type: "search", placeholder: "A client, cause or server", ariaLabel: "Find a client, cause or server", oninput: draw });
  more.onclick = () => { most = Infinity; draw(); };
  draw();
  return make("div.hosts", blamed.length > 1 && blames(blamed), hosts.length > HOSTS_AT_FIRST && make("p.controls", search, count, more), rows,
    absent.length > 1 && make("details", make("summary", `${absent.length} recordings have nothing in this time`), make("p.faint", absent.join(", "))));
}

const waitedIn = (run) => totalOf(opsOf(run)).time + sum(run.waiting.map((call) => call.latency_us));

function mountTable(runs) {
  return table([["mount", ".name"], ["filesystem", ".text.minor"], ["clients", ".minor"], ["operations", ".minor"], ["waited"], ["incidents"], ["cause", ".text"]],
    runs.map((run) => [link(runId(run), "a", run.name), run.filesystem, number(run.fleet?.hosts.length), number(totalOf(opsOf(run)).count), duration(waitedIn(run)),
      incidentCount(run) > 0 && number(incidentCount(run)), worstFirst(incidentsOf(run))[0]?.id ?? run.verdict?.id]));
}

function frontOfMounts(runs) {
  const [worst] = runs, hosts = unique(runs.map((run) => run.setup.host).filter((host) => host)), last = runs.reduce((a, b) => b.end_seconds > a.end_seconds ? b : a);
  return [
    header(`${runs.length} ${worst.fleet ? "clusters" : "mounts"}${hosts.length === 1 ? ` on ${hosts[0]}` : ""}`,
      worst.start && `Measured from ${earliest(runs).start} to ${clock(last, last.end_seconds)}${worst.filter ? `; only ${worst.filter}` : ""}.`),
    make("p.lead", "The worst is ", make("strong", worst.name), ` (${worst.filesystem}).`), verdict(worst), caveats(runs),
    section("Incidents", worstIncidents(runs, MOST.incidents)),
    section("The mounts, worst first", mountTable(runs.slice(0, MOST.rows)), omitted(runs, MOST.rows, "mount")),
  ];
}

function mountSection(run, rank) {
  const body = () => [
    make("p.faint", `${whereOf(run)}. ${measured(run)} ${run.gaps_text ?? ""}`), verdict(run, "h3"), timeline(run, "waiting"), incidentList(run), run.fleet && allHosts(run),
    fold("details", null, "Its operations, servers and processes", () => [details(run, { hindsight: false }), setup(run)]),
  ];
  return rank < UNFOLDED_MOUNTS ? Object.assign(make("section.mount", make("h2", run.name), body()), { id: runId(run) })
    : fold("details.mount", runId(run), `${run.name}: ${run.conclusion.headline}`, body);
}

const detailsOfMounts = (runs) => [
  runs.length > MOST.rows && section("All mounts, worst first", mountTable(runs)),
  runs.slice(0, UNFOLDED_MOUNTS).map(mountSection), section("The other mounts", runs.slice(UNFOLDED_MOUNTS).map((run) => mountSection(run, Infinity))),
];
