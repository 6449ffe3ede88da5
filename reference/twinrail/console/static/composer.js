// Where the operator speaks. Each conversation has a draft of its own, which includes whom it is for.
import { act, toast } from "./acting.js";
import { h, showList } from "./dom.js";
import { keep, recall } from "./kept.js";
import { route } from "./parts.js";

const draftKey = (conversation) => `draft ${conversation}`;

export function composer() {
  let conversation = null, addressed = false;
  const targets = h("datalist", { id: "targets" });
  const to = h("input.to", { list: "targets", required: true, "aria-label": "To", autocomplete: "off" });
  const text = h("textarea", { rows: 1, required: true, "aria-label": "Message", placeholder: "Speak as the human" });
  const node = h("form.composer", { onsubmit, oninput, onkeydown }, h("label", "To", to), targets, text, h("button.button.primary", "Send"));

  function oninput() {
    keep(draftKey(conversation), text.value && { to: to.value, text: text.value });
  }

  // Enter in the address only picks a name.
  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || ![to, text].includes(event.target)) return;
    event.preventDefault();
    if (event.target === to) text.focus();
    else if (text.value) node.requestSubmit();
  }

  async function onsubmit(event) {
    event.preventDefault();
    const from = conversation, words = text.value;
    const sent = await act(node, "say", { to: to.value, text: words });
    if (!sent) return;
    dropFromDraft(from, words);
    const down = Object.keys(sent.rails).filter((name) => sent.rails[name] === "down");
    if (!sent.delivered) toast("No rail took it. It is kept, and goes out when one returns.", "bad");
    else if (down.length) toast(`Sent, but not yet over: ${down.join(", ")}`, "bad");
    if (conversation && conversation === from && sent.conversation && !text.value) location.hash = route("talk", sent.conversation);
  }

  // While the words were on their way, the operator may have typed on, or gone to another conversation.
  function dropFromDraft(name, words) {
    const draft = recall(draftKey(name));
    if (!draft?.text.startsWith(words)) return;
    const rest = draft.text.slice(words.length);
    keep(draftKey(name), rest && { ...draft, text: rest });
    if (name === conversation) text.value = rest;
  }

  function open(name) {
    if (name === conversation) return;
    const draft = recall(draftKey(name));
    [conversation, addressed] = [name, Boolean(draft)];
    [to.value, text.value] = [draft?.to ?? "", draft?.text ?? ""];
  }

  function update({ machine, machines, channels }) {
    if (!addressed) {
      to.value ||= conversation.split(" ").find((name) => name && name !== machine && name !== "HUMAN") ?? "ALL";
      oninput();
    }
    addressed = true;
    const names = machines.flatMap((each) => [each.name, ...each.agents.map((agent) => agent.name), ...each.capabilities.map((name) => `@${name}`)]);
    showList(targets, [...new Set(["ALL", ...channels.map((each) => each.name), ...names])], (value) => h("option", { value }), String);
  }
  return { node, open, update };
}
