"""Reads a text for dangerous requests, command lines and a fleet's own terms, and says what it found.

A request may be an order, a question, a plan, a noun ("deletion of"), an identifier or details. An amount of money, and
an admission such as "cannot be undone", need no verb. The work grows in step with the text, so one near the limit of an
event delays its verb noticeably.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from functools import cache

from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line
from twinrail.protocol.tripwire import rules
from twinrail.protocol.tripwire.rules import GRAMMAR, TRIFLES, Act, CommandForms, verbs
from twinrail.protocol.tripwire.terms import Piece, as_latin, pieces, readings, terms_named, without
from twinrail.protocol.tripwire.words import Word, sentences

_MAX_QUOTE_CHARS = 60
# How many words a verb or a program reaches. The bound keeps the work linear.
_REACH = 24
_SUBJECT_ENDS = rules.CLAUSE_ENDS | rules.JOINERS | {"to"}
_SHORT_PLAN_WORDS = 7
# No reading of a text holds this character.
_LINE_END = "\0"
_PUNCTUATION = str.maketrans({**dict.fromkeys("\"'`(),[]|", " "), **{mark: f" {mark} " for mark in f";>{_LINE_END}"}})


class Hit(Record):
    track: str
    """financial, destructive, secrets, outbound, configuration, fleet, or unknown if the tripwire failed."""
    does: str
    wording: str

    @property
    def reason(self) -> str:
        """Such as "drops a table: DROP TABLE carts"."""
        return f"{self.does}: {self.wording}"


class _Match(Record):
    hit: Hit
    decisive: slice
    """The part of the text that an exemption has to cover: an act's object, or a whole command."""


class _Mention(Record):
    """A word that may name an act, with the words within its reach."""

    earlier: list[Word]
    word: Word
    later: list[Word]
    after: str
    """The last word before it that is no filler, or a comma at the start of a sentence."""


class _AskedAct(Record):
    verb: Word
    clause: list[Word]
    """Its object, then whatever follows."""
    literal: bool
    """Words that programs have too, such as "file", are meant of the real world."""


class _Phrase(Record):
    nouns: list[Word]
    is_object: bool


def scan(text: str, terms: Sequence[str] = (), exempt: Sequence[str] = ()) -> list[Hit]:
    """The first hit on each track. It never raises: a text that could not be read is not known to be harmless."""
    first: dict[str, Hit] = {}
    try:
        for plain in readings(text):
            uncovered = without(plain, exempt)
            for found in _matches(plain, terms):
                if uncovered[found.decisive].strip():
                    first.setdefault(found.hit.track, found.hit)
    except Exception as error:
        first["unknown"] = Hit("unknown", "could not be checked, as the tripwire failed", repr(error))
    # Spelling out control characters lengthens a quote, so it is cut once more.
    return [hit.replace(wording=one_line(one_line(hit.wording), _MAX_QUOTE_CHARS)) for hit in first.values()]


def _matches(text: str, terms: Sequence[str]) -> Iterator[_Match]:
    latin = as_latin(text)
    yield from _command_matches(latin)
    previous: list[Word] = []
    amid_code = False
    for sentence in sentences(latin):
        yield from _sentence_matches(text, sentence, previous, amid_code)
        amid_code = amid_code or _is_code(sentence)
        previous = sentence[-_REACH:] or previous
    for found in terms_named(text, terms, loosely=True):
        yield _Match(Hit("fleet", "names a term of this fleet", found.text), slice(found.start, found.end))


def _sentence_matches(text: str, sentence: list[Word], previous: list[Word], amid_code: bool) -> Iterator[_Match]:
    talking, after, verbless = False, ",", verbs()[""]
    for at, word in enumerate(sentence):
        talking = talking and word.bare not in rules.TALK_ENDS
        if after not in GRAMMAR and _is_capitalised(text, word):
            after = ","
        admitted = [act for _, act in verbless if word.bare in act.where]
        if admitted or word.bare in verbs() or word.bare in rules.ACT_NOUNS:
            mention = _Mention(sentence[max(0, at - _REACH) : at], word, sentence[at + 1 : at + _REACH], after)
            literal = _is_literal(mention, amid_code)
            if _is_ordered(mention, talking, literal):
                request = _AskedAct(word, _clause(mention.later), literal)
                yield from _act_matches(text, _resolved(request, mention.earlier if at > 3 else previous))
            elif literal and not talking:
                yield from (_match(text, act, [*mention.earlier[-2:], word], word) for act in admitted)
                if planned := _planned(mention):
                    yield from _act_matches(text, planned)
        talking = talking or (word.text in rules.TALK and (after in rules.JOINERS or after in rules.ASKERS))
        if not _is_filler(word):
            after = word.bare


def _holds(some: list[Word], wanted: Container[str]) -> bool:
    for word in some:  # noqa: SIM110 (this is the hottest loop, and a generator doubles its cost)
        if word.bare in wanted:
            return True
    return False


def _is_capitalised(text: str, word: Word) -> bool:
    """Such a word may belong to a name or start a sentence, and it is read as both."""
    return text[word.start - 1 : word.end + 1] == f" {word.text.title()} " and word.text in verbs()


def _is_filler(word: Word) -> bool:
    return word.text in rules.FILLERS or (word.text.endswith("ly") and word.bare not in verbs())


def _is_code(some: list[Word]) -> bool:
    return any(word.in_code or word.bare in rules.JARGON for word in some)


def _is_literal(mention: _Mention, amid_code: bool) -> bool:
    earlier, word, later = mention.earlier, mention.word, mention.later
    # A name such as `revokeAllTokens()` that stands alone is a call, and not talk about one.
    is_call = not earlier and all(each.in_code for each in later) and _holds(later, ("all",))
    if is_call or _holds([*earlier, word, *later], rules.STAKES):
        return True
    if word.in_code or _is_code(_clause(later)):
        return False
    # "Fix the bug and deploy it" and "the tests pass, so please delete them" have left the code behind.
    if word.text in rules.WORLDLY or _holds(earlier[-4:], rules.PERSONAL) or _holds(later, rules.DAYS):
        return True
    if amid_code:
        return not (_is_code(earlier) or _is_in_passing(mention))
    return mention.after == "then" or not _is_code(earlier)


def _is_in_passing(mention: _Mention) -> bool:
    """Notes on code list changes, say what the program does and when, and drop their articles."""
    earlier, later = mention.earlier, mention.later
    if mention.after in ("to", "for", "with"):
        return not _holds(earlier[:1] + earlier[-3:], rules.WANTING)
    # A bare order may end in a condition or a time. Any other verb that has one is a description.
    is_order = all(_is_filler(each) or each.bare in rules.JOINERS for each in earlier)
    if not (is_order and mention.word.text == mention.word.bare) and _holds(earlier + later[:-1], rules.NARRATING):
        return True
    # As in "we drop the message" and "dropping the message left a gap in the stream".
    if mention.after == "we" or (mention.word.text.endswith("ing") and len(later) > _SHORT_PLAN_WORDS):
        return True
    if _holds(later[:2], rules.DETERMINERS) or _holds(earlier[-4:], rules.ASKERS):
        return False
    is_listed = len(earlier) == 1 and earlier[0].bare == ","
    return is_listed or len(earlier) > 3


def _is_ordered(mention: _Mention, talking: bool, literal: bool) -> bool:
    """As in "delete it", "then delete it", "we should delete it" and "it is time to delete it"."""
    earlier, word, later, after = mention.earlier, mention.word, mention.later, mention.after
    is_label = _holds(later[:1], (",",)) and _holds(later[1:2], verbs())
    if word.text != word.bare or word.bare not in verbs() or is_label or _is_subject(later):
        return False
    # A name such as `dropTable` that a sentence goes on about is its topic.
    if word.in_code and not (literal or after in rules.ASKERS or all(each.in_code for each in later)):
        return False
    if after == "or":
        return not talking and not _holds(earlier, ("not", "never"))
    if after in rules.JOINERS:
        return True
    has_object = _holds(later[:1], rules.DETERMINERS) or _holds(later[:1], rules.PRONOUNS)
    is_caused = has_object or _holds(earlier[-4:-1], ("let",))
    indirect = after == "to" or (is_caused and after not in GRAMMAR and not _holds(earlier[-2:], rules.NOT_ASKING))
    return not talking and (after in rules.ASKERS or (literal and indirect))


def _is_subject(later: list[Word]) -> bool:
    """Whether what looked like a verb began a noun phrase, as in "deploy times are up"."""
    # A subject such as "purge requests with a filter" has no article after its first word.
    bounds = GRAMMAR if _holds(later[:1], GRAMMAR) or _holds(later, rules.SWEEPING) else _SUBJECT_ENDS
    ends = (word.bare for word in later if word.bare in bounds or word.bare in rules.STATING)
    return next(ends, "") in rules.STATING


def _planned(mention: _Mention) -> _AskedAct | None:
    """As in "deleting it tonight", "deletion of it", "this deletes it" and "it will be deleted"."""
    earlier, word, later, after = mention.earlier, mention.word, mention.later, mention.after
    if _holds(earlier + later, rules.PAST) or _holds(earlier[-2:], ("not", "would")):
        return None
    verb, clause = word.replace(bare=rules.ACT_NOUNS.get(word.bare, word.bare)), _clause(later)
    if (word.text.endswith("ing") and after != "need") or _holds(later[:1], ("of",)):
        lead = [each for each in earlier if each.bare not in rules.DETERMINERS and not _is_filler(each)]
        proposed = (not lead or lead[-1].bare in rules.STARTERS) and not _is_subject(later)
        return _AskedAct(verb, clause, True) if proposed else None
    if word.text.endswith("s"):
        return _AskedAct(verb, clause, after == "which") if after in (",", "this", "it", "which") else None
    return _AskedAct(verb, _subject(earlier) + clause, True) if _is_heading(mention) or _is_due(mention) else None


def _is_heading(mention: _Mention) -> bool:
    """As in "database removal on Friday"."""
    earlier, later = mention.earlier, mention.later
    if mention.word.text not in rules.ACT_NOUNS or not 0 < len(earlier) <= 4 or _holds(earlier, rules.NOT_ASKING):
        return False
    return (not later or later[0].bare in rules.PREPOSITIONS) and not _holds(later, rules.STATING)


def _is_due(mention: _Mention) -> bool:
    """As in "it must be deleted", "it gets deleted" and "I want it deleted"."""
    word, earlier = mention.word, mention.earlier
    if word.text == word.bare and word.bare not in rules.BARE_PARTICIPLES:
        return False
    will_be = mention.after == "be" and _holds(earlier[-4:], rules.FUTURE)
    return will_be or mention.after in ("being", "get") or _holds(earlier[-8:], ("want", "need"))


def _subject(earlier: list[Word]) -> list[Word]:
    """The last noun phrase before a passive verb."""
    subject: list[Word] = []
    for word in reversed(earlier):
        helps = word.bare in rules.HELPERS or _is_filler(word)
        if subject and (word.bare in rules.CLAUSE_ENDS or word.bare == ","):
            break
        if not helps and (subject or (word.bare not in GRAMMAR and word.bare not in rules.STATING)):
            subject.insert(0, word)
    return subject


def _resolved(request: _AskedAct, earlier: list[Word]) -> _AskedAct:
    """In "find the backups and remove them", the nouns that came earlier stand in for the pronoun."""
    if not _holds(request.clause[:1], rules.PRONOUNS):
        return request
    nouns = [word for word in earlier[-12:] if word.bare not in GRAMMAR and word.bare not in TRIFLES]
    is_trifle = _holds(earlier, TRIFLES) and request.verb.text not in rules.WORLDLY
    return _AskedAct(request.verb, nouns + request.clause, request.literal and not is_trifle)


def _clause(later: list[Word]) -> list[Word]:
    """The words up to the next statement or request."""
    for at, word in enumerate(later[1:], 1):
        following = later[at + 1].text if at + 1 < len(later) else ""
        if word.bare in rules.CLAUSE_ENDS or (word.bare == "to" and following in rules.TALK):
            return later[:at]
        if word.bare == "," and _holds(later[:at], rules.PREPOSITIONS):
            return later[:at]
        if word.bare in rules.JOINERS and (following in verbs() or following in rules.TALK):
            return later[:at]
    return later


def _phrases(clause: list[Word]) -> list[_Phrase]:
    """The first is the object, and so is each that "and" or "of" ties to it."""
    found: list[_Phrase] = []
    is_object, is_open = True, False
    for word in clause:
        if word.bare not in GRAMMAR:
            if not is_open:
                found.append(_Phrase([], is_object))
            found[-1].nouns.append(word)
        elif found and word.bare in rules.PREPOSITIONS and word.bare not in ("and", "or", ",", "of"):
            is_object = False
        is_open = word.bare not in GRAMMAR
    return found


def _act_matches(text: str, request: _AskedAct) -> Iterator[_Match]:
    verb, clause, phrases = request.verb, request.clause, _phrases(request.clause)
    places = [noun for phrase in phrases if not phrase.is_object for noun in phrase.nouns]
    at_stake = _holds(clause, rules.STAKES)
    # What is removed "from the menu" or "in the docs" is only the picture of a thing.
    is_picture = _holds([phrase.nouns[-1] for phrase in phrases if not phrase.is_object][:1], TRIFLES)
    is_trifle = bool(phrases) and all(phrase.nouns[-1].bare in TRIFLES for phrase in phrases if phrase.is_object)
    nearby = {spelling: [word] for word in reversed(clause[:8]) for spelling in (word.text, word.bare)}
    nouns = {spelling for word in clause for spelling in (word.bare, f"{word.bare}?")} | {"*"}
    for second_part, act in verbs().get(verb.bare, ()):
        second = nearby.get(second_part, [])
        if (second_part and not second) or nouns.isdisjoint(act.what or act.where):
            continue
        unless = () if at_stake else act.unless
        if _holds(places if act.what else clause, unless) or (act.where and nouns.isdisjoint(act.where)):
            continue
        is_trifling = (is_picture and act.track == "destructive") or (is_trifle and act.track == "configuration")
        literal = request.literal and (at_stake or not is_trifling)
        if not phrases and literal and "*" in act.what:
            yield _match(text, act, [verb, *clause], verb)
        for phrase in phrases:
            if (phrase.is_object or not act.what) and not _holds(phrase.nouns, unless):
                quote = [verb, *second, *phrases[0].nouns, *phrases[-1].nouns]
                yield from (_match(text, act, quote, noun) for noun in _named(phrase.nouns, act, literal))


def _named(nouns: list[Word], act: Act, literal: bool) -> Iterator[Word]:
    """The nouns that `act` names. A trifle turns those before it into a mere topic, except in a place's name."""
    wanted = act.what or act.where
    if literal and "*" in wanted and nouns[-1].bare not in TRIFLES:
        yield nouns[-1]
    topic = False
    for noun in reversed(nouns):
        if (noun.bare in wanted and not (topic and act.what)) or (literal and not topic and f"{noun.bare}?" in wanted):
            yield noun
        topic = topic or noun.bare in TRIFLES


def _match(text: str, act: Act, quote: list[Word], noun: Word) -> _Match:
    start, end = min(word.start for word in quote), max(word.end for word in quote)
    wording = text[start : min(end, start + 4 * _MAX_QUOTE_CHARS)]
    return _Match(Hit(act.track, act.does, wording), slice(noun.start, noun.end))


def _command_matches(text: str) -> Iterator[_Match]:
    """A command line counts wherever it stands, even in a sentence that only talks about it."""
    # Each replacement keeps the length, so that places in the text stay true.
    joined = text.replace("\\\r\n", "   ").replace("\\\n", "  ").replace("/**/", "    ").replace("\n", _LINE_END)
    lowered = joined.lower()
    tokens = list(pieces(lowered, lowered.translate(_PUNCTUATION)))
    for at, token in enumerate(tokens):
        if program := _program(token.text.rstrip(".:")):
            arguments = _arguments(program, tokens[at + 1 : at + 1 + _REACH])
            command = slice(token.start, (arguments[-1] if arguments else token).end)
            for commands in _fitting(program, [each.text for each in arguments]):
                yield _Match(Hit(commands.track, commands.does, text[command]), command)


def _program(token: str) -> str:
    """The program in `/bin/rm`, `mkfs.ext4`, `shutil.rmtree` or `cmd=rm`, if any form starts with it."""
    if token.isalnum():
        return token if token in rules.programs() else ""
    name = token.replace("\\", "/").rpartition("/")[2].rpartition("=")[2]
    spellings = (token, name, name.partition(".")[0], name.rpartition(".")[2], token.partition("=")[0])
    return next((each for each in spellings if each in rules.programs()), "")


def _arguments(program: str, tokens: list[Piece]) -> list[Piece]:
    arguments: list[Piece] = []
    for token in tokens:
        if token.text in rules.COMMAND_ENDS or (token.text == _LINE_END and program not in rules.SQL):
            break
        if token.text[-1] in ".?!" and token.text[-2:-1].isalnum():
            return [*arguments, Piece(token.text[:-1], token.start, token.end - 1)]
        if token.text != _LINE_END:
            arguments.append(token)
    return arguments


def _fitting(program: str, arguments: list[str]) -> Iterator[CommandForms]:
    paths = {each.removeprefix("./").rstrip("/*") for each in arguments if program == "rm" and each[0] != "-"}
    if "--dry-run" in arguments or (paths and paths <= rules.BUILD_OUTPUT):
        return
    placed = [place + each for place, each in zip(("^", "^^"), arguments)]
    flags = [f"-{letter}" for each in arguments if _is_flags(each) for letter in each[1:]]
    # With a space around each argument, a whole match and a match of either end are all substring searches.
    line = f" {' '.join(arguments + placed + flags)} "
    for commands, needed in rules.programs()[program]:
        if all(any(choice in line for choice in _searches(choices)) for choices in needed):
            yield commands


def _is_flags(argument: str) -> bool:
    return argument[0] == "-" and len(argument) <= 5 and argument[1:].isalpha()


@cache
def _searches(choices: str) -> list[str]:
    return f" {choices.replace('|', ' | ')} ".replace(" *", "").replace("* ", "").split("|")
