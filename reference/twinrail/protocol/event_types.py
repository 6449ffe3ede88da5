"""The table of event types: each one's ledger, fields, headline and filing. docs/PROTOCOL.md gives the format.

A class is named after its stored type, and ends in `Event` where a result of `Node` has that name. What an event
means for a decision, a task or a room is in that feature's fold.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from twinrail.protocol import topics
from twinrail.protocol.events import DECISIONS, MAX_COUNTER, TYPES, Damage, Event, parse_time, positive
from twinrail.protocol.names import ALL, BUTTON, HUMAN, MAX_NAME_CHARS, inbox
from twinrail.protocol.text import HEADLINE_CHARS, one_line, shell_word, short
from twinrail.protocol.topics import Filing
from twinrail.quick import sha256

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CLAIM_MIN = 60
MAX_CLAIM_MIN = 7 * 24 * 60


def chat_line(event: Event) -> str:
    """The one line that people read for an event: who, to whom, what, and the id. Empty for bookkeeping."""
    what = "" if event.from_board else event.headline()
    if not what:
        return ""
    to = HUMAN if event.needs_human() else event.addressee()
    topic = event.decision_id if event.LEDGER == DECISIONS else event.topic or event.id
    project = f"[{one_line(event.project, MAX_NAME_CHARS)}] " if event.project else ""
    return f"{one_line(inbox(event.actor, event.agent))} -> {one_line(to)}: {project}{what} #{short(topic)}"


def answer_commands(decision_id: str, position: str, conflict: bool, needs_key: bool) -> tuple[str, str]:
    """How to say yes, and no. Naming the position keeps a yes from reaching a counter that came after the question."""
    if conflict:
        return answer_command("settle", decision_id, "MACHINE", needs_key), ""
    yes = answer_command("approve", decision_id, "REASON", needs_key, position=position)
    return yes, answer_command("deny", decision_id, "REASON", needs_key)


def answer_command(verb: str, decision_id: str, word: str, needs_key: bool, *, position: str | None = None) -> str:
    """For the human to paste into a terminal."""
    named = "" if position is None else f" --position {shell_word(position[:8])}"
    return f"twinrail {verb} {shell_word(short(decision_id))} {word}{named}{' --key FILE' if needs_key else ''}"


def _cut(text: str) -> str:
    return one_line(text, HEADLINE_CHARS)


# Decisions


class DecisionEvent(Event):
    LEDGER = DECISIONS

    subject: str = ""
    """What is proposed or answered, so that a chat line can be made from the event alone."""
    position: str = ""
    """The hash of the PROPOSE or COUNTER that it answers."""
    guarded: bool = False
    """Its decision is about a held command, which a machine that knows no guard would commit, verify and chase."""

    def version(self) -> int:
        return 2 if self.guarded else super().version()

    def headline(self) -> str:
        return self._reply(self.type, self.text)

    def _reply(self, verb: str, said: str) -> str:
        said = _cut(said)
        return f'{verb} "{_cut(self.subject)}"{said and ": "}{said}'


class Propose(DecisionEvent, type="PROPOSE"):
    HALTS = True

    details: object = None
    rules: object = None
    """`owner`, `quorum`, `voters`, and the fleet's settings of that moment."""
    task: str = ""
    """The task that it releases, if it is only that."""
    supersedes: str = ""
    """The decision whose place it takes once it is committed."""
    command: Mapping[str, Any] = {}
    """The held command that it releases: `line`, `folder`, `branch`, `agent` and `binding`."""

    def headline(self) -> str:
        return "" if self.guarded else self._reply(f"PROPOSE tier {self.tier}", "")


class Counter(DecisionEvent, type="COUNTER"):
    details: object = None
    withdrawn: bool = False
    """It goes with a withdrawal, and leaves a machine that knows of none nothing to apply."""

    def halts(self) -> bool:
        return not self.withdrawn


class Accept(DecisionEvent, type="ACCEPT"):
    HALTS = True


class LeaderOverride(Accept, type="LEADER_OVERRIDE"):
    """Only classic machines write it. Where claw-consensus means it as a commit, the fold reads it as a `Commit`."""


class Verdict(DecisionEvent):
    """A type that can be the human's answer."""

    turn: int | None = None
    """Orders the human's answers."""
    warrant: Mapping[str, Any] = {}
    """The terms of a signed answer, or of one from the phone. The ledger hands a fold only those that are genuine."""

    @property
    def by_button(self) -> bool:
        return self.warrant.get("account") == BUTTON

    @property
    def to_own_request(self) -> bool:
        """It came from the phone, and its recorder proposed, countered or owns the decision."""
        return "account" in self.warrant and self.warrant.get("own_request") is True

    def version(self) -> int:
        """A reader of version 1 would take either for a forgery."""
        return 2 if self.by_button or self.to_own_request else super().version()


class Reject(Verdict, type="REJECT"):
    human: bool = False
    withdrawn: bool = False
    """It ends the whole proposal. To a machine that does not know this field it is an ordinary reject."""

    def headline(self) -> str:
        if self.withdrawn:
            return self._reply("CANCELLED", self.text)
        return self._reply("DENIED by the human" if self.human else self.type, self.text)


class HumanApproved(Verdict, type="HUMAN_APPROVED"):
    proof: str = ""
    stands: str = ""
    """In a settlement: the hash of the rival that stands."""
    over: Sequence[str] = ()
    """The hashes of its rivals. Without `stands`: of the failed checks of retired machines, which it lifts."""

    @property
    def is_settlement(self) -> bool:
        return "stands" in self.fields

    def headline(self) -> str:
        return self._reply("SETTLED by the human" if self.stands else self.type, self.proof)


class Escalate(DecisionEvent, type="ESCALATE"):
    NEEDS_HUMAN = True

    cause: str = ""
    about: Sequence[str] = ()
    """The hashes of the events that caused it."""
    author: str = ""
    proposal: str = ""
    committed: bool = False
    unheard: bool = False
    """Its machine has no alert channel."""
    needs_key: bool = False
    reply: str = ""
    """The code for an answer from the phone."""
    buttons: str = ""
    """The same code, if a button may give the answer."""

    def button_texts(self) -> dict[str, str]:
        """What each button posts, by its label. Only who has seen this event, or the button, can tell that."""
        words = {"Approve": "ok", "Deny": "no"} if self.buttons else {}
        return {
            label: f"{word} {one_line(self.buttons, 64)} {sha256(f'{word} {self.hash}'.encode()).hexdigest()[:32]}"
            for label, word in words.items()
        }

    def headline(self) -> str:
        """It can be answered without opening anything else: what, who, why, and how."""
        subject, proposal = one_line(self.subject), one_line(self.proposal, 720)
        what = f'"{proposal}"' + ("" if proposal.startswith(subject.removesuffix("...")) else f' (on "{subject}")')
        what = proposal if self.guarded else f"{self.author} proposes {what}"
        return f"ESCALATE {what}. Why you: {one_line(self.text, 500)}. {self._how()}"

    def _how(self) -> str:
        conflict, code = self.cause == "conflict", one_line(self.reply, 64)
        yes, no = answer_commands(self.decision_id, self.position, conflict, self.needs_key)
        if conflict:
            return f"Name the one that stands: {yes}"
        if self.committed:
            return f"It is already committed; see: twinrail status {shell_word(short(self.decision_id))}"
        return f"Reply ok {code} or no {code}. At a terminal, yes: {yes}. No: {no}" if code else f"Yes: {yes}. No: {no}"


class Commit(DecisionEvent, type="COMMIT"):
    HALTS = True

    basis: Sequence[str] = ()
    """The hashes of the answers that it rests on or overrules."""
    override: bool = False
    clock: str = ""
    """The time by which an approval's expiry is judged."""
    retired: Sequence[str] = ()
    """The machines that its quorum or its owner did without. A reader that waits for them would call it unjustified."""

    @property
    def overrides(self) -> bool:
        return self.override or self.type == LeaderOverride.TYPE

    def version(self) -> int:
        return 2 if self.fields.get("retired") else super().version()

    def headline(self) -> str:
        return self._reply("COMMIT (override)" if self.override else self.type, self.text)


class Retired(DecisionEvent, type="RETIRED"):
    """A machine has left, or goes on as `heir`. The ledger hands a fold only those that a key statement bears out."""

    machine: str = ""
    heir: str = ""

    def headline(self) -> str:
        return ""


class Verify(DecisionEvent, type="VERIFY"):
    """With a `check`, its `text` says why that takes the place of the checks that failed on its machine."""

    commit: str = ""
    proof: str = ""
    check: Mapping[str, Any] = {}
    """The `command`, its `exit_code`, and the `sha256` and `tail` of its output."""
    code: object = None
    """The `commit` and `branch` of the Git work tree, and whether it was `dirty`."""

    @property
    def exit_code(self) -> int | None:
        """None unless a check was run."""
        code = self.check.get("exit_code")
        return code if type(code) is int and not self.classic else None

    @property
    def command(self) -> tuple[str, ...]:
        words = self.check.get("command")
        return tuple(map(str, words)) if isinstance(words, list) else ()

    def headline(self) -> str:
        return self._reply(self.type, self.proof)


# Mail


class Addressed(Event):
    """For one inbox, one group or one room."""

    to: str = ""

    def addressee(self) -> str:
        return self.to or ALL


class AddressedToMany(Event):
    to: Sequence[str] = ()

    def addressee(self) -> str:
        return ", ".join(self.to) or ALL


class Speech(Addressed):
    """What a message and a task share."""

    HALTS = True

    turn: int | None = None
    """How deep it lies in a talk between agents."""
    human: bool = False
    chars: int | None = None
    """With `digest`, how much of a board entry has been copied."""
    digest: str = ""


class Msg(Speech, type="MSG"):
    recipients: Sequence[str] = ()
    """For a group, the members that the sender knew."""
    file: object = None
    """A handoff's `name`, `size`, `sha256`, and when it was `stored`, in seconds since 1970."""

    def headline(self) -> str:
        return f"HANDOFF {_cut(self.text)}" if "file" in self.fields else _cut(self.text)


class Notice(AddressedToMany, type="NOTICE"):
    """twinrail's own word."""

    HEADLINE = "{text}"

    human: bool = False
    rail: str = ""
    """The rail whose outage it tells of."""
    step: str = ""
    """With `number`, its place among the notices of one outage."""
    number: int | None = None
    arbiter: str = ""

    def needs_human(self) -> bool:
        return self.human


class Read(Event, type="READ"):
    """Its `topics` give, for each topic, the marks of the letters that were shown."""


class Unheard(Event, type="UNHEARD"):
    """An alert that no channel of its own machine will post. It waits until a NOTICE names its topic."""

    STORED_AS = {"alert": "line"}

    alert: str = ""


class Prune(Event, type="PRUNE"):
    tombstones: Sequence[str] = ()


class Post(Event, type="POST"):
    """A task's text, for the board."""


# Tasks


class TaskEvent(Speech, type="TASK"):
    criteria: str = ""
    scope: str = ""
    details: object = None
    candidates: Sequence[str] = ()
    no_failover: bool = False
    queue: bool = False
    ack_min: object = None
    lease_min: object = None
    new: bool = False
    """The candidates are launchers."""
    review: str = ""
    """`any`, or the target that `reviewers` stand for."""
    reviewers: Sequence[str] = ()
    round_cap: object = None
    require_evidence: bool = False
    after: Sequence[str] = ()
    decisions: Sequence[str] = ()
    """Those of `after` that are not tasks."""
    carries: bool = False
    """Its text is the position of its one decision."""
    retry_of: str = ""
    first_sender: str = ""
    """Of a retry: who gets its result."""

    @property
    def waits(self) -> bool:
        """Nobody may take it before a START."""
        return bool(self.fields.get("after")) or self.tier >= 2

    def version(self) -> int:
        return 2 if self.waits or self.review or self.queue or self.details is not None else super().version()

    def fixed_id(self) -> str:
        return successor_id(self.retry_of) if self.retry_of else ""

    def headline(self) -> str:
        return f"TASK {'(waiting) ' if self.waits else ''}{_cut(self.text)}".rstrip()


def successor_id(task_id: str) -> str:
    """Whoever retries a task makes the same one."""
    return sha256(f"retry {task_id}".encode(errors="backslashreplace")).hexdigest()[:32]


class TaskStep(Addressed):
    HEADLINE = "{type} {text}"

    epoch: int | None = None
    """The candidate whose turn it is about."""
    round: int | None = None
    """How many reviews have failed before it."""
    of: str = ""
    """In a review: the hash of the result."""


class Ack(TaskStep, type="ACK"):
    """Its `text` is a line of progress."""

    renewal: bool = False
    behind: bool = False
    """Its machine's clock is slow, so its stamp is not to be gone by."""

    def headline(self) -> str:
        return "" if self.renewal else "ACK"


class ResultEvent(TaskStep, type="RESULT"):
    evidence: str = ""
    failed: bool = False
    late: bool = False
    details: object = None
    code: object = None

    def headline(self) -> str:
        return f"RESULT ({'late, ' if self.late else ''}{'failed' if self.failed else 'done'}) {_cut(self.text)}"


class ReviewEvent(TaskStep, type="REVIEW"):
    """Its `text` is the proof, or why it `failed`."""

    failed: bool = False
    check: Mapping[str, Any] = {}
    code: object = None

    def headline(self) -> str:
        return f"REVIEW ({'failed' if self.failed else 'passed'}) {_cut(self.text)}"


class Decline(TaskStep, type="DECLINE"):
    pass


class Held(TaskStep, type="HELD"):
    """Its writer wanted to take the task, and has to wait for the human."""


class Remind(TaskStep, type="REMIND"):
    pass


class Move(TaskStep, type="MOVE"):
    subject: str = ""

    def headline(self) -> str:
        return f'MOVE "{one_line(self.subject)}": {_cut(self.text)}'


class Start(Event, type="START"):
    """Its writer has seen all that a round waits for. Its `text` is a carried position that has changed."""

    round: int | None = None
    clock: str = ""
    """The time by which an approval's expiry is judged."""


class Block(Event, type="BLOCK"):
    round: int | None = None
    cause: str = ""
    """The task or decision that has ended badly."""
    denied: bool = False
    """The cause is the task's own question to the human."""


class Follow(Event, type="FOLLOW"):
    """From now on a task waits for the successor of `cause`, which blocks it no more."""

    cause: str = ""


class Retry(Event, type="RETRY"):
    """The task has a successor."""


class Renamed(Event, type="RENAMED"):
    """As `Retired` with an heir, in a task."""

    machine: str = ""
    heir: str = ""


class Cancel(Addressed, type="CANCEL"):
    HEADLINE = "CANCEL {text}"


# Rooms. A state that changes often is one topic for each change, all in one listing, so nothing is ever refolded.


def _is_channel(name: str) -> bool:
    return name.startswith("#") and " " not in name


def _is_room(name: str) -> bool:
    return name == ALL or _is_channel(name)


class AgentEvent(Event, type="AGENT"):
    present: bool = False
    state: str = ""
    """`idle`, `busy` or `quiet`. Only where no folder carries the heartbeat."""
    folder: str = ""
    branch: str = ""
    status: str = ""
    since: str = ""
    """Its first join."""
    works_in: str = ""
    """Its project. The event itself belongs to none, since every machine is to read it."""

    def filing(self) -> Filing:
        return Filing(topics.STATE, topics.AGENT + self.writer, self.seq)


class Member(Addressed, type="MEMBER"):
    unread: Sequence[str] = ()
    """Mail from before a leave that is still to be shown."""
    present: bool = False
    seen: Mapping[str, Any] = {}
    """Each machine's `n` at joining."""

    def filing(self) -> Filing | None:
        listing = f"{topics.MEMBER}{self.writer} {self.to}"
        return Filing(topics.STATE, listing, self.seq) if _is_channel(self.to) else None


class ChannelTopic(Addressed, type="TOPIC"):
    HALTS = True

    def filing(self) -> Filing | None:
        return Filing(topics.STATE, topics.TOPIC + self.to, self.seq) if _is_channel(self.to) else None


class FloorEvent(Addressed, type="FLOOR"):
    action: str = ""
    """`take`, `pass`, `drop` or `clear`."""
    term: int | None = None
    holder: str = ""
    lease_min: object = None

    def headline(self) -> str:
        return _cut(f"FLOOR {self.action} {self.holder} {_cut(self.text)}")

    def halts(self) -> bool:
        return bool(self.holder)

    def filing(self) -> Filing | None:
        """Each change names the next term. Of two with one term a clear wins, and otherwise the higher id."""
        counts = {
            "take": self.holder == self.writer,
            "pass": bool(self.holder) and self.holder.isprintable(),
            "drop": not self.holder,
            "clear": not self.holder and self.may_be_human,
        }
        if self.term is None or not 0 < self.term < MAX_COUNTER or not counts.get(self.action):
            return None
        rank = self.term + (self.action == "clear") / 2
        return Filing(topics.STATE, topics.FLOOR + self.to, rank) if _is_room(self.to) else None


class Renew(Event, type="RENEW"):
    floor: str = ""
    """The id of a FLOOR."""

    def filing(self) -> Filing:
        return Filing(topics.STATE, f"{topics.RENEWED}{self.floor} {self.writer}", self.seq)


class Hand(Addressed, type="HAND"):
    who: str = ""
    up: bool = False

    def halts(self) -> bool:
        return self.up

    def filing(self) -> Filing | None:
        """Nobody raises another's hand."""
        counts = _is_room(self.to) and (self.who == self.writer or not self.up)
        return Filing(topics.STATE, f"{topics.HAND}{self.to} {self.who}", self.seq) if counts else None


class Reset(Addressed, type="RESET"):
    """Turns count from nothing again."""

    def filing(self) -> Filing | None:
        return Filing(topics.STATE, topics.HUMAN_TO + self.to, self.seq) if self.may_be_human else None


class StopEvent(Addressed, type="STOP"):
    HEADLINE = "STOP {text}"

    def filing(self) -> Filing:
        return Filing(topics.STOP, topics.SAID + self.to, self.time_s)


class Resume(Addressed, type="RESUME"):
    HEADLINE = "RESUME {text}"


class FormEvent(Addressed, type="FORM"):
    STORED_AS = {"questions": "fields"}
    HEADLINE = "ASKS {text} (see `twinrail forms`)"
    NEEDS_HUMAN = True
    HALTS = True

    questions: object = None
    unheard: bool = False
    """Its machine has no alert channel."""

    def filing(self) -> Filing:
        return Filing(topics.FORM, topics.SAID + HUMAN, self.time_s)


class AskEvent(Event, type="ASK"):
    """Joins the askers of a form."""

    HALTS = True


class Withdraw(Event, type="WITHDRAW"):
    pass


class Answer(AddressedToMany, type="ANSWER"):
    HEADLINE = "ANSWER {text}"

    answers: object = None
    refused: bool = False


class ClaimEvent(Event, type="CLAIM"):
    HALTS = True

    path: str = ""
    since: str = ""
    """When it was first taken. A renewal keeps it."""
    lease_min: object = None

    @property
    def expires_s(self) -> float:
        return self.time_s + 60 * min(positive(self.lease_min, CLAIM_MIN), MAX_CLAIM_MIN)

    def filing(self) -> Filing:
        return Filing(topics.CLAIM, topics.CLAIMS, self.expires_s)


class Release(Event, type="RELEASE"):
    pass


class Lost(Addressed, type="LOST"):
    HEADLINE = "{text}"


class NoteEvent(Event, type="NOTE"):
    HALTS = True

    subject: str = ""

    def filing(self) -> Filing:
        return Filing(topics.NOTE, topics.notes_listing(self.subject, self.project), self.time_s)


# Keys


class KeyEvent(Event, type="KEY"):
    STORED_AS = {"statement": "deed"}

    statement: Mapping[str, Any] = {}
    signatures: Sequence[str] = ()


def class_of(stored_type: str) -> type[Event]:
    """`Event` itself for a type that this version does not know."""
    return TYPES.get(stored_type, Event)


def by_own_clock_s(event: Commit | Start) -> float:
    """When it was written. Its stamp can be far later, since that is never before an event that it answers."""
    try:
        return parse_time(event.clock)
    except Damage:
        return event.time_s
