// One decision or task in full, with a lane for each machine.
import { h } from "./dom.js";
import { commandFacts } from "./held.js";
import { badge, exact, firstProposal, markdown, receipts, rejections, route, short, statusBadge, tier } from "./parts.js";
import { taskButtons } from "./steering.js";
import { clock } from "./times.js";
import { eventWords, moveWords, whyWords } from "./words.js";

const GRADES = { check: "A command was run", evidence: "It can be looked up", claim: "Only the machine's word" };
const WORDED = new Map([["MOVE", moveWords], ["ESCALATE", whyWords]]);
const WAYS = { signed: "signed by", phone: "from the phone of", button: "by an ntfy button, unsigned, in the name of", unsigned: "unsigned" };

export function record(found) {
  const isTask = found.kind === "task";
  return h("article.record",
    h("div.meta", statusBadge(found), (!isTask || found.tier === 2) && tier(found.tier), found.unverified && badge("unverified"),
      found.project && badge(found.project, "plain"), h("span", short(found.id)),
      h("span.end", (found.held || ["escalated", "conflict"].includes(found.status)) && h("a", { href: route("needs") }, "Answer it"), taskButtons(found))),
    isTask ? taskFacts(found) : decisionFacts(found),
    isTask && section("Reviews", rounds(found)),
    h("h4", "Timeline"), lanes(found),
    !isTask && section("Proofs", found.proofs.map(proof)));
}

const section = (title, rows) => rows.length > 0 && [h("h4", title), h("div.card.rows", rows)];
const facts = (pairs) => h("dl.facts", pairs.filter(([, value]) => value).map(([name, value]) => h("div", h("dt", name), h("dd", value))));
const link = (section, id) => id && h("a", { href: route(section, id) }, short(id));
const output = (check) => exact(`$ ${check.command.join(" ")}\n${check.tail}`.trim());
const humanAnswer = ({ answer, approved }) =>
  answer && [approved ? "Yes" : "No", answer.repeats && [", for any number of runs until ", clock(answer.expires)], `, ${WAYS[answer.how]} ${answer.by}`.trim(),
    answer.own_request && `, on the word of ${answer.machine}, which asked`];
const codeWords = (code) =>
  code && `${code.commit.slice(0, 10) || "no commit yet"}${code.branch && ` on ${code.branch}`}${code.dirty ? ", with uncommitted changes" : ""}`;
const codeNote = (code) => code && h("p.note", `Code: ${codeWords(code)}`);

const decisionFacts = (found) => [
  h("h2", found.title), firstProposal(found.position, found.subject),
  facts([["Proposer", found.proposer], ["Owner", found.owner], ["Quorum", String(found.quorum)], ["Accepted by", found.accepted_by.join(", ")],
    ["Rejected by", rejections(found)], ["Risks", found.risks.join(", ")], ["Human's answer", humanAnswer(found)],
    ["Supersedes", link("decisions", found.supersedes)], ["Superseded by", link("decisions", found.superseded_by)],
    ["One installation", found.one_installation?.join(", ")]]),
  found.command
    ? [h("h4", "The command"), commandFacts(found.command)]
    : [h("h4", `Position, by ${found.author}`), exact([found.position, found.details].filter(Boolean).join("\n"))],
];

const taskFacts = (found) => [
  h("div.question", markdown(found.text)),
  facts([["From", found.from], ["To", found.to], ["Holder", found.holder], ["Reviewer", found.reviewer], ["Not moving", found.why],
    ["Progress", found.progress], ["Done when", found.criteria], ["Scope", found.scope], ["Risks", found.risks?.join(", ")],
    ["Review by", found.review === "any" ? "any other machine" : found.review], ["Code", codeWords(found.result?.code)],
    ["Retry of", link("tasks", found.retry_of)], ["Sent again as", link("tasks", found.retried_as)],
    ["One installation", found.one_installation?.join(", ")],
    ["Candidates", found.candidates.join(", ")], ["Receipts", found.receipts.length > 0 && receipts(found.receipts)]]),
  found.details && [h("h4", "Details"), exact(found.details)],
];

function rounds({ reviews = [], status, result, reviewer }) {
  const open = status === "in-review" ? [{ result, machine: reviewer }] : [];
  return [...reviews, ...open].map(({ result, machine, passed, text, check, code }, number) =>
    h("div.round",
      h("div.meta", h("b", `Round ${number + 1}`), passed === undefined ? badge("in review", "busy") : passed ? badge("passed", "good") : badge("failed"),
        code && result.code && code.commit !== result.code.commit && badge("reviewed on another commit", "warn")),
      h("div", h("p", h("b", result.machine), ` reported: ${result.text}`), codeNote(result.code)),
      passed === undefined
        ? h("p.note", machine ? `It waits for ${machine}.` : "No reviewer has taken it.")
        : h("div", h("p", h("b", machine), ` found: ${text}`), check && output(check), codeNote(code))));
}

// The events that count keep the ledger's order, which no clock can upset. The others follow them.
function lanes({ events, ignored, waiting, receipts: offered = [] }) {
  const all = [...events, ...waiting.map((each) => ({ ...each, reason: "waits for the events that it names" })), ...ignored];
  const machines = [...new Set([...all.map((each) => each.actor), ...offered.map((each) => each.to.split("/")[0])])];
  const byHash = new Map(all.map((each) => [each.hash, each]));
  const place = (node, machine, row) => {
    Object.assign(node.style, { gridColumn: machines.indexOf(machine) + 1, gridRow: row });
    return node;
  };
  const grid = h("div.lanes",
    machines.map((name) => place(h("div.lane", h("b", name)), name, `1 / span ${all.length + 1}`)),
    all.map((each, number) => place(step(each, byHash), each.actor, number + 2)));
  grid.style.setProperty("--lanes", machines.length);
  return grid;
}

function step(event, byHash) {
  const [label, tone] = eventWords(event), winner = byHash.get(event.stands);
  return h(`div.step.${event.reason ? "uncounted" : tone}`, { role: "group", "aria-label": `${event.actor}: ${label}` },
    h("div.meta", h("b", label), event.agent && h("span", event.agent), event.override && badge("override", "warn"),
      event.grade && badge(event.grade), clock(event.ts)),
    winner && h("p", `${winner.actor}'s ${winner.type === "PROPOSE" ? "proposal" : "commit"} stands: ${(byHash.get(winner.position) ?? winner).text}`),
    event.text && h("p", WORDED.get(event.type)?.(event.text) ?? event.text),
    event.evidence && h("p.note", `Evidence: ${event.evidence}`), codeNote(event.code),
    event.details && h("details", h("summary", "Details"), exact(event.details)),
    event.reason && h("p.note", badge("ignored"), ` ${event.reason}`));
}

const proof = ({ machine, grade, passed, proof, check, replaces, reason, code }) =>
  h("div", h("div.meta", h("b", machine), badge(grade), !passed && badge("failed"), h("span", GRADES[grade])),
    check ? output(check) : h("p", proof), codeNote(code),
    reason && h("p", `In place of the failed ${replaces.join(", ")}, because: ${reason}`));
