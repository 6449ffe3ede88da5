// A press counts only on a button that its reader has had time to see.
import { toast } from "./acting.js";

const SETTLE_MS = 500, AT_WORK_MS = 10000, STILL_PX = 2;
const WATCHED = ".acts, .need button";
const timers = new WeakMap(), places = new WeakMap();
let atWork = null;

// For a moment, no button in `region` takes a press.
function unsettle(region) {
  clearTimeout(timers.get(region));
  region.classList.add("unsettled");
  timers.set(region, setTimeout(() => region.classList.remove("unsettled"), SETTLE_MS));
}

// Returns the buttons that are new on the screen, or elsewhere on it than at the last look.
const look = () =>
  [...document.querySelectorAll(WATCHED)].filter((button) => {
    const was = places.get(button), now = button.getBoundingClientRect();
    places.set(button, now);
    return !was || Math.hypot(now.x - was.x, now.y - was.y) > STILL_PX;
  });

// A pointer passes through a button that is unsettled.
const buttonAt = ({ target, x, y }) =>
  target.closest("button") ?? [...target.querySelectorAll("button")].find((button) => {
    const { left, right, top, bottom } = button.getBoundingClientRect();
    return left <= x && x < right && top <= y && y < bottom;
  });

// Any press may put another button under the pointer or the focus. The pause starts anew, however often one hammers.
function onClick(event) {
  const button = buttonAt(event);
  if (!button) return;
  const paused = button.closest(".unsettled");
  unsettle(document.body);
  if (!paused) return;
  event.preventDefault();
  event.stopPropagation();
  const why = paused === button ? "the button had only just come there" : "it came right after another";
  if (event.detail < 2) toast(`That press was not taken: ${why}. Look, then press again.`, "warn");
}

function noteWork({ target, timeStamp }) {
  atWork = { card: target.closest(".need"), timeStamp };
}

function onKey(event) {
  noteWork(event);
  if (event.repeat && event.key === "Enter" && event.target.closest("button")) event.preventDefault();
}

// The card that the reader is at stays where it is, so that a stream of new ones above it cannot keep its buttons off.
export function holdingStill(draw) {
  const card = atWork && performance.now() - atWork.timeStamp < AT_WORK_MS ? atWork.card : null;
  const before = card?.getBoundingClientRect().top;
  draw();
  if (card?.isConnected) card.closest("main").scrollBy(0, card.getBoundingClientRect().top - before);
}

export function guardPresses() {
  new MutationObserver(() => look().forEach(unsettle)).observe(document.body, { subtree: true, childList: true, attributeFilter: ["hidden"] });
  for (const [type, listener] of Object.entries({ scroll: look, click: onClick, keydown: onKey, pointermove: noteWork })) {
    document.addEventListener(type, listener, true);
  }
  addEventListener("resize", look);
}
