import pytest

from twinrail.protocol.record import Record


@pytest.mark.parametrize(
    ("omit_empty", "keys"),
    [((), ["from", "count", "file"]), (("from_", "file"), ["from", "count"]), (True, ["from"])],
)
def test_a_record_leaves_out_only_the_empty_fields_that_it_names(omit_empty, keys):
    class Sent(Record, omit_empty=omit_empty):
        from_: "str"
        count: "int"
        file: "str | None" = None

    assert list(Sent("HUB", 0).to_json()) == keys
