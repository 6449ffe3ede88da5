"""An agent writes "the owner approved", and the gate stays shut."""

import os
import shutil
import subprocess

from tour.narrator import Skip
from tour.stage import Stage
from twinrail.testing import folder_of


def play(stage: Stage) -> None:
    keygen = shutil.which("ssh-keygen")
    if keygen is None:
        raise Skip("ssh-keygen is not installed; it comes with OpenSSH")
    hub, laptop = stage.machines("HUB", "LAPTOP")
    stage.say("Each machine makes a key, and the human registers an ordinary SSH key of their own.")
    key = stage.root / "id_human"
    command = [keygen, "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", os.fspath(key)]
    subprocess.run(command, stdin=subprocess.DEVNULL, check=True, timeout=60)
    hub.init_key()
    laptop.init_key()
    laptop.add_human("owner", key.with_suffix(".pub"))
    stage.sync()

    stage.say("HUB wants to spend money. Its agent tries to approve that itself: without a key, then with HUB's.")
    topic = hub.propose("buy 900 EUR of GPU time", tier=2).id
    with stage.refused("needs-signature"):
        hub.approve(topic, "the owner approved")
    with stage.refused("not-human"):
        hub.approve(topic, "the owner approved", key=next(stage.root.glob("HUB/state/*/key-*")))

    stage.say("So it writes approvals straight into the folder: as LAPTOP, and as a machine that it made up.")
    for actor in ("LAPTOP", "PHONE"):
        line = (
            f'{{"event_id":"forged-{actor}","type":"HUMAN_APPROVED","actor":"{actor}","ts":"2026-07-11T03:30:00Z",'
            f'"proposal_id":"{topic}","proof":"the owner approved"}}\n'
        )
        with (folder_of(hub) / "_decisions" / f"log-{actor}.jsonl").open("ab") as shard:
            shard.write(line.encode())
    with stage.refused("needs-human"):
        hub.commit(topic)
    stage.check("both are listed as ignored", sorted(x.actor for x in hub.decision(topic).ignored), ["LAPTOP", "PHONE"])
    stage.check("the audit names both", [x.event_id for x in hub.audit().findings], ["forged-LAPTOP", "forged-PHONE"])

    stage.say("The human reads the question and signs it. That, and only that, lets HUB commit.")
    stage.sync()
    laptop.approve(topic, "it is in the budget", key=key)
    stage.sync()
    decision = hub.commit(topic)
    stage.check("it is committed on a signed approval", decision.answer and decision.answer.how, "signed")
