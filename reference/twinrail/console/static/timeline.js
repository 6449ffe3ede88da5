// One decision or task in full, with a lane for each machine.
import { h } from "./dom.js";
import { badge, exact, markdown, receipts, route, short, tier } from "./parts.js";
import { clock } from "./times.js";

const STEPS = new Map(Object.entries({
  PROPOSE: ["Proposed", "busy"], COUNTER: ["Countered", "warn"], ACCEPT: ["Accepted", "good"], REJECT: ["Rejected", "bad"],
  ESCALATE: ["Escalated", "warn"], HUMAN_APPROVED: ["Approved by the human", "good"], COMMIT: ["Committed", "busy"],
  VERIFY: ["Verified", "good"], TASK: ["Sent", "busy"], ACK: ["Acknowledged", "busy"], RESULT: ["Result", "good"],
  DECLINE: ["Declined", "warn"], MOVE: ["Moved on", "warn"], REMIND: ["Reminded", "warn"], NOTICE: ["Told the human", "bad"],
  REVIEW: ["Review passed", "good"], START: ["Started", "busy"], BLOCK: ["Blocked", "warn"], FOLLOW: ["Follows a retry", "busy"],
  HELD: ["Held for the human", "warn"], RETRY: ["Sent again", "busy"], CANCEL: ["Cancelled", "plain"],
}));
const GRADES = { check: "A command was run", evidence: "It can be looked up", claim: "Only the machine's word" };

export function record(found) {
  const isTask = found.kind === "task";
  return h("article.record",
    h("div.meta", badge(found.status), !isTask && tier(found.tier), found.unverified && badge("unverified"), h("span", short(found.id)),
      ["escalated", "conflict"].includes(found.status) && h("a.end", { href: route("needs") }, "Answer it")),
    isTask ? taskFacts(found) : decisionFacts(found),
    h("h4", "Timeline"), lanes(found),
    !isTask && found.proofs.length > 0 && [h("h4", "Proofs"), h("div.card.rows", found.proofs.map(proof))]);
}

const facts = (pairs) => h("dl.facts", pairs.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value))));

const decisionFacts = (found) => [
  h("h2", found.subject),
  facts([["Proposer", found.proposer], ["Owner", found.owner], ["Quorum", String(found.quorum)], ["Accepted by", found.accepted_by.join(", ")],
    ["Rejected by", found.rejected_by.join(", ")], ["Risks", found.risks.join(", ")], ["Human's answer", found.answer && `${found.answer.how} ${found.answer.by}`],
    ["One installation", found.one_installation?.join(", ")]]),
  h("h4", `Position, by ${found.author}`), exact([found.position, found.details].filter(Boolean).join("\n")),
];

const taskFacts = (found) => [
  h("div.question", markdown(found.text)),
  facts([["From", found.from], ["To", found.to], ["Holder", found.holder], ["Reviewer", found.reviewer], ["Not moving", found.why],
    ["Done when", found.criteria], ["Scope", found.scope], ["One installation", found.one_installation?.join(", ")],
    ["Candidates", found.candidates.join(", ")], ["Receipts", found.receipts.length > 0 && receipts(found.receipts)]]),
];

// The events that count keep the ledger's order, which no clock can upset. The others follow them.
function lanes({ events, ignored, waiting, receipts: offered = [] }) {
  const all = [...events, ...waiting.map((each) => ({ ...each, reason: "waits for the events that it names" })), ...ignored];
  const machines = [...new Set([...all.map((each) => each.actor), ...offered.map((each) => each.to.split("/")[0])])];
  const place = (node, machine, row) => {
    Object.assign(node.style, { gridColumn: machines.indexOf(machine) + 1, gridRow: row });
    return node;
  };
  const grid = h("div.lanes",
    machines.map((name) => place(h("div.lane", h("b", name)), name, `1 / span ${all.length + 1}`)),
    all.map((each, number) => place(step(each), each.actor, number + 2)));
  grid.style.setProperty("--lanes", machines.length);
  return grid;
}

function step(event) {
  let [label, tone] = STEPS.get(event.type) ?? [event.type, "plain"];
  if (event.failed) [label, tone] = [{ VERIFY: "Check failed", REVIEW: "Review failed" }[event.type] ?? "Failed", "bad"];
  if (event.type === "REJECT" && event.human) label = "Denied by the human";
  if (event.settles) label = "Settled by the human";
  return h(`div.step.${event.reason ? "uncounted" : tone}`, { role: "group", "aria-label": `${event.actor}: ${label}` },
    h("div.meta", h("b", label), event.agent && h("span", event.agent), event.override && badge("override", "warn"),
      event.grade && badge(event.grade), clock(event.ts)),
    event.text && h("p", event.text), event.evidence && h("p.note", `Evidence: ${event.evidence}`),
    event.details && h("details", h("summary", "Details"), exact(event.details)),
    event.reason && h("p.note", badge("ignored"), ` ${event.reason}`));
}

const proof = ({ machine, grade, passed, proof, check, replaces, reason }) =>
  h("div", h("div.meta", h("b", machine), badge(grade), !passed && badge("failed"), h("span", GRADES[grade])),
    check ? exact(`$ ${check.command.join(" ")}\n${check.tail}`.trim()) : h("p", proof),
    reason && h("p", `In place of the failed ${replaces.join(", ")}, because: ${reason}`));
