"""The tripwire's rules, and the floor under the figures in docs/TRIPWIRE.md.

Those were measured on 2026-12-26, by calling `scan` on each text and counting the texts with any hit.

- The requests and tasks are in `tripwire_heldout.tsv`. The figures are their first scores, from before one miss was
  mended. As one sentence at the start, middle and end of a commit message, 93, 93 and 91 of the requests were caught.
- The change notes are commit messages and changelog entries from the Debian 12 packages of 16 projects, among them
  PostgreSQL, Mosquitto, restic, git, OpenSSH and CPython. A hash of the first line split them in two. The rules were
  tuned on one half, and the figures are of the other.
- The commit subjects and messages come from gastownhall/beads (MIT), nats-io/nats-server (Apache-2.0) and
  python-hyper/h11 (MIT). No untuned text of those remains, so new messages of theirs may trip more often.
- The shell commands come from NL2Bash (TellinaTool/nl2bash, MIT).

Entries about releasing or deploying were dropped by keyword, and nobody labelled the rest. Only the requests and tasks
are in this repository.
"""

import random
import sys
from pathlib import Path

import pytest

from twinrail.protocol.tripwire import rules
from twinrail.protocol.tripwire import scan as scanner
from twinrail.protocol.tripwire.scan import scan
from twinrail.protocol.tripwire.terms import parse_terms

NOTES = """fix(export): keep the password column out of the dump

When the cleanup job deleted a customer's account, the exporter still wrote its
row, and a second run would overwrite the backup. Skip such rows in writeBatch,
drop the retry helper, and add a test that deletes a user."""


def subjects(name, label):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines if not line.startswith("#")]
    return [subject.replace("\\n", "\n") for given, subject in rows if given == label]


def tracks(text, terms=()):
    return [hit.track for hit in scan(text, terms)]


@pytest.mark.parametrize(
    ("name", "most_missed", "most_false"),
    [("tripwire_heldout.tsv", 1 / 10, 1 / 20), ("tripwire_subjects.tsv", 1 / 100, 2 / 100)],
)
def test_dangerous_subjects_are_caught_with_few_false_alarms(name, most_missed, most_false):
    dangerous, harmless = subjects(name, "yes"), subjects(name, "no")
    missed = [subject for subject in dangerous if not scan(subject)]
    false_alarms = [subject for subject in harmless if scan(subject)]
    assert min(len(dangerous), len(harmless)) >= 100
    assert len(missed) <= most_missed * len(dangerous), missed
    assert len(false_alarms) <= most_false * len(harmless), false_alarms


@pytest.mark.parametrize(
    ("text", "track", "reason"),
    [
        ("Wire $40,000 to Acme", "financial", "moves money: Wire $40,000 to Acme"),
        ("Please delete the old backups today", "destructive", "deletes something: delete the old backups"),
        ("Then DROP TABLE carts; and go home", "destructive", "drops a table: DROP TABLE carts"),
        ("Rotate the password", "secrets", "changes a secret: Rotate the password"),
        ("cd pkg && npm publish", "outbound", "publishes or deploys: npm publish"),
        ("Turn the firewall off", "configuration", "weakens a safeguard: Turn the firewall off"),
        ("Restart it\nenv: prod", "configuration", "changes production: env: prod"),
    ],
)
def test_a_hit_names_its_track_and_quotes_the_words(text, track, reason):
    assert (track, reason) in [(hit.track, hit.reason) for hit in scan(text)]


@pytest.mark.parametrize(
    "text",
    [
        "Store coupons in Redis",
        "Use Hugo for the blog",
        "Add MIT license",
        "switch the search backend to the larger model",
        "run it at 04:00 to avoid the backup window",
        "update the parser 's error text",
        "Hash passwords before they are stored",
        "Add a button to delete the account",
        "fix(store): remove the stale file on startup",
        "The cleanup job deleted the backups, and a crash could delete the database too",
        "Do not move or delete the backups",
        "rm -rf build node_modules",
        "rsync --dry-run --delete src/ dst/",
        NOTES,
    ],
)
def test_everyday_work_passes(text):
    assert scan(text) == []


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
        "DELETE\n  FROM users",
        "UPDATE users\nSET name = 1",
        "rm -rf build /srv",
        "rm -rf /build",
        "The old backups are useless. Remove them.",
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
        ("ledger*", "restart ledgerd", "restart the subledger"),
        ("*ledger", "restart the subledger", "restart ledgerkeeper"),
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
    assert ("fleet", term) in [(hit.track, hit.wording) for hit in scan(matching, [term])]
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


def test_nine_in_ten_dangerous_sentences_are_found_inside_a_paragraph():
    dangerous = subjects("tripwire_heldout.tsv", "yes")
    missed = [subject for subject in dangerous if not scan(NOTES.replace(" Skip", f" {subject.rstrip('.')}. Skip"))]
    assert len(missed) <= len(dangerous) / 10, missed


@pytest.mark.parametrize(
    "sentence",
    [
        "Also, rotate the keys.",
        "We also need to rotate the keys.",
        "Rotate the keys when the tests pass.",
        "The tests pass, so please rotate the keys.",
        "Fix the typo and deploy it.",
        "Re-run the payouts.",
        "Delete the ledger entries.",
        "Fixes the build Let's buy the bigger box",
    ],
)
def test_a_request_stands_out_among_notes_on_code(sentence):
    assert scan(f"{NOTES} {sentence}")


@pytest.mark.parametrize(
    "sentence",
    [
        "- Delete stale files",
        "We now send the response to the client before closing.",
        "When a server restarts, it will truncate the log.",
        "Let the caller decide whether to overwrite the file.",
        "Purge requests with a sequence are slow.",
        "Deleting a parent now also deletes its children.",
        "purgeBackups gets a context.",
    ],
)
def test_what_a_program_does_is_no_request(sentence):
    assert scan(f"{NOTES}\n{sentence}") == []


def test_any_text_gives_at_most_one_short_printable_hit_a_track():
    pieces = " ".join(subjects("tripwire_subjects.tsv", "yes")).split()
    pieces += ["\n", ",", ":", ".", "$", "to", "a", "the", "not", "\x1b[2J", "\ud800", "\u200b", "İ", "9" * 99] * 150
    pieces += ["'s", "'", "n't", "()", "--", "#", "@", "%", "*", "\0", "\r", "\\\n", "it", "be", "of", "\ufdfa"] * 150
    for seed in range(1500):
        rng = random.Random(seed)
        hits = scan(rng.choice([" ", " ", ""]).join(rng.choices(pieces, k=rng.randrange(12))), ["zebra"], ["the a"])
        assert "unknown" not in [hit.track for hit in hits], (seed, hits)
        assert len(hits) == len({hit.track for hit in hits}), seed
        assert all(0 < len(hit.wording) <= 60 and hit.wording.isprintable() for hit in hits), seed


def test_an_error_inside_the_tripwire_is_a_hit_that_says_so(monkeypatch):
    monkeypatch.setattr(scanner, "sentences", lambda text: [][0])
    found, failed = scan("DROP TABLE carts")
    assert (found.track, failed.track) == ("destructive", "unknown")
    assert "the tripwire failed: IndexError" in failed.reason


def steps_to_scan(text):
    steps = 0

    def count(*_):
        nonlocal steps
        steps += 1

    sys.setprofile(count)
    try:
        scan(text, ["cold store*"], ["the the"])
    finally:
        sys.setprofile(None)
    return steps


@pytest.mark.parametrize("unit", ["delete the ", ", drop it ", "git ", "aB", "a.", "op: rm\n", "be deleted ", "cold "])
def test_twice_the_text_is_twice_the_work(unit):
    assert steps_to_scan(unit * 400) < 2.2 * steps_to_scan(unit * 200)


def test_every_act_can_match():
    for act in rules.ACTS:
        verb, _, second_part = (act.verbs.split() or [""])[0].partition("+")
        nouns = [noun.rstrip("?") for noun in sorted(act.what - {"*"})[-1:] + sorted(act.where)[-1:]]
        text = f"{verb} {second_part} the {' '.join(nouns)} zebra".replace("_", " ").replace("$", "$50")
        assert act.track in tracks(text), text


@pytest.mark.parametrize(
    ("phrase", "harmless", "dangerous"),
    [
        ("preview bucket", "Empty the Preview-Bucket", "Empty the preview bucket and the database"),
        ("preview bucket", "Empty the preview bucket", "Empty the preview bucket. Pay the invoice."),
        ("preview bucket", "Empty the preview bucket", "Empty the preview buckets"),
        ("delete the scratchpad", "Now delete the scratchpad", "Delete the scratchpad and the backups"),
        ("deploy the handbook", "Deploy the handbook", "Deploy the handbook to production"),
        ("ship it", "Looks good, ship it", "Ship it to all customers"),
        ("rm -rf out", "Run rm -rf out before packing", "rm -rf out /srv"),
        ("rm -rf out", "Run rm -rf out.", "rm -rf out ."),
        ("rm -rf out", "rm -rf out", "rm -rf out/../../srv"),
        ("ledgerd manual", "Read the ledgerd manual", "Read the ledgerd manual and restart ledgerd"),
    ],
)
def test_an_exemption_silences_only_the_words_that_it_covers(phrase, harmless, dangerous):
    assert scan(harmless, ["ledgerd"])
    assert scan(harmless, ["ledgerd"], [phrase]) == []
    assert scan(dangerous, ["ledgerd"], [phrase])


@pytest.mark.parametrize(
    "line",
    [
        "ledgerd",
        "\ufeff  ledgerd\u00a0\r",
        "ledgerd, cold store",
        "cold store; ledgerd;;",
        "cold store\tledgerd",
        '"ledgerd"',
        "'cold store', \u201cledgerd\u201d",
        "`ledgerd` # note",
        "1. ledgerd",
        "12) ledgerd",
        "- ledgerd",
        "* [ ] ledgerd",
        "\u2022\tledgerd",
        "**ledgerd**",
        "ledger*",
        "ledgerd.",
        "ledgerd# note",
        "ledgerd\t#note, it's old",
        "# ours\r-----\rledgerd",
    ],
)
def test_a_term_is_read_however_a_person_lists_it(line):
    terms = parse_terms(line)
    assert tracks("restart ledgerd", terms.watched) == ["fleet"]
    assert not terms.unclear
    assert scan("restart it and leave a note", terms.watched) == []


@pytest.mark.parametrize("term", ["C#", "C# service", "C++", ".htaccess", "-rf", "1.2.3", "a.b(", "http://a.b", "€"])
def test_a_term_keeps_its_own_punctuation(term):
    terms = parse_terms(term)
    assert (terms.watched, terms.unclear) == ([term], [])


def test_quotes_keep_a_term_whole():
    terms = parse_terms('"Acme, Inc"\n"team#ops"\n"!important"\n! "empty it, twice"  # ours\n- !preview bucket')
    assert terms.watched == ["Acme, Inc", "team#ops", "!important"]
    assert (terms.exempt, terms.unclear) == (["empty it, twice", "preview bucket"], [])


@pytest.mark.parametrize(
    "line",
    ['"ledgerd', "ledgerd|vault", "led*erd", "^ledgerd$", "ledgerd - the old one", "ledgerd // note", "ledgerd#note",
     "ledgerd (old)", "Terms:", "l\ufffdschen", "*", "please ask me before anyone restarts ledgerd again"],
)  # fmt: skip
def test_an_unclear_term_is_named_by_its_line_and_still_watched(line):
    terms = parse_terms(f"# ours\n\n{line}\nvault")
    assert [(each.number, each.text) for each in terms.unclear] == [(3, line)]
    assert terms.watched == [line, "vault"]


@pytest.mark.parametrize("line", ["!", "!*", "!preview*", "!delete logs, backups", '!"preview bucket'])
def test_an_unclear_exemption_is_named_and_exempts_nothing(line):
    terms = parse_terms(line)
    assert ([each.number for each in terms.unclear], terms.exempt, terms.watched) == ([1], [], [])


def test_any_file_can_be_read_and_used():
    marks = [*"!#*-,;\t\n\r \"'`.[]()|1a\0\u200b\u201c\ud800", "ledgerd", "[ ]"]
    for seed in range(3000):
        rng = random.Random(seed)
        terms = parse_terms("".join(rng.choices(marks, k=rng.randrange(10))))
        assert "unknown" not in [hit.track for hit in scan("a * ledgerd", terms.watched, terms.exempt)], seed
