// Conversations: the list of them, and one transcript.
import { actionButton, brake, stopsOf, toast } from "./acting.js";
import { get } from "./api.js";
import { composer } from "./composer.js";
import { h, show, showList } from "./dom.js";
import { Pager } from "./pager.js";
import { avatar, badge, empty, markdown, plural, receipts, route, searchBox, short, statusBadge } from "./parts.js";
import { chosenProject, projectFilter } from "./projects.js";
import { END, readersPlace } from "./reading.js";
import { clock } from "./times.js";

const NAMES = { "": "Everything", ALL: "To all", HUMAN: "To you" };
const titleOf = (name) => (Object.hasOwn(NAMES, name) ? NAMES[name] : name.replace(" ", " ↔ "));
const MAX_READINGS = 20;

export function talkView() {
  // A reading is a conversation, a search in it, or the neighbours of one entry. Each keeps its pages and its place.
  const readings = new Map(), wholeTexts = new Map();
  let name = null, around = "", words = "", reading = null, state = null, seenLate = null;
  const speech = composer();
  const rooms = h("nav.rooms", { "aria-label": "Conversations", onclick: () => node.closest("main").focus() });
  const head = h("div.about"), floor = h("div.floors"), news = h("div");
  const top = h("div"), entries = h("div"), bottom = h("div");
  const log = h("div.log", { role: "log", tabindex: 0, "aria-label": "Transcript" }, top, entries, bottom);
  const place = readersPlace(log, entries, (isAtEnd) => {
    if (isAtEnd && !around) place.at = END;
    else reading.pager.held = true;
    reading.at = place.at;
  });
  const search = searchBox("Search", (text) => {
    words = text;
    if (!around) turnTo();
    else if (words) location.hash = route("talk", name);
  });
  const projects = projectFilter(turnTo);
  // The message box comes first, where Tab finds it before the links of every conversation and message.
  const node = h("div.talk", speech.node, rooms, h("section.thread", h("div.bar", head, search, projects.node), floor, news, log));

  function turnTo() {
    const query = { in: name, ...(around ? { around } : { q: words, project: chosenProject() }) }, key = JSON.stringify(query), known = readings.get(key);
    reading = known ?? { pager: new Pager("transcript", draw, place.note), at: around ? { id: around, belowTopPx: log.clientHeight / 3 } : END };
    readings.delete(key);
    readings.set(key, reading);
    if (readings.size > MAX_READINGS) readings.delete(readings.keys().next().value);
    if (known) reading.pager.refresh();
    else reading.pager.open(query);
    place.at = reading.at;
    paint();
  }

  function draw() {
    place.note();
    paint();
  }

  function paint() {
    const { older, newer, busy, error, loaded, entries: all } = reading.pager;
    show(top, { older: Boolean(older), busy, error, none: loaded && !all.length, words: !around && words, project: !around && chosenProject() }, logTop);
    showList(entries, all.toReversed().map(marked), (said) => entry(said, showAll));
    show(bottom, Boolean(around) && { newer, name }, logBottom);
    show(news, lateOutOfSight(), lateBar);
    place.restore();
  }

  const marked = (said) => ({
    ...said,
    ...(wholeTexts.has(said.id) && { text: wholeTexts.get(said.id), cut: false }),
    isHit: Boolean(words && !around),
    isCurrent: said.id === around,
    absent: state ? absentAgents(said, state) : [],
  });

  const showAll = (id) =>
    get("item", { id }).then(({ text }) => {
      wholeTexts.set(id, text);
      draw();
    }, (error) => toast(error.message, "bad"));

  function logTop({ older, busy, error, none, words, project }) {
    const label = busy ? "Looking…" : words ? "Search further back" : "Older messages";
    const hint = "A match holds every word, in its text, sender or recipient. Under Everything, notes, results and decisions are searched too.";
    const nothing = words || project
      ? empty("talk", older ? "No match so far" : "No match", [words && `${hint} `, project && `What belongs to another project than ${project} is left out.`])
      : empty("talk", "Nothing has been said here", "Write below, or have an agent join:", "TWINRAIL_AGENT=coder twinrail join");
    return h("div.more", error && h("p.note", error), none && nothing, older && h("button.button.small", { onclick: () => reading.pager.more() }, label));
  }

  function logBottom({ newer }) {
    const onclick = () => {
      reading.pager.held = true;
      reading.pager.change({ in: name, around: reading.pager.entries[0].id });
    };
    return h("div.more", newer && h("button.button.small", { onclick }, "Newer messages"), h("a.button.small", { href: route("talk", name) }, words ? "Back to the search" : "Latest"));
  }

  // What came late lies where it was written, which may be above all that is loaded.
  function lateOutOfSight() {
    const { entries: all, older } = reading.pager;
    if (!state || !older || !all.length || words || around) return null;
    for (const said of all) if (state.late.some((each) => each.id === said.id)) seenLate.add(said.id);
    const isHere = (said) => ["", said.conversation].includes(name) || (name === "HUMAN" && said.to === state.machine);
    const hidden = state.late.filter((said) => isHere(said) && !seenLate.has(said.id) && said.ts <= all.at(-1).ts);
    return hidden.length > 0 && hidden;
  }

  function lateBar(late) {
    const [first] = late, onclick = () => late.forEach((said) => seenLate.add(said.id));
    return h("p.banner.busy", h("span", h("b", plural(late.length, "message")), ` came late, the first from ${first.from} at `, clock(first.ts)),
      h("a.button.small", { href: placeOf(name, first.id), onclick }, "Show"));
  }

  function open(next, id) {
    if (next !== name) speech.open(next);
    [name, around] = [next, id];
    search.value = around ? "" : words;
    projects.open();
    turnTo();
  }

  function update(next) {
    state = next;
    seenLate ??= new Set(state.late.map((said) => said.id));
    const channel = state.channels.find((each) => each.name === name);
    const stopped = (room) => state.stops.some((stop) => stop.room === room);
    const names = [...new Set([...state.channels.map((each) => each.name), ...state.conversations.map((each) => each.name)])].sort();
    const link = (id) => ({ id, here: id === name, stopped: stopped(id) });
    const group = (label, some) => (some.length ? [{ id: `\n${label}`, label }, ...some.map(link)] : []);
    showList(rooms, [...Object.keys(NAMES).map(link), ...group("Channels", names.filter((each) => /^[#@]/.test(each))),
      ...group("Direct", names.filter((each) => each.includes(" ")))], roomLink);
    show(head, { name, channel, stops: stopsOf(state, name) }, about);
    showList(floor, state.floors.filter((each) => [each.room, ""].includes(name) || each.room === "ALL").map(({ expires, ...rest }) => rest), floorBar, (each) => each.room);
    speech.update(state);
    reading.pager.refresh();
  }
  return { node, open, update };
}

const roomLink = ({ id, label, here, stopped }) =>
  label ? h("h4", label) : h("a", { href: route("talk", id), "aria-current": here && "page" }, h("span.line", titleOf(id)), stopped && badge("stopped"));

const about = ({ name, channel, stops }) =>
  h("div.meta", h("div", h("h2", titleOf(name)),
    channel && h("p.line", { title: channel.members.join(", ") }, [plural(channel.members.length, "member"), channel.topic].filter(Boolean).join(" · "))),
    channel && h("span.end", brake(name, stops)));

const floorBar = ({ room, holder, reason, hands }) =>
  h("p.banner.busy", h("span", h("b", holder), ` has the floor in ${room}`, reason && `: ${reason}`, hands.length > 0 && `. Waiting: ${hands.join(", ")}`),
    actionButton("Clear the floor", "clear-floor", { room, holders: [holder] }, "The floor is free"));

const placeOf = (conversation, id) => `#/talk/${encodeURIComponent(conversation)}/${encodeURIComponent(id)}`;

// Mail waits for an agent of any name, so "sent" alone would hide a slip of the finger.
function absentAgents({ receipts }, state) {
  const joined = state.machines.flatMap((machine) => machine.agents.map((agent) => agent.name));
  return receipts.filter(({ to, status }) => status === "sent" && to.includes("/") && !joined.includes(to)).map(({ to }) => to);
}

function entry(said, showAll) {
  return h("article.said", { "data-kind": said.kind, "data-id": said.id, "aria-current": said.isCurrent && "true" }, avatar(said.from),
    h("div",
      h("div.meta", h("b", said.from), h("a", { href: route("talk", said.conversation) }, `→ ${said.to}`),
        said.project && badge(said.project, "plain"),
        said.kind !== "message" && badge(said.kind, said.kind === "human" ? "good" : "plain"),
        ["task", "form", "stop", "decision"].includes(said.kind) && statusBadge({ status: said.status }), said.unverified && badge("unverified"), clock(said.ts),
        ["task", "decision"].includes(said.kind) && h("a", { href: route(`${said.kind}s`, said.id) }, "Timeline"),
        said.superseded_by && h("a", { href: route("decisions", said.superseded_by) }, `Superseded by ${short(said.superseded_by)}`),
        said.kind === "form" && said.status === "open" && h("a", { href: route("needs") }, "Answer"),
        said.isHit && said.conversation && h("a.end", { href: placeOf(said.conversation, said.id) }, "Show in context")),
      markdown(said.text || (said.kind === "stop" ? "Stop." : "")),
      said.cut && (["form", "stop", "note", "decision"].includes(said.kind) ? h("p.note", `The rest is in twinrail ${said.conversation ? "log" : "search"}.`) : h("button.button.small", { onclick: () => showAll(said.id) }, "Show all")),
      receipts(said.receipts), said.absent.map((agent) => h("p.note", badge("not delivered", "warn"), ` No agent ${agent} has joined. This waits for one of that name.`))));
}
