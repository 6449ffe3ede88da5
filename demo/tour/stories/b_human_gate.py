"""Money waits for the human, however many machines agree."""

from tour.stage import Stage


def play(stage: Stage) -> None:
    hub, laptop = stage.machines("HUB", "LAPTOP")
    stage.say("HUB wants to spend money, which is tier 2. LAPTOP agrees, and HUB tries to commit.")
    topic = hub.propose("buy 10 EUR of CI minutes", tier=2).id
    stage.sync()
    laptop.accept(topic)
    stage.sync()
    with stage.refused("needs-human"):
        hub.commit(topic)
    stage.wait(120)
    stage.cron()
    stage.check("time does not open the gate", hub.decision(topic).status, "escalated")
    stage.check("the human was asked once", stage.alerts.count(), 1)

    stage.say("The human approves. Then LAPTOP raises the price, and HUB tries to commit that.")
    stage.check("the approval makes it agreed", hub.approve(topic, "10 EUR is fine").status, "agreed")
    stage.sync()
    laptop.counter(topic, "buy 10,000 EUR of CI minutes")
    stage.sync()
    with stage.refused("needs-human"):
        hub.commit(topic)
    stage.check("the human is asked about the new price", stage.alerts.count("10,000 EUR"), 1)

    stage.say("HUB goes back to its offer. The human approves that, and HUB commits.")
    offer = "buy only 10 EUR of CI minutes"
    hub.counter(topic, offer)
    hub.approve(topic, "yes, 10 EUR")
    hub.commit(topic)
    stage.sync()
    decision = laptop.decision(topic)
    stage.check("what the human approved is committed", (decision.status, decision.position), ("committed", offer))
