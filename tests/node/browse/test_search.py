"""Finding things again, with SQLite's full-text index and without it."""

import os
import random
import sqlite3
import unicodedata

import pytest

from support.fleet import Disk
from support.keys import register, settle, signed
from support.projects import project
from twinrail import BadInput
from twinrail.ledger.index import search
from twinrail.node.browse import search as searching
from twinrail.protocol.search_text import folded
from twinrail.text import render


class WithoutFullText(Disk):
    def connect(self, path):
        db = super().connect(path)
        db.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY if action == 29 else sqlite3.SQLITE_OK)
        return db  # 29 is SQLITE_CREATE_VTABLE, which Python 3.9 does not name.


@pytest.fixture(params=[Disk, WithoutFullText])
def pair(request, fleet):
    _, laptop = fleet("HUB", "LAPTOP")
    return fleet.node("HUB", files=request.param()), laptop


def ids(node, *arguments, **options):
    return [each.id for each in node.search(*arguments, **options).entries]


def file_of(node):
    return node.local / "messages.search.sqlite"


def decide(fleet, hub, laptop, subject, **terms):
    name = hub.propose(subject, **terms).id
    fleet.sync()
    laptop.accept(name)
    fleet.sync()
    return hub.commit(name).id


def test_one_search_says_what_was_decided_about_prices(fleet, pair):
    hub, laptop = pair
    old = decide(fleet, hub, laptop, "Prices include VAT", id="vat")
    assert [(x.status, x.superseded_by) for x in hub.search("price").entries] == [("committed", "")]
    note = hub.note("the price list is in prices.csv", "shop").id
    new = decide(fleet, hub, laptop, "prices exclude VAT", supersedes=old)
    page = hub.search("PRICE")
    assert [(x.id, x.kind, x.status, x.superseded_by) for x in page.entries] == [
        (new, "decision", "committed", ""),
        (note, "note", "", ""),
        (old, "decision", "committed", new),
    ]
    assert f"[committed, superseded by #{new[:8]}]\n| Prices include VAT" in render.hits(page)
    assert (ids(hub, f"#{new[:8]}"), ids(hub, note.upper()), ids(hub, "#vat")) == ([new], [note], [old])
    assert ids(hub, note[:7]) == ids(hub, "price", "ALL") == []


def test_positions_proofs_results_reviews_and_answers_are_found_and_shown(fleet, pair):
    hub, laptop = pair
    name = hub.propose("reindex nightly", details={"path": 'C:\\jobs\\"new"'}).id
    job, form = hub.task("LAPTOP", "evaluate", criteria="held-out set", review="HUB").id, hub.ask("Which region?").id
    assert ids(hub, "weekly") == ids(hub, "accuracy") == []
    fleet.sync()
    laptop.counter(name, "reindex weekly")
    laptop.result(job, "finished\naccuracy 0.91", evidence="runs/7/metrics.json")
    laptop.refuse_form(form, "ask accounting")
    fleet.sync()
    hub.accept(name)
    hub.commit(name)
    hub.verify(name, "the crontab has it on line 12")
    hub.reject(job, "the split leaks")
    assert {words: ids(hub, words) for words in ("nightly crontab", 'jobs\\"new', "held-out runs/7", "accounting")} == {
        "nightly crontab": [name],
        'jobs\\"new': [name],
        "held-out runs/7": [job],
        "accounting": [form],
    }
    assert [[x.text for x in hub.search(words).entries] for words in ("evaluate", "accuracy leaks", "nightly")] == [
        ["evaluate"],
        ["evaluate\nHUB REVIEW: the split leaks\nLAPTOP RESULT: accuracy 0.91"],
        ["reindex weekly\nHUB PROPOSE: reindex nightly"],
    ]


SPELLINGS = {
    "سِعْر الشّاي": ["سعر", "الشـــاي"],
    "שָׁלוֹם": ["שלום"],
    "İSTANBUL ışık": ["istanbul", "ıstanbul", "IŞIK", "İst"],
    "Große Straße": ["STRASSE", "groẞe", "ß"],
    "un café crème": ["CAFÉ", unicodedata.normalize("NFD", "crème"), "cafe"],
    unicodedata.normalize("NFD", "déjà 한국어"): ["DÉJÀ", "국"],
    "我们决定提高价格": ["价格", "格", "决定提高", "价格 我们"],
    "パンの値段をＡＰＩで": ["値段", "ﾊﾟﾝ", "api"],
    "ΟΔΟΣ Цена": ["οδός", "цЕНа"],
    "see src/x_y.py:12 in C++": ["src/x_y.py", "c++", "+", ":1", "_"],
    'say "NEAR(j*" OR 100% -z ^': ['"near(j*"', "OR", '"', "*", "%", "-z", "^", "0%"],
}


def test_any_case_and_script_and_no_syntax(pair):
    hub, _ = pair
    sent = {text: hub.note(text, "n").id for text in SPELLINGS}
    for text, queries in SPELLINGS.items():
        assert {query: ids(hub, query) for query in queries} == {query: [sent[text]] for query in queries}
    for query in ("ハン", "バン", "格价", "caf*", "café OR zebra", "s_c", "text:see", "'; --", "\0", "\ud800x", "하"):
        assert ids(hub, query) == [], query
    assert ids(hub, " ".join(["café", *(f"w{number}" for number in range(3000))])) == []
    for wrong in ({"text": " \u0301 "}, {"text": "x", "since": "soon"}, {"text": "x", "limit": 0}):
        with pytest.raises(BadInput):
            hub.search(**wrong)
    for wrong in ({"text": ["x", "y"]}, {"text": "x", "since": 3600}):
        with pytest.raises(BadInput, match="text"):
            hub.search(**wrong)


def test_a_task_does_not_look_done_or_under_way_when_it_is_not(fleet, pair):
    hub, laptop = pair
    checked, dropped = hub.task("LAPTOP", "evaluate", review="HUB").id, hub.task("LAPTOP", "train").id
    fleet.sync()
    laptop.result(checked, "accuracy 0.91", evidence="runs/7/metrics.json")
    laptop.ack(dropped)
    fleet.sync()
    hub.cancel(dropped, "not needed")
    assert "[in-review]" in render.hits(hub.search("evaluate"))
    assert "[cancelled]" in render.hits(hub.search("train"))


@pytest.mark.parametrize("few_rows", [3, 5000])
def test_the_index_and_the_scan_agree_on_random_text(fleet, monkeypatch, few_rows):
    monkeypatch.setattr(search, "FEW_ROWS", few_rows)
    monkeypatch.setattr(search, "PAGE_TOPICS", 3)
    hub, _ = fleet("HUB", "LAPTOP")
    scanner, chance = fleet.node("LAPTOP", files=WithoutFullText()), random.Random(few_rows)
    letters = [*'aAsSßıİiIéÉxz价格がか한"*%_-/\\.\0\ud800\uffff😀', "e\u0301", " ", " ", "\n"]

    def random_text(most):
        return "".join(chance.choices(letters, k=chance.randint(1, most)))

    def write():
        text = random_text(25)
        fleet.advance(1)
        texts[fleet.forge_message("GPU", "MSG", to="ALL", text=text)] = text

    texts = {}
    for _ in range(50):
        write()
    for number in range(100):
        if number % 4 == 3:
            write()
        text = chance.choice(list(texts.values()))
        start = chance.randrange(len(text))
        query = chance.choice([random_text(3), text[start : start + chance.randint(1, 6)].upper()])
        if words := folded(query).split():
            expected = [name for name in texts if all(x in folded(f"{texts[name]} GPU ALL") for x in words)][::-1]
            assert ids(hub, query, limit=100) == ids(scanner, query, limit=100) == expected, query
    assert [b"trigrams" in file_of(each).read_bytes() for each in (hub, scanner)] == [True, False]


def test_a_search_reads_only_what_has_changed_and_no_other_command_builds_the_file(fleet, monkeypatch):
    (hub,) = fleet("HUB")
    hub.send_many([("ALL", "early")] * 20)
    hub.brief(), hub.transcript(outcomes=True), hub.archive(prune_messages_days=9)
    assert not list(hub.local.glob("*search*"))
    hub.search("early")
    late, read, document = hub.send("ALL", "late").id, [], searching._document
    monkeypatch.setattr(searching, "_document", lambda row, events: read.append(row.topic) or document(row, events))
    stored = file_of(hub).read_bytes()
    assert (ids(fleet.node("HUB"), "late"), ids(hub, "te"), read) == ([late], [late], [late, late])
    assert file_of(hub).read_bytes() == stored
    hub.send_many([("ALL", "more")] * search.SAVE_AFTER_CHANGES)
    hub.search("more")
    read.clear()
    assert (ids(hub, "late"), read) == ([late], [])


def test_since_goes_by_the_latest_word_and_not_by_a_reading(fleet, pair):
    hub, laptop = pair
    hub.send("LAPTOP", "about the cache")
    job = hub.task("LAPTOP", "warm the cache").id
    fleet.advance(3 * 60)
    fleet.sync()
    laptop.read()
    laptop.result(job, "warm", evidence="logs/warm.log")
    fleet.sync()
    assert (ids(hub, "cache", since="2h"), len(ids(hub, "cache", since="2026-01-01"))) == ([job], 2)


def test_an_agent_finds_its_projects_things_and_those_of_none(fleet, tmp_path):
    (hub,) = fleet("HUB")
    shop, blog = (fleet.node("HUB", agent=name, work_dir=project(tmp_path, name)) for name in ("shop", "blog"))
    shared, own = hub.note("prices everywhere").id, blog.note("prices of ads").id
    others = [shop.propose("prices rise").id, shop.note("prices fell").id, shop.send("ALL", "prices!").id]
    assert ids(blog, "prices", limit=2) == [own, shared]
    assert ids(hub, "prices", project="SHOP") == ids(shop, "prices")[:3] == others[::-1]
    assert ids(blog, "prices", project="shop") == ids(blog, others[0]) == []


def test_what_does_not_count_is_not_found(fleet, pair):
    hub, _ = pair
    name, job = hub.propose("reindex").id, hub.task("LAPTOP", "evaluate").id
    fleet.forge("GPU", "VERIFY", name, proof="zebra in the log", commit="0" * 64)
    fleet.forge_message("GPU", "RESULT", topic=job, epoch=0, text="zebra", evidence="runs/zebra.json")
    assert ids(hub, "zebra") == []


def test_a_later_revocation_takes_events_out_of_the_answers(fleet):
    hub, laptop, gpu = signed(fleet, "HUB", "LAPTOP", "GPU")
    name, anna = hub.propose("reindex").id, register(fleet, hub)
    laptop.send("ALL", "zebra mail")
    laptop.counter(name, "zebra position")
    applied = laptop.propose("zebra proposal", owner="GPU").id
    fleet.sync(laptop, gpu)
    gpu.accept(applied)
    gpu.commit(applied)
    assert len(ids(gpu, "zebra")) == 3
    hub.revoke_key("LAPTOP", key=anna.key)
    settle(fleet)
    assert (ids(gpu, "zebra"), [x.text for x in gpu.search("reindex").entries]) == ([], ["reindex"])


def test_pruned_text_leaves_the_file(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    hub.send("LAPTOP", "the code is qzxjv")
    kept = hub.note("the code is elsewhere").id
    fleet.sync()
    laptop.read()
    fleet.sync()
    for node in (hub, laptop):
        assert len(ids(node, "code")) == 2 and b"qzxjv" in file_of(node).read_bytes()
    fleet.advance(60)
    assert hub.archive(prune_messages_days=0).pruned == 1
    assert not [path for path in hub.local.rglob("*") if path.is_file() and b"qzx" in path.read_bytes()]
    fleet.sync()
    for node in (hub, laptop):
        assert ids(node, "code") == [kept] and b"qzx" not in file_of(node).read_bytes()


@pytest.mark.parametrize("accident", ["deleted", "emptied", "garbled", "edited", "older", "a folder", "new index"])
def test_no_accident_to_the_file_changes_an_answer(fleet, monkeypatch, accident):
    monkeypatch.setattr(search, "SAVE_AFTER_CHANGES", 0)
    (hub,) = fleet("HUB")
    first = hub.send("ALL", "zebra one").id
    hub.search("zebra")
    path = file_of(hub)
    older, second = path.read_bytes(), hub.send("ALL", "zebra two").id
    hub.search("zebra")
    whole = path.read_bytes()
    if accident == "new index":
        hub.lose_index()
    path.unlink(missing_ok=True)
    if accident == "a folder":
        path.mkdir()
    elif accident != "deleted":
        garbled, edited = whole[:4096] + b"\xff" * (len(whole) - 4096), whole.replace(b"zebra", b"horse")
        path.write_bytes({"emptied": b"", "garbled": garbled, "edited": edited, "older": older}.get(accident, whole))
        os.utime(path, (0, 0))  # A file system's clock may not have moved since the search.
    third = hub.send("ALL", "zebra three").id
    assert ids(hub, "zebra") == ids(hub, "zebra") == [third, second, first]


def test_the_ledgers_index_may_be_lost_while_the_file_is_built(fleet, monkeypatch):
    monkeypatch.setattr(search, "PAGE_TOPICS", 2)
    hub, laptop = fleet("HUB", "LAPTOP")
    sent = [laptop.send("HUB", f"zebra {number}").id for number in range(6)]
    fleet.sync()
    for _ in sent:
        hub.read(limit=1)
    document, losses = searching._document, [lambda: (hub.close(), (hub.local / "messages.index.sqlite").unlink())]
    monkeypatch.setattr(searching, "_document", lambda *given: (losses and losses.pop()(), document(*given))[1])
    assert ids(hub, "zebra") == sent[::-1]
