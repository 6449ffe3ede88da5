"""`schedule`, with stand-ins on PATH for each system's own program."""

import json
import os
import plistlib
import re
import shutil
import subprocess
import sys
import time
from xml.etree import ElementTree

import pytest

from support.schedulers import put_schedulers
from support.shell import REFERENCE, python
from twinrail import Node, Settings

pytestmark = pytest.mark.posix(reason="the stand-ins are shell scripts")


@pytest.fixture
def tools(shell, tmp_path, monkeypatch):
    folder = tmp_path / "tools"
    put_schedulers(folder)
    shell.env["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    monkeypatch.setenv("PATH", shell.env["PATH"])
    shell.join("HUB")
    return folder


def as_cron_would(line):
    command = line.strip().split(None, 5)[5]
    assert "%" not in command.replace("\\%", "")
    return subprocess.run(["/bin/sh", "-c", command], env={}, cwd="/", timeout=60).returncode


def test_the_line_works_in_an_empty_environment_and_shows_no_token(shell, tools, tmp_path):
    state, posted = tmp_path / "it's 100% $HOME", tmp_path / "posted"
    post = python(f"import os, sys; print(os.environ['BOT_TOKEN'], sys.argv[1], file=open({str(posted)!r}, 'a'))")
    env = {"TWINRAIL_STATE_DIR": state, "HUMAN_ALERT_CMD": post, "BOT_TOKEN": "hush"}
    made = shell.json("HUB", "schedule", "--using", "cron", "--keep", "BOT_TOKEN", env=env)
    assert "hush" not in json.dumps(made) and not (tools / "crontab.table").exists()
    assert os.stat(made["settings_file"]).st_mode & 0o077 == 0
    (log,) = [folder / "monitor.log" for folder in state.iterdir()]
    assert (as_cron_would(made["entry"]), log.read_text(), posted.exists()) == (0, "", False)

    shell("HUB", "schedule", "--using", "cron", env={"TWINRAIL_STATE_DIR": state})
    shell.join("LAPTOP")
    shell.configure(leader_down_min=0)
    assert as_cron_would(made["entry"]) == 1
    assert "LAPTOP has dropped" in log.read_text()
    assert posted.read_text().startswith("hush HUB -> HUMAN")


def test_it_works_wherever_the_package_lies(shell, tools, tmp_path):
    packages = tmp_path / "site packages"
    shutil.copytree(REFERENCE / "twinrail", packages / "twinrail", ignore=shutil.ignore_patterns("__pycache__"))
    line = shell("HUB", "schedule", "--using", "cron", env={"PYTHONPATH": packages}).out
    assert str(packages) in line and as_cron_would(line) == 0


def test_installing_twice_makes_one_line_and_other_jobs_are_left_as_they_are(shell, tools):
    table, others = tools / "crontab.table", b"MAILTO=me\n\n# caf\xe9\n0 3 * * * backup\n"
    shell.json("HUB", "schedule", "--install", "--using", "cron")
    table.write_bytes(others + table.read_bytes())
    line = shell.json("HUB", "schedule", "--install", "--every", "10")["entry"]
    assert line.startswith("*/10 ") and table.read_bytes() == others + line.encode() + b"\n"
    assert [shell.json("HUB", "schedule", "--remove", "--using", "cron")["removed"] for _ in range(2)] == [True, False]
    assert table.read_bytes() == others and not list(shell.home.rglob("schedule.json"))


def test_a_crontab_that_cannot_be_read_is_not_overwritten(shell, tools):
    (tools / "crontab.broken").touch()
    run = shell("HUB", "schedule", "--install", "--using", "cron")
    assert run.code == 2 and "permission denied" in run.err and not (tools / "crontab.table").exists()


def test_doctor_knows_whether_the_entry_runs(tools, tmp_path):
    behind_s = 3600
    with Node(Settings("HUB", tmp_path / "other bus", tmp_path / "state"), clock=lambda: time.time() - behind_s) as hub:
        hub.init()
        line = hub.schedule(install=True, using="cron").entry
        assert hub.doctor().problems == []
        behind_s = 0
        hub.monitor()
        assert [each.what for each in hub.doctor().problems] == ["the cron entry for the monitor has never run"]
        assert as_cron_would(line) == 0
        assert hub.doctor().problems == []


def test_a_systemd_timer_replaces_the_cron_line(shell, tools):
    shell.json("HUB", "schedule", "--install", "--using", "cron")
    shell.json("HUB", "schedule", "--install", "--using", "systemd")
    service, timer = sorted((shell.home / ".config" / "systemd" / "user").iterdir())
    assert f"--user enable --now {timer.name}" in (tools / "systemctl.calls").read_text()
    assert "OnCalendar=*:0/5" in timer.read_text() and f'ExecStart="{sys.executable}" ' in service.read_text()
    assert (tools / "crontab.table").read_text() == ""
    assert shell.json("HUB", "schedule", "--remove")["removed"] and not service.exists()


def test_the_launchd_job_holds_a_command_that_runs(shell, tools):
    shell.json("HUB", "schedule", "--install", "--using", "launchd")
    (path,) = (shell.home / "Library" / "LaunchAgents").iterdir()
    assert f"bootstrap gui/{os.getuid()} {path}" in (tools / "launchctl.calls").read_text()
    assert subprocess.run(plistlib.loads(path.read_bytes())["ProgramArguments"], env={}, timeout=60).returncode == 0
    assert shell.json("HUB", "schedule", "--remove")["removed"] and not path.exists()


def test_the_launchd_job_may_download_evicted_files_and_has_a_log_that_stays_small(fleet):
    (hub,) = fleet("HUB")
    job, log = plistlib.loads(hub.schedule(using="launchd").entry.encode()), hub.local / "monitor.log"
    assert job["MaterializeDatalessFiles"] is True
    assert job["StandardOutPath"] == job["StandardErrorPath"] == str(log)
    log.write_bytes(b"a pass\n" * 200_000)
    hub.monitor()
    assert log.read_bytes() == b""


def test_a_job_that_launchd_does_not_take_is_an_error_and_one_that_it_has_is_replaced(shell, tools):
    install = ("HUB", "schedule", "--install", "--using", "launchd")
    assert [shell(*install).code for _ in range(2)] == [0, 0]
    shell.json("HUB", "schedule", "--remove")
    assert not (tools / "launchctl.loaded").exists()
    (tools / "launchctl.broken").touch()
    failed = shell(*install)
    assert failed.code == 2 and "Bootstrap failed" in failed.err


def test_the_windows_task_is_well_formed(shell, tools, tmp_path):
    env = {"TWINRAIL_STATE_DIR": tmp_path / "R & D"}
    made = shell.json("HUB", "schedule", "--install", "--using", "schtasks", env=env)
    task = ElementTree.parse(next((tmp_path / "R & D").rglob("task.xml")))
    assert task.findtext(".//{*}Arguments").endswith(f'monitor --settings "{made["settings_file"]}"')
    assert (tools / "schtasks.calls").read_text().startswith("/Create /F /TN twinrail-HUB-")


@pytest.mark.parametrize(
    "words",
    [
        "schedule --every 7",
        "schedule --using anacron",
        "schedule --keep UNSET",
        "schedule --install --remove",
        "monitor --settings missing.json",
    ],
)
def test_bad_usage_is_a_clear_error(shell, tools, words):
    run = shell("HUB", *words.split())
    assert (run.code, run.out) == (2, "") and run.err.startswith("error: ")


def test_an_entry_names_a_launcher_that_is_there(fleet):
    (hub,) = fleet("HUB")
    launcher = plistlib.loads(hub.schedule(using="launchd").entry.encode())["ProgramArguments"][1]
    assert os.path.samefile(launcher, REFERENCE / "twinrail" / "cli" / "by_path.py")


def test_a_service_takes_the_timers_place_stays_one_and_is_removed(shell, tools):
    units = shell.home / ".config" / "systemd" / "user"
    shell.json("HUB", "schedule", "--install", "--using", "systemd", "--every", "10")
    shell.json("HUB", "schedule", "--install", "--follow")
    assert shell.json("HUB", "schedule", "--install")["follow"]
    (service,) = units.iterdir()
    assert '"--follow" "--every" "10"\nRestart=always' in service.read_text()
    assert shell.json("HUB", "schedule", "--remove")["removed"] and not list(units.iterdir())
    calls = re.findall(r"(\w+able) --now \S+\.(\w+)", (tools / "systemctl.calls").read_text())
    assert calls == [(verb, kind) for kind in ("timer", "service", "service") for verb in ("enable", "disable")]


def test_launchd_and_windows_keep_the_service_running_and_cron_cannot(shell, tools):
    job = plistlib.loads(shell.json("HUB", "schedule", "--follow", "--using", "launchd")["entry"].encode())
    assert job["KeepAlive"] and "StartInterval" not in job and "--follow" in job["ProgramArguments"]
    task = ElementTree.fromstring(
        shell.json("HUB", "schedule", "--install", "--follow", "--using", "schtasks")["entry"]
    )
    assert (task.findtext(".//{*}Interval"), task.findtext(".//{*}ExecutionTimeLimit")) == ("PT1M", "PT0S")
    shell.json("HUB", "schedule", "--remove")
    verbs = [line.split()[0] for line in (tools / "schtasks.calls").read_text().splitlines()]
    assert verbs == ["/Create", "/End", "/Run", "/Query", "/End", "/Delete"]
    assert "cron cannot" in shell("HUB", "schedule", "--follow", "--using", "cron").err


def test_doctor_reports_a_service_that_is_not_running(tools, fleet):
    (hub,) = fleet("HUB")
    hub.schedule(install=True, using="schtasks", follow=True)
    assert hub.doctor().problems == []
    fleet.advance(2)
    assert [each.what for each in hub.doctor().problems] == ["the schtasks service for the monitor is not running"]
