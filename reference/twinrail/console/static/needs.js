// The first screen: all that waits for the human, beside a glance at the fleet.
import { actionButton } from "./acting.js";
import { askCard } from "./asks.js";
import { h, show, showList } from "./dom.js";
import { formCard } from "./forms.js";
import { commandFacts, heldCard, notificationOffer, repeatingCard } from "./held.js";
import { parse } from "./markdown.js";
import { badge, command, dot, empty, plural, reasonGiven, receipts, route, short } from "./parts.js";
import { holdingStill } from "./presses.js";
import { ago } from "./times.js";
import { eventWords } from "./words.js";

export const waitingCount = ({ asks, forms, objected, untaken, unlisted }) => asks.length + forms.length + objected.length + untaken.length + unlisted;

export function needsView() {
  const cards = h("div.stack"), rest = h("div"), repeating = h("div.stack"), glance = h("div.rows"), rails = h("div"), latest = h("div.rows");
  const panel = (title, section, ...body) => h("section.card", h("div.meta", h("h2", title), h("a.end", { href: route(section) }, "See all")), body);
  const node = h("div.page.home", h("div", cards, rest, repeating), h("aside.stack", panel("Fleet", "fleet", glance, rails), panel("Latest", "talk", latest), notificationOffer()));

  function update(state) {
    const items = [
      ...state.asks.map((ask) => ({ id: `ask ${ask.id}`, draw: ask.command ? heldCard : askCard, ask, gate: state.gate, hasKey: state.has_key })),
      ...state.objected.map((decision) => ({ id: `objected ${decision.id}`, draw: objectedCard, decision })),
      ...state.forms.map((form) => ({ id: `form ${form.id}`, draw: formCard, form })),
      ...state.untaken.map((task) => ({ id: `task ${task.id}`, draw: taskCard, task })),
    ];
    const signature = (item) => (item.form ? item.id : JSON.stringify(item));
    holdingStill(() => showList(cards, items, (item) => item.draw(item), undefined, signature));
    showList(repeating, state.repeating, repeatingCard);
    show(rest, { none: !waitingCount(state), faulty: state.faults.length > 0, unlisted: state.unlisted, alone: state.machines.length < 2 && !state.latest.length }, footer);
    showList(glance, state.machines, machineRow, (each) => each.name, (each) => JSON.stringify({ ...each, last_seen: 0, since: 0 }));
    show(rails, state.rails, (all) => h("p.note.receipts", all.map((rail) => h("span", dot(rail.status), `${rail.name} rail ${rail.status}`))));
    showList(latest, state.latest.length ? state.latest : [{ id: "" }], (said) => (said.id ? latestRow(said) : h("p.note", "Nothing has been said yet.")));
  }
  return { node, update };
}

function footer({ none, faulty, unlisted, alone }) {
  if (!none) return h("p.note", unlisted > 0 && `${unlisted} more will show as you deal with these.`);
  if (faulty) return empty("needs", "What needs you cannot be told in full", "The warning at the top says why.");
  if (alone) return empty("fleet", "This machine is on its own so far", "Join another to the same synced folder. Whatever needs you will then show here.", "twinrail init NAME --bus FOLDER");
  return empty("decisions", "Nothing needs you", "Held commands, approvals, conflicts, late objections, questions and tasks that nobody took show here as they come.");
}

// The mark says what was shown, so a dismissal never covers later news.
const dismissButton = ({ id, mark }) => actionButton("Dismiss", "dismiss", { id, mark }, "", "");

function taskCard({ task }) {
  const over = task.status === "unavailable";
  return h("article.card.need",
    h("div.meta", badge("Nobody took it", "plain"), task.unverified && badge("unverified"), h("span", `${task.from} → ${task.to}`), ago(task.ts),
      h("a.end", { href: route("tasks", task.id) }, `Timeline ${short(task.id)}`)),
    h("h3", task.title),
    h("p.note", over ? "Every candidate was tried. " : "Nobody has answered in time. ", receipts(task.receipts)),
    h("div.actions", over && !task.unverified && actionButton("Send again", "resend", { id: task.id }, "Sent again", ""), dismissButton(task)));
}

const objectedCard = ({ decision }) =>
  h("article.card.need.bad",
    h("div.meta", badge("Came too late", "bad"), decision.project && badge(decision.project, "plain"), ago(decision.late.at(-1).ts),
      h("a.end", { href: route("decisions", decision.id) }, `Timeline ${short(decision.id)}`)),
    decision.command ? [h("h3", "This command has already run"), commandFacts(decision.command)] : h("h3", decision.title),
    decision.late.map((event) => reasonGiven(event.actor, `· ${eventWords(event)[0]}`, event.text)),
    !decision.command && [h("p.note", `${decision.committed_by.join(", ")} had committed it by then, and that stands. To replace it:`),
      command(`twinrail propose TEXT --supersedes ${decision.id}`)],
    h("div.actions", dismissButton(decision)));

const machineRow = (machine) =>
  h("div", h("div.meta", dot(machine.state), h("b", machine.name), machine.open_tasks > 0 && h("span", plural(machine.open_tasks, "task")), h("span.end", machine.state)),
    machine.agents.map((agent) => h("p.line.indent", h("b", agent.name.split("/")[1]), ` ${agent.status || agent.state}`)));

const wordsOf = (nodes) => nodes.map((node) => (typeof node === "string" ? node : wordsOf(node.slice(1)))).join("");

const latestRow = (said) =>
  h("a", { href: route("talk", said.conversation) }, h("div.meta", h("b", said.from), h("span", `→ ${said.to}`), h("span.end", ago(said.ts))),
    h("p.line", wordsOf(parse(said.text.trim().split("\n")[0])) || said.kind));
