"""A task to @gpu survives the death of its holder."""

from tour.stage import Stage


def play(stage: Stage) -> None:
    hub, gpu1, gpu2 = stage.machines("HUB", "GPU1@gpu", "GPU2@gpu")
    stage.say("HUB hands work to whoever has a GPU. GPU1 gets it and ACKs.")
    topic = hub.task("@gpu", "evaluate checkpoint 12", criteria="accuracy on the held-out set").id
    stage.sync()
    stage.check("it awaits one machine, not both", [len(node.pending()) for node in (gpu1, gpu2)], [1, 0])
    gpu1.ack(topic)
    stage.sync()

    stage.say("GPU1 dies. Its lease lasts an hour.")
    stage.wait(30)
    stage.check("within the lease it is left alone", stage.cron(hub, gpu2), [])
    stage.wait(35)
    stage.cron(hub, gpu2)
    stage.check("the task has moved to GPU2", [(x.id, x.action) for x in gpu2.pending()], [(topic, "ack")])

    stage.say("GPU2 does the work. It first tries to report it with no evidence.")
    gpu2.ack(topic)
    with stage.refused("no-evidence"):
        gpu2.result(topic, "accuracy 0.914", evidence="")
    gpu2.result(topic, "accuracy 0.914", evidence="runs/12/metrics.json")
    stage.sync(hub, gpu2)
    stage.check("HUB gets the result", [(x.kind, x.from_) for x in stage.read(hub)], [("result", "GPU2")])

    stage.say("GPU1 comes back and reports too.")
    stage.sync()
    gpu1.result(topic, "accuracy 0.913", evidence="runs/12-old/metrics.json")
    stage.sync()
    (task,) = hub.tasks(all=True)
    stage.check("GPU2's result stands", (task.status, task.result and task.result.machine), ("done", "GPU2"))
    stage.check("GPU1's is kept, marked late", [result.machine for result in task.late_results], ["GPU1"])
    stage.check("the human was never disturbed", stage.alerts.count(), 0)
