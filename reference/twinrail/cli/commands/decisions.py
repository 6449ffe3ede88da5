"""Decisions: first what machines do, then what is the human's alone."""

from __future__ import annotations

import time
from collections.abc import Callable

from twinrail.cli import terminal
from twinrail.cli.front import KEY_HELP, CommandCall, Commands
from twinrail.node.decisions.views import Ask, Decision
from twinrail.node.node import CHECK_TIMEOUT_S
from twinrail.protocol.decisions.drafts import APPROVAL_S
from twinrail.protocol.text import minutes, one_line, printable, short
from twinrail.text import render

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.tasks.views import Task

COMMANDS = Commands()

_POSITION_HELP = (
    "--position is the hash of the text that you read, or its start. If the text has changed, this refuses."
)


@COMMANDS.add(
    "propose SUBJECT [--details D] [--tier N] [--id ID] [--owner M] [--quorum Q] [--supersedes ID]",
    "Propose a decision for other machines to agree on",
    "Another machine answers with `respond`. The owner then runs `commit`, and both `verify` that it worked.\n\n"
    "  --details D      JSON or text\n"
    "  --tier N         0 is local and reversible; 1, the default, is shared and reversible;\n"
    "                   2 is about money, deletion, secrets or publishing, and needs the human\n"
    "  --id ID          a name for it, in place of a random ID\n"
    "  --owner M        the one machine that may commit, or any\n"
    "  --quorum Q       how many other machines must accept: a number, majority or all\n"
    "  --supersedes ID  an earlier decision, which is marked as replaced once this one is committed",
    example='propose "reindex at 03:30" --id reindex',
)
def propose(call: CommandCall) -> None:
    open_decision(call, default_owner=None)


def open_decision(call: CommandCall, default_owner: str | None) -> None:
    args = call.args
    tier, subject, details = call.tier(default=1), call.text("the subject"), call.details()
    owner, quorum = args.value("--owner"), args.value("--quorum")
    decision = call.node.propose(
        subject,
        details=details,
        tier=tier,
        id=args.value("--id"),
        owner=default_owner if owner is None else owner,
        quorum=1 if quorum is None else quorum,
        supersedes=args.value("--supersedes"),
    )
    _confirm(call, decision, f"PROPOSED #{printable(decision.id[:8])} tier={decision.tier}", tripped=tier < 2)


@COMMANDS.add(
    "respond ID accept|counter|reject [TEXT] [--details D] [--tier N] [--position HASH]",
    "Answer a proposal, or send a task's result back",
    "--details and --tier go with a counter. A task that is rejected goes back to its holder with TEXT.\n"
    + _POSITION_HELP,
    example='respond reindex accept\nrespond reindex counter "04:00, after the backup"',
)
def respond(call: CommandCall) -> None:
    args = call.args
    id, answer = args.word("the ID"), args.word("accept, counter or reject").lower()
    if answer not in ("accept", "counter", "reject"):
        raise args.error(f"the answer is accept, counter or reject, not '{one_line(answer, 30)}'")
    for option in ["--position"] if answer == "counter" else ["--details", "--tier"]:
        if args.flag(option):
            raise args.error(f"{option} does not go with {answer}")
    text = call.text("the counter's text", required=answer == "counter")
    if answer == "counter":
        details, tier = call.details(), call.tier(default=0)
        decision: Decision | Task = call.node.counter(id, text, details=details, tier=tier)
    else:
        verb = call.node.reject if answer == "reject" else call.node.accept
        decision = verb(id, text, position=args.value("--position"))
    tripped = any(each.actor == call.node.name and each.fields.get("risks") for each in decision.events[-2:])
    _confirm(call, decision, tripped=tripped)


@COMMANDS.add(
    "commit ID [--position HASH]",
    "Record that this machine carries out an agreed decision",
    _POSITION_HELP,
    example="commit reindex",
)
def commit(call: CommandCall) -> None:
    id = call.args.last_word("the ID")
    decision = call.node.commit(id, position=call.args.value("--position"))
    _confirm(call, decision, render.after_commit(decision))


@COMMANDS.add(
    "verify ID PROOF [--position HASH] | ID [REASON] [--timeout SECONDS] --run -- CMD...",
    "Confirm that a decision or a task worked, in words or with a check",
    "A check runs here, without a shell, for 600 s at most unless --timeout says otherwise.\n"
    "A failing check is recorded, exits 1 and blocks done until the same one passes on this machine.\n"
    "Another check takes its place only with a REASON, which `status` shows.\n"
    "For a task, a failing check exits 1 and sends it back to its holder.\n"
    "--position is the start of the hash of the position, or the task's result, as you read it.",
    example='verify reindex "a search for tea gives 3 hits"\nverify reindex --run -- pytest -q',
)
def verify(call: CommandCall) -> int:
    id, timeout_s = call.args.word("the ID"), call.args.number("--timeout")
    if call.args.flag("--run"):
        if call.args.flag("--position"):
            raise call.args.error("--position goes with a proof in words; a check is of what stands when it starts")
        return _run_check(call, id, CHECK_TIMEOUT_S if timeout_s is None else timeout_s)
    if timeout_s is not None:
        raise call.args.error("--timeout goes with --run")
    proof = call.text("the proof")
    _confirm(call, call.node.verify(id, proof, position=call.args.value("--position")))
    return 0


def _run_check(call: CommandCall, id: str, timeout_s: float) -> int:
    if not call.args.words:
        raise call.args.error("the command to run is missing")
    reason = " ".join(call.args.before("--run"))
    decision = call.node.run_check(id, call.args.words, timeout_s=timeout_s, reason=reason)
    _confirm(call, decision)
    if not isinstance(decision, Decision):
        return 0 if decision.reviews[-1].passed else 1
    if all(each.passed for each in decision.proofs if each.machine == call.node.name):
        return 0
    terminal.tell("refused: the check failed, or an earlier one did; that blocks done until it passes on this machine")
    return 1


@COMMANDS.add(
    "cancel ID REASON",
    "End a task, or withdraw a proposal",
    "It is for the sender or the proposer, and for the human. A worker's command is stopped, and the holder is told.",
    example='cancel 1a2b3c4d "the index is no longer used"',
)
def cancel(call: CommandCall) -> None:
    id, reason = call.args.word("the ID"), call.text("the reason")
    _confirm(call, call.node.cancel(id, reason))


@COMMANDS.add(
    "escalate ID REASON", "Put a decision to the human", example='escalate reindex "we cannot agree on the time"'
)
def escalate(call: CommandCall) -> None:
    id, reason = call.args.word("the ID"), call.text("the reason")
    _confirm(call, call.node.escalate(id, reason))


@COMMANDS.add("list [--all]", "List the decisions that are not done, rejected or cancelled", example="list --all")
def list_decisions(call: CommandCall) -> None:
    call.args.end()
    everything = call.args.flag("--all")
    nothing = "no decisions" if everything else "no open decisions"
    call.answer_rows(call.node.decisions(all=everything), lambda each: render.decision_row(each, time.time()), nothing)


@COMMANDS.add("asks", "List what waits for the human", example="asks")
def asks(call: CommandCall) -> None:
    call.args.end()

    def text(found: list[Ask]) -> str:
        forms = call.node.forms()
        lines = ["\n\n".join(map(render.ask, found))] if found else []
        lines += [f"open forms: {len(forms)}; see `twinrail forms`"] if forms else []
        return "\n".join(lines) or "nothing waits for the human"

    call.answer(call.node.asks(), text)


@COMMANDS.add(
    "approve ID REASON [--key FILE] [--position HASH] [--hours N] [--for HOURS]",
    "Allow a held command, decision or task",
    "Only the human approves. `asks` gives the ID.\n"
    f"{KEY_HELP}\n{_POSITION_HELP}\nA signed approval has to be used within 24 hours, or --hours.\n"
    "--for lets a command that the guard holds run again and again for so long. `cancel` takes that back.",
    example='approve 1a2b3c4d "the branch is mine alone"',
)
def approve(call: CommandCall) -> None:
    args = call.args
    id, for_hours = args.word("the ID"), args.number("--for")
    proof = call.text("the reason", required=for_hours is None) or "for some hours"
    key, position, hours = args.value("--key"), args.value("--position"), args.number("--hours")
    if hours is not None and key is None:
        raise args.error("--hours goes with --key, since only a signed approval expires")
    if hours is not None and for_hours is not None:
        raise args.error("--hours is for one use and --for for many; give one of them")
    expires_s = APPROVAL_S if hours is None else 3600 * hours
    for_s = None if for_hours is None else 3600 * for_hours
    lasts = f"good for {minutes(expires_s)}" if for_s is None else f"for ANY NUMBER OF RUNS in {minutes(for_s)}"
    show = _preview(key, f"an approval, {lasts},")
    decision = call.node.approve(
        id, proof, position=position, expires_s=expires_s, for_s=for_s, key=key, prompt=terminal.can_prompt(), show=show
    )
    _confirm(call, decision)


@COMMANDS.add(
    "deny ID REASON [--key FILE] [--position HASH]",
    "Refuse a held command, decision or task",
    f"{KEY_HELP}\n{_POSITION_HELP}",
    example='deny 1a2b3c4d "others work on that branch"',
)
def deny(call: CommandCall) -> None:
    id, reason = call.args.word("the ID"), call.text("the reason")
    key, position = call.args.value("--key"), call.args.value("--position")
    show = _preview(key, "a denial")
    _confirm(call, call.node.deny(id, reason, position=position, key=key, prompt=terminal.can_prompt(), show=show))


@COMMANDS.add(
    "settle ID MACHINE|HASH [REASON] [--key FILE]",
    "End a conflict between two commits by naming the one that stands",
    KEY_HELP,
    example='settle reindex HUB "its index is the one in use"',
)
def settle(call: CommandCall) -> None:
    id, stands = call.args.word("the ID"), call.args.word("the machine whose commit stands")
    reason, key = call.text("the reason", required=False) or "settled by the human", call.args.value("--key")
    show = _preview(key, f"a settlement, for {one_line(stands, 64)},")
    _confirm(call, call.node.settle(id, stands, reason, key=key, prompt=terminal.can_prompt(), show=show))


def _preview(key: str | None, what: str) -> Callable[[Decision], None] | None:
    """Shows the human what their key is about to sign."""

    def show(decision: Decision) -> None:
        lines = [f"signing {what} of #{short(decision.id)}, tier {decision.tier}, owner {one_line(decision.owner)}"]
        lines += render.rivals(decision) if decision.status == "conflict" else render.position(decision)
        terminal.tell("\n".join([*lines, *(f"risk: {one_line(risk)}" for risk in decision.risks)]))

    return None if key is None else show


def _confirm(call: CommandCall, decision: Decision | Task, lead: str = "", *, tripped: bool = False) -> None:
    if not isinstance(decision, Decision):
        call.confirm(decision, render.task)
        return
    lines = [lead] if lead else []
    if tripped and decision.risks:
        lines.append(f"TIER-TRIPWIRE raised this to tier 2 ({one_line(', '.join(decision.risks))})")
    lines.append(render.decision(decision, render.next_command(decision, call.program)))
    call.confirm(decision, "\n".join(lines))
