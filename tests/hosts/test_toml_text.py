import pytest

from twinrail import BadInput
from twinrail.hosts.toml_text import TomlText


def test_a_header_of_thousands_of_parts_is_refused_before_every_key_below_it_copies_it():
    assert TomlText(f"[{'a.' * 99}a]\nb = 1\n", "\n").written(("a",) * 100 + ("b",)) == "1"
    with pytest.raises(BadInput, match="line 1: the key has too many parts"):
        TomlText(f"[{'a.' * 5000}a]\nb = 1\n", "\n")


@pytest.mark.parametrize(
    "written", [r'"C:\\users\\Zoë \"Z\""', r'"C:\\users\\Zo\u00eb \"Z\""', "'C:\\users\\Zoë \"Z\"'"]
)
def test_a_key_may_be_a_windows_path(written):
    assert TomlText(f"[state.{written}]\nb = 1\n", "\n").written(("state", 'C:\\users\\Zoë "Z"', "b")) == "1"
