import pytest

from twinrail import BadInput, Settings
from twinrail.fleet.shared_files import Policy
from twinrail.system import edited_files


@pytest.mark.parametrize("key", ["leader", "round_cap", "require_evidence", "arbiter_order"])
def test_a_value_of_any_depth_is_named_as_a_slip(key):
    for depth in (1, 99, *range(100, 1100, 50), *range(850, 1000), 9000):
        with pytest.raises(BadInput, match="consensus.json"):
            text = f'{{"{key}": {"[" * depth}1{"]" * depth}}}'
            Policy(edited_files.parse_settings(text, "consensus.json", pytest.fail))


def test_a_saved_folder_that_no_system_can_spell_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsencode", lambda path: str(path).encode())  # Windows takes half a surrogate pair.
    (tmp_path / "settings.json").write_text('{"machine": "HUB", "bus_dir": "~\\ud800"}')
    with pytest.raises(BadInput, match="no file name can hold"):
        Settings.from_env({"TWINRAIL_STATE_DIR": str(tmp_path)}).checked()


def test_emptied_saved_settings_do_not_start_a_second_fleet_under_the_default_name(tmp_path):
    (tmp_path / "settings.json").write_bytes(b"")
    with pytest.raises(BadInput, match=r"settings\.json is empty"):
        Settings.from_env({"TWINRAIL_STATE_DIR": str(tmp_path)})
