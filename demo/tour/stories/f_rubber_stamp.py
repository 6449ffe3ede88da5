"""A rubber stamp is not a verification."""

from tour.stage import Stage


def play(stage: Stage) -> None:
    hub, laptop = stage.machines("HUB", "LAPTOP")
    stage.say("A change is agreed and committed, and HUB says what it saw.")
    topic = hub.propose("raise the worker count to 8").id
    stage.sync()
    laptop.accept(topic)
    stage.sync()
    hub.commit(topic)
    hub.verify(topic, "conf/queue.toml says workers = 8")
    stage.sync()

    stage.say('LAPTOP answers "looks good".')
    with stage.refused("rubber-stamp"):
        laptop.verify(topic, "looks good")
    stage.say("LAPTOP copies HUB's proof, in capitals.")
    with stage.refused("copied-proof"):
        laptop.verify(topic, "CONF/QUEUE.TOML SAYS WORKERS = 8")
    stage.check("the decision is not done", laptop.decision(topic).done, False)

    stage.say("LAPTOP looks for itself.")
    laptop.verify(topic, "logs/queue.log shows 8 workers starting at 14:02")
    stage.sync()
    decision = hub.decision(topic)
    grades = [proof.grade for proof in decision.proofs]
    stage.check("it is done, on two pieces of evidence", (decision.done, grades), (True, ["evidence"] * 2))
