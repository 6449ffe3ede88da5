"""The console's Markdown parser. It is JavaScript, so Node.js runs it, with a capped heap in place of tracemalloc."""

from __future__ import annotations

import json
import shutil
import subprocess
from functools import cache
from pathlib import Path

import twinrail
from fuzzer.case import bomb
from fuzzer.target import KIB, Target, Unavailable, require

HEAP_MIB = 64
_PARSER = Path(twinrail.__file__).parent / "console" / "static" / "markdown.js"


@cache
def _driver() -> subprocess.Popen[bytes]:
    """It ends with its input, so with this process."""
    program = shutil.which("node")
    if not program:
        raise Unavailable("node is not installed")
    command = [program, f"--max-old-space-size={HEAP_MIB}", str(Path(__file__).with_suffix(".mjs")), str(_PARSER)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def parse(data: bytes) -> None:
    driver = _driver()
    assert driver.stdin and driver.stdout
    driver.stdin.write(json.dumps(data.decode(errors="replace")).encode() + b"\n")
    driver.stdin.flush()
    verdict = driver.stdout.readline().decode().strip()
    if not verdict:
        _driver.cache_clear()
    require(verdict == "ok", verdict or f"node died, as it does past {HEAP_MIB} MiB")


def seeds() -> list[str]:
    _driver()
    return [
        "# Title\n*a **b** c* ~~d~~ _e_ `f` ``g`` \\* [h](https://a.example/(i)) http://a.example/j.\n\n---\n",
        "> - a\n>   1. b\n> > c\n```py\nd\n```\n2) e\n  * f",
        "| a | b |\n|--|:-:|\n| 1 \\| 2 | [x](javascript:y) |",
    ]


_UNITS = ("*a ", "- > ", "|a\n", "[a](b", "[a](((", "_*~~a", "`", "http://", "http://a.", "> ", "a|b\n-|-\n", "\n", " ")

TARGETS = (
    Target(
        "markdown",
        parse,
        seeds,
        words=["**", "```", "](", "http://", "- ", "1. ", "|-|", "constructor", "<script>"],
        bombs=[bomb("", unit) for unit in _UNITS],
        bomb_bytes=64 * KIB,
    ),
)
