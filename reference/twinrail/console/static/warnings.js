// What the console's node has warned of. Each stays until it is dismissed in this tab.
import { h, showList } from "./dom.js";
import { clock } from "./times.js";

const SEEN = "hidden warnings";

export function drawWarnings(parent, warnings) {
  const seen = JSON.parse(sessionStorage.getItem(SEEN)) ?? [];
  const banner = ({ text, ts }) => {
    const onclick = () => {
      sessionStorage.setItem(SEEN, JSON.stringify([...seen, text + ts]));
      drawWarnings(parent, warnings);
    };
    return h("p.banner.warn", h("span", h("b", "Warning"), " at ", clock(ts), `: ${text}`), h("button.button.small", { onclick }, "Hide"));
  };
  showList(parent, warnings.filter(({ text, ts }) => !seen.includes(text + ts)), banner, (each) => each.text);
}
