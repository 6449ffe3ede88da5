"""What users stored with a release opens whole in every later one. Add a fixture for each format; never remake one."""

import json
import shutil
import zipfile

import pytest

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


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
@pytest.mark.parametrize("kept", ["everything", "the folder", "the local state"])
def test_a_fleet_stored_in_format_1_opens_whole(tmp_path, kept):
    with zipfile.ZipFile(ROOT / "tests" / "fixtures" / "format-1.zip") as archive:
        archive.extractall(tmp_path)
    settings = Settings("LAPTOP", tmp_path / "bus", tmp_path / "state").checked()
    if kept != "the folder":
        shutil.copytree(tmp_path / "local", settings.local_folder)
    if kept == "the local state":
        shutil.rmtree(tmp_path / "bus")
    with Node(settings, on_warning=lambda _: None) as laptop:
        answers = {name: ask(laptop) for name, ask in ANSWERS.items()}
        assert json.loads(json.dumps(answers)) == json.loads((tmp_path / "answers.json").read_text())
        assert laptop.decision("paid").answer.how == "signed"
        assert laptop.accept("open").status == "agreed"
