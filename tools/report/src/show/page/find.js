// Finds slices by a part of their name or of their place in the source.
const search = byId("search");
const found = { names: null, slices: [], index: -1 };
const lowerNames = data.names.map((name) => name.toLowerCase());

function isDimmed(slice) {
  return found.names !== null && !found.names[slice.name] && !found.names[slice.site];
}

function countMatches() {
  const [total, position] = [found.slices.length, found.index + 1].map((it) => it.toLocaleString("en"));
  const count = found.index < 0 ? `${total} found` : `${position} of ${total}`;
  byId("matches").value = found.names ? count : "";
}

// A name that was clicked is looked for as a whole.
function find(isWhole) {
  const wanted = search.value.trim().toLowerCase();
  const isMatch = (name) => (isWhole ? name === wanted : name.includes(wanted));
  found.names = wanted ? lowerNames.map(isMatch) : null;
  // The page may have only the start of a long name.
  if (isWhole && !found.names.includes(true)) {
    found.names = lowerNames.map((name) => name.endsWith("…") && wanted.startsWith(name.slice(0, -1)));
  }
  const all = wanted ? rows.flatMap((row) => row.slices ?? []) : [];
  found.slices = all.filter((slice) => !isDimmed(slice)).sort((one, other) => one.start - other.start);
  found.index = -1;
  countMatches();
  update();
}

// `step` is 1 for the next match, and -1 for the one before.
function goToMatch(step) {
  const count = found.slices.length;
  if (count === 0) return;
  found.index = (Math.max(found.index, step > 0 ? -1 : 0) + step + count) % count;
  const slice = found.slices[found.index];
  const share = (slice.end - slice.start) / (view.to - view.from);
  if (share < 0.01 || share > 1) show(slice.start, slice.end, 4);
  choose(slice);
  countMatches();
}

function turnToTimeline() {
  byId("timeline").scrollIntoView({ block: "nearest" });
  canvas.focus({ preventScroll: true });
}

search.addEventListener("input", () => find(false));
search.addEventListener("keydown", ({ key, shiftKey }) => {
  if (key === "Enter") goToMatch(shiftKey ? -1 : 1);
  if (key === "Escape") canvas.focus();
});
byId("next").addEventListener("click", () => goToMatch(1));
byId("previous").addEventListener("click", () => goToMatch(-1));
document.addEventListener("click", ({ target }) => {
  if (target.matches(".find")) {
    search.value = target.title;
    find(true);
    goToMatch(1);
    turnToTimeline();
  } else if (target.matches(".show")) {
    search.value = "";
    find(false);
    show(Number(target.dataset.from), Number(target.dataset.to), 0.15);
    turnToTimeline();
  }
});
