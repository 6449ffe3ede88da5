"""The page's Markdown parser, run where it lives."""

import json
import random
import re

import pytest

PARSE = "async texts => { const { parse } = await import('/markdown.js'); return texts.map(parse) }"
RENDER = """async texts => {
  const { markdown } = await import('/parts.js');
  const depth = node => 1 + Math.max(0, ...[...node.children].map(depth));
  return JSON.stringify(texts.map(markdown).map(x => x.querySelector('.prose') ?? x).map(root => {
    const all = [...root.querySelectorAll('*')], links = [...root.querySelectorAll('a')].map(x => x.href);
    const names = new Set(all.flatMap(x => [x.localName, ...x.getAttributeNames()]));
    return [[...names], links, root.textContent, depth(root)];
  }));
}"""
TAGS = "p h4 hr pre code blockquote ul ol li table tr th td strong em del a"
ALLOWED = {*TAGS.split(), "href", "title", "target", "rel", "value"}
MARKS = "* ** _ __ ~~ ` `` ``` [ ] ( ) ]( | |---|---| \\ <b> </script> &lt; # ![ \u202e \U0001f600 constructor"
PIECES = [
    *MARKS.split(),
    *("\n", "\n", "\n\n", "\r\n", " ", " ", "  ", "- ", "1. ", "> ", "# ", "---"),
    *("javascript:alert(1)", "data:text/html,x", "https://a.example/x", "http://", "[a](", "//a.example", "WORD"),
]


@pytest.fixture
def page(fleet, serve, visit):
    return visit(serve(fleet("HUB")[0]).url)


def test_what_agents_write_reads_as_they_meant_it(page):
    plain = ["snake_case_name and 2*3*4", "a * b * c", "rm *.log *.tmp", "C:\\new\\dir", "[x](ftp://a.example)", "**"]
    cases = {
        **{text: [["p", text]] for text in plain},
        "*a **b** c*": [["p", ["em", "*", "a ", ["strong", "b"], " c", "*"]]],
        "`*a*` \\*b\\*": [["p", ["code", "*a*"], " \\*b\\*"]],
        "**Done.** (~~x~~), **a/b.py**:": [
            ["p", ["strong", "Done."], " (", ["del", "x"], "), ", ["strong", "a/b.py"], ":"]
        ],
        "## Next\n# rm -rf build": [["h4", "Next"], ["h4", "# rm -rf build"]],
        "see https://a.example/x.": [["p", "see ", ["a", "https://a.example/x"], "."]],
        "```py\r\n# **a**\r\n```\r\nb": [["pre", "# **a**"], ["p", "b"]],
        "1. a\n   - b\n2. c": [["ol", ["li", ["p", "a"], ["ul", ["li", ["p", "b"]]]], ["li", ["p", "c"]]]],
        "a | b\n--|:-:\n1 \\| 2 | 3": [
            ["table", ["tr", ["th", "a"], ["th", "b"]], ["tr", ["td", "1 | 2"], ["td", "3"]]]
        ],
    }
    assert dict(zip(cases, page.evaluate(PARSE, list(cases)))) == cases


COMMANDS = r"""
rm build/*.o src/*.o
pkg/__init__.py and __main__, or _private_
C:\Users\_me\*.txt \\server\share\[old]
rm -rf *cache* *.tmp* old* _a b_
find . -name '*test*' -o -name \*.o
ls **/*.py src/**/test_*.py docs/** **.md
grep -E 'a\|b.*c.*' ~/x ~~/y f.txt~
f(*args, **kwargs) + g(**more) == 2**8 or a**b**c
0 */5 * * * cp a_*_b _c_/
* * * * * run-parts /etc/cron.d
* 9-17 * * 1-5 poll
SELECT count(*), t.* FROM t
>>> x[0](1)
+ added
"""


def test_paths_and_commands_lose_no_character(page):
    lines = COMMANDS.strip().splitlines()
    texts = [*lines, *(f"run {line} now" for line in lines), "\n".join(lines)]
    assert [shown for _, _, shown, _ in json.loads(page.evaluate(RENDER, texts))] == texts


def test_a_formatted_message_can_be_read_as_it_was_written(fleet, serve, visit, expect):
    (hub,) = fleet("HUB")
    text = "# as root\necho `date` **now**"
    for each in ("plain words", text):
        hub.send("ALL", each)
    page = visit(serve(hub).url, "talk")
    page.get_by_role("button", name="Raw text").click()
    assert page.locator(".said pre").text_content() == text
    page.get_by_role("button", name="Raw text").click()
    expect(page.locator(".said strong")).to_have_text("now")
    hub.send("ALL", "**Run** ls **/*.py")
    page.get_by_role("link", name="Needs you").click()
    expect(page.locator("aside a .line").first).to_have_text("Run ls **/*.py")


def test_any_text_gives_only_known_tags_and_web_links_and_loses_no_word(page):
    chance = random.Random(7)
    texts = ["".join(chance.choices(PIECES, k=chance.randrange(60))) for _ in range(3000)]
    texts += [piece * (30_000 // len(piece)) for piece in (*PIECES, "*a ", "- > ", "|a\n", "[a](b", "_*~~a")]
    for text, (names, links, shown, depth) in zip(texts, json.loads(page.evaluate(RENDER, texts))):
        assert set(names) <= ALLOWED and depth < 24, text[:300]
        assert all(re.match("https?://", link) for link in links), text[:300]
        # A link's address and a fence's language are the only words that do not show.
        assert shown.count("WORD") == text.count("WORD") or re.search(r"\]\(http|```|~~~", text), text[:300]
