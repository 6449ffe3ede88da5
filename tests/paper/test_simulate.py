import importlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from twinrail.ledger.trust import keygen

PAPER = Path(__file__).resolve().parents[2] / "paper"
FIXED_BATCH = 200


@pytest.fixture
def sim(monkeypatch):
    monkeypatch.syspath_prepend(str(PAPER))
    return lambda name: importlib.import_module(f"sim.{name}")


def simulate(folder, *arguments, **variables):
    command = [sys.executable, str(PAPER / "simulate.py"), *arguments]
    return subprocess.run(command, cwd=folder, env={**os.environ, **variables}, capture_output=True, text=True)


def figures(folder, *arguments, **variables):
    done = simulate(folder, *arguments, "--json", "out.json", **variables)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return json.loads((folder / "out.json").read_text())


def test_a_fixed_batch_meets_every_kind_of_step_and_breaks_no_promise(sim, tmp_path):
    found = figures(tmp_path, "--first-seed", "0", "--runs", str(FIXED_BATCH))
    counts = found["counts"]
    assert (found["violations"], found["runs"]) == ([], FIXED_BATCH)
    assert [kind for kind in sim("run")._STEPS if not counts.get(f"step {kind}")] == []
    wanted = ["fleet of 3", "fleet of 7", "decision done", "task done", "task unavailable", "escalation tier-2"]
    wanted += [f"crash at {name}" for name in ("decisions.journal.jsonl", "log-NAME.jsonl", "messages.heard.jsonl")]
    wanted += [f"reached {status}" for status in ("waiting", "in-review", "blocked", "cancelled", "failed")]
    wanted += [f"start {how}" for how in ("after a task", "of a carried position", "at tier 2", "of a retry")]
    wanted += [f"wrote {what}" for what in ("a review that failed", "FOLLOW", "a withdrawal", "a forged START")]
    wanted += [f"command {status}" for status in ("waiting", "released", "denied")]
    wanted += [f"with {what}" for what in ("keys", "members", "departures", "a rename", "archives", "pruning")]
    wanted += [f"wrote the statement {kind}" for kind in ("machine", "admit", "revoke", "remove-human")]
    assert [name for name in wanted if not counts.get(name)] == []
    assert os.listdir(tmp_path) == ["out.json"]


def test_a_seed_gives_the_same_run_in_any_process_and_on_any_number_of_cores(tmp_path):
    one = figures(tmp_path, "--runs", "20", "--jobs", "1", PYTHONHASHSEED="1")
    two = figures(tmp_path, "--runs", "20", "--jobs", "2", PYTHONHASHSEED="2")
    assert (one["digest"], one["counts"]) == (two["digest"], two["counts"])
    first, second = (figures(tmp_path, "--runs", "1", "--first-seed", seed) for seed in "01")
    assert first["digest"] != second["digest"]


def test_harsh_runs_break_no_promise(tmp_path):
    found = figures(tmp_path, "--harsh", "--runs", "8")
    assert (found["harsh"], found["violations"]) == (True, [])


def test_half_of_the_deep_runs_are_harsh_and_both_halves_have_keys_and_archives(sim):
    plans = [sim("plan").make(seed, "deep") for seed in range(32)]
    assert ({len(each.steps) for each in plans}, sum(each.setup.harsh for each in plans)) == ({120}, 16)
    assert {each.setup.harsh for each in plans if each.setup.keys and each.setup.archives} == {True, False}


def test_the_stand_in_signer_is_gone_after_a_run_and_the_product_refuses_its_signatures(sim):
    real, signer = keygen.Keygen, sim("signer")
    assert sim("run").execute(sim("plan").make(1)).counts["with keys"]
    assert keygen.Keygen is real and not real("").signer(b"text", signer.signature(b"text", signer.key_for("any")))


def test_every_planted_fault_is_caught(sim, monkeypatch, tmp_path):
    """The seeds that have caught a fault before are tried first, and then all the others.

    That a seed of the fixed batch passes with every guard in place is shown by the test of that batch.
    """
    hints = json.loads(Path(__file__).with_name("planted_seeds.json").read_text())
    recorded = [{"name": name, "seed": seed} for name, seed in hints.items()]
    recorded += json.loads((PAPER / "results.json").read_text())["planted"]["guards"]
    search, passes = sim("planted")._plans, sim("planted")._passes

    def plans(plant):
        yield from (sim("plan").make(each["seed"]) for each in recorded if each["name"] == plant.name)
        yield from search(plant)

    monkeypatch.setattr(sim("planted"), "_plans", plans)
    monkeypatch.setattr(sim("planted"), "_passes", lambda seed: seed < FIXED_BATCH or passes(seed))
    assert sim("runner").main(["--planted", "--jobs", "1", "--json", str(tmp_path / "out.json")]) == 0
    guards = json.loads((tmp_path / "out.json").read_text())["guards"]
    assert len(guards) >= 12
    assert [each["name"] for each in guards if each["seed"] is None] == []


def test_a_plant_that_changes_nothing_is_not_caught_and_fails_the_command(sim, monkeypatch, capsys):
    planted = sim("planted")
    monkeypatch.setattr(planted, "PLANTS", [planted.PLANTS[0]._replace(make=lambda real: real)])
    monkeypatch.setattr(planted, "MAX_RUNS", 5)
    assert sim("runner").main(["--planted"]) == 1
    assert "NOT CAUGHT in 5 runs" in capsys.readouterr().out


def test_a_failure_prints_its_seed_and_a_shrunk_trace(sim, capsys):
    planted = sim("planted")
    (plant,) = [each for each in planted.PLANTS if each.name == "second verifier"]
    seed = planted.hunt(plant.name).seed
    with planted.planted(plant):
        assert sim("runner").main(["--first-seed", str(seed), "--runs", "1"]) == 1
        shrunk = capsys.readouterr().out
        assert sim("runner").main(["--first-seed", str(seed), "--trace"]) == 1
        whole = capsys.readouterr().out
    assert f"seed {seed} breaks: nothing is done on one machine's word" in shrunk
    assert "writes VERIFY" in shrunk and " as done, with the proofs " in shrunk
    steps = [len(re.findall(r"^ +\d+\. ", text, re.M)) for text in (shrunk, whole)]
    assert 4 <= steps[0] < steps[1]


def test_a_story_holds_with_a_crash_at_each_of_its_writes(sim, monkeypatch):
    plan, run = sim("plan"), sim("run")
    names = ("HUB", "LAPTOP", "ANCHOR")
    setup = plan.Setup(names, "", names, names[:2], names[:1], names[1:], diligent=False)
    kinds = ["propose", "task", "send", "sync", "decide", "work", "read", "wait", "tick"]
    steps = [plan.Step(kind, names[place % 2], place) for place, kind in enumerate(kinds)]
    crashes = 0
    for place in range(len(steps)):
        for writes in range(100):
            monkeypatch.setattr(sim("world"), "_WRITES_BEFORE_A_CRASH", (writes,))
            crashing = steps[place]._replace(crash=True)
            result = run.execute(plan.Plan(0, setup, [*steps[:place], crashing, *steps[place + 1 :]]))
            assert result.violation is None, "\n".join(result.trace)
            if not any(name.startswith("crash at") for name in result.counts):
                break
            crashes += 1
    assert crashes > 40


@pytest.mark.parametrize("arguments", [["--runs", "0"], ["--first-seed", "-1"], ["--json", "nowhere/out.json"]])
def test_bad_arguments_are_refused_before_anything_runs(tmp_path, arguments):
    done = simulate(tmp_path, *arguments)
    assert (done.returncode, done.stdout, "Traceback" in done.stderr) == (2, "", False)
