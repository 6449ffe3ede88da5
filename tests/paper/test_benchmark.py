import json
import math
import os
import subprocess
import sys
from pathlib import Path

import pytest

PAPER = Path(__file__).resolve().parents[2] / "paper"
AREAS = sorted(path.stem for path in (PAPER / "bench" / "areas").glob("[!_]*.py"))


def benchmark(tmp_path, *arguments, **variables):
    scratch, report = tmp_path / "temp", tmp_path / "report.json"
    scratch.mkdir()
    command = [sys.executable, str(PAPER / "benchmark.py"), "--quick", "--json", str(report), *arguments]
    env = {**os.environ, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(scratch)), **variables}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert not list(scratch.iterdir())
    return done.stdout, json.loads(report.read_text())


def test_a_quick_run_measures_every_area_and_gets_right_answers(tmp_path):
    output, report = benchmark(tmp_path)
    assert all(report[key] for key in ("date", "hardware", "system", "python", "quick"))
    assert list(report["areas"]) == AREAS
    skipped = [area["reason"] for area in report["areas"].values() if area["status"] == "skipped"]
    for area in report["areas"].values():
        assert area["status"] == "skipped" or (area["status"] == "measured" and area["rows"])
        for row in area["rows"]:
            (line,) = [line for line in output.splitlines() if line.startswith(f"  {row['name']} ")]
            assert math.isfinite(row["value"]) and row["value"] >= 0
            assert (row["ok"] is None) == (row["at_most"] is None and row["at_least"] is None)
            assert (" ok" in line, " MISS" in line) == (row["ok"] is True, row["ok"] is False)
            if not row["unit"]:
                assert row["ok"] is not False, "a count, unlike a time, is the same on a busy machine"
    if skipped:
        pytest.skip("; ".join(skipped))


def test_an_absent_program_skips_its_area_with_a_reason(tmp_path):
    nowhere = str(tmp_path / "nowhere")
    output, report = benchmark(tmp_path, "--only", "matrix", PATH=nowhere, TWINRAIL_CI_TOOLS=nowhere)
    assert [(name, area["status"]) for name, area in report["areas"].items()] == [("matrix", "skipped")]
    assert "synapse_homeserver is not installed" in output
