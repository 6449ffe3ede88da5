// A list whose newest page is kept current while older pages are added below it.
import { get } from "./api.js";

// The server looks at a limited stretch for each request. One step makes this many, if they find nothing.
const REQUESTS_A_STEP = 12;
const MAX_KEPT = 2000;

export class Pager {
  entries = [];
  older = null;
  loaded = false;
  busy = false;
  error = "";
  #query = null;
  #paged = false;
  #queue = Promise.resolve();

  // With `grows`, an entry that leaves the newest page has only been pushed down, and is kept.
  constructor(path, changed, grows) {
    Object.assign(this, { path, changed, grows });
  }

  open(query) {
    this.#query = query;
    this.#paged = false;
    Object.assign(this, { entries: [], older: null, loaded: false, error: "" });
    return this.refresh().then(() => this.#query === query && !this.entries.length && this.more());
  }

  refresh() {
    return this.#step(async (query) => {
      const page = await get(this.path, query);
      if (query !== this.#query) return;
      const ids = new Set(page.entries.map((each) => each.id));
      const joint = this.entries.findLastIndex((each) => ids.has(each.id));
      const short = page.entries.length < 50;
      const tail = this.entries.slice(joint + 1).filter((each) => this.grows || each.paged);
      const joins = page.older && (this.grows || this.#paged) && (joint >= 0 || (short && this.#paged));
      if (joins && this.loaded && (tail.length < MAX_KEPT || this.#paged)) {
        const between = this.grows ? [] : this.entries.filter((each) => !ids.has(each.id) && (each.paged || !short));
        this.entries = [...page.entries, ...(this.grows ? tail : between)];
      } else {
        Object.assign(this, { entries: page.entries, older: page.older });
        this.#paged = false;
      }
      this.loaded = true;
    });
  }

  more() {
    return this.#step(async (query) => {
      const known = new Set(this.entries.map((each) => each.id));
      this.busy = true;
      this.changed();
      for (let count = 0; this.older && count < REQUESTS_A_STEP && this.entries.length === known.size; count++) {
        const page = await get(this.path, { ...query, before: this.older });
        if (query !== this.#query) return;
        this.entries.push(...page.entries.filter((each) => !known.has(each.id)).map((each) => ({ ...each, paged: true })));
        this.older = page.older;
        this.#paged = true;
      }
    });
  }

  #step(work) {
    const query = this.#query;
    const run = async () => {
      if (query !== this.#query) return;
      this.error = await work(query).then(() => "", (error) => error.message);
      this.busy = false;
      this.changed();
    };
    return (this.#queue = this.#queue.then(run, run));
  }
}
