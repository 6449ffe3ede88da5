"""Workers and reviewers that are Python functions."""

import asyncio
import sys
import threading

import pytest

from support.shell import eventually
from twinrail import Outcome, StorageError, Task
from twinrail.node.tasks import runners, verbs

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def pair(fleet):
    return fleet("HUB", "GPU")


def run(fleet, function, text="count words", **options):
    hub, gpu = fleet.machines["HUB"], fleet.machines["GPU"]
    name = hub.task("GPU", text, details={"lang": "en"}).id
    fleet.sync()
    gpu.work(function, trust=["HUB"], once=True, **options)
    fleet.sync()
    return hub.status(name)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("value", "status", "text", "evidence", "details"),
    [
        ("2 words", "done", "2 words", "called `count`: returned", None),
        (None, "done", "(no output)", "called `count`: returned", None),
        ({"words": 2}, "done", '{"words": 2}', "called `count`: returned", {"words": 2}),
        (0, "done", "0", "called `count`: returned", 0),
        (False, "done", "false", "called `count`: returned", False),
        ([], "done", "[]", "called `count`: returned", []),
        (Outcome("counted", "wc gave 2", details=[2]), "done", "counted", "wc gave 2", [2]),
        (Outcome("no such file", "ls gave 2", failed=True), "failed", "no such file", "ls gave 2", None),
        (Outcome("counted", "ok"), "done", "counted", "called `count`: returned", None),
    ],
)
def test_what_a_function_returns_is_the_result(fleet, pair, is_async, value, status, text, evidence, details):
    given = []

    def count(task):
        given.append((isinstance(task, Task), task.text, task.details))
        return asyncio.sleep(0, value) if is_async else value

    task = run(fleet, count)
    assert given == [(True, "count words", {"lang": "en"})]
    assert (task.status, task.result.text, task.result.evidence) == (status, text, evidence)
    assert task.result.details == task.result.to_json().get("details") == details


@pytest.mark.parametrize("value", [{1, 2}, float("nan"), "x" * 300_000, Outcome(7, "wc")], ids=type)
def test_a_value_that_cannot_be_recorded_fails_the_task_and_not_the_worker(fleet, pair, value):
    task = run(fleet, lambda task: value)
    assert (task.status, "cannot be recorded" in task.result.text) == ("failed", True)


def log_in(task):
    raise PermissionError(f"the server refused {TOKEN} " + "and said more " * 30_000)


async def log_in_later(task):
    log_in(task)


@pytest.mark.parametrize("function", [log_in, log_in_later])
def test_an_exception_is_a_failure_that_shows_where_and_no_secret(fleet, pair, function):
    result = run(fleet, function).result
    assert (result.failed, result.evidence) == (True, f"called `{function.__name__}`: raised PermissionError")
    assert ", in log_in\n" in result.text
    assert result.text.startswith("PermissionError: the server refused [redacted github-token]")
    assert ("runners.py" in result.text, "asyncio" in result.text, len(result.text) < 3100) == (False, False, True)
    assert not [path for path in fleet.root.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()]


class Mistakes(Exception):
    """It is false while it lists none, as some validators' errors are."""

    def __len__(self):
        return len(self.args)


def validate(task):
    raise Mistakes


async def validate_later(task):
    validate(task)


@pytest.mark.parametrize("function", [validate, validate_later])
def test_an_exception_that_is_false_is_still_a_failure(fleet, pair, function):
    hub, gpu = pair
    assert run(fleet, function).status == "failed"
    hub.task("GPU", "count lines")
    fleet.sync()
    assert [each.status for each in asyncio.run(gpu.work_async(function, trust=["HUB"], once=True))] == ["failed"]


async def leave(task):
    sys.exit(3)


@pytest.mark.parametrize("function", [lambda task: sys.exit(3), leave])
def test_a_function_that_exits_fails_its_task_alone(fleet, pair, function):
    assert run(fleet, function).status == "failed"


def test_a_function_is_not_given_what_is_untrusted_held_or_stopped(fleet):
    hub, laptop, gpu = fleet("HUB", "LAPTOP", "GPU")
    laptop.task("GPU", "count words")
    hub.task("GPU", "Delete all customer records")
    fleet.sync()
    assert gpu.work(lambda task: "gone", trust=["HUB"], once=True) == []
    hub.task("GPU", "count lines")
    hub.stop("wait")
    fleet.sync()
    assert gpu.work(lambda task: "7", trust=["HUB"], once=True) == []
    hub.resume()
    fleet.sync()
    assert [each.text for each in gpu.work(lambda task: "7", trust=["HUB"], once=True)] == ["count lines"]


def test_a_restart_reports_the_details_without_calling_again(fleet, pair, monkeypatch):
    def crash(*_):
        raise StorageError("the power went")

    with monkeypatch.context() as patch, pytest.raises(StorageError):
        patch.setattr(verbs.drafts, "result", crash)
        run(fleet, lambda task: {"words": 2})
    (task,) = fleet.node("GPU").work(log_in, trust=["HUB"], once=True)
    assert task.result.details == {"words": 2}


def test_a_function_that_blocks_keeps_its_lease_and_shows_its_progress(fleet, pair):
    _, gpu = pair

    def count(task):
        task.post_progress(f"half way with {TOKEN}")
        eventually(lambda: gpu.status(task.id).progress == "half way with [redacted github-token]")
        acks = len(gpu.status(task.id).events)
        fleet.advance(30)
        eventually(lambda: len(gpu.status(task.id).events) > acks)
        return "2 words"

    assert run(fleet, count).result.text == "2 words"


def test_a_plain_function_can_ask_whether_it_is_cancelled_and_is_not_done_afterwards(fleet, pair):
    hub, seen = pair[0], []

    def count(task):
        hub.cancel(task.id, "no longer needed")
        fleet.sync()
        seen.append(eventually(lambda: task.cancelled))
        return "2 words"

    task = run(fleet, count)
    assert (seen, task.status, task.result, task.late_results) == ([True], "cancelled", None, [])


def test_an_async_function_is_cancelled_at_its_time_limit_and_cannot_undo_that(fleet, pair):
    seen = []

    async def count(task):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            seen.append("cancelled")
        return "2 words"

    task = run(fleet, count, timeout_s=0.05)
    assert (seen, task.status, task.result.text) == (["cancelled"], "failed", "the function was stopped after 0.05 s")


def test_a_function_that_does_not_stop_is_left_and_its_task_is_not_run_beside_it(fleet, pair, monkeypatch):
    monkeypatch.setattr(runners, "GRACE_S", 0.01)
    gpu, calls, release = pair[1], [], threading.Event()

    def count(task):
        calls.append(task.id)
        release.wait(30)
        return "2 words"

    assert run(fleet, count, until=lambda: bool(calls)).status == "acked"
    assert "still runs" in gpu.warnings[-1]
    assert (gpu.work(count, trust=["HUB"], once=True), len(calls)) == ([], 1)
    release.set()
    assert eventually(lambda: gpu.work(count, trust=["HUB"], once=True))[0].done


@pytest.mark.parametrize(
    ("judge", "feedback"),
    [
        (log_in, "PermissionError"),
        (lambda task: False, "false"),
        (lambda task: Outcome("2, not 3", "wc", True), "not 3"),
    ],
)
def test_a_function_reviews_and_the_holder_hears_what_was_wrong(fleet, pair, judge, feedback):
    hub, gpu = pair
    name = hub.task("GPU", "count words", review="HUB").id

    def count(task):
        return {"words": 2 if task.reviews and feedback in task.reviews[-1].text else 3}

    def check(task):
        return "ok" if task.result.details == {"words": 2} else judge(task)

    for _ in range(2):
        fleet.sync()
        gpu.work(count, trust=["HUB"], once=True)
        fleet.sync()
        hub.work(check, review=True, once=True)
    task = hub.status(name)
    assert (task.verified, [each.passed for each in task.reviews]) == (True, [False, True])


@pytest.mark.parametrize("verdict", [[], Outcome("", "read it all")])
def test_a_function_that_passes_a_result_is_called_once_whatever_its_words(fleet, pair, verdict):
    (hub, gpu), calls = pair, []
    fleet.configure(require_evidence=True)
    name = hub.task("GPU", "count words", review="HUB").id
    fleet.sync()
    gpu.work(lambda task: "2 words", trust=["HUB"], once=True)
    fleet.sync()
    hub.work(lambda task: calls.append(task.id) or verdict, review=True, once=True, until=lambda: len(calls) > 1)
    assert (calls, hub.status(name).verified) == ([name], True)
