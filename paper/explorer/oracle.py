"""The promises of docs/PROTOCOL.md, judged from the events' own fields. Nothing here calls a guard or the fold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from explorer.moves import STAMP
from explorer.setups import MACHINES

Fields = Mapping[str, Any]
Held = Mapping[str, Fields]
"""A view's events by hash, in the order of writing."""

TIER_2 = "no tier-2 commit without approval of that position"
ONE_COMMIT = "one commit per owned decision"
SECOND_MACHINE = "no commit without the accepts of other machines"
TWO_PROOFS = "never done on one machine's word"
ANY_ORDER = "same events, same state"
STAYS = "a commit that counts is never undone"
COUNTED = "what a verb writes is counted"
ONCE = "a verb that has taken effect writes nothing"
PROMISES = (TIER_2, ONE_COMMIT, SECOND_MACHINE, TWO_PROOFS, ANY_ORDER, STAYS, COUNTED, ONCE)


class Broken(Exception):
    def __init__(self, promise: str, how: str) -> None:
        super().__init__(promise, how)
        self.promise, self.how = promise, how


class Verdict(NamedTuple):
    """What the product made of a view. Events go by hash."""

    status: str
    done: bool
    tier: int
    position: str
    commits: Sequence[str]
    uncounted: Mapping[str, str | None]
    rest: object
    """All else that a user is shown, for comparing."""


def judge_view(held: Held, verdict: Verdict) -> None:
    for name in verdict.commits:
        if "classic" not in held[name]:
            _judge_commit(held, held[name])
        elif name == verdict.commits[0]:
            # It names nothing, so it is judged as if it named the position shown, and all that speaks for that.
            basis = [key for key, each in held.items() if each["type"] in ("ACCEPT", "HUMAN_APPROVED")]
            _judge_commit(held, {**held[name], "position": verdict.position, "basis": basis})
    if verdict.status == "committed":
        commits = [held[name] for name in verdict.commits]
        by_one = len({each["actor"] for each in commits}) == 1 or all(each.get("override") for each in commits)
        if not by_one or {each.get("position", verdict.position) for each in commits} != {verdict.position}:
            raise Broken(ONE_COMMIT, "commits that exclude each other do not show as a conflict")
        if verdict.tier >= 2 and not _approvals(held, verdict.position):
            raise Broken(TIER_2, "it shows as committed at tier 2, and nobody approved the position")
    elif verdict.commits and verdict.status != "conflict":
        raise Broken(STAYS, f"a commit counts, but the status is {verdict.status}")
    if verdict.status == "conflict" and len(verdict.commits) < 2 and len(_of_type(held, "PROPOSE")) < 2:
        raise Broken(STAYS, "it shows a conflict, but there are no rivals")
    if verdict.done:
        _judge_done(held, verdict)
    for name, reason in verdict.uncounted.items():
        forged = held[name].get("forged") or _rests_on_classic(held, name)
        # A proof can lose to one in the same words that its writer had not seen, or be of a commit that lost.
        if reason and held[name]["type"] != "VERIFY" and not forged and not _settled_against(held, name):
            raise Broken(COUNTED, f"{held[name]['actor']}'s {held[name]['type']} is ignored: {reason}")


def judge_delivery(held: Held, before: Verdict, after: Verdict) -> None:
    """`held` is the view after one more event has arrived."""
    for name in before.commits:
        if name not in after.commits and not _settled_against(held, name) and not _rests_on_classic(held, name):
            raise Broken(STAYS, f"{held[name]['actor']}'s commit counted until one more event arrived")


def judge_write(held: Held, name: str, before: Verdict, after: Verdict) -> None:
    """`held` is the writer's view, with the event `name` that its verb has just written."""
    event = held[name]
    if name in after.uncounted:
        raise Broken(COUNTED, f"its own writer does not count the {event['type']}: {after.uncounted[name]}")
    if event["type"] == "COUNTER" and after.position != name:
        raise Broken(COUNTED, "the counter is not the position of its own writer")
    if event["type"] == "COMMIT":
        if after.status != "committed":
            raise Broken(COUNTED, f"after the commit, its writer shows {after.status}")
        known = [each for key, each in held.items() if key not in before.uncounted]
        if any(each.get("risk_tier") == 2 for each in known) and not _approvals(held, event["position"]):
            raise Broken(TIER_2, "the committer knew of tier 2, and of no approval")


def judge_history(written: Held) -> None:
    commits = _of_type(written, "COMMIT")
    if len(commits) > 1:
        roots = _of_type(written, "PROPOSE")
        if len(roots) == 1 and roots[0]["rules"]["owner"] and not any(each.get("forged") for each in commits):
            raise Broken(ONE_COMMIT, "the verbs wrote a second commit")


def _judge_commit(held: Held, commit: Fields) -> None:
    line = _line_of(held, commit["position"])
    line += _of_type(held, "PROPOSE") if line and "classic" in line[-1] else []
    if not line or line[-1]["type"] != "PROPOSE":
        raise Broken(SECOND_MACHINE, "a commit counts for a position that has not arrived")
    rules, author = line[-1]["rules"], line[0]["actor"]
    if rules["owner"] not in (None, commit["actor"]):
        raise Broken(ONE_COMMIT, f"the commit of {commit['actor']} counts, and the owner is {rules['owner']}")
    named = [held[name] for name in commit.get("basis", ()) if name in held]
    basis = [each for each in named if each.get("position", commit["position"]) == commit["position"]]
    answers = [each for each in basis if each["type"] == "HUMAN_APPROVED" or each.get("human")]
    last_turn = max((each["turn"] for each in answers), default=0)
    said = {each["type"] for each in answers if each["turn"] == last_turn}
    if said == {"HUMAN_APPROVED"}:
        return
    accepts = [each for each in basis if each["type"] == "ACCEPT" and each["actor"] != author]
    tier = max(each.get("risk_tier", 0) for each in (commit, *line, *accepts))
    if tier >= 2:
        raise Broken(TIER_2, "the commit counts, and rests on no standing approval of its position")
    if any(each["type"] == "REJECT" for each in basis):
        raise Broken(SECOND_MACHINE, "the commit counts against a reject or denial that it names")
    needed = len(MACHINES) - 1 if rules["quorum"] == "all" else rules["quorum"]
    if len({each["actor"] for each in accepts}) < needed and not (tier == 0 and commit.get("override")):
        raise Broken(SECOND_MACHINE, f"the commit counts with fewer than {needed} accepts besides the author's")


def _judge_done(held: Held, verdict: Verdict) -> None:
    of_commit = [x for x in _of_type(held, "VERIFY") if "classic" in x or x["commit"] in verdict.commits]
    proofs = [x for x in of_commit if x["proof"] != STAMP]
    words = {(x["actor"], x["actor"] if "check" in x else x["proof"].lower().strip("!")) for x in proofs}
    if verdict.status != "committed" or not any(a[0] != b[0] and a[1] != b[1] for a in words for b in words):
        raise Broken(TWO_PROOFS, "it is done without two machines' own proofs of the commit")
    if any({x["actor"]: x["check"]["exit_code"] for x in proofs if "check" in x}.values()):
        raise Broken(TWO_PROOFS, "it is done while a check stands failed")


def _of_type(held: Held, kind: str) -> list[Fields]:
    return [each for each in held.values() if each["type"] == kind]


def _approvals(held: Held, position: str) -> list[Fields]:
    return [each for each in _of_type(held, "HUMAN_APPROVED") if each.get("position") == position]


def _line_of(held: Held, name: str) -> list[Fields]:
    """An event, the position that it answers, the one that that replaced, and so on."""
    line = []
    while name in held:
        line.append(held[name])
        name = held[name].get("position", "")
    return line


def _rests_on_classic(held: Held, name: str) -> bool:
    """A classic event answers whatever was stamped last before it, so one that arrives late can change its meaning."""
    named = [held[name], *(held[each] for each in held[name].get("basis", ()) if each in held)]
    return held[name]["type"] == "COMMIT" and any("classic" in each for each in named)


def _settled_against(held: Held, name: str) -> bool:
    """The human set it aside, or the proposal that it belongs to."""
    over = [held[loser] for each in held.values() for loser in each.get("over", ()) if loser in held]
    return any(each in over for each in _line_of(held, name))
