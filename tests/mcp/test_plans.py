"""Agents that plan, work and review through the tools, and are woken by `listen`."""

import re


def id_in(text):
    return re.search(r"#(\w{8})", text)[1]


def test_a_step_is_reviewed_returned_and_passed_and_the_next_waits_for_the_human(shell, hosts):
    shell.join("HUB", "GPU", "PI")
    planner, api, judge = hosts.bare("HUB", "planner"), hosts.bare("GPU", "api"), hosts.bare("PI", "judge")
    first = id_in(planner("task", to="GPU", text="count the words", criteria="a number", review="PI"))
    sent = planner("task", to="GPU", text="DROP TABLE customers on production", after=[first])
    second = id_in(sent)
    assert "held for the human" in sent
    assert "DROP" not in api("listen")
    assert api.refused("work", id=second, action="ack").startswith("waiting:")
    api("work", id=first, action="ack", text="half way")
    assert re.search(r"count the words \(.+ ago\)\n +progress: half way", planner("status"))

    api("work", id=first, action="done", text="1204", evidence="wc -w a.txt")
    letter = judge("listen")
    assert "criteria: a number" in letter
    stale = re.search(r"result (\w{8}):", letter)[1]
    assert api.refused("work", id=first, action="verify", text="I count 1204").startswith("self-review:")
    judge("work", id=first, action="reject", text="b.txt is missing", position=stale)
    assert "b.txt is missing" in api("listen")
    api("work", id=first, action="done", text="1300", evidence="wc -w *.txt")
    assert judge.refused("work", id=first, action="verify", text="1204 it is", position=stale).startswith("result-ch")
    assert "(reviewed)" in judge("work", id=first, action="verify", text="I count 1300 in 2 files")
    assert "reviewed by PI" in planner("listen")

    waiting = api.begin("listen")
    shell.json("HUB", "approve", second, "they have all left")
    assert "whose result is: 1300" in api.text(waiting)
    assert api.refused("work", id=second, action="cancel", text="no").startswith("not-sender:")
    planner("work", id=second, action="cancel", text="one came back")
    assert "stop, this task was cancelled (one came back)" in api("listen")
    assert "held for the human" in planner("work", id=second, action="retry")
