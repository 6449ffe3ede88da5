"""How soon a command that the guard holds goes on, once the human has answered at a terminal or in a Matrix room.

The command has waited for ten seconds. The figure is the slowest of five delays, from the answer to its output.
"""

from __future__ import annotations

import random
import subprocess
import time
from collections.abc import Callable, Iterator
from statistics import median

from bench.machine import environment
from bench.rows import Row, require
from bench.workbench import Bench
from twinrail import Node, Settings

COMMAND = ("sh", "-c", "echo ran; exit; git push --force nowhere")
"""It is held for its last part, which is never reached."""
SETTLE_S = 0.5


def measure(bench: Bench) -> Iterator[Row]:
    bus, state = bench.folder() / "bus", bench.folder()
    env = {**bench.install.env, **environment(bus, state), "MACHINE_KEY": "HUB"}
    # An agent that has waited for long looks least often.
    settle_s = bench.size(10, quick=0) + SETTLE_S

    def delay_s(answer: Callable[[str], object]) -> float:
        command = [*bench.install.twinrail, "guard", "--timeout", "60", "--", *COMMAND]
        pipe, as_agent = subprocess.PIPE, {**env, "TWINRAIL_AGENT": "shop"}
        with subprocess.Popen(command, env=as_agent, cwd=state, stdout=pipe, stderr=pipe, text=True) as guard:
            assert guard.stdout and guard.stderr
            name = next((line.partition("#")[2][:8] for line in guard.stderr if "held as #" in line), "")
            require(name, "the command was not held")
            time.sleep(settle_s + bench.size(2, quick=0) * random.random())
            began = time.perf_counter()
            answer(name)
            output = guard.stdout.readline()
            took_s = time.perf_counter() - began
        require((output, guard.returncode) == ("ran\n", 0), f"it printed {output!r}")
        return took_s

    def row(where: str, answer: Callable[[str], object]) -> Row:
        delays_s = [delay_s(answer) for _ in range(bench.size(5, quick=1))]
        name = f"from the answer {where} to the held command's output"
        return Row(name, max(delays_s), "s", at_most=2, figures={"median_s": median(delays_s)})

    with bench.support("synapse").synapse() as server, Node(Settings("HUB", bus, state)) as hub:
        anna, room = bench.support("keys").Person(bench.folder(), "anna"), server.room()
        hub.init()
        hub.init_key()
        hub.add_human("anna", anna.public)
        yield row("at a terminal", lambda name: hub.approve(name, "go", key=anna.key))
        hub.add_rail(room.url("HUB"), alerts=True)
        hub.set_phone([room.person], [], own_requests=True, key=anna.key)
        yield row("in Matrix", lambda name: room.say(f"ok {name}"))
