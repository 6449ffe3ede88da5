// The project that the lists are narrowed to. One choice holds for all of them, until the tab is closed.
import { h, showList } from "./dom.js";

const known = new Map();

export const chosenProject = () => sessionStorage.getItem("project") ?? "";

// It offers the projects that agents work in, and those of all that the page has listed so far.
export function projectFilter(changed) {
  const onchange = () => {
    sessionStorage.setItem("project", node.value);
    changed();
  };
  const node = h("select", { "aria-label": "Project", hidden: true, onchange });

  function offer(things) {
    for (const name of [chosenProject(), ...things.map((each) => each.project)]) if (name) known.set(name.toLowerCase(), name);
    showList(node, ["", ...[...known.keys()].sort()], (value) => h("option", { value }, known.get(value) ?? "Any project"), String);
    node.value = chosenProject();
    node.hidden = !known.size;
  }
  return { node, offer };
}

export const agentsOf = (state) => state.machines.flatMap((machine) => machine.agents);
