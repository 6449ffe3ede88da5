// The first screen: all that waits for the human, beside a glance at the fleet.
import { act } from "./acting.js";
import { askCard } from "./asks.js";
import { h, show, showList } from "./dom.js";
import { formCard } from "./forms.js";
import { badge, dot, empty, plural, receipts, route, short } from "./parts.js";
import { unsettle } from "./presses.js";
import { ago } from "./times.js";

const MAX_DISMISSED = 500;
const dismissed = () => (localStorage.getItem("dismissed") ?? "").split("\n");
const markOf = (task) => JSON.stringify([task.id, task.status]);
const untaken = (state) => state.untaken.filter((task) => !dismissed().includes(markOf(task)));

export const waitingCount = (state) => state.asks.length + state.forms.length + state.unlisted + untaken(state).length;

export function needsView() {
  const cards = h("div.stack"), rest = h("div"), glance = h("div.rows"), rails = h("div"), latest = h("div.rows");
  const panel = (title, section, ...body) => h("section.card", h("div.meta", h("h2", title), h("a.end", { href: route(section) }, "See all")), body);
  const node = h("div.page.home", h("div", cards, rest), h("aside.stack", panel("Fleet", "fleet", glance, rails), panel("Latest", "talk", latest)));

  function update(state) {
    const items = [
      ...state.asks.map((ask) => ({ id: `ask ${ask.id}`, ask, gate: state.gate, hasKey: state.has_key })),
      ...state.forms.map((form) => ({ id: `form ${form.id}`, form })),
      ...untaken(state).map((task) => ({ id: `task ${task.id}`, task })),
    ];
    const signature = (item) => (item.form ? item.id : JSON.stringify(item));
    showList(cards, items, (item) => (item.ask ? askCard : item.form ? formCard : taskCard)(item), undefined, signature);
    for (const card of cards.children) noteMove(card);
    show(rest, { none: !items.length, unlisted: state.unlisted, alone: state.machines.length < 2 && !state.latest.length }, footer);
    showList(glance, state.machines, machineRow, (each) => each.name, (each) => JSON.stringify({ ...each, last_seen: 0, since: 0 }));
    show(rails, state.rails, (all) => h("p.note.receipts", all.map((rail) => h("span", dot(rail.status), `${rail.name} rail ${rail.status}`))));
    showList(latest, state.latest.length ? state.latest : [{ id: "" }], (said) => (said.id ? latestRow(said) : h("p.note", "Nothing has been said yet.")));
  }
  return { node, update };
}

// A card that is new, or has moved, may lie where the reader was about to press another.
const tops = new WeakMap();

function noteMove(card) {
  if (tops.get(card) !== card.offsetTop) unsettle(card);
  tops.set(card, card.offsetTop);
}

function footer({ none, unlisted, alone }) {
  if (!none) return h("p.note", unlisted > 0 && `${unlisted} more will show as you answer these.`);
  if (alone) return empty("fleet", "This machine is on its own so far", "Join another to the same synced folder. Whatever needs you will then show here.", "twinrail init NAME --bus FOLDER");
  return empty("decisions", "Nothing needs you", "Approvals, conflicts, questions and tasks that nobody took show here as they come.");
}

function taskCard({ task }) {
  const over = task.status === "unavailable";
  const dismiss = () => {
    localStorage.setItem("dismissed", [...dismissed(), markOf(task)].slice(-MAX_DISMISSED).join("\n"));
    dispatchEvent(new Event("dismissed"));
  };
  const resend = async ({ currentTarget }) => (await act(currentTarget, "resend", { id: task.id }, "Sent again")) && dismiss();
  return h("article.card.need",
    h("div.meta", badge("Nobody took it", "plain"), task.unverified && badge("unverified"), h("span", `${task.from} → ${task.to}`), ago(task.ts),
      h("a.end", { href: route("tasks", task.id) }, `Timeline ${short(task.id)}`)),
    h("h3", task.title),
    h("p.note", over ? "Every candidate was tried. " : "No ACK has come in time. ", receipts(task.receipts)),
    h("div.actions", over && !task.unverified && h("button.button", { onclick: resend }, "Send again"), h("button.button", { onclick: dismiss }, "Dismiss")));
}

const machineRow = (machine) =>
  h("div", h("div.meta", dot(machine.state), h("b", machine.name), machine.open_tasks > 0 && h("span", plural(machine.open_tasks, "task")), h("span.end", machine.state)),
    machine.agents.map((agent) => h("p.line.indent", h("b", agent.name.split("/")[1]), ` ${agent.status || agent.state}`)));

const latestRow = (said) =>
  h("a", { href: route("talk", said.conversation) }, h("div.meta", h("b", said.from), h("span", `→ ${said.to}`), h("span.end", ago(said.ts))),
    h("p.line", said.text.trim().split("\n")[0].replace(/\*\*|`/g, "") || said.kind));
