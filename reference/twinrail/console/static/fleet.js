// Machines and agents, rails, and what is wrong with the ledgers.
import { actionButton } from "./acting.js";
import { get } from "./api.js";
import { h, show, showList } from "./dom.js";
import { avatar, badge, command, dot, plural, short } from "./parts.js";
import { ago } from "./times.js";
import { eventWords } from "./words.js";

// A rail that is down becomes one of the problems once `doctor` has looked.
export const troubles = ({ problems, problem_count, rails }) =>
  problem_count - problems.filter((each) => ["rail", "folder"].includes(each.kind)).length + rails.filter((rail) => rail.status === "down").length;

// For each status of a key, what it means for its machine and what the human can do about it.
const OUTSIDERS = {
  stranger: ["Not admitted, so nothing that it writes counts. If it is yours:", (name) => `twinrail keys admit ${name} --key FILE`],
  invited: ["Invited, and yet to join."],
  retired: ["Retired. What it wrote before still counts."],
  revoked: ["Its key is revoked, so what it writes now does not count."],
  listed: ["It is listed in REVOKED.txt, so what it writes now does not count."],
  contested: ["Several keys claim this name, and none counts. See:", () => "twinrail keys"],
};

export function fleetView() {
  let keys = null;
  const summary = h("div"), machines = h("div.machines"), outside = h("div"), rails = h("div.card.rows"), problems = h("div.card.rows"), ignored = h("div");
  const node = h("div.page", summary, h("h2", "Machines"), machines, outside, h("h2", "Rails"), rails,
    h("h2", "Problems"), problems, h("h2", "Ignored events"), ignored);

  async function update(state) {
    draw(state);
    const [uncounted, members] = await Promise.all(["ignored", "members"].map((path) => get(path).catch((error) => error.message)));
    if (typeof members !== "string") keys = members;
    draw(state);
    show(outside, members, outsiderList);
    show(ignored, uncounted, ignoredList);
  }

  function draw(state) {
    show(summary, figures(state, keys), (all) => h("div.figures", all.map(([label, value]) => h("div.card", h("span.note", label), h("b", value)))));
    const minute = (key, value) => (key === "last_seen" || key === "since" ? value?.slice(0, 16) : value);
    const all = state.machines.map((each) => ({ ...each, arbiter: each.name === state.arbiter, here: each.name === state.machine, isMember: isMember(each.name, keys) }));
    showList(machines, all, machineCard, (each) => each.name, (each) => JSON.stringify(each, minute));
    showList(rails, state.rails, railRow, (each) => each.name);
    const folder = state.rails.find((rail) => rail.name === "folder")?.status;
    showList(problems, [...state.problems, ...state.mended, { unlisted: state.problem_count - state.problems.length, none: !state.problem_count, folder }],
      (each) => (each.what ? problemRow(each, state.mended.includes(each)) : problemFooter(each)), (each) => each.what);
  }
  return { node, update };
}

function figures({ machines, rails, arbiter, gate }, keys) {
  const on = rails.filter((rail) => rail.status !== "off");
  return [
    ["Machines live", `${machines.filter((each) => each.live).length} of ${machines.length}`],
    ["Rails up", `${on.filter((rail) => rail.status === "ok").length} of ${on.length}`],
    ["Arbiter", arbiter ?? "none"],
    ["Human gate", gate],
    ["Who counts", keys ? (keys.members_only ? "members only" : "any machine") : "…"],
  ];
}

const isMember = (name, keys) => Boolean(keys?.members_only) && keys.machines.some((each) => each.machine === name && each.status === "signing");

function outsiderList(keys) {
  if (typeof keys === "string") return h("p.card.note", keys);
  const row = ({ machine, status, fingerprint }) => {
    const [meaning, remedy] = OUTSIDERS[status], heir = keys.retired?.[machine];
    return h("div", h("div.meta", h("b", machine), badge(status, status === "stranger" ? "warn" : "plain"), h("span", fingerprint)),
      h("p.note", meaning, heir && ` It is now called ${heir}.`), remedy && command(remedy(machine)));
  };
  // Retiring a machine also revokes its key.
  const retired = (each) => (Object.hasOwn(keys.retired ?? {}, each.machine) && each.status !== "untrusted" ? { ...each, status: "retired" } : each);
  const outsiders = keys.machines.map(retired).filter((each) => each.status in OUTSIDERS);
  return h("div.outsiders", outsiders.length > 0 && [h("h2", "Not in the fleet"), h("div.card.rows", outsiders.map(row))]);
}

const machineCard = (machine) =>
  h("article.card",
    h("div.meta", avatar(machine.name), h("h3", machine.name), machine.arbiter && badge("arbiter", "busy"), machine.here && badge("this machine"),
      machine.isMember && badge("member", "good"), machine.outdated && badge("older version", "warn"),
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

const problemRow = ({ kind, what, fix, can_dismiss }, isMended) =>
  h("div.problem", h("p", isMended ? badge("mended", "good") : badge(kind, "bad"), ` ${what}`), h("p.note", fix),
    can_dismiss && actionButton("Dismiss", "dismiss-problem", { what }, "It is not reported again"));

function problemFooter({ unlisted, none, folder }) {
  if (unlisted) return h("div", h("p.note", `${unlisted} more are listed by:`), command("twinrail doctor"));
  if (folder !== "ok" && folder !== "off") return h("p.note", "The shards cannot be checked while the folder is down. What you see is what was last read.");
  return h("p.note", none ? "Every shard reads whole: no event is missing, and none is forked." : "twinrail doctor lists the same, and notes besides.");
}

function ignoredList(events) {
  if (typeof events === "string") return h("p.card.note", events);
  const row = (each) => h("div", h("div.meta", h("b", each.actor), h("span", `${eventWords(each)[0]}, in ${short(each.id)}`), h("span.end", ago(each.ts))), h("p", each.reason));
  return h("div.card.rows", events.map(row), !events.length && h("p.note", "Every event of the recent decisions and tasks counts."));
}
