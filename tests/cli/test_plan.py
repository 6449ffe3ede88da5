"""A plan in a real Git repository, with a clone for each machine and a process for each worker."""

import runpy
import shlex

from support.servers import find_program
from support.shell import ROOT, eventually, python

SHOP = runpy.run_path(str(ROOT / "demo" / "tour" / "shop.py"))
BUILD, REVIEW = (shlex.join(SHOP[name]) for name in ("BUILD", "REVIEW"))
PLANNER = {"TWINRAIL_AGENT": "planner"}


def test_five_steps_are_built_and_reviewed_while_their_planner_sleeps(shell, tmp_path):
    find_program("git")
    names = ("HUB", "GPU", "LAPTOP", "PI")
    clones = dict(zip(names, SHOP["clones"](tmp_path, "shop", *names)))
    (blog,) = SHOP["clones"](tmp_path, "blog", "GPU")
    shell.join(*names)

    def work(machine, *words, folder=None):
        shell.cwd = folder or clones[machine]
        return shell.start(machine, "work", *words)

    def status(step):
        return shell.json("PI", "status", ids[step])

    shell.cwd, ids = clones["HUB"], {}
    for machine, text in (
        ("GPU", "schema: add the carts table"),
        ("GPU", "api: serve the carts"),
        ("LAPTOP", "page: show the cart"),
        ("GPU", "release: deploy to production"),
        ("LAPTOP", "banner: draw one for the sale"),
    ):
        words = [machine, text, "--review=PI", "--queue", *(f"--after={each}" for each in list(ids.values())[-1:])]
        ids[text.partition(":")[0]] = shell.json("HUB", "task", *words, env=PLANNER)["id"]
    asleep = (shell.bus / "_messages" / "log-HUB.jsonl").read_bytes()

    work("GPU", "--exec", BUILD, "--trust=ALL", folder=blog)
    eventually(lambda: "GPU/worker-blog" in shell("PI", "peers").out)
    work("GPU", "--exec", BUILD, "--trust=HUB")
    work("PI", "--review", "--exec", REVIEW)
    eventually(lambda: status("page")["status"] == "sent", 120)
    reviews = status("api")["reviews"]
    assert [(each["machine"], each["passed"]) for each in reviews] == [("PI", False), ("PI", True)]
    assert "api still has a TODO" in reviews[0]["text"]

    shell.cwd = clones["LAPTOP"]
    assert len(shell.json("LAPTOP", "work", "--exec", BUILD, "--trust=HUB", "--once")) == 1
    eventually(lambda: status("page")["verified"], 120)
    assert (status("release")["status"], "held for the human" in status("release")["why"]) == ("waiting", True)
    shell.json("PI", "approve", ids["release"], "I have tried the cart")

    began = tmp_path / "began"
    slow = python(f"import time; open({str(began)!r}, 'w'); time.sleep(600)")
    eventually(lambda: status("release")["verified"], 120)
    painter = work("LAPTOP", "--exec", slow, "--trust=HUB", "--once")
    eventually(began.exists)
    shell.json("PI", "cancel", ids["banner"], "there is no sale")
    assert painter.wait(60) == 0

    assert (shell.bus / "_messages" / "log-HUB.jsonl").read_bytes() == asleep
    assert SHOP["pushed"](tmp_path, "shop") == ["schema", "api", "api", "page", "release"]
    shell.cwd = clones["HUB"]
    mail = [(each["id"], each["kind"]) for each in shell.json("HUB", "read", env=PLANNER)]
    assert mail == list(zip(ids.values(), ["result"] * 4 + ["notice"]))
    shell.cwd, blogger = blog, {"TWINRAIL_AGENT": "blogger"}
    seen = [shell.json("GPU", *words, env=blogger) for words in (["tasks", "--all"], ["read"], ["pending"], ["list"])]
    assert (seen, SHOP["pushed"](tmp_path, "blog")) == ([[]] * 4, [])
