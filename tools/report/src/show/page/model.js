// The timeline's rows and slices, and the part of them that is in view. Times are nanoseconds.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const whole = Math.max(data.length, 1000);
const isJob = data.processes.length > 1;
const view = { from: 0, to: whole };
const SHORTEST_VIEW = 200;
const [KERNEL, TRANSFER] = [0, 1];
const chosen = { slice: null, hovered: null, brush: null };

// A row is a process's heading, slices, or the curves of memory.
const rows = [];
let height = 0;
function addRow(row, rowHeight) {
  rows.push(Object.assign(row, { top: height, height: rowHeight }));
  height += rowHeight + 3;
  return row;
}

for (const process of data.processes) {
  if (isJob) addRow({ process, label: process.label, isHeading: true }, 18);
  for (const { label, isDevice, slices: numbers } of process.rows) {
    const row = addRow({ process, label, isDevice, slices: [] }, isDevice ? 26 : 20);
    for (let at = 0, start = process.start, reach = 0; at < numbers.length; at += 8) {
      const [delay, length, kind, name, site, count, queue, last] = numbers.slice(at, at + 8);
      start += delay;
      // Slices may overlap. The latest end so far is in order, and so can be searched.
      reach = Math.max(reach, start + length);
      const [size, busy] = count === 1 ? [last, length] : [0, last];
      const index = row.slices.length;
      const end = start + length;
      row.slices.push({ row, index, start, end, reach, kind, name, site, count, queue, size, busy });
    }
  }
  const peak = Math.max(process.inUse.peak, process.pool.peak);
  if (peak > 0) addRow({ process, label: `memory, to ${bytes(peak)}`, peak }, isJob ? 14 : 26);
}

// The index of the first item for which `holds` is true. It must be true for all later ones.
function firstWhere(items, holds) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

function distance(slice, moment) {
  return Math.max(slice.start - moment, moment - slice.end, 0);
}

function nearestSlice(row, moment) {
  const later = firstWhere(row.slices, (slice) => slice.start > moment);
  const covering = firstWhere(row.slices, (slice) => slice.reach >= moment);
  const near = [later - 1, covering, later].map((index) => row.slices[index]).filter(Boolean);
  return near.reduce((best, it) => (distance(it, moment) < distance(best, moment) ? it : best));
}

function curveAt(curve, moment) {
  return curve.columns[Math.floor(moment / curve.width)] ?? curve.last;
}

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= step;
  return `${value.toFixed(unit === 0 ? 0 : (value < 99.95) + (value < 9.995))} ${units[unit]}`;
}

function duration(nanos) {
  return scaled(nanos, 1000, ["ns", "µs", "ms", "s"]);
}

function bytes(count) {
  return scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
}

// With as many digits as it takes to tell moments apart that are `step` from each other.
function moment(nanos, step) {
  const [unit, name] = whole >= 1e9 ? [1e9, "s"] : whole >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  const digits = Math.ceil(Math.log10(unit / Math.max(step, 1)) - 1e-9);
  return `${(nanos / unit).toFixed(Math.max(digits, 0))} ${name}`;
}

function describe(slice) {
  const length = slice.end - slice.start;
  const facts = [`${duration(length)}, from ${moment(slice.start, length / 10)}`];
  if (slice.count > 1) {
    const what = slice.row.isDevice ? "commands" : "calls";
    facts.push(`${slice.count.toLocaleString("en")} ${what}, busy for ${duration(slice.busy)}`);
  } else if (slice.kind === KERNEL) {
    facts.push(`${slice.size.toLocaleString("en")} work-item${slice.size === 1 ? "" : "s"}`);
  } else if (slice.kind === TRANSFER) {
    facts.push(bytes(slice.size));
  }
  if (slice.queue > 0 && slice.count === 1) facts.push(`queue ${slice.queue}`);
  if (isJob) facts.push(slice.row.process.label);
  if (data.names[slice.site]) facts.push(data.names[slice.site]);
  return [(slice.count > 1 ? "Mostly " : "") + data.names[slice.name], facts.join(" · ")];
}
