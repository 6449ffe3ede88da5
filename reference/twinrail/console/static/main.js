// The frame: sections, the stop switch, banners and the keyboard.
import { actionButton, brake, stopsOf } from "./acting.js";
import { briefView } from "./brief.js";
import { h, show, showList } from "./dom.js";
import { fleetView, troubles } from "./fleet.js";
import { notify } from "./held.js";
import { stayCurrent } from "./live.js";
import { needsView, waitingCount } from "./needs.js";
import { icon, route } from "./parts.js";
import { guardPresses } from "./presses.js";
import { recordsView } from "./records.js";
import { talkView } from "./talk.js";
import { clock, refreshAges } from "./times.js";
import { drawWarnings } from "./warnings.js";

// A view is {node, open(name, item), update(state)}. It is made once, so drafts and filters outlive a visit elsewhere.
const SECTIONS = [
  { id: "needs", title: "Needs you", view: needsView(), count: waitingCount },
  { id: "talk", title: "Conversations", view: talkView() },
  { id: "decisions", title: "Decisions", view: recordsView("decision") },
  { id: "tasks", title: "Tasks", view: recordsView("task") },
  { id: "fleet", title: "Fleet", view: fleetView(), count: troubles },
  { id: "brief", title: "Brief", view: briefView() },
];
const part = (id) => document.getElementById(id);
let section, state = null, heardAt = null, lost = null;

function navigate() {
  const [, id, name = "", item = ""] = location.hash.split("/");
  const next = SECTIONS.find((each) => each.id === id) ?? SECTIONS[0];
  if (next !== section) enter(next);
  part("skip").textContent = `Skip to the ${section.id === "talk" ? "message box" : "content"}`;
  part("title").textContent = section.title;
  section.view.open?.(decoded(name), decoded(item));
  drawFrame();
  if (state) section.view.update(state);
}

// A box that leaves the document forgets how far it was scrolled.
function enter(next) {
  const main = part("main");
  if (section) section.scrolled = [main, ...main.querySelectorAll(".scroll, .detail, .rooms")].map((box) => [box, box.scrollLeft, box.scrollTop]);
  main.replaceChildren(next.view.node);
  for (const [box, left, top] of next.scrolled ?? [[main, 0, 0]]) box.scrollTo(left, top);
  section = next;
}

function decoded(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

function drawFrame() {
  const links = SECTIONS.map(({ id, title, count }) => ({ id, title, here: id === section.id, count: state && count?.(state) }));
  showList(part("nav"), links, ({ id, title, here, count }) =>
    h("a", { href: route(id), "aria-current": here && "page" }, icon(id), h("span", title), count > 0 && h("b.count", count)));
  document.title = `${lost ? "(offline) " : links[0].count ? `(${links[0].count}) ` : ""}twinrail`;
  document.body.classList.toggle("lost", Boolean(lost));
  const link = lost ? "Offline" : state ? `Live on ${state.machine}` : "Connecting";
  if (part("link").textContent !== link) part("link").textContent = link;
  show(part("brake"), state && stopsOf(state, "ALL"), (stops) => brake("ALL", stops));
  const banners = [...(lost ? [lost] : []), ...(state?.stops ?? []).map((stop) => ({ ...stop, stops: stopsOf(state, stop.room) })), ...(state && isCutOff(state) ? [CUT_OFF] : []), ...(state?.faults ?? []).map((id) => ({ id, text: id }))];
  showList(part("banners"), banners, (each) => (each.room ? stopBanner(each) : faultBanner(each)));
  drawWarnings(part("warnings"), state?.warnings ?? []);
}

const isCutOff = ({ rails }) => rails.length > 0 && !rails.some((rail) => rail.status === "ok" && !rail.alerts);
const CUT_OFF = { id: "cut off", title: "No rail is up.", text: "What you do here, a stop included, reaches other machines only when one returns." };

const stopBanner = ({ room, by, reason, stops }) =>
  h("p.banner.bad", h("span", h("b", room === "ALL" ? "All agents are stopped" : `${room} is stopped`), ` by ${by}`, reason && `: ${reason}`),
    room !== "ALL" && actionButton("Resume", "resume", { room, stops }));

const faultBanner = ({ title, text, since }) =>
  h("p.banner.warn", h("span", title && h("b", `${title} `), text, since && [" What you see is from ", clock(since), "."]));

function onLost(error) {
  const told = {
    0: ["The console's server is not answering.", "Trying again; if it has ended, run twinrail console."],
    401: ["This page has no valid token.", "Each run of twinrail console prints a new URL; open it, and this tab follows."],
  };
  const [title, text] = told[error.status] ?? ["The page cannot be brought up to date.", error.message];
  lost = { id: "lost", title, text, since: heardAt };
  drawFrame();
}

async function onState(next) {
  [state, heardAt, lost] = [next, new Date().toISOString(), null];
  notify(state);
  drawFrame();
  await section.view.update(state);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, textarea, select")) {
    if (event.key === "Escape") part("main").focus();
  } else if (/^[1-6]$/.test(event.key)) {
    location.hash = route(SECTIONS[event.key - 1].id);
    part("main").focus();
  } else if (event.key === "/") {
    event.preventDefault();
    if (!document.querySelector(".search")) {
      history.pushState(null, "", route("talk"));
      navigate();
    }
    document.querySelector(".search").focus();
  }
}

function setUpTheme() {
  const root = document.documentElement, system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => (root.dataset.theme = localStorage.getItem("theme") ?? (system.matches ? "dark" : "light"));
  part("theme").append(icon("theme"));
  part("theme").ariaLabel = part("theme").title = "Switch between light and dark";
  part("theme").onclick = () => {
    const wanted = root.dataset.theme === "dark" ? "light" : "dark";
    if ((wanted === "dark") === system.matches) localStorage.removeItem("theme");
    else localStorage.setItem("theme", wanted);
    apply();
  };
  system.onchange = apply;
  apply();
}

setUpTheme();
guardPresses();
part("skip").onclick = () => (document.querySelector(".composer textarea") ?? part("main")).focus();
addEventListener("hashchange", navigate);
addEventListener("keydown", onKey);
setInterval(refreshAges, 20000);
navigate();
stayCurrent(onState, onLost);
