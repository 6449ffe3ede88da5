"""The whole public library, which docs/LIBRARY.md describes. Import these names from `twinrail` itself."""

from twinrail.fleet.settings import Settings
from twinrail.hints import resolve
from twinrail.node.browse.views import (
    Brief,
    Conversation,
    Headline,
    Ignored,
    Listing,
    Outlook,
    Peer,
    Pending,
    Plan,
    Said,
    Transcript,
)
from twinrail.node.decisions.views import Ask, Decision, HumanAnswer, Show, Verification
from twinrail.node.guard.views import Clearance
from twinrail.node.history import Entry
from twinrail.node.keys.views import Audit, Finding, HumanKey, KeyFile, Keys, MachineKey
from twinrail.node.mail.views import Handoff, Message, MessageStatus, Page, Peek, Receipt, Sent, Stop
from twinrail.node.node import Node, bus_send
from twinrail.node.operations.views import Action, Archive, RailStatus, Report, Schedule, Skipped, Syncthing, Tick
from twinrail.node.rooms.views import Agent, Channel, Claim, Floor, Form, Note
from twinrail.node.tasks.views import Input, Launcher, Result, Review, RunningTask, Task
from twinrail.protocol.errors import BadInput, NotFound, Problem, Refused, StorageError, TwinrailError, Undelivered
from twinrail.protocol.guard.held_command import HeldCommand
from twinrail.protocol.projects import Code
from twinrail.protocol.proofs import Check
from twinrail.protocol.rooms.forms import Field
from twinrail.protocol.tasks.drafts import Outcome
from twinrail.rails.rail import Haul, Parcel, Rail, RailDown, Talk, Throttled
from twinrail.system.files import Files

__all__ = [
    "Action",
    "Agent",
    "Archive",
    "Ask",
    "Audit",
    "BadInput",
    "Brief",
    "Channel",
    "Check",
    "Claim",
    "Clearance",
    "Code",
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
    "Headline",
    "HeldCommand",
    "HumanAnswer",
    "HumanKey",
    "Ignored",
    "Input",
    "Keys",
    "Launcher",
    "Listing",
    "MachineKey",
    "Message",
    "MessageStatus",
    "Node",
    "NotFound",
    "Note",
    "Outcome",
    "Outlook",
    "Page",
    "Parcel",
    "Peek",
    "Peer",
    "Pending",
    "Plan",
    "Problem",
    "Rail",
    "RailDown",
    "RailStatus",
    "Receipt",
    "Refused",
    "Report",
    "Result",
    "Review",
    "RunningTask",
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

resolve({**globals(), "KeyFile": KeyFile, "Show": Show})
