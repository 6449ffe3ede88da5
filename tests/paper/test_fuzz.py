import dataclasses
import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import planted_parsers

PAPER = Path(__file__).resolve().parents[2] / "paper"


@pytest.fixture
def fuzzer(monkeypatch):
    monkeypatch.syspath_prepend(str(PAPER))
    return lambda name: importlib.import_module(f"fuzzer.{name}")


def failures_of(fuzzer, parse, errors=(), **options):
    target = fuzzer("target").Target("planted", parse, planted_parsers.seeds, errors)
    return fuzzer("runner").fuzz(3, 400, [target], **options)["failures"]


def test_a_quick_batch_finds_nothing_in_any_parser(fuzzer):
    results = fuzzer("runner").fuzz(1, 30, bomb_scale=1 / 32)
    assert results["failures"] == []
    assert all(row["cases"] or row["skipped"] for row in results["targets"].values())
    if skipped := [row["skipped"] for row in results["targets"].values() if row["skipped"]]:
        pytest.skip("; ".join(skipped))


def test_one_seed_gives_the_same_cases_from_the_command_line(tmp_path, fuzzer):
    options = ["--seed", "7", "--cases", "60", "--only", "roster", "--json", "out.json"]
    done = subprocess.run([sys.executable, str(PAPER / "fuzz.py"), *options], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b""), done.stdout
    row = json.loads((tmp_path / "out.json").read_text())["targets"]["roster"]
    again = fuzzer("runner").fuzz(7, 60, [each for each in fuzzer("targets").all_targets() if each.name == "roster"])
    assert 0 < row["refused"] < row["cases"]
    assert all(row[name] == again["targets"]["roster"][name] for name in ("cases", "bombs", "refused"))


def test_a_planted_crash_is_caught_and_shrunk_to_its_cause(fuzzer):
    (failure,) = failures_of(fuzzer, planted_parsers.crashing)
    assert (failure["target"], failure["seed"], failure["kind"]) == ("planted", 3, "crash")
    assert "KeyError" in failure["what"] and failure["input"] in (r"b'\x00'", r"b'\x00' * 1")


def test_a_dead_interpreter_is_a_crash(fuzzer, tmp_path):
    target = fuzzer("target").Target("planted", planted_parsers.dying, planted_parsers.seeds)
    worker, case = fuzzer("worker").Worker(str(tmp_path), 60), fuzzer("case").Case
    try:
        worker.turn_to(target)
        assert [worker.run(case((data,))).kind for data in (b"\0", b"a")] == ["crash", "taken"]
    finally:
        worker.close()


def test_a_planted_quadratic_pattern_is_caught_as_a_hang(fuzzer, monkeypatch):
    monkeypatch.setitem(fuzzer("campaign")._SHRINK_TRIES, "hang", 0)
    (failure,) = failures_of(fuzzer, planted_parsers.backtracking, watchdog_s=2)
    assert failure["kind"] == "hang" and " * " in failure["input"]


def test_a_planted_blow_up_is_caught(fuzzer):
    target = fuzzer("target").Target(
        "planted", planted_parsers.swelling, planted_parsers.seeds, bombs=[fuzzer("case").bomb("", "x")]
    )
    (failure,) = fuzzer("runner").fuzz(3, 1, [target], bomb_scale=1 / 8)["failures"]
    assert failure["kind"] == "memory" and failure["input"].startswith("b'x' * ")


def test_a_parser_that_refuses_its_seeds_or_reaches_for_the_network_fails(fuzzer):
    assert [each["kind"] for each in failures_of(fuzzer, planted_parsers.refusing, (ValueError,))] == ["bad seed"]
    assert "network" in failures_of(fuzzer, planted_parsers.connecting)[0]["what"]


@pytest.mark.parametrize(("name", "data"), [("words", b"~\0"), ("nats", b"MSG x.@N@ 1 0\r\n\r\n")])
def test_what_was_found_stays_fixed(fuzzer, tmp_path, name, data):
    """A NUL in a command line is refused, and replies that nobody asked NATS for are not kept."""
    (target,) = [each for each in fuzzer("targets").all_targets() if each.name == name]
    hello = b'INFO {"max_payload":4096}\r\nPONG\r\n' if name == "nats" else b""
    worker = fuzzer("worker").Worker(str(tmp_path), 120)
    try:
        worker.turn_to(dataclasses.replace(target, memory_factor=5))
        assert not worker.run(fuzzer("case").Case((hello, data), 20_000 if hello else 1)).failed
    finally:
        worker.close()
