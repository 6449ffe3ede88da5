"""Finding a caller's project, and the code in its work tree."""

import shutil

import pytest

from support.projects import commit, git, project, repository
from twinrail import BadInput, Code
from twinrail.text import render

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="needs git")


def project_in(fleet, folder):
    folder.mkdir(parents=True, exist_ok=True)
    return fleet.node("HUB", agent="api", work_dir=folder).whoami().project


@needs_git
def test_the_file_is_looked_for_up_to_the_top_of_the_work_tree(fleet, tmp_path):
    fleet("HUB")
    outer = project(tmp_path, "outer")
    shop, plain = repository(outer / "shop", project="Shop"), repository(outer / "plain")
    git(shop, "worktree", "add", "-q", tmp_path / "linked")
    git(shop, "submodule", "add", "-q", plain, "vendor")
    folders = (shop / "src" / "db", tmp_path / "linked" / "src", shop / "vendor", plain, outer / "no" / "git")
    assert [project_in(fleet, each) for each in folders] == ["shop", "shop", "", "", "outer"]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".twinrail.json", '{"project": "shop",}', "line 1"),
        (".twinrail.json", '{"project": ["shop"]}', '"project" should be text'),
        (".twinrail.json", '{"project": "my shop"}', "cannot be a project's name"),
        (".twinrail.json", '{"project": "shop", "review": true}', '"review" should be text'),
        (".twinrail.json", '{"project": "shop", "review": "ALL"}', 'at "review"'),
        (".twinrail.json", '{"projet": "shop"}', "names no project"),
        (".twinrail.json", "", "names no project"),
        (".twinrail.json", "\ufeff", "names no project"),
        (".twinrail.json.txt", '{"project": "shop"}', "rename it"),
    ],
)
def test_a_file_that_cannot_be_understood_stops_the_agent_and_names_the_cause(fleet, tmp_path, name, text, cause):
    fleet("HUB")
    fleet.node("HUB", work_dir=project(tmp_path, "blog")).send("ALL", "publish the post")
    (shop := tmp_path / "shop").mkdir()
    (shop / name).write_text(text, "utf-8")
    api, human = fleet.node("HUB", agent="api", work_dir=shop), fleet.node("HUB", work_dir=shop)
    for verb in (api.read, api.pending, api.notes, lambda: human.send("ALL", "hello"), lambda: human.propose("go")):
        with pytest.raises(BadInput, match=cause):
            verb()
    assert [each.text for each in human.transcript().entries] == ["publish the post"]
    assert any(name in each.what for each in human.doctor().problems)


def test_a_misspelled_key_is_named(fleet, tmp_path):
    fleet("HUB")
    (project(tmp_path, "shop") / ".twinrail.json").write_text('{"Project": "shop", "reveiw": "any"}', "utf-16")
    api = fleet.node("HUB", agent="api", work_dir=tmp_path / "shop")
    assert api.whoami().project == "shop"
    assert 'unknown key "reveiw"' in api.warnings[0]


@pytest.fixture
def committed(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    decision = hub.propose("reindex at 03:30")
    fleet.sync()
    laptop.accept(decision.id)
    fleet.sync()
    hub.commit(decision.id)
    fleet.sync()
    return decision.id


@needs_git
def test_status_says_when_two_verifiers_looked_at_different_commits(fleet, tmp_path, committed):
    origin = repository(tmp_path / "origin")
    git(tmp_path, "clone", "-q", origin, clone := tmp_path / "clone")
    old, new = git(origin, "rev-parse", "HEAD"), commit(origin)
    (clone / "notes.txt").write_text("not added")
    hub, laptop = fleet.node("HUB", work_dir=origin), fleet.node("LAPTOP", work_dir=clone)
    assert hub.run_check(committed, ["git", "rev-parse", "HEAD"]).proofs[0].check.tail.strip() == new
    laptop.verify(committed, "the index has 4,120 rows")
    fleet.sync()
    status = hub.status(committed)
    assert {each.machine: each.code for each in status.proofs} == {
        "HUB": Code(new, "main", False),
        "LAPTOP": Code(old, "main", True),
    }
    assert "looked at different commits" in render.decision(status, "")

    git(clone, "pull", "-q")
    assert "different commits" not in render.decision(laptop.verify(committed, "the index has 4,120 rows"), "")


@needs_git
def test_an_unborn_branch_a_detached_head_and_a_secret_in_a_branch(fleet, tmp_path, committed):
    (folder := tmp_path / "shop").mkdir()
    hub = fleet.node("HUB", work_dir=folder)

    def code():
        return hub.verify(committed, "the index has 4,120 rows").proofs[0].code

    assert code() is None
    git(folder, "init", "-q", "-b", "first")
    assert code() == Code("", "first", False)
    head = commit(folder)
    git(folder, "checkout", "-q", "--detach")
    assert code() == Code(head, "", False)
    git(folder, "checkout", "-q", "-b", "try/ghp_" + "a1B2c3D4e5F6" * 3)
    assert code().branch.startswith("try/[redacted")


@needs_git
def test_a_proof_is_recorded_although_git_fails_or_is_missing(fleet, tmp_path, committed, monkeypatch):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / ".git").write_text("gitdir: gone")
    hub = fleet.node("HUB", work_dir=tmp_path / "shop")
    assert "code" not in hub.verify(committed, "the index has 4,120 rows").proofs[0].to_json()
    assert "`git status` failed" in hub.warnings[0]
    monkeypatch.setenv("PATH", str(tmp_path))
    assert hub.verify(committed, "the index has 4,121 rows").proofs[0].code is None
