// The card of a form that an agent has put to the human.
import { act } from "./acting.js";
import { h } from "./dom.js";
import { badge, markdown } from "./parts.js";
import { ago } from "./times.js";

export function formCard({ form }) {
  const inputs = form.fields.map((field, number) => input(field, `field-${number}`));
  const reason = h("input", { placeholder: "Why you will not answer", "aria-label": "Why you will not answer" });
  const refusal = h("div.actions", { hidden: true }, reason,
    h("button.button.danger", { type: "button", onclick: () => act(card, "refuse", { id: form.id, reason: reason.value }, "Refused") }, "Send refusal"));
  const onsubmit = (event) => {
    event.preventDefault();
    const answers = Object.fromEntries(form.fields.map((field, number) => [field.name, inputs[number].value()]));
    act(card, "answer", { id: form.id, answers }, "Answer sent");
  };
  const offerRefusal = () => {
    refusal.hidden = !refusal.hidden;
    reason.focus();
  };
  const card = h("article.card.need.busy",
    h("div.meta", badge("Question", "busy"), h("span", `from ${form.askers.join(", ")}`), ago(form.ts)),
    h("div.question", markdown(form.title)),
    h("form", { onsubmit }, inputs.map((each) => each.node),
      h("div.actions", h("button.button.primary", "Send answer"), h("button.button", { type: "button", onclick: offerRefusal }, "Refuse"))),
    refusal);
  return card;
}

function input(field, name) {
  const label = [field.label || field.name, !field.required && " (optional)"];
  if (field.type === "text" || field.type === "textarea") {
    const box = h(field.type === "text" ? "input" : "textarea", { required: field.required });
    return { node: h("label.field", h("span", label), box), value: () => box.value };
  }
  const single = field.type === "radio";
  const boxes = field.options.map(() => h("input", { type: single ? "radio" : "checkbox", name }));
  const other = h("input.other", { placeholder: "Something else", "aria-label": "Something else" });
  if (single) {
    other.oninput = () => boxes.forEach((box) => (box.checked = false));
    boxes.forEach((box) => (box.onchange = () => (other.value = "")));
  }
  const choices = field.options.map((option, number) => h("label.choice", boxes[number], option));
  return {
    node: h("fieldset.field", h("legend", label), h("div.choices", choices, field.allow_other && other)),
    value: () => [...field.options.filter((_, number) => boxes[number].checked), other.value].filter(Boolean),
  };
}
