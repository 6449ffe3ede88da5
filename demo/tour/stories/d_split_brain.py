"""A split brain is caught when any machine may commit, and prevented by an owner."""

from tour.stage import Stage


def play(stage: Stage) -> None:
    hub, laptop = stage.machines("HUB", "LAPTOP")
    stage.say("Both machines run `tick` from cron.")
    stage.cron()
    stage.say("HUB proposes with `--owner any`, and LAPTOP accepts.")
    topic = hub.propose("add a second linter to the build", owner="any").id
    stage.sync()
    laptop.accept(topic)
    stage.sync()
    stage.say("The link drops, and each machine commits. Then the link returns.")
    hub.commit(topic)
    laptop.commit(topic)
    stage.sync()
    stage.check("both see a conflict", [node.decision(topic).status for node in (hub, laptop)], ["conflict"] * 2)
    stage.cron()
    stage.cron()
    stage.check("four ticks tell the human once", stage.alerts.count("conflict"), 1)
    stage.say("The human says whose commit stands.")
    hub.settle(topic, "HUB")
    stage.sync()
    stage.check("one commit is left", list(laptop.decision(topic).committed_by), ["HUB"])

    stage.say("The same again with an owner, which is the default: the proposer.")
    topic = hub.propose("add a type check to the build").id
    stage.sync()
    laptop.accept(topic)
    stage.sync()
    stage.say("The link drops, and each machine tries to commit.")
    hub.commit(topic)
    with stage.refused("not-owner"):
        laptop.commit(topic)
    stage.sync()
    decision = laptop.decision(topic)
    stage.check("there is one commit", (decision.status, list(decision.committed_by)), ("committed", ["HUB"]))
