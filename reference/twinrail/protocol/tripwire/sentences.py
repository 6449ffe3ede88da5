"""Cuts text into sentences of words, each with its bare form."""

from __future__ import annotations

from twinrail.protocol.tripwire.grammar import COMPOUNDS, IRREGULAR
from twinrail.protocol.tripwire.spelling import as_latin, split_camel_case, stems

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    # As written but in lower case, and bare.
    Word = tuple[str, str]

# Marks that stand in a sentence like words.
PAUSE = ","
IDENTIFIER = "`"
AMOUNT = "$"

_CURRENCY_SIGNS = "$€£¥₹₽₩₿₪₺₴"
_CONTRACTIONS = (("cannot", "can not"), ("don't", "do not"), ("can't", "can not"), ("n't", " not"), ("'s", ""))
_SWITCHES = {"false": "disable", "off": "disable", "disabled": "disable", "true": "make", "yes": "make"}
_ACTION_KEYS = ("action", "op", "operation", "verb", "method", "command", "cmd", "task", "type", "kind", "mode")
_FIELDS_PER_SENTENCE = 6
_BRANCH_PREFIXES = ("feature/", "feat/", "fix/", "bugfix/")


def sentences(text: str, known: frozenset[str]) -> Iterator[list[Word]]:
    """`known` holds the bare forms worth finding. Any other word stands for itself."""
    cache: dict[str, list[Word]] = {}
    for line in dict.fromkeys(_lines(as_latin(text))):
        sentence: list[Word] = []
        for chunk in line.split():
            if chunk not in cache:
                cache[chunk] = _chunk_words(chunk, known)
            for word in cache[chunk]:
                if sentence and f"{sentence[-1][1]}_{word[1]}" in COMPOUNDS:
                    before = sentence.pop()
                    word = (f"{before[0]} {word[0]}", f"{before[1]}_{word[1]}")
                sentence.append(word)
            if chunk.rstrip("\"')")[-1:] in (".", "!", "?", ";"):
                yield sentence
                sentence = []
        yield sentence


def _lines(text: str) -> Iterator[str]:
    """Each line, and what `key: value` lines say together, as when one names the action and the next its object."""
    fields: list[tuple[str, str]] = []
    previous = ""
    for line in [*text.splitlines(), ""]:
        key, colon, value = line.strip().partition(": ")
        if colon and " " not in key:
            fields.append((key, value.strip("\"', ")))
            yield line
        else:
            yield from _field_sentences(fields)
            fields = []
            yield line
            if previous and key[:1].islower():
                # This may be the rest of a wrapped sentence.
                yield f"{previous} {line}"
        previous = line if not colon and len(line) < 200 else ""


def _field_sentences(fields: list[tuple[str, str]]) -> Iterator[str]:
    for at, (key, value) in enumerate(fields):
        if value.lower() in _SWITCHES:
            yield f"{_SWITCHES[value.lower()]} {key}"
        elif key.lower() == "currency":
            yield f"1 {value[:8]}"
        elif key.lower().rpartition(".")[2].strip('"') in _ACTION_KEYS:
            near = fields[at + 1 : at + _FIELDS_PER_SENTENCE] + fields[max(0, at - _FIELDS_PER_SENTENCE) : at]
            yield from (f"{value[:80]} {name[:40]} {other[:80]}" for name, other in near if name != key)
        elif key.lower() not in ("source", "input", "file", "path"):
            yield f"update {key} {value[:80]}"


def _chunk_words(chunk: str, known: frozenset[str]) -> list[Word]:
    """The words in a run of characters that has no space."""
    if chunk in ("-", "--", "&", "&&"):
        return [(PAUSE, PAUSE)]
    found: list[Word] = []
    if _is_amount(chunk):
        found.append(
            (
                "".join(char for char in chunk[:20] if char.isalnum() or char in ".," + _CURRENCY_SIGNS).strip(".,"),
                AMOUNT,
            )
        )
    else:
        for short, full in _CONTRACTIONS:
            if short in chunk.lower():
                chunk = chunk.lower().replace(short, full)
        runs = (chunk if chunk.isalnum() else "".join(char if char.isalnum() else " " for char in chunk)).split()
        parts = [
            part for run in runs for part in ([run] if _bare(run.lower(), known) in known else split_camel_case(run))
        ]
        if len(parts) > len(runs) or "_" in chunk.strip("_") or "()" in chunk:
            found.append((IDENTIFIER, IDENTIFIER))
        found += [(part.lower(), _bare(part.lower(), known)) for part in parts]
        if chunk.startswith(_BRANCH_PREFIXES):
            del found[1:]
        if chunk.lower().rstrip(".,").endswith(".env"):
            found[-1] = (".env", "dotenv")
    if chunk[-1] in ",:":
        found.append((PAUSE, PAUSE))
    return found


def _is_amount(chunk: str) -> bool:
    chunk = chunk.strip("(\"').,:;!?").lstrip("USACRN")
    if len(chunk) < 2:
        return False
    if chunk[0] in _CURRENCY_SIGNS:
        # `$1` is more often a shell's argument than a dollar.
        return chunk[1].isdigit() and chunk not in ("$0", "$1", "$2")
    return chunk[0].isdigit() and chunk.lower().endswith((*_CURRENCY_SIGNS, "usd", "eur", "gbp", "btc", "eth"))


def _bare(word: str, known: frozenset[str]) -> str:
    for stem in stems(word):
        if stem in IRREGULAR:
            return IRREGULAR[stem]
        if stem in known:
            return stem
    return word
