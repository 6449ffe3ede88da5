import importlib
import json
from hashlib import sha256
from pathlib import Path

import pytest

from twinrail import Node, Settings


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.syspath_prepend(str(Path(__file__).resolve().parents[2] / "paper"))
    return lambda name: importlib.import_module(f"bench.{name}")


def test_every_writer_has_a_whole_chain_across_segments_in_both_ledgers(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(bench("history"), "SEGMENT_BYTES", 20_000)
    history = bench("history").History(tmp_path / "bus", 1000)
    history.add_news()
    total = 0
    for ledger in ("_decisions", "_messages"):
        for machine in ("HUB", "LAPTOP", "GPU"):
            later = sorted((history.bus / ledger).glob(f"log-{machine}.0*.jsonl"))
            assert later
            paths = [history.bus / ledger / f"log-{machine}.jsonl", *later]
            lines = [line for path in paths for line in path.read_bytes().splitlines()]
            hashes = ["", *(sha256(line).hexdigest() for line in lines[:-1])]
            assert [(event["n"], event["prev"]) for event in map(json.loads, lines)] == list(enumerate(hashes, 1))
            total += len(lines)
    assert 1000 <= total == history.events < 1020


def test_the_product_counts_every_event_and_finds_only_the_news_open(bench, tmp_path):
    history, warnings = bench("history").History(tmp_path / "bus", 600, open_tasks=5), []
    with Node(Settings("HUB", history.bus, tmp_path / "state"), on_warning=warnings.append) as hub:
        assert hub.read() == []
        for _ in range(2):
            news = history.add_news()
            assert [each.id for each in hub.pending()] == [news.decision]
            assert [each.id for each in hub.read()] == [news.message]
        decisions, tasks = hub.decisions(all=True), hub.tasks(all=True)
        assert [each.id for each in decisions if not each.done] == [news.decision]
        assert [each.status for each in tasks if each.status != "done"] == ["acked"] * 5
        assert len(decisions) > 50 and len(tasks) > 15
        assert not any(each.ignored for each in (*decisions, *tasks))
        assert (hub.problems(), list(hub.tick().actions), warnings) == ([], [], [])


def test_the_classic_ledger_holds_finished_decisions(bench, tmp_path):
    history = bench("classic_history").ClassicHistory(tmp_path / "bus", 100)
    history.add_news()
    history.add_news()
    with Node(Settings("HUB", history.bus, tmp_path / "state")) as hub:
        assert [each.done for each in hub.decisions(all=True)] == [True] * 21 + [False]
        assert hub.problems() == []


def test_a_command_that_answers_wrongly_is_not_timed(bench, tmp_path):
    machine = bench("workbench").Bench(tmp_path, quick=True).machine(50)
    (script,) = tmp_path.glob("*/*/twinrail")
    script.write_text("print('nothing awaits this machine')")
    for command in ("pending", "status", "read", "tick", "propose", "send"):
        with pytest.raises(bench("rows").Broken, match="printed"):
            machine.time_s(command)
