"""Cuts text into sentences of bare words, as the tables in `rules.py` spell them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import takewhile

from twinrail.protocol.record import Record
from twinrail.protocol.tripwire import rules
from twinrail.protocol.tripwire.rules import DETERMINERS, GRAMMAR, SPELLINGS, verbs, vocabulary, words
from twinrail.protocol.tripwire.terms import Piece, pieces, split_camel_case, stems

_CURRENCIES = words("usd eur gbp chf jpy cad aud inr cny btc eth usdc usdt dollar euro pound yen buck grand quid")
_CURRENCY_SIGNS = "$€£¥₹₽₩₿₪₺₴"
_CONTRACTIONS = {"t": "not", "cannot": "not", "ll": "will", "m": "am", "re": "are", "s": "", "d": "", "ve": ""}
_ACTION_KEYS = words("action op operation verb method command cmd task type kind mode")
# The verb that a `key: value` line implies, by its value.
_SWITCHES = dict.fromkeys(("false", "off", "disable"), "disable") | dict.fromkeys(
    ("true", "public", "production"), "set"
)
_CODE_ENDINGS = ("()", ".py", ".go", ".js", ".ts", ".rs", ".c", ".h", ".java", ".md", ".sh", ".patch")
_WRAPPED_LINE_CHARS = 50
_MAX_FIELD_WORDS = 20


class Word(Record):
    text: str
    """In lower case."""
    bare: str
    start: int
    end: int
    in_code: bool = False
    """Part of a name in code, a flag or a source file's name."""


def sentences(text: str) -> Iterator[list[Word]]:
    """A line's end closes a sentence, unless the next line looks like the rest of it."""
    sentence: list[Word] = []
    fields: list[list[Word]] = []
    offset, wrapped = 0, False
    for line in [*text.splitlines(keepends=True), ""]:
        first, _, value = line.strip().partition(" ")
        continues = first in GRAMMAR or (wrapped and first[:1].islower())
        if not continues and (_may_end(sentence) or not first.islower()):
            yield sentence
            sentence = []
        in_line: list[Word] = []
        chunks = list(pieces(line, line, offset))
        for chunk, following in zip(chunks, [*(each.text for each in chunks[1:]), ""]):
            if _starts_afresh(chunk.text, following, sentence):
                yield sentence
                sentence = []
            for word in _words(chunk):
                _append(sentence, word)
                _append(in_line, word)
            if chunk.text.rstrip("\"')*`")[-1:] in (".", "!", "?", ";"):
                yield sentence
                sentence = []
        if first.endswith(":") and value and in_line:
            fields.append(in_line[:_MAX_FIELD_WORDS])
        else:
            yield from _field_sentences(fields)
            fields = []
        offset, wrapped = offset + len(line), len(line) > _WRAPPED_LINE_CHARS
    yield sentence


def _starts_afresh(chunk: str, following: str, sentence: list[Word]) -> bool:
    """A capital may follow a full stop that was left out, unless it is in an object: "stop the old Exchange server"."""
    if not chunk[0].isupper() or chunk[1:2].isupper() or chunk.lower().rstrip(",").partition("-")[0] not in _openers():
        return False
    if following in DETERMINERS and _may_end(sentence):
        return True
    in_object = any(word.text in DETERMINERS for word in sentence[-3:])
    return _may_end(sentence) and not in_object and not any(word.text in verbs() for word in sentence[-2:])


@cache
def _openers() -> frozenset[str]:
    asking = rules.ASKERS.union(rules.STARTERS, rules.WANTING, words("let's i'd i'll i'm would feel")) - {"i"}
    return asking.union(verbs(), rules.ACT_NOUNS, rules.TALK, rules.FILLERS, DETERMINERS)


def _may_end(sentence: list[Word]) -> bool:
    return not sentence or sentence[-1].bare not in GRAMMAR


def _field_sentences(fields: list[list[Word]]) -> Iterator[list[Word]]:
    """What `key: value` lines say together: "action: clear" and "table: users" as "clear table users"."""
    for at, field in enumerate(fields):
        plain = [word for word in field if word.bare != ","]
        if len(plain) < 2:
            continue
        if len(plain) <= 4 and (verb := _SWITCHES.get(plain[-1].bare)):
            yield [plain[-1].replace(text=verb, bare=verb), *plain]
        elif plain[0].text == "currency":
            yield [plain[0], plain[1].replace(bare="$")]
        elif plain[0].text in _ACTION_KEYS:
            for side in (fields[at + 1 : at + 6], fields[max(0, at - 5) : at][::-1]):
                for other in takewhile(lambda other: other[0].text not in _ACTION_KEYS, side):
                    yield plain[1:] + [word for word in other if word.bare != ","]


def _append(sentence: list[Word], word: Word) -> None:
    """Adds `word`, or joins it to the last one if the two are one thing, as "credit card" and "40 EUR" are."""
    last = sentence[-1].text if sentence else ""
    if (last[:1].isdigit() or last == "#") and word.text.removesuffix("s") in _CURRENCIES:
        sentence[-1] = Word("$", "$", sentence[-1].start, word.end)
    elif last in _pair_starts() and (pair := _bare(f"{last}_{word.text}")) in vocabulary():
        sentence[-1] = Word(f"{last}_{word.text}", pair, sentence[-1].start, word.end)
    else:
        sentence.append(word)


@cache
def _pair_starts() -> frozenset[str]:
    return frozenset(word.rpartition("_")[0] for word in vocabulary() if "_" in word)


def _words(chunk: Piece) -> Iterator[Word]:
    """The words in a run of characters that has no space, and a comma for each pause."""
    text = chunk.text
    spaced = text if text.isalnum() else "".join(char if char.isalnum() else " " for char in text)
    plain = text.strip("(\"'`*),:;!?~").rstrip(".").lower()
    if symbol := "please" if plain in ("let's", "lets") else _symbol(plain):
        yield Word(symbol, symbol, chunk.start, chunk.start + len(text.rstrip(".,;:!?)")))
        spaced = ""
    is_code = text.startswith("--") or text.rstrip("`.,:").endswith(_CODE_ENDINGS)
    for run in pieces(text, spaced, chunk.start):
        is_whole = _bare(run.text.lower()) in vocabulary() or run.text[1:].isupper()
        parts = [run] if is_whole else split_camel_case(run)
        is_name = len(parts) > 2 or (len(parts) == 2 and (run.text[:2].islower() or parts[0].text.lower() in verbs()))
        for part in parts:
            word = part.text.lower()
            if word == "cannot" or text[part.start - chunk.start - 1] == "'":
                word = _CONTRACTIONS.get(word, word)
            if word:
                yield Word(word, _bare(word), part.start, part.end, is_name or is_code)
    if text[-1] in ",:]" or text in ("-", "--", "&", "&&", "*", "->") or (text[-1] == ")" and text[:-1].isdigit()):
        yield Word(",", ",", chunk.end, chunk.end)


@lru_cache(maxsize=4096)
def _symbol(chunk: str) -> str:
    """The one word that stands for every amount of money, large number, percentage, mail address or `.env` file."""
    number = chunk.lstrip("usac").strip(_CURRENCY_SIGNS).partition("/")[0].rstrip("km")
    if number.replace(",", "").replace(".", "").isdigit():
        # `$1` is more often a shell's argument than a dollar.
        if any(sign in chunk for sign in _CURRENCY_SIGNS) and chunk not in ("$0", "$1", "$2"):
            return "$"
        return "#" if len(number) > 2 or chunk.endswith("k") else ""
    if chunk[:1].isdigit() and chunk.endswith(("%", "usd", "eur", "gbp", "btc", "eth")):
        return "%" if chunk.endswith("%") else "$"
    if "." in chunk.partition("@")[2]:
        return "@"
    return "dotenv" if chunk.endswith(".env") else ""


@lru_cache(maxsize=4096)
def _bare(word: str) -> str:
    if word in GRAMMAR or not word.endswith(("s", "ed", "ing")):
        return SPELLINGS.get(word, word)
    for stem in stems(word):
        if stem in SPELLINGS or stem in vocabulary():
            return SPELLINGS.get(stem, stem)
    return word
