"""Every command, action and option, typed once in the transcripts of `tour/`."""

import re

import pytest

from support.keys import Person
from support.pages import TOURS, steps
from support.slack_stand_in import Slack


@pytest.mark.parametrize("tour", TOURS)
def test_the_tour_goes_as_written(reader, request, tour):
    reader.shell.preload = False  # Each command has to find its own imports.
    text, known = TOURS[tour], reader.stands_for
    for name in set(re.findall(r"~/id_(\w+)", text)):
        Person(reader.home, name)
    if "SYNCTHING_HOME" in text:
        syncthing = request.getfixturevalue("syncthing")
        known.update(SYNCTHING_HOME=syncthing.home, SYNCED_FOLDER=syncthing.bus)
    (reader.shell.cwd / "schema.sql").write_text("CREATE TABLE cart (id INTEGER);\n")
    with Slack() as slack:
        known["SLACK_URL"] = slack.url("HUB")
        for step in steps(text):
            run = reader.type(step.line, step.stdin)
            assert run.code == step.code, (step.line, run)
            for expected in step.output:
                pattern = re.sub(r"\\\{(\w+)\\\}", r'(?P<\1>[^\\s",]+)', re.escape(expected))
                found = re.search(pattern.replace(r"\.\.\.", ".*?"), run.out + run.err)
                assert found, (step.line, expected, run)
                known.update(found.groupdict())
