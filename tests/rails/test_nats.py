import contextlib
import random
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.nats_server import nats_server
from support.rail_ends import End, arrived, long_parcel, parcel
from twinrail.rails.rail import Deadline, Parcel, RailDown


@pytest.fixture
def join():
    with contextlib.ExitStack() as stack:

        def join(url):
            end = End(url)
            stack.callback(end.rail.close)
            return end

        yield join


def send_singly(end, numbers):
    for number in numbers:
        end.send(parcel(number))
    return arrived(map(parcel, numbers))


def test_a_new_machine_reads_the_stream_from_its_start_in_hauls_of_several_pages(nats, join, monkeypatch):
    monkeypatch.setattr("twinrail.rails.nats.rail.PAGE_MESSAGES", 10)
    monkeypatch.setattr("twinrail.rails.nats.rail.HAUL_BYTES", 25 * len(parcel(10).line))
    sent = send_singly(join(nats.url("HUB")), range(100))
    laptop = join(nats.url("LAPTOP"))
    first = laptop.pull()
    assert (len(first.parcels), first.more) == (28, True)
    assert [*first.parcels, *laptop.read()] == sent


def test_a_haul_ends_early_when_a_share_of_its_time_is_spent(nats, join, monkeypatch):
    sent = send_singly(join(nats.url("HUB")), range(600))
    laptop = join(nats.url("LAPTOP"))
    monkeypatch.setattr(Deadline, "is_over", lambda _: True)
    assert (laptop.pull().parcels, laptop.read()) == (sent[:500], sent[500:])


def test_a_name_lookup_that_hangs_is_given_up_on(join, monkeypatch):
    answered = threading.Event()

    def look_up(*_):
        answered.wait(30)
        raise socket.gaierror(socket.EAI_NONAME, "no such name")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    hub = join("nats://localhost")
    with pytest.raises(RailDown, match="timed out"):
        hub.push([parcel(1)], timeout_s=0.05)
    answered.set()
    with pytest.raises(RailDown, match="no such name"):
        hub.push([parcel(1)])


def test_machines_that_start_at_once_share_one_stream(nats, join):
    ends = [join(nats.url(number)) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        batches = list(pool.map(lambda n: send_singly(ends[n], range(20 * n, 20 * n + 20)), range(8)))
    got = ends[0].read()
    assert len(got) == 160
    assert set(got) == {sent for batch in batches for sent in batch}


@pytest.mark.parametrize("kill", [False, True])
def test_a_restart_loses_nothing_and_repeats_nothing(join, kill):
    with nats_server() as server:
        hub, laptop = join(server.url()), join(server.url())
        assert send_singly(hub, range(3)) == laptop.read()
        unread = send_singly(hub, range(3, 6))
        server.restart(kill)
        assert unread + send_singly(hub, range(6, 9)) == laptop.read()


@pytest.mark.parametrize("count", [1, 5, 9])
def test_a_recreated_stream_is_read_from_its_start(nats, join, count):
    hub, laptop = join(nats.url("HUB")), join(nats.url("LAPTOP"))
    assert send_singly(hub, range(5)) == laptop.read()
    nats.server.ask(f"$JS.API.STREAM.DELETE.{nats.name}")
    assert send_singly(hub, range(10, 10 + count)) == laptop.read()


@pytest.mark.parametrize("count", [1, 9])
def test_a_server_restored_from_a_backup_hides_nothing_that_is_posted_afterwards(join, tmp_path, count):
    with nats_server() as server:
        hub, laptop = join(server.url()), join(server.url())
        send_singly(hub, range(2))
        server.stop()
        shutil.copytree(server.store, tmp_path / "backup")
        server.start()
        send_singly(hub, range(2, 6))
        laptop.read()
        server.stop()
        shutil.rmtree(server.store)
        shutil.copytree(tmp_path / "backup", server.store)
        server.start()
        assert set(send_singly(hub, range(10, 10 + count))) <= set(laptop.read())


def test_a_trimmed_stream_is_read_from_what_is_left(nats, join):
    hub, laptop = join(nats.url("HUB")), join(nats.url("LAPTOP"))
    assert send_singly(hub, range(2)) == laptop.read()
    sent = send_singly(hub, range(2, 10))
    nats.server.ask(f"$JS.API.STREAM.PURGE.{nats.name}", {"keep": 5})
    for seq in (8, 10):
        nats.server.ask(f"$JS.API.STREAM.MSG.DELETE.{nats.name}", {"seq": seq})
    assert laptop.read() == [sent[3], sent[4], sent[6]]
    assert send_singly(hub, [10]) == laptop.read()


def test_only_each_machines_latest_sign_of_life_is_kept(nats, join):
    hub, laptop = join(nats.url("HUB")), join(nats.url("LAPTOP"))
    asleep = Parcel("presence", b'{"machine":"LAPTOP","seen":0}')
    laptop.send(asleep)
    for number in range(1, 700):
        latest = Parcel("presence", b'{"machine":"HUB","seen":%d}' % number)
        hub.send(latest)
        if number % 300 == 0:
            assert laptop.read()[-1:] == arrived([latest])
    assert join(nats.url("ANCHOR")).read() == arrived([asleep, latest])
    streams = [nats.server.ask(f"$JS.API.STREAM.INFO.{nats.name}{suffix}") for suffix in ("", "_presence")]
    assert [stream["state"]["messages"] for stream in streams] == [0, 2]


def test_an_operators_own_stream_is_used_as_it_is(nats, join):
    config = {"name": nats.name, "subjects": [f"twinrail.{nats.name}.events"], "max_msgs": 2, "discard": "new"}
    nats.server.ask(f"$JS.API.STREAM.CREATE.{nats.name}", {**config, "allow_direct": True})
    hub = join(nats.url("HUB"))
    assert send_singly(hub, range(2)) == hub.read()
    with pytest.raises(RailDown, match="maximum messages"):
        hub.send(parcel(3))


def test_other_messages_in_the_stream_are_skipped(nats, join):
    hub = join(nats.url("HUB"))
    hub.read()
    for junk in (b"", b"\xff\r\nMSG a 1 5\r\n", b"~tr1 not a frame at all, only long enough"):
        nats.server.ask(f"twinrail.{nats.name}.events", junk)
    assert send_singly(hub, [1]) == hub.read()


def test_events_larger_than_max_payload_get_through(join):
    with nats_server(max_payload=2048) as server:
        sent = [parcel(1), long_parcel(2, 50_000), *map(parcel, range(3, 40))]
        join(server.url()).send(*sent)
        assert set(join(server.url()).read()) == set(arrived(sent))


@pytest.mark.parametrize(
    ("authorization", "login", "wrong"),
    [({"token": "s3/cret"}, "s3%2Fcret", "s3cret"), ({"user": "me", "password": "s3:@"}, "me:s3:@", "me:s3cret")],
)
def test_a_login_is_checked(join, authorization, login, wrong):
    with nats_server(authorization=authorization) as server:
        hub = join(f"nats://{login}@{server.address}")
        assert send_singly(hub, [1]) == hub.read()
        with pytest.raises(RailDown, match="Authorization Violation.*check the login") as caught:
            join(f"nats://{wrong}@{server.address}").read()
        assert "s3" not in str(caught.value)


def test_the_documented_permissions_are_enough_and_hold_the_rail_to_its_stream(join):
    publish = ["twinrail.fleet.>", "$JS.API.STREAM.>", "$JS.API.DIRECT.GET.>"]
    user = {"user": "me", "password": "pw", "permissions": {"publish": publish, "subscribe": ["_INBOX.>"]}}
    with nats_server(authorization={"users": [user]}) as server:
        hub = join(f"nats://me:pw@{server.address}/fleet")
        assert send_singly(hub, [1]) == hub.read()
        with pytest.raises(RailDown, match="Permissions Violation"):
            join(f"nats://me:pw@{server.address}/other").send(parcel(1))


def test_tls_trusts_only_the_given_authority_and_name(join, tmp_path):
    with nats_server(tls=True) as server:
        hub = join(f"nats+tls://{server.address}?ca={server.ca_file}")
        hub.send(long_parcel(1, 200_000))
        assert hub.read() == arrived([long_parcel(1, 200_000)])
        for url, why in [
            (f"nats+tls://{server.address}", "not trusted"),
            (f"nats://{server.address}", "not trusted"),
            (f"nats+tls://localhost:{server.port}?ca={server.ca_file}", "not trusted"),
            (f"nats+tls://{server.address}?ca={tmp_path / 'none.pem'}", "PEM file"),
        ]:
            with pytest.raises(RailDown, match=why):
                join(url).read()


def test_a_server_without_tls_or_jetstream_is_explained(join):
    with nats_server(jetstream=False) as server:
        with pytest.raises(RailDown, match="offers no TLS"):
            join(f"nats+tls://token@{server.address}").read()
        hub = join(server.url())
        for call in (hub.read, lambda: hub.send(parcel(1))):
            with pytest.raises(RailDown, match="-js"):
                call()


def test_a_garbled_server_raises_nothing_but_rail_down(join):
    words = [b"MSG", b"HMSG", b"PING", b"PONG", b"-ERR", b"+OK", b"INFO", b"0", b"5", b"-1", b"9" * 30, b"{}", b"\xff"]

    def serve(listener, data):
        link, _ = listener.accept()
        with link, contextlib.suppress(OSError):
            link.sendall(data)
            link.shutdown(socket.SHUT_WR)
            while link.recv(1 << 16):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        for seed in range(300):
            dice = random.Random(seed)
            lines = [b'INFO {"max_payload":4096}', b"PONG"][: dice.choice([0, 1, 2, 2, 2])]
            lines += [b" ".join(dice.choices(words, k=dice.randint(0, 6))) for _ in range(12)]
            server = threading.Thread(target=serve, args=(listener, b"\r\n".join(lines)), daemon=True)
            server.start()
            with pytest.raises(RailDown):
                join(f"nats://127.0.0.1:{listener.getsockname()[1]}").read()
            server.join(30)
