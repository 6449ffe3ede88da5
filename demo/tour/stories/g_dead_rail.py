"""A dead rail is loud, and catches up when it returns."""

from tour.stage import Stage


def play(stage: Stage) -> None:
    hub, laptop = stage.machines("HUB", "LAPTOP")
    stage.say("The chat goes down. HUB sends two messages.")
    stage.chat.down = True
    texts = ["build 41 is green", "build 42 is green"]
    rails = [hub.send("LAPTOP", text).rails for text in texts]
    stage.check("each send says which rail failed", rails, [{"folder": "ok", "chat": "down"}] * 2)
    stage.sync()
    mail = stage.read(laptop)
    stage.check("the folder brought both", [x.text for x in mail if x.kind == "message"], texts)
    stage.check("and one notice of the outage", ["is down" in x.text for x in mail if x.kind == "notice"], [True])

    stage.say("The chat returns.")
    stage.wait(15)
    stage.chat.down = False
    stage.cron()
    stage.check("the chat now shows each message once", [stage.chat.count(text) for text in texts], [1, 1])
    stage.check("LAPTOP hears once that it is back", ["is back" in x.text for x in stage.read(laptop)], [True])
