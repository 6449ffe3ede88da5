"""`Node`, with all its verbs."""

from __future__ import annotations

from twinrail.node.agents import AgentVerbs
from twinrail.node.base import NodeBase
from twinrail.node.browsing import BrowsingVerbs
from twinrail.node.decisions import DecisionVerbs
from twinrail.node.human import HumanVerbs
from twinrail.node.keys import KeyVerbs
from twinrail.node.mail import MailVerbs
from twinrail.node.operations import OperationVerbs
from twinrail.node.overview import OverviewVerbs
from twinrail.node.retention import RetentionVerbs
from twinrail.node.setup import SetupVerbs
from twinrail.node.tasks import TaskVerbs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.results.mail import Sent


class Node(
    BrowsingVerbs,
    DecisionVerbs,
    HumanVerbs,
    MailVerbs,
    TaskVerbs,
    OverviewVerbs,
    SetupVerbs,
    OperationVerbs,
    RetentionVerbs,
    KeyVerbs,
    AgentVerbs,
    NodeBase,
):
    """One machine, or one agent on it. Threads and processes may share its name and its state."""

    def __enter__(self) -> Node:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def bus_send(target: str, text: str, *, force: bool = False) -> Sent:
    """`Node.send` on the environment's node."""
    with Node() as node:
        return node.send(target, text, force=force)
