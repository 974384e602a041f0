// Draws what is in view. The canvas is only as high as its window, and the rows scroll through it.
const [canvas, axis, frame] = ["canvas", "axis", "window"].map(byId);
const FONT = "12px system-ui, sans-serif";
const DARK_CLASSES = ["kernels", "compiling", "allocating", "submitting"];
const plot = { left: 0, width: 1 };
const xOf = (time) => plot.left + ((time - view.from) / (view.to - view.from)) * plot.width;
const timeOf = (x) => view.from + ((x - plot.left) / plot.width) * (view.to - view.from);
const clampedX = (time) => Math.min(Math.max(xOf(time), plot.left), plot.left + plot.width);

// A slice is narrow, so it shows the last part of a name, without its template's arguments.
const shortNames = data.names.map((name) => {
  let [bare, depth] = ["", 0];
  for (const next of name.replace(/^(sycl::[\w:]*(wrapper|RoundedRangeKernel)<)+/, "")) {
    if ("<({".includes(next)) depth++;
    else if (">)}".includes(next)) depth--;
    else if (depth === 0) bare += next;
  }
  // A lambda has no name, so that of its function stands for it.
  const parts = bare.split(",")[0].split("::");
  return parts.findLast((part) => part && !part.startsWith("operator")) ?? name;
});

function pen(element, width, cssHeight) {
  [element.width, element.height] = [width, cssHeight].map((it) => Math.round(it * devicePixelRatio));
  Object.assign(element.style, { width: `${width}px`, height: `${cssHeight}px` });
  const context = element.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(context, { font: FONT, textBaseline: "middle" });
}

function write(context, text, x, y, room) {
  let shown = text.slice(0, room / 4);
  while (shown && context.measureText(shown).width > room) shown = shown.slice(0, shown.length * 0.9);
  if (shown.length > 5 || shown === text) {
    context.fillText(shown === text ? text : `${shown.slice(0, -2)}…`, x, y);
  }
}

function ticks() {
  const rough = ((view.to - view.from) * 120) / plot.width;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((it) => it >= rough);
  const all = [];
  for (let count = Math.ceil(view.from / step); count * step <= view.to; count++) all.push(count * step);
  return all.map((time) => ({ x: Math.round(xOf(time)), label: moment(time, step) }));
}

// Slices narrower than a pixel share its column. It takes the colour of the main kind among them,
// and is as high as they keep it busy.
function drawSlices(context, row, colour) {
  const pixel = (view.to - view.from) / plot.width;
  const columns = new Map();
  const first = firstWhere(row.slices, (slice) => slice.reach >= view.from);
  const bar = (x, width, kind, fill, isDim) => {
    const barHeight = Math.max(row.height * Math.min(fill, 1), row.isDevice ? 10 : 4);
    Object.assign(context, { fillStyle: colour(data.classes[kind]), globalAlpha: isDim ? 0.18 : 1 });
    context.fillRect(x, row.top + row.height - barHeight, width, barHeight);
  };
  for (let index = first; row.slices[index]?.start <= view.to; index++) {
    const slice = row.slices[index];
    if (slice.end < view.from) continue;
    const [left, right, isDim] = [clampedX(slice.start), clampedX(slice.end), isDimmed(slice)];
    if (right - left >= 1.5) {
      const gap = right - left > 4 && slice.count === 1 ? 1 : 0;
      const [x, width] = [Math.round(left), Math.round(right) - Math.round(left) - gap];
      bar(x, width, slice.kind, slice.busy / (slice.end - slice.start), isDim);
      if (width > 40 && slice.count === 1) {
        const isDark = DARK_CLASSES.includes(data.classes[slice.kind]);
        context.fillStyle = isDim ? colour("soft") : isDark ? "#fff" : "#111";
        context.globalAlpha = 1;
        write(context, shortNames[slice.name], x + 4, row.top + row.height / 2 + 1, width - 8);
      }
    } else {
      const x = Math.floor(left);
      if (!columns.has(x)) columns.set(x, { times: data.classes.map(() => 0), match: null });
      columns.get(x).times[slice.kind] += slice.busy + 1;
      if (!isDim) columns.get(x).match = slice;
    }
  }
  for (const [x, { times, match }] of columns) {
    const fill = times.reduce((sum, time) => sum + time) / pixel;
    if (match && found.names) bar(x, 2, match.kind, 1, false);
    else bar(x, 1, times.indexOf(Math.max(...times)), fill, !match);
  }
  context.globalAlpha = 1;
}

function drawMemory(context, { process, peak, top, height: rowHeight }, colour) {
  const [left, right] = [0, process.length].map((time) => clampedX(process.start + time));
  for (const [curve, name] of [[process.pool, "pool"], [process.inUse, "in_use"]]) {
    context.fillStyle = colour(name);
    for (let x = Math.ceil(left); x < right; x++) {
      const [from, to] = [x, x + 1].map((it) => Math.max(timeOf(it) - process.start, 0));
      const within = curve.columns.slice(from / curve.width, to / curve.width);
      const most = Math.max(curveAt(curve, to), ...within);
      const barHeight = Math.ceil((most / peak) * rowHeight);
      context.fillRect(x, top + rowHeight - barHeight, 1, barHeight);
    }
  }
}

function drawRow(context, row, grid, colour) {
  const { process, top } = row;
  context.fillStyle = colour(row.isHeading || row.isDevice ? "text" : "soft");
  context.font = row.isHeading ? `bold ${FONT}` : FONT;
  write(context, row.label, 4, top + row.height / 2 + 1, row.isHeading ? plot.width : plot.left - 10);
  if (row.isHeading) return;
  const [left, right] = [0, process.length].map((time) => clampedX(process.start + time));
  context.fillStyle = colour("faint");
  context.fillRect(left, top, right - left, row.height);
  context.fillStyle = colour("line");
  for (const { x } of grid) context.fillRect(x, top, 1, row.height);
  if (row.slices) drawSlices(context, row, colour);
  else drawMemory(context, row, colour);
}

function drawAxis(context, grid, colour) {
  context.fillStyle = colour("soft");
  for (const { x, label } of grid) {
    context.fillRect(x, 6, 1, 14);
    if (x + 4 + context.measureText(label).width < plot.left + plot.width) context.fillText(label, x + 4, 12);
  }
}

function draw() {
  byId("rows").style.height = `${height}px`;
  const [width, shown, style] = [frame.clientWidth, frame.clientHeight, getComputedStyle(canvas)];
  const colours = {};
  const colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
  plot.left = Math.round(Math.min(160, width / 4));
  plot.width = Math.max(width - plot.left, 1);
  const [context, grid] = [pen(canvas, width, shown), ticks()];
  drawAxis(pen(axis, width, 22), grid, colour);
  context.translate(0, -frame.scrollTop);
  const isVisible = (row) => row.top + row.height > frame.scrollTop && row.top < frame.scrollTop + shown;
  for (const row of rows.filter(isVisible)) drawRow(context, row, grid, colour);
  const { slice, brush } = chosen;
  if (slice && slice.end >= view.from && slice.start <= view.to) {
    const [left, right] = [slice.start, slice.end].map(clampedX);
    Object.assign(context, { strokeStyle: colour("text"), lineWidth: 2 });
    context.strokeRect(left, slice.row.top + 1, Math.max(right - left, 2), slice.row.height - 2);
  }
  if (brush) {
    Object.assign(context, { fillStyle: colour("accent"), globalAlpha: 0.25 });
    context.fillRect(xOf(brush[0]), 0, xOf(brush[1]) - xOf(brush[0]), height);
  }
}

let isDrawDue = false;
function update() {
  const length = view.to - view.from;
  const [from, to] = [view.from, view.to].map((time) => moment(time, length / 100));
  byId("view").value = `${from} to ${to} (${duration(length)})`;
  const idle = ["", "Point at a slice, or choose one with the keys, to see what it is."];
  [byId("name").textContent, byId("facts").textContent] =
    chosen.hovered ?? (chosen.slice ? describe(chosen.slice) : idle);
  if (isDrawDue) return;
  isDrawDue = true;
  requestAnimationFrame(() => {
    isDrawDue = false;
    draw();
  });
}

function setView(from, to) {
  const length = Math.min(Math.max(to - from, SHORTEST_VIEW), whole);
  view.from = Math.min(Math.max((from + to - length) / 2, 0), whole - length);
  view.to = view.from + length;
  update();
}

// Shows a stretch, with `margin` times its length on either side.
function show(from, to, margin) {
  setView(from - (to - from) * margin, to + (to - from) * margin);
}

// Chooses a slice, and pans and scrolls as far as it takes to see it.
function choose(slice) {
  Object.assign(chosen, { slice, hovered: null });
  const { top, height: rowHeight } = slice.row;
  frame.scrollTop = Math.min(Math.max(frame.scrollTop, top + rowHeight - frame.clientHeight), top);
  const half = (view.to - view.from) / 2;
  if (slice.end < view.from || slice.start > view.to) setView(slice.start - half, slice.start + half);
  else update();
}
