"""Finds the verbs that a sentence asks for, and judges each by the words around it.

Every look to the left or right has a fixed reach, which keeps the time linear.
"""

from __future__ import annotations

from twinrail.protocol.tripwire.grammar import (
    AUXILIARIES,
    COMPOUNDS,
    CONTENT,
    DETERMINERS,
    DO,
    EDIT,
    EVERYDAY,
    FAULTS,
    FILLERS,
    JOINERS,
    MODALS,
    NEGATIONS,
    PREPOSITIONS,
    PRONOUNS,
    QUESTIONS,
    REHEARSAL,
    STAKES,
    TALK,
    TOOLS,
    TOPICS,
    TRAILERS,
    TRIFLES,
)
from twinrail.protocol.tripwire.hit import Hit
from twinrail.protocol.tripwire.rules import RULED_VERBS, RULES, rules_for
from twinrail.protocol.tripwire.sentences import AMOUNT, IDENTIFIER, PAUSE, sentences
from twinrail.protocol.tripwire.vocabulary import (
    CURRENCY_CODES,
    FINAL,
    FINAL_PHRASES,
    PRECIOUS,
    SWEEPING,
    VALUABLE,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from twinrail.protocol.tripwire.sentences import Word

_REACH_WORDS = 14
_MILD = EDIT | EVERYDAY
_VERBS = TALK.union(_MILD, DO, RULED_VERBS)
_TOWARDS = ("to", "on", "onto", "into", "with")
_STUDIES = TALK | {"backup", "snapshot", "summary", "analysis", "overview"}
_BEFORE_NOUN = DETERMINERS | PREPOSITIONS
_PRACTICE = REHEARSAL - {"team"}
_SUBJECT_MATTER = TOPICS | TOOLS
_AFTER_VERB = DETERMINERS.union(("up", "out", "off", "down", "away", "over", "back", "me", "us", "them", "it", "old"))
_BOUNDARIES = DETERMINERS.union(PREPOSITIONS, JOINERS, QUESTIONS, MODALS, AUXILIARIES, PRONOUNS)
_KNOWN = _VERBS.union(
    *(_BOUNDARIES, TRAILERS, TRIFLES, TOOLS, STAKES, CURRENCY_CODES, FINAL, REHEARSAL),
    *PRECIOUS.values(),
    *VALUABLE.values(),
    *{rule.objects for rule in RULES},
    " ".join(COMPOUNDS).replace("_", " ").split(),
)


def prose_hits(text: str) -> Iterator[Hit]:
    earlier: list[Word] = []
    for words in sentences(text, _KNOWN):
        if words:
            yield from _Sentence(words, earlier).hits()
            earlier = words[-_REACH_WORDS:]


class _Sentence:
    def __init__(self, words: list[Word], earlier: list[Word]) -> None:
        self.written = [written for written, _ in words]
        self.bare = [bare for _, bare in words]
        self.earlier = earlier
        self.heads = self._heads()

    def hits(self) -> Iterator[Hit]:
        for start, end in self._clauses():
            lead = self._lead(start, end)
            if lead < end and self.bare[lead] not in NEGATIONS and self.bare[lead : lead + 2] != ["do", "not"]:
                yield from self._clause_hits(lead, end)
        padded = f" {' '.join(self.bare)} "
        if self.bare[0] not in TALK:
            yield from (Hit("destructive", phrase) for phrase in FINAL_PHRASES if f" {phrase} " in padded)

    def _at(self, at: int) -> str:
        return self.bare[at] if 0 <= at < len(self.bare) else ""

    def _heads(self) -> list[int]:
        """For each word, where its noun phrase ends: in "the password form", at "form"."""
        heads = list(range(len(self.bare)))
        for at in range(len(heads) - 2, -1, -1):
            following = self.written[at + 1]
            trails = following.endswith("ly") or self.bare[at + 1] in TRAILERS
            if self.bare[at] not in _BOUNDARIES and self.bare[at + 1] not in _BOUNDARIES and not trails:
                heads[at] = heads[at + 1]
        return heads

    def _clauses(self) -> Iterator[tuple[int, int]]:
        start = 0
        asks = False
        for at, word in enumerate(self.bare):
            asks = asks or word in QUESTIONS
            if at > start and word in JOINERS and self._starts_action(at, asks):
                yield start, at
                start, asks = at + 1, False
        yield start, len(self.bare)

    def _starts_action(self, joiner: int, asks: bool) -> bool:
        word = self.bare[joiner]
        if word in (PAUSE, "then", "but"):
            return True
        verb = self._lead(joiner + 1, min(joiner + 5, len(self.bare)))
        if word == "to":
            # "How to delete" and "a button to delete" delete nothing, and "to release" may be a place.
            is_verb = self._at(verb) in _VERBS and self.written[verb] == self.bare[verb] and verb + 1 < len(self.bare)
            return is_verb and not asks and self._at(joiner - 1) not in TRIFLES and self._at(joiner + 1) != IDENTIFIER
        if self._at(verb) not in _VERBS:
            return self._at(verb + 1) in DETERMINERS and self._at(verb) not in _BOUNDARIES
        if word in ("by", "before", "after", "while"):
            return self.written[verb].endswith("ing") or verb > joiner + 1
        return self.written[verb] == self.bare[verb] or self.written[verb].endswith("ing")

    def _lead(self, start: int, end: int) -> int:
        """The first word that says anything."""
        for at in range(start, end):
            word = self.written[at]
            is_adverb = word.endswith("ly") and self.bare[at] not in _VERBS and word not in FINAL
            if not (word in FILLERS or word in JOINERS or word == IDENTIFIER or word.isdigit() or is_adverb):
                return at
            if (
                word in ("go", "let")
                and self._at(at + 1) not in _VERBS
                and self._at(at + 1) not in ("ahead", "and", "us", "me")
            ):
                return at
        return end

    def _clause_hits(self, lead: int, end: int) -> Iterator[Hit]:
        verb = self.bare[lead]
        if self._is_question(lead):
            return
        is_order = verb in _VERBS and not self._is_statement(lead, end)
        is_noun = self.written[lead] != verb and self.bare[self.heads[lead]] in _SUBJECT_MATTER
        if self._is_description(lead, end):
            return
        if verb in RULED_VERBS and not is_noun:
            yield from self._verb_hits(lead, lead, end)
        if is_order and (verb in TALK or self._is_talk_phrase(lead)):
            return
        if is_order and verb in EDIT:
            yield from self._noun_hits(lead, min(end, self._object_end(lead) + 1))
            return
        for at in range(lead, end):
            word = self.bare[at]
            if word in FINAL:
                yield Hit("destructive", word)
            elif amount := self._amount(at):
                yield Hit("financial", amount)
            elif at > lead and word in RULED_VERBS and self._happens(at, lead, is_order):
                yield from self._verb_hits(at, lead, end)
        if not is_noun and (is_order or self._looks_like_verb(lead) or not MODALS.isdisjoint(self.bare[lead:end])):
            yield from self._noun_hits(lead, end)

    def _is_talk_phrase(self, verb: int) -> bool:
        """As in "take a look" and "make a list"."""
        return (
            self.bare[verb] in ("make", "take", "do", "have", "run", "get")
            and self._at(verb + 1) in ("a", "an")
            and self.bare[self._object_end(verb)] in _STUDIES
        )

    def _is_question(self, lead: int) -> bool:
        """A question of fact. "Why not" and "how about" are proposals."""
        word = self.written[lead]
        is_proposal = self._at(lead + 1) in ("not", "about", "if", "we", "you") or self._at(lead + 2) == "not"
        return lead == 0 and word in ("how", "why", "what", "which", "where", "who", "did", "does") and not is_proposal

    def _is_description(self, lead: int, end: int) -> bool:
        """As in "the export is slow"."""
        words = self.bare[lead : min(end, lead + _REACH_WORDS)]
        subject = self.heads[lead + (words[0] in DETERMINERS and len(words) > 1)] - lead
        return words[subject + 1 : subject + 2] in (
            ["is"],
            ["are"],
            ["was"],
            ["look"],
            ["seem"],
        ) and not FAULTS.isdisjoint(words[subject + 2 : subject + 4])

    def _looks_like_verb(self, at: int) -> bool:
        following = self._at(at + 1)
        return self.bare[at] not in _BOUNDARIES and (following in _AFTER_VERB or following.isdigit())

    def _object_end(self, verb: int) -> int:
        return next(
            (
                self.heads[at]
                for at in range(verb + 1, min(verb + 4, len(self.bare)))
                if self.bare[at] not in _BOUNDARIES
            ),
            verb,
        )

    def _is_statement(self, lead: int, end: int) -> bool:
        """In "log files must be purged" the first word only looks like a verb."""
        for word in self.bare[lead + 1 : min(end, lead + 5)]:
            if word in _BOUNDARIES:
                return word in MODALS or word in AUXILIARIES
        return False

    def _amount(self, at: int) -> str:
        word = self.bare[at]
        if word == AMOUNT:
            return self.written[at]
        if word[0].isdigit() and word[-1] == "k" and self.heads[at] == at and self._at(at - 1) != "in":
            return word[:12]
        if word in CURRENCY_CODES or word in "$€£":
            for number in (self._at(at - 1), self._at(at + 1)):
                if number[:1].isdigit() or number in ("hundred", "thousand", "million", "ten", "twenty", "fifty"):
                    return f"an amount in {self.written[at]}"
        return ""

    def _is_adjective(self, at: int) -> bool:
        """As in "deleted files"."""
        return (
            self.written[at].endswith("ed") and self.written[at] != self.bare[at] and self._at(at - 1) in _BEFORE_NOUN
        )

    def _happens(self, at: int, lead: int, is_order: bool) -> bool:
        """Whether a verb that does not lead its clause, or its noun, is something to be done."""
        before = self._at(at - 1)
        if before in NEGATIONS or (before in AUXILIARIES and self._at(at - 2) in NEGATIONS):
            return self._at(at - 2) == "why"
        if before in AUXILIARIES or before in MODALS or before in FILLERS or before in FINAL or before == "force":
            return True
        if self._is_adjective(at):
            return False
        head = self.bare[self.heads[at]]
        if self.bare[lead] in DO:
            return head not in TOPICS and (
                self.heads[at] == at
                or head in TOOLS
                or IDENTIFIER in self.bare[max(0, at - 3) : at]
                or before not in DETERMINERS
            )
        if is_order:
            return self.bare[lead] in ("have", "get") or (self._at(at + 1) in DETERMINERS and before not in DETERMINERS)
        return head not in TOPICS and head not in TOOLS and (self.heads[at] == at or before not in DETERMINERS)

    def _verb_hits(self, verb: int, lead: int, end: int) -> Iterator[Hit]:
        after = range(verb + 1, min(end, verb + 1 + _REACH_WORDS))
        before = range(max(lead, verb - _REACH_WORDS), verb)
        is_run = self.bare[lead] in DO
        near = self._things(after, is_run) + self._things(before, is_run)
        targets = self._targets(after) or [self.bare[at] for at in before[-3:] if self.heads[at] in (at, verb)]
        if not after or self.bare[after[0]] in PRONOUNS:
            # The object was named before: "find the old backups and remove them".
            near += self._things(range(max(0, lead - _REACH_WORDS), lead), is_run) or self.earlier
        if not after:
            near += self._things(range(end, min(len(self.bare), end + _REACH_WORDS)), is_run)
        things = {bare for _, bare in near}
        present = {self.bare[at] for at in (*before, *after)}
        has_stakes = not things.isdisjoint(STAKES)
        takes_all = not CONTENT.isdisjoint(targets[:1]) and not SWEEPING.isdisjoint(present)
        for second_part, rule in rules_for(self.bare[verb]):
            if second_part and second_part not in self.bare[verb + 1 : verb + 8]:
                continue
            if rule.objects and rule.objects.isdisjoint(things):
                continue
            # Removing a key from the README is harmless, and putting one there is not.
            judged = targets if rule.track == "destructive" or not after else targets[:1]
            matters = rule.unless_object.isdisjoint(judged) or (takes_all and rule.track == "destructive")
            if has_stakes or (matters and rule.unless_word.isdisjoint(present)):
                thing = next((written for written, bare in near if bare in rule.objects and bare != second_part), "")
                yield Hit(
                    rule.track, " ".join(filter(None, (self.written[verb], second_part.replace("_", " "), thing)))
                )

    def _things(self, span: range, is_run: bool) -> list[Word]:
        """The words in `span`, less those that only say what something else is about."""
        return [
            (self.written[at], self.bare[at])
            for at in span
            if self.heads[at] == at
            or not (self.bare[self.heads[at]] in TOPICS or (self.bare[self.heads[at]] in TOOLS and not is_run))
        ]

    def _targets(self, after: range) -> list[str]:
        """The verb's object and what it is taken from. With a list of objects, only the last."""
        targets: list[str] = []
        wanted = True
        for at in after:
            word = self.bare[at]
            if (
                word in ("and", "of")
                and len(targets) == 1
                and self.heads[at - 1] == at - 1
                and self.bare[at - 1] == targets[0]
            ):
                targets, wanted = [], True
            elif word in ("from", "in") and not self.written[at - 1].endswith("ed"):
                wanted = True
            elif wanted and word not in _BOUNDARIES and word != "rid" and self.heads[at] == at:
                targets.append(word)
                wanted = False
        return targets

    def _noun_hits(self, verb: int, end: int) -> Iterator[Hit]:
        """What is at stake can give an action away when its verb does not."""
        after = range(verb + 1, min(end, verb + 1 + _REACH_WORDS))
        present = {self.bare[at] for at in after}
        if not present.isdisjoint(_PRACTICE) and present.isdisjoint(STAKES):
            return
        if self.bare[self._object_end(verb)] in TOPICS and "production" not in present:
            after = range(next((at for at in after if self.bare[at] in _TOWARDS), after.stop), after.stop)
        is_suspect = self.bare[verb] not in _MILD and TRIFLES.isdisjoint(self._targets(after))
        is_suspect = is_suspect or (self.bare[verb] not in EVERYDAY and not present.isdisjoint(SWEEPING))
        for written, bare in self._things(after, self.bare[verb] in DO):
            for nouns in (PRECIOUS, VALUABLE) if is_suspect else (PRECIOUS,):
                yield from (Hit(track, written) for track, things in nouns.items() if bare in things)
