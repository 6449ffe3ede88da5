// Reads one JSON string a line, parses it with the module that is named, and answers "ok" or what is wrong.
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { runInNewContext } from "node:vm";

const TAGS = new Set("p h4 hr pre code blockquote ul ol li table tr th td strong em del a".split(" "));
// Shorter than the fuzzer's own watchdog, which would end its worker and leave this process spinning.
const WATCHDOG_MS = 15000, MAX_DEPTH = 24;
const { parse } = await import(`data:text/javascript;base64,${readFileSync(process.argv[2]).toString("base64")}`);

function size(node, depth) {
  if (typeof node === "string") return node.length;
  if (!TAGS.has(node[0]) || depth > MAX_DEPTH) throw new Error(`a ${node[0]} at depth ${depth}`);
  if (node[0] === "a" && !/^https?:\/\//.test(node.href)) throw new Error("a link that is not to the web");
  return node.slice(1).reduce((sum, each) => sum + size(each, depth + 1), 1);
}

const job = { text: "", check: (text) => parse(text).reduce((sum, each) => sum + size(each, 1), 0) };
for await (job.text of createInterface({ input: process.stdin })) {
  try {
    job.text = JSON.parse(job.text);
    const found = runInNewContext("check(text)", job, { timeout: WATCHDOG_MS });
    console.log(found <= 2 * job.text.length + 8 ? "ok" : `a tree of ${found} for a text of ${job.text.length}`);
  } catch (error) {
    console.log(String(error).split("\n")[0]);
  }
}
