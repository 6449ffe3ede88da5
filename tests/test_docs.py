"""The docs say what the product does. Their commands are run in `docs/`."""

import inspect
import re

import twinrail
from support.pages import PAGES, blocks, spans
from support.shell import ROOT
from twinrail.cli.main import COMMANDS
from twinrail.protocol.decisions.state import VERBS
from twinrail.protocol.event_types import LeaderOverride
from twinrail.protocol.events import TYPES


def test_every_step_in_the_state_diagram_is_one_that_the_table_allows():
    (diagram,) = blocks("docs/PROTOCOL.md", "mermaid")
    steps = re.findall(r"^ +(\w+) --> (\w+): (\w+)$", diagram, re.M)
    assert {verb for _, _, verb in steps} == set(VERBS)
    for before, after, verb in steps:
        assert (before in VERBS[verb][0], after in VERBS[verb][1]) == (True, True), (before, verb, after)


def test_the_protocol_lists_every_type_of_event_with_its_fields():
    rows = re.findall(r"^\| ([A-Z_, ]+) \|(.*)", PAGES["docs/PROTOCOL.md"], re.M)
    assert {name for names, _ in rows for name in names.split(", ")} == set(TYPES) - {LeaderOverride.TYPE}
    words = set(re.findall(r"\w+", " ".join(spans(PAGES["docs/PROTOCOL.md"]))))
    stored = {kind.STORED_AS.get(x, x) for kind in TYPES.values() for x in vars(kind).get("__annotations__", ())}
    assert stored - words == set()


def test_every_test_that_a_page_names_exists():
    defined = {
        name for path in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", path.read_text("utf-8"))
    }
    named = {name for text in PAGES.values() for name in re.findall(r"`(test_\w+)`", text)}
    assert named
    assert named - defined - set(dir(twinrail.Node)) == set()


def test_every_link_leads_somewhere():
    for page, text in PAGES.items():
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
            assert (ROOT / page).parent.joinpath(target).exists(), (page, target)


def test_every_link_to_a_heading_finds_it():
    for page, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", text):
            linked = (ROOT / page).parent.joinpath(target).read_text("utf-8") if target else text
            headings = re.findall(r"^#+ (.+)", linked.lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], (page, target)


def test_the_public_surface_is_listed():
    methods = [name for name, _ in inspect.getmembers(twinrail.Node) if not name.startswith("_")]
    assert [
        name for name in (*twinrail.__all__, *methods) if not re.search(rf"`{name}\b", PAGES["docs/LIBRARY.md"])
    ] == []
    rows = ["| `{}` | {} |".format(each.usage.replace("|", "\\|"), each.summary) for each in COMMANDS.values()]
    assert [row for row in rows if row not in PAGES["docs/COMMANDS.md"]] == []


def test_every_file_that_the_architecture_names_exists():
    page = (ROOT / "docs" / "ARCHITECTURE.md").read_text(encoding="utf-8")
    named = {name for name in re.findall(r"`([\w/]+(?:\.py|/))`", page) if "FEATURE" not in name}
    assert len(named) > 20
    assert [x for x in named if not ((ROOT / "reference" / "twinrail" / x).exists() or (ROOT / x).exists())] == []
