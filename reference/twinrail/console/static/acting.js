// Changing something, and telling how it went.
import { post } from "./api.js";
import { h } from "./dom.js";
import { unsettle } from "./presses.js";

export function toast(text, tone = "good") {
  const node = h(`p.toast.${tone}`, text);
  document.getElementById("toasts").replaceChildren(node);
  setTimeout(() => node.remove(), tone === "good" ? 4000 : 12000);
}

export const complain = (error) => toast(error.message, "bad");

// `control` takes no second press meanwhile. Returns the server's answer, or null after a failure.
export async function act(control, path, body, done, failed = complain) {
  if (control.ariaBusy === "true") return null;
  control.ariaBusy = "true";
  try {
    const answer = await post(path, body);
    if (done) toast(done);
    return answer;
  } catch (error) {
    failed(error);
    return null;
  } finally {
    control.ariaBusy = "false";
  }
}

export const actionButton = (label, path, body, done) =>
  h("button.button.small", { type: "button", onclick: ({ currentTarget }) => act(currentTarget, path, body, done) }, label);

// The ids of a room's stops. Resume names them, so that it never lifts one which the page has not shown.
export const stopsOf = (state, room) => state.stops.filter((stop) => stop.room === room).map((stop) => stop.id);

export function brake(room, stops) {
  const whom = room === "ALL" ? "all agents" : room, stopped = stops.length > 0;
  const onclick = () => act(button, stopped ? "resume" : "stop", { room, stops });
  const button = h(`button.brake.${stopped ? "on" : "off"}`, { type: "button", onclick }, h("span.knob"), `${stopped ? "Resume" : "Stop"} ${whom}`);
  // Somebody else's stop can come just as the reader reaches for Stop.
  return stopped ? unsettle(button) : button;
}
