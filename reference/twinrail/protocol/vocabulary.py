"""The closed sets of words in results, so that a type checker catches `decision.status == "done"`.

It loads `typing`, so import it under `TYPE_CHECKING` alone. Words that other machines or later checks can add to, such
as an event's type or a problem's kind, are no closed set and stay `str`.
"""

from typing import Literal

DecisionStatus = Literal[
    "proposed", "countered", "agreed", "rejected", "escalated", "committed", "conflict", "cancelled"
]
DecisionStep = Literal["respond", "commit", "verify"]
Grade = Literal["check", "evidence", "claim"]
AnswerWay = Literal["signed", "phone", "button", "unsigned"]
ClearanceStatus = Literal["harmless", "released", "denied", "waiting"]

TaskStatus = Literal["waiting", "sent", "acked", "in-review", "done", "failed", "unavailable", "cancelled", "blocked"]
TaskStep = Literal["ack", "result", "review"]
WorkerRole = Literal["launcher", "worker", "reviewer"]

Delivery = Literal["sent", "read"]
ReceiptStatus = Literal[Delivery, "acked", "done", "failed", "declined", "moved", "late"]
SpokenKind = Literal["message", "human", "handoff", "notice"]
Answered = Literal["agreed", "approved", "denied", "rejected", "countered", "cancelled", "failed"]
DutyKind = Literal[DecisionStep, "lost", "review", "returned", Answered]
MessageKind = Literal[SpokenKind, "task", "result", "answer", "stop", "resume", DutyKind]

AgentState = Literal["idle", "busy", "quiet", "live"]
FormStatus = Literal["open", "answered", "refused", "withdrawn"]
FieldType = Literal["radio", "checkbox", "text", "textarea"]

GateStatus = Literal["unsigned", "signed", "closed"]
MachineKeyStatus = Literal[
    "signing", "unsigned", "revoked", "listed", "contested", "untrusted", "stranger", "retired", "invited"
]
HumanKeyStatus = Literal["active", "rival"]

RailState = Literal["ok", "down", "off"]
Scheduler = Literal["cron", "systemd", "launchd", "schtasks"]
Upkeep = Literal["unclaim", "post", "withdraw", "decline"]
ActionName = Literal[
    "accept",
    "commit",
    "escalate",
    "approve",
    "deny",
    "remind",
    "alert",
    "move",
    "release",
    "start",
    "block",
    "follow",
    Upkeep,
]

Step = Literal[DecisionStep, TaskStep]
SaidKind = Literal[SpokenKind, "task", "form", "stop", "note", "decision", "result"]
SaidStatus = Literal[Delivery, TaskStatus, FormStatus, DecisionStatus, "stopped", "lifted", ""]
HeadlineKind = Literal["decision", "task", "form"]
HeadlineStatus = Literal[DecisionStatus, TaskStatus, FormStatus]
