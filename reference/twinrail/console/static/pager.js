// A list that is read a page at a time. All that it shows is read again at each refresh, so no part goes stale.
import { get } from "./api.js";

// The server looks at a limited stretch for each request. One step makes this many, if they find nothing.
const REQUESTS_A_STEP = 12;
// How many pages of new entries a held list takes, before it lets go of its oldest.
const SPARE_PAGES = 40;

export class Pager {
  entries = [];
  older = null;
  newer = false;
  loaded = false;
  busy = false;
  error = "";
  // Unless it is held, the list is its newest page. A held one goes on reaching back as far as it does now.
  held = false;
  #query = null;
  #pagesAsked = 0;
  #isRefreshDue = false;
  #queue = Promise.resolve();

  // `willChange` is the last chance to hold the list.
  constructor(path, changed, willChange = () => {}) {
    Object.assign(this, { path, changed, willChange });
  }

  async open(query) {
    this.#pagesAsked = 0;
    Object.assign(this, { entries: [], older: null, newer: false, loaded: false, error: "", held: false });
    await this.change(query);
    if (this.#query === query && !this.entries.length) await this.more();
  }

  // Another query for the same list, which keeps its depth.
  change(query) {
    this.#query = query;
    return this.#step(() => this.#reread(query));
  }

  // It returns at once, so that a long list never holds up the rest of the page.
  refresh() {
    if (this.#isRefreshDue) return;
    this.#isRefreshDue = true;
    this.#queue.then(() => (this.#isRefreshDue = false));
    this.#step((query) => this.#reread(query));
  }

  more() {
    return this.#step(async (query) => {
      const length = this.entries.length;
      this.busy = true;
      this.changed();
      for (let count = 0; this.older && count < REQUESTS_A_STEP && this.entries.length === length; count++) {
        const page = await get(this.path, { ...query, before: this.older });
        if (query !== this.#query) return;
        Object.assign(this, { entries: distinct([...this.entries, ...page.entries]), older: page.older, held: true });
        this.#pagesAsked++;
      }
    });
  }

  async #reread(query) {
    const read = (before) => get(this.path, { ...query, before });
    const pages = [await read("")], floor = this.older;
    this.willChange();
    const isHeld = this.held && this.loaded;
    while (isHeld && isAbove(pages.at(-1).older, floor) && pages.length <= this.#pagesAsked + SPARE_PAGES) pages.push(await read(pages.at(-1).older));
    // The last page may reach further back than the list did, which would then grow with every change.
    const overshoots = isHeld && isAbove(floor, pages.at(-1).older);
    const beyond = new Set(overshoots ? (await read(floor)).entries.map((each) => each.id) : []);
    if (query !== this.#query) return;
    const entries = distinct(pages.flatMap((page) => page.entries)).filter((each) => !beyond.has(each.id));
    Object.assign(this, { entries, older: overshoots ? floor : pages.at(-1).older, newer: Boolean(pages[0].newer), loaded: true });
  }

  #step(work) {
    const query = this.#query;
    const run = async () => {
      if (query !== this.#query) return;
      this.error = await work(query).then(() => "", (error) => error.message);
      this.busy = false;
      this.changed();
    };
    return (this.#queue = this.#queue.then(run).catch(reportError));
  }
}

// A cursor starts with a number that falls from page to page. The end of the list has none.
const isAbove = (cursor, other) => Boolean(cursor) && (!other || parseFloat(cursor) > parseFloat(other));

const distinct = (entries) => [...new Map(entries.map((each) => [each.id, each])).values()];
