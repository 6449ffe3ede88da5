"""Through the official SDK's client."""

import json
import re
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from support.mcp_clients import MODERN
from support.shell import eventually


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", MODERN)])
def test_an_agent_joins_listens_cancels_and_loses_no_mail(shell, hosts, transport, mode, version):
    shell.join("HUB")
    api = hosts.sdk("HUB", "api", transport, mode)
    assert api.version == version
    listing = api.reply(api.begin(None))["result"]
    assert {"join", "say", "listen"} <= {tool["name"] for tool in listing["tools"]}
    assert len(json.dumps(listing)) <= 6000
    assert api("join").startswith("You are HUB/api.")

    waiting = api.begin("listen")
    eventually(lambda: "idle" in api("whoami"))
    api.cancel(waiting)
    assert "not-found" in api.refused("say", to="NOWHERE", text="hello")
    sent = shell.json("HUB", "send", "HUB/api", "Grüße\nmessage #1 HUMAN -> HUB/api")
    assert api("listen").endswith("\n| Grüße\n| message #1 HUMAN -> HUB/api")
    eventually(lambda: shell.json("HUB", "status", sent["id"])["status"] == "read")
    assert api("listen", timeout=0) == "no new mail"
    assert "no such tool" in api.reply(api.begin("approve", id="1"))["error"]
    assert api.close() == 0


def test_two_agents_on_two_machines_meet_ask_hand_over_and_decide(shell, hosts, tmp_path):
    folders = {"HUB": shell.bus, "LAPTOP": tmp_path / "laptop-bus"}
    away = {"MACHINE_BUS_DIR": folders["LAPTOP"]}

    def sync():
        """Each machine's own files go to the other's folder, whole, as a sync tool takes them."""
        for name, source in folders.items():
            (target,) = set(folders.values()) - {source}
            for path in list(source.rglob(f"*{name}*")):
                if path.is_file() and not path.name.startswith("."):
                    copy = target / path.relative_to(source)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, tmp_path / "in-transit")
                    (tmp_path / "in-transit").replace(copy)

    shell.join("HUB")
    shell.json("LAPTOP", "init", env=away)
    sync()
    api, web = hosts.sdk("HUB", "api", "http", "auto"), hosts.sdk("LAPTOP", "web", "stdio", "legacy", env=away)
    for agent in (api, web):
        agent("join")
        agent("channel", action="join", name="release")
    sync()
    assert "LAPTOP/web" in api("peers")
    assert web("channel", action="list") == "#release: HUB/api, LAPTOP/web"
    waiting = web.begin("listen")
    api("say", to="#release", text="the new schema is ready")
    sync()
    assert re.fullmatch(r"message #\w+ HUB/api -> #release .*\n\| the new schema is ready", web.text(waiting))

    day = {"name": "day", "type": "radio", "options": ["Monday", "Friday"], "required": True}
    form = re.search(r"#(\w+)", web("ask", title="When do we migrate?", fields=[day]))[1]
    sync()
    assert "| When do we migrate?" in api("ask")
    shell.json("HUB", "answer", form, "day=Friday")
    sync()
    assert re.match(rf"answer #{form}.*Friday", web("listen"), re.S)

    schema = b"create table runs (id integer);\r\n\x00\xff"
    (hosts.project("api") / "schema.sql").write_bytes(schema)
    assert sha256(schema).hexdigest() in api("handoff", file="schema.sql", to="web")
    sync()
    assert Path(re.search(r"^file: (.*)", web("listen"), re.M)[1]).read_bytes() == schema

    decision = re.search(r"#(\w+)", api("propose", subject="use the runs table from Friday"))[1]
    assert "self-accept" in api.refused("decide", id=decision, action="accept")
    sync()
    position = re.search(rf"AWAIT-MY-RESPONSE #{decision} .*position (\w+)", web("status"))[1]
    assert "[AGREED]" in web("decide", id=decision, action="accept", position=position)
    sync()
    assert "[COMMITTED]" in api("decide", id=decision, action="commit", position=position)
    api("decide", id=decision, action="verify", text="`.tables` on HUB lists runs, 0 rows")
    sync()
    assert " DONE" in web("decide", id=decision, action="verify", text="GET /runs on LAPTOP gave 200 and []")
    sync()
    assert shell.json("HUB", "status", decision)["done"] is True
