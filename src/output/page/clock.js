// Clock times, in the zone in which the report was written and never in the reader's. A time is in
// seconds since its run began. `run.zones` has the zone's offset and name from each change on.
const DAY = 86400;
const TICK_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY, 2 * DAY, 7 * DAY, 14 * DAY];
const MOST_TICKS = 8;
const ROUNDING_ERROR = 0.001; // in ms; without it, a whole second could be shown as the one before
const DAY_OF_MONTH = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

const zoneAt = (run, time) => run.zones.findLast((zone) => zone.from <= time) ?? run.zones[0];
const shiftOf = (run, zone) => run.started + run.started_fraction + zone.offset;
const seconds = (value) => duration(1e6 * value);

function clockFields(run, time) {
  const zone = zoneAt(run, time), [date, rest] = new Date(Math.floor(1000 * (shiftOf(run, zone) + time) + ROUNDING_ERROR)).toISOString().split("T");
  return { date, minute: rest.slice(0, 5), second: rest.slice(0, 8), millisecond: rest.slice(0, 12), zone: zone.name };
}

// With its date if the run has more than one.
function clock(run, time, precision = "second") {
  if (!run.zones.length) return `${seconds(time)} into the run`;
  const fields = clockFields(run, time);
  const dated = [run.start_seconds, run.end_seconds].some((end) => clockFields(run, end).date !== fields.date);
  return `${dated ? `${fields.date} ` : ""}${fields[precision]}\u00a0${fields.zone}`;
}

// Round times of the clock, with their labels. Midnight has the date, and where the zone changes, each has that too.
function clockTicks(run, from, to) {
  const least = (to - from) / MOST_TICKS, step = TICK_STEPS.find((each) => each >= least) ?? DAY * Math.ceil(least / DAY);
  const multiples = (start, end, shift) => {
    const first = Math.ceil((start + shift) / step) * step - shift;
    return Array.from({ length: Math.max(Math.ceil((end - first) / step), 0) }, (_, i) => first + i * step);
  };
  if (!run.zones.length) return multiples(from, to, 0).map((time) => [time, time ? seconds(time) : "0"]);
  const changes = zoneAt(run, from) !== zoneAt(run, to);
  return run.zones.flatMap((zone, i) => multiples(i ? Math.max(from, zone.from) : from, Math.min(to, run.zones[i + 1]?.from ?? to), shiftOf(run, zone))).map((time) => {
    const { date, minute, second, zone } = clockFields(run, time);
    return [time, [second === "00:00:00" ? DAY_OF_MONTH.format(new Date(date)) : step < 60 ? second : minute, changes && make("div", zone)]];
  });
}
