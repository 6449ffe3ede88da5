import ast
import re
import subprocess
import sys

import pytest

from support.shell import REFERENCE, eventually
from twinrail.text import guide


def id_in(text):
    return re.search(r"#(\w+)", text)[1]


@pytest.fixture
def pair(shell, hosts):
    shell.join("HUB", "LAPTOP")
    agents = hosts.bare("HUB", "api"), hosts.bare("LAPTOP", "web")
    for agent in agents:
        agent("join")
    return agents


def test_no_tool_reaches_what_is_the_humans_or_runs_a_command():
    barred = {"approve", "deny", "settle", "refuse_form", "clear_floor", "resume", "add_launcher", "run_check", "work"}
    for path in (REFERENCE / "twinrail" / "mcp" / "tools").glob("*.py"):
        used = [x for x in ast.walk(ast.parse(path.read_bytes())) if isinstance(x, ast.Attribute)]
        assert not {x.attr for x in used if ast.unparse(x.value).endswith("node")} & {*barred, "answer"}, path


def test_an_agent_asks_whether_it_may_run_a_command(shell, pair):
    api, _ = pair
    assert api("ask", command="git status") == "harmless"
    name = id_in(held := api("ask", command="git push --force"))
    assert "do not run it" in held and "twinrail approve" not in held
    assert "goes alone" in api.refused("ask", command="git push --force", title="may I?")
    shell.json("LAPTOP", "approve", name, "go")
    assert "The human approved this" in api("listen")
    assert api("ask", command="git push --force").startswith(f"released by #{name}")
    assert id_in(api("ask", command="git push --force")) != name


def test_a_risky_decision_waits_for_the_human_whatever_the_agents_do(shell, pair):
    api, web = pair
    proposed = api("propose", subject="drop the production database", tier="0")
    name = id_in(proposed)
    assert "next: wait for the human" in proposed and "twinrail approve" not in proposed
    assert "is one of" in web.refused("decide", id=name, action="approve", text="fine")
    web.reply(web.begin("decide", id=name, action="accept"))
    api.refused("decide", id=name, action="commit")
    assert shell.json("HUB", "status", name)["status"] == "escalated"


def test_status_also_searches_and_gives_a_brief(pair):
    api, web = pair
    name = id_in(api("propose", subject="Prices include VAT"))
    assert web("status", search="price", since="1h").endswith("[proposed]\n| Prices include VAT")
    assert f"#{name} [proposed, waits for LAPTOP]" in web("status", since="1d")
    assert "id alone" in web.refused("status", id=name, search="price")


def test_a_counter_replaces_the_position_and_listen_tells_of_it(pair):
    api, web = pair
    proposed = api("propose", subject="reindex at 03:30", details="nightly")
    name, seen = id_in(proposed), re.search(r"position (\w+)", proposed)[1]
    assert web("listen", timeout=0).startswith(f"respond #{name}")
    assert web("listen", timeout=0).endswith("await you: 1, see status()")
    assert "| 04:00" in web("decide", id=name, action="counter", text="04:00")
    assert "04:00" in api("listen", timeout=0)
    assert re.search(r"reindex at 03:30 \(\d+ s ago\)", web("status"))
    api.refused("decide", id=name, action="accept", position=seen)
    assert "[REJECTED]" in api("decide", id=name, action="reject", text="too late")


def test_the_protocol_is_short_and_names_its_sections(pair):
    rules = pair[0]("join")
    assert f"twinrail protocol {guide.VERSION}" in rules and len(rules) < 1200
    for name in rules.rpartition(": ")[2].rstrip(".").split(", "):
        assert guide.SECTIONS[name] in pair[0]("join", section=name)


def test_a_task_with_wait_is_ask_and_answer(pair):
    api, web = pair
    asking = api.begin("task", to="web", text="which port?", wait=50)
    name = id_in(web("listen"))
    assert "[ACKED]" in web("work", id=name, action="ack")
    assert "evidence" in web.refused("work", id=name, action="done", text="8080")
    web("work", id=name, action="done", text="8080", evidence="vite.config.ts line 7")
    assert "| 8080" in api.text(asking)
    assert "stays open" in api("task", to="web", text="and the host?", wait=0.01)


def test_a_backlog_comes_in_pages_and_a_huge_message_can_be_read_whole(shell, pair):
    api, _ = pair
    huge = "".join(f"{n:06}" for n in range(9000))
    code = "import sys, twinrail; twinrail.Node().send_many(('HUB/api', x) for x in sys.stdin.read().split())"
    texts = " ".join([*(f"m{n}" for n in range(25)), huge])
    subprocess.run(
        [sys.executable, "-c", code], env={**shell.env, "MACHINE_KEY": "LAPTOP"}, input=texts.encode(), check=True
    )
    assert api("listen", peek=True).startswith("26 unread")
    first, second, third = api("listen"), api("listen"), api("listen")
    assert first.endswith("6 more unread; listen again")
    assert re.findall(r"^\| (m\d+)$", f"{first}\n{second}", re.M) == [f"m{n}" for n in range(25)]
    assert len(third) <= 20_000 and f'status("{id_in(third)}")' in third
    whole = "\n".join(api("status", id=id_in(third), page=page) for page in (1, 2, 3))
    assert "".join(re.findall(r"^\| (.*)", whole, re.M)) == huge


def test_the_floor_and_a_stop_refuse_with_what_an_agent_needs(shell, pair):
    api, web = pair
    api("floor", action="take", text="main is broken")
    assert re.search(r'^floor_held: .*\n.*"holder": "HUB/api".*retry_after', web.refused("say", to="ALL", text="hi"))
    assert "hands: LAPTOP/web" in web("floor", action="raise")
    assert api("floor", action="pass").startswith("LAPTOP/web holds")
    assert "is free" in web("floor", action="drop")
    assert api("floor", action="status") == "nobody holds a floor"
    eventually(lambda: api("listen", timeout=0) == "no new mail")
    waiting = api.begin("listen")
    shell.json("LAPTOP", "stop", "lunch")
    assert api.text(waiting).startswith("stop #")
    assert api.refused("say", to="web", text="hi").startswith("stopped:")


def test_presence_notes_claims_and_questions(pair):
    api, web = pair
    api("set_status", text="migrating")
    assert '"migrating"' in web("ping", name="api")
    api("note", text="use port 8080", topic="ports")
    assert (web("notes", topic="ports").splitlines()[-1], web("notes", topic="other")) == (
        "| use port 8080",
        "no notes",
    )
    api("claim", action="take", paths="src/db")
    assert web.refused("claim", action="take", paths=["src"]).startswith("claimed:")
    assert (api("claim", action="release"), web("claim", action="list")) == ("released: src/db", "no claims")
    api("ask", withdraw=id_in(api("ask", title="Which licence?")))
    assert web("ask") == "no open questions"
    api("leave")
    assert "HUB/api" not in web("peers")


def test_a_secret_is_replaced_and_the_agent_is_told(pair):
    api, web = pair
    token = "ghp_" + "a1B2" * 9
    assert "warning: a secret was replaced" in api("say", to="web", text=f"use {token}")
    assert token not in web("listen")


def test_only_visible_files_of_the_project_are_handed_off(shell, hosts, pair):
    api, project, private = pair[0], hosts.project("api"), hosts.project("api-private") / "plan.txt"
    private.write_text("mine")
    (project / ".env").write_text("mine")
    links = []
    if sys.platform != "win32":
        (project / "link").symlink_to(private)
        links = ["link"]
    for name in (str(private), "../api-private/plan.txt", *links):
        assert api.refused("handoff", file=name, to="web").startswith("outside_project:")
    assert api.refused("handoff", file=".env", to="web").startswith("hidden_file:")
    assert not list(shell.bus.glob("_handoff/*"))
