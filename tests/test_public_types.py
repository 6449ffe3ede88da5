"""The public library's types say what it does. tests/test_packaging.py runs mypy on a program that uses them."""

import copy
import inspect
import pickle
import pydoc
import re
import typing
from collections import abc

import pytest

import twinrail
from support.pages import PAGES
from twinrail import Decision, Message, Node, Pending, Settings, testing
from twinrail.fleet.scheduling import SCHEDULERS
from twinrail.protocol import proofs, vocabulary
from twinrail.protocol.decisions import state as decisions
from twinrail.protocol.mail.letters import DUTIES
from twinrail.protocol.record import Record
from twinrail.protocol.rooms import forms
from twinrail.protocol.tasks import state as tasks

PUBLIC = {name: getattr(module, name) for module in (twinrail, testing) for name in module.__all__}
RECORDS = [each for each in PUBLIC.values() if isinstance(each, type) and issubclass(each, Record)]
OPEN_SETS = {"Entry.type", "Problem.kind", "Finding.kind", "Agent.status"}
HASHED_DESPITE_A_LIST = {"Agent", "Said", "Settings", "Verification"}
"""Programs could always hash these."""


def surface():
    for name, each in PUBLIC.items():
        yield name, each
        for key, member in inspect.getmembers(each) if isinstance(each, type) else ():
            function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
            is_public = key.startswith("__") or not key.startswith("_")
            if is_public and inspect.isfunction(function) and function.__module__.startswith("twinrail"):
                yield f"{name}.{key}", function


def sample(record):
    """Every field is filled, with a list where it may hold one."""
    hints = typing.get_type_hints(record)
    return record(*(["x"] if hint is object or holds_a_list(hint) else "x" for hint in hints.values()))


def holds_a_list(hint):
    return typing.get_origin(hint) in (list, dict, abc.Sequence, abc.Mapping)


def test_the_hints_of_every_public_class_method_and_function_can_be_read():
    faults = {}
    for name, each in surface():
        try:
            typing.get_type_hints(each)
        except (NameError, TypeError) as error:
            faults[name] = error
    assert faults == {}
    assert {"Node.approve", "Node.name", "Settings.from_env", "Task.replace", "bus_send"} <= dict(surface()).keys()
    hints = typing.get_type_hints(Node.approve)
    assert (hints["return"], typing.get_args(hints["position"])) == (Decision, (str, type(None)))


@pytest.mark.parametrize("record", RECORDS)
def test_a_record_shows_its_fields_as_its_parameters(record):
    shown = inspect.signature(record).parameters
    assert {name: each.annotation for name, each in shown.items()} == typing.get_type_hints(record)
    required = [name for name, each in shown.items() if each.default is each.empty]
    made = record(**dict.fromkeys(required, "x"))
    assert all(getattr(made, name) == each.default for name, each in shown.items() if name not in required)


def test_help_names_the_settings():
    text = pydoc.render_doc(Settings, renderer=pydoc.plaintext).replace(" | ", "")
    assert re.search(r"Settings\(\s*machine: str,\s+bus_dir: ", text)
    assert "*values" not in text


def test_every_closed_set_of_words_is_a_literal():
    loose = {
        f"{record.__name__}.{name}"
        for record in RECORDS
        for name, hint in typing.get_type_hints(record).items()
        if name in ("status", "state", "kind", "type", "action", "grade", "gate", "how", "using")
        if typing.get_origin(hint) is not typing.Literal
    }
    assert loose == OPEN_SETS


def test_the_literals_are_the_words_of_the_protocol():
    """mypy holds that the code gives no other word. This holds that a literal has none too many."""

    def finals(module):
        return {getattr(module, name) for name, hint in module.__annotations__.items() if hint == "Final"}

    words = {
        "DecisionStatus": {status for pair in decisions.VERBS.values() for side in pair for status in side},
        "TaskStatus": finals(tasks),
        "FormStatus": finals(forms),
        "FieldType": set(forms.TYPES),
        "Grade": finals(proofs),
        "DutyKind": set(DUTIES),
        "Scheduler": set(SCHEDULERS),
    }
    assert {name: set(typing.get_args(getattr(vocabulary, name))) for name in words} == words


@pytest.mark.parametrize("record", RECORDS)
def test_a_record_is_hashed_or_changed_but_not_both(record):
    made, first = sample(record), record._fields[0]
    if isinstance(made, abc.Hashable):
        assert len({made, sample(record)}) == 1
        with pytest.raises(AttributeError, match="replace"):
            setattr(made, first, "y")
        with pytest.raises(AttributeError, match="frozen"):
            delattr(made, first)
        if record.__name__ not in HASHED_DESPITE_A_LIST:
            assert not any(map(holds_a_list, typing.get_type_hints(record).values())), "give it frozen=False"
    else:
        setattr(made, first, "y")
        assert made == sample(record).replace(**{first: "y"})
    assert made == copy.copy(made) == copy.deepcopy(made) == pickle.loads(pickle.dumps(made))


def test_a_program_remembers_what_it_has_seen_in_a_set(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.propose("reindex", details={"index": "docs"})
    hub.send("LAPTOP", "hello")
    fleet.sync()
    seen = {each for _ in range(2) for each in (*laptop.pending(), *laptop.read(peek=True))}
    assert sorted(type(each).__name__ for each in seen) == [Message.__name__, Pending.__name__]


def test_settings_can_be_adjusted_until_they_are_a_key():
    settings = Settings("HUB", "bus")
    settings.agent = "api"
    nodes = {settings: "the node"}
    with pytest.raises(AttributeError):
        settings.agent = "web"
    other = copy.copy(settings)
    other.agent = "web"
    assert (nodes[Settings("HUB", "bus", agent="api")], other in nodes) == ("the node", False)


def test_a_subclass_of_settings_keeps_the_fields_and_may_add_its_own(tmp_path):
    class Mine(Settings):
        agent: str = "api"
        team: str = "shop"

    with Node(Mine("hub", tmp_path / "bus", tmp_path / "state", team="pay")) as node:
        assert (node.name, node.settings.agent, node.settings.team) == ("HUB", "api", "pay")
        assert node.settings in {node.settings}


def test_a_page_gives_the_json_that_read_prints(shell):
    shell("HUB", "init")
    shell("HUB", "send", "HUB", "hello")
    with Node(Settings.from_env(shell.env)) as node:
        page = node.read(peek=True)
    assert [each["text"] for each in page.to_json()] == ["hello"]
    assert page.to_json() == shell.json("HUB", "read")


def test_every_field_in_the_manual_exists():
    section = PAGES["docs/LIBRARY.md"].partition("\n## Results")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \| (.*) \|$", section, re.M)
    assert len(rows) > 10
    for names, fields in rows:
        kinds = [PUBLIC[name] for name in re.findall(r"`(\w+)`", names)]
        has = {name.rstrip("_") for kind in kinds for name in (*dir(kind), *typing.get_type_hints(kind))}
        assert "to_json" in set.intersection(*(set(dir(kind)) for kind in kinds))
        assert set(" ".join(re.findall(r"`([a-z][a-z0-9_ ]*)`", fields)).split()) - has <= {"code"}, names
