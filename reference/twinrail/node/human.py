"""The verbs that are the human's alone."""

from __future__ import annotations

from twinrail.node.decisions import act, clean
from twinrail.node.site import Verbs
from twinrail.protocol import decision_drafts as drafts
from twinrail.protocol.errors import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.results.decisions import Decision


class HumanVerbs(Verbs):
    def approve(self, id: str, proof: str, *, position: str | None = None) -> Decision:
        """Release the current position, and no later one."""
        proof = self._as_human(proof, "the approval")
        return act(self._site, id, lambda state, write: write(drafts.human_answer(state, True, proof)), position)

    def deny(self, id: str, reason: str, *, position: str | None = None) -> Decision:
        reason = self._as_human(reason, "the reason")
        return act(self._site, id, lambda state, write: write(drafts.human_answer(state, False, reason)), position)

    def settle(self, id: str, stands: str, reason: str = "settled by the human") -> Decision:
        """End a conflict by naming the commit or proposal that stands: its machine, event id or hash."""
        reason = self._as_human(reason, "the reason")
        return act(self._site, id, lambda state, write: write(drafts.settle(state, stands, reason)))

    def _as_human(self, text: str, what: str) -> str:
        if self._site.agent:
            raise Refused(
                "not-human", f"{self._site.agent} is an agent; ask the human to run this in their own terminal"
            )
        return clean(self._site, text, what)
