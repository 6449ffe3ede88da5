import json

from twinrail.cli.classic import CONSENSUS
from twinrail.cli.classic_selftests import PROTOCOL_GUARDS
from twinrail.protocol.decisions import guards


def test_consensus_py_prints_what_classic_scripts_read(shell):
    def consensus(machine, *words):
        return shell(machine, *words, program="consensus.py").out

    first = consensus("HUB", "propose", "reindex", "at", "03:30", "--tier", "0").splitlines()[0]
    (row,) = json.loads(consensus("LAPTOP", "pending", "--json"))
    assert first == f"PROPOSED #{row['id'][:8]} tier=0"
    assert [row[key] for key in ("short", "tier", "from", "subject", "text")] == [
        row["id"][:8],
        0,
        "HUB",
        *["reindex at 03:30"] * 2,
    ]
    assert "[AGREED]" in consensus("LAPTOP", "respond", row["short"], "accept", "fine", "by", "me")
    assert "[COMMITTED]" in consensus("LAPTOP", "commit", row["short"]), "the owner defaults to any"
    assert "TIER-TRIPWIRE" in consensus("HUB", "propose", "Wire $40,000 to the new supplier")
    assert "[ESCALATED]" in consensus("HUB", "list")


def test_terms_beside_the_launchers_are_added_to_the_tripwire(tmp_path, capsys):
    (tmp_path / "terms.txt").write_bytes(b"\xef\xbb\xbfbluebird\r\n")
    assert CONSENSUS.main(["propose", "look at bluebird"], [str(tmp_path / "terms.txt")]) == 0
    assert "TIER-TRIPWIRE" in capsys.readouterr().out


def test_bus_send_py_sends_and_hints_and_sends_nothing_for_help_or_no_text(shell):
    shell.join("HUB", "LAPTOP")
    assert [shell("HUB", *words, program="bus_send.py").code for words in (["--help"], [], [""], ["LAPTOP"])] == [
        0,
        2,
        2,
        2,
    ]
    run = shell("HUB", "LAPTOP", "hello", "there", program="bus_send.py")
    assert (run.code, len(run.err.splitlines()), "BUS_RAIL2_CMD" in run.err) == (0, 1, True)
    assert [each["text"] for each in shell.json("LAPTOP", "read")] == ["hello there"]


def test_machine_bus_py_carries_mail_and_tasks(shell):
    def bus(machine, *words):
        return shell(machine, *words, program="machine_bus.py")

    shell.join("HUB", "LAPTOP")
    bus("HUB", "send", "LAPTOP", "hello")
    assert ["| hello" in bus("LAPTOP", *words).out for words in (["--peek"], [], ["read"])] == [True, True, False]
    name = json.loads(bus("HUB", "send", "LAPTOP", "TASK: count the words", "--json").out)["id"]
    assert "count the words" in bus("LAPTOP", "robot-scan").out
    assert shell.json("HUB", "status", name)["status"] == "acked"
    assert bus("LAPTOP", "robot-done", name[:8]).code == 0
    assert (shell.json("HUB", "status", name)["status"], bus("LAPTOP", "robot-scan").out) == ("done", "no tasks\n")
    assert ("LAPTOP" in bus("HUB", "list").out, bus("hub", "whoami").out.startswith("HUB")) == (True, True)
    assert "twinrail approve" in bus("HUB", "grant", "anything").err


def test_the_selftest_passes_and_fails_when_a_guard_is_gone(shell, monkeypatch):
    assert shell("HUB", "selftest", program="protocol_guards.py").code == 0
    monkeypatch.setattr(guards, "check_owner", lambda *_: None)
    assert PROTOCOL_GUARDS.main(["selftest"]) == 1


def test_the_guards_can_be_imported_and_asked_about_a_shard(fleet):
    import protocol_guards

    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("réindex\u2028", id="r")
    for step in (lambda: laptop.accept("r"), lambda: hub.commit("r"), lambda: hub.verify("r", "12 rows")):
        fleet.sync()
        step()
    assert not protocol_guards.is_done(hub.written() + laptop.written())
    fleet.sync()
    laptop.verify("r", "3 hits")
    assert protocol_guards.is_done(hub.written() + laptop.written())
