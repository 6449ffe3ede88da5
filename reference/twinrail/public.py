"""The whole public library, which docs/LIBRARY.md describes. Import these names from `twinrail` itself."""

from twinrail.fleet.settings import Settings
from twinrail.node.node import Node, bus_send
from twinrail.node.results.browsing import Ignored, Listing, Outlook
from twinrail.node.results.decisions import Decision, HumanAnswer, Verification
from twinrail.node.results.history import Entry
from twinrail.node.results.keys import Ask, Audit, Finding, HumanKey, Keys, MachineKey
from twinrail.node.results.mail import Message, MessageStatus, Page, Peek, Receipt, Sent, Stop
from twinrail.node.results.operations import Action, RailStatus, Report, Schedule, Syncthing, Tick
from twinrail.node.results.overview import Peer, Pending
from twinrail.node.results.retention import Archive, Skipped
from twinrail.node.results.rooms import (
    Agent,
    Channel,
    Claim,
    Conversation,
    Floor,
    Form,
    Handoff,
    Launcher,
    Note,
    Said,
    Transcript,
)
from twinrail.node.results.tasks import Result, Task
from twinrail.protocol.errors import BadInput, NotFound, Refused, StorageError, TwinrailError, Undelivered
from twinrail.protocol.problem import Problem
from twinrail.protocol.proofs import Check
from twinrail.protocol.rooms.forms import Field
from twinrail.rails.rail import Haul, Parcel, Rail, RailDown, Talk, Throttled
from twinrail.system.files import Files

__all__ = [
    "Action",
    "Agent",
    "Archive",
    "Ask",
    "Audit",
    "BadInput",
    "Channel",
    "Check",
    "Claim",
    "Conversation",
    "Decision",
    "Entry",
    "Field",
    "Files",
    "Finding",
    "Floor",
    "Form",
    "Handoff",
    "Haul",
    "HumanAnswer",
    "HumanKey",
    "Ignored",
    "Keys",
    "Launcher",
    "Listing",
    "MachineKey",
    "Message",
    "MessageStatus",
    "Node",
    "NotFound",
    "Note",
    "Outlook",
    "Page",
    "Parcel",
    "Peek",
    "Peer",
    "Pending",
    "Problem",
    "Rail",
    "RailDown",
    "RailStatus",
    "Receipt",
    "Refused",
    "Report",
    "Result",
    "Said",
    "Schedule",
    "Sent",
    "Settings",
    "Skipped",
    "Stop",
    "StorageError",
    "Syncthing",
    "Talk",
    "Task",
    "Throttled",
    "Tick",
    "Transcript",
    "TwinrailError",
    "Undelivered",
    "Verification",
    "bus_send",
]
