"""Three machines on three real Syncthing instances, where nothing ticks but the cron line that `schedule` prints."""

import json
import subprocess

from support.shell import Shell, eventually, python
from support.syncthing import connected, in_step, mesh, wait_for

TIMEOUT_MIN = 0.02


class Box:
    """A machine with a home folder of its own. After set-up its agent's shell has no twinrail variable."""

    def __init__(self, sync, root, *options):
        (root / sync.name).mkdir()
        self.sync, self._shell = sync, Shell(root / sync.name)
        self._shell.env.update(HOME=str(sync.user), MACHINE_BUS_DIR=None)
        self.alerts, self.swept = root / "alerts", root / f"swept-{sync.name}"
        self("init", sync.name, "--bus", sync.bus, "--syncthing-home", sync.home, *options)
        commands = {
            "HUMAN_ALERT_CMD": python(f"import sys; print(sys.argv[1], file=open({str(self.alerts)!r}, 'a'))"),
            "CONFLICT_SWEEPER_CMD": python(f"open({str(self.swept)!r}, 'a').write('x')"),
        }
        self._line = self._shell(None, "schedule", "--using", "cron", env=commands).out.strip()
        self.log = next(sync.user.rglob("schedule.json")).with_name("monitor.log")

    def __call__(self, *words):
        return self._shell.json(None, *words)

    def start_cron_line(self):
        return subprocess.Popen(["/bin/sh", "-c", self._line.split(None, 5)[5]], env={}, cwd="/")


def cron(*boxes):
    """All in the same instant, as cron does it. Returns the exit codes."""
    return [process.wait(60) for process in [box.start_cron_line() for box in boxes]]


def settle(*boxes):
    wait_for(lambda: in_step(*(box.sync for box in boxes)))


def cron_until(boxes, condition):
    eventually(lambda: cron(*boxes) and not settle(*boxes) and condition(), 60)


def test_decisions_and_tasks_go_through_a_partition_and_its_healing(tmp_path):
    with mesh("HUB", "GPU1", "GPU2") as instances:
        hub = Box(instances[0], tmp_path)
        gpu1, gpu2 = (Box(sync, tmp_path, "--capability", "gpu") for sync in instances[1:])
        everyone, alerts = (hub, gpu1, gpu2), hub.alerts
        (hub.sync.bus / "_decisions").mkdir(exist_ok=True)
        policy = {"arbiter_order": ["HUB", "GPU1", "GPU2"], "timeout_min": TIMEOUT_MIN, "ack_min": TIMEOUT_MIN}
        (hub.sync.bus / "_decisions" / "consensus.json").write_text(json.dumps(policy))
        hub.sync.scan()
        for _ in range(2):
            settle(*everyone)
            assert cron(*everyone) == [0, 0, 0]
        settle(*everyone)
        assert [box.log.read_text() for box in everyone] == ["", "", ""]
        assert not alerts.exists() and not list(hub.sync.bus.glob("_messages/*"))

        # GPU1's Syncthing keeps running. Both ends refuse, since one that dials shows "connected" until it is refused.
        def rewire(up):
            for other in (hub.sync, gpu2.sync):
                for one, peer in ((gpu1.sync, other), (other, gpu1.sync)):
                    one.change_device(peer, allowedNetworks=[] if up else ["!127.0.0.0/8"])

        rewire(up=False)
        gpu1.sync.stop()
        gpu1.sync.start()
        wait_for(lambda: not hub.sync.sees(gpu1.sync) and not gpu2.sync.sees(gpu1.sync))
        task = hub("task", "@gpu", "evaluate checkpoint 12")
        assert task["holder"] == "GPU1"
        decision = gpu2("propose", "raise the log level to debug", "--tier", "0")["id"]
        stranded = gpu1("propose", "keep the build cache for a week", "--tier", "0")["id"]
        assert cron(*everyone) == [1, 1, 1]
        assert "GPU1 is cut off" in gpu1.log.read_text()

        cron_until((hub, gpu2), lambda: gpu2("status", task["id"])["holder"] == "GPU2")
        gpu2("ack", task["id"])
        gpu2("result", task["id"], "accuracy 0.914", "--evidence", "runs/12/metrics.json")
        cron_until((hub, gpu2), lambda: gpu2("status", decision)["status"] == "agreed")
        gpu2("commit", decision)
        gpu2("verify", decision, "app.conf line 3 now reads level=debug")
        assert cron(*everyone) == [1, 1, 1]

        rewire(up=True)
        connected(*instances)
        settle(*everyone)
        gpu1("verify", decision, "the service log on GPU1 shows DEBUG lines")
        cron_until(everyone, lambda: gpu1("status", stranded)["status"] == "agreed")
        assert cron(*everyone) == [0, 0, 0]
        settle(*everyone)

        for box in everyone:
            assert box("status", decision)["done"]
            assert box("status", stranded)["status"] == "agreed"
            assert [box("status", task["id"])[key] for key in ("status", "holder")] == ["done", "GPU2"]
            assert box("doctor")["problems"] == []
            assert box.swept.exists()
        told = alerts.read_text()
        news = ("GPU1 has dropped", "GPU1 is back", "GPU1 is cut off", "GPU1 reaches its peers again")
        assert [told.count(each) for each in news] == [1, 1, 1, 1], told
        assert "HUB has dropped" not in told and "GPU2 has dropped" not in told
