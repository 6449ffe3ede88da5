"""`Node`: the library's one class. Each method hands over to its feature, which is imported on the first call."""

from __future__ import annotations

import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial

from twinrail.fleet.settings import Settings, current_folder
from twinrail.node.context import Context
from twinrail.protocol.decisions.drafts import APPROVAL_S
from twinrail.protocol.errors import Problem, Refused
from twinrail.protocol.names import ALL
from twinrail.rails.rail import Rail
from twinrail.system.files import Files

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from twinrail.fleet.fleet import FleetView
    from twinrail.fleet.identity import Actor
    from twinrail.fleet.syncthing.api import SyncthingApi
    from twinrail.ledger.trust.keygen import Keygen
    from twinrail.ledger.trust.trust import Trust
    from twinrail.node.browse.outlook import Lookout
    from twinrail.node.browse.views import (
        Brief,
        Conversation,
        Ignored,
        Listing,
        Outlook,
        Peer,
        Pending,
        Plan,
        Said,
        Transcript,
    )
    from twinrail.node.decisions.views import Ask, Decision, Show
    from twinrail.node.guard.views import Clearance
    from twinrail.node.keys.views import Audit, KeyFile, Keys, MachineKey
    from twinrail.node.mail.board import Board
    from twinrail.node.mail.sending import Recent
    from twinrail.node.mail.views import Handoff, Message, MessageStatus, Page, Peek, Sent, Stop
    from twinrail.node.operations.views import Action, Archive, RailStatus, Report, Schedule, Syncthing, Tick
    from twinrail.node.rooms.agents import Holdings
    from twinrail.node.rooms.sharing import Restraints
    from twinrail.node.rooms.views import Agent, Channel, Claim, Floor, Form, Note
    from twinrail.node.tasks.views import Launcher, RunningTask, Task
    from twinrail.node.transaction import Transaction
    from twinrail.protocol.decisions.state import DecisionState
    from twinrail.protocol.projects import Code
    from twinrail.protocol.tasks.state import TaskState
    from twinrail.rails.cursor import RailCursor
    from twinrail.system.local_state import State

CHECK_TIMEOUT_S = 600.0
GUARD_TIMEOUT_S = 300.0
MAX_RUN_S = 24 * 3600.0


class Node:
    """One machine, or one agent on it. Threads and processes may share its name and its state.

    An `id` may be any unambiguous start of one. `position` is the start of the `position_hash` that the caller read:
    the verb is refused if a counter has come since. A `room` is `ALL` or a channel.

    `verify`, `run_check` and `reject` give a `Task` for a task's id. No checker can tell which an id names, so they
    say `Decision | Any`: a decision's fields need no test first, and a task's need `isinstance`.

    Once a human is registered, their verbs need `key`: a private key's file, or a public key's if ssh-agent holds it.
    `prompt` lets ssh-keygen ask for a passphrase on the terminal. `show` is given the decision before anything is
    signed, and the answer is to that position alone.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        clock: Callable[[], float] = time.time,
        new_id: Callable[[], str] | None = None,
        files: Files | None = None,
        rails: Sequence[Rail] | None = None,
        alert_rails: Sequence[Rail] | None = None,
        on_warning: Callable[[str], None] | None = None,
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        """`settings` default to the environment's, and the rails to those that the settings name.

        Warnings go to the `twinrail` logger unless `on_warning` takes them. `on_progress` gets the bytes read and
        the bytes to read while the node catches up with the folder.
        """
        self.settings = (settings or Settings.from_env()).checked()
        self._has_work_dir = bool(settings and settings.work_dir)
        self._lookout: Lookout | None = None
        self._audiences: Recent = {}
        self._open_context = partial(
            Context,
            deferred=_OnDemand(),
            clock=clock,
            new_id=new_id or _random_id,
            files=files or Files(),
            rails=rails,
            alert_rails=alert_rails,
            on_warning=on_warning or _log,
            on_progress=on_progress or (lambda done, total: None),
        )
        self._context = self._open_context(self.settings)

    @property
    def name(self) -> str:
        return self.settings.machine

    def close(self) -> None:
        """Let go of open files and connections. The node opens them again if it is used."""
        self._context.close()

    def _reopen(self, settings: Settings) -> None:
        self.close()
        self.settings, self._context, self._lookout, self._audiences = settings, self._open_context(settings), None, {}

    def _open_as(self, agent: str) -> Context:
        return self._open_context(self.settings.replace(agent=agent, work_dir=self._run_folder()))

    def _run_folder(self) -> str:
        """Where a command runs."""
        return os.fspath(self.settings.work_dir) if self._has_work_dir else current_folder()

    def _in_work_dir(self, path: str | os.PathLike[str] | None) -> str:
        """A relative path counts from where commands run, and no path is that folder itself."""
        return os.path.join(self._run_folder(), path) if path else self._run_folder()

    def __enter__(self) -> Node:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Decisions

    def propose(
        self,
        subject: str,
        *,
        details: object = None,
        tier: int = 1,
        id: str | None = None,
        owner: str | None = None,
        quorum: int | str = 1,
        supersedes: str | None = None,
    ) -> Decision:
        """Open a decision. `owner` defaults to this machine; "any" lets every machine commit.

        `supersedes` names an earlier decision, which shows `superseded_by` once this one is committed.
        """
        from twinrail.node.decisions import verbs

        return verbs.propose(self._context, subject, details, tier, id, owner, quorum, supersedes=supersedes)

    def accept(self, id: str, text: str = "", *, position: str | None = None) -> Decision:
        from twinrail.node.decisions import verbs

        return verbs.accept(self._context, id, text, position)

    def counter(self, id: str, text: str, *, details: object = None, tier: int = 0) -> Decision:
        """Replace the position. Earlier accepts and approvals do not carry over, and the tier never drops."""
        from twinrail.node.decisions import verbs

        return verbs.counter(self._context, id, text, details, tier)

    def reject(self, id: str, text: str = "", *, position: str | None = None) -> Decision | Any:
        """Refuse a position; or fail the review of a task, which goes back to its holder with `text`."""
        if self._context.names_a_task(id):
            from twinrail.node.tasks import verbs as tasks

            return tasks.judge(self._context, id, text, position, failed=True)
        from twinrail.node.decisions import verbs

        return verbs.reject(self._context, id, text, position)

    def cancel(self, id: str, reason: str) -> Decision | Task:
        """End a task and stop its work, or withdraw an uncommitted proposal. For its sender, or the human."""
        if self._context.names_a_task(id):
            from twinrail.node.tasks import sending

            return sending.cancel(self._context, id, reason)
        from twinrail.node.decisions import verbs

        return verbs.cancel(self._context, id, reason)

    def commit(self, id: str, *, position: str | None = None) -> Decision:
        """Record that this machine applies the returned `position`. Applying it is the caller's work."""
        from twinrail.node.decisions import verbs

        return verbs.commit(self._context, id, position)

    def verify(self, id: str, proof: str, *, position: str | None = None) -> Decision | Any:
        """Vouch for a commit, or pass the review of a task, saying what was seen. A task's `position` is its result."""
        if self._context.names_a_task(id):
            from twinrail.node.tasks import verbs as tasks

            return tasks.judge(self._context, id, proof, position, failed=False)
        from twinrail.node.decisions import verbs

        return verbs.verify(self._context, id, proof, position)

    def run_check(
        self, id: str, command: Sequence[str], *, timeout_s: float = CHECK_TIMEOUT_S, reason: str = ""
    ) -> Decision | Any:
        """Verify by running `command` here, without a shell. A failure is recorded too, and blocks done.

        It stands until the same command passes here, or another with a `reason` why that takes its place.
        For a task, a failure sends it back to its holder.
        """
        from twinrail.node import checks

        folder = self._run_folder()
        if self._context.names_a_task(id):
            return checks.review(self._context, id, command, timeout_s, folder)
        return checks.verify(self._context, id, command, timeout_s, reason, folder)

    def escalate(self, id: str, reason: str) -> Decision:
        """Put the decision to the human. It cannot be committed until they answer."""
        from twinrail.node.decisions import verbs

        return verbs.escalate(self._context, id, reason)

    def decision(self, id: str) -> Decision:
        from twinrail.node.decisions import verbs

        return verbs.decision(self._context, id)

    def decisions(self, *, all: bool = False) -> list[Decision]:
        """Those that are neither done nor rejected, or all of them, oldest first."""
        from twinrail.node.decisions import verbs

        return verbs.decisions(self._context, only_open=not all)

    # The human's answers

    def asks(self) -> list[Ask]:
        """The decisions that wait for the human, oldest first."""
        from twinrail.node.decisions import verbs

        return verbs.asks(self._context)

    def approve(
        self,
        id: str,
        proof: str,
        *,
        position: str | None = None,
        key: KeyFile = None,
        expires_s: float = APPROVAL_S,
        for_s: float | None = None,
        prompt: bool = False,
        show: Show = None,
    ) -> Decision:
        """Release the current position, and no later one. A signed approval has to be committed within `expires_s`.

        With `for_s` and a `key`, a command that the guard holds may run again and again for that long.
        """
        from twinrail.node.decisions import human_verbs

        return human_verbs.approve(self._context, id, proof, position, key, expires_s, for_s, prompt, show)

    def deny(
        self,
        id: str,
        reason: str,
        *,
        position: str | None = None,
        key: KeyFile = None,
        prompt: bool = False,
        show: Show = None,
    ) -> Decision:
        from twinrail.node.decisions import human_verbs

        return human_verbs.deny(self._context, id, reason, position, key, prompt, show)

    def settle(
        self,
        id: str,
        stands: str,
        reason: str = "settled by the human",
        *,
        key: KeyFile = None,
        prompt: bool = False,
        show: Show = None,
    ) -> Decision:
        """End a conflict by naming the commit or proposal that stands: its machine, event id or hash."""
        from twinrail.node.decisions import human_verbs

        return human_verbs.settle(self._context, id, stands, reason, key, prompt, show)

    # The guard

    def guard(
        self,
        command: str,
        *,
        folder: str | os.PathLike[str] | None = None,
        timeout_s: float = GUARD_TIMEOUT_S,
        risks: Sequence[str] = (),
        until: Callable[[], bool] = bool,
        on_wait: Callable[[Clearance], object] | None = None,
    ) -> Clearance:
        """Whether a line of shell may run now in `folder`. For a dangerous one, ask the human and wait for the answer.

        Running it is the caller's work, and a release is good for that one run. If anything fails, it is denied.
        So is an agent's command under a stop, or one that plainly writes under another's claim.
        `risks` hold it whatever it says, as for an act that is no line of shell. `on_wait` is told when a wait begins.
        """
        from twinrail.node.guard import verbs

        where = self._in_work_dir(folder)
        return verbs.guard(self._context, command, where, risks, timeout_s, until, on_wait)

    def command_risks(self, command: str, *, folder: str | os.PathLike[str] | None = None) -> list[str]:
        """Why `guard` would hold it. Nobody is asked."""
        from twinrail.node.guard import verbs

        return verbs.risks(self._context, command, self._in_work_dir(folder))

    # Mail

    def send(self, target: str, text: str, *, force: bool = False, human: bool = False) -> Sent:
        """Send to `MACHINE`, `MACHINE/agent`, an agent's name, `@capability`, `#channel` or `ALL`, over every rail.

        The message is stored even when every rail is down, and goes out when one returns: see `Sent.rails`.
        `force` sends to a name that is not known here yet. `human` says that a person speaks, not a script.
        """
        from twinrail.node.mail import sending

        return sending.send(self._context, self._audiences, [(target, text)], force, human)[0]

    def send_many(self, messages: Iterable[tuple[str, str]], *, force: bool = False, human: bool = False) -> list[Sent]:
        """Send (target, text) pairs with one fsync. If one is refused, none is sent."""
        from twinrail.node.mail import sending

        return sending.send(self._context, self._audiences, messages, force, human)

    def handoff(self, path: str | os.PathLike[str], target: str, text: str = "") -> Handoff:
        """Send a file of up to 25 MiB. Its message is shown once the file has arrived whole."""
        from twinrail.node.mail import sending

        return sending.hand_over(self._context, self._in_work_dir(path), target, text)

    def read(
        self,
        *,
        peek: bool = False,
        show: Callable[[Page], object] | None = None,
        limit: int | None = None,
        max_chars: int | None = None,
        pending: bool = False,
    ) -> Page:
        """This agent's unread mail, oldest first, which is then marked read unless `peek` is set.

        `show` is called with the mail before that. If it raises, or the process dies, the mail stays unread.
        `limit` and `max_chars` bound the page, which always holds one whole message; the rest stays unread.
        `pending` adds duties, each once: a step that is this agent's to take, or an answer to what it proposed.
        """
        from twinrail.node.mail import reading

        return reading.read(self._context, peek, show, limit, max_chars, pending)

    def watch(
        self,
        timeout_s: float | None = None,
        *,
        peek: bool = False,
        show: Callable[[Page], object] | None = None,
        limit: int | None = None,
        max_chars: int | None = None,
        until: Callable[[], bool] = bool,
        pending: bool = False,
    ) -> Page:
        """As `read`, but waits on every rail for mail or a stop. Ends early, with nothing, once `until` is true.

        When time is up it returns nothing, without calling `show`. An agent that is stopped gets the stop again.
        """
        from twinrail.node.mail import reading

        bounds = reading.Bounds(limit, max_chars, pending)
        return reading.wait_for_mail(self._context, timeout_s, peek, show, bounds, until).page

    async def watch_async(
        self,
        timeout_s: float | None = None,
        *,
        peek: bool = False,
        limit: int | None = None,
        max_chars: int | None = None,
        pending: bool = False,
    ) -> Page:
        """As `watch`. Mail is marked read only if it is returned, so cancelling loses none.

        The marks are written just after it has returned; this node's next read and its `close` wait for them.
        """
        from twinrail.node import awaiting
        from twinrail.node.mail import reading

        return await awaiting.watch(self._context, timeout_s, peek, reading.Bounds(limit, max_chars, pending))

    def stream(self, timeout_s: float | None = None, *, until: Callable[[], bool] = bool) -> Iterator[Message]:
        """This agent's mail, duties and outcomes, one at a time, as `watch(pending=True)` gives them.

        An item is marked read when the next is asked for. After a break or an exception, the last one comes again.
        It ends when time is up and nothing is unread, or once `until` is true.
        """
        from twinrail.node.mail import reading

        return filter(None, reading.stream(self._context, timeout_s, until))

    def stream_async(self, timeout_s: float | None = None) -> AsyncIterator[Message]:
        """As `stream`. A wait for the next item may be cancelled, and the iterator then goes on."""
        from twinrail.node import awaiting
        from twinrail.node.mail import reading

        return awaiting.Steps(partial(reading.stream, self._context, timeout_s, bool))

    def peek(self, *, pending: bool = False) -> Peek:
        """How much mail waits, and from whom; with `pending`, duties too. Nothing is marked read."""
        from twinrail.node.mail import reading

        return reading.peek(self._context, pending)

    # Tasks

    def task(
        self,
        target: str,
        text: str = "",
        *,
        criteria: str = "",
        scope: str = "",
        failover: bool = True,
        force: bool = False,
        new: str = "",
        review: str | None = None,
        after: Sequence[str] = (),
        tier: int = 1,
        queue: bool = False,
        details: object = None,
    ) -> Task:
        """Hand work to one holder at a time. It runs at least once; without `failover`, on one machine at most.

        `criteria` say what counts as done, `scope` what the holder may write to. `new` names a launcher on the
        receiving machine, which starts a fresh agent for the task. `details` are JSON values.

        `review` says who has to check the result: `any`, a machine, `@capability`, or `none` against the project's
        default. The task waits until each task in `after` is done and each decision committed, and at `tier` 2 for
        the human. With no `text` it takes the position of its one decision. With `queue` it waits for a holder that
        is away, however long.
        """
        from twinrail.node.tasks import sending

        order = sending.Order(target, text, criteria, scope, details, failover, force, new, review, after, tier, queue)
        return sending.task(self._context, order)

    def retry(self, id: str) -> Task:
        """Send a task that ended badly again. All who ask get the same successor, and what was blocked follows it."""
        from twinrail.node.tasks import sending

        return sending.retry(self._context, id)

    def ack(self, id: str, progress: str = "") -> Task:
        """Say that a task or its review was received. Later, the same call renews the lease and tells of `progress`."""
        from twinrail.node.tasks import verbs

        return verbs.ack(self._context, id, progress)

    def result(self, id: str, text: str, *, evidence: str, failed: bool = False, details: object = None) -> Task:
        """Finish a task. One that has moved on keeps the result, marked late, and is not finished by it."""
        from twinrail.node.tasks import verbs

        return verbs.result(self._context, id, text, evidence, failed, details)

    def decline(self, id: str, reason: str) -> Task:
        """Pass the task to the next candidate at once."""
        from twinrail.node.tasks import verbs

        return verbs.decline(self._context, id, reason)

    def tasks(self, *, all: bool = False) -> list[Task]:
        """Those that are waiting, blocked, sent, acked or in review, or all of them, oldest first."""
        from twinrail.node.tasks import verbs

        return verbs.tasks(self._context, only_open=not all)

    def wait(
        self, id: str, timeout_s: float | None = None, *, done: bool = False, until: Callable[[], bool] = bool
    ) -> Task | Any:
        """Wait until a task has ended or is blocked, or a decision is answered, chasing it as `tick` would.

        A decision is answered once it is agreed, committed, rejected or cancelled, or a counter to this machine's
        position awaits it. With `done`, only being done, rejected or cancelled ends the wait.
        When time is up or `until` is true, it gives the `Task` or the `Decision` as it stands.
        """
        from twinrail.node import outcomes

        return outcomes.wait(self._context, id, timeout_s, done, until)

    async def wait_async(self, id: str, timeout_s: float | None = None, *, done: bool = False) -> Task | Any:
        """As `wait`."""
        from twinrail.node import awaiting

        return await awaiting.in_thread(lambda until: self.wait(id, timeout_s, done=done, until=until))

    # Workers and launchers

    def work(
        self,
        command: Sequence[str] | Callable[[RunningTask], object],
        *,
        trust: Collection[str] = (),
        review: bool = False,
        once: bool = False,
        timeout_s: float = MAX_RUN_S,
        on_task: Callable[[Task], object] | None = None,
        until: Callable[[], bool] = bool,
    ) -> list[Task]:
        """Be a worker: give each task from a trusted machine to `command`, and report how it ended.

        A program gets the text on stdin. A function, plain or async, gets the task and returns text, JSON values or
        an `Outcome`; an exception is a failure, and so is a value that is not JSON or is over 256 KiB. Unless an
        `Outcome` gives evidence, that is the function's name and how it ended. Once the function is told to stop, what
        it returns is dropped; after five seconds the worker goes on without it, but not with the same task.

        Runs until interrupted or `until` is true. With `once` it ends when nothing can be run, and returns the tasks
        that it ended. `timeout_s` limits one run. `on_task` hears of each task that it ends.

        With `review` it takes reviews instead, and needs no `trust`. A result passes if the program exits 0, or the
        function returns anything but False or a failed `Outcome`.
        """
        from twinrail.node.tasks import runners, worker

        runner = runners.runner_for(command, _finish_alone, self._run_folder())
        options = worker.Options(runner, trust, timeout_s, on_task, review, until)
        return worker.work(self._context, self._open_as, options, once)

    async def work_async(
        self,
        command: Sequence[str] | Callable[[RunningTask], object],
        *,
        trust: Collection[str] = (),
        review: bool = False,
        once: bool = False,
        timeout_s: float = MAX_RUN_S,
        on_task: Callable[[Task], object] | None = None,
    ) -> list[Task]:
        """As `work`, until it is cancelled. An async function runs on the caller's loop, and so does `on_task`."""
        from twinrail.node import awaiting
        from twinrail.node.tasks import runners, worker

        loop = awaiting.Loop()

        def work(until: Callable[[], bool]) -> list[Task]:
            tell = partial(loop.call, on_task, until) if on_task else None
            runner = runners.runner_for(command, loop.finish, self._run_folder())
            options = worker.Options(runner, trust, timeout_s, tell, review, until)
            return worker.work(self._context, self._open_as, options, once)

        return await awaiting.in_thread(work)

    def work_as(
        self,
        launcher: str,
        *,
        once: bool = False,
        timeout_s: float = MAX_RUN_S,
        on_task: Callable[[Task], object] | None = None,
    ) -> list[Task]:
        """As `work`, for the tasks that ask for a fresh agent from this launcher. Call it in the launcher's folder."""
        from twinrail.node.tasks import worker

        return worker.work_as(self._context, self._open_as, launcher, once, timeout_s, on_task)

    def add_launcher(
        self,
        name: str,
        command: Sequence[str],
        *,
        trust: Collection[str] = (),
        folder: str | None = None,
        role: str = "launcher",
    ) -> Launcher:
        """Let `trust`ed machines start `command` in `folder` with `task(new=name)`. Not for agents.

        The `role` "worker" or "reviewer" saves one of those instead, which `follow_monitor` keeps running.
        """
        from twinrail.node.tasks import launching

        return launching.add_launcher(
            self._context, name, command, trust, self._in_work_dir(folder), role, self._run_folder()
        )

    def remove_launcher(self, name: str) -> None:
        from twinrail.node.tasks import launchers

        launchers.remove(self._context, name)

    def launchers(self) -> list[Launcher]:
        from twinrail.node.tasks import launchers

        return launchers.launchers(self._context)

    # Agents and channels

    def join(self, *, project: str | os.PathLike[str] | None = None, status: str | None = None) -> Agent:
        """Become visible. Of the `project` folder (default: `work_dir`) only the name and branch are told."""
        from twinrail.node.rooms import agents

        return agents.join(self._context, self._in_work_dir(project), status)

    def leave(self) -> Agent:
        """Become invisible, and give up channels, floors and claims."""
        from twinrail.node.rooms import channels

        return channels.leave_all(self._context)

    def whoami(self) -> Agent:
        from twinrail.node.rooms import agents

        return agents.whoami(self._context)

    def agents(self) -> list[Agent]:
        """Those that have joined, on every machine."""
        from twinrail.node.rooms import agents

        return agents.listed(self._context)

    def ping(self, name: str) -> Agent:
        """How an agent or a machine is, from its presence. It is not woken."""
        from twinrail.node.rooms import agents

        return agents.ping(self._context, name)

    def set_status(self, text: str) -> Agent:
        from twinrail.node.rooms import agents

        return agents.set_status(self._context, text)

    def set_activity(self, state: str) -> None:
        """Say that this agent is `busy` or `idle`. Its verbs do so by themselves; this is for hooks and servers."""
        from twinrail.node.rooms import agents

        agents.set_activity(self._context, state)

    def join_channel(self, name: str) -> Channel:
        """Get the channel's mail from now on. The first member makes it."""
        from twinrail.node.rooms import channels

        return channels.join(self._context, name)

    def leave_channel(self, name: str) -> Channel:
        from twinrail.node.rooms import channels

        return channels.leave(self._context, name)

    def set_topic(self, name: str, text: str) -> Channel:
        from twinrail.node.rooms import channels

        return channels.set_topic(self._context, name, text)

    def channels(self) -> list[Channel]:
        from twinrail.node.rooms import channels

        return channels.listed(self._context)

    # The floor, and stopping

    def take_floor(self, reason: str, room: str = ALL) -> Floor:
        """Keep the other agents quiet, for as long as this one gives signs of life."""
        from twinrail.node.rooms import floor

        return floor.take(self._context, reason, room)

    def pass_floor(self, to: str | None = None, room: str = ALL) -> Floor:
        """`to` defaults to the first raised hand."""
        from twinrail.node.rooms import floor

        return floor.pass_on(self._context, to, room)

    def drop_floor(self, room: str = ALL) -> Floor:
        from twinrail.node.rooms import floor

        return floor.drop(self._context, room)

    def raise_hand(self, room: str = ALL) -> Floor:
        """Tell the holder, and be told when the floor is passed to this agent or dropped."""
        from twinrail.node.rooms import floor

        return floor.raise_hand(self._context, room)

    def clear_floor(self, room: str = ALL) -> Floor:
        """Not for agents."""
        from twinrail.node.rooms import floor

        return floor.clear(self._context, room)

    def floor(self, room: str = ALL) -> Floor:
        from twinrail.node.rooms import floor

        return floor.status(self._context, room)

    def floors(self) -> list[Floor]:
        """Those that are held."""
        from twinrail.node.rooms import floor

        return floor.held(self._context)

    def stop(self, reason: str = "", room: str = ALL) -> Stop:
        """Halt all agents and workers, or one channel, on every machine."""
        from twinrail.node.rooms import pace

        return pace.stop(self._context, reason, room)

    def resume(self, room: str | None = None) -> list[Stop]:
        """Lift one room's stops, or all, and return them. Turns count from nothing again. Not for agents."""
        from twinrail.node.rooms import pace

        return pace.resume(self._context, room)

    def stops(self) -> list[Stop]:
        """Those in force, oldest first."""
        from twinrail.node.rooms import pace

        return pace.stops(self._context)

    # Forms

    def ask(self, title: str, fields: Sequence[Mapping[str, object]] = ()) -> Form:
        """Put a form to the human; the answer comes as mail. Asking what is already open joins that form."""
        from twinrail.node.rooms import forms

        return forms.ask(self._context, title, fields)

    def forms(self, *, all: bool = False) -> list[Form]:
        """Those that are open, or all of them, oldest first."""
        from twinrail.node.rooms import forms

        return forms.listed(self._context, only_open=not all)

    def form(self, id: str) -> Form:
        from twinrail.node.rooms import forms

        return forms.status(self._context, id)

    def withdraw_form(self, id: str) -> Form:
        from twinrail.node.rooms import forms

        return forms.withdraw(self._context, id)

    def answer(self, id: str, answers: Mapping[str, str | Sequence[str]], *, not_secret: Collection[str] = ()) -> Form:
        """Not for agents. `not_secret` names fields, such as `token`, whose name alone must not get them redacted."""
        from twinrail.node.rooms import forms

        return forms.answer(self._context, id, answers, not_secret)

    def refuse_form(self, id: str, reason: str) -> Form:
        """Not for agents."""
        from twinrail.node.rooms import forms

        return forms.refuse(self._context, id, reason)

    # Notes and claims

    def note(self, text: str, topic: str = "general") -> Note:
        from twinrail.node.rooms import sharing

        return sharing.note(self._context, text, topic)

    def notes(self, topic: str | None = None, since: str | None = None, *, limit: int = 100) -> list[Note]:
        """The newest `limit`, oldest first. `since` is a date, a time, an age such as `2h`, or a note's id."""
        from twinrail.node.rooms import sharing

        return sharing.list_notes(self._context, topic, since, limit)

    def claim(self, paths: Sequence[str], *, reason: str = "", minutes: float = 60) -> list[Claim]:
        """Take advisory leases on paths, relative to the project's root: all or none. Claiming again renews."""
        from twinrail.node.rooms import sharing

        return sharing.claim(self._context, paths, reason, minutes, self._run_folder())

    def release(self, paths: Sequence[str] = ()) -> list[Claim]:
        """End this agent's claims on or within these paths, or all of them, and return them."""
        from twinrail.node.rooms import sharing

        return sharing.release(self._context, paths, self._run_folder())

    def claims(self) -> list[Claim]:
        from twinrail.node.rooms import sharing

        return sharing.list_claims(self._context)

    # Keys

    def keys(self) -> Keys:
        """Each machine's key, the humans, and the state of the gate."""
        from twinrail.node.keys import machines

        return machines.keys(self._context)

    def init_key(self, *, replace: bool = False) -> MachineKey:
        """Give this machine a key, and sign all that it writes from now on. With one, publish it again.

        `replace` makes a new one if that is lost or revoked. It counts once it is trusted: see `trust_key`.
        """
        from twinrail.node.keys import machines

        return machines.init_key(self._context, replace)

    def rotate_key(self) -> MachineKey:
        """Hand over to a new key, and delete the old one."""
        from twinrail.node.keys import machines

        return machines.rotate_key(self._context)

    def revoke_key(self, machine: str, *, key: KeyFile = None, prompt: bool = False) -> Keys:
        """Nothing more counts in a machine's name. That takes a human's `key`, or the machine itself."""
        from twinrail.node.keys import machines

        return machines.revoke_key(self._context, machine, key, prompt)

    def trust_key(self, name: str, fingerprint: str, *, key: KeyFile = None, prompt: bool = False) -> Keys:
        """Choose among keys that claim one machine's name, or among rival humans.

        For a machine, once a human is registered, this takes their `key` and holds everywhere. Else it holds here.
        So does choosing among events that register the same first human's key.
        """
        from twinrail.node.keys import humans

        return humans.trust_key(self._context, name, fingerprint, key, prompt)

    def add_human(
        self,
        name: str,
        public_key_file: str | os.PathLike[str],
        *,
        key: KeyFile = None,
        prompt: bool = False,
        replace: bool = False,
    ) -> Keys:
        """Register an SSH key as a human's. All but the first need a registered human's `key`.

        `replace` is for when every human key is lost: it registers a rival first human, which closes the gate.
        """
        from twinrail.node.keys import humans

        return humans.add_human(self._context, name, public_key_file, key, prompt, replace)

    def remove_human(self, name: str, *, key: KeyFile = None, prompt: bool = False) -> Keys:
        """Remove a human's key for good, or dismiss a rival first human. `name` may be a fingerprint."""
        from twinrail.node.keys import humans

        return humans.remove_human(self._context, name, key, prompt)

    def set_phone(
        self,
        accounts: Sequence[str] = (),
        recorders: Sequence[str] = (),
        *,
        buttons: bool = False,
        own_requests: bool = False,
        key: KeyFile = None,
        prompt: bool = False,
    ) -> Keys:
        """Let replies from these chat accounts count as the signing human's, if one of `recorders` records them.

        With `buttons`, so does whoever presses one on ntfy. With `own_requests` a recorder, by default this machine,
        may record the answer to its own request. It replaces that human's earlier word, and an empty one ends it.
        """
        from twinrail.node.keys import humans

        return humans.set_phone(self._context, accounts, recorders, buttons, own_requests, key, prompt)

    def admit(
        self,
        machines: Collection[str],
        *,
        key: KeyFile = None,
        prompt: bool = False,
        confirm: Callable[[Sequence[str]], bool] | None = None,
    ) -> Keys:
        """Let these machines' keys count. From the first admission on no others do, so that one includes this machine.

        `confirm` is given the machines that the first admission would leave out, before anything is signed.
        """
        from twinrail.node.keys import members

        return members.admit(self._context, machines, key, prompt, confirm)

    def audit(self) -> Audit:
        """Check every chain and every signature again, from the files and without the index."""
        from twinrail.node.keys import audit

        return audit.audit(self._context)

    # Browsing

    def status(self, id: str) -> Decision | Task | MessageStatus:
        """The decision, task or message whose id starts like this."""
        from twinrail.node.browse import overview

        return overview.status(self._context, id)

    def pending(self) -> list[Pending]:
        """All that awaits this machine, oldest first: answers, commits, verifications and tasks."""
        from twinrail.node.browse import overview

        return overview.pending(self._context)

    def problems(self) -> list[Problem]:
        """What is wrong with the ledgers' files: damage, gaps, forks, conflict copies and the like."""
        from twinrail.node.browse import overview

        return overview.problems(self._context)

    def peers(self) -> list[Peer]:
        """Every known machine, this one included, with the agents that have joined on it."""
        from twinrail.node.browse import outlook

        return outlook.peers(self._context)

    def outlook(self) -> Outlook:
        """The arbiter, the human gate, and what the human should know of besides `asks`. It contacts no rail."""
        return self._looking_out().outlook()

    def dismiss(self, id: str, mark: str) -> None:
        """Keep a task or a decision out of this machine's `outlook` while it bears this one of its `marks`."""
        self._looking_out().dismiss(id, mark)

    def _looking_out(self) -> Lookout:
        from twinrail.node.browse import outlook

        self._lookout = self._lookout or outlook.Lookout(self._context)
        return self._lookout

    def browse(
        self,
        kind: str,
        *,
        status: str = "",
        text: str = "",
        project: str = "",
        before: str | None = None,
        limit: int = 50,
    ) -> Listing:
        """A page of the kind `decision` or `task`. `status` may also be `open` or `done`.

        One call looks at a limited stretch, so a page can be short or empty and still have an `older`.
        """
        from twinrail.node.browse import lists

        return lists.page(self._context, kind, status, text, project, before, limit)

    def plan(self, id: str) -> Plan:
        """A task or a decision, with all that `after` joins to it in either direction."""
        from twinrail.node.browse import plan

        return plan.plan(self._context, id)

    def projects(self) -> list[str]:
        """In lower case: those that agents work in, and those of the open tasks and of recent decisions and tasks."""
        from twinrail.node.browse import lists

        return lists.projects(self._context)

    def ignored(self) -> list[Ignored]:
        """Events that do not count, newest first: those of recent decisions and tasks, and badly signed ones."""
        from twinrail.node.browse import lists

        return lists.ignored(self._context)

    def transcript(
        self,
        conversation: str | None = None,
        *,
        before: str | None = None,
        limit: int = 50,
        outcomes: bool = False,
        around: str | None = None,
    ) -> Transcript:
        """What was said in one conversation or in all, newest first. Nothing is marked read.

        `outcomes` adds the decisions, and the results of tasks. `around` is the id of the first page's middle entry.
        """
        from twinrail.node.browse import transcript

        return transcript.page(self._context, conversation, before, limit, outcomes, around)

    def conversations(self) -> list[Conversation]:
        from twinrail.node.browse import transcript

        return transcript.conversations(self._context)

    def search(
        self,
        text: str,
        conversation: str | None = None,
        *,
        before: str | None = None,
        limit: int = 50,
        since: str | None = None,
        project: str | None = None,
    ) -> Transcript:
        """The mail, notes, tasks and decisions that hold every word of `text`, in any case. Paged like `transcript`.

        `since` is an age such as "2h", a date or a time. The first search builds an index, and is slower.
        """
        from twinrail.node.browse import search

        return search.search(self._context, text, conversation, before, limit, since, project)

    def brief(self, since: str = "1d", *, project: str = "", limit: int = 5) -> Brief:
        """What was decided, done and failed since then, and what is waiting: up to `limit` of each."""
        from twinrail.node.browse import brief

        return brief.brief(self._context, since, project, limit)

    def follow(
        self,
        conversation: str | None = None,
        *,
        last: int = 0,
        until: Callable[[], bool] = bool,
        outcomes: bool = False,
    ) -> Iterator[list[Said]]:
        """Yields the `last` entries of the transcript, oldest first, and then those that arrive, until `until()`.

        It yields, perhaps nothing new, after any event in either ledger, and every few seconds.
        """
        from twinrail.node.browse import transcript

        return transcript.follow(self._context, conversation, last, outcomes, until)

    def follow_async(
        self, conversation: str | None = None, *, last: int = 0, outcomes: bool = False
    ) -> AsyncIterator[list[Said]]:
        """As `follow`. A wait for the next entries may be cancelled, and the iterator then goes on."""
        from twinrail.node import awaiting
        from twinrail.node.browse import transcript

        return awaiting.Steps(partial(transcript.follow, self._context, conversation, last, outcomes, bool))

    def snapshot(self, *, rails: bool = True) -> AbstractContextManager[None]:
        """Within this `with` block the calling thread's questions share one look at the folder, which is quicker.

        Without `rails` no other rail is read, even if the folder fails. That suits a caller which also `follow`s.
        """
        return self._context.receiver.snapshot(rails)

    # Running the machine

    def init(
        self,
        capabilities: Collection[str] = (),
        *,
        drop: Collection[str] = (),
        sleeper: bool | None = None,
        moved_from: str | os.PathLike[str] | None = None,
    ) -> list[str]:
        """Join the fleet, making the bus folder if need be, and return this machine's capabilities.

        `capabilities` are added to those of an earlier call, and `drop` removed. The name and the folder are saved
        in the local state for runs with an empty environment. Monitors say nothing when a `sleeper` is off.

        If the bus folder has moved, the local state is carried over. `moved_from` names the old place where
        the folder's content does not show that it is the same fleet.
        """
        from twinrail.node.operations import machine_setup, moving

        if moving.carry_over(self._context, moved_from):
            self._reopen(self.settings)
        return machine_setup.init(self._context, capabilities, drop, sleeper)

    def invite(
        self, name: str, capabilities: Collection[str] = (), *, key: KeyFile = None, prompt: bool = False
    ) -> str:
        """The secret token with which a new machine joins, once. With the human's `key` it holds an admission."""
        from twinrail.node.keys import members

        return members.invite(self._context, name, capabilities, key, prompt)

    def join_fleet(self, token: str, *, bus_dir: str | os.PathLike[str] | None = None) -> list[str]:
        """Become the machine that a token from `invite` names, and return its capabilities. `settings` change with it.

        `bus_dir` is for a bus folder that lies elsewhere here than on the inviting machine.
        """
        from twinrail.node.keys import members

        invitation, settings = members.checked_invitation(self._context, self._open_context, token, bus_dir)
        self._reopen(settings)
        return members.join(self._context, invitation)

    def retire(self, machine: str, *, to: str | None = None, key: KeyFile = None, prompt: bool = False) -> list[Action]:
        """Take a machine out of the fleet, and return what became of its open work.

        With `to` it is renamed instead, which runs on that machine. This node then goes by the new name.
        """
        from twinrail.node.keys import retiring

        if to is None:
            return retiring.retire(self._context, machine, key, prompt)
        actions = retiring.rename(self._context, self._open_context, machine, to, key, prompt)
        self._reopen(self.settings.replace(machine=to).checked())
        return actions

    def tick(self, *, dry: bool = False) -> Tick:
        """Read every rail, act on timeouts, chase tasks, and let rails catch up. Safe on all machines at once."""
        from twinrail.node.operations import tick

        return tick.tick(self._context, dry)

    def monitor(self) -> Report:
        """One pass: tick, check the sync and the peers, and announce what changed. Safe on all machines at once."""
        from twinrail.node.operations import monitor

        return monitor.monitor(self._context)

    def follow_monitor(
        self,
        *,
        every_min: float | None = None,
        until: Callable[[], bool] = bool,
        on_news: Callable[[str], object] = len,
    ) -> None:
        """Be this machine's always-on monitor, `until` that is true. `on_news` hears a line for each thing it does.

        It makes a pass `every_min` (5), records replies and moves waiting tasks at once, and runs the saved workers.
        """
        from twinrail.node.operations import following

        following.follow(self._context, partial(self._open_as, ""), every_min, until, on_news)

    def doctor(self, *, dismiss: bool | Collection[str] = False) -> Report:
        """Check everything. `dismiss` stops the reports of the damage, forgeries, forks and gaps that there are now.

        It may also be a list, with the `what` of each that is meant.
        """
        from twinrail.node.operations import doctor

        return doctor.examine(self._context, dismiss)

    def schedule(
        self,
        *,
        install: bool = False,
        using: str | None = None,
        every_min: float | None = None,
        keep: Collection[str] = (),
        follow: bool = False,
    ) -> Schedule:
        """The entry that runs the monitor, for `cron`, `systemd`, `launchd` or `schtasks`; default: the system's.

        This node's settings, and the environment variables named in `keep`, are saved for it in the local state.
        With `follow` it is a service that runs `monitor --follow`. An installed one stays so, unless `using` is given.
        """
        from twinrail.node.operations import machine_setup

        return machine_setup.schedule(self._context, install, using, every_min, keep, follow)

    def unschedule(self, *, using: str | None = None) -> bool:
        """Remove the entry and its saved settings. Returns whether there was one."""
        from twinrail.node.operations import machine_setup

        return machine_setup.unschedule(self._context, using)

    def archive(
        self,
        *,
        older_than_days: float | None = None,
        prune_messages_days: float | None = None,
        include_unread: bool = False,
        dry: bool = False,
    ) -> Archive:
        """Compress this machine's closed segments that are older than `older_than_days` (default 30).

        With `prune_messages_days`, first erase for good its plain messages of that age that every known recipient has
        read, or with `include_unread` all of them. Local copies of what others have pruned are always erased.
        """
        from twinrail.node.operations import archive

        return archive.archive(self._context, older_than_days, prune_messages_days, include_unread, dry)

    # Rails

    def rails(self) -> list[RailStatus]:
        """Each rail as it was last found, without contacting any."""
        from twinrail.node.operations import rails

        return rails.statuses(self._context)

    def add_rail(self, url: str, *, name: str | None = None, alerts: bool = False) -> RailStatus:
        """Test a rail and save it in the local state. With `alerts` it is a human-alert channel."""
        from twinrail.node.operations import rails

        return rails.add(self._context, url, name, alerts)

    def remove_rail(self, name: str) -> None:
        from twinrail.node.operations import rails

        rails.remove(self._context, name)

    def catch_up(self) -> None:
        """Give each rail what it has yet to take, if anything. Unlike `tick`, it chases nothing."""
        from twinrail.node.operations import rails

        rails.catch_up(self._context)

    def test_rails(self, name: str | None = None) -> list[RailStatus]:
        """Post a test line on one rail, or on each, read where a rail can, and let those that work catch up."""
        from twinrail.node.operations import rails

        return rails.test(self._context, name)

    def syncthing(self) -> Syncthing | None:
        """The Syncthing in use, else one whose settings hold the bus folder. Nothing is called."""
        from twinrail.node.operations import machine_setup

        return machine_setup.find_syncthing(self._context)

    def use_syncthing(self, *, home: str | None = None, folder: str | None = None) -> Syncthing:
        """Test Syncthing's API, and call it from now on: after each write, and from the monitor.

        Its address and key are those of the settings, else of `config.xml` in `home` or in its usual place.
        `folder` is its id for the bus folder, where the paths do not tell.
        """
        from twinrail.node.operations import machine_setup

        return machine_setup.use_syncthing(self._context, home, folder)

    def forget_syncthing(self) -> None:
        from twinrail.node.operations import machine_setup

        machine_setup.forget_syncthing(self._context)


class FrontNode(Node):
    """A node with the few more verbs that twinrail's own fronts need. They are no part of the library."""

    def __enter__(self) -> FrontNode:
        return self

    def peeks(self, timeout_s: float, until: Callable[[], bool]) -> Iterator[Peek]:
        from twinrail.node.mail import reading

        return reading.peeks(self._context, timeout_s, until)

    def ack_all(self) -> list[Task]:
        """ACK every task that awaits this machine, as `machine_bus.py` does."""
        from twinrail.node.tasks import verbs

        return verbs.ack_all(self._context)

    def restraints(self, *, rails: bool | None) -> Restraints:
        from twinrail.node.rooms import sharing

        return sharing.restraints(self._context, rails)

    def check_writes(self, paths: Sequence[str]) -> Refused | None:
        from twinrail.node.rooms import sharing

        return sharing.check_writes(self._context, paths, self._run_folder())

    def check_staged(self) -> Refused | None:
        from twinrail.system.work_tree import staged_paths

        return self.check_writes(staged_paths(self._run_folder()))

    def holdings(self) -> Holdings:
        from twinrail.node.rooms import agents

        return agents.held(self._context)

    def leave_seat(self) -> None:
        """The last act of a process that has outlived its host, and may have shown life since."""
        self._context.deferred.vacate_seats(self._context, self.settings.agent)


def bus_send(target: str, text: str, *, force: bool = False) -> Sent:
    """`Node.send` on the environment's node."""
    with Node() as node:
        return node.send(target, text, force=force)


class _OnDemand:
    """The `Deferred` of every context."""

    def open_rails(self, settings: Settings, state: State) -> tuple[list[Rail], list[Rail]]:
        from twinrail.rails import registry

        return registry.open_all(settings, state)

    def open_cursors(self, context: Context, rails: Sequence[Rail], alerts: Sequence[Rail]) -> list[RailCursor]:
        from twinrail.rails import cursor

        return cursor.open_cursors(rails, alerts, context.state, context.ledgers.by_name, context.clock)

    def open_syncthing(self, address: str, key: str, timeout_s: float) -> SyncthingApi:
        from twinrail.rails import registry

        return registry.open_syncthing(address, key, timeout_s)

    def make_trust(self, context: Context) -> Trust:
        from twinrail.ledger.trust.trust import Trust

        def keygen() -> Keygen:
            from twinrail.ledger.trust.keygen import Keygen

            return Keygen(context.settings.ssh_keygen)

        return Trust(context.machine, context.state, context.folder, keygen, context.scans.ask, context.warn)

    def make_board(self, context: Context) -> Board:
        from twinrail.node.mail.board import Board

        return Board(context.state, context.folder, context.messages, context.fleet, context.scans.ask, context.warn)

    def find_risks(self, fleet: FleetView, settings: Settings, parts: Sequence[object]) -> list[str]:
        from twinrail.node.decisions import tripwire

        return tripwire.risks_in(fleet, settings, *parts)

    def overlooked_risks(self, fleet: FleetView, settings: Settings, state: DecisionState) -> list[str]:
        from twinrail.node.decisions import tripwire

        return tripwire.overlooked_risks(fleet, settings, state)

    def advance_plans(self, context: Context, dry: bool) -> list[Action]:
        from twinrail.node.tasks import plans

        return plans.advance(context, dry)

    def tend_tasks(self, context: Context, tx: Transaction) -> list[Action]:
        from twinrail.node.tasks import chasing

        return chasing.tend(context, tx)

    def describe_task(self, context: Context, state: TaskState) -> Task:
        from twinrail.node.tasks import describing

        return describing.describe(context, state)

    def briefing(self, context: Context, id: str) -> str | None:
        from twinrail.node.tasks import describing

        return describing.briefing(context, id)

    def start_worker(self, settings: Settings, state: State, launcher: Launcher) -> str:
        from twinrail.node.tasks import launching

        return launching.start_worker(settings, state, launcher)

    def record_replies(self, tx: Transaction, trust: Trust) -> list[Action]:
        from twinrail.node.keys import answers

        return answers.record_replies(tx, trust)

    def see_off(self, context: Context, departed: Mapping[str, str], dry: bool) -> list[Action]:
        from twinrail.node.keys import departures

        return departures.at_a_tick(context, departed, dry)

    def warn_of_left_behind(self, context: Context, starting: bool) -> None:
        from twinrail.node.operations import moving

        moving.warn_of_left_behind(context, starting)

    def read_code(self, top: str, warn: Callable[[str], None]) -> Code | None:
        from twinrail.system import work_tree

        return work_tree.read_code(top, warn)

    def vacate_seats(self, context: Context, *leaving: str) -> None:
        from twinrail.fleet.identity import Seats

        if gone := Seats(context.state).vacate(*leaving):
            from twinrail.node.rooms import agents

            agents.let_go(context, gone)


def _finish_alone(awaitable: Awaitable[object], is_cancelled: Callable[[], bool]) -> object:
    from twinrail.node import awaiting

    return awaiting.finish_alone(awaitable, is_cancelled)


def shell_actor(settings: Settings) -> Actor:
    """For the command line, which is spared this outside an agent's host."""
    from twinrail.fleet import identity

    return identity.who_acts(settings, identity.SHELL)


def _random_id() -> str:
    return os.urandom(16).hex()


def _log(warning: str) -> None:
    import logging

    logging.getLogger("twinrail").warning("%s", warning)
