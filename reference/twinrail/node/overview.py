"""What spans both ledgers: looking things up, what awaits this machine, its peers, and `tick`."""

from __future__ import annotations

from twinrail.node import targets
from twinrail.node.site import Verbs
from twinrail.protocol import decision_duties as duties
from twinrail.protocol import folds, task_drafts
from twinrail.protocol.events import format_time
from twinrail.protocol.task import SENT
from twinrail.protocol.topics import DECISION, MESSAGE, TASK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.node.results.decisions import Decision
    from twinrail.node.results.mail import MessageStatus
    from twinrail.node.results.operations import Tick
    from twinrail.node.results.overview import Peer, Pending
    from twinrail.node.results.tasks import Task
    from twinrail.protocol.problem import Problem


class OverviewVerbs(Verbs):
    def status(self, id: str) -> Decision | Task | MessageStatus:
        """The decision, task or message whose id starts like this."""
        self._site.look()
        topic, kind, events = self._site.find(id, DECISION, TASK, MESSAGE)
        if kind == DECISION:
            from twinrail.node.results.decisions import decision_view

            return decision_view(folds.decision(events), self._site.ignored(self._site.decisions, topic))
        from twinrail.node.results.mail import message_status
        from twinrail.node.results.tasks import task_view

        if kind != TASK:
            return message_status(topic, events)
        job = task_view(folds.task(events))
        return job.replace(ignored=[*job.ignored, *self._site.ignored(self._site.messages, topic)])

    def pending(self) -> list[Pending]:
        """All that awaits this machine, oldest first: answers, commits, verifications and tasks."""
        from twinrail.node.results.overview import Pending

        site, found = self._site, []
        targets.look_for_tasks(site)
        for topic, events in site.decisions.awaiting():
            state = folds.decision(events)
            now, step = state.position, duties.owed_by(state, site.me) or ""
            row = Pending(topic, step, now.author, state.subject, now.text, now.details, state.tier, now.event.hash)
            found.append((state.root.event.time_s, topic, row))
        for topic, events in site.messages.awaiting():
            job = folds.task(events)
            if not task_drafts.check_turn(job, site.me, site.agent):
                event, step = job.task, "ack" if job.status == SENT else "result"
                terms = {name: event.text(name) for name in ("criteria", "scope") if event.text(name)}
                text = event.text("text")
                row = Pending(topic, step, task_drafts.sender(job), text, text, terms or None, None, None)
                row.unverified = "origin" in event.fields
                found.append((event.time_s, topic, row))
        return [row[2] for row in sorted(found, key=lambda row: row[:2])]

    def tick(self, *, dry: bool = False) -> Tick:
        """Read every rail, act on timeouts, chase tasks, and let rails catch up. Safe on all machines at once."""
        from twinrail.node import chasing, upkeep

        done = chasing.tick(self._site, dry or self._site.settings.dry)
        if not done.dry:
            upkeep.files(self._site)
        return done

    def peers(self) -> list[Peer]:
        """Every known machine, this one included, with the agents that have joined on it."""
        from twinrail.node.results.overview import Peer
        from twinrail.node.rooms import people

        site = self._site
        site.look()
        fleet, load, found = site.fleet(), site.messages.open_by_holder(), []
        agents = people.views(site, people.present(site))
        for name, member in fleet.members.items():
            live, sign, silent_s = fleet.is_live(name), fleet.presence.get(name), fleet.silent_s.get(name)
            seen = None if silent_s is None else format_time(fleet.now_s - silent_s)
            since = (format_time(sign.since_s) if sign else seen) if live else None
            peer = Peer(name, live, member.capabilities, since, seen, load.get(name, 0), member.label, member.role)
            found.append(peer.replace(agents=tuple(each for each in agents if each.name.startswith(f"{name}/"))))
        unlisted = [name for name in targets.board_readers(site, fleet) if name not in fleet.members]
        return found + [Peer(name, False, [], None, None, load.get(name, 0), "", "board") for name in unlisted]

    def problems(self) -> list[Problem]:
        """What is wrong with the ledgers' files: damage, gaps, forks, conflict copies and the like."""
        self._site.look()
        return [problem for ledger in self._site.ledgers.values() for problem in self._site.problems(ledger)]
