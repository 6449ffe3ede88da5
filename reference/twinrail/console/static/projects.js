// The project that the views are narrowed to. One choice holds for all of them, until the tab is closed.
import { get } from "./api.js";
import { h, showList } from "./dom.js";
import { keep, recall } from "./kept.js";

let known = [];

export const chosenProject = () => recall("chosen project") ?? "";

// A view calls `open` when the reader comes to it. The menu is hidden in a fleet that has no projects.
export function projectFilter(changed) {
  const onchange = () => {
    keep("chosen project", node.value);
    changed();
  };
  const node = h("select", { "aria-label": "Project", hidden: true, onchange, onfocus: open });

  function draw() {
    const names = [...new Set(["", chosenProject(), ...known])].sort();
    showList(node, names, (value) => h("option", { value }, value || "Any project"), String);
    node.value = chosenProject();
    node.hidden = names.length < 2;
  }

  // The frame tells of a server that fails.
  async function open() {
    draw();
    known = await get("projects").catch(() => known);
    draw();
  }
  return { node, open };
}
