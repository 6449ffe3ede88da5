// The card of a decision that waits for the human.
import { act } from "./acting.js";
import { h } from "./dom.js";
import { badge, command, exact, rejections, route, short, tier } from "./parts.js";
import { ago } from "./times.js";

export function askCard({ ask, gate, hasKey }) {
  const conflict = ask.rivals.length > 0, mayAnswer = gate === "unsigned" || hasKey;
  return h(`article.card.need.${conflict ? "bad" : "warn"}`,
    h("div.meta", badge(conflict ? "Conflict" : "Approval", conflict ? "bad" : "warn"), tier(ask.tier), ask.project && badge(ask.project, "plain"),
      h("span", `from ${ask.author}`), ago(ask.since), h("a.end", { href: route("decisions", ask.id) }, `Timeline ${short(ask.id)}`)),
    h("h3", ask.subject),
    !conflict && [h("h4", "Exactly what gets applied"), exact([ask.position, ask.details].filter(Boolean).join("\n"))],
    h("h4", "Why it needs you"),
    h("div.why", tracks(ask).map((track) => badge(track, "bad")), ask.why.map((reason) => h("span", plainly(reason)))),
    conflict ? settling(ask, mayAnswer) : !ask.no ? [h("h4", "To prove it again"), command(ask.yes)]
      : mayAnswer ? answering(ask) : [h("h4", "To approve, or to deny"), command(ask.yes), command(ask.no)],
    h("p.note", votes(ask), gateNote(gate, hasKey)));
}

const tracks = ({ risks }) => [...new Set(risks.map((risk) => risk.split(":")[0]))];
const plainly = (reason) => reason.replace(/^tier 2 \((it .*)\)$/, "This needs you because $1");

const votes = (ask) =>
  [["Accepted", ask.accepted_by.join(", ")], ["Rejected", rejections(ask)]].map(([verb, names]) => names && `${verb} by ${names}. `);

function gateNote(gate, hasKey) {
  if (gate === "closed") return "The gate is closed; twinrail doctor says how to open it.";
  if (gate === "unsigned") return "No human key is registered, so your answer is unsigned.";
  if (hasKey) return "Your answer is signed. A passphrase is asked for in the console's terminal.";
  return "An answer needs your key. Run a command, or start the console with --key FILE.";
}

// A half-typed reason outlives a new vote, but never the position that it was meant for.
const reasons = new Map();

function reasonBox({ position_hash }) {
  const oninput = ({ target }) => reasons.set(position_hash, target.value);
  return h("input", { required: true, placeholder: "Your reason, for the record", "aria-label": "Your reason", value: reasons.get(position_hash), oninput });
}

// These are not submit buttons, so that Enter in the reason never approves.
function answerButton(style, label, reason, path, body, done) {
  const onclick = ({ currentTarget }) =>
    reason.reportValidity() && act(currentTarget.closest("article"), path, { ...body, reason: reason.value }, done);
  return h(`button.button.${style}`, { type: "button", onclick }, label);
}

function answering(ask) {
  const reason = reasonBox(ask), body = { id: ask.id, position: ask.position_hash };
  return h("div.actions", reason,
    answerButton("primary", "Approve", reason, "approve", body, `Approved ${short(ask.id)}`),
    answerButton("danger", "Deny", reason, "deny", body, `Denied ${short(ask.id)}`));
}

function settling(ask, mayAnswer) {
  const reason = reasonBox(ask);
  const choice = (rival) =>
    h("div.rival", h("b", `${rival.actor}'s ${rival.type === "COMMIT" ? "commit" : "proposal"}`),
      exact([rival.text, rival.details].filter(Boolean).join("\n")),
      mayAnswer
        ? answerButton("primary", `Keep ${rival.actor}'s`, reason, "settle", { id: ask.id, stands: rival.hash }, `Settled ${short(ask.id)}`)
        : command(rival.command));
  return [mayAnswer && h("div.actions", reason), h("div.rivals", ask.rivals.map(choice))];
}
