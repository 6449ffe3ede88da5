import json
import os
import random
import re
import subprocess

import pytest

from support.mcp_clients import Bare
from twinrail import BadInput, Settings, TwinrailError
from twinrail.hosts.json_text import JsonText
from twinrail.hosts.setup import ProjectFiles, plan
from twinrail.hosts.table import HOSTS

SERVERS = '{\n\t"mcpServers": {\n\t\t"db": {"command": "db", "args": ["é"]}\n\t},\n\t"n": 1.50\n}\n'
THEIRS = {
    ".mcp.json": SERVERS,
    ".cursor/mcp.json": '{"mcpServers":{}}',
    ".gemini/settings.json": '// mine\n{\n  "theme": "a // b", /* why */\n  "list": [1,], // last\n}',
    ".claude/settings.json": json.dumps({"hooks": {"Stop": [{"hooks": [{"command": "make lint"}]}]}}, indent=4),
    ".codex/config.toml": 'note = """\n[mcp_servers.twinrail]\n"""\n\n[mcp_servers.db] # x\nargs = [\n ["a"], # ]\n]',
    "AGENTS.md": "# Rules\n\nBe kind.",
    "GEMINI.md": "",
    ".cursor/hooks.json": '{"version": 1, "hooks": {"stop": [{"command": "make lint"}]}}',
}
posix = pytest.mark.posix(reason="needs a POSIX shell, links or file modes")


def tree(folder):
    return {x.relative_to(folder).as_posix(): x.read_bytes() if x.is_file() else None for x in folder.rglob("*")}


class Folder:
    def __init__(self, root):
        self.path, self._state = root.resolve() / "api", root / "state"
        self.path.mkdir()

    def write(self, name, data):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(data if isinstance(data, bytes) else data.encode())

    def text(self, name):
        return (self.path / name).read_bytes().decode()

    def setup(self, host, *, undo=False, command=("/opt/a b/twinrail",), agent="", state=""):
        project = ProjectFiles(str(self.path), str(self._state / state))
        return {each.action for each in project.apply(plan(host, command, agent, None), undo=undo)}


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


@pytest.mark.parametrize("saved_as", [None, "utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("host", HOSTS)
def test_setup_can_be_repeated_and_undone_to_the_byte(folder, host, saved_as):
    for name, text in THEIRS.items() if saved_as else ():
        folder.write(name, (text if saved_as == "utf-8" else text.replace("\n", "\r\n")).encode(saved_as))
    before = tree(folder.path)
    assert folder.setup(host) <= {"created", "updated"}
    after = tree(folder.path)
    for name, data in before.items():
        rest = iter(after[name] or b"")
        assert all(byte in rest for byte in data or b""), f"{name} has lost something"
        if data and b"\r\n" in data:
            assert after[name].count(b"\n") == after[name].count(b"\r\n")
    assert folder.setup(host) == {"unchanged"} and tree(folder.path) == after
    folder.setup(host, command=("/moved/twinrail",), agent="tester")
    assert b"/opt/" not in b"".join(filter(None, tree(folder.path).values()))
    folder.setup(host, undo=True)
    assert tree(folder.path) == before
    assert folder.setup(host, undo=True) == {"unchanged"}


def test_undo_keeps_what_was_added_since_even_on_another_machine(folder):
    for name, text in THEIRS.items():
        folder.write(name, text)
    for host in ("claude", "codex", "gemini"):
        folder.setup(host)
    folder.write(".mcp.json", folder.text(".mcp.json").replace("1.50", "2.50"))
    folder.write(".codex/config.toml", folder.text(".codex/config.toml") + "\n[later]\nx = 1\n")
    folder.write("AGENTS.md", folder.text("AGENTS.md") + "Be brief.\n")
    folder.setup("claude")
    folder.setup("claude", undo=True)
    folder.setup("codex", undo=True)
    folder.setup("gemini", undo=True, state="elsewhere")
    assert folder.text(".mcp.json") == SERVERS.replace("1.50", "2.50")
    assert folder.text(".codex/config.toml") == THEIRS[".codex/config.toml"] + "\n\n[later]\nx = 1\n"
    assert folder.text("AGENTS.md") == "# Rules\n\nBe kind.\nBe brief.\n"
    assert folder.text(".gemini/settings.json") == THEIRS[".gemini/settings.json"]


def test_the_users_additions_to_the_entry_and_their_own_skill_stay(folder):
    folder.write(".mcp.json", '{"mcpServers": {"twinrail": {"command": "x", "args": ["mcp"], "env": {"A": "1"}}}}')
    folder.write(".claude/skills/twinrail/SKILL.md", "mine")
    folder.write(
        ".codex/config.toml", '[mcp_servers."twinrail"]\nargs = ["mcp"]\n[mcp_servers.twinrail.env]\nA = "1"\n'
    )
    before = tree(folder.path)
    for host in ("claude", "codex"):
        folder.setup(host, agent="tester")
    assert json.loads(folder.text(".mcp.json"))["mcpServers"]["twinrail"]["env"] == {
        "A": "1",
        "TWINRAIL_AGENT": "tester",
    }
    assert folder.text(".codex/config.toml").endswith('env]\nA = "1"\nTWINRAIL_AGENT = "tester"\n')
    assert folder.text(".claude/skills/twinrail/SKILL.md") == "mine"
    for host in ("claude", "codex"):
        folder.setup(host, undo=True)
    assert tree(folder.path) == before


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("claude", ".claude/settings.json", '{\n"a": 1\n"b": 2}', "line 3, column 1"),
        ("claude", ".claude/settings.json", '{"hooks": {"Stop": {}}}', '"hooks.Stop" should be a list'),
        ("claude", ".mcp.json", "[]", "the whole file should be an object"),
        ("claude", ".mcp.json", '{"a": 1, "a": 2}', "given twice"),
        ("claude", ".mcp.json", '{"a": ' + "[" * 5000, "too deep"),
        ("cursor", ".cursor/mcp.json", '{"mcpServers": {"twinrail": {"url": "x"}}}', "does not run"),
        ("gemini", ".gemini/settings.json", "{“a”: 1}", "straight double quotes"),
        ("gemini", "GEMINI.md", "<!-- twinrail: begin -->\nmine", "not one pair"),
        ("cursor", ".cursor/hooks.json", '{"hooks": {"stop": 1}}', '"hooks.stop" should be a list'),
        ("codex", ".codex/config.toml", '[mcp_servers.twinrail]\nargs = ["mcp"]\nenv_vars = "A"', "should be a list"),
        ("codex", ".codex/config.toml", 'a = 1\nb = "open', "line 2"),
        ("codex", ".codex/config.toml", "mcp_servers = { db = {} }", "cannot be added to"),
        ("codex", ".codex/config.toml", "[[mcp_servers]]", "cannot be added to"),
        ("codex", ".codex/config.toml", '[mcp_servers]\ntwinrail.args = ["mcp"]', "cannot be added to"),
        ("codex", ".codex/config.toml", '[mcp_servers]\n"twin\\u0072ail" = {}', "not a table which runs"),
    ],
)
def test_a_file_that_cannot_be_merged_is_named_and_nothing_changes(folder, host, name, text, cause):
    folder.write(name, text)
    before = tree(folder.path)
    with pytest.raises(BadInput) as refusal:
        folder.setup(host)
    assert str(refusal.value).startswith(name) and cause in str(refusal.value)
    assert tree(folder.path) == before


@posix
def test_modes_and_links_are_kept_and_no_link_leads_out_of_the_project(folder, tmp_path):
    folder.write("CLAUDE.md", "rules\n")
    (folder.path / "CLAUDE.md").chmod(0o640)
    (folder.path / "AGENTS.md").symlink_to("CLAUDE.md")
    (folder.path / "GEMINI.md").symlink_to(tmp_path / "outside")
    folder.setup("codex")
    assert "twinrail" in folder.text("CLAUDE.md") and (folder.path / "CLAUDE.md").stat().st_mode & 0o777 == 0o640
    with pytest.raises(BadInput, match="outside the project"):
        folder.setup("gemini")


@posix
def test_what_setup_wrote_runs_and_server_and_hook_are_one_agent(shell, hosts):
    project, env = hosts.project("it's $HOME"), {**shell.env, "MACHINE_KEY": "HUB"}
    run = shell("HUB", "setup", "claude", "--project", project, "--agent", "Tester")
    assert run.code == 0 and "`twinrail init`" in run.err and not (shell.home / ".claude").exists()
    entry = json.loads((project / ".mcp.json").read_text())["mcpServers"]["twinrail"]
    server = Bare([entry["command"], *entry["args"]], env={**env, **entry["env"]}, cwd=project)
    try:
        assert server("join").startswith("You are HUB/tester.")
    finally:
        server.close()
    shell.json("HUB", "send", "tester", "hello")
    (group,) = json.loads((project / ".claude" / "settings.json").read_text())["hooks"]["Stop"]
    env["CLAUDE_PROJECT_DIR"], given = str(project), b'{"hook_event_name": "Stop"}'
    done = subprocess.run(
        group["hooks"][0]["command"], shell=True, env=env, cwd=os.sep, input=given, stdout=-1, timeout=60
    )
    assert json.loads(done.stdout)["decision"] == "block"


@pytest.mark.parametrize("seed", range(2))
def test_json_is_edited_as_the_standard_reader_would_see_it(seed):
    rng = random.Random(seed)

    def value(depth):
        if depth and rng.random() < 0.6:
            return {rng.choice('abc}"/'): value(depth - 1) for _ in range(rng.randrange(3))}
        return rng.choice([1, "//", '"', "é", [], [1, {}], None])

    for _ in range(300):
        before = {key: value(3) for key in rng.sample("xyz", rng.randrange(4))}
        document = JsonText(json.dumps(before, indent=rng.choice([None, 0, 2, "\t"]), ensure_ascii=False), "\n")
        document.set(("new", "deep"), {"k": [1]})
        assert json.loads(document.text) == {**before, "new": {"deep": {"k": [1]}}}
        gone = rng.choice([*before, "new"])
        document.remove((gone,))
        document.remove(("new", "deep"))
        assert json.loads(document.text) == {key: item for key, item in before.items() if key != gone}


@pytest.mark.parametrize("damage", ['{"AGENTS.md": {"before": null,}', '{"AGENTS.md": {"before": "?", "after": ""}}'])
@pytest.mark.parametrize("undo", [False, True])
def test_a_damaged_record_of_what_setup_changed_is_reported_and_kept(folder, tmp_path, damage, undo):
    folder.write("AGENTS.md", "mine\n")
    folder.setup("codex")
    (record,) = (tmp_path / "state" / "setup").glob("*.json")
    record.write_text(damage)
    before = tree(folder.path)
    with pytest.raises(TwinrailError, match=f"{record.name} is damaged"):
        folder.setup("codex", undo=undo)
    assert (record.read_text(), tree(folder.path)) == (damage, before)
    record.unlink()
    folder.setup("codex", undo=True)
    assert folder.text("AGENTS.md") == "mine\n"


def test_an_unknown_host_gets_no_other_hosts_files():
    with pytest.raises(BadInput, match="there is no host 'emacs'; name one of claude, "):
        plan("emacs", ["twinrail"], "", None)


@pytest.mark.parametrize("command", ["twinrail", "/opt/my-launcher --quiet"])
@pytest.mark.parametrize("host", ["claude", "codex", "gemini", "cursor"])
def test_what_the_release_wrote_is_upgraded_or_taken_out(shell, release, folder, tmp_path, host, command):
    def setup(version, project, *words):
        version.json("HUB", "setup", host, "--project", project, "--command", command, *words)
        return tree(project)

    (tmp_path / "fresh").mkdir()
    fresh = setup(shell, tmp_path / "fresh")
    setup(release, folder.path)
    assert setup(shell, folder.path, "--undo") == {}
    setup(release, folder.path)
    upgraded = setup(shell, folder.path)
    assert {name: words_in(data) for name, data in upgraded.items()} == {x: words_in(fresh[x]) for x in fresh}
    assert setup(shell, folder.path, "--undo") == {}


def words_in(data):
    return sorted(re.findall(rb"[\w-]+", data or b""))


def test_an_upgrade_keeps_the_users_limit_variables_and_values(folder):
    hooks = {"Stop": [{"hooks": [{"command": "twinrail hook"}, {"command": "twinrail hook --wait --timeout 90"}]}]}
    folder.write(".claude/settings.json", json.dumps({"hooks": hooks}))
    folder.write(".codex/config.toml", '[mcp_servers.twinrail]\nargs = ["mcp"]\nenv_vars = ["MINE", "MACHINE_KEY"]\n')
    folder.write(
        ".gemini/settings.json", '{"mcpServers": {"twinrail": {"args": ["mcp"], "env": {"MACHINE_KEY": "A"}}}}'
    )
    for host in ("claude", "codex", "gemini"):
        folder.setup(host)
        assert folder.setup(host) == {"unchanged"}
    assert folder.text(".claude/settings.json").count("hook --wait --timeout 90") == 1
    assert [folder.text(".codex/config.toml").count(x) for x in ("MINE", "MACHINE_KEY", "HTTPS_PROXY")] == [1, 1, 1]
    assert json.loads(folder.text(".gemini/settings.json"))["mcpServers"]["twinrail"]["env"]["MACHINE_KEY"] == "A"


@posix
@pytest.mark.parametrize(("link", "real"), [("GEMINI.md", "AGENTS.md"), ("AGENTS.md", "GEMINI.md")])
@pytest.mark.parametrize(("first", "last"), [("gemini", "codex"), ("codex", "gemini")])
def test_a_block_that_two_hosts_read_goes_with_the_last_of_them(folder, link, real, first, last):
    folder.write(real, "Be kind.")
    (folder.path / link).symlink_to(real)
    before = tree(folder.path)
    folder.setup("codex")
    folder.setup("gemini")
    folder.setup(first, undo=True)
    assert folder.text(real).count("twinrail: begin") == 1
    folder.setup(last, undo=True)
    assert tree(folder.path) == before


def test_setup_names_the_variable_that_the_host_needs_and_the_folders_that_a_sandbox_must_allow(
    shell, folder, tmp_path
):
    env = {"TWINRAIL_STATE_DIR": tmp_path / "elsewhere"}
    shell.json("HUB", "init", env=env)
    run = shell(None, "setup", "codex", "--project", folder.path, env={**env, "MACHINE_BUS_DIR": None})
    assert re.findall(r"[A-Z]+_[A-Z_]+", run.err) == ["TWINRAIL_STATE_DIR"]
    assert f"{tmp_path / 'elsewhere'} and {shell.bus}: see sandbox_workspace_write.writable_roots" in run.out
    assert (
        re.findall(r"[A-Z]+_[A-Z_]+", shell("PI", "setup", "codex", "--project", folder.path).err)[0] == "MACHINE_KEY"
    )


def test_a_host_that_holds_variables_back_is_given_their_names_and_never_a_value(shell, folder):
    class Spy(dict):
        def get(self, name, default=None):
            return self.setdefault(name, "")

    read = Spy(HOME=str(shell.home))
    Settings.from_env(read)
    needed = {x for x in read if x.startswith(("MACHINE", "TWINRAIL", "BUS", "HUMAN", "CONS", "SYNC", "SSH", "XDG"))}
    needed = (needed - {"CONSENSUS_DRY"}) | {"HTTPS_PROXY", "no_proxy", "SSL_CERT_FILE", "SSH_AUTH_SOCK"}
    for host in ("codex", "gemini"):
        shell.json("HUB", "setup", host, "--project", folder.path, env={"SYNC_APIKEY": "hush"})
    assert needed <= set(re.findall(r'"(\w+)"', folder.text(".codex/config.toml")))
    gemini = json.loads(folder.text(".gemini/settings.json"))
    for entry in (gemini["mcpServers"]["twinrail"], gemini["hooks"]["AfterTool"][0]["hooks"][0]):
        assert all(entry["env"][name] == f"${{{name}:-}}" for name in needed if not name.endswith("_CMD"))
    assert b"hush" not in b"".join(filter(None, tree(folder.path).values()))
