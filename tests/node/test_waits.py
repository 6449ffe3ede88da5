"""The stream, waiting for a decision, and the asyncio forms of the waits."""

import asyncio
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from support.shell import eventually
from twinrail import BadInput, NotFound, StorageError
from twinrail.node.mail import reading


@pytest.fixture
def pair(fleet):
    before = set(threading.enumerate())
    machines = fleet("HUB", "GPU")
    yield machines
    fleet.close()
    assert set(threading.enumerate()) <= before


def send(fleet, *texts):
    fleet.machines["HUB"].send_many([("GPU", text) for text in texts])
    fleet.sync()


# The stream


def test_the_stream_gives_mail_duties_and_outcomes_once(fleet, pair):
    hub, gpu = pair
    job, asked = gpu.task("HUB", "count words"), gpu.propose("prune the logs")
    fleet.sync()
    hub.result(job.id, "2 words", evidence="wc gave 2")
    hub.reject(asked.id, "we need them")
    hub.propose("reindex at 03:30")
    send(fleet, "hello")
    assert sorted(each.kind for each in gpu.stream(0)) == ["message", "rejected", "respond", "result"]
    assert list(gpu.stream(0)) == []


def test_the_item_in_hand_at_a_break_or_an_exception_comes_again(fleet, pair):
    gpu = pair[1]
    send(fleet, "one", "two", "three")
    for item in gpu.stream():
        if item.text == "two":
            break
    with pytest.raises(ValueError, match="two"):
        [int(item.text) for item in gpu.stream()]
    assert [item.text for item in gpu.stream(0)] == ["two", "three"]


def test_a_duty_that_was_met_while_the_consumer_was_busy_is_not_given(fleet, pair):
    hub, gpu = pair
    names = {hub.propose(f"reindex shard {number}").id for number in range(2)}
    fleet.sync()
    stream = gpu.stream(0)
    (other,) = names - {next(stream).id}
    gpu.accept(other)
    assert list(stream) == []


def test_a_stream_that_cannot_mark_says_so_and_does_not_repeat_itself(fleet, pair, monkeypatch):
    def full(*_):
        raise StorageError("the disk is full")

    send(fleet, "one")
    monkeypatch.setattr(reading, "receipts", full)
    stream = pair[1].stream()
    next(stream)
    with pytest.raises(StorageError):
        next(stream)


# Waiting for a decision


@pytest.mark.parametrize(("verb", "status"), [("accept", "agreed"), ("reject", "rejected"), ("counter", "countered")])
def test_waiting_for_a_decision_ends_with_its_answer(fleet, pair, verb, status):
    hub, gpu = pair
    name = hub.propose("reindex at 03:30").id
    fleet.sync()
    assert hub.wait(name[:8], 0).status == "proposed"

    def answer():
        getattr(gpu, verb)(name, "04:00 is quieter")
        fleet.sync()

    assert hub.wait(name, until=once_then_never(answer)).status == status


def once_then_never(step):
    """An `until` that takes a step once the wait is under way, and fails a wait that does not end."""
    looks = iter(range(200))

    def until():
        if next(looks) == 0:
            step()
        return False

    return until


def test_a_wait_goes_on_for_the_human_and_with_done_for_the_proofs(fleet, pair):
    hub, gpu = pair
    name = hub.propose("drop the old index", tier=2).id
    assert hub.wait(name, until=once_then_never(lambda: hub.approve(name, "I have read it"))).status == "agreed"
    hub.commit(name)
    hub.verify(name, "0 rows are left")
    fleet.sync()

    def verify():
        gpu.verify(name, "/srv/index is gone")
        fleet.sync()

    assert hub.wait(name, done=True, until=once_then_never(verify)).done


def test_a_wait_chases_its_own_decision_and_no_other(fleet, pair):
    hub, _ = pair
    mine, other = hub.propose("reindex at 03:30").id, hub.propose("reindex the wiki").id
    fleet.advance(200)
    assert (hub.wait(mine, 0).status, hub.wait(mine, 0).status) == ("escalated", "escalated")
    assert (hub.decision(other).status, len(fleet.alerts)) == ("proposed", 1)
    with pytest.raises(NotFound, match="task or decision"):
        hub.wait("f" * 12, 0)


# asyncio


def test_a_watch_that_timed_out_does_not_swallow_the_next_message(fleet, pair):
    gpu = pair[1]

    async def story():
        threads = set(threading.enumerate())
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(gpu.watch_async(), 0.05)
        assert set(threading.enumerate()) <= threads
        send(fleet, "hello")
        assert [each.text for each in await asyncio.wait_for(gpu.watch_async(), 30)] == ["hello"]
        assert gpu.peek().count == 0

    asyncio.run(story())


@pytest.mark.parametrize("form", ["watch", "stream"])
def test_cancelling_at_any_moment_loses_nothing_and_repeats_nothing(fleet, pair, form):
    gpu, texts = pair[1], [str(number) for number in range(15)]
    send(fleet, *texts)

    async def story():
        stream, got, cancels, delay_s = gpu.stream_async(), [], 0, 0.0
        while len(got) < len(texts):
            step = asyncio.ensure_future(gpu.watch_async(limit=1) if form == "watch" else stream.__anext__())
            await asyncio.sleep(delay_s)
            step.cancel()
            try:
                got += await step if form == "watch" else [await step]
                delay_s = 0.0
            except asyncio.CancelledError:
                cancels, delay_s = cancels + 1, delay_s * 1.5 + 0.0003
                assert delay_s < 10
        return [each.text for each in got], cancels > 0

    assert asyncio.run(story()) == (texts, True)
    assert gpu.texts() == ([] if form == "watch" else texts[-1:])


def test_a_wait_that_is_held_up_blocks_no_other_task_and_outlasts_repeated_cancelling(fleet, pair):
    gpu = pair[1]
    send(fleet, "hello")

    async def story():
        with gpu._context.state.lock:
            watch = asyncio.ensure_future(gpu.watch_async())
            for _ in range(3):
                await asyncio.wait([watch], timeout=0.01)
                assert watch.cancel()
        await asyncio.wait([watch])
        return watch.cancelled()

    assert (asyncio.run(story()), gpu.texts()) == (True, ["hello"])


def test_the_iterators_go_on_after_a_timeout_and_errors_reach_the_caller(fleet, pair):
    gpu = pair[1]

    async def story():
        stream, follow = gpu.stream_async(), gpu.follow_async()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(stream.__anext__(), 0.05)
        with suppress(asyncio.TimeoutError):
            while await asyncio.wait_for(follow.__anext__(), 0.1) == []:
                pass
        send(fleet, "hello")
        assert (await stream.__anext__()).text == "hello"
        while not (said := await follow.__anext__()):
            pass
        assert [each.text for each in said] == [each.text async for each in gpu.stream_async(0)] == ["hello"]
        with pytest.raises(BadInput):
            await gpu.watch_async(-1)

    asyncio.run(asyncio.wait_for(story(), 30))


def test_an_async_worker_runs_on_the_callers_loop_and_takes_up_what_cancelling_interrupted(fleet, pair):
    hub, gpu = pair
    name = gpu.task("GPU", "count words").id

    async def story():
        loop, started, seen = asyncio.get_running_loop(), asyncio.Event(), []

        async def count(task):
            seen.append(asyncio.get_running_loop() is loop)
            if not started.is_set():
                started.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    seen.append("cleaned up")
            return "2 words"

        worker = asyncio.ensure_future(gpu.work_async(count, trust=["GPU"]))
        await started.wait()
        worker.cancel()
        await asyncio.wait([worker])
        assert (seen, (await gpu.wait_async(name, 0)).status) == ([True, "cleaned up"], "acked")
        again = gpu.work_async(
            count, trust=["GPU"], once=True, on_task=lambda _: seen.append(asyncio.get_running_loop())
        )
        _, task = await asyncio.gather(again, gpu.wait_async(name))
        assert (task.result.text, seen[2:]) == ("2 words", [True, loop])

    asyncio.run(asyncio.wait_for(story(), 30))


def test_a_program_that_ends_in_the_middle_of_a_task_does_not_fail_it(fleet, pair):
    gpu, started = pair[1], []
    name = gpu.task("GPU", "count words").id

    async def count(task):
        started.append(task.id)
        await asyncio.Event().wait()

    async def story():
        worker = asyncio.ensure_future(gpu.work_async(count, trust=["GPU"]))
        await asyncio.to_thread(eventually, lambda: started)
        return worker

    assert (asyncio.run(story()).cancelled(), gpu.status(name).status) == (True, "acked")


def test_a_program_that_does_not_use_asyncio_does_not_import_it(shell):
    shell.join("HUB")
    code = "node = twinrail.Node(); job = node.task('HUB', 'count'); node.work(repr, trust=['HUB'], once=True)"
    code += "; assert node.wait(job.id).done; list(node.stream(0)); assert 'asyncio' not in sys.modules"
    env = {**shell.env, "MACHINE_KEY": "HUB"}
    subprocess.run([sys.executable, "-S", "-c", f"import sys, twinrail; {code}"], env=env, cwd=shell.home, check=True)
