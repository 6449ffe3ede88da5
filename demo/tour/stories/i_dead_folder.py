"""With the folder dead, a whole decision completes through the chat."""

from tour.stage import Stage
from twinrail.testing import folder_of


def play(stage: Stage) -> None:
    hub, laptop = nodes = stage.machines("HUB", "LAPTOP", two_way_chat=True)
    stage.say("The shared folder vanishes on both machines. From here on nothing syncs.")
    for node in nodes:
        folder_of(node).rename(folder_of(node).with_name("unmounted"))
    topic = hub.propose("serve the docs from the standby host").id
    stage.check("the proposal reaches LAPTOP", [x.id for x in laptop.pending()], [topic])
    laptop.accept(topic)
    hub.commit(topic)
    hub.verify(topic, "conf/docs.toml says host = standby")
    laptop.verify(topic, "GET /docs returns 200 from standby in 31 ms")
    stage.check("it is done on both machines", [node.decision(topic).done for node in nodes], [True, True])
    stage.check("each machine told the chat once", [stage.chat.count(f"down on {x.name}") for x in nodes], [1, 1])
    stage.check("neither made a new folder in silence", [folder_of(node).exists() for node in nodes], [False, False])

    stage.say("The folder returns.")
    stage.wait(30)
    for node in nodes:
        folder_of(node).with_name("unmounted").rename(folder_of(node))
    stage.cron()
    stage.check("HUB counts each of the five events once", len(hub.decision(topic).events), 5)

    stage.say("A new machine joins, and reads the folder alone.")
    (anchor,) = stage.machines("ANCHOR")
    stage.check("the folder has caught up", anchor.decision(topic).done)
