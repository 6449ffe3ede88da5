// Building the page. Text only ever becomes a text node.

// Characters that hide, or that reorder their neighbours, are spelled out: what is read is what was written.
const HIDDEN = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]|\r(?!\n)/gu;

export const visible = (text) => String(text).replace(HIDDEN, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);

// h("a.big.blue", {href}, "text", [more]). Children that are false, null or "" are left out.
export function h(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(key, value === true ? "" : value);
  }
  for (const part of parts.flat(Infinity)) {
    if (part instanceof Node) node.append(part);
    else if (part || part === 0) node.append(visible(part));
  }
  return node;
}

const shown = new WeakMap();

// Makes `parent` show `items`. The node of an unchanged item stays, with its focus, selection and half-typed text.
export function showList(parent, items, render, keyOf = (item) => item.id, signatureOf = JSON.stringify) {
  const before = shown.get(parent) ?? new Map();
  const after = new Map();
  const focused = document.activeElement;
  let refocus = null;
  for (const item of items) {
    const key = keyOf(item), signature = signatureOf(item), old = before.get(key);
    const kept = old && old.signature === signature;
    const node = kept ? old.node : render(item);
    if (old && !kept && old.node.contains(focused)) refocus = alike(node, focused)[alike(old.node, focused).indexOf(focused)];
    after.set(key, { signature, node });
  }
  const nodes = [...after.values()].map((each) => each.node), wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
  refocus?.focus({ preventScroll: true });
  if (refocus?.selectionStart != null) refocus.setSelectionRange(focused.selectionStart, focused.selectionEnd);
  shown.set(parent, after);
}

// The same for one value. Nothing is shown for a false one.
export const show = (parent, value, render) => showList(parent, value ? [value] : [], render, () => "");

// The focus passes only to a control of its own kind, so a space that was meant for a text box presses no button.
const alike = (node, { localName }) => [node, ...node.querySelectorAll(localName)].filter((each) => each.localName === localName);
