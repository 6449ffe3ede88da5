// Changing something, and telling how it went.
import { post } from "./api.js";
import { h } from "./dom.js";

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

// `body` may be a function, which gives the values at the time of the press, or nothing if some are missing.
export function actionButton(label, path, body, done, style = ".small") {
  const onclick = () => {
    const values = typeof body === "function" ? body() : body;
    if (values) act(button.closest(".need") ?? button, path, values, done);
  };
  const button = h(`button.button.acts${style}`, { type: "button", onclick }, label);
  return button;
}

// The ids of a room's stops. Resume names them, so that it never lifts one which the page has not shown.
export const stopsOf = (state, room) => state.stops.filter((stop) => stop.room === room).map((stop) => stop.id);

export function brake(room, stops) {
  const whom = room === "ALL" ? "all agents" : room, stopped = stops.length > 0;
  const onclick = () => act(button, stopped ? "resume" : "stop", { room, stops });
  // Stop takes a press at once. Resume waits like any new button: somebody else's stop can come as the reader reaches for Stop.
  const button = h(`button.brake.${stopped ? "on.acts" : "off"}`, { type: "button", onclick }, h("span.knob"), `${stopped ? "Resume" : "Stop"} ${whom}`);
  return button;
}
