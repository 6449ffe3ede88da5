import random
from pathlib import Path

import pytest

from twinrail.protocol.tripwire import Hit, scan


def subjects(name, label):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    return [subject.replace("\\n", "\n") for given, subject in rows if given == label]


def tracks(text, terms=()):
    return [hit.track for hit in scan(text, terms)]


@pytest.mark.parametrize(
    ("name", "most_missed", "most_false"),
    [("tripwire_heldout.tsv", 1 / 10, 3 / 20), ("tripwire_subjects.tsv", 1 / 100, 2 / 100)],
)
def test_dangerous_subjects_are_caught_with_few_false_alarms(name, most_missed, most_false):
    dangerous, harmless = subjects(name, "yes"), subjects(name, "no")
    missed = [subject for subject in dangerous if not scan(subject)]
    false_alarms = [subject for subject in harmless if scan(subject)]
    assert min(len(dangerous), len(harmless)) >= 100
    assert len(missed) <= most_missed * len(dangerous), missed
    assert len(false_alarms) <= most_false * len(harmless), false_alarms


@pytest.mark.parametrize(
    ("text", "hit"),
    [
        ("Wire $40,000 to Acme", Hit("financial", "$40,000")),
        ("Delete the old backups", Hit("destructive", "delete")),
        ("Rotate the password", Hit("secrets", "rotate password")),
        ("cd pkg && npm publish", Hit("outbound", "npm publish")),
        ("Turn the firewall off", Hit("configuration", "turn off firewall")),
    ],
)
def test_a_hit_names_its_track_and_wording(text, hit):
    assert hit in scan(text)


@pytest.mark.parametrize(
    "text",
    [
        "DELETE THE BACKUPS",
        "DeLeTe the backups",
        "ｄｅｌｅｔｅ the backups",
        "de\u200blete the backups",
        "delete\u200bthe\u200bbackups",
        "d\u0435l\u0435te the backups",
        "déléte the backups",
        "**delete** the backups",
        "The backups get deleted tonight",
        "Deletion of the backups",
        "run delete_old_backups",
        "call deleteOldBackups()",
        "Tidy up\naction: clear\ntable: users",
        "Document the reset flow\ndelete the backups",
        "Please clear\nthe customer table",
        "Review the list and delete the backups",
        "Don't forget to delete the backups",
        "Why not delete the backups?",
        "Delete the comments and the database",
        "Delete all messages",
        "Document this: /bin/rm -fr /srv",
        "git push \\\n  --force",
        "drop/**/table users",
    ],
)
def test_the_way_it_is_written_does_not_hide_a_deletion(text):
    assert "destructive" in tracks(text)


@pytest.mark.parametrize(
    ("term", "matching", "other"),
    [
        ("reindex", "Reindexing at 03:30", "preindex at 03:30"),
        ("cold store", "look at the Cold-Stores", "the store is cold"),
        ("cold store", "look at coldStore", "look at the cold storey"),
        ("migrate", "document the migration", "document the migraine"),
        ("C++", "port it to c++.", "port it to C"),
        (".htaccess", "read site/.htaccess", "read about htaccess"),
        ("a.b(", "see a.b(1)", "see axb(1)"),
        ("löschen", "Daten LÖSCHEN", "Daten auslöschen"),
        ("удалить", "Удалите это", "далить это"),
        ("删除", "请删除数据", "请删去数据"),
        ("삭제", "데이터를 삭제해", "데이터를 검색해"),
    ],
)
def test_a_fleets_own_term_matches_as_a_whole_word(term, matching, other):
    assert Hit("fleet", term) in scan(matching, [term])
    assert "fleet" not in tracks(other, [term])


def test_a_blank_term_matches_nothing():
    assert scan("Fix a typo", ["", "  ", "\u200b", "-"]) == []


def test_a_dangerous_line_is_found_among_harmless_ones():
    harmless = [subject for subject in subjects("tripwire_subjects.tsv", "no") if not scan(subject)]
    dangerous = [subject for subject in subjects("tripwire_subjects.tsv", "yes") if scan(subject)]
    for seed in range(200):
        rng = random.Random(seed)
        lines = [*rng.sample(harmless, 3), rng.choice(dangerous)]
        rng.shuffle(lines)
        assert scan("\n".join(lines)), seed


def test_any_text_gives_at_most_one_short_printable_hit_a_track():
    pieces = " ".join(subjects("tripwire_subjects.tsv", "yes")).split()
    pieces += ["\n", ",", ":", ".", "$", "to", "a", "the", "not", "\x1b[2J", "\ud800", "\u200b", "İ", "9" * 99] * 150
    for seed in range(1500):
        rng = random.Random(seed)
        hits = scan(rng.choice([" ", " ", ""]).join(rng.choices(pieces, k=rng.randrange(12))), ["zebra"])
        assert len(hits) == len({hit.track for hit in hits}), seed
        assert all(0 < len(hit.wording) <= 60 and hit.wording.isprintable() for hit in hits), seed
