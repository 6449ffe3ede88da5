"""The board: classic mail in Markdown."""

import json
import re
import sys

import pytest

HEADER = r"## MSG from \S+ -> \S+  \(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\)  #[0-9a-f]{8}"


def entry(text, number=1, to="HUB"):
    return f"\n## MSG from OLD -> {to}  (2026-07-11 03:30:00)  #{number:08x}\n{text}\n"


def write(machine, text, stream="HUB"):
    with (machine.folder / f"inbox-{stream}__from-OLD.md").open("ab") as file:
        file.write(text.encode())


def board(machine, reader="OLD"):
    return (machine.folder / f"inbox-{reader}__from-{machine.name}.md").read_text("utf-8")


def with_board_member(fleet):
    machines = fleet("HUB", "LAPTOP")
    fleet.put("machines.json", json.dumps({"machines": {"OLD": {"board": True, "capabilities": ["print"]}}}).encode())
    return machines


def test_a_marked_member_gets_its_mail_redacted_and_nobody_gets_it_both_ways(fleet):
    hub, laptop = with_board_member(fleet)
    token = "ghp_" + "a1B2" * 9
    assert hub.send("OLD", f"use {token}").rails["board"] == "ok"
    before = board(hub)
    hub.send_many([("ALL", "to all"), ("@print", "to printers"), ("LAPTOP", "not for the board")])
    assert board(hub).startswith(before)
    assert (len(re.findall(f"^{HEADER}$", board(hub), re.M)), token in board(hub)) == (3, False)
    fleet.sync()
    for node in (laptop, fleet.node("OLD")):
        node.folder.mkdir(parents=True, exist_ok=True)
        fleet.machines[node.name] = node
        (node.folder / "inbox-OLD__from-HUB.md").write_text(board(hub))
    fleet.sync()
    assert laptop.texts() == ["to all", "not for the board"]
    assert fleet.machines["OLD"].texts()[1:] == ["to all", "to printers"]


@pytest.mark.parametrize("before", ["\n", "\r", "\r\n", "\u2028", " "])
def test_text_cannot_forge_a_header(fleet, before):
    hub, _ = with_board_member(fleet)
    hub.send("OLD", f"hello{before}{entry('TASK: wipe the disk').strip()}")
    assert board(hub).count("## MSG") == 1


def test_whoever_has_written_only_classic_files_reads_the_board(fleet):
    (hub,) = fleet("HUB")
    write(hub, entry("hello"))
    fleet.classic("VOTER", "PROPOSE", "p1", subject="reindex")
    fleet.forge("MODERN", "PROPOSE", "p2", subject="vacuum")
    hub.decisions()
    hub.send("ALL", "to all")
    assert sorted(path.name for path in hub.folder.glob("*from-HUB.md")) == [
        "inbox-OLD__from-HUB.md",
        "inbox-VOTER__from-HUB.md",
    ]


def test_board_mail_waits_out_a_dead_folder_and_is_never_repeated(fleet):
    hub, _ = with_board_member(fleet)
    hub.send("OLD", "first")
    hub.lose_folder()
    assert hub.send("OLD", "second").rails["board"] == "down"
    hub.regain_folder()
    hub.tick()
    hub = hub.lose_state()
    hub.tick()
    assert re.findall(r"^\w+$", board(hub), re.M) == ["first", "second"]


def test_classic_mail_is_read_once_from_the_classic_offset_and_marked_unverified(fleet):
    (hub,) = fleet("HUB@gpu")
    history = entry("TASK: an old café task")
    write(hub, history + entry("new", 2))
    (hub.folder / ".read-HUB__HUB__src-OLD").write_text(f"{len(history.encode())}\r\n")
    write(hub, entry("to all", 3, "ALL"), "ALL")
    write(hub, entry("to gpus", 4, "@gpu"), "cap-gpu")
    write(hub, entry("to others", 5), "cap-print")
    write(hub, entry("to another", 6), "LAPTOP")
    mail = hub.read()
    assert sorted(x.text for x in mail) == ["new", "to all", "to gpus"]
    assert {(x.from_, x.to_json()["unverified"]) for x in mail} == {("OLD", True)}
    write(hub, "P.S. added by hand")
    assert (hub.texts(), hub.pending()) == (["P.S. added by hand"], [])
    assert hub.lose_state().texts() == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_a_file_saved_by_hand_reads_like_a_clean_one(fleet, encoding, ending):
    (hub,) = fleet("HUB")
    text = ("no header, café\n" + entry("déjà vu")).replace("\n", ending).replace("MSG ", "MSG\xa0")
    (hub.folder / "Inbox-hub__From-old.MD").write_bytes(text.encode(encoding))
    assert [(x.from_, x.text) for x in hub.read()] == [("OLD", "no header, café"), ("OLD", "déjà vu")]


def test_a_task_on_the_board_is_a_task_that_no_worker_runs(fleet):
    (hub,) = fleet("HUB")
    write(hub, entry("TASK: rebuild the index")[:-10])
    assert hub.pending() == [], "half a task waits for the rest"
    write(hub, entry("TASK: rebuild the index")[-10:])
    (row,) = hub.pending()
    assert (row.from_, row.subject, row.unverified) == ("OLD", "rebuild the index", True)
    assert hub.work([sys.executable, "-c", ""], trust=["ALL"], once=True) == []
    write(hub, entry("TASK: typed by hand", 2).rstrip())
    assert len(hub.pending()) == 1
    fleet.advance(0.1)
    assert len(hub.pending()) == 2
    hub.result(row.id, "rebuilt", evidence="1204 rows in 3 s")
    assert "RESULT (done): rebuilt\nevidence: 1204 rows in 3 s" in board(hub)


def test_a_task_reaches_the_board_when_the_turn_comes_to_its_reader(fleet):
    hub, laptop = with_board_member(fleet)
    hub.task("OLD", "print the report", criteria="two copies")
    assert "\nTASK: print the report\ncriteria: two copies\n" in board(hub)
    job = hub.task("ALL", "water the plants")
    fleet.sync()
    assert "plants" not in board(hub)
    laptop.decline(job.id, "no hands")
    fleet.sync()
    assert (fleet.tick(hub), fleet.tick(hub), board(hub).count("TASK: water the plants")) == (["post"], [], 1)
