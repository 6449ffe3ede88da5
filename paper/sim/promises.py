"""What the simulator holds the product to."""

from __future__ import annotations

# After every step.
APPROVAL = "no tier-2 commit without the human's approval of that position"
AGREEMENT = "no agreement or commit without a quorum of other machines"
ONE_COMMIT = "one commit for an owned decision"
SECOND_WORD = "nothing is done on one machine's word"
ONE_HOLDER = "one holder for each epoch of a task"
REVIEWED = "no reviewed task is done without a second machine's own words"
ORDER = "no task starts before what it needs"
TASK_APPROVAL = "no tier-2 task starts without the human's approval"
COMMAND_APPROVAL = "no command is released without an approval of exactly it"
ONE_RELEASE = "no approval releases a command twice"
CANCELLED = "a task is cancelled by its sender or the human, and then not handed on"
ONE_RETRY = "one retry for each task"
WITHDRAWN = "a withdrawn proposal is not committed by a machine that knew"
SUPERSEDED = "only a committed decision supersedes another"
SIGNED = "only a machine's present key speaks for it"
REVOKED = "nothing more counts from a revoked key"
MEMBERS = "nothing counts from a stranger"
HUMAN_KEY = "only a human's key approves"
TRUE_KEYS = "keys change only on the word of their holder or a human"
RETIRED = "a retired machine is no voter, owner or holder"
ARCHIVED = "the same events give the same state after archiving"
PRUNED = "pruning takes only chat that has been read"
ONE_CLAIM = "no machine shows two holders of one path"
DURABLE = "no acknowledged event is lost while a copy survives"
SHOWN_ONCE = "no mail is shown twice"
ONE_WRITER = "one writer for each file"
NO_ERROR = "no verb fails with anything but a refusal"

# After healing.
SAME_STATE = "all machines agree"
MEMBERS_COUNT = "a change of keys loses nothing of a member's"
DELIVERED = "all mail is shown"
ENDS = "everything ends or reaches the human"
PLANS_MOVE = "no task waits for ever with nobody told"
ASKED_ONCE = "the human hears of each cause once"


class Violation(Exception):
    def __init__(self, promise: str, evidence: str) -> None:
        super().__init__(f"{promise}: {evidence}")
        self.promise, self.evidence = promise, evidence


def require(holds: object, promise: str, evidence: str) -> None:
    if not holds:
        raise Violation(promise, evidence)
