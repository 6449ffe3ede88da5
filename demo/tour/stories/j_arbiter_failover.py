"""The arbiter dies, the next machine stands in, and the role returns."""

from tour.stage import Stage


def play(stage: Stage) -> None:
    hub, laptop, nas = stage.machines("HUB", "LAPTOP", "NAS")
    stage.say("The arbiter settles a harmless proposal that nobody answers. It is the first live machine: HUB.")
    stage.cron()
    stage.check("all agree on that", [node.tick().arbiter for node in (hub, laptop, nas)], ["HUB"] * 3)

    stage.say("HUB dies. NAS proposes something small, and no agent is there to answer.")
    topic = nas.propose("rotate the debug log weekly", tier=0).id
    stage.wait(40)
    stage.cron(laptop, nas)
    stage.check("a short silence moves nothing", nas.status(topic).status, "proposed")
    stage.wait(35)
    stage.cron(laptop, nas)
    stage.check("after 70 minutes LAPTOP stands in and settles it", nas.status(topic).status, "agreed")
    nas.commit(topic)
    stage.cron(laptop, nas)
    stage.check("the move is announced once", stage.chat.count("the arbiter role moves to LAPTOP"), 1)

    stage.say("HUB comes back.")
    stage.sync()
    stage.cron()
    stage.cron()
    stage.check("it is the arbiter again", [node.tick().arbiter for node in (hub, laptop, nas)], ["HUB"] * 3)
    stage.check("the return is announced once", stage.chat.count("the arbiter role returns to HUB"), 1)
    stage.check("what LAPTOP settled stands", hub.status(topic).status, "committed")
    stage.check("the human was never disturbed", stage.alerts.count(), 0)
