"""A room in which posting works, but nothing that people write would ever be read."""

import pytest

from twinrail import Node, Settings, Undelivered

MISTAKES = [
    ("discord", lambda room: vars(room).update(content_intent=False), "Message Content intent"),
    ("discord", lambda room: vars(room).update(history_permission=False), "Read Message History"),
    ("matrix", lambda room: room.encrypt(), "is encrypted"),
    ("slack", lambda room: vars(room).update(history_scope=False), "channels:history"),
    ("telegram", lambda room: vars(room).update(privacy_mode=True, bots_are_admins=False), "privacy mode"),
    ("telegram", lambda room: vars(room).update(webhook="https://example.org/hook"), "deleteWebhook"),
]


@pytest.fixture
def warnings():
    return []


@pytest.fixture
def hub(tmp_path, warnings):
    with Node(Settings("HUB", tmp_path / "bus", tmp_path / "state"), on_warning=warnings.append) as node:
        yield node


@pytest.mark.parametrize(("service", "mistake", "advice"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_it_is_refused_as_a_rail_and_added_with_a_warning_for_alerts(hub, warnings, request, service, mistake, advice):
    room = request.getfixturevalue(service)
    hub.add_rail(room.url("HUB"), alerts=True)
    assert [each for each in warnings if "replies" in each] == []
    mistake(room)
    with pytest.raises(Undelivered, match=advice):
        hub.add_rail(room.url("another"))
    hub.test_rails()
    assert hub.add_rail(room.url("third"), name="phone", alerts=True).status == "ok"
    assert [advice in each for each in warnings if "replies cannot be read" in each] == [True, True]


def test_a_telegram_channel_carries_events_but_no_replies(hub, warnings, telegram):
    telegram.is_channel = telegram.privacy_mode = True
    hub.add_rail(telegram.url("HUB"))
    hub.add_rail(telegram.url("alerts"), alerts=True)
    assert ["hides who wrote" in each for each in warnings if "replies" in each] == [True]
