import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def checkout(tmp_path):
    for name in ("paper", "docs", "reference"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "README.md", tmp_path)
    return tmp_path


def report(root, *arguments):
    return subprocess.run([sys.executable, str(root / "paper/report.py"), *arguments], capture_output=True, text=True)


def change_results(root, change):
    path = root / "paper/results.json"
    results = json.loads(path.read_text())
    change(results)
    path.write_text(json.dumps(results))


def test_the_pages_and_plots_are_those_of_the_results():
    done = report(ROOT, "--check")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    for part in json.loads((ROOT / "paper/results.json").read_text()).values():
        assert all(part[key] for key in ("date", "hardware", "system", "python"))
    plots = list(ROOT.glob("paper/plots/*.svg"))
    assert plots and all(ElementTree.parse(plot).getroot().tag.endswith("svg") for plot in plots)


@pytest.mark.parametrize("name", ["README.md", "docs/EVALS.md", "paper/README.md", "paper/plots/scale.svg"])
def test_a_figure_that_was_edited_fails_the_check_and_is_built_again(checkout, name):
    path = checkout / name
    good = path.read_bytes()
    edited = good.replace(b" violations", b"0 violations").replace(b"pending: ", b"pending: 1")
    path.write_bytes(edited)
    done = report(checkout, "--check")
    assert (done.returncode, name in done.stdout, path.read_bytes()) == (1, True, edited)
    assert report(checkout).returncode == 0
    assert path.read_bytes() == good


def test_a_violation_a_miss_and_an_uncaught_fault_in_the_results_are_shown(checkout):
    def spoil(results):
        results["simulation"]["violations"] = [{"seed": 77, "promise": "all machines agree"}]
        results["planted"]["guards"][0].update(seed=None, promise="")
        results["speed"]["areas"]["commands"]["rows"][0].update(ok=False, value=9.5, name="a <slow> | command")

    change_results(checkout, spoil)
    assert [report(checkout, *arguments).returncode for arguments in (["--check"], [], ["--check"])] == [1, 0, 0]
    page = (checkout / "docs/EVALS.md").read_text("utf-8")
    for shown in ("**1 violation** (seeds 77)", "**not caught**", "a <slow> | command (9.5×)", "<slow> \\| command"):
        assert shown in page
    assert "a <slow> | command" in "".join(ElementTree.parse(checkout / "paper/plots/targets.svg").getroot().itertext())


def test_the_rows_of_an_area_that_is_new_to_the_results_are_shown(checkout):
    row = {"name": "send over the moon", "value": 1.2, "unit": "x", "at_most": 1.5, "at_least": None, "ok": True}
    area = {"status": "measured", "reason": "", "rows": [{**row, "figures": {"floor_ms": 5, "time_ms": 6}}]}
    change_results(checkout, lambda results: results["speed"]["areas"].update(moon=area))
    assert report(checkout).returncode == 0
    assert "| send over the moon | 1.2× (6 ms) | ≤ 1.5× |" in (checkout / "docs/EVALS.md").read_text("utf-8")


def test_measuring_a_part_replaces_that_part_alone(checkout):
    before = json.loads((checkout / "paper/results.json").read_text())
    assert report(checkout, "--measure", "simulation", "--minutes", "0.0001").returncode == 0
    after = json.loads((checkout / "paper/results.json").read_text())
    assert after["simulation"]["runs"] == 1 and {**after, "simulation": 0} == {**before, "simulation": 0}
    page = (checkout / "docs/EVALS.md").read_text("utf-8")
    assert "Seeds 0 to 0" in page and "| Runs | 1, of which 0 were harsh |" in page and "| Runs with |" in page


def test_files_saved_with_a_bom_crlf_or_as_utf_16_pass_the_check(checkout):
    page, results = checkout / "docs/EVALS.md", checkout / "paper/results.json"
    page.write_bytes(b"\xef\xbb\xbf" + page.read_bytes().replace(b"\n", b"\r\n"))
    results.write_bytes(results.read_text().encode("utf-16"))
    assert report(checkout, "--check").returncode == 0


@pytest.mark.parametrize(("content", "cause"), [("{", "is not JSON"), ("[]", "not a results file"), ("{}", "lack")])
def test_unusable_results_are_named_and_no_page_is_touched(checkout, content, cause):
    page = (checkout / "docs/EVALS.md").read_bytes()
    (checkout / "other.json").write_text(content)
    done = report(checkout, "--results", str(checkout / "other.json"))
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)
    assert (checkout / "docs/EVALS.md").read_bytes() == page
