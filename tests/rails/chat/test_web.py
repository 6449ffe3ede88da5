"""Every HTTP rail against a server that misbehaves."""

import contextlib
import copy
import json
import random
import ssl
import time

import pytest

from support.nats_server import self_signed
from support.rail_ends import End, parcel
from support.stand_in import StandIn
from twinrail.rails.chat import web
from twinrail.rails.rail import RailDown, Throttled

URLS = {
    "matrix": "matrix://SECRET@{}/!room:localhost",
    "ntfy": "ntfy://SECRET@{}/topic",
    "telegram": "tgram://1:SECRET/-5?api=http://{}",
    "slack": "slack://xoxb-SECRET/C01?api=http://{}",
    "discord": "discord://SECRET/1?api=http://{}",
}


@pytest.fixture(params=URLS)
def end(request, scripted):
    return End(URLS[request.param].format(scripted.address))


def failures(end, scripted, answer, **limit):
    errors = []
    for call in (lambda: end.push([parcel(1)], **limit), lambda: end.pull(**limit)):
        scripted.script[:] = [answer] * 3
        with pytest.raises(RailDown) as caught:
            call()
        errors.append(caught.value)
    return errors


@pytest.mark.parametrize(
    ("answer", "pause_s"),
    [
        ((429, {"retry_after_ms": 1500}, {"Retry-After": 2}), 1.5),
        ((429, {"ok": False, "parameters": {"retry_after": 31}}), 31),
        ((429, {"retry_after": 0.25}), 0.25),
        ((429, b"", {"Retry-After": 30}), 30),
        ((429, b'{"retry_after": NaN}', {"Retry-After": "soon"}), web.DEFAULT_PAUSE_S),
        ((429, {"retry_after": 10**9}), web.MAX_PAUSE_S),
    ],
)
def test_too_many_requests_is_a_pause(end, scripted, answer, pause_s):
    assert [(type(error), error.retry_after_s) for error in failures(end, scripted, answer)] == [
        (Throttled, pause_s)
    ] * 2


def test_a_redirect_is_not_followed(end, scripted):
    with StandIn() as elsewhere:
        errors = failures(end, scripted, (302, b"", {"Location": elsewhere.base}))
        assert elsewhere.requests == []
    assert all("redirects are not followed" in str(error) for error in errors)


def test_an_error_that_quotes_the_token_is_shown_without_it(end, scripted):
    for error in failures(end, scripted, (401, {"error": "bad token xoxb-SECRET\n\x1b[2J" + "x" * 9000})):
        assert "bad token" in str(error)
        assert "SECRET" not in str(error)
        assert str(error).isprintable()
        assert len(str(error)) < 400


@pytest.mark.parametrize(
    "answer",
    [
        (200, b"<html>Sign in to this network</html>"),
        (200, b"[" * 100_000),
        (200, {}),
        (502, b""),
        (200, b'{"id": "1", "event": "mess', {"Content-Length": 900}),
        lambda handler: handler.wfile.write(b"SSH-2.0 SECRET\r\n"),
        lambda handler: None,
    ],
    ids=["portal", "deep", "empty", "gateway", "cut short", "not HTTP", "hung up"],
)
def test_a_reply_from_something_else_is_neither_a_delivery_nor_an_empty_room(end, scripted, answer):
    assert all("SECRET" not in str(error) for error in failures(end, scripted, answer))


def endless(chunk, pause_s):
    def answer(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        with contextlib.suppress(OSError):
            while True:
                handler.wfile.write(chunk)
                time.sleep(pause_s)

    return answer


def test_a_reply_that_never_ends_is_given_up_on(scripted):
    end = End(URLS["matrix"].format(scripted.address))
    assert all("over 16 MiB" in str(error) for error in failures(end, scripted, endless(b" " * 2**20, 0)))
    assert all("timed out" in str(error) for error in failures(end, scripted, endless(b" ", 0.01), timeout_s=0.2))


def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    with StandIn(tls=context) as server:
        server.script.append((200, {"id": "a"}))
        with pytest.raises(RailDown, match="certificate is not trusted"):
            End(f"ntfys://SECRET@{server.address}/topic").send(parcel(1))
        assert server.requests == []
        monkeypatch.setenv("SSL_CERT_FILE", certificate)
        assert End(f"ntfys://SECRET@{server.address}/topic").push([parcel(1)]) == 1


SAMPLE = {
    "id": "77",
    "event": "message",
    "ts": "1.000001",
    "user": "U1",
    "text": "hi",
    "content": "hi",
    "type": 0,
    "update_id": 1,
    "author": {"id": "5", "bot": False},
    "attachments": [{}],
    "metadata": {"event_payload": {}},
    "message": {"chat": {"id": -5}, "from": {"id": 1, "is_bot": False}, "text": "hi", "date": 1, "message_id": 1},
}
EVENT = {"type": "m.room.message", "sender": "@a:b", "event_id": "$1", "origin_server_ts": 1}
REPLIES = [
    SAMPLE,
    [SAMPLE, SAMPLE],
    {"ok": True, "result": [SAMPLE], "messages": [SAMPLE], "response_metadata": {"next_cursor": "c"}},
    {"start": "s", "end": "e", "chunk": [{**EVENT, "content": {"msgtype": "m.text", "body": "hi"}}]},
]
ODD = [None, True, -1, 10**30, float("inf"), float("nan"), "", "\ud800", "²", "9" * 5000, [], [[]], {}]


def garbled(value, dice):
    if dice.random() < 0.08:
        return copy.deepcopy(dice.choice(ODD))
    if isinstance(value, dict):
        return {key: garbled(item, dice) for key, item in value.items()}
    return [garbled(item, dice) for item in value] if isinstance(value, list) else value


def test_garbled_replies_raise_nothing_but_rail_down(end, scripted):
    read = 0
    for seed in range(300):
        dice = random.Random(seed)
        scripted.script[:] = [(200, garbled(dice.choice(REPLIES), dice))] * 4
        with contextlib.suppress(RailDown):
            end.push([parcel(seed)])
        with contextlib.suppress(RailDown):
            json.dumps(end.pull().to_json(), ensure_ascii=False, allow_nan=False).encode()
            read += 1
    assert read > 20
