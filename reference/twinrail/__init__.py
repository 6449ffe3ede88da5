"""Messages, tasks and verified decisions for coding agents on several machines.

The names in `__all__` are the whole public library; docs/LIBRARY.md describes them. Every submodule is internal.
"""

from twinrail.fleet.settings import Settings
from twinrail.node import Node, bus_send
from twinrail.node.results.decisions import Decision, Verification
from twinrail.node.results.history import Entry
from twinrail.node.results.mail import Message, MessageStatus, Receipt, Sent
from twinrail.node.results.operations import Action, RailStatus, Tick
from twinrail.node.results.overview import Peer, Pending
from twinrail.node.results.tasks import Result, Task
from twinrail.protocol.errors import BadInput, NotFound, Refused, StorageError, TwinrailError, Undelivered
from twinrail.protocol.problem import Problem
from twinrail.protocol.proofs import Check
from twinrail.rails.rail import Haul, Parcel, Rail, RailDown, Talk, Throttled
from twinrail.system.files import Files

__version__ = "0.1.0"

__all__ = [
    "Action",
    "BadInput",
    "Check",
    "Decision",
    "Entry",
    "Files",
    "Haul",
    "Message",
    "MessageStatus",
    "Node",
    "NotFound",
    "Parcel",
    "Peer",
    "Pending",
    "Problem",
    "Rail",
    "RailDown",
    "RailStatus",
    "Receipt",
    "Refused",
    "Result",
    "Sent",
    "Settings",
    "StorageError",
    "Talk",
    "Task",
    "Throttled",
    "Tick",
    "TwinrailError",
    "Undelivered",
    "Verification",
    "bus_send",
]
