"""The tutorial is typed from top to bottom, and prints what it says. LAPTOP shares only the repository with HUB."""

import re

from support.git_remote import GitServer
from support.keys import Person
from support.pages import blocks, steps


def test_the_tutorial_goes_as_written(reader):
    known, drafts, was_there = reader.stands_for, reader.shell.cwd / "drafts", []
    (reader.home / ".ssh").mkdir()
    Person(reader.home / ".ssh", "ed25519")
    with GitServer(reader.home) as server:
        known["git+ssh://git@example.org/fleet.git"] = server.url()
        for step in steps("".join(blocks("docs/TUTORIAL.md", "console"))):
            line, on_laptop, _ = step.line.partition("# on LAPTOP")
            if line.startswith("pip "):
                continue  # `test_packaging.py` does that.
            run = reader.type(f"TWINRAIL_STATE_DIR='{reader.home}/laptop' {line}" if on_laptop else line)
            assert run.code == any(each.startswith("refused:") for each in step.output), (line, run)
            for shown in step.output:
                pattern = re.sub(r"#([0-9a-f]{8})", r"#(?P<id_\1>\\w+)", re.escape(shown))
                found = re.search(f"^{pattern}", f"{run.out}\n{run.err}", re.M)
                assert found, (line, shown, run)
                for name, id in found.groupdict().items():
                    assert known.setdefault(name.removeprefix("id_"), id) == id
            if line.startswith("twinrail invite"):
                known["TOKEN"] = run.out.strip()
            if line.startswith("twinrail guard"):
                was_there.append(drafts.exists())
    assert was_there == [True, False]
