// Times, in the reader's zone.
import { h } from "./dom.js";

const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

function age(ts) {
  const seconds = (Date.now() - Date.parse(ts)) / 1000;
  if (Number.isNaN(seconds)) return "";
  const [unit, size] = UNITS.find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (!unit) return "just now";
  return `${Math.floor(Math.abs(seconds) / size)} ${unit} ${seconds > 0 ? "ago" : "ahead"}`;
}

export const ago = (ts) => h("time.ago", { datetime: ts, title: ts }, age(ts));

export function clock(ts) {
  const date = new Date(ts), today = date.toDateString() === new Date().toDateString();
  const style = { timeStyle: "medium", dateStyle: today ? undefined : "medium" };
  return h("time", { datetime: ts, title: ts }, Number.isNaN(+date) ? ts : date.toLocaleString([], style));
}

export function refreshAges() {
  for (const node of document.querySelectorAll("time.ago")) node.textContent = age(node.dateTime);
}
