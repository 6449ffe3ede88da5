// Where the operator speaks.
import { act, toast } from "./acting.js";
import { h, showList } from "./dom.js";
import { route } from "./parts.js";

export function composer() {
  const drafts = new Map();
  let conversation = null, addressed = false;
  const targets = h("datalist", { id: "targets" });
  const to = h("input.to", { list: "targets", required: true, "aria-label": "To", autocomplete: "off" });
  const text = h("textarea", { rows: 1, required: true, "aria-label": "Message", placeholder: "Speak as the human", onkeydown });
  const node = h("form.composer", { onsubmit }, h("label", "To", to), targets, text, h("button.button.primary", "Send"));

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    node.requestSubmit();
  }

  async function onsubmit(event) {
    event.preventDefault();
    const from = conversation, words = text.value;
    const sent = await act(node, "say", { to: to.value, text: words });
    if (!sent) return;
    drafts.delete(from);
    if (text.value.startsWith(words)) text.value = text.value.slice(words.length);
    const down = Object.keys(sent.rails).filter((name) => sent.rails[name] === "down");
    if (!sent.delivered) toast("No rail took it. It is kept, and goes out when one returns.", "bad");
    else if (down.length) toast(`Sent, but not yet over: ${down.join(", ")}`, "bad");
    if (conversation && conversation === from && sent.conversation) location.hash = route("talk", sent.conversation);
  }

  function open(name) {
    if (name === conversation) return;
    drafts.set(conversation, text.value);
    [conversation, addressed] = [name, false];
    text.value = drafts.get(name) ?? "";
  }

  function update({ machine, machines, channels }) {
    if (!addressed) to.value = conversation.split(" ").find((name) => name && name !== machine && name !== "HUMAN") ?? "ALL";
    addressed = true;
    const names = machines.flatMap((each) => [each.name, ...each.agents.map((agent) => agent.name), ...each.capabilities.map((name) => `@${name}`)]);
    showList(targets, [...new Set(["ALL", ...channels.map((each) => each.name), ...names])], (value) => h("option", { value }), String);
  }
  return { node, open, update };
}
