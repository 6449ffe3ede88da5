"""Handing a file over."""

import hashlib
import random
from pathlib import Path

import pytest

from support.agents import agents, inject, refusal
from support.keys import signed
from twinrail import BadInput
from twinrail.protocol.mail.handoff import MAX_BYTES, stored_name


def test_a_file_is_shown_only_once_it_has_arrived_whole(fleet, tmp_path):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    data = random.Random(0).randbytes(100_000)
    (tmp_path / "model.bin").write_bytes(data)
    sent = api.handoff(tmp_path / "model.bin", "web", "the weights")
    api.send("web", "and a word")
    fleet.sync()
    (copy,) = (web.folder / "_handoff").iterdir()
    copy.write_bytes(data[:50_000])
    assert web.texts() == ["and a word"]
    copy.write_bytes(data[:50_000] + bytes(50_000))
    assert (web.peek().count, "not arrived whole" in web.warnings[-1]) == (0, True)
    fleet.sync()
    (mail,) = web.read()
    assert (mail.kind, Path(mail.file).name, Path(mail.file).read_bytes()) == ("handoff", "model.bin", data)
    assert sent.sha256 == hashlib.sha256(data).hexdigest()
    fleet.advance(31 * 24 * 60)
    web.tick()
    fleet.sync()
    api.tick()
    assert (copy.exists(), list((api.folder / "_handoff").iterdir())) == (True, [])


def test_a_file_with_no_way_to_travel_is_refused(fleet, tmp_path):
    hub, _ = fleet("HUB", "LAPTOP")
    (tmp_path / "model.bin").write_bytes(b"weights")
    hub.lose_folder()
    refusal("no_folder", hub.handoff, tmp_path / "model.bin", "LAPTOP")
    assert hub.transcript().entries == []


@pytest.mark.parametrize(
    "name", ["../../x", "/etc/x", "..\\..\\x", "C:x", "..", "", "nul.txt", "a\0b", "é" * 999, "\ud800"]
)
def test_no_name_escapes_the_inbox(fleet, name):
    (hub,) = fleet("HUB")
    digest = hashlib.sha256(b"x").hexdigest()
    (hub.folder / "_handoff").mkdir()
    (hub.folder / "_handoff" / stored_name("ROGUE", 1, digest)).write_bytes(b"x")
    inject(fleet, "ROGUE", "MSG", to="HUB", text="here", file={"name": name, "size": 1, "sha256": digest, "stored": 1})
    path = Path(hub.read()[0].file).resolve()
    assert (path.parents[2], path.read_bytes()) == ((hub.local / "inbox").resolve(), b"x")


def test_a_machines_private_key_is_not_handed_into_the_synced_folder(fleet):
    hub, _ = signed(fleet, "HUB", "LAPTOP")
    (key,) = hub.local.glob("key-*")
    with pytest.raises(BadInput, match="private key"):
        hub.handoff(hub.local / ".." / hub.local.name / key.name, "LAPTOP")
    assert not (hub.folder / "_handoff").exists()


def test_a_handoff_that_is_refused_leaves_nothing_in_the_folder(fleet, tmp_path):
    (api,) = agents(fleet, "HUB/api")
    with (tmp_path / "big").open("wb") as big:
        big.truncate(MAX_BYTES + 1)
    for path in (tmp_path / "big", tmp_path, tmp_path / "missing"):
        with pytest.raises(BadInput):
            api.handoff(path, "HUB")
    api.stop()
    refusal("stopped", api.handoff, __file__, "HUB")
    assert not (api.folder / "_handoff").exists()


@pytest.mark.parametrize("remembered", [True, False])
def test_a_file_stays_in_the_folder_until_it_has_been_fetched(fleet, tmp_path, remembered):
    hub, laptop = fleet("HUB", "LAPTOP")
    (tmp_path / "plan.txt").write_text("the plan")
    hub.handoff(tmp_path / "plan.txt", "LAPTOP")
    if not remembered:
        (hub.local / "handoffs.json").unlink(missing_ok=True)
    fleet.advance(40 * 24 * 60)
    hub.tick()
    fleet.sync()
    (copy,) = (laptop.folder / "_handoff").iterdir()
    copy.unlink()
    assert [each for each in laptop.read() if each.kind == "handoff"] == []
    fleet.sync()
    assert [Path(each.file).read_text() for each in laptop.read() if each.file] == ["the plan"]
    fleet.sync()
    hub.tick()
    assert list((hub.folder / "_handoff").iterdir()) == []
