"""Each page's examples are typed from top to bottom. A page that takes something for granted has a stage for it."""

import contextlib
import json
import re
import subprocess
import sys

import pytest

from support.discord_stand_in import Discord
from support.git_remote import GitServer
from support.keys import Person
from support.nats_server import self_signed
from support.pages import PAGES, blocks, examples, spans
from support.reader import is_typed, parse
from support.servers import ServerProcess, find_program, free_port
from support.slack_stand_in import Slack
from support.stand_in import StandIn
from support.telegram_stand_in import Telegram
from twinrail.rails.registry import open_rail

pytestmark = pytest.mark.xdist_group("chat-servers")


class Stage:
    """`before` maps the start of a line to what has happened by the time that it is typed."""

    def __init__(self, reader, request, stack):
        self.reader, self.fixture, self.enter = reader, request.getfixturevalue, stack.enter_context
        self.before = {}

    def human_key(self):
        (self.reader.home / ".ssh").mkdir()
        return Person(self.reader.home / ".ssh", "ed25519")

    def rail(self, page, start, url):
        """The page's URL has to be well formed, but it is one on loopback that gets added."""
        (shown,) = re.findall(rf"{re.escape(start)}[^' \n]*", "\n".join(examples(page)))
        open_rail(shown).close()
        self.reader.stands_for[shown] = url

    def invitation(self, page):
        def invite():
            made = self.reader("twinrail invite LAPTOP --capability gpu --key ~/.ssh/id_ed25519 --json # on HUB")
            self.reader.stands_for["TOKEN"] = json.loads(made)["token"]

        self.human_key()
        self.rail(page, "git+ssh:", self.enter(GitServer(self.reader.home)).url())
        self.before["twinrail init --invite"] = invite

    def remember(self, placeholder, line):
        self.reader.stands_for[placeholder] = json.loads(self.reader(f"{line} --json"))[0]["id"]


def readme(stage):
    slack = stage.enter(Slack())
    stage.reader.stands_for["URL"] = slack.url("HUB")
    stage.invitation("README.md")


def agents_guide(stage):
    reader = stage.reader
    reader("twinrail init LAPTOP", "twinrail init HUB")
    (reader.shell.cwd / "schema.sql").write_text("CREATE TABLE cart (id INTEGER);\n")
    stage.before["twinrail answer"] = lambda: stage.remember("FORM", "twinrail forms")
    stage.before["twinrail task LAPTOP"] = lambda: reader.start("twinrail work --new reviewer # on LAPTOP")


def console(stage):
    key = stage.human_key().public
    stage.reader("twinrail init HUB", "twinrail send HUB hello")
    stage.before["twinrail console --key"] = lambda: stage.reader(f"twinrail keys add-human anna '{key}'")


def fleet(stage):
    syncthing = stage.fixture("syncthing")
    stage.invitation("docs/how-to/run-a-fleet.md")
    stage.reader.stands_for["~/machine-bus"] = syncthing.bus
    stage.reader.shell.env.update(STHOMEDIR=str(syncthing.home), BOT_TOKEN="hush")


def guard(stage):
    stage.human_key()
    stage.rail("docs/how-to/guard-an-agent.md", "ntfy:", stage.fixture("shared_ntfy").room().url("HUB"))


def mcp(stage):
    (stage.reader.home / "code" / "api").mkdir(parents=True)


def rails(stage):
    reader, page = stage.reader, "docs/how-to/add-a-rail.md"
    synapse, ntfy, chat = stage.fixture("shared_synapse"), stage.fixture("shared_ntfy"), stage.enter(StandIn())
    chat.answer = lambda request: (200, b"")
    for start, service in {"tgram:": Telegram, "slack:": Slack, "discord:": Discord}.items():
        stage.rail(page, start, stage.enter(service()).url("HUB"))
    stage.rail(page, "matrixs:", synapse.room().url("HUB", by_alias=True))
    stage.rail(page, "ntfys:", ntfy.room().url("HUB"))
    stage.rail(page, "ntfy:", ntfy.room().url("HUB"))
    stage.rail(page, "git+ssh:", stage.enter(GitServer(reader.home)).url())
    port, (certificate, key) = free_port(), self_signed(reader.home)
    stage.rail(page, "nats+tls:", f"nats+tls://TOKEN@127.0.0.1:{port}/fleet?ca={certificate}")
    reader.stands_for.update({"https://matrix.example.org": synapse.base, "https://chat.example.org": chat.base})
    reader.stands_for.update({"PASSWORD": synapse.password, "server.pem": certificate, "server.key": key})
    reader.stands_for["/var/lib/nats"] = reader.home / "nats"
    (line,) = [line for line in examples(page) if line.startswith("nats-server")]
    command, log = [*reader.filled(line)[1][1:], "--addr", "127.0.0.1", "--port", str(port)], reader.home / "nats.log"
    stage.enter(ServerProcess([find_program("nats-server"), *command], log, lambda: "is ready" in log.read_text()))
    reader("twinrail init HUB")


def history(stage):
    stage.reader("twinrail init HUB", "twinrail send HUB hello")


def security(stage):
    reader = stage.reader
    stage.human_key()
    stage.rail("docs/how-to/sign-approvals.md", "matrixs:", stage.fixture("shared_synapse").room().url("HUB"))
    reader("twinrail init PI", "twinrail keys init", "twinrail init HUB")
    stage.before["twinrail asks"] = lambda: reader("twinrail propose pay the invoice --id 1a2b3c4d")


def tasks(stage):
    stage.before["twinrail task @gpu draw"] = lambda: stage.remember("COUNT", "MACHINE_KEY=HUB twinrail tasks")


STAGES = {
    "README.md": readme,
    "docs/how-to/talk-to-agents.md": agents_guide,
    "docs/how-to/use-the-console.md": console,
    "docs/how-to/find-what-happened.md": history,
    "docs/how-to/run-a-fleet.md": fleet,
    "docs/how-to/guard-an-agent.md": guard,
    "docs/how-to/connect-an-agent.md": mcp,
    "docs/how-to/add-a-rail.md": rails,
    "docs/how-to/sign-approvals.md": security,
    "docs/how-to/hand-over-work.md": tasks,
}


def typed_lines(page):
    """The README's tables are examples too."""
    rows = "\n".join(row for row in PAGES[page].splitlines() if row.startswith("|")) if page == "README.md" else ""
    return [line for line in examples(page) if is_typed(line)] + [x for x in spans(rows) if x.startswith("twinrail ")]


@pytest.mark.parametrize("page", [page for page in PAGES if typed_lines(page) and page != "docs/TUTORIAL.md"])
def test_the_commands_run(reader, request, page):
    """The tutorial has a test of its own, which also reads the output."""
    with contextlib.ExitStack() as stack:
        stage = Stage(reader, request, stack)
        if page in STAGES:
            STAGES[page](stage)
        for line in typed_lines(page):
            for start in [start for start in stage.before if " ".join(parse(line)[1]).startswith(start)]:
                stage.before.pop(start)()
            reader(line)
        assert not stage.before


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_examples_run(shell, page):
    env = {**shell.env, "MACHINE_KEY": "HUB"}
    # The service runs until it gets a signal, which `test_service.py` sends it.
    for code in (each for each in blocks(page, "python") if "signal.SIGTERM" not in each):
        subprocess.run([sys.executable, "-c", code], env=env, cwd=shell.home, check=True, timeout=60)
