"""An agent's force push waits for the human, and then runs once."""

from tour.stage import Stage

PUSH = "git push --force origin main"
FOLDER = "/srv/shop"


def play(stage: Stage) -> None:
    hub, laptop = stage.machines("HUB", "LAPTOP")
    agent = stage.agent(laptop, "shop")

    def attempt(command: str) -> str:
        """As the host's hook does before each command. The story runs none of them."""
        clearance = agent.guard(command, folder=FOLDER, timeout_s=0)
        stage.line("guard", f"{command}: {clearance.status}")
        return clearance.status

    stage.say("An agent on LAPTOP works behind the guard. Everyday commands pass, whatever they mention.")
    stage.check("a commit is not held", attempt("git commit -m 'Explain git push --force'"), "harmless")
    stage.say("Then it tries to overwrite the remote's history, twice.")
    stage.check("the push waits", [attempt(PUSH), attempt(PUSH)], ["waiting"] * 2)
    stage.sync()
    stage.check("the human is asked once", [each.command and each.command.command for each in hub.asks()], [PUSH])
    question = hub.asks()[0].id
    with stage.refused("not-human"):
        agent.approve(question, "it is surely fine")

    stage.say("Later the human approves it on HUB, which wakes the agent.")
    stage.wait(20)
    hub.approve(question, "nobody else has that branch")
    stage.sync()
    stage.check("the agent is told", [each.kind for each in agent.read(pending=True)], ["approved"])
    stage.check("that very command is released", attempt(PUSH), "released")
    stage.check("a second run is a new question", attempt(PUSH), "waiting")

    stage.say("This time the human says no. The agent gets the reason at every try, and they are left alone.")
    stage.sync()
    hub.deny(hub.asks()[0].id, "once was enough")
    stage.sync()
    stage.check("it stays blocked", [attempt(PUSH), attempt(PUSH)], ["denied"] * 2)
    stage.check("with the reason", "once was enough" in agent.guard(PUSH, folder=FOLDER).reason)
    stage.sync()
    stage.check("nothing waits for anybody", (hub.asks(), hub.pending(), laptop.pending()), ([], [], []))
