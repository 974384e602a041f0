// The mouse, the touch screen and the keyboard.
function zoom(factor, centre) {
  const length = Math.min(Math.max((view.to - view.from) * factor, SHORTEST_VIEW), whole);
  const from = centre - (length * (centre - view.from)) / (view.to - view.from);
  setView(from, from + length);
}

function pan(share) {
  const shift = (view.to - view.from) * share;
  setView(view.from + shift, view.to + shift);
}

// The chosen slice's start if it is in view, or else the middle.
function focusedTime() {
  const start = chosen.slice?.start;
  return start >= view.from && start <= view.to ? start : (view.from + view.to) / 2;
}

function changeRow(step) {
  const choosable = rows.filter((row) => row.slices);
  const row = choosable[chosen.slice ? choosable.indexOf(chosen.slice.row) + step : 0];
  if (row) choose(nearestSlice(row, focusedTime()));
}

function changeSlice(step) {
  const slice = chosen.slice?.row.slices[chosen.slice.index + step];
  if (slice) choose(slice);
  else changeRow(0);
}

const KEYS = new Map([
  [["+", "=", "w"], () => zoom(0.5, focusedTime())],
  [["-", "s"], () => zoom(2, focusedTime())],
  [["ArrowLeft", "a"], () => pan(-0.2)],
  [["ArrowRight", "d"], () => pan(0.2)],
  [["0", "Home"], () => setView(0, whole)],
  [["ArrowUp"], () => changeRow(-1)],
  [["ArrowDown"], () => changeRow(1)],
  [[","], () => changeSlice(-1)],
  [["."], () => changeSlice(1)],
  [["Enter"], () => chosen.slice && show(chosen.slice.start, chosen.slice.end, 0.5)],
  [["n"], () => goToMatch(1)],
  [["N"], () => goToMatch(-1)],
].flatMap(([keys, act]) => keys.map((key) => [key, act])));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target === search) return;
  const toSearch = () => (search.focus(), search.select());
  const act = event.key === "/" ? toSearch : event.target === canvas && KEYS.get(event.key);
  if (!act) return;
  event.preventDefault();
  act();
});
for (const [id, key] of [["in", "+"], ["out", "-"], ["all", "0"]]) {
  byId(id).addEventListener("click", KEYS.get(key));
}

function rowAt({ offsetX, offsetY }) {
  const row = rows[firstWhere(rows, (it) => it.top > offsetY + frame.scrollTop) - 1];
  return offsetX >= plot.left ? row : undefined;
}

// A thin slice may be missed by a few pixels.
function sliceAt(event) {
  const [row, time] = [rowAt(event), timeOf(event.offsetX)];
  const slice = row?.slices && nearestSlice(row, time);
  return slice && distance(slice, time) <= timeOf(4) - timeOf(0) ? slice : null;
}

function describePoint(event) {
  const [row, slice] = [rowAt(event), sliceAt(event)];
  if (!row?.peak) return slice && describe(slice);
  const { start, length, inUse, pool } = row.process;
  const time = timeOf(event.offsetX) - start;
  if (time < 0 || time > length) return null;
  const held = pool.peak > 0 ? ` · ${bytes(curveAt(pool, time))} held by the pool` : "";
  return ["Memory", `${bytes(curveAt(inUse, time))} in use${held}`];
}

// A drag pans the rows. On the axis, or with Shift, it marks a stretch to zoom to.
let drag = null;
for (const element of [canvas, axis]) {
  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    const isBrush = element === axis || event.shiftKey;
    drag = { x: event.offsetX, time: timeOf(event.offsetX), isBrush, hasMoved: false };
  });
  element.addEventListener("pointermove", (event) => {
    const time = timeOf(event.offsetX);
    if (drag) drag.hasMoved ||= Math.abs(event.offsetX - drag.x) > 3;
    if (!drag?.hasMoved) chosen.hovered = element === canvas ? describePoint(event) : null;
    else if (drag.isBrush) chosen.brush = [Math.min(drag.time, time), Math.max(drag.time, time)];
    else pan((drag.time - time) / (view.to - view.from));
    update();
  });
  element.addEventListener("pointerup", (event) => {
    if (chosen.brush) setView(...chosen.brush);
    else if (drag && !drag.hasMoved && element === canvas) chosen.slice = sliceAt(event);
  });
  element.addEventListener("lostpointercapture", () => {
    drag = chosen.brush = null;
    update();
  });
  // The plain wheel is left to scroll the page. A pinch on a touchpad comes with Ctrl.
  const onWheel = (event) => {
    const isZoom = event.ctrlKey || event.metaKey;
    if (!isZoom && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    const centre = timeOf(Math.max(event.offsetX, plot.left));
    if (isZoom) zoom(Math.exp(Math.min(Math.max(event.deltaY, -40), 40) / 100), centre);
    else pan(event.deltaX / plot.width);
  };
  element.addEventListener("wheel", onWheel, { passive: false });
}
canvas.addEventListener("dblclick", KEYS.get("Enter"));
canvas.addEventListener("pointerleave", () => {
  chosen.hovered = null;
  update();
});
frame.addEventListener("scroll", update);
new ResizeObserver(update).observe(frame);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", update);
update();
