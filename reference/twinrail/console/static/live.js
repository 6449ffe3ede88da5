// Keeping the page current, and knowing when it is not.
import { Failure, get } from "./api.js";

const WAIT_MS = 15000, PAUSE_MS = 80, RETRY_MS = 1000, HIDDEN_MS = 10000;

function pause(ms) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", end);
      resolve();
    };
    const timer = setTimeout(end, ms);
    document.addEventListener("visibilitychange", end);
  });
}

export async function stayCurrent(onState, onLost) {
  for (;;) {
    try {
      const state = await get("state");
      await onState(state);
      // A browser has few connections for one server, so a hidden tab holds none.
      await pause(document.hidden ? HIDDEN_MS : PAUSE_MS);
      if (!document.hidden) await get("changes", { after: state.revision }, WAIT_MS);
    } catch (error) {
      if (!(error instanceof Failure)) reportError(error);
      onLost(error);
      await pause(RETRY_MS);
    }
  }
}
