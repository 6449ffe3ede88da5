// A small Markdown parser: text in, a tree of [tag, ...children] out. It knows no HTML and no images.
// Paths and commands come through whole: a backslash is no escape, and a mark inside a path is no mark.
// Its work is bounded; whatever lies beyond a limit stays plain text.

const MAX_CHARS = 20000, MAX_DEPTH = 4, MAX_COLUMNS = 20, MAX_ROWS = 200, MAX_URL_CHARS = 2000;
const FENCE = /^ {0,3}(`{3,}|~{3,})[^`]{0,100}$/;
// A single # stays in sight, as it may be what keeps a command from running.
const HEADING = /^(#{2,6} +|(?=# +\S))(?=\S)/;
const QUOTE = /^ {0,3}>( |$)/;
// The stars that start a line of a crontab are no bullets.
const ITEM = /^( {0,8})(-|\*(?! +(?:\*(?:\/\d+)?|[\d,-]+) +[*\d])|\d{1,9}[.)]) +/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,})$/;
const LINK = /\[([^[\]\n]{1,300})\]\(((?:[^\s()]|\([^\s()]{0,200}\)){1,2000})\)/y;
const BARE_LINK = /https?:\/\/[^\s<>"`]{1,2000}/iy;
const STYLES = { "**": "strong", "~~": "del", "*": "em", _: "em" };
// Emphasis stands apart from its neighbours, and neither starts nor ends as a path or a pattern would.
const OPENS = /(?<=^|[\s(\u2014])(\*\*|~~|\*|_)(?![\s/\\.*_~]|$)/y;
const CLOSES = /(?<![\s/\\(*_~])(\*\*|~~|\*|_)(?=[.,;:!?)]{0,3}(\s|$)|\u2014)/y;

export function parse(text) {
  const tree = blocks(text.slice(0, MAX_CHARS).split(/\r?\n/), 0);
  return text.length > MAX_CHARS ? [...tree, ["p", text.slice(MAX_CHARS)]] : tree;
}

function blocks(lines, depth) {
  if (depth > MAX_DEPTH) return [["p", lines.join("\n")]];
  const found = [];
  for (let at = 0; at < lines.length; ) {
    if (!lines[at].trim()) at++;
    else {
      const [node, next] = (readerAt(lines, at) ?? paragraph)(lines, at, depth);
      found.push(node);
      at = next;
    }
  }
  return found;
}

function readerAt(lines, at) {
  const line = lines[at];
  if (FENCE.test(line)) return code;
  if (HEADING.test(line)) return () => [["h4", ...inline(line.replace(HEADING, ""), 0)], at + 1];
  if (RULE.test(line)) return () => [["hr"], at + 1];
  if (QUOTE.test(line)) return quote;
  if (ITEM.test(line)) return list;
  return startsTable(line, lines[at + 1] ?? "") ? table : null;
}

function endOf(lines, at, belongs) {
  while (at < lines.length && belongs(lines[at], at)) at++;
  return at;
}

function paragraph(lines, at) {
  const end = endOf(lines, at + 1, (line, number) => line.trim() && !readerAt(lines, number));
  return [["p", ...inline(lines.slice(at, end).join("\n"), 0)], end];
}

function code(lines, at) {
  const fence = FENCE.exec(lines[at])[1];
  const end = endOf(lines, at + 1, (line) => line.trim() !== fence);
  return [["pre", lines.slice(at + 1, end).join("\n")], end + 1];
}

function quote(lines, at, depth) {
  const end = endOf(lines, at, (line) => QUOTE.test(line));
  return [["blockquote", ...blocks(lines.slice(at, end).map((line) => line.replace(QUOTE, "")), depth + 1)], end];
}

function list(lines, at, depth) {
  const [, indent, first] = ITEM.exec(lines[at]), numbered = first.length > 1, items = [];
  const inner = `${indent}  `;
  for (let mark; (mark = ITEM.exec(lines[at] ?? "")) && mark[2].length > 1 === numbered; ) {
    const end = endOf(lines, at + 1, (line) => line.startsWith(inner));
    const rest = lines.slice(at + 1, end).map((line) => line.slice(inner.length));
    const item = ["li", ...blocks([lines[at].slice(mark[0].length), ...rest], depth + 1)];
    items.push(numbered ? Object.assign(item, { value: parseInt(mark[2], 10) }) : item);
    at = end;
  }
  return [[numbered ? "ol" : "ul", ...items], at];
}

const cells = (line) => line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));

function startsTable(line, next) {
  if (!line.includes("|") || !next.includes("|")) return false;
  const rule = cells(next);
  return rule.length <= MAX_COLUMNS && rule.length === cells(line).length && rule.every((cell) => /^:?-+:?$/.test(cell));
}

function table(lines, at) {
  const fits = (line, number) => line.includes("|") && number < at + MAX_ROWS && cells(line).length <= MAX_COLUMNS;
  const end = endOf(lines, at + 2, fits);
  const row = (tag, line) => ["tr", ...cells(line).map((cell) => [tag, ...inline(cell, 0)])];
  return [["table", row("th", lines[at]), ...lines.slice(at + 2, end).map((line) => row("td", line))], end];
}

function inline(text, depth) {
  if (depth > MAX_DEPTH) return [text];
  const found = [], unclosed = new Set();
  let plain = "";
  for (let at = 0; at < text.length; ) {
    const [node, next] = span(text, at, unclosed) ?? link(text, at) ?? styled(text, at, depth, unclosed) ?? [text[at], at + 1];
    if (typeof node === "string") plain += node;
    else {
      found.push(plain, node);
      plain = "";
    }
    at = next;
  }
  return [...found, plain].filter((each) => each !== "");
}

function matchAt(pattern, text, at) {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

// A mark that found no end once will find none later, which keeps the work linear.
function span(text, at, unclosed) {
  if (text[at] !== "`" || text[at - 1] === "\\") return null;
  const mark = text[at + 1] === "`" ? "``" : "`";
  const end = unclosed.has(mark) ? -1 : text.indexOf(mark, at + mark.length + 1);
  if (end >= 0) return [["code", text.slice(at + mark.length, end)], end + mark.length];
  unclosed.add(mark);
  return null;
}

// A single mark stays in sight, as nothing tells the emphasis in "a *big* one" from the pattern in "rm *cache*".
function styled(text, at, depth, unclosed) {
  const mark = matchAt(OPENS, text, at)?.[1];
  if (!mark || unclosed.has(mark)) return null;
  const start = at + mark.length, shown = mark.length === 1 ? [mark] : [];
  for (let end = start; (end = text.indexOf(mark, end + 1)) >= 0; ) {
    if (matchAt(CLOSES, text, end)?.[1] === mark) {
      return [[STYLES[mark], ...shown, ...inline(text.slice(start, end), depth + 1), ...shown], end + mark.length];
    }
  }
  unclosed.add(mark);
  return null;
}

function link(text, at) {
  if (!"[hH".includes(text[at])) return null;
  const found = matchAt(text[at] === "[" ? LINK : BARE_LINK, text, at);
  if (!found) return null;
  let whole = found[0];
  while (!found[2] && ".,;:!?'*_)]".includes(whole.at(-1))) whole = whole.slice(0, -1);
  const href = webAddress(found[2] ?? whole);
  return [href ? Object.assign(["a", found[1] ?? whole], { href }) : whole, at + whole.length];
}

function webAddress(given) {
  if (given.length > MAX_URL_CHARS || !/^https?:\/\//i.test(given)) return null;
  try {
    return new URL(given).href;
  } catch {
    return null;
  }
}
