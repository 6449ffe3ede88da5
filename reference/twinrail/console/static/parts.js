// The small pieces that several views share.
import { h, visible } from "./dom.js";
import { parse } from "./markdown.js";
import { receiptWords, statusWords } from "./words.js";

const TONES = {
  good: "live ok done agreed read idle answered check lifted approved",
  busy: "busy proposed countered acked in-review committed evidence open",
  warn: "quiet blocked escalated moved late declined claim unverified",
  bad: "down conflict rejected failed unavailable stopped refused ignored",
};
const ICONS = {
  needs: "M4 13l2.5-8h11L20 13v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  talk: "M4 5h16v11H10l-4 4v-4H4z",
  decisions: "M12 21a9 9 0 100-18 9 9 0 000 18zM8.5 12l2.5 2.5 4.5-5",
  tasks: "M10 7h10M10 12h10M10 17h10M4 7h2M4 12h2M4 17h2",
  fleet: "M4 5h16v6H4zM4 13h16v6H4zM7.5 8h.5M7.5 16h.5",
  brief: "M6 3h9l4 4v14H6zM9.5 11h6M9.5 15h6",
  theme: "M20 14a8 8 0 11-10-10 6.5 6.5 0 0010 10z",
};

export const toneOf = (word) => Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(word)) ?? "plain";
export const badge = (word, tone = toneOf(word)) => h(`span.badge.${tone}`, word);
export const tier = (level) => badge(`tier ${level}`, level === 2 ? "bad" : "plain");
export const dot = (word) => h(`span.dot.${toneOf(word)}`, { "aria-hidden": "true" });
export const short = (id) => `#${/^[0-9a-f]{12,}$/.test(id) ? id.slice(0, 8) : id}`;
export const route = (section, name = "") => `#/${section}${name && "/"}${encodeURIComponent(name.toWellFormed?.() ?? name)}`;
export const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const exact = (text) => text && h("pre.exact", text);
export const receipts = (all) => h("span.receipts", all.map((each) => h("span", dot(each.status), receiptWords(each))));
export const rejections = (decision) => decision.rejections.map(({ by, why }) => (why ? `${by} (${why})` : by)).join(", ");
export const firstProposal = (position, subject) => position !== subject && h("p.line", `In place of the first proposal: ${subject}`);
export const reasonGiven = (who, did, text) => h("p.given", h("b", `${who} ${did}`), text ? `: ${text}` : ", and gave no reason.");

// A task that is done says whether anybody but its holder says so.
export function statusBadge({ kind, status, verified, held }) {
  if (held) return badge("held for you", "warn");
  if (kind === "task" && status === "done") return verified ? badge("done, verified", "good") : badge("done, unreviewed", "plain");
  return badge(statusWords(status), toneOf(status));
}

export const icon = (name) => drawing("0 0 24 24", ICONS[name]);

export function drawing(viewBox, lines) {
  const [svg, path] = ["svg", "path"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  svg.setAttribute("viewBox", viewBox);
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", lines);
  svg.append(path);
  return svg;
}

export function avatar(name) {
  const [machine, agent] = name.split("/");
  const node = h("span.avatar", { "aria-hidden": "true" }, [...(agent || machine)].slice(0, 2).join(""));
  node.style.setProperty("--hue", [...machine].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 360, 7));
  return node;
}

export function markdown(text) {
  const build = (node) => {
    if (typeof node === "string") return node;
    const [tag, ...children] = node;
    const link = node.href && { href: node.href, title: node.href, target: "_blank", rel: "noopener noreferrer" };
    return h(tag, link || { value: node.value }, children.map(build));
  };
  const prose = h("div.prose", parse(text).map(build));
  return prose.textContent === visible(text.trim()) ? prose : withRawView(prose, text);
}

function withRawView(prose, text) {
  let shown = prose;
  const onclick = ({ target }) => {
    const next = shown === prose ? exact(text) : prose;
    shown.replaceWith(next);
    shown = next;
    target.ariaPressed = shown !== prose;
  };
  return h("div", prose, h("button.raw", { type: "button", "aria-pressed": "false", onclick }, "Raw text"));
}

export const empty = (symbol, title, hint, example) =>
  h("div.empty", icon(symbol), h("h3", title), h("p", hint), example && command(example));

export function command(line) {
  const code = h("code", line);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    target.textContent = await navigator.clipboard.writeText(line).then(() => "Copied", () => "Selected");
  };
  return h("div.command", code, h("button.button.small", { type: "button", onclick: copy }, "Copy"));
}

export function searchBox(label, changed) {
  let timer;
  const oninput = ({ target }) => {
    clearTimeout(timer);
    timer = setTimeout(() => changed(target.value.trim()), 200);
  };
  const onkeydown = ({ key, target }) => {
    if (key !== "Escape") return;
    clearTimeout(timer);
    changed((target.value = ""));
  };
  return h("input.search", { type: "search", placeholder: label, "aria-label": label, maxlength: 200, oninput, onkeydown });
}
