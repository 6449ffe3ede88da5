// Talking to the server.

const READ_MS = 30000, WRITE_MS = 180000;
const tabs = new BroadcastChannel("twinrail-token");
const fresh = new URLSearchParams(location.search).get("token");

// The token leaves the address bar, and reaches the tabs that an earlier run left behind.
if (fresh) {
  sessionStorage.setItem("token", fresh);
  history.replaceState(null, "", `/${location.hash}`);
}
let token = sessionStorage.getItem("token") ?? "", unshared = Boolean(fresh);
tabs.onmessage = ({ data }) => sessionStorage.setItem("token", (token = data));

// `status` is 0 when the server did not answer. `reply` is all that it said.
export class Failure extends Error {
  constructor(status, message, reply = {}) {
    super(message);
    Object.assign(this, { status, reply });
  }
}

async function call(path, options, limitMs) {
  let reply, value;
  try {
    const headers = { Authorization: `Bearer ${encodeURIComponent(token)}`, "Content-Type": "application/json" };
    reply = await fetch(`/api/${path}`, { ...options, headers, signal: AbortSignal.timeout(limitMs) });
    value = await reply.json();
  } catch {
    throw new Failure(0, `The console's server did not answer${options.body ? ", so this may not have been done" : ""}.`);
  }
  if (!reply.ok) throw new Failure(reply.status, value.message, value);
  if (unshared) tabs.postMessage(token);
  unshared = false;
  return value;
}

export const get = (path, query = {}, limitMs = READ_MS) => call(`${path}?${new URLSearchParams(query)}`, {}, limitMs);
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) }, WRITE_MS);
