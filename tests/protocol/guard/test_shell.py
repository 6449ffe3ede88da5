"""The parser against a real shell. Only `printf` is run, on made-up words."""

import random
import shutil
import subprocess

import pytest

from twinrail.protocol.guard.trace import calls_of

PIECES = [
    *("a", "b=c", "-x", "a#b", "é", r"\ ", r"\;", r"\'", r"\\", r"\$V", "a\\\nb", "''", '""'),
    *("'a; b'", "'$V \\'", "'\"'", "'a\nb'", '"a | b"', '"it\'s"', r'"\" \$ \\ \a"', r"$'a\tb\x41\101\''"),
    *('"$V"', '"${V}"', '"${U:-c d}"', '"$(echo e)"', '"`echo f`"', '"$(echo "g ) h")"', "x{i,j}"),
]
FORMS = [
    "{}",
    "true && {} # a comment",
    "({})",
    "{{ {}; }}",
    "if true; then {}; fi",
    "for n in 1; do {}; done",
    "case a in (b|a) {} ;; esac",
    "f() {{ {}; }}; f",
    "A=1 2>/dev/null {} | cat",
    ": <<'E'\nprintf it's\nE\n{}",
]


@pytest.mark.skipif(not shutil.which("bash"), reason="bash is not installed")
def test_words_are_read_as_bash_reads_them():
    draw = random.Random(7)
    lines = []
    for _ in range(200):
        words = ["".join(draw.choices(PIECES, k=draw.randint(1, 3))) for _ in range(3)]
        lines.append("V='v w'; " + draw.choice(FORMS).format(f"printf '%s\\0' {' '.join(words)}"))
    script = "\necho -n @\n".join(lines).encode()
    printed = subprocess.run(["bash"], input=script, capture_output=True, check=True).stdout.decode().split("@")
    assert len(printed) == len(lines)
    for line, output in zip(lines, printed):
        (call,) = (call for call in calls_of(line) if call.name == "printf")
        assert sorted(call.args[1:]) == sorted(output.split("\0")[:-1]), line
