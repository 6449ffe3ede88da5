"""Installing the guard and the pre-commit hook, and what `doctor` says of the guard."""

import json
import shutil
import subprocess
import sys

import pytest

from support.real_hosts import installed
from support.servers import find_program
from twinrail.hosts import checkup
from twinrail.hosts.setup import ProjectFiles, plan
from twinrail.hosts.table import HOSTS

THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "other guard --hook it"}]}
posix = pytest.mark.posix(reason="needs a POSIX shell")


class Folder:
    def __init__(self, root):
        self.path, self.home, self._state = root.resolve() / "shop", root.resolve() / "user", root / "state"
        self.path.mkdir()

    def setup(self, host, command=(sys.executable, "-m", "twinrail"), *, undo=False, state="", agent="", **options):
        edits = plan(host, command, agent, str(self.path), **options)
        return {each.action for each in ProjectFiles(str(self.path), str(self._state / state)).apply(edits, undo=undo)}

    def write(self, name, content):
        path = self.home / name[2:] if name.startswith("~/") else self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def read(self, host):
        return json.loads((self.path / HOSTS[host].hooks.file).read_text())

    def guards(self, host):
        handlers = [y for each in self.read(host)["hooks"].values() for x in each for y in x.get("hooks", [x])]
        return [each for each in handlers if f"guard --hook {host}" in each.get("command", "")]

    def findings(self):
        report = checkup.examine(str(self.path))
        assert {each.kind for each in report.problems} <= {"guard-broken"}
        return {each.kind: each.what for each in (*report.problems, *report.notes)}

    def trust(self, host):
        path, hook = str(self.path), f"{self.path / '.codex' / 'hooks.json'}:pre_tool_use:0:0"
        files = {
            "claude": ("~/.claude.json", {"projects": {path: {"hasTrustDialogAccepted": True}}}),
            "codex": ("~/.codex/config.toml", f'[hooks.state.{json.dumps(hook)}]\ntrusted_hash = "sha256:00"\n'),
            "gemini": ("~/.gemini/trustedFolders.json", {path: "TRUST_FOLDER"}),
            "copilot": ("~/.copilot/config.json", {"trustedFolders": [path]}),
        }
        if host in files:
            self.write(*files[host])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    made = Folder(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(made.home))
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "COPILOT_HOME"):
        monkeypatch.delenv(name, raising=False)
    return made


@pytest.mark.parametrize("state", ["", "another machine's"])
@pytest.mark.parametrize("host", HOSTS)
def test_the_guard_stays_through_later_setups_until_it_is_undone(folder, host, state):
    row = HOSTS[host]
    theirs = {"version": 1, "model": "mine", "hooks": {row.guard.event: [THEIRS]}}
    folder.write(row.hooks.file, theirs)
    folder.setup(host)
    assert folder.guards(host) == []
    folder.setup(host, guard=True, wait_s=200)
    assert folder.setup(host, guard=True) == folder.setup(host) == {"unchanged"}
    folder.setup(host, ("/moved/twinrail",))
    assert len(folder.guards(host)) == (2 if host == "cursor" else 1)
    for handler in folder.guards(host):
        assert "/moved/twinrail" in handler["command"] and f"--hook {host} --timeout 200" in handler["command"]
        assert handler[row.hooks.timeout_key] == (230_000 if host == "gemini" else 230)
        assert handler.get("onFailure") == ("block" if host in ("claude", "codex") else None)
        assert handler.get("failClosed", False) is (host == "cursor")
    folder.setup(host, undo=True, state=state)
    assert folder.read(host) == theirs


@pytest.mark.parametrize("host", HOSTS)
def test_the_guard_can_be_taken_out_alone(shell, folder, host):
    def setup(*words):
        shell.json("HUB", "setup", host, "--project", folder.path, *words)
        return {path: path.read_bytes() for path in folder.path.rglob("*") if path.is_file()}

    assert setup("--guard", "--undo") == {}
    folder.write(HOSTS[host].hooks.file, '{ "version":1,"hooks": {} }')
    theirs, plain = setup("--guard", "--undo"), setup("--agent", "tester")
    assert setup("--agent", "tester", "--guard") != plain
    assert setup("--guard", "--undo") == plain
    assert setup("--undo") == theirs


@pytest.mark.parametrize("host", HOSTS)
def test_undo_after_an_upgrade_does_not_bring_the_older_setup_back(folder, host):
    folder.setup(host, ("/older/twinrail",), state="another machine's")
    folder.setup(host, guard=True)
    folder.setup(host, undo=True)
    assert [each for each in folder.path.rglob("*") if each.is_file()] == []


@pytest.mark.parametrize("host", HOSTS)
def test_doctor_follows_the_guard_from_its_installation_to_the_loss_of_its_program(folder, host):
    assert folder.findings() == {}
    folder.setup(host)
    assert f"not in force in {host}" in folder.findings()["no-guard"]
    folder.setup(host, guard=True, agent="tester")
    assert list(folder.findings()) == ["guard" if host == "cursor" else "guard-untrusted"]
    folder.trust(host)
    assert folder.findings() == {"guard": f"the guard is in force in {host}"}
    folder.setup(host, (str(folder.path / "a b" / "twinrail"),))
    assert "twinrail is gone" in folder.findings()["guard-broken"]
    folder.write(HOSTS[host].hooks.file, '{"twinrail"')
    assert "line 1" in folder.findings()["guard-unknown"]


@pytest.mark.parametrize(
    ("host", "file", "content"),
    [
        ("claude", ".claude/settings.local.json", {"disableAllHooks": True}),
        ("claude", "~/.claude/settings.json", {"disableAllHooks": True}),
        ("codex", "~/.codex/config.toml", "[features]\nhooks = false\n"),
        ("gemini", "~/.gemini/settings.json", {"hooksConfig": {"enabled": False}}),
        ("copilot", "~/.copilot/settings.json", {"disableAllHooks": True}),
    ],
)
def test_doctor_names_the_setting_that_switches_hooks_off(folder, host, file, content):
    folder.setup(host, guard=True)
    folder.write(file, content)
    assert folder.findings()["guard-broken"].endswith(f" in {file}")


def test_doctor_sees_a_hook_that_the_host_skips_or_gives_up_on(folder):
    folder.setup("gemini", guard=True)
    folder.write("~/.gemini/settings.json", {"hooksConfig": {"disabled": [folder.guards("gemini")[0]["command"]]}})
    assert "hooksConfig.disabled" in folder.findings()["guard-broken"]
    folder.write(".gemini/settings.json", json.dumps(folder.read("gemini")).replace("120000", "120"))
    assert "gives up" in folder.findings()["guard-broken"]


@posix
def test_one_command_guards_a_machine_that_has_no_fleet(shell, hosts, tmp_path):
    shell.cwd = project = hosts.project("shop")
    del shell.env["MACHINE_BUS_DIR"]
    shell.json(None, "setup", "claude", "--guard", "--timeout", 0, "--command", installed(shell, tmp_path))
    (group,) = json.loads((project / ".claude/settings.json").read_text())["hooks"]["PreToolUse"]

    def hook(command):
        given = json.dumps({"cwd": str(project), "tool_name": "Bash", "tool_input": {"command": command}}).encode()
        return subprocess.check_output(group["hooks"][0]["command"], shell=True, env=shell.env, input=given)

    assert hook("ls") == b"" and b"deny" in hook("git push --force")
    shell.json(None, "approve", shell.json(None, "asks")[0]["id"], "fine")
    assert hook("git push --force") == b""
    assert "the guard is installed in claude" in shell(None, "doctor").out


@pytest.mark.parametrize("host", HOSTS)
def test_on_windows_the_line_is_one_that_powershell_takes(folder, monkeypatch, host):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        edits = plan(host, ["C:\\Anna's tools\\twinrail.exe"], "", "C:\\shop", guard=True)
        for edit in edits:
            folder.write(edit.path, edit.put("", "\n"))
    handler = folder.guards(host)[0]
    words = f"guard --hook {host} --timeout 90"
    assert handler["command"] == f"& 'C:\\Anna''s tools\\twinrail.exe' {words}; if (-not $?) {{ exit 2 }}"
    assert handler.get("shell") == ("powershell" if host == "claude" else None)


class Repository:
    def __init__(self, shell, root):
        self.shell, self.path, self.command = shell, root / "shop", installed(shell, root)
        self.hook = self.path / ".git/hooks/pre-commit"
        (self.path / "src").mkdir(parents=True)
        shell.cwd = self.path
        shell.join("HUB")
        assert self.git("init").returncode == 0

    def git(self, *words, agent="api"):
        env = {**self.shell.env, "MACHINE_KEY": "HUB", "TWINRAIL_AGENT": agent}
        command = [find_program("git"), "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
        return subprocess.run(command, cwd=self.path, env=env, capture_output=True, text=True, timeout=60)

    def setup(self, *words):
        return self.shell("HUB", "setup", "git", "--command", self.command, *words)


@pytest.fixture
def repository(shell, tmp_path):
    return Repository(shell, tmp_path)


@posix
def test_git_refuses_a_commit_under_the_claim_of_another(shell, repository):
    git, claimed = repository.git, repository.path / "src/é *.py"
    assert repository.setup().out.split() == ["created", ".git/hooks/pre-commit"]
    shell.json("HUB", "claim", "src", env={"TWINRAIL_AGENT": "zebra"})
    claimed.write_text("one")
    git("add", ".")
    assert "HUB/zebra has claimed src" in git("commit", "-m", "x").stderr
    assert git("commit", "-m", "x", agent="zebra").returncode == 0
    claimed.write_text("two")
    assert "has claimed" in git("commit", "-am", "x").stderr
    (repository.path / "b.py").touch()
    git("add", "b.py")
    assert git("commit", "-m", "x").returncode == 0
    git("mv", "src", "lib")
    assert "has claimed" in git("commit", "-m", "x").stderr
    assert repository.setup("--undo").code == 0 and not repository.hook.exists()


@posix
@pytest.mark.parametrize("first_line", ["#!/usr/bin/env bash\n", ""])
def test_a_pre_commit_hook_of_the_users_is_kept(repository, tmp_path, first_line):
    own = f"{first_line}echo mine has run\nexit 0\n"
    repository.hook.write_text(own)
    assert "not executable" in repository.setup().err
    repository.hook.chmod(0o755)
    assert [repository.setup().out.split()[0] for _ in range(2)] == ["updated", "unchanged"]
    assert "mine has run" in repository.git("commit", "--allow-empty", "-m", "x").stderr
    assert repository.setup("--undo").code == 0 and repository.hook.read_text() == own
    repository.hook.write_text(own := "#!/usr/bin/env python3\n")
    assert "claims --staged" in repository.setup().err and repository.hook.read_text() == own
    repository.git("config", "core.hooksPath", str(tmp_path / "for-all"))
    assert "other repositories" in repository.setup().err
    shutil.rmtree(repository.path / ".git")
    assert "Git work tree" in repository.setup().err
