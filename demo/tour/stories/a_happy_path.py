"""A decision goes from proposal to verified, by way of a counter."""

import sys

from tour.stage import Stage

CHECK = "import sys; sys.exit('04:00' not in open(sys.argv[1]).read())"


def play(stage: Stage) -> None:
    hub, laptop = stage.machines("HUB", "LAPTOP")
    stage.say("HUB proposes a time for the nightly reindex, and tries to accept it itself.")
    topic = hub.propose("run the nightly reindex at 03:30").id
    with stage.refused("self-accept"):
        hub.accept(topic)
    stage.check("LAPTOP knows nothing of it yet", laptop.pending(), [])
    stage.sync()
    stage.check("now it awaits LAPTOP's answer", [(x.id, x.action) for x in laptop.pending()], [(topic, "respond")])

    stage.say("LAPTOP knows that the backup runs then, and counters. HUB accepts, commits and applies it.")
    counter = "run the nightly reindex at 04:00, after the backup"
    laptop.counter(topic, counter)
    stage.sync()
    hub.accept(topic)
    position = hub.commit(topic).position
    stage.check("what gets applied is the counter", position, counter)
    schedule = stage.root / "schedule.txt"
    schedule.write_text(position)

    stage.say("Each machine runs a check on the schedule for itself.")
    script = stage.root / "check_time.py"
    script.write_text(CHECK)
    command = [sys.executable, "-IB", str(script), str(schedule)]
    stage.check("the word of the machine that committed is not enough", hub.run_check(topic, command).done, False)
    stage.sync()
    laptop.run_check(topic, command)
    stage.sync()
    stage.check("it is done on both machines", [node.decision(topic).done for node in (hub, laptop)], [True, True])
    stage.check("the human was never disturbed", stage.alerts.count(), 0)
