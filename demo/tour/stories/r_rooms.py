"""Two agents meet in a channel, ask the human, hand over a file, and are kept from talking for ever."""

from pathlib import Path

from tour.stage import Stage
from twinrail import Node


def play(stage: Stage) -> None:
    hub, laptop = stage.machines("HUB", "LAPTOP")
    api, web = stage.agent(hub, "api"), stage.agent(laptop, "web")
    _work(stage, hub, api, web)
    _brakes(stage, hub, api, web)


def _work(stage: Stage, human: Node, api: Node, web: Node) -> None:
    stage.say("An agent on each machine joins #release. Before they see each other, both claim the same folder.")
    for agent in (api, web):
        agent.join(project=stage.root / "shop")
        agent.join_channel("release")
        agent.claim(["src/db"])
    stage.sync()
    stage.check("the loser is told", [each.kind for each in stage.read(web)], ["notice"])
    stage.check("both name one winner", [x.holder for agent in (api, web) for x in agent.claims()], ["HUB/api"] * 2)

    stage.say("api takes the floor, and asks the human.")
    api.take_floor("planning the migration", "#release")
    form = api.ask("Where do we migrate first?", [{"name": "env", "type": "radio", "options": ["test", "live"]}])
    stage.sync()
    with stage.refused("floor_held"):
        web.send("#release", "shall I start?")
    with stage.refused("not-human"):
        web.answer(form.id, {"env": "live"})
    human.answer(form.id, {"env": "test"})
    stage.check("the answer comes back as mail", [each.kind for each in stage.read(api)], ["answer"])

    stage.say("api hands over the schema, and drops the floor.")
    schema = stage.root / "schema.sql"
    schema.write_text("create table carts (id int);")
    api.handoff(schema, "#release", "the new tables")
    api.drop_floor("#release")
    stage.sync()
    stage.check(
        "web has a checked copy", [Path(x.file or "").read_text() for x in stage.read(web)], [schema.read_text()]
    )


def _brakes(stage: Stage, human: Node, api: Node, web: Node) -> None:
    stage.say("They start thanking each other.")
    with stage.refused("turn_cap"):
        for agent in [web, api] * 10:
            agent.send("#release", "no, thank you")
            stage.sync()
    stage.say("The human stops all agents, has a look, and lets them go on.")
    human.stop("let me read this")
    stage.sync()
    stage.check("watch says so on the other machine", web.watch(0)[0].kind, "stop")
    with stage.refused("stopped"):
        web.send("api", "but")
    stage.check("the human sees all twelve messages", len(human.transcript("#release").entries), 12)
    human.resume()
    stage.sync()
    stage.check("after resume they can speak", web.send("#release", "migrating test now").delivered)
