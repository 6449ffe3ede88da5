"""A failed check stands until it passes, or until its machine says why another takes its place."""

import sys

import pytest

from support.keys import refused
from twinrail.text import render

TRUE = [sys.executable, "-S", "-c", "pass"]


class Suite:
    """A check that fails until it is mended."""

    def __init__(self, folder, name):
        self._flag = folder / name
        self.command = [*TRUE[:3], "import os, sys; sys.exit(not os.path.exists(sys.argv[1]))", str(self._flag)]

    def mend(self):
        self._flag.touch()
        return self.command


@pytest.fixture
def story(fleet):
    """HUB has committed and vouched, and LAPTOP's check has failed."""
    hub, laptop = fleet("HUB", "LAPTOP")
    name, suite = hub.propose("reindex").id, Suite(fleet.root, "tests")
    fleet.tick()
    laptop.accept(name)
    fleet.sync()
    hub.commit(name)
    hub.verify(name, "12 rows")
    fleet.sync()
    laptop.run_check(name, suite.command)
    fleet.sync()
    return hub, laptop, name, suite


def test_a_failed_check_is_cleared_only_by_itself(fleet, story):
    _, laptop, name, suite = story
    for machine in (laptop, fleet.node("LAPTOP", agent="other")):
        assert "sys.argv" in refused("check-failed", machine.run_check, name, TRUE)
        refused("check-failed", machine.verify, name, "never mind, 12 rows are there")
    fleet.classic("laptop", "VERIFY", name, proof="3 hits", check={"command": suite.command, "exit_code": 0})
    assert not laptop.status(name).done
    assert laptop.run_check(name, suite.mend()).done


def test_each_of_two_failed_checks_has_to_pass(fleet, story):
    _, laptop, name, suite = story
    other = Suite(fleet.root, "lint")
    laptop.run_check(name, other.command)
    (failed,) = [each for each in laptop.run_check(name, other.mend()).proofs if not each.passed]
    assert failed.check.command == suite.command
    assert not laptop.run_check(name, other.command).done
    assert laptop.run_check(name, suite.mend()).done


@pytest.mark.parametrize("reason", ["ok", "It works now!", "n/a", "never mind", "because", "..."])
def test_a_stock_phrase_is_no_reason(story, reason):
    _, laptop, name, _ = story
    refused("rubber-stamp", laptop.run_check, name, TRUE, reason=reason)


def test_a_reason_lets_another_check_stand_in_and_status_goes_on_showing_it(fleet, story):
    hub, laptop, name, _ = story
    assert not laptop.run_check(name, [*TRUE[:3], "exit(3)"], reason="the suite was renamed").done
    assert laptop.run_check(name, TRUE, reason="the suite was renamed").done
    laptop.verify(name, "3 hits")
    fleet.sync()
    shown = render.decision(hub.status(name), "")
    assert "the suite was renamed" in shown and "exit(3)" in shown


@pytest.mark.parametrize("reason", ["", "all good"])
def test_the_fold_ignores_a_wash_out_and_the_human_hears_that_it_is_not_done(fleet, story, reason):
    hub, _, name, _ = story
    (commit,) = [each.hash for each in hub.status(name).events if each.type == "COMMIT"]
    check = {"command": ["true"], "exit_code": 0}
    fleet.forge("LAPTOP", "VERIFY", name, commit=commit, proof="ran `true`", text=reason, check=check)
    assert (hub.status(name).done, len(hub.status(name).ignored)) == (False, 1)
    assert fleet.tick() + fleet.tick() == ["escalate"]


def test_the_owner_is_told_of_a_failure_once(fleet, story):
    hub, laptop, name, suite = story
    (letter,) = hub.read()
    assert "LAPTOP's check failed" in letter.text and name[:8] in letter.text
    laptop.run_check(name, suite.command)
    assert (fleet.tick(), fleet.tick(), hub.texts()) == ([], [], [])


def test_the_owner_is_told_of_a_failure_that_an_older_twinrail_recorded(fleet, story):
    hub, _, name, _ = story
    hub.read()
    (commit,) = [each.hash for each in hub.status(name).events if each.type == "COMMIT"]
    fleet.forge("PI", "VERIFY", name, commit=commit, proof="ran `make`", check={"command": ["make"], "exit_code": 2})
    assert fleet.tick() + fleet.tick() == ["remind"]
    assert ["PI's check failed" in text for text in hub.texts()] == [True]
