"""The commands that machines use on decisions."""

from __future__ import annotations

from twinrail.cli import terminal
from twinrail.cli.text import decisions as render
from twinrail.protocol.codec import STRICT_JSON
from twinrail.protocol.events import MAX_DEPTH
from twinrail.protocol.text import one_line, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.cli.call import Call
    from twinrail.node.decisions.views import Decision


def propose(call: Call, default_owner: str | None = None) -> None:
    args, tier = call.args, _tier(call, 1)
    subject, details, owner, quorum = (
        call.text("the subject"),
        _details(call),
        args.value("--owner"),
        args.value("--quorum"),
    )
    decision = call.node.propose(
        subject,
        details=details,
        tier=tier,
        id=args.value("--id"),
        owner=default_owner if owner is None else owner,
        quorum=1 if quorum is None else quorum,
    )
    show(call, decision, f"PROPOSED #{printable(decision.id[:8])} tier={decision.tier}", tripped=tier < 2)


def respond(call: Call) -> None:
    args = call.args
    name, answer = args.word("the ID"), args.word("accept, counter or reject").lower()
    if answer not in ("accept", "counter", "reject"):
        raise args.error(f"the answer is accept, counter or reject, not '{one_line(answer, 30)}'")
    misplaced = ["--position"] if answer == "counter" else ["--details", "--tier"]
    for option in filter(args.flag, misplaced):
        raise args.error(f"{option} does not go with {answer}")
    text = call.text("the counter's text", required=answer == "counter")
    if answer == "counter":
        details, tier = _details(call), _tier(call, 0)
        decision = call.node.counter(name, text, details=details, tier=tier)
    else:
        verb = call.node.accept if answer == "accept" else call.node.reject
        decision = verb(name, text, position=args.value("--position"))
    show(
        call,
        decision,
        tripped=any(each.actor == call.node.name and each.fields.get("risks") for each in decision.events[-2:]),
    )


def commit(call: Call) -> None:
    name = call.args.word("the ID")
    call.args.end()
    show(
        call,
        call.node.commit(name, position=call.args.value("--position")),
        "apply this position now, unless you already have",
    )


def verify(call: Call) -> int:
    args = call.args
    name, timeout_s = args.word("the ID"), args.number("--timeout")
    if not args.flag("--run"):
        if timeout_s is not None:
            raise args.error("--timeout goes with --run")
        proof = call.text("the proof")
        show(call, call.node.verify(name, proof))
        return 0
    if not args.words:
        raise args.error("the command to run is missing")
    decision = call.node.run_check(name, args.words, **({} if timeout_s is None else {"timeout_s": timeout_s}))
    show(call, decision)
    if all(each.passed for each in decision.proofs if each.machine == call.node.name):
        return 0
    terminal.tell("refused: the check failed; that is recorded, and blocks done until one passes on this machine")
    return 1


def escalate(call: Call) -> None:
    name, reason = call.args.word("the ID"), call.text("the reason")
    show(call, call.node.escalate(name, reason))


def list_decisions(call: Call) -> None:
    call.args.end()
    everything = call.args.flag("--all")
    found = call.node.decisions(all=everything)
    call.answer(
        found, lambda: "\n".join(map(render.decision_row, found)) or f"no {'' if everything else 'open '}decisions"
    )


def show(call: Call, decision: Decision, lead: str = "", *, tripped: bool = False) -> None:
    lines = [lead] if lead else []
    if tripped and decision.risks:
        lines.append(f"TIER-TRIPWIRE raised this to tier 2 ({one_line(', '.join(decision.risks))})")
    call.answer(decision, lambda: "\n".join([*lines, render.decision(decision, call.program)]))


def _tier(call: Call, default: int) -> int:
    given = call.args.value("--tier")
    if given is not None and given.strip() not in ("0", "1", "2"):
        raise call.args.error(f"--tier is 0 (local), 1 (shared) or 2 (irreversible), not '{one_line(given, 20)}'")
    return default if given is None else int(given)


def _details(call: Call) -> object:
    """JSON if it is an object or a list; any other text stays text."""
    given = call.args.value("--details")
    if given is None or not given.lstrip().startswith(("{", "[")):
        return given
    try:
        return STRICT_JSON.decode(given)
    except RecursionError:
        raise call.args.error(f"--details nests more than {MAX_DEPTH} deep; flatten it") from None
    except ValueError as error:
        terminal.warn(f"--details is kept as text, since it is not JSON ({error})")
        return given
