// What a tab remembers over a reload: half-typed text, and what its reader has seen.

const inMemory = new Map();

export const recall = (key) => (inMemory.has(key) ? inMemory.get(key) : JSON.parse(sessionStorage.getItem(key)));

// A false value is forgotten. One that the browser has no room for lasts until the next reload.
export function keep(key, value) {
  inMemory.set(key, value || null);
  sessionStorage.removeItem(key);
  try {
    if (value) sessionStorage.setItem(key, JSON.stringify(value));
  } catch (error) {
    if (error.name !== "QuotaExceededError") throw error;
  }
}

// Makes a text box remember what is typed into it.
export function draftBox(key, box) {
  box.value = recall(key) ?? "";
  box.addEventListener("input", () => keep(key, box.value));
  return box;
}
