// Changing something, and telling how it went.
import { post } from "./api.js";
import { h } from "./dom.js";

export function toast(text, tone = "good") {
  const node = h(`p.toast.${tone}`, text);
  document.getElementById("toasts").replaceChildren(node);
  setTimeout(() => node.remove(), tone === "good" ? 4000 : 12000);
}

// `control` takes no second press meanwhile. Returns the server's answer, or null after a failure.
export async function act(control, path, body, done) {
  if (control.ariaBusy === "true") return null;
  control.ariaBusy = "true";
  try {
    const answer = await post(path, body);
    if (done) toast(done);
    return answer;
  } catch (error) {
    toast(error.message, "bad");
    return null;
  } finally {
    control.ariaBusy = "false";
  }
}

export const actionButton = (label, path, body, done) =>
  h("button.button.small", { type: "button", onclick: ({ currentTarget }) => act(currentTarget, path, body, done) }, label);

export function brake(room, stopped) {
  const whom = room === "ALL" ? "all agents" : room;
  // The second half of a hurried double click must not resume.
  const onclick = ({ currentTarget, detail }) => (!stopped || detail < 2) && act(currentTarget, stopped ? "resume" : "stop", { room });
  return h(`button.brake.${stopped ? "on" : "off"}`, { type: "button", onclick }, h("span.knob"), `${stopped ? "Resume" : "Stop"} ${whom}`);
}
