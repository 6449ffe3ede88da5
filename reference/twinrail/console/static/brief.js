// What was decided, done and failed lately, and what still waits.
import { get } from "./api.js";
import { h, show, showList } from "./dom.js";
import { badge, route, short, statusBadge } from "./parts.js";
import { chosenProject, projectFilter } from "./projects.js";
import { ago } from "./times.js";
import { moveWords } from "./words.js";

const SPANS = { "1d": "The last day", "1h": "The last hour", "7d": "The last week", "30d": "The last 30 days" };
const LISTS = {
  failed: ["Went wrong", "Nothing went wrong."], waiting: ["Still open", "Nothing is open."],
  decided: ["Decided", "Nothing was decided."], done: ["Done", "No task was finished."],
};

export function briefView() {
  let requests = 0;
  const since = h("select", { "aria-label": "Since", onchange: load }, Object.entries(SPANS).map(([value, words]) => h("option", { value }, words)));
  const projects = projectFilter(load), fault = h("div");
  const panels = Object.entries(LISTS).map(([name, [title, none]]) => panel(name, title, none));
  const node = h("div.page.stack", h("div.choices", since, projects.node), fault, h("div.brief", panels.map((each) => each.node)));

  async function load() {
    const request = ++requests;
    const brief = await get("brief", { since: since.value, project: chosenProject() }).catch((error) => ({ error: error.message }));
    if (request !== requests) return;
    show(fault, brief.error, (text) => h("p.card.note", text));
    if (brief.error) return;
    for (const each of panels) each.update(brief);
  }
  return { node, open: projects.open, update: load };
}

function panel(name, title, none) {
  const count = h("span"), rows = h("div.rows"), foot = h("div");

  function update(brief) {
    const more = brief.more[name] ?? 0, total = brief[name].length + more;
    count.textContent = total;
    showList(rows, brief[name], headline);
    show(foot, total ? more && `${more} more are under Decisions and Tasks.` : none, (text) => h("p.note", text));
  }
  return { node: h("section.card", { "aria-label": title }, h("div.meta", h("h2", title), count), rows, foot), update };
}

const outcomeWords = ({ status, outcome }) => (status === "blocked" ? `blocked by ${outcome}` : moveWords(outcome));

const headline = (each) =>
  h("a", { href: each.kind === "form" ? route("needs") : route(`${each.kind}s`, each.id) }, h("p.title", each.text), each.outcome && h("p.line", outcomeWords(each)),
    h("div.meta", statusBadge(each), each.kind === "decision" && each.verified && badge("verified", "good"), each.project && badge(each.project, "plain"),
      each.waits_for && h("span", `waits for ${each.waits_for.map((name) => (name === "HUMAN" ? "you" : name)).join(", ")}`),
      each.superseded_by && h("span", `superseded by ${short(each.superseded_by)}`), h("span.end", ago(each.ts))));
