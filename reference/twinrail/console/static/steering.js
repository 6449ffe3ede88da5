// Cancelling a task, and sending one again.
import { act, actionButton } from "./acting.js";
import { h } from "./dom.js";
import { exact, short } from "./parts.js";

const OPEN = ["waiting", "sent", "acked", "in-review", "blocked"];
const ENDED_BADLY = ["failed", "unavailable", "cancelled"];

// Anybody may have put an unverified task on the board, and a retry would make it this machine's.
export function taskButtons(task) {
  if (task.kind !== "task") return null;
  if (OPEN.includes(task.status)) return h("button.button.small", { type: "button", onclick: () => askWhy(task) }, "Cancel…");
  const mayRetry = ENDED_BADLY.includes(task.status) && !task.unverified && !task.retried_as;
  return mayRetry && actionButton("Retry", "resend", { id: task.id }, `Sent ${short(task.id)} again`);
}

// A dialog stays with its task, however the page behind it changes.
function askWhy({ id, title }) {
  const reason = h("input", { required: true, autofocus: true, placeholder: "Your reason, for its holder", "aria-label": "Your reason" });
  async function onsubmit(event) {
    event.preventDefault();
    if (await act(dialog, "cancel", { id, reason: reason.value }, `Cancelled ${short(id)}`)) dialog.close();
  }
  const dialog = h("dialog.card", { "aria-label": `Cancel ${short(id)}`, onclose: () => dialog.remove() },
    h("form.stack", { onsubmit }, h("h2", `Cancel ${short(id)}?`), exact(title),
      h("p.note", "Its holder is told to stop. The steps after it are blocked until it is sent again."),
      h("div.actions", reason, h("button.button.danger", "Cancel the task"), h("button.button", { type: "button", onclick: () => dialog.close() }, "Keep it"))));
  document.body.append(dialog);
  dialog.showModal();
}
