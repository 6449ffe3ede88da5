"""Telling a proof from a rubber stamp.

The reader applies these word lists to stored events, so they are part of the format: a change would void old proofs.
"""

from __future__ import annotations

from collections.abc import Mapping
from unicodedata import category, normalize

from twinrail.protocol.record import Record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Final

    from twinrail.protocol.vocabulary import Grade

CHECK: Final = "check"
EVIDENCE: Final = "evidence"
CLAIM: Final = "claim"

_STOCK = (
    "ok okay k kk yes yep yeah y sure done good great fine nice perfect lgtm sgtm wfm ack acked agreed agree approved "
    "approve verified verify confirmed confirm checked check tested test tests works worked working work pass passed "
    "passes passing success successful successfully succeeded complete completed finished correct right true valid "
    "ready green applied fixed ship trust believe looks look looked seems seem sounds should all everything it its "
    "this that is was are has have been be i we ve s me my to for on as and the a an now here too also just very "
    "really well no none nothing n na problem problems issues expected same ditto above end side machine mine thanks "
    "proof evidence todo tbd x"
)
_STOCK_WORDS = frozenset(_STOCK.split())
_NO_REASON = (
    "because since reason reasons skip skipped ignore ignored never mind nevermind whatever override force forced "
    "retry retried rerun again clear cleared not needed anyway please failure failed fails"
)
_NO_REASON_WORDS = frozenset(_NO_REASON.split())
_NO_MARKS = bytes(code if bytes([code]).isalnum() else ord(" ") for code in range(128)).lower().ljust(256)


class Check(Record, frozen=False):
    """A command that a machine ran to verify a decision. It is a record: nothing ever runs it again."""

    command: list[str]
    exit_code: int
    sha256: str
    """Of everything that the command printed."""
    tail: str

    @classmethod
    def of(cls, stored: Mapping[str, object]) -> Check | None:
        """From an event's `check`, whatever that holds."""
        words, exit_code = stored.get("command"), stored.get("exit_code")
        if type(exit_code) is not int:
            return None
        command = list(map(str, words)) if isinstance(words, list) else []
        return cls(command, exit_code, str(stored.get("sha256", "")), str(stored.get("tail", "")))


def words_of(proof: str) -> list[str]:
    """The words of a proof, without case, punctuation, symbols or invisible characters."""
    if proof.isascii() and proof.isprintable():
        return proof.encode().translate(_NO_MARKS).decode().split()
    visible = (char for char in normalize("NFKC", proof).casefold() if category(char) != "Cf")
    return "".join(char if char.isalnum() else " " for char in visible).split()


def is_stock(words: list[str]) -> bool:
    """Whether the words say only "it is fine", however they are put together."""
    return _STOCK_WORDS.issuperset(words) or words == ["1"]


def is_reason(text: str) -> bool:
    """Whether it says more of a failed check than "never mind"."""
    return not is_stock([word for word in words_of(text) if word not in _NO_REASON_WORDS])


def grade(proof: str) -> Grade:
    """`evidence` when the proof holds something that another person could look up: a figure, path, link or output."""
    if any(char.isdigit() for char in proof) or any(mark in proof for mark in ("`", "=", "->", "$ ")):
        return EVIDENCE
    for word in proof.split():
        word = word.strip(".,;:!?()\"'")
        stem, _, extension = word.rpartition(".")
        if word.startswith(("/", "~/")) or word.count("/") + word.count("\\") > 1 or (len(stem) > 1 and extension):
            return EVIDENCE
    return CLAIM
