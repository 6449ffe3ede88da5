// Conversations: the list of them, and one transcript.
import { actionButton, brake, toast } from "./acting.js";
import { get } from "./api.js";
import { composer } from "./composer.js";
import { h, show, showList } from "./dom.js";
import { Pager } from "./pager.js";
import { avatar, badge, empty, markdown, plural, receipts, route, searchBox, short } from "./parts.js";
import { clock } from "./times.js";

const NAMES = { "": "Everything", ALL: "To all", HUMAN: "To you" };
const titleOf = (name) => (Object.hasOwn(NAMES, name) ? NAMES[name] : name.replace(" ", " ↔ "));

export function talkView() {
  let name = null, words = "", atEnd = true;
  const pager = new Pager("transcript", draw, true), speech = composer();
  const rooms = h("nav.rooms", { "aria-label": "Conversations" }), head = h("div.about"), floor = h("div.floors"), top = h("div"), entries = h("div");
  const onscroll = () => (atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 60);
  const log = h("div.log", { role: "log", tabindex: 0, "aria-label": "Transcript", onscroll }, top, entries);
  const search = searchBox("Search", (text) => {
    words = text;
    load();
  });
  const node = h("div.talk", rooms, h("section.thread", h("div.bar", head, search), floor, log, speech.node));

  function load() {
    atEnd = true;
    pager.open({ in: name, q: words });
    draw();
  }

  function draw() {
    const anchor = entries.firstChild, before = anchor?.offsetTop;
    const { older, busy, error, loaded } = pager;
    show(top, { older: Boolean(older), busy, error, none: loaded && !pager.entries.length, words }, logTop);
    showList(entries, pager.entries.toReversed(), entry);
    if (atEnd) log.scrollTop = log.scrollHeight;
    else if (anchor?.isConnected) log.scrollTop += anchor.offsetTop - before;
  }

  function logTop({ older, busy, error, none }) {
    const label = busy ? "Looking…" : words ? "Search further back" : "Older messages";
    const nothing = words
      ? empty("talk", older ? "No match so far" : "No match", "A match holds every word, in its text, sender or recipient. Under Everything, notes, results and decisions are searched too.")
      : empty("talk", "Nothing has been said here", "Write below, or have an agent join:", "TWINRAIL_AGENT=coder twinrail join");
    return h("div.more", error && h("p.note", error), none && nothing, older && h("button.button.small", { onclick: () => pager.more() }, label));
  }

  function open(next) {
    if (next === name) return;
    name = next;
    speech.open(name);
    load();
  }

  function update(state) {
    const channel = state.channels.find((each) => each.name === name);
    const stopped = (room) => state.stops.some((stop) => stop.room === room);
    const names = [...new Set([...state.channels.map((each) => each.name), ...state.conversations.map((each) => each.name)])].sort();
    const link = (id) => ({ id, here: id === name, stopped: stopped(id) });
    const group = (label, some) => (some.length ? [{ id: `\n${label}`, label }, ...some.map(link)] : []);
    showList(rooms, [...Object.keys(NAMES).map(link), ...group("Channels", names.filter((each) => /^[#@]/.test(each))),
      ...group("Direct", names.filter((each) => each.includes(" ")))], roomLink);
    show(head, { name, channel, stopped: stopped(name) }, about);
    showList(floor, state.floors.filter((each) => [each.room, ""].includes(name) || each.room === "ALL").map(({ expires, ...rest }) => rest), floorBar, (each) => each.room);
    speech.update(state);
    return pager.refresh();
  }
  return { node, open, update };
}

const roomLink = ({ id, label, here, stopped }) =>
  label ? h("h4", label) : h("a", { href: route("talk", id), "aria-current": here && "page" }, h("span.line", titleOf(id)), stopped && badge("stopped"));

const about = ({ name, channel, stopped }) =>
  h("div.meta", h("div", h("h2", titleOf(name)),
    channel && h("p.line", { title: channel.members.join(", ") }, [plural(channel.members.length, "member"), channel.topic].filter(Boolean).join(" · "))),
    channel && h("span.end", brake(name, stopped)));

const floorBar = ({ room, holder, reason, hands }) =>
  h("p.banner.busy", h("span", h("b", holder), ` has the floor in ${room}`, reason && `: ${reason}`, hands.length > 0 && `. Waiting: ${hands.join(", ")}`),
    actionButton("Clear the floor", "clear-floor", { room }, "The floor is free"));

function entry(said) {
  const body = h("div", markdown(said.text || (said.kind === "stop" ? "Stop." : "")));
  const showAll = ({ target }) =>
    get("item", { id: said.id }).then(({ text }) => {
      body.replaceChildren(markdown(text));
      target.remove();
    }, (error) => toast(error.message, "bad"));
  return h("article.said", { "data-kind": said.kind }, avatar(said.from),
    h("div",
      h("div.meta", h("b", said.from), h("a", { href: route("talk", said.conversation) }, `→ ${said.to}`),
        said.project && badge(said.project, "plain"),
        said.kind !== "message" && badge(said.kind, said.kind === "human" ? "good" : "plain"),
        ["task", "form", "stop", "decision"].includes(said.kind) && badge(said.status), said.unverified && badge("unverified"), clock(said.ts),
        ["task", "decision"].includes(said.kind) && h("a", { href: route(`${said.kind}s`, said.id) }, "Timeline"),
        said.superseded_by && h("a", { href: route("decisions", said.superseded_by) }, `Superseded by ${short(said.superseded_by)}`),
        said.kind === "form" && said.status === "open" && h("a", { href: route("needs") }, "Answer")),
      body,
      said.cut && (["form", "stop", "note", "decision"].includes(said.kind) ? h("p.note", `The rest is in twinrail ${said.conversation ? "log" : "search"}.`) : h("button.button.small", { onclick: showAll }, "Show all")),
      receipts(said.receipts)));
}
