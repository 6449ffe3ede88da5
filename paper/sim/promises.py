"""What the simulator holds the product to."""

from __future__ import annotations

# After every step.
APPROVAL = "no tier-2 commit without the human's approval of that position"
AGREEMENT = "no agreement or commit without a quorum of other machines"
ONE_COMMIT = "one commit for an owned decision"
SECOND_WORD = "nothing is done on one machine's word"
ONE_HOLDER = "one holder for each epoch of a task"
ONE_CLAIM = "no machine shows two holders of one path"
DURABLE = "no acknowledged event is lost while a copy survives"
SHOWN_ONCE = "no mail is shown twice"
ONE_WRITER = "one writer for each file"
NO_ERROR = "no verb fails with anything but a refusal"

# After healing.
SAME_STATE = "all machines agree"
DELIVERED = "all mail is shown"
ENDS = "everything ends or reaches the human"
ASKED_ONCE = "the human hears of each cause once"


class Violation(Exception):
    def __init__(self, promise: str, evidence: str) -> None:
        super().__init__(f"{promise}: {evidence}")
        self.promise, self.evidence = promise, evidence


def require(holds: object, promise: str, evidence: str) -> None:
    if not holds:
        raise Violation(promise, evidence)
