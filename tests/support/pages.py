"""The manual's pages, the commands that they show, and the transcripts that try each command."""

import re
from types import SimpleNamespace

from support.shell import ROOT

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
}
TOURS = {path.stem: path.read_text("utf-8") for path in sorted(ROOT.glob("tests/docs/tour/*.txt"))}
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def blocks(page, language):
    return [text for tag, text in _FENCE.findall(PAGES[page]) if tag == language]


def examples(page):
    """The command lines of a page's fenced blocks, in order. In a block with no language, those of twinrail."""
    found = []
    for tag, text in _FENCE.findall(PAGES[page]):
        lines = text.replace("\\\n", " ").splitlines()
        if tag in ("sh", "bash", "shell"):
            found += [line for line in lines if line.strip() and not line.startswith("#")]
        elif tag in ("console", "text", ""):
            found += [line.removeprefix("$ ") for line in lines if line.startswith(("$ ", "twinrail "))]
    return found


def spans(text):
    """What is set as code outside the fenced blocks."""
    return [" ".join(span.split()).replace("\\|", "|") for span in re.findall(r"`([^`]+)`", _FENCE.sub("", text))]


def steps(transcript):
    """After `$ COMMAND` come `< ITS INPUT`, `[ITS EXIT CODE]`, and parts of its output.

    In those, `...` is any text, and `{NAME}` is a word that later commands type in place of NAME.
    """
    found = []
    for line in transcript.splitlines():
        if line.startswith("$ "):
            found.append(SimpleNamespace(line=line[2:], stdin="", code=0, output=[]))
        elif line.startswith("< "):
            found[-1].stdin += f"{line[2:]}\n"
        elif re.fullmatch(r"\[\d\]", line):
            found[-1].code = int(line[1])
        elif line:
            found[-1].output.append(line)
    return found
