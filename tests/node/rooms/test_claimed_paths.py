"""One file has one claim, however it is spelled."""

import os

import pytest

from support.agents import refusal
from support.mcp_clients import Hosts
from twinrail import BadInput

API, WEB = {"TWINRAIL_AGENT": "api"}, {"TWINRAIL_AGENT": "web"}
ORDINARY = [
    "Screenshot 2026-07-11 at 9.41.02\u202fAM.png",
    "no\xa0break and\u3000wide.txt",
    "\U0001f469\u200d\U0001f4bb \u2764\ufe0f.md",
    "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645.txt",
    "\u0939\u093f\u0902\u0926\u0940 cafe\u0301.txt",
]


@pytest.fixture(params=["in Git", "in no work tree"])
def shop(request, tmp_path):
    top = tmp_path / "shop"
    for folder in ("src/db", "docs", *([".git"] if request.param == "in Git" else [])):
        (top / folder).mkdir(parents=True)
    for name in ("AGENTS.md", "src/db/caf\xe9.sql", "src/main.py"):
        (top / name).write_text("text")
    (top / "CLAUDE.md").symlink_to("AGENTS.md")
    (top / "docs/guide.md").symlink_to("../AGENTS.md")
    (top / "db").symlink_to("src/db")
    (tmp_path / "way-in").symlink_to("shop")
    os.link(top / "src/main.py", top / "hard.py")
    return top


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("AGENTS.md", "CLAUDE.md"),
        ("src/db/new.sql", "db/new.sql"),
        ("src/main.py", "db/../main.py"),
        ("src/main.py", "hard.py"),
        ("src", "hard.py"),
        ("src/db", ".//src\\db/"),
        ("src/db/caf\xe9.sql", "SRC/db/CAFE\u0301.sql"),
        ("src/main.py", "{shop}/docs/../src/main.py"),
        ("AGENTS.md", "{shop}/../way-in/CLAUDE.md"),
    ],
)
def test_two_spellings_of_one_file_clash_and_release_each_other(fleet, shop, one, other):
    fleet("HUB")
    api, web = (fleet.node("HUB", agent=name, work_dir=shop) for name in ("api", "web"))
    other = other.format(shop=shop)
    api.claim([other])
    refusal("claimed", web.claim, [one])
    assert len(api.release([one])) == 1
    api.claim([one])
    refusal("claimed", web.claim, [other])
    assert len(web.claim(["README.md"])) == 1


def test_a_path_typed_in_a_subfolder_is_the_same_path(shell, shop):
    shell.join("HUB")
    shell.cwd = shop / "src"
    shell.json("HUB", "claim", "main.py", "..\\CLAUDE.md", env=API)
    shell.cwd = shop
    for path in ("src/main.py", "db/../main.py", "AGENTS.md"):
        assert "has claimed" in shell("HUB", "claim", path, env=WEB).err
    assert len(shell.json("HUB", "release", "src/main.py", env=API)) == 1
    shell.json("HUB", "claim", "src/main.py", env=WEB)


def test_a_server_in_a_subfolder_of_the_work_tree_claims_its_own_files(fleet, shop):
    fleet("HUB")
    fleet.node("HUB", agent="api", work_dir=shop / "src").claim(["main.py"])
    refusal("claimed", fleet.node("HUB", agent="web", work_dir=shop).claim, ["src/main.py"])


def test_a_claim_on_a_link_that_another_machine_did_not_follow_covers_its_target(fleet, shop):
    hub, laptop = fleet("HUB", "LAPTOP")
    assert [each.path for each in laptop.claim(["CLAUDE.md"])] == ["CLAUDE.md"]
    fleet.sync()
    refusal("claimed", fleet.node("HUB", agent="web", work_dir=shop).claim, ["AGENTS.md"])


def test_ordinary_names_are_claimed_and_handed_over_as_they_are(shell):
    shell.join("HUB")
    hosts = Hosts(shell)
    try:
        api = hosts.bare("HUB", "api")
        for name in ORDINARY:
            (hosts.project("api") / name).write_text("text")
            assert name in api("claim", action="take", paths=[name])
            assert name in api("handoff", file=name, to="HUB/web")
        assert "control" in api.refused("handoff", file="a\u202eb", to="HUB/web")
    finally:
        hosts.close()
    assert [os.path.basename(each["file"]) for each in shell.json("HUB", "read", env=WEB)] == ORDINARY


@pytest.mark.parametrize("name", ["a\x1b[2Jb", "a\nb", "a\x85b", "a\u2028b", "gpj.\u202eexe", "a\0b"])
def test_controls_and_direction_overrides_are_no_path(fleet, name):
    (hub,) = fleet("HUB")
    with pytest.raises(BadInput, match="is not a path"):
        hub.claim([name])


def test_a_path_from_the_home_folder_needs_no_shell_to_be_the_same_file(fleet, shop, monkeypatch):
    monkeypatch.setenv("HOME", str(shop.parent))
    monkeypatch.setenv("USERPROFILE", str(shop.parent))
    test_two_spellings_of_one_file_clash_and_release_each_other(fleet, shop, "AGENTS.md", "~/shop/CLAUDE.md")
