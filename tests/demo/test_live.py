"""`demo.py --console`. With SCREENSHOT=docs/console.png, these tests also retake the README's picture."""

import os
import re
import subprocess
import sys

import pytest

from support.browser import Client, chromium
from support.servers import find_program
from support.shell import ROOT, eventually


@pytest.fixture
def client(tmp_path):
    env = {**os.environ, **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "HOME"), str(tmp_path)), "TWINRAIL_AGENT": "coder"}
    command = [sys.executable, ROOT / "demo" / "demo.py", "--console"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            yield Client(demo.stdout.readline().strip())
        finally:
            demo.terminate()
    if os.name != "nt":
        assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])


def test_the_demo_fleet_needs_the_human_heeds_them_and_leaves_nothing_behind(client):
    state = client.get("state")
    assert [len(state[name]) for name in ("asks", "forms", "untaken", "faults")] == [2, 1, 1, 0]
    for ask in state["asks"]:
        assert client.post("approve", id=ask["id"], position=ask["position_hash"], reason="I have read it")[0] == 200
    (failed,) = client.get("list", kind="task", status="failed")["entries"]
    retry = client.post("resend", id=failed["id"])[1]
    for name in (retry["id"], *(ask["id"] for ask in state["asks"] if "command" not in ask)):
        eventually(lambda name=name: client.get("item", id=name)["status"] == "done")
    for words in ("would now run", "build 412"):
        eventually(lambda words=words: client.get("transcript", q=words)["entries"])


def test_the_demo_shows_a_held_command_a_plan_two_projects_and_who_belongs(client):
    find_program("ssh-keygen")
    with chromium() as browser:
        from playwright.sync_api import expect

        expect.set_options(timeout=30_000)
        page = browser.new_page(viewport={"width": 1280, "height": 820}, color_scheme="light")
        page.goto(client.url)
        expect(page.locator(".need")).to_have_count(4)
        expect(page.locator("main")).to_contain_text("git push --force origin main")
        if target := os.environ.get("SCREENSHOT"):
            expect(page.locator(".unsettled")).to_have_count(0)
            page.screenshot(path=ROOT / target)
        page.get_by_role("link", name="Tasks").click()
        expect(page.get_by_label("Project").locator("option")).to_have_text(["Any project", "blog", "shop"])
        page.locator(".listing a", has_text="Tag the candidate").click()
        statuses = ["done, verified", "in progress", "failed", "done, unreviewed", "blocked"]
        expect(page.locator(".steps .badge")).to_have_text(statuses)
        page.get_by_role("link", name="Fleet").click()
        expect(page.locator(".outsiders .badge")).to_have_text(["stranger", "retired"])
        expect(page.locator(".machines article", has_text="LAPTOP")).to_contain_text(re.compile("member.*shop.*blog"))
