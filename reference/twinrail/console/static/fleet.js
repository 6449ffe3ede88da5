// Machines and agents, rails, and what is wrong with the ledgers.
import { get } from "./api.js";
import { h, show, showList } from "./dom.js";
import { avatar, badge, command, dot, plural, short } from "./parts.js";
import { ago } from "./times.js";
import { eventWords } from "./words.js";

export const troubles = (state) => state.problem_count + state.rails.filter((rail) => rail.status === "down").length;

export function fleetView() {
  const summary = h("div"), machines = h("div.machines"), rails = h("div.card.rows"), problems = h("div"), ignored = h("div");
  const node = h("div.page", summary, h("h2", "Machines"), machines, h("h2", "Rails"), rails,
    h("h2", "Damage and gaps"), problems, h("h2", "Ignored events"), ignored);

  async function update(state) {
    show(summary, figures(state), (all) => h("div.figures", all.map(([label, value]) => h("div.card", h("span.note", label), h("b", value)))));
    const minute = (key, value) => (key === "last_seen" || key === "since" ? value?.slice(0, 16) : value);
    const all = state.machines.map((each) => ({ ...each, arbiter: each.name === state.arbiter, here: each.name === state.machine }));
    showList(machines, all, machineCard, (each) => each.name, (each) => JSON.stringify(each, minute));
    showList(rails, state.rails, railRow, (each) => each.name);
    show(problems, [state.problems, state.problem_count], problemList);
    show(ignored, await get("ignored").catch((error) => error.message), ignoredList);
  }
  return { node, update };
}

function figures({ machines, rails, arbiter, gate }) {
  const on = rails.filter((rail) => rail.status !== "off");
  return [
    ["Machines live", `${machines.filter((each) => each.live).length} of ${machines.length}`],
    ["Rails up", `${on.filter((rail) => rail.status === "ok").length} of ${on.length}`],
    ["Arbiter", arbiter ?? "none"],
    ["Human gate", gate],
  ];
}

const machineCard = (machine) =>
  h("article.card",
    h("div.meta", avatar(machine.name), h("h3", machine.name), machine.arbiter && badge("arbiter", "busy"), machine.here && badge("this machine"),
      h("span.end", badge(machine.state))),
    h("p.note", machine.last_seen ? ["Seen ", ago(machine.last_seen)] : "Never seen",
      [machine.label, machine.role, machine.open_tasks && plural(machine.open_tasks, "open task"), ...machine.capabilities.map((name) => `@${name}`)]
        .filter(Boolean).map((text) => ` · ${text}`)),
    h("div.rows", machine.agents.map(agentRow), !machine.agents.length && h("p.note", "No agent has joined.")));

const agentRow = (agent) =>
  h("div", h("div.meta", dot(agent.state), h("b", agent.name.split("/")[1]), h("span", [agent.folder, agent.branch, ...agent.channels].filter(Boolean).join(" · ")),
    h("span.end", agent.state)), agent.status && h("p.indent", agent.status));

const railRow = (rail) =>
  h("div", h("div.meta", dot(rail.status), h("b", rail.name), h("span", rail.alerts ? "alerts for you" : rail.two_way ? "two-way" : "one-way"), h("span", rail.url),
    h("span.end", rail.behind ? `${plural(rail.behind, "event")} behind` : rail.status === "ok" && "caught up"), badge(rail.status)),
    rail.reason && h("p.indent", rail.reason));

const problemList = ([problems, count]) =>
  h("div.card.rows", problems.map((each) => h("div", h("p", badge(each.kind, "bad"), ` ${each.what}`), h("p.note", each.fix))),
    count > problems.length && h("div", h("p.note", `${count - problems.length} more are listed by:`), command("twinrail doctor")),
    !count && h("p.note", "Every shard reads whole: no damaged line, gap or fork."));

function ignoredList(events) {
  if (typeof events === "string") return h("p.card.note", events);
  const row = (each) => h("div", h("div.meta", h("b", each.actor), h("span", `${eventWords(each)[0]}, in ${short(each.id)}`), h("span.end", ago(each.ts))), h("p", each.reason));
  return h("div.card.rows", events.map(row), !events.length && h("p.note", "Every event of the recent decisions and tasks counts."));
}
