"""A corrupt line costs that line alone, and is reported."""

from tour.stage import Stage
from twinrail.testing import folder_of


def play(stage: Stage) -> None:
    hub, laptop = stage.machines("HUB", "LAPTOP")
    stage.say("HUB makes a proposal. A power cut then leaves half a line and some stray bytes at the end of its shard.")
    before = hub.propose("keep the build cache for 14 days").id
    with (folder_of(hub) / "_decisions" / "log-HUB.jsonl").open("ab") as shard:
        shard.write(b'{"event_id":"7f3a","type":"PROP\xff\xfe')

    stage.say("HUB comes back and makes another.")
    after = hub.propose("run the linter before the tests").id
    stage.sync()
    stage.check("LAPTOP has the proposals on both sides of it", [x.id for x in laptop.pending()], [before, after])
    named = ["log-HUB.jsonl" in problem.what and "line 2" in problem.what for problem in laptop.problems()]
    stage.check("it reports one problem, with the file and the line", named, [True])

    stage.say("Work goes on.")
    laptop.accept(after)
    stage.sync()
    stage.check("the later proposal is committed", hub.commit(after).status, "committed")
