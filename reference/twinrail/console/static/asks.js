// The card of a decision that waits for the human.
import { actionButton } from "./acting.js";
import { h } from "./dom.js";
import { draftBox, keep, recall } from "./kept.js";
import { badge, command, exact, firstProposal, reasonGiven, route, short, tier } from "./parts.js";
import { ago } from "./times.js";
import { whyWords } from "./words.js";

export function askCard({ ask, gate, hasKey }) {
  const conflict = ask.rivals.length > 0, mayAnswer = gate === "unsigned" || hasKey;
  const answers = conflict ? settling(ask, mayAnswer) : !ask.no ? [h("h4", "To prove it again"), command(ask.yes)]
    : mayAnswer ? answering(ask) : [h("h4", "To approve, or to deny"), command(ask.yes), command(ask.no)];
  return h(`article.card.need.${conflict ? "bad" : "warn"}`,
    h("div.meta", badge(conflict ? "Conflict" : "Approval", conflict ? "bad" : "warn"), tier(ask.tier), ask.project && badge(ask.project, "plain"),
      h("span", `from ${ask.author}`), ago(ask.since), h("a.end", { href: route("decisions", ask.id) }, `Timeline ${short(ask.id)}`)),
    h("h3", ask.position),
    firstProposal(ask.position, ask.subject),
    !conflict && [h("h4", "Exactly what gets applied"), exact(wording(ask.position, ask.details))],
    h("h4", "Why it needs you"),
    h("div.why", tracks(ask).map((track) => badge(track, "bad")), ask.why.map((reason) => h("span", whyWords(reason)))),
    ask.rejections.map(({ by, why }) => reasonGiven(by, "rejected it", why)),
    onceRead(ask, h("div", answers)),
    h("p.note", ask.accepted_by.length > 0 && `Accepted by ${ask.accepted_by.join(", ")}. `, gateNote(gate, hasKey)));
}

const wording = (text, details) => [text, details].filter(Boolean).join("\n");

// If the card has shown something else before, its buttons are off until the reader owns to the change.
function onceRead(ask, answers) {
  const key = `read ${ask.id}`, choices = ask.rivals.length > 0 ? ask.rivals : [{ hash: ask.position_hash, text: ask.position, details: ask.details }];
  const now = { hashes: choices.map((each) => each.hash).join(), text: choices.map((each) => wording(each.text, each.details)).join("\n\n") };
  if (!recall(key)) keep(key, now);
  if (recall(key).hashes === now.hashes) return answers;
  const disable = (off) => answers.querySelectorAll("button").forEach((button) => (button.disabled = off));
  const onclick = () => {
    keep(key, now);
    disable(false);
    notice.remove();
    answers.querySelector("input, button").focus();
  };
  const notice = h("div.caution", { role: "alert" },
    h("b", ask.rivals.length > 0 ? "The choices have changed since you saw them." : `${ask.author} has changed this since you saw it.`),
    h("h4", "Before"), h("del", recall(key).text), h("h4", "Now"), h("p.given", now.text),
    h("div.actions", h("button.button", { type: "button", onclick }, "I have read the change")));
  disable(true);
  return [notice, answers];
}

const tracks = ({ risks }) => [...new Set(risks.map((risk) => risk.split(":")[0]))];

export function gateNote(gate, hasKey) {
  if (gate === "closed") return "The gate is closed; twinrail doctor says how to open it.";
  if (gate === "unsigned") return "No human key is registered, so your answer is unsigned.";
  if (hasKey) return "Your answer is signed. A passphrase is asked for in the console's terminal.";
  return "An answer needs your key. Run a command, or start the console with --key FILE.";
}

// A half-typed reason outlives a new vote, but never the position that it was meant for.
const reasonBox = ({ position_hash }) =>
  draftBox(`reason ${position_hash}`, h("input", { required: true, placeholder: "Your reason, for the record", "aria-label": "Your reason" }));

// These are not submit buttons, so that Enter in the reason never approves.
const answerButton = (style, label, reason, path, body, done) =>
  actionButton(label, path, () => reason.reportValidity() && { ...body, reason: reason.value }, done, `.${style}`);

function answering(ask) {
  const reason = reasonBox(ask), body = { id: ask.id, position: ask.position_hash };
  return h("div.actions", reason,
    answerButton("primary", "Approve", reason, "approve", body, `Approved ${short(ask.id)}`),
    answerButton("danger", "Deny", reason, "deny", body, `Denied ${short(ask.id)}`));
}

function settling(ask, mayAnswer) {
  const reason = reasonBox(ask), rivals = ask.rivals.map((each) => each.hash);
  const choice = (rival) =>
    h("div.rival", h("b", `${rival.actor}'s ${rival.type === "COMMIT" ? "commit" : "proposal"}`),
      exact(wording(rival.text, rival.details)),
      mayAnswer
        ? answerButton("primary", `Keep ${rival.actor}'s`, reason, "settle", { id: ask.id, stands: rival.hash, rivals }, `Settled ${short(ask.id)}`)
        : command(rival.command));
  return [mayAnswer && h("div.actions", reason), h("div.rivals", ask.rivals.map(choice))];
}
