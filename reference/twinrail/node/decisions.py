"""The decision verbs."""

from __future__ import annotations

from twinrail.fleet.json_file import suggestion
from twinrail.node.attention import for_sending
from twinrail.node.results.decisions import decision_view
from twinrail.node.site import Verbs
from twinrail.protocol import decision_drafts as drafts
from twinrail.protocol import decision_duties as duties
from twinrail.protocol import folds, guards
from twinrail.protocol.content import Content
from twinrail.protocol.decision import COMMITTED, ESCALATED, EXPIRED
from twinrail.protocol.decision_fold import fold
from twinrail.protocol.errors import BadInput, Refused
from twinrail.protocol.events import DECISIONS, Draft, format_time, parse_time
from twinrail.protocol.names import ANY, is_name, machine_name
from twinrail.protocol.rules import NAMED_QUORUMS
from twinrail.protocol.text import one_line, short
from twinrail.protocol.topics import DECISION

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from twinrail.fleet.fleet import Fleet
    from twinrail.node.results.decisions import Decision
    from twinrail.node.site import Site
    from twinrail.protocol.decision import DecisionState
    from twinrail.protocol.events import Event
    from twinrail.rails.outbox import Outbox

CHECK_TIMEOUT_S = 600.0


class DecisionVerbs(Verbs):
    """`id` may be any unambiguous start of an id. `position`, where a verb takes it, is the start of the
    `position_hash` that the caller read: the verb is refused if a counter has come since."""

    def propose(
        self,
        subject: str,
        *,
        details: object = None,
        tier: int = 1,
        id: str | None = None,
        owner: str | None = None,
        quorum: int | str = 1,
    ) -> Decision:
        """Open a decision. `owner` defaults to this machine; "any" lets every machine commit."""
        return propose(self._site, subject, details, tier, id, owner, quorum)

    def accept(self, id: str, text: str = "", *, position: str | None = None) -> Decision:
        from twinrail.node.risks import overlooked_risks

        site, text = self._site, self._text(text, "the note", required=False)

        def steps(state: DecisionState, write: Write) -> None:
            risks = [] if state.commits else overlooked_risks(site, site.fleet(), state)
            write(duties.gate(write(drafts.accept(state, site.me, text, risks)), risks))

        return act(site, id, steps, position)

    def counter(self, id: str, text: str, *, details: object = None, tier: int = 0) -> Decision:
        """Replace the position. Earlier accepts and approvals do not carry over, and the tier never drops."""
        from twinrail.node.risks import risks_in

        site, content, tier = self._site, Content(), _tier(tier)
        clean_text, clean_details = content.text(text, "the counter"), content.details(details)
        site.warn_of_secrets(content)
        risks = risks_in(site, site.fleet(), text, details)

        def steps(state: DecisionState, write: Write) -> None:
            draft = drafts.counter(state, site.me, clean_text, clean_details, 2 if risks else tier, risks)
            write(duties.gate(write(draft)))

        return act(site, id, steps)

    def reject(self, id: str, text: str = "", *, position: str | None = None) -> Decision:
        text = self._text(text, "the reason", required=False)
        return act(self._site, id, lambda state, write: write(drafts.reject(state, self._site.me, text)), position)

    def commit(self, id: str, *, position: str | None = None) -> Decision:
        """Record that this machine applies the returned `position`. Applying it is the caller's work."""
        from twinrail.node.risks import overlooked_risks

        site = self._site

        def steps(state: DecisionState, write: Write) -> None:
            if not state.commits:
                state = write(duties.gate(state, overlooked_risks(site, site.fleet(), state)))
            write(drafts.commit(state, site.me))

        return act(site, id, steps, position)

    def verify(self, id: str, proof: str) -> Decision:
        """Vouch for the commit, saying what was seen."""
        proof = self._text(proof, "the proof", required=False)
        return act(self._site, id, lambda state, write: write(drafts.verify(state, self._site.me, proof, None)))

    def run_check(self, id: str, command: Sequence[str], *, timeout_s: float = CHECK_TIMEOUT_S) -> Decision:
        """Verify by running `command` here, without a shell. A failure is recorded too, and blocks done."""
        from twinrail.node.checks import run_check

        site, before = self._site, self.decision(id)
        if before.status != COMMITTED:
            guards.enforce(guards.check_status("verify", before.status))
        proof, check = run_check(site, command, timeout_s)

        def steps(state: DecisionState, write: Write) -> None:
            write(drafts.verify(state, site.me, proof, check))

        return act(site, before.id, steps, before.position_hash, rails=False)

    def escalate(self, id: str, reason: str) -> Decision:
        """Put the decision to the human. It cannot be committed until they answer."""
        reason = self._text(reason, "the reason")
        return act(self._site, id, lambda state, write: write(drafts.ask(state, reason)))

    def decision(self, id: str) -> Decision:
        self._site.look(self._site.decisions)
        return view(self._site, folds.decision(self._site.find(id, DECISION)[2]))

    def decisions(self, *, all: bool = False) -> list[Decision]:
        """Those that are neither done nor rejected, or all of them, oldest first."""
        ledger = self._site.decisions
        self._site.look(ledger)
        states = (folds.decision(events) for _, events in ledger.select(DECISION, only_open=not all))
        found = [(state.root.event.time_s, state.id, view(self._site, state)) for state in states]
        return [row[2] for row in sorted(found, key=lambda row: row[:2])]

    def _text(self, text: str, what: str, *, required: bool = True) -> str:
        return clean(self._site, text, what, required=required)


class Write:
    """Adds drafts to the outbox, and returns the decision as it then stands."""

    def __init__(self, site: Site, outbox: Outbox, events: list[Event]) -> None:
        self._site, self._outbox, self.events = site, outbox, list(events)

    def __call__(self, new: Sequence[Draft]) -> DecisionState:
        if self._site.agent and any(draft.type in ("PROPOSE", "COUNTER", "ACCEPT", "COMMIT") for draft in new):
            from twinrail.node.rooms import gate

            gate.unless_stopped(self._site)
        new = [self._on_time(draft) if draft.type == "COMMIT" else draft for draft in new]
        self.events += [self._outbox.add(DECISIONS, for_sending(self._site, draft)) for draft in new]
        return folds.decision(self.events)

    def _on_time(self, commit: Draft) -> Draft:
        """The clock belongs to the verb. An approval that has run out is a new question for the human."""
        state, site = folds.decision(self.events), self._site
        approval = state.position.human
        if approval and state.position.approved:
            clock = format_time(site.clock())
            refusal = guards.check_approval(approval, site.me, parse_time(clock))
            if refusal and refusal.code == "approval-expired":
                self([drafts.escalation(state, EXPIRED, "your approval expired before it was committed", [approval])])
            guards.enforce(refusal)
            return commit.replace(fields={**commit.fields, "clock": clock})
        return commit


def view(site: Site, state: DecisionState) -> Decision:
    return decision_view(state, site.ignored(site.decisions, state.id))


def clean(site: Site, text: str, what: str, *, required: bool = True) -> str:
    content = Content()
    text = content.text(text, what, required=required)
    site.warn_of_secrets(content)
    return text


def act(
    site: Site,
    given: str,
    steps: Callable[[DecisionState, Write], object],
    seen: str | None = None,
    *,
    rails: bool | None = None,
) -> Decision:
    """Read, guard and write under one lock, so that two processes cannot both take the same step."""
    site.look(site.decisions, rails=rails)

    def begin(outbox: Outbox) -> Write:
        write = Write(site, outbox, site.find(given, DECISION)[2])
        state = folds.decision(write.events)
        guards.enforce(guards.check_seen(state.position, seen))
        steps(state, write)
        return write

    return _send(site, begin)


def propose(
    site: Site,
    subject: str,
    details: object,
    tier: int,
    id: str | None,
    owner: str | None,
    quorum: int | str,
    task_id: str = "",
) -> Decision:
    from twinrail.node.risks import risks_in

    content, tier = Content(), _tier(tier)
    fields = {"subject": content.text(subject, "the subject"), "details": content.details(details)}
    site.warn_of_secrets(content)
    topic = site.new_id() if id is None else _chosen_id(id)
    site.look(site.decisions)
    fleet = site.fleet()
    rules = fleet.policy.pinned(fleet.voters, _owner(site, fleet, owner), _quorum(site, fleet, quorum))
    risks = risks_in(site, fleet, subject, details)
    said = {"proposal_id": topic, **fields, "risk_tier": 2 if risks else tier}

    def begin(outbox: Outbox) -> Write:
        write = Write(site, outbox, site.decisions.load([topic]).get(topic, []))
        if not write.events:
            write(duties.gate(write([Draft("PROPOSE", {**said, "risks": risks, "rules": rules, "task": task_id})])))
            return write
        state = fold(write.events)
        first = state.root if state else None
        if not (
            first
            and (first.author, first.rules.owner, first.rules.quorum) == (site.me, rules["owner"], rules["quorum"])
            and all(first.event.fields.get(name) == value for name, value in said.items())
        ):
            raise Refused("id-taken", f"the id {short(topic)} belongs to another proposal; choose a new one")
        return write

    return _send(site, begin)


def _send(site: Site, begin: Callable[[Outbox], Write]) -> Decision:
    written = []

    def compose(outbox: Outbox) -> None:
        site.decisions.refresh()
        written.append(begin(outbox))

    outbox = site.send(compose)
    state = folds.decision(written[0].events)
    asked = any(event.type == "ESCALATE" for event in outbox.events.get(DECISIONS, ()))
    untold = asked and state.status == ESCALATED and not site.bus.cursors and not site.bus.will_alert()
    if untold and not any(each.alerts for each in site.fleet().presence.values()):
        site.warn("nothing tells the human of this: set HUMAN_ALERT_CMD, or run `twinrail rail add URL --alerts`")
    return view(site, state)


def _tier(tier: int) -> int:
    if type(tier) is not int or not 0 <= tier <= 2:
        raise BadInput(f"the tier is 0 (local), 1 (shared) or 2 (irreversible), not '{one_line(str(tier), 20)}'")
    return tier


def _chosen_id(given: str) -> str:
    if (
        not isinstance(given, str)
        or len(given) > 128
        or not all(is_name(f"{char}x") or char in "-_.:" for char in given)
    ):
        raise BadInput(f"'{one_line(str(given), 40)}' cannot be an id; use up to 128 letters, digits and - _ . :")
    if not given[:1].isalnum():
        raise BadInput("an id starts with a letter or a digit")
    return given


def _owner(site: Site, fleet: Fleet, given: str | None) -> str | None:
    if given is None:
        return site.me
    if given.strip().upper() == ANY:
        return None
    owner = machine_name(given)
    if owner not in fleet.members:
        hint = suggestion(owner, fleet.members)
        if hint:
            raise BadInput(f"no machine is called {owner}, so nobody could commit; {hint}")
        site.warn(f"the owner {owner} has not been seen here; nobody else can commit this decision")
    return owner


def _quorum(site: Site, fleet: Fleet, given: int | str) -> int | str:
    word, others = str(given).strip().lower(), len(fleet.voters) - 1
    if word in NAMED_QUORUMS:
        if not others:
            raise BadInput(f"a quorum of '{word}' needs other machines, and none is known; run `twinrail init` on them")
        return word
    if not (word.isascii() and word.isdigit() and len(word) < 6 and int(word) > 0):
        raise BadInput(f"the quorum is a number from 1, 'majority' or 'all', not '{one_line(str(given), 20)}'")
    if int(word) > max(others, 1):
        site.warn(f"the quorum is {int(word)}, but only {others} other machines are known here")
    return int(word)
