// Decisions or tasks: a filtered list beside the one that is open.
import { get } from "./api.js";
import { h, show, showList } from "./dom.js";
import { Pager } from "./pager.js";
import { badge, empty, firstProposal, route, searchBox, short, statusBadge, tier } from "./parts.js";
import { planView } from "./plan.js";
import { chosenProject, projectFilter } from "./projects.js";
import { record } from "./timeline.js";
import { ago } from "./times.js";
import { statusWords } from "./words.js";

const KINDS = {
  decision: {
    statuses: "open proposed countered agreed escalated conflict committed done rejected cancelled",
    example: 'twinrail propose "reindex at 03:30"',
  },
  task: {
    statuses: "open waiting sent acked in-review done failed unavailable cancelled blocked",
    example: 'twinrail task ALL "run the tests"',
  },
};

export function recordsView(kind) {
  const section = `${kind}s`, filter = { kind, status: "", q: "", project: null };
  let chosen = "";
  // Asked before each refresh too, since a scroll event comes a frame late.
  const hold = () => (pager.held ||= list.scrollTop > 0), pager = new Pager("list", draw, hold);
  const rows = h("div"), foot = h("div"), list = h("div.scroll", { onscroll: hold }, rows, foot), plan = planView(), item = h("div");
  const detail = h("section.detail", { tabindex: 0, "aria-label": "Timeline" }, h("a.back", { href: route(section) }, `← All ${section}`), plan.node, item);
  const narrow = (change) => pager.open({ ...Object.assign(filter, change) });
  const statuses = h("select", { "aria-label": "Status", onchange: () => narrow({ status: statuses.value }) },
    h("option", { value: "" }, "Any status"), KINDS[kind].statuses.split(" ").map((status) => h("option", { value: status }, statusWords(status))));
  const projects = projectFilter(() => narrow({ project: chosenProject() }));
  const bar = h("div.bar", searchBox("Filter", (q) => narrow({ q })), statuses, projects.node);
  const node = h("div.records", h("section.listing", bar, list), detail);

  function draw() {
    showList(rows, pager.entries.map((each) => ({ ...each, here: each.id === chosen })), row);
    const { older, busy, error, loaded } = pager;
    show(foot, { older: Boolean(older), busy, error, none: loaded && !pager.entries.length, filtered: Boolean(filter.status || filter.q || filter.project) }, footer);
  }

  const row = (each) =>
    h("a.entry", { href: route(section, each.id), "aria-current": each.here && "page" }, h("div.heading", h("p.title", each.title), ago(each.ts)),
      each.subject && firstProposal(each.title, each.subject), each.details && h("p.line", each.details),
      h("div.meta", statusBadge(each), each.tier === 2 && tier(2), each.project && badge(each.project, "plain"),
        h("span", each.to ? `${each.from} → ${each.holder ?? each.to}` : each.from),
        h("span", short(each.id))));

  function footer({ older, busy, error, none, filtered }) {
    const nothing = filtered
      ? empty(section, older ? "No match so far" : "No match", "Try another status or project, or fewer words.")
      : empty(section, `No ${section} yet`, "Any machine or agent can start one:", KINDS[kind].example);
    return h("div.more", error && h("p.note", error), none && nothing, older && h("button.button.small", { onclick: () => pager.more() }, busy ? "Looking…" : "Older"));
  }

  async function drawDetail() {
    const id = chosen;
    const read = (path) => get(path, { id }).catch((error) => (error.status ? { error: error.message } : null));
    const [found, steps] = id ? await Promise.all([read("item"), read("plan")]) : [{ none: true }, {}];
    if (id !== chosen || !found || !steps) return;
    plan.update(steps);
    show(item, found, () =>
      found.none ? empty(section, `Choose a ${kind}`, "Its timeline shows here, with a lane for each machine.")
      : found.kind === kind ? record(found) : empty(section, `No such ${kind}`, found.error ?? `That id belongs to a ${found.kind}.`));
  }

  function open(id) {
    chosen = id;
    projects.open();
    node.classList.toggle("chosen", Boolean(id));
    if (filter.project !== chosenProject()) narrow({ project: chosenProject() });
    draw();
  }

  function update() {
    pager.refresh();
    return drawDetail();
  }
  return { node, open, update };
}
