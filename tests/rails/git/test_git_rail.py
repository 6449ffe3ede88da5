"""The Git rail among other people's repositories, settings and refs."""

import os
import select
import subprocess
import sys

import pytest

from support.git_remote import PASSWORD, USER, git
from support.rail_ends import End, arrived, long_parcel, parcel
from support.shell import REFERENCE, eventually
from twinrail import BadInput, RailDown
from twinrail.rails.git import rail, repository
from twinrail.rails.registry import masked, open_rail

pytestmark = pytest.mark.posix(reason="its hooks and helpers are shell scripts")


@pytest.fixture
def end(git_file, tmp_path):
    return lambda machine, url=None: End(url or git_file.url(), home=tmp_path / machine)


@pytest.fixture
def configure(tmp_path, monkeypatch):
    """Sets the user's own configuration."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return lambda key, value: git(tmp_path, "config", "--file", "gitconfig", key, str(value))


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_clone_gets_nothing_of_it(end, git_file, tmp_path):
    hub = end("HUB")
    hub.send(parcel(1))
    hub.rail.put_file("HUB.1-ab.bin", b"data", 30)
    git(tmp_path, "clone", "--quiet", git_file.path.as_uri(), "clone")
    assert git(tmp_path / "clone", "cat-file", "--batch-all-objects", "--batch-check") == ""
    assert git_file.refs() == ["refs/twinrail/events/HUB", "refs/twinrail/files/HUB+1-ab+bin"]
    git_file.git("fsck", "--strict")


def test_it_is_not_upset_by_a_hook_that_runs_it_or_by_the_users_settings(end, configure, tmp_path, monkeypatch):
    git(tmp_path, "init", "--quiet", "shop")
    shop, ran = tmp_path / "shop", tmp_path / "ran"
    for hook in ("pre-push", "pre-commit", "pre-auto-gc"):
        script(tmp_path / "hooks" / hook, f"touch '{ran}'; exit 1")
    configure("core.hooksPath", tmp_path / "hooks")
    for key in ("commit.gpgSign", "push.gpgSign", "core.autocrlf", "user.useConfigOnly", "fetch.prune"):
        configure(key, "true")
    configure("safe.bareRepository", "explicit")
    configure("i18n.logOutputEncoding", "latin1")
    monkeypatch.chdir(shop)
    for name, path in {"DIR": ".git", "WORK_TREE": ".", "INDEX_FILE": "index", "OBJECT_DIRECTORY": "."}.items():
        monkeypatch.setenv(f"GIT_{name}", str(shop / path))
    monkeypatch.setenv("GIT_QUARANTINE_PATH", str(shop))
    monkeypatch.setenv("GIT_NAMESPACE", "other")
    before = snapshot(shop)
    end("HUB").send(parcel(1, "größer"))
    assert end("LAPTOP").read() == arrived([parcel(1, "größer")])
    assert snapshot(shop) == before
    assert not ran.exists()


def test_it_takes_the_users_stored_login_and_never_asks_for_one(end, git_http, configure, tmp_path, monkeypatch):
    asker = script(tmp_path / "ask", f"touch '{tmp_path}/asked'")
    configure("core.askPass", asker)
    monkeypatch.setenv("GIT_ASKPASS", str(asker))
    monkeypatch.setenv("SSH_ASKPASS", str(asker))
    with pytest.raises(RailDown, match="wants a login"):
        end("HUB", git_http.url(login="")).pull()
    assert not (tmp_path / "asked").exists()
    configure("credential.helper", script(tmp_path / "helper", f"echo username={USER}; echo 'password={PASSWORD}'"))
    end("HUB", git_http.url(login="")).send(parcel(1))
    assert end("LAPTOP", git_http.url(login=f"{USER}@")).read() == arrived([parcel(1)])


@pytest.mark.parametrize("login", ["fleet:hunter2@", "hunter2@", "hunter2:x-oauth-basic@"])
def test_a_secret_is_in_no_error_command_line_or_file(end, git_http, configure, tmp_path, monkeypatch, login):
    run, seen = repository.run, []
    monkeypatch.setattr(repository, "run", lambda argv, *rest: seen.append(argv) or run(argv, *rest))
    with pytest.raises(RailDown, match="login") as caught:
        end("HUB", git_http.url(login=login)).send(parcel(1))
    assert "hunter2" not in f"{caught.value} {seen} {masked(git_http.url(login=login))} {snapshot(tmp_path / 'HUB')}"


def test_ssh_gets_no_way_to_ask(end, git_file, configure, tmp_path, monkeypatch):
    told = 'echo "$SSH_ASKPASS $SSH_ASKPASS_REQUIRE $*"; (: </dev/tty) 2>/dev/null && echo terminal'
    script(tmp_path / "bin" / "ssh", f"({told}) >'{tmp_path}/told'; for last; do :; done; exec sh -c \"$last\"")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    url = git_file.url().replace("file://", "ssh://git@localhost:2222")
    end("HUB", url).send(parcel(1))
    (line,) = (tmp_path / "told").read_text().splitlines()
    assert line.startswith("false force -o BatchMode=yes")
    assert "-p 2222 git@localhost" in line
    configure("core.sshCommand", "ssh -i mine")
    assert end("LAPTOP", url).read() == arrived([parcel(1)])
    assert (tmp_path / "told").read_text().startswith("false force -i mine")


@pytest.fixture
def hung(git_file, configure, tmp_path):
    """The remote's side hangs, in a child that ignores a request to end. The pipe has a writer while that lives."""
    os.mkfifo(tmp_path / "alive")
    pipe = os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK)
    hang = f"trap '' TERM; exec 9>'{tmp_path}/alive'; echo >&9; sleep 60"
    configure("core.sshCommand", script(tmp_path / "ssh", hang))
    yield lambda: os.read(pipe, 1) if select.select([pipe], [], [], 20)[0] else None
    os.close(pipe)


def test_a_hung_git_is_ended_with_its_children(end, hung):
    with pytest.raises(RailDown, match="timed out"):
        end("HUB", "git+ssh://localhost/fleet").pull(timeout_s=0.7)
    assert (hung(), hung()) == (b"\n", b"")


# The file in $WATCHED exists while a program is watched over. A kill in the instant before that would leave it running.
MARKING = """import os
from twinrail.cli.main import run
from twinrail.system import spawn
def watch_over(pid, stack, real=spawn._watch_over, mark=os.environ["WATCHED"]):
    real(pid, stack)
    open(mark, "w").close()
    stack.callback(os.remove, mark)
spawn._watch_over = watch_over
run()"""


def test_a_hung_git_does_not_outlive_the_command(hung, tmp_path):
    words = ["-c", MARKING, "rail", "add", "git+ssh://localhost/fleet"]
    env = {**os.environ, "PYTHONPATH": str(REFERENCE), "MACHINE_KEY": "HUB", "MACHINE_BUS_DIR": "none"}
    env.update(TWINRAIL_STATE_DIR=str(tmp_path), WATCHED=str(tmp_path / "watched"))
    with subprocess.Popen([sys.executable, *words], env=env) as command:
        started = hung()
        eventually((tmp_path / "watched").exists)
        command.kill()
    assert (started, hung()) == (b"\n", b"")


@pytest.mark.parametrize("damage", ["blob", "tag", "lost object", "malformed", "huge", "code"])
def test_a_bad_ref_costs_that_ref_alone(end, git_file, damage):
    end("ZED").send(parcel(1))
    tree, ref = git_file.git("mktree"), git_file.path / "refs/twinrail/events/BAD"

    def store(kind, data):
        return git_file.git("hash-object", "-w", "--literally", "-t", kind, "--stdin", stdin=data)

    head = f"tree {tree}\nauthor a <a> 1 +0000\ncommitter a <a> 1 +0000\n\n".encode()
    kind, data = {
        "blob": ("blob", b"text"),
        "tag": ("tag", f"object {tree}\ntype tree\ntag x\ntagger a <a> 1 +0000\n\n".encode()),
        "lost object": ("commit", head.replace(b"\nauthor", b"\nparent " + b"1" * 40 + b"\nauthor")),
        "malformed": ("commit", f"tree {tree}\n\ntwinrail 1\n\n".encode()),
        "huge": ("commit", head + b"twinrail 1\n\n" + b"messages {}\n" * 300_000),
        "code": ("commit", head + b"Fix the build\n"),
    }[damage]
    ref.write_text(store(kind, data) + "\n")
    laptop = end("LAPTOP")
    assert laptop.read() == arrived([parcel(1)])
    assert laptop.warnings
    ref.unlink()
    end("BAD").send(parcel(2))
    end("ZED").send(parcel(3))
    assert set(laptop.read()) == set(arrived([parcel(2), parcel(3)]))


def test_a_peer_whose_ref_is_gone_or_rewound_is_named(end, git_file):
    hub, laptop, ref = end("HUB"), end("LAPTOP"), "refs/twinrail/events/HUB"
    hub.send(parcel(1))
    hub.send(parcel(2))
    laptop.read()
    for change in ([ref, f"{ref}^"], ["-d", ref]):
        git_file.git("update-ref", *change)
        assert laptop.read() == []
        assert ref in laptop.warnings.pop()


def test_news_is_seen_also_once_the_remote_has_packed_its_refs(end, git_file):
    hub, laptop = end("HUB"), end("LAPTOP")
    for number in range(3):
        hub.send(parcel(number))
        git_file.git("pack-refs", "--all")
        (git_file.path / "refs/twinrail").mkdir(exist_ok=True)
        assert laptop.read() == arrived([parcel(number)])


def test_a_long_history_comes_in_pages(end, monkeypatch):
    monkeypatch.setattr(rail, "PAGE_BYTES", 1000)
    sent, hub, laptop = [long_parcel(number, 600) for number in range(5)], end("HUB"), end("LAPTOP")
    for each in sent:
        hub.send(each)
    first = laptop.pull()
    assert (len(first.parcels), first.more) == (2, True)
    assert [*first.parcels, *laptop.read()] == arrived(sent)


def test_without_git_the_rail_says_so(end, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RailDown, match="git is not on the PATH"):
        end("HUB").pull()


@pytest.mark.parametrize(
    "url",
    [
        "git+ssh://-oProxyCommand=x/fleet",
        "git+ssh://-oProxyCommand@host/fleet",
        "git+ssh://git@host:team/fleet.git",
        "git+ssh://git:hunter2@host/fleet",
        "git+https://hub:sec/hunter2@host/fleet",
        "git+https://hub:12/hunter2@host/fleet",
        "git+https://host/fleet%0Aother",
        "git+file://--upload-pack=x",
        "git+file://relative/fleet.git",
        "git+ext://sh",
    ],
)
def test_a_url_that_git_could_misread_is_refused(url):
    with pytest.raises(BadInput) as caught:
        open_rail(url)
    assert "hunter2" not in f"{caught.value} {masked(url)}"


@pytest.mark.parametrize("url", ["git+ssh://git@host:22/team/fleet.git", "git+file:///srv/fleet.git"])
def test_a_url_without_a_secret_is_shown_whole_and_takes_no_alerts(url):
    assert masked(url) == url
    with pytest.raises(BadInput, match="cannot carry alerts"):
        open_rail(url, two_way=False)
