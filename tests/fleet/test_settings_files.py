import json

import pytest

from twinrail import BadInput, Node, Settings

ROSTER = {"machines": {"Hub": {"label": "Büro"}, "laptop": {"Capabilities": "GPU, docker"}}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_a_roster_reads_the_same_however_it_was_saved(fleet, encoding):
    (hub,) = fleet("HUB")
    fleet.put("Machines.JSON", json.dumps(ROSTER, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode(encoding))
    assert [(each.name, each.label, each.capabilities) for each in hub.peers()] == [
        ("HUB", "Büro", []),
        ("LAPTOP", "", ["gpu", "docker"]),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n  "timeout_min": 5,\n  oops}', r"line 3, column 3"),
        ('{"timeout_min": "soon"}', r'"timeout_min" should be a number of minutes'),
        ('{"timeout_min": -1}', "0 or more"),
        ('{"timeout_min": true}', "should be a number"),
        ('{"round_cap": 2.5}', "whole number"),
        ('{"peer_timeout_min": {"LAPTOP": []}}', r'"peer_timeout_min.laptop"'),
        ('{"leader": "a/b"}', "cannot be a machine name"),
        ('{"leader": "A", "Leader": "B"}', "given twice"),
        ("[]", "the whole file should be an object"),
    ],
)
def test_a_slip_in_the_settings_says_which_file_where_and_what_was_expected(fleet, text, cause):
    hub, _ = fleet("HUB", "LAPTOP")
    fleet.put("_decisions/consensus.json", text.encode())
    with pytest.raises(BadInput, match=f"consensus.json: .*{cause}"):
        hub.propose("reindex")
    assert hub.send("LAPTOP", "mail does not depend on it").delivered


def test_an_unknown_key_and_a_file_in_the_wrong_place_are_warned_of(fleet):
    (hub,) = fleet("HUB", timeout_mins=5, _comment="ours")
    fleet.put("consensus.json", b"{}")
    hub.warnings.clear()
    hub.propose("reindex")
    assert [
        "move it to _decisions/consensus.json" in hub.warnings[0],
        "did you mean timeout_min" in hub.warnings[1],
    ] == [True] * 2
    assert len(hub.warnings) == 2


def test_a_machine_writes_only_files_that_carry_its_name(fleet):
    (hub,) = fleet("HUB@gpu")
    hub.task("@gpu", "train")
    hub.propose("reindex")
    hub.read()
    hub.tick()
    names = {path.name for path in hub.folder.rglob("*") if path.is_file()}
    assert names == {"HUB.json", "log-HUB.jsonl", "consensus.json"}


def test_local_state_is_never_put_into_the_synced_folder(tmp_path):
    with pytest.raises(BadInput, match="inside the bus folder"):
        Node(Settings("HUB", tmp_path, tmp_path / "state"))
