// The card of a form that an agent has put to the human.
import { act, complain } from "./acting.js";
import { h } from "./dom.js";
import { draftBox, keep, recall } from "./kept.js";
import { badge, markdown } from "./parts.js";
import { ago } from "./times.js";

export function formCard({ form }) {
  const key = `answers ${form.id}`, draft = recall(key) ?? [];
  const inputs = form.fields.map((field, number) => input(field, `field-${number}`, draft[number] ?? []));
  const reason = draftBox(`refusal ${form.id}`, h("input", { placeholder: "Why you will not answer", "aria-label": "Why you will not answer" }));
  const refusal = h("div.actions", { hidden: true }, reason,
    h("button.button.danger", { type: "button", onclick: () => act(card, "refuse", { id: form.id, reason: reason.value }, "Refused") }, "Send refusal"));
  const warning = h("div", { role: "alert" });

  function oninput() {
    keep(key, inputs.map((each) => each.value()));
    warning.replaceChildren();
  }

  async function send(notSecret) {
    if (!fields.reportValidity()) return;
    const answers = Object.fromEntries(form.fields.map((field, number) => [field.name, inputs[number].value()]));
    if (await act(card, "answer", { id: form.id, answers, not_secret: notSecret }, "Answer sent", warn)) keep(key, null);
  }

  function warn(error) {
    if (error.reply?.error !== "secret") return complain(error);
    const { fields: names, by_name_alone: mayOverrule } = error.reply;
    const labels = form.fields.filter((field) => names.includes(field.name)).map((field) => `“${field.label}”`).join(", ");
    warning.replaceChildren(h("div.caution", h("b", `Not sent: your answer to ${labels} looks like a secret.`),
      h("p", "Every machine keeps an answer for good. Say where the secret can be found instead."),
      mayOverrule && h("div.actions", h("button.button", { type: "button", onclick: () => send(names) }, "It is no secret: send as typed"))));
  }

  function offerRefusal() {
    refusal.hidden = !refusal.hidden;
    reason.focus();
  }

  // No button submits it, so that Enter in a field never sends a half-filled form.
  const fields = h("form", { oninput, onsubmit: (event) => event.preventDefault() }, inputs.map((each) => each.node));
  const card = h("article.card.need.busy",
    h("div.meta", badge("Question", "busy"), h("span", `from ${form.askers.join(", ")}`), ago(form.ts)),
    h("div.question", markdown(form.title)), fields,
    h("div.actions", h("button.button.primary", { type: "button", onclick: () => send([]) }, "Send answer"),
      h("button.button", { type: "button", onclick: offerRefusal }, "Refuse")),
    warning, refusal);
  return card;
}

// A field's value is a list of texts, as is its `draft`.
function input(field, name, draft) {
  const label = [field.label || field.name, !field.required && " (optional)"];
  if (field.type === "text" || field.type === "textarea") {
    const box = h(field.type === "text" ? "input" : "textarea", { required: field.required });
    box.value = draft[0] ?? "";
    return { node: h("label.field", h("span", label), box), value: () => [box.value] };
  }
  const single = field.type === "radio";
  const boxes = field.options.map((option) => h("input", { type: field.type, name, checked: draft.includes(option) }));
  const other = h("input.other", { placeholder: "Something else", "aria-label": "Something else", value: draft.find((each) => !field.options.includes(each)) });
  if (single) {
    other.oninput = () => boxes.forEach((box) => (box.checked = false));
    boxes.forEach((box) => (box.oninput = () => (other.value = "")));
  }
  const clear = ({ target }) => {
    boxes.forEach((box) => (box.checked = false));
    other.value = "";
    target.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const choices = field.options.map((option, number) => h("label.choice", boxes[number], option));
  return {
    node: h("fieldset.field", h("legend", label),
      h("div.choices", choices, field.allow_other && other, single && !field.required && h("button.button", { type: "button", onclick: clear }, "Clear"))),
    value: () => [...field.options.filter((_, number) => boxes[number].checked), other.value].filter(Boolean),
  };
}
