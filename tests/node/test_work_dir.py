"""A node with a `work_dir` works there, wherever its process stands."""

import sys

import pytest

from support.schedulers import put_script
from twinrail import NotFound


@pytest.fixture
def shop(tmp_path, monkeypatch):
    for folder in ("shop/api", "shop/.git", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "shop" / ".git" / "HEAD").write_text("ref: refs/heads/cart\n")
    monkeypatch.chdir(tmp_path / "elsewhere")
    return (tmp_path / "shop").resolve()


@pytest.mark.parametrize(
    "joins",
    [
        lambda agent: agent.join(),
        lambda agent: agent.join(project="."),
        lambda agent: agent.join_channel("release"),
        lambda agent: agent.take_floor("migrating"),
    ],
)
def test_an_agent_is_seen_in_its_work_dir_however_it_joins(fleet, shop, joins):
    fleet("HUB", "LAPTOP")
    api = fleet.node("HUB", agent="api", work_dir=shop)
    joins(api)
    assert (api.whoami().folder, api.whoami().branch) == ("shop", "cart")


def test_a_file_is_handed_over_from_the_work_dir(fleet, shop):
    fleet("HUB", "LAPTOP")
    (shop / "schema.sql").write_text("the shop's")
    (shop.parent / "elsewhere" / "schema.sql").write_text("another")
    assert fleet.node("HUB", work_dir=shop).handoff("schema.sql", "LAPTOP").size_bytes == len("the shop's")


def test_a_launcher_works_in_the_work_dir_or_below_it(fleet, shop):
    fleet("HUB", "LAPTOP")
    hub = fleet.node("HUB", work_dir=shop)
    added = [hub.add_launcher("a", [sys.executable], trust=["HUB"], folder=each) for each in (None, "api")]
    assert [each.folder for each in added] == [str(shop), str(shop / "api")]


@pytest.mark.posix(reason="the program is a shell script")
def test_a_program_with_a_relative_path_is_found_in_the_work_dir(fleet, shop):
    _, laptop = fleet("HUB", "LAPTOP")
    put_script(shop / "count", "echo 4 words")
    put_script(shop.parent / "elsewhere" / "stray", "echo 5 words")
    hub, task = fleet.node("HUB", work_dir=shop), laptop.task("HUB", "count these four words")
    fleet.sync()
    assert hub.add_launcher("a", ["./count"], trust=["HUB"]).command == [str(shop / "count")]
    with pytest.raises(NotFound):
        hub.work(["./stray"], trust=["LAPTOP"], once=True)
    assert [(each.id, each.status) for each in hub.work(["./count"], trust=["LAPTOP"], once=True)] == [
        (task.id, "done")
    ]


def test_a_held_command_is_asked_for_in_a_folder_below_the_work_dir(fleet, shop):
    fleet("HUB", "LAPTOP")
    hub = fleet.node("HUB", work_dir=shop)
    ids = [hub.guard("git push --force", folder=each, timeout_s=0).id for each in ("api", shop / "api", None)]
    assert ids[0] == ids[1] != ids[2]
