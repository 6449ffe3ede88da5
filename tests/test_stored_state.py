"""What users stored with a release opens whole in every later one. Add a fixture for each format; never remake one."""

import json
import shutil
import zipfile

import pytest

from support.every_event import Story
from support.fleet import Room, RoomRail
from support.shell import ROOT
from twinrail import Node, Settings

ANSWERS = {
    "decisions": lambda node: [(each.id, each.status, each.done, each.position) for each in node.decisions(all=True)],
    "tasks": lambda node: [(each.text, each.status, each.holder) for each in node.tasks(all=True)],
    "unread": lambda node: [each.text for each in node.read(peek=True)],
    "pending": lambda node: [(each.action, each.position) for each in node.pending()],
    "notes": lambda node: [each.text for each in node.notes()],
    "forms": lambda node: [(each.title, each.status) for each in node.forms(all=True)],
    "problems": lambda node: [each.what for each in node.problems()],
}
ANSWERS_OF_FORMAT_2 = {
    **ANSWERS,
    "reviews": lambda node: [(each.text, each.review, len(each.reviews)) for each in node.tasks(all=True)],
    "plans": lambda node: [(each.id, each.after, each.tier, each.retried_as) for each in node.tasks(all=True)],
    "projects": lambda node: [each.project for each in (*node.tasks(all=True), *node.decisions(all=True))],
    "successors": lambda node: [(each.id, each.superseded_by) for each in node.decisions(all=True)],
    "ignored": lambda node: [each.type for decision in node.decisions(all=True) for each in decision.ignored],
    "members": lambda node: [(each.machine, each.status) for each in node.keys().machines],
    "retired": lambda node: dict(node.keys().retired),
}
FORMAT_2_S = 1_790_100_000.0
KEPT = ["everything", "the folder", "the local state"]


def open_stored(name, kept, folder, questions=ANSWERS, **options):
    """LAPTOP on a fixture, with the answers that it gives and those that it gave."""
    with zipfile.ZipFile(ROOT / "tests" / "fixtures" / name) as archive:
        archive.extractall(folder)
    settings = Settings("LAPTOP", folder / "bus", folder / "state").checked()
    if kept != "the folder":
        shutil.copytree(folder / "local", settings.local_folder)
    if kept == "the local state":
        shutil.rmtree(folder / "bus")
    laptop = Node(settings, on_warning=lambda _: None, **options)
    answers = json.loads(json.dumps({name: ask(laptop) for name, ask in questions.items()}))
    return laptop, answers, json.loads((folder / "answers.json").read_text())


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
@pytest.mark.parametrize("kept", KEPT)
def test_a_fleet_stored_in_format_1_opens_whole(tmp_path, kept):
    laptop, answers, stored = open_stored("format-1.zip", kept, tmp_path)
    with laptop:
        assert answers == stored
        assert laptop.decision("paid").answer.how == "signed"
        assert laptop.accept("open").status == "agreed"


@pytest.mark.parametrize("kept", KEPT)
def test_a_kept_copy_and_an_unheard_alert_in_format_1_still_count(tmp_path, kept):
    laptop, answers, stored = open_stored("format-1-repairs.zip", kept, tmp_path)
    laptop.close()
    # The one problem is about a file in the folder.
    assert {**answers, "problems": []} == {**stored, "problems": []}
    assert answers["problems"] == stored["problems"] or kept == "the local state"
    room = Room()
    with Node(laptop.settings, alert_rails=[RoomRail(room, "alert", two_way=False)], on_warning=lambda _: None) as node:
        node.tick()
    assert sum("passed on: " in line and "train the ranker" in line for line in room.lines) == 1


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
@pytest.mark.parametrize("kept", KEPT)
def test_reviews_plans_projects_members_and_held_commands_in_format_2_open_whole(tmp_path, kept):
    laptop, answers, stored = open_stored("format-2.zip", kept, tmp_path, ANSWERS_OF_FORMAT_2, clock=lambda: FORMAT_2_S)
    laptop.close()
    # Without the folder, its key files are reported as gone.
    assert {**answers, "problems": []} == stored
    assert not answers["problems"] or kept == "the local state"
    assert {status for _, status, _ in answers["tasks"]} >= {"done", "in-review", "waiting", "blocked", "cancelled"}
    assert (answers["retired"], answers["ignored"]) == ({"OLD": "", "PI": "NAS"}, [])


def test_the_verbs_write_what_the_first_release_wrote_byte_for_byte(tmp_path):
    """A fleet may hold machines of both, and a signature or a hash covers every byte."""
    released = (ROOT / "tests" / "fixtures" / "format-1-written.jsonl").read_bytes()
    assert Story(tmp_path).tell().splitlines() == released.splitlines()
