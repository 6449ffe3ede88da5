"""A plan of five steps is built and reviewed in a Git repository while its planner sleeps."""

import shutil

from tour import shop
from tour.narrator import Skip
from tour.stage import Stage
from twinrail import Node

STEPS = (
    ("GPU", "schema: add the carts table"),
    ("GPU", "api: serve the carts"),
    ("LAPTOP", "page: show the cart"),
    ("GPU", "release: deploy to production"),
    ("LAPTOP", "banner: draw one for the sale"),
)


def play(stage: Stage) -> None:
    if not shutil.which("git"):
        raise Skip("it needs git, which is not installed")
    hub, gpu, laptop, pi = machines = stage.machines("HUB", "GPU", "LAPTOP", "PI")
    folders = shop.clones(stage.root, "shop", *(each.name for each in machines))
    planner, builder, designer, reviewer = (stage.agent(each, "shop", at) for each, at in zip(machines, folders))
    blogger = stage.agent(gpu, "blog", *shop.clones(stage.root, "blog", "GPU"))

    def turn(worker: Node, *awake: Node) -> list[str]:
        """The worker does what it can, and PI reviews that. Returns how each review left its task."""
        worker.work(shop.BUILD, trust=["HUB"], once=True)
        stage.sync(*awake)
        reviewed = reviewer.work(shop.REVIEW, review=True, once=True)
        stage.sync(*awake)
        return [each.status for each in reviewed]

    stage.say("The planner on HUB sends five steps, each after the one before. Then HUB sleeps, and LAPTOP is shut.")
    ids: list[str] = []
    for machine, text in STEPS:
        ids.append(planner.task(machine, text, after=ids[-1:], review="PI", queue=True).id)
    stage.sync()
    stage.check("the blog's agent on GPU sees none of it", (blogger.read(), blogger.tasks()), ([], []))
    stage.check("the schema passes its review", turn(builder, gpu, pi), ["done"])
    stage.check("the api fails its review, and goes back", turn(builder, gpu, pi), ["sent"])
    stage.check("mended, it passes", turn(builder, gpu, pi), ["done"])

    stage.wait(9 * 60)
    stage.cron(pi)
    stage.check("the page waits for the laptop", "LAPTOP is asleep" in pi.tasks()[0].why)
    stage.say("The laptop wakes.")
    stage.sync(gpu, pi, laptop)
    stage.check("it does its part", turn(designer, gpu, pi, laptop), ["done"])
    stage.check("the release is held for the human", turn(builder, gpu, pi, laptop), [])

    stage.say("The human drops the banner, and approves the release.")
    pi.cancel(ids[4], "there is no sale")
    pi.approve(ids[3], "I have tried the cart")
    stage.sync(gpu, pi, laptop)
    stage.check("now it runs", turn(builder, gpu, pi, laptop), ["done"])
    stage.check("the banner does not", turn(designer, gpu, pi, laptop), [])

    stage.say("The planner wakes.")
    stage.sync()
    stage.check("it has four results and a notice", sorted(x.kind for x in planner.read()), ["notice", *["result"] * 4])
    stage.check("each was reviewed", [each.verified for each in hub.tasks(all=True)], [True] * 4 + [False])
    expected = ["schema", "api", "api", "page", "release"]
    stage.check("the repository has the work in order", shop.pushed(stage.root, "shop"), expected)
