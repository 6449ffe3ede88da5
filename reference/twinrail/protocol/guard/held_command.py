"""A held command as the ledger has it, and as the human is shown it: whole, or with a plain word that it is not."""

from __future__ import annotations

import re
from unicodedata import bidirectional, category

from twinrail.protocol.event_types import Propose
from twinrail.protocol.names import inbox
from twinrail.protocol.record import Record
from twinrail.protocol.text import one_line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

QUESTION_CHARS = 700
"""With the reasons and the ways to answer, this fills a post in the strictest chat."""
_NAMED = {"\n": "newline", "\t": "tab", "\r": "return"}


class HeldCommand(Record, frozen=False):
    """Its texts are as they were typed, less any secret. Show them through `spelled`."""

    command: str
    folder: str
    branch: str
    machine: str
    agent: str
    risks: Sequence[str]

    @classmethod
    def of(cls, question: Propose) -> HeldCommand:
        command, folder, branch, agent = (
            str(question.command.get(name, "")) for name in ("line", "folder", "branch", "agent")
        )
        return cls(command, folder, branch, question.actor, agent, question.risks)

    def _whole(self) -> str:
        branch = f" on branch «{spelled(self.branch)}»" if self.branch else ""
        return f"{self._asker()} asks to run «{spelled(self.command)}» in «{spelled(self.folder)}»{branch}"

    def _asker(self) -> str:
        return one_line(inbox(self.machine, self.agent))

    def fits(self, limit_chars: int = QUESTION_CHARS) -> bool:
        """A chat may have to escape any mark, so each counts threefold."""
        whole = self._whole()
        return len(whole) + 2 * len(re.findall(r"[^\w .,:='\"-]", whole, re.ASCII)) <= limit_chars

    def question(self, limit_chars: int = QUESTION_CHARS) -> str:
        """On one line."""
        if self.fits(limit_chars):
            return self._whole()
        lead = f"{self._asker()} asks to run a command of {len(self.command)} characters, NOT SHOWN WHOLE here"
        start = spelled(self.command[:limit_chars])[: limit_chars // 4]
        return f"{lead} (see `twinrail asks`). It starts «{start}…"


def spelled(text: str) -> str:
    """`text` on one line, with all but visible ASCII and single spaces named between ‹ and ›.

    Those marks are not ASCII themselves, so no text can pass for a name, for another text, or for its own end.
    """
    return re.sub(r" {2,}|[^ -~]", lambda found: f"‹{_name(found[0])}›", text)


def _name(chars: str) -> str:
    if len(chars) > 1:
        return f"{len(chars)} spaces"
    is_letter = category(chars)[0] == "L" and bidirectional(chars) == "L"
    return _NAMED.get(chars) or f"{chars + ' ' if is_letter else ''}U+{ord(chars):04X}"
