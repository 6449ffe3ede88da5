"""NATS JetStream: a rail for machines alone, which keeps every event and so can stand in for the folder.

Events go in one stream. Presence goes in a second, which keeps only each machine's latest. A reader has no
consumer on the server: it asks for messages by number, a page of requests at a time, and its memo is all its state.
"""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Callable, Sequence

from twinrail.protocol.errors import BadInput
from twinrail.rails import frames
from twinrail.rails.defusing import describe_fault, quoted
from twinrail.rails.nats.wire import NO_RESPONDERS, Connection, NatsMessage, NatsRequest, Server
from twinrail.rails.rail import PRESENCE, Address, Deadline, Haul, Memo, Parcel, Rail, RailDown, read_rows, row
from twinrail.system.json_input import at, int_at, parse_reply, text_at

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    Result = TypeVar("Result")

# A full page stays under half of the 64 MB at which a server drops a slow reader.
MAX_MESSAGE_BYTES = 60_000
PAGE_MESSAGES = 500
PAGE_BYTES = 4 << 20
# Each haul costs its reader a commit and several fsyncs, so small pages are gathered up to this size.
HAUL_BYTES = 1 << 20
HEADER_BYTES = 128
MIN_PAYLOAD_BYTES = 1024
PRESENCE_AGE_S = 30 * 24 * 3600

NOT_FOUND = 404
STREAM_EXISTS = 10058
STREAM_MISSING = 10059


class NatsRail(Rail):
    two_way = True
    for_people = False
    keeps_time = True

    def __init__(self, name: str, two_way: bool, address: Address) -> None:
        if not two_way:
            raise BadInput("people do not read NATS, so it cannot carry alerts; give a chat's URL")
        self.name, stream = name, address.place or "twinrail"
        host, port, ca_file = address.host.strip("[]"), int(address.port or 4222), address.option
        tls = address.tls or bool(ca_file)
        self._server = Server(host, port, address.tls_context, address.user, address.secret, tls, ca_file)
        self._subject = f"twinrail.{stream}"
        self._streams = {"events": stream, "presence": f"{stream}_presence"}
        self._connection: Connection | None = None
        self._cutter: frames.Cutter | None = None
        self._lock = threading.Lock()

    def push(self, parcels: Sequence[Parcel], memo: Memo, timeout_s: float) -> int:
        return self._connected(lambda link, deadline: self._push(link, parcels, memo, deadline), timeout_s)

    def pull(self, memo: Memo, timeout_s: float) -> Haul:
        if frames.waiting(memo):
            return Haul(frames.hand_out(memo), more=True)
        return self._connected(lambda link, deadline: self._pull(link, memo, deadline), timeout_s)

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _connected(self, work: Callable[[Connection, Deadline], Result], timeout_s: float) -> Result:
        """Do `work` on the kept connection. If that one died while it was idle, do it on a new one."""
        deadline = Deadline(timeout_s)
        if not self._lock.acquire(timeout=max(timeout_s, 0)):
            raise RailDown(f"{self._server} has not yet answered an earlier call")
        try:
            if self._connection:
                try:
                    return work(self._connection, deadline)
                except OSError:
                    self.close()
            connection = self._connection = Connection(self._server, deadline)
            return work(connection, deadline)
        except BaseException as error:
            self.close()
            if isinstance(error, (OSError, UnicodeError)):
                raise RailDown(f"no answer from {self._server} ({describe_fault(error)})") from None
            raise
        finally:
            self._lock.release()

    def _push(self, link: Connection, parcels: Sequence[Parcel], memo: Memo, deadline: Deadline) -> int:
        if link.max_payload < MIN_PAYLOAD_BYTES:
            raise RailDown(f"{self._server} takes too little; set its max_payload to {MIN_PAYLOAD_BYTES} or more")
        room_bytes = min(MAX_MESSAGE_BYTES, link.max_payload - HEADER_BYTES)
        rows, presence = [], {}
        count = size_bytes = 0
        for parcel in parcels:
            entry = row(parcel)
            size_bytes += len(entry)
            if size_bytes > room_bytes:
                break
            count += 1
            if parcel.ledger == PRESENCE:
                presence[_machine(parcel)] = entry
            else:
                rows.append(entry)
        if parcels and not count:
            if self._cutter is None or self._cutter.parcel != parcels[0]:
                self._cutter = frames.Cutter(parcels[0])
            frame = self._cutter.next_frame(memo, room_bytes)
            self._store(link, [self._event_message(frame.encode())], deadline)
            return self._cutter.mark_sent(memo, frame)
        requests = [self._event_message(b"".join(rows))] if rows else []
        requests += [NatsRequest(f"{self._subject}.presence.{machine}", line) for machine, line in presence.items()]
        self._store(link, requests, deadline)
        return count

    def _event_message(self, payload: bytes) -> NatsRequest:
        return NatsRequest(f"{self._subject}.events", payload, _fingerprint(payload))

    def _store(self, link: Connection, requests: Sequence[NatsRequest], deadline: Deadline) -> None:
        acks = link.ask(requests, deadline)
        if any(ack.status == NO_RESPONDERS for ack in acks):
            self._create_streams(link, deadline)
            acks = link.ask(requests, deadline)
        for ack in acks:
            if not int_at(self._answer(ack), "seq"):
                raise RailDown(f"{self._server} did not confirm a message; check who else listens on {self._subject}")

    def _pull(self, link: Connection, memo: Memo, deadline: Deadline) -> Haul:
        requests = [NatsRequest(f"$JS.API.STREAM.INFO.{stream}") for stream in self._streams.values()]
        infos = [self._answer(reply, STREAM_MISSING) for reply in link.ask(requests, deadline)]
        if any(at(info, "error") for info in infos):
            self._create_streams(link, deadline)
            infos = [self._answer(reply) for reply in link.ask(requests, deadline)]
        places, payloads, more = {}, [], False
        for (key, stream), info in zip(self._streams.items(), infos):
            places[key] = place = dict(memo.get(key, {}))
            found, behind = self._pages(link, stream, info, place, deadline)
            payloads += found
            more = more or behind
        memo.update(places)
        cut = [payload.decode("latin-1") for payload in payloads if payload.startswith(b"~")]
        if cut or "pieces" in memo:
            frames.take_in(memo, [body for text in cut for body in frames.find_bodies(text)])
        parcels = [parcel for payload in payloads for parcel in read_rows(payload)] + frames.hand_out(memo)
        return Haul(parcels, more=more or frames.waiting(memo))

    def _pages(
        self, link: Connection, stream: str, info: object, place: Memo, deadline: Deadline
    ) -> tuple[list[bytes], bool]:
        """As `_page`. It stops while most of the time is left, since a call that runs out loses all that it read."""
        payloads, size_bytes, gathering = [], 0, Deadline(deadline.left_s() / 4)
        while True:
            found, behind = self._page(link, stream, info, place, deadline)
            payloads += found
            size_bytes += sum(map(len, found))
            # An empty page with more behind it went back to the start, which the cursor must see to count a loss.
            if not (found and behind) or size_bytes >= HAUL_BYTES or gathering.is_over():
                return payloads, behind

    def _page(
        self, link: Connection, stream: str, info: object, place: Memo, deadline: Deadline
    ) -> tuple[list[bytes], bool]:
        """The payloads after `place`, which moves past them, and whether more are waiting."""
        created, last = text_at(info, "created"), int_at(info, "state", "last_seq")
        if place.get("created") != created or place["seq"] > last:
            place.update(created=created, seq=0, mark="")
        held = int_at(info, "state", "messages")
        if place["seq"] == last or not held:
            return [], False
        # The page starts with the message that was read last. If another has its number, the server lost the end
        # of the stream and has used those numbers again.
        start = max(place["seq"], int_at(info, "state", "first_seq"))
        fitting = PAGE_BYTES * held // max(int_at(info, "state", "bytes"), 1)
        count = min(last - start + 1, held + 1, max(fitting, 2), PAGE_MESSAGES)
        subject = f"$JS.API.DIRECT.GET.{stream}"
        requests = [NatsRequest(subject, b'{"seq":%d,"next_by_subj":">"}' % seq) for seq in range(start, start + count)]
        payloads = []
        for reply in link.ask(requests, deadline):
            if reply.status == NOT_FOUND:
                break
            number = reply.header(b"Nats-Sequence")
            if reply.status or not number.isdigit() or len(number) > 20:
                raise RailDown(f"{self._server} cannot read {stream}; it needs version 2.9 and allow_direct")
            seq = int(number)
            if seq > place["seq"]:
                payloads.append(reply.payload)
                place["seq"] = seq
            elif not payloads and seq == place["seq"] and _fingerprint(reply.payload) != place["mark"]:
                place.update(seq=0, mark="")
                return [], True
        if payloads:
            place["mark"] = _fingerprint(payloads[-1])
        return payloads, bool(payloads) and place["seq"] < last

    def _create_streams(self, link: Connection, deadline: Deadline) -> None:
        """A stream that exists is left as its operator set it up."""
        latest_only = {"max_msgs_per_subject": 1, "max_age": PRESENCE_AGE_S * 10**9}
        for config in (
            {"name": self._streams["events"], "subjects": [f"{self._subject}.events"]},
            {"name": self._streams["presence"], "subjects": [f"{self._subject}.presence.*"], **latest_only},
        ):
            payload = json.dumps({**config, "storage": "file", "allow_direct": True}).encode()
            (reply,) = link.ask([NatsRequest(f"$JS.API.STREAM.CREATE.{config['name']}", payload)], deadline)
            self._answer(reply, STREAM_EXISTS)

    def _answer(self, reply: NatsMessage, expected_error: int | None = None) -> object:
        if reply.status == NO_RESPONDERS:
            raise RailDown(
                f"{self._server} has no JetStream for this rail; start it with -js, "
                f"and let the stream {self._streams['events']} take {self._subject}.events"
            )
        answer = parse_reply(reply.payload)
        error = at(answer, "error")
        if not isinstance(answer, dict) or (error and int_at(error, "err_code") != expected_error):
            raise RailDown(f"{self._server} refused ({quoted(text_at(error, 'description'), [self._server.secret])})")
        return answer


def _fingerprint(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _machine(presence: Parcel) -> str:
    """One word of a subject for the machine whose presence this is."""
    return _fingerprint(text_at(parse_reply(presence.line), "machine").upper().encode())
