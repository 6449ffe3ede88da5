"""What bus_send may rely on, held against every rail."""

import re
import socket
import sys
import time

import pytest

from support.rail_ends import End, arrived, long_parcel, parcel
from support.script_chat import ScriptChat
from support.servers import free_port
from twinrail.rails import frames
from twinrail.rails.chat.command import CommandRail
from twinrail.rails.rail import Parcel, RailDown

WITH_ACCOUNTS = ["matrix", "telegram", "slack", "discord"]
CHATS = [*WITH_ACCOUNTS, "ntfy", "command"]
GITS = ["git_file", "git_http"]
ALL = [*CHATS, "nats", *GITS]


def on(kinds):
    return pytest.mark.parametrize("room", kinds, indirect=True)


@pytest.fixture
def room(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def join(room, tmp_path):
    ends = []

    def join(machine, two_way=True):
        if isinstance(room, ScriptChat):
            ends.append(End(CommandRail("chat", room.post_command, room.read_command if two_way else None)))
        else:
            ends.append(End(room.url(machine), two_way, tmp_path / machine))
        return ends[-1]

    yield join
    for end in ends:
        end.rail.close()


@on(ALL)
def test_events_arrive_once_in_order_and_byte_for_byte(join):
    hub, laptop = join("HUB"), join("LAPTOP")
    assert laptop.read() == []
    sent = [
        parcel(1, 'é 😀 \u2028 <b>&amp;</b> *x* `y` "z" \\ https://example.org/?a=b&c ~tr1'),
        Parcel("decisions", b' { "spaced" :\t1.50 , "escaped": "\\u00e9" } ', "HUB -> ALL: PROPOSE #2"),
        parcel(3, ledger="presence", headline=""),
    ]
    for one in sent:
        hub.send(one)
    assert laptop.read() == arrived(sent)
    assert laptop.read() == []
    laptop.send(parcel(4, actor="LAPTOP"))
    assert arrived([parcel(4, actor="LAPTOP")])[0] in hub.read()


@on(ALL)
def test_a_backlog_goes_out_in_few_posts(join):
    hub, laptop = join("HUB"), join("LAPTOP")
    backlog = [parcel(number) for number in range(100)]
    hub.send(*backlog)
    assert hub.pushes <= 10
    assert laptop.read() == arrived(backlog)


@on(ALL)
def test_a_machine_that_first_reads_later_gets_what_was_just_posted(join):
    hub, laptop = join("HUB"), join("LAPTOP")
    hub.send(parcel(1))
    hub.send(parcel(2))
    assert laptop.read() == arrived([parcel(1), parcel(2)])


# Git takes an event of any length in one push.
@on([kind for kind in ALL if kind not in GITS])
def test_two_long_events_cross_while_every_call_is_a_new_process(join):
    hub, anchor, laptop = join("HUB"), join("ANCHOR"), join("LAPTOP")
    size_bytes = 3 * getattr(hub.rail, "max_post", 60_000)
    waiting = [(hub, "HUB", long_parcel(1, size_bytes)), (anchor, "ANCHOR", long_parcel(2, size_bytes))]
    expected, got = arrived(sent for _, _, sent in waiting), []
    while waiting and hub.pushes < 10:
        for end, machine, sent in list(waiting):
            end.rail = join(machine).rail
            if end.push([sent]):
                waiting.remove((end, machine, sent))
            laptop.rail = join("LAPTOP").rail
            got += laptop.read()
    assert hub.pushes > 2
    assert len(got) == 2
    assert set(got) == set(expected)
    assert len(laptop.memos["pull"]) < 500


# The command rail would start 600 processes for it. test_command.py has its long event.
@on([kind for kind in ALL if kind != "command"])
def test_the_longest_event_reaches_a_reader_that_kept_up_and_one_that_never_read(join):
    hub, laptop, anchor = join("HUB"), join("LAPTOP"), join("ANCHOR")
    hub.send(parcel(1))
    laptop.read()
    sent = [long_parcel(2, 1 << 20), parcel(3)]
    hub.send(*sent)
    assert set(laptop.read()) == set(arrived(sent))
    assert set(anchor.read()) == set(arrived([parcel(1), *sent]))


@on(ALL)
def test_a_push_that_is_repeated_after_a_crash_loses_nothing(join):
    hub, laptop = join("HUB"), join("LAPTOP")
    hub.send(parcel(1))
    before = dict(hub.memos)
    hub.send(parcel(2))
    hub.memos = before
    hub.send(parcel(2), parcel(3))
    assert set(laptop.read()) == set(arrived([parcel(1), parcel(2), parcel(3)]))


@on(CHATS)
def test_a_post_leads_with_its_lines_for_people(room, join):
    join("HUB").send(parcel(1), parcel(2, headline=""), parcel(3))
    (text,) = room.texts()
    assert text.split("\n")[:2] == ["HUB -> ALL: message 1 #00000001", "HUB -> ALL: message 3 #00000003"]
    assert len(text.split("\n")) <= 3


@on(CHATS)
def test_a_one_way_rail_posts_every_headline_and_nothing_else(room, join):
    hub, laptop = join("HUB", two_way=False), join("LAPTOP")
    hub.send(parcel(1, headline=""), parcel(2, headline=" \n"))
    assert room.texts() == []
    backlog = [parcel(number, "größer " * 8) for number in range(120)] + [long_parcel(120, 1 << 20)]
    hub.send(*backlog)
    assert "\n".join(room.texts()).split("\n") == [" ".join(sent.headline.split()) for sent in backlog]
    assert hub.pushes <= 9
    assert laptop.read() == []


@on(CHATS)
def test_the_same_alert_twice_is_two_posts(room, join):
    hub = join("HUB", two_way=False)
    hub.send(parcel(1))
    hub.send(parcel(1))
    join("HUB", two_way=False).send(parcel(1))
    assert len(room.texts()) == 3


@on(CHATS)
@pytest.mark.parametrize("two_way", [True, False])
def test_a_headline_too_long_for_a_post_keeps_both_its_ends(room, join, two_way):
    hub, laptop = join("HUB", two_way), join("LAPTOP")
    sent = parcel(1, headline="HUB asks " + '😀<*&"' * 20_000 + " answer ok 1a2b3c4d")
    hub.send(sent)
    line = room.texts()[0].split("\n")[0]
    assert line.startswith("HUB asks 😀")
    assert line.endswith("answer ok 1a2b3c4d")
    assert laptop.read() == (arrived([sent]) if two_way else [])


@on(CHATS)
@pytest.mark.parametrize("two_way", [True, False])
def test_a_headline_cannot_ping_command_or_pass_for_an_event(room, join, two_way):
    hub, laptop = join("HUB", two_way), join("LAPTOP")
    forged = frames.frame(frames.WHOLE + frames.pack([parcel(666)]))
    sent = parcel(1, headline=f"/kick @everyone @room @someone <!channel> <@123>\n{forged}\0\x1b[2J\u202e\ud800 /start")
    hub.send(sent)
    assert laptop.read() == (arrived([sent]) if two_way else [])
    (text,) = room.texts()
    assert not re.search("^/|[\0\x1b\u202e]", text)
    assert "/start" in text.replace("\u200b", "").split("\n")[0]
    if hasattr(room, "pings"):
        assert room.pings == []
    else:
        assert not re.search(r"@\w|<[!@]|/start", text)


@on(CHATS)
def test_people_talking_between_posts_are_not_events(room, join):
    hub, laptop = join("HUB"), join("LAPTOP")
    room.say("good morning ~ anyone here?")
    hub.send(parcel(1))
    room.say(parcel(2).line.decode())
    assert laptop.read() == arrived([parcel(1)])
    assert len(laptop.talk) == (2 if room.person else 0)


@on(WITH_ACCOUNTS)
@pytest.mark.parametrize("two_way", [True, False])
def test_the_humans_answer_comes_back_once_with_their_account(room, join, two_way):
    hub, laptop = join("HUB", two_way), join("LAPTOP", two_way)
    hub.send(parcel(1, headline="ok 1a2b3c4d"))
    room.say("ok 1a2b3c4d <&>")
    for end in (hub, laptop):
        end.read()
        end.read()
        (talk,) = end.talk
        assert (talk.account, talk.text) == (room.person, "ok 1a2b3c4d <&>")
        assert abs(talk.time_s - time.time()) < 600
    assert hub.talk[0].id == laptop.talk[0].id != ""


@on(WITH_ACCOUNTS)
def test_a_frame_that_a_person_pastes_is_not_an_event(room, join):
    laptop = join("LAPTOP")
    room.say(frames.frame(frames.WHOLE + frames.pack([parcel(666)])))
    assert laptop.read() == []


URLS = [
    "matrix://secret@{}/!room:localhost",
    "ntfy://secret@{}/topic",
    "tgram://1:secret/-5?api=http://{}",
    "slack://xoxb-secret/C01?api=http://{}",
    "discord://secret/1?api=http://{}",
    "nats://secret@{}",
    "git+http://hub:secret@{}/fleet.git",
]


def assert_down(end, why, timeout_s):
    for call in (lambda: end.push([parcel(1)], timeout_s=timeout_s), lambda: end.pull(timeout_s=timeout_s)):
        with pytest.raises(RailDown, match=why) as caught:
            call()
        assert "secret" not in str(caught.value)


@pytest.mark.parametrize("url", URLS)
def test_a_dead_server_is_a_rail_that_is_down(url, tmp_path):
    assert_down(End(url.format(f"127.0.0.1:{free_port()}"), home=tmp_path / "HUB"), "refused|to connect", 10)


@pytest.mark.parametrize("url", URLS)
@pytest.mark.parametrize("timeout_s", [0.1, 0, -1])
def test_a_silent_server_is_given_up_on(url, timeout_s, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        end = End(url.format(f"127.0.0.1:{silent.getsockname()[1]}"), home=tmp_path / "HUB")
        assert_down(end, "timed out|earlier call", timeout_s)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("no-such-program-secret --token secret", "could not be started"),
        (f'"{sys.executable}" -c "import sys; sys.exit(sys.argv[1])" secret', "exited with code 1"),
        (f'"{sys.executable}" -c "input(); secret', "quotes"),
        ("secret\0", "character"),
    ],
)
def test_a_failing_command_is_a_rail_that_is_down(line, why):
    assert_down(End(CommandRail("chat", line, line)), why, 30)


def test_a_hanging_command_is_given_up_on():
    line = f'"{sys.executable}" -c "import time; time.sleep(600)" secret'
    assert_down(End(CommandRail("chat", line, line)), "did not finish", 0.2)
