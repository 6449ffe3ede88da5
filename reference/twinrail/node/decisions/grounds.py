"""What a machine asks itself before it acts on a decision: for a commit, a held task and a held command alike."""

from __future__ import annotations

from twinrail.node.transaction import Transaction
from twinrail.protocol.decisions import drafts, guards
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import enforce


def time_of_use(tx: Transaction, state: DecisionState) -> float:
    """The time by which an approval counts as expired or not."""
    return drafts.time_of_commit(state.position, tx.machine, tx.fleet.now_s, tx.fleet.shown_s)


def require_grounds(tx: Transaction, state: DecisionState) -> None:
    """Raises `Refused` if this machine lacks something that could void the decision."""
    enforce(guards.check_grounds(state, tx.missing, has_keys=bool(tx.ledgers.keyring)))
