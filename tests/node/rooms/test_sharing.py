"""Notes, claims and files."""

import hashlib
import random
from pathlib import Path

import pytest

from support.agents import agents, inject, refusal
from twinrail import BadInput
from twinrail.protocol.mail.handoff import MAX_BYTES, stored_name


def test_notes_last_and_wake_nobody(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    first = api.note("use port 5433", "DB")
    fleet.advance(180)
    api.note("the index is built", "db")
    api.note("lunch is at one")
    fleet.sync()
    assert web.read() == []
    assert [x.text for x in web.notes("db")] == ["use port 5433", "the index is built"]
    for since in ("2h", first.id[:8]):
        assert [x.topic for x in web.notes(since=since)] == ["db", "general"]
    assert [len(web.notes(since=since)) for since in (first.ts, first.ts[:10], first.ts[:16])] == [3, 3, 3]
    assert [x.topic for x in web.notes(limit=1)] == ["general"]
    with pytest.raises(BadInput, match="2h"):
        web.notes(since="last week")


def test_a_claim_covers_what_is_within_until_it_is_released_or_runs_out(fleet):
    api, web = agents(fleet, "HUB/api", "LAPTOP/web")
    api.claim(["./src/db/**", "README.md"], reason="schema")
    fleet.sync()
    for path in ("src\\DB\\x.py", "src", ".", "docs/../readme.md"):
        assert refusal("claimed", web.claim, ["free", path])["holder"] == "HUB/api"
    assert [x.path for x in web.claim(["src/dbx"])] == ["src/dbx"]
    assert (web.release(["README.md"]), [x.path for x in api.release(["src"])]) == ([], ["src/db"])
    fleet.advance(50)
    api.claim(["README.md"])
    fleet.advance(50)
    fleet.sync()
    assert [(x.path, x.reason) for x in web.claims()] == [("README.md", "schema")]
    fleet.advance(11)
    assert web.claims() == []
    with pytest.raises(BadInput):
        api.claim(["../elsewhere"])


@pytest.mark.parametrize("seed", range(5))
def test_claims_made_in_a_partition_have_one_winner_and_each_loser_is_told_once(fleet, seed):
    chance, nodes = random.Random(seed), agents(fleet, "HUB/a", "LAPTOP/b", "NAS/c")
    for node in chance.sample(nodes, 3):
        node.skew_s = chance.uniform(-300, 300)
        node.claim([chance.choice(["src", "src/db", "src/db/x.py"])])
    told = {node.name: [] for node in nodes}
    for pair in [chance.sample(nodes, 2) for _ in range(3)] + [nodes, nodes]:
        fleet.sync(*pair)
        for node in pair:
            told[node.name] += node.texts()
    ((winner,),) = {tuple(x.holder for x in node.claims()) for node in nodes}
    assert {name: len(texts) for name, texts in told.items()} == {x: int(not winner.startswith(x)) for x in told}
    next(node for node in nodes if winner.startswith(node.name)).release()
    fleet.sync()
    assert nodes[0].claims() == []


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
    api.tick()
    assert (copy.exists(), list((api.folder / "_handoff").iterdir())) == (True, [])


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
