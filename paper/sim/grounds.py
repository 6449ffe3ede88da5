"""What some events amount to, worked out here and not by the product."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import Any

from sim import promises as p
from sim.history import Fact, History
from sim.promises import Violation, require
from sim.register import body
from twinrail.protocol.keys.statements import id_of


def justified(history: History, position: Fact, held: Iterable[Fact], commit: Fact | None, says: str) -> None:
    chain = list(_chain(history, position))
    rules, tier = chain[-1].fields["rules"], max(fact.fields.get("risk_tier", 0) for fact in chain)
    answers = [fact for fact in held if fact.fields.get("position") == position.hash]
    retired = {x.fields["machine"] for x in history.of_type("RETIRED", position.topic) if not x.fields.get("heir")}
    if commit:
        # The machine on which the human approves takes the place of a retired owner.
        heirs = [fact.actor for fact in answers if fact.type == "HUMAN_APPROVED" and rules["owner"] in retired]
        owns = rules["owner"] in (None, commit.actor) or commit.actor in heirs
        require(owns, p.ONE_COMMIT, f"{says}, though {rules['owner']} owns it")
    if any(fact.type == "HUMAN_APPROVED" for fact in answers):
        return
    require(tier < 2, p.APPROVAL, f"{says}, at tier 2")
    if commit and commit.fields.get("override"):
        require(tier == 0 and commit.actor in rules["arbiter_order"], p.AGREEMENT, f"{says}, an override")
        return
    accepters = {fact.actor for fact in answers if fact.type == "ACCEPT"} - {position.actor}
    quorum, voters = rules["quorum"], set(rules["voters"])
    if isinstance(quorum, int):
        enough = len(accepters) >= quorum
    else:
        enough = any(_carries(quorum, voters - gone, position.actor, accepters) for gone in _subsets(retired))
    require(enough, p.AGREEMENT, f"{says}, with the accepts of {sorted(accepters)} and a quorum of {quorum}")


def _carries(quorum: str, voters: set[str], author: str, accepters: set[str]) -> bool:
    ayes = len(voters & {author, *accepters})
    return bool(voters & accepters) and (ayes == len(voters) if quorum == "all" else 2 * ayes > len(voters))


def _subsets(names: set[str]) -> Iterator[set[str]]:
    """A machine may have heard of any of the retirements."""
    return (set(some) for size in range(len(names) + 1) for some in combinations(sorted(names), size))


def _chain(history: History, position: Fact) -> Iterator[Fact]:
    """A position and those that it replaced, back to the PROPOSE."""
    yield position
    while position.type == "COUNTER":
        position = history.by_hash[position.fields["position"]]
        yield position


def committed(known: History, name: str) -> Iterator[Fact]:
    """The positions that have a commit with good grounds."""
    for commit in known.of_type("COMMIT", name):
        try:
            position = known.by_hash[commit.fields["position"]]
            justified(known, position, known.by_topic[name], commit, "")
        except (KeyError, Violation):
            continue
        yield position


def is_firm(known: History, fact: Fact) -> bool:
    """No statement here has put its writer out of the fleet without sight of it, or the human has signed it.

    Anything else need not count, so it cannot forbid a step. That it must not count is checked in `counting`.
    """
    statements = [each for each in known.of_type("KEY", "~keys") if not each.forged]
    unaware = [body(each) for each in statements if fact.line not in each.knew]
    if _is_let_in([body(each) for each in statements], fact.actor):
        unaware = [each for each in unaware if each["kind"] != "admit"]
    return "warrant" in fact.fields or not any(_puts_out(each, fact.actor) for each in unaware)


def firm(known: History) -> History:
    return known.among({line for line, fact in known.by_line.items() if is_firm(known, fact)})


def _is_let_in(statements: list[dict[str, Any]], machine: str) -> bool:
    """Its admission and its key are here, and no removed or rival human puts that admission in doubt."""
    kinds = [each["kind"] for each in statements]
    keys = {id_of(each) for each in statements if each["kind"] == "machine"}
    admitted = any(each["kind"] == "admit" and each["members"].get(machine) in keys for each in statements)
    return admitted and kinds.count("first-human") == 1 and "remove-human" not in kinds


def _puts_out(statement: dict[str, Any], machine: str) -> bool:
    if statement["kind"] == "admit":
        return not statement["parent"] and machine not in statement["members"]
    return bool(statement["kind"] == "revoke" and statement["machine"] == machine)


def is_approved(known: History, position: Fact) -> bool:
    """The human's last word on it is yes. Of two that crossed, the denial stands."""
    answers = [
        fact
        for fact in known.by_topic[position.topic]
        if fact.fields.get("position") == position.hash
        and (fact.type == "HUMAN_APPROVED" or (fact.fields.get("human") and is_firm(known, fact)))
    ]
    last = max(answers, key=lambda fact: (fact.fields.get("turn", 0), fact.type == "REJECT"), default=None)
    return last is not None and last.type == "HUMAN_APPROVED"


def is_withdrawn(known: History, name: str) -> bool:
    """By the proposer's machine, or by the human, who is no agent."""
    proposers = [fact.actor for fact in known.of_type("PROPOSE", name)]
    withdrawals = (fact for fact in known.of_type("REJECT", name) if fact.fields.get("withdrawn"))
    return any(fact.actor in proposers or not fact.fields.get("agent") for fact in withdrawals)


def task_of(known: History, name: str) -> Fact:
    """Two retries that crossed have one id, and the earlier stands."""
    return min(known.of_type("TASK", name), key=lambda fact: (fact.fields["seq"], fact.actor))


def is_cancelled(known: History, name: str) -> bool:
    """By its sender, or by the human."""
    if not known.of_type("TASK", name):
        return False
    task = task_of(known, name)
    senders = (task.writer, task.fields.get("first_sender"))
    return any(fact.writer in senders or not fact.fields.get("agent") for fact in known.of_type("CANCEL", name))


def must_be_cancelled(known: History, name: str) -> bool:
    return is_cancelled(known, name) and is_cancelled(firm(known), name)


def must_be_withdrawn(known: History, name: str) -> bool:
    return is_withdrawn(known, name) and is_withdrawn(firm(known), name)


def is_done(known: History, name: str) -> bool:
    """A candidate has given evidence. If it is to be reviewed, another machine has passed that very result."""
    task = task_of(known, name)
    return any(
        result.actor in task.fields["candidates"]
        and says_something(result)
        and not (result.fields.get("failed") or result.fields.get("late"))
        and (not task.fields.get("review") or _has_passed(known, task, result))
        for result in known.of_type("RESULT", name)
    )


def _has_passed(known: History, task: Fact, result: Fact) -> bool:
    """Of two reviews that crossed, one that failed stands."""
    reviews = [
        fact
        for fact in known.of_type("REVIEW", task.topic)
        if (fact.fields.get("of"), fact.fields.get("round")) == (result.hash, result.fields.get("round"))
        and fact.actor != result.actor
        and (task.fields["review"] == "any" or fact.actor in task.fields["reviewers"])
    ]
    own_words = any(says_something(x) and gist(x.fields["text"]) != gist(result.fields["evidence"]) for x in reviews)
    return own_words and not any(fact.fields.get("failed") and is_firm(known, fact) for fact in reviews)


def is_met(known: History, need: str) -> bool:
    """A decision is committed. A task is done, or the one that took its place is."""
    if any(committed(known, need)):
        return True
    if known.of_type("TASK", need) and is_done(known, need) and not must_be_cancelled(known, need):
        return True
    return any(is_met(known, name) for name in known.successors.get(need, ()))


def says_something(fact: Fact) -> bool:
    """Every real proof in a run has a number in it, and no rubber stamp has."""
    words = fact.fields.get({"VERIFY": "proof", "RESULT": "evidence", "REVIEW": "text"}[fact.type], "")
    return any(char.isdigit() for char in words)


def gist(proof: str) -> str:
    return re.sub(r"\W", "", proof.lower())
