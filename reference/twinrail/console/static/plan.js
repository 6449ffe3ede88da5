// A plan as a picture: its steps from first to last, joined by tracks.
import { h, show, showList } from "./dom.js";
import { badge, dot, drawing, plural, route, statusBadge, toneOf } from "./parts.js";
import { taskButtons } from "./steering.js";
import { layOut, pathOf, widthOf } from "./tracks.js";
import { statusWords } from "./words.js";

const MAX_NAMED = 6;
const MOVES = { ArrowUp: "previousElementSibling", ArrowDown: "nextElementSibling", Home: "firstElementChild", End: "lastElementChild" };

export function planView() {
  let opened = "";
  const keys = new Map(); // A retry takes over the row of the try before it, and so the focus.
  const counts = h("div"), list = h("ol.steps", { "aria-label": "Steps", onkeydown, onfocusin: ({ target }) => tabTo(target.closest("li")) });
  const node = h("section.card.plan", { "aria-label": "Plan", hidden: true }, counts, list);

  // Tab visits one step, however long the plan is. The arrows go to the others.
  function tabTo(step) {
    for (const control of list.querySelectorAll("a, button")) control.tabIndex = step?.contains(control) ? 0 : -1;
  }

  function onkeydown(event) {
    if (!Object.hasOwn(MOVES, event.key)) return;
    event.preventDefault();
    const origin = event.key.startsWith("Arrow") ? event.target.closest("li") : list;
    origin[MOVES[event.key]]?.querySelector("a").focus();
  }

  function update(plan) {
    node.hidden = !(plan.steps?.length > 1);
    const isNew = plan.id !== opened;
    opened = plan.id;
    if (node.hidden) return;
    const rows = layOut(plan.steps), width = widthOf(rows);
    const numbers = new Map(plan.steps.map((each, index) => [each.id, index + 1]));
    const steps = plan.steps.map((each, index) =>
      ({ ...each, number: index + 1, after: each.after.map((id) => numbers.get(id)), here: each.id === plan.id, row: rows[index], width }));
    show(counts, { cut: plan.cut, steps: steps.map(({ id, kind, status }) => ({ id, kind, status })) }, summary);
    for (const { id, retry_of } of steps) if (!keys.has(id)) keys.set(id, keys.get(retry_of) ?? id);
    showList(list, steps, step, (each) => keys.get(each.id));
    const current = list.children[numbers.get(plan.id) - 1];
    tabTo(list.querySelector("li:focus-within") ?? current);
    if (isNew) current.scrollIntoView({ block: "nearest" });
  }
  return { node, update };
}

const linkTo = ({ kind, id }) => route(`${kind}s`, id);

// Each count leads to the first step with that status.
const summary = ({ steps, cut }) =>
  h("div.meta", h("h2", "Plan"), h("span", cut ? `the nearest ${steps.length} steps; open one at the edge to see further` : plural(steps.length, "step")),
    h("span.meta.end", [...Map.groupBy(steps, (each) => each.status)].map(([status, some]) =>
      h("a", { href: linkTo(some[0]) }, badge(`${some.length} ${statusWords(status)}`, toneOf(status))))));

function step(each) {
  const { number, after, kind, title, row, width } = each;
  const lines = drawing(`-0.5 0 ${width} 2`, pathOf(row)), picture = h("span.tracks", lines, dot(each.status));
  lines.setAttribute("preserveAspectRatio", "none");
  picture.style.setProperty("--columns", width);
  picture.style.setProperty("--dot", row.dot);
  const notes = [kind === "task" ? each.holder ?? each.to : `decision by ${each.from}`, afterWords(after), each.retry_of && "a retry", each.review && reviewWords(each)];
  return h("li", picture,
    h("a", { href: linkTo(each), "aria-current": each.here && "step" },
      h("p.title", `${number}. ${title}`),
      h("div.meta", statusBadge(each), h("span", notes.filter(Boolean).join(" · "))),
      each.failure && h("p.line", each.failure)),
    taskButtons(each));
}

const afterWords = (numbers) =>
  numbers.length > 0 && `after ${numbers.length > MAX_NAMED ? `${numbers.length} steps` : numbers.toSorted((a, b) => a - b).join(", ")}`;

function reviewWords({ reviews, reviewer }) {
  const failed = reviews.filter((each) => !each.passed).length, passed = reviews.find((each) => each.passed);
  const now = passed ? `passed by ${passed.machine}` : reviewer ? `${reviewer} reviews it` : "needs a review";
  return failed ? `${now}, after ${plural(failed, "failed review")}` : now;
}
