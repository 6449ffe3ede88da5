// A press counts only on a button that its reader has had time to see.

const SETTLE_MS = 500;
const timers = new WeakMap(), tops = new WeakMap();

// For a moment, no button in `region` takes a press.
export function unsettle(region) {
  clearTimeout(timers.get(region));
  region.classList.add("unsettled");
  timers.set(region, setTimeout(() => region.classList.remove("unsettled"), SETTLE_MS));
  return region;
}

// What is new, or has moved, may lie where the reader was about to press something else.
export function unsettleMoved(nodes) {
  for (const node of nodes) {
    if (tops.get(node) !== node.offsetTop) unsettle(node);
    tops.set(node, node.offsetTop);
  }
}

// Any press may put another button under the pointer or the focus, where the second half of a double press would land.
function onClick(event) {
  if (!event.target.closest("button")) return;
  if (event.target.closest(".unsettled")) {
    event.preventDefault();
    event.stopPropagation();
  }
  unsettle(document.body);
}

const onKey = (event) => event.repeat && event.key === "Enter" && event.target.closest("button") && event.preventDefault();

document.addEventListener("click", onClick, true);
document.addEventListener("keydown", onKey, true);
