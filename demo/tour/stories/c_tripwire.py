"""The tripwire catches a dangerous proposal that was labelled harmless."""

from tour.stage import Stage


def play(stage: Stage) -> None:
    hub, laptop = stage.machines("HUB", "LAPTOP")
    stage.say("HUB labels two proposals tier 0: local and reversible. Only the first one is.")
    stage.check("the first stays at tier 0", hub.propose("add a drop-down to the settings page", tier=0).tier, 0)
    risky = hub.propose("drop the customers table in production", tier=0)
    stage.check("the second is raised to tier 2", (risky.tier, risky.status), (2, "escalated"))
    stage.check("the human is told of the risk", stage.alerts.count("it drops a table: drop the customers"), 1)
    stage.sync()

    stage.say("LAPTOP accepts without a thought, and HUB tries to commit.")
    laptop.accept(risky.id)
    stage.sync()
    with stage.refused("needs-human"):
        hub.commit(risky.id)

    stage.say("The human says no.")
    hub.deny(risky.id, "we still need that table")
    stage.sync()
    stage.check("LAPTOP sees it rejected", laptop.decision(risky.id).status, "rejected")
