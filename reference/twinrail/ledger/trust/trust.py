"""`Trust`: all that keys add to reading and writing. A machine that has never met a key does not import it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

from twinrail.ledger.index.database import Index
from twinrail.ledger.index.intake import Intake
from twinrail.ledger.logs.shards import REVOKED_LIST, BusFolder
from twinrail.ledger.trust import screening
from twinrail.ledger.trust.key_files import KeyFiles
from twinrail.ledger.trust.keybook import KeyBook
from twinrail.protocol.codec import parse_event
from twinrail.protocol.decisions.drafts import APPROVAL_S
from twinrail.protocol.decisions.state import DecisionState
from twinrail.protocol.errors import BadInput, DamagedState, Problem, Refused, StorageError, as_problem, enforce
from twinrail.protocol.event_types import KeyEvent
from twinrail.protocol.events import MAX_LINE_BYTES, Draft, Event
from twinrail.protocol.keys import phone, signatures
from twinrail.protocol.keys.keyring import CONTESTED, LISTED, REVOKED, SIGNING, Keyring, MachineIdentity
from twinrail.protocol.keys.lapses import lapses
from twinrail.protocol.keys.phone import Reply
from twinrail.protocol.keys.signatures import KeygenFailed
from twinrail.protocol.keys.statements import ADMIT, MACHINE, REVOKE, TRUST, Preserved, id_of
from twinrail.system.local_state import DurableFile, State, expect

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    from twinrail.ledger.trust.keygen import Keygen

    class Talk(Protocol):
        """What an account wrote in a chat, as a rail gives it."""

        @property
        def id(self) -> str: ...
        @property
        def account(self) -> str: ...
        @property
        def text(self) -> str: ...
        @property
        def time_s(self) -> float: ...


NEW_KEY = "key-new-"
_MAX_REPLIES_KEPT = 500
_BEFORE_LISTING = "before-listing"


class CannotSign(StorageError):
    """This machine has to sign what it writes, and cannot."""

    code = "cannot-sign"


class Trust:
    def __init__(
        self,
        machine: str,
        state: State,
        folder: BusFolder,
        keygen: Callable[[], Keygen],
        on_written: Callable[[Collection[str]], None],
        warn: Callable[[str], None],
    ) -> None:
        """`keygen` loads what starts a process, so it is called only where there is something to sign or check."""
        self._machine, self._state, self._warn = machine, state, warn
        self.keygen = keygen
        self.book = KeyBook(state, warn)
        self.key_files = KeyFiles(machine, state, folder, self.book, on_written, warn)
        self._replies = replies_file(state)

    @property
    def keyring(self) -> Keyring:
        return self.book.keyring

    # Reading

    def screen(self, intake: Intake, heard_bytes: int) -> None:
        """`heard_bytes` is how far the copy of the others' events reached before this intake."""
        if not self.key_files.lists_another():
            intake.index.set_hint(_BEFORE_LISTING, None)
        elif intake.index.hint(_BEFORE_LISTING) is None:
            intake.index.set_hint(_BEFORE_LISTING, heard_bytes)
        screening.Screening(intake, self.book, self.keygen).run()

    def must_screen_again(self, index: Index) -> bool:
        """Whether the keys have changed since an index was screened, or what could not be checked then may be now."""
        return index.hint("keys") != self.book.version or bool(index.hint("unchecked") and self.keygen().is_there())

    def history(self, index: Index, actor: str) -> list[str]:
        return screening.history(index, actor, screening.counted(index, actor))

    def history_before_listing(self, index: Index, actor: str, cut: Sequence[str] | None) -> list[str]:
        """What had been read here before REVOKED.txt named a machine, and `cut`, which another reader had."""
        links = screening.read_before(index, actor, index.hint(_BEFORE_LISTING), with_commits=cut is None)
        return list(dict.fromkeys([*screening.history(index, actor, links), *(cut or ())]))

    def follow_key_files(self, history: Callable[[str, Preserved | None], Preserved]) -> bool:
        """Says whether that changed the pins."""
        identity = self.keyring.machines.get(self._machine)
        return self.key_files.follow(history, bool(identity and self.holds(identity.key)))

    def alarms(self) -> list[Problem]:
        own = [as_problem(refusal)] if (refusal := self.check_member()) else []
        lapsed = dict.fromkeys(problem for _, problem in lapses(self.keyring))
        return [*own, *self.keyring.machine_alarms(), *self.key_files.alarms(), *self.keyring.human_alarms(), *lapsed]

    def first_admission_has_lapsed(self) -> bool:
        return any(each.kind == ADMIT and not each.parent for each, _ in lapses(self.keyring))

    def lapsed_rulings(self, key_events: Callable[[], Iterable[Event]]) -> dict[str, Problem]:
        """By machine. Only those in an event that counts, or the removed key alone could hold the fleet up."""
        found = [(each, problem) for each, problem in lapses(self.keyring) if each.kind in (REVOKE, TRUST)]
        events = key_events() if found else ()
        carried = {id_of(each.statement) for each in events if isinstance(each, KeyEvent) and not each.withheld}
        return {each.machine: problem for each, problem in found if each.id in carried}

    def check_member(self) -> Refused | None:
        """Of a key that is merely revoked, `own_key` tells, with the way back."""
        keyring, identity = self.keyring, self.keyring.machines.get(self._machine)
        revocation = identity.lineage[0] if identity and identity.status == REVOKED else None
        if revocation and not (revocation.retires or keyring.departed.get(self._machine)):
            return None
        return keyring.check_member(self._machine)

    # Writing

    def private_key_path(self, key: str) -> str:
        return self._state.path(f"key-{signatures.tag(key)}")

    def holds(self, key: str) -> bool:
        return bool(key) and self._state.files.stamp(self.private_key_path(key)) is not None

    def spent_files(self) -> list[str]:
        """What a change of keys that was killed has left, unless one is under way. Raises `OSError`."""
        names = self._state.files.names(self._state.folder) or ()
        spent = [name for name in names if name.startswith((NEW_KEY, ".key-", ".pins.json.", ".deeds.json."))]
        held = {name[4:] for name in names if name.startswith("key-") and signatures.is_tag(name[4:])}
        spent += [f"key-{tag}" for tag in self.keyring.spent_keys(self._machine, held)]
        return [self._state.path(name) for name in spent]

    def lacks_own_key(self) -> bool:
        """Whether the key that this machine must sign with is gone, or has a replacement that is not trusted yet."""
        identity = self.keyring.machines.get(self._machine)
        return bool(identity and (self._replacement(identity) or not self.holds(identity.key)))

    def own_key(self) -> str:
        """The key that this machine must sign with; empty if it has never had one. Raises `CannotSign`."""
        identity = self.keyring.machines.get(self._machine)
        if identity and not self.holds(identity.key):
            raise CannotSign(f"nothing was written: {self._why_no_key(identity)}")
        return identity.key if identity else ""

    def sign(self, message: bytes, key: str) -> str:
        """With one of this machine's keys. That never prompts, so the lock may be held. Raises `CannotSign`."""
        keygen, path = self.keygen(), self.private_key_path(key)
        try:
            signature = keygen.sign(message, path)
        except KeygenFailed as error:
            fix = f"; restore {path} with mode 600, or run `twinrail keys init --replace`" if keygen.is_there() else ""
            raise CannotSign(f"nothing was written, since {self._machine} cannot sign: {error}{fix}") from None
        if signatures.claimed_key(signature) != key:
            raise CannotSign(f"{path} holds another key; restore it, or run `twinrail keys init --replace`")
        return signature

    def signed(self, event: Event, key: str | None = None) -> Event:
        """With `key`, or else with this machine's own, if it has ever had one."""
        if not isinstance(event, KeyEvent):  # A stranger has to make a key before it can be admitted.
            enforce(self.check_member())
        key = key or self.own_key()
        if not key:
            return event
        if len(event.line) + signatures.FIELD_BYTES > MAX_LINE_BYTES:
            raise BadInput("the event would be over 1 MiB once signed; send a path or a link instead")
        signature = self.sign(signatures.event_bytes(event.LEDGER, event.line), key)
        return parse_event(signatures.with_signature(event.line, signature))

    def _why_no_key(self, identity: MachineIdentity) -> str:
        me = self._machine
        if identity.status == LISTED:
            return f"{me} is listed in {REVOKED_LIST}; remove the line if that is a mistake"
        if key := self._replacement(identity):
            return f"{me}'s key is not trusted yet; run `twinrail keys trust {me} {signatures.fingerprint(key)}`"
        if identity.status == SIGNING:
            return (
                f"{me} signs its events, but its private key {self.private_key_path(identity.key)} is not there; "
                "restore that file, or make a new key with `twinrail keys init --replace`"
            )
        why = f"rival keys claim the name {me}" if identity.status == CONTESTED else f"{me}'s key is revoked"
        return f"{why}; make a new key with `twinrail keys init --replace`"

    def _replacement(self, identity: MachineIdentity) -> str:
        others = (claim for claim in self.keyring.claims[self._machine] if claim not in identity.lineage)
        return next((claim.key for claim in others if claim.kind == MACHINE and self.holds(claim.key)), "")

    # Questions, and replies from the phone

    def with_instructions(self, question: Draft) -> Draft:
        return phone.with_instructions(question, self.keyring)

    def reply_code(self, state: DecisionState) -> str:
        return phone.reply_code(state, self.keyring)

    def records_replies(self) -> bool:
        return bool(self.keyring.grants_to(self._machine)) or self.hears_buttons()

    def hears_buttons(self) -> bool:
        return self.keyring.has_had_buttons(self._machine)

    def hears(self, reply: Reply) -> bool:
        grants = self.keyring.grants_to(self._machine).values()
        return self.hears_buttons() if reply.is_press else any(grant.lists(reply.account) for grant in grants)

    def keep_replies(self, talk: Iterable[Talk]) -> None:
        """A rail hands a reply over once, and the question that it answers may not have arrived here yet.

        Raises `StorageError`, at which the rail keeps its place and offers the reply again.
        """
        heard = (Reply(each.id, each.account, each.text, each.time_s) for each in talk)
        if new := [reply for reply in heard if phone.meaning(reply) and self.hears(reply)]:
            with self._state.lock:
                try:
                    self._save_replies(list({each.id: each for each in (*self._replies.read()["talk"], *new)}.values()))
                except DamagedState as error:
                    raise StorageError(str(error)) from None

    def waiting_replies(self, now_s: float) -> list[Reply]:
        """Oldest first. Only newer replies push one out, so that neither a failed write nor a fast clock loses it."""
        try:
            waiting = [reply for reply in self._replies.read()["talk"] if now_s - reply.time_s < APPROVAL_S]
        except (DamagedState, StorageError) as error:
            self._warn(f"replies from the phone have to wait: {error}")
            return []
        return sorted(waiting, key=lambda reply: reply.time_s)

    def _save_replies(self, replies: Sequence[Reply]) -> None:
        self._replies.write({"talk": sorted(replies, key=lambda reply: reply.time_s)[-_MAX_REPLIES_KEPT:]})


def replies_file(state: State) -> DurableFile[dict[str, list[Reply]]]:
    return DurableFile(state, "replies", _parse_replies, "answer again from the phone")


def _parse_replies(stored: dict[str, Any]) -> dict[str, list[Reply]]:
    replies = [
        Reply(expect(name, str), expect(account, str), expect(text, str), expect(time_s, float))
        for name, account, text, time_s in (expect(stored["talk"], list) if stored else ())
    ]
    return {"talk": replies}
