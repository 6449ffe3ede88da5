import os
import subprocess
import sys

from support.browser import Client
from support.shell import ROOT, eventually


def test_the_demo_fleet_needs_the_human_heeds_them_and_leaves_nothing_behind(tmp_path):
    env = {**os.environ, **dict.fromkeys(("TMPDIR", "TEMP", "TMP", "HOME"), str(tmp_path)), "TWINRAIL_AGENT": "coder"}
    command = [sys.executable, ROOT / "demo" / "demo.py", "--console"]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as demo:
        try:
            client = Client(demo.stdout.readline().strip())
            state = client.get("state")
            assert [len(state[name]) for name in ("asks", "forms", "untaken", "machines", "faults")] == [1, 1, 1, 4, 0]
            (ask,) = state["asks"]
            assert client.post("approve", id=ask["id"], position=ask["position_hash"], reason="it is unused")[0] == 200
            eventually(lambda: client.get("item", id=ask["id"])["done"])
            eventually(lambda: client.get("transcript", q="build 412")["entries"])
        finally:
            demo.terminate()
    if os.name != "nt":
        assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])
