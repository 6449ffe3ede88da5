// What the console's node has warned of. Each stays until it is dismissed in this tab.
import { h, showList } from "./dom.js";
import { keep, recall } from "./kept.js";
import { clock } from "./times.js";

const SEEN = "hidden warnings";

export function drawWarnings(parent, warnings) {
  const seen = recall(SEEN) ?? [];
  const banner = ({ text, ts }) => {
    const onclick = () => {
      keep(SEEN, [...recall(SEEN) ?? [], text + ts]);
      drawWarnings(parent, warnings);
    };
    return h("p.banner.warn", h("span", h("b", "Warning"), " at ", clock(ts), `: ${text}`), h("button.button.small.acts", { onclick }, "Hide"));
  };
  showList(parent, warnings.filter(({ text, ts }) => !seen.includes(text + ts)), banner, (each) => each.text);
}
