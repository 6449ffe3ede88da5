"""From a held command to the human's answer and one run. No command here is ever run."""

PUSH = "git push --force origin main"


def test_a_dangerous_command_passes_once_after_the_human_has_approved_it(fleet):
    hub, laptop = fleet("HUB", "LAPTOP")
    agent = fleet.node("LAPTOP", agent="shop")
    asked = agent.guard(PUSH, timeout_s=0)
    assert (asked.status, asked.may_run) == ("waiting", False)
    fleet.sync()
    hub.approve(asked.id, "the branch is mine")
    fleet.sync()
    assert agent.guard(PUSH, timeout_s=0) == asked.replace(status="released", reason="")
    again = agent.guard(PUSH, timeout_s=0)
    assert again.status == "waiting" and again.id != asked.id
    assert laptop.decision(asked.id).done
