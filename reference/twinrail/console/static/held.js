// Commands that the guard holds: the card of one that waits, those that may run for some hours, and notifications.
import { actionButton } from "./acting.js";
import { gateNote } from "./asks.js";
import { h } from "./dom.js";
import { draftBox, keep, recall } from "./kept.js";
import { badge, command, exact, plural, route, short } from "./parts.js";
import { ago, clock } from "./times.js";

const HOURS = [1, 4, 8, 24];
const asker = ({ machine, agent }) => (agent ? `${machine}/${agent}` : machine);

export function heldCard({ ask, gate, hasKey }) {
  const held = ask.command, unsigned = gate === "unsigned";
  return h("article.card.need.bad",
    h("div.meta", badge("Held command", "bad"), unsigned && badge("answer is unsigned", "warn"), ask.project && badge(ask.project, "plain"), ago(ask.since),
      h("a.end", { href: route("decisions", ask.id) }, `Timeline ${short(ask.id)}`)),
    h("h3", `${asker(held)} asks to run`),
    commandFacts(held),
    h("h4", "Why it is held"), held.risks.map((risk) => h("p", `It ${risk}`)),
    unsigned || hasKey ? answering(ask, !unsigned)
      : [h("h4", "To approve once, to approve for four hours, or to deny"), command(ask.yes), command(`${ask.yes} --for 4`), command(ask.no)],
    h("p.note", gateNote(gate, hasKey), unsigned && " An agent could write the same. To approve for some hours, run twinrail keys add-human first."));
}

export function commandFacts(held) {
  const facts = [["Folder", held.folder], ["Branch", held.branch], ["Machine", held.machine], ["Agent", held.agent]];
  const lines = held.command.split("\n").length;
  return h("div.held", exact(held.command),
    lines > 1 && h("p.note", `That is ${lines} lines.`),
    held.spelled && h("p.note", "With each unusual character named: ", h("code", held.spelled)),
    h("dl.facts", facts.map(([name, value]) => value && h("div", h("dt", name), h("dd", value)))));
}

function answering(ask, signs) {
  const reason = draftBox(`reason ${ask.position_hash}`, h("input", { placeholder: "A reason (optional)", "aria-label": "A reason (optional)" }));
  const hours = h("select", { "aria-label": "For how long" }, HOURS.map((value) => h("option", { value }, plural(value, "hour"))));
  const button = (style, label, path, done, terms = () => ({})) => {
    const body = () => ({ id: ask.id, position: ask.position_hash, reason: reason.value.trim() || `${done} in the console`, ...terms() });
    return actionButton(label, path, body, `${done} ${short(ask.id)}`, style);
  };
  return [h("div.actions", reason),
    h("div.actions", button(".primary", "Approve once", "approve", "Approved"),
      signs && h("span.choices", button("", "Approve for", "approve", "Approved", () => ({ hours: Number(hours.value) })), hours),
      button(".danger.end", "Deny", "deny", "Denied"))];
}

// It needs no answer, so it is not counted among what waits.
export const repeatingCard = ({ id, command: held, answer }) =>
  h("article.card.repeating",
    h("div.meta", badge("May run again and again", "warn"), h("span", "until ", clock(answer.expires), `, signed by ${answer.by}`),
      h("a.end", { href: route("decisions", id) }, `Timeline ${short(id)}`)),
    commandFacts(held),
    h("div.actions", actionButton("Take it back", "cancel", { id, reason: "the human took the approval back" }, "Taken back")));

export function notificationOffer() {
  if (globalThis.Notification?.permission !== "default") return null;
  const onclick = async () => {
    if ((await Notification.requestPermission()) !== "default") offer.remove();
  };
  const offer = h("button.button", { type: "button", onclick }, "Notify me of held commands");
  return offer;
}

const notifications = new Map();

// Once for each command. It leaves the command out, as it could show only a part, and perhaps on a locked screen.
export function notify({ asks }) {
  if (globalThis.Notification?.permission !== "granted") return;
  const waiting = asks.filter((ask) => ask.command), ids = waiting.map((ask) => ask.id), told = recall("notified") ?? [];
  keep("notified", ids);
  for (const id of told.filter((each) => !ids.includes(each))) {
    notifications.get(id)?.close();
    notifications.delete(id);
  }
  for (const { id, command: held } of waiting.filter((ask) => !told.includes(ask.id))) {
    const notification = new Notification(`${asker(held)} asks to run a command`, { body: "It is held until you answer.", tag: id, icon: "icon.svg" });
    notification.onclick = () => {
      location.hash = route("needs");
      window.focus();
    };
    notifications.set(id, notification);
  }
}
