// The reader's place in a transcript: at its end, which they then follow, or at one entry, which then stays put.

const NEAR_END_PX = 60;

export const END = null;

// `log` scrolls, and holds the `entries`, each of which has a `data-id`. `moved` hears when the reader has scrolled.
export function readersPlace(log, entries, moved) {
  let scrolledTo = 0;
  const place = { at: END, note, restore };

  // Called before each redraw too, since a scroll event comes a frame late.
  function note() {
    if (!log.isConnected || log.scrollTop === scrolledTo) return;
    scrolledTo = log.scrollTop;
    const first = [...entries.children].find((node) => node.offsetTop + node.offsetHeight > scrolledTo);
    const isAtEnd = log.scrollHeight - scrolledTo - log.clientHeight < NEAR_END_PX;
    place.at = first ? { id: first.dataset.id, belowTopPx: first.offsetTop - scrolledTo } : END;
    moved(isAtEnd);
  }

  function restore() {
    if (!log.isConnected) return;
    const node = place.at && [...entries.children].find((each) => each.dataset.id === place.at.id);
    if (place.at === END) log.scrollTop = log.scrollHeight;
    else if (node) log.scrollTop = node.offsetTop - place.at.belowTopPx;
    scrolledTo = log.scrollTop;
  }

  log.addEventListener("scroll", note);
  new ResizeObserver(restore).observe(log);
  return place;
}
