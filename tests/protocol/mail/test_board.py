import tracemalloc

from twinrail.protocol.mail import board


def test_a_long_run_of_spaces_takes_no_more_memory_than_its_size():
    data = b"##" + " \t\xa0".encode() * 50_000 + b"MSG\xa0from OLD\nhello\n"
    tracemalloc.start()
    try:
        entries = board.split(data, 0)
        assert tracemalloc.get_traced_memory()[1] < 4 * len(data)
    finally:
        tracemalloc.stop()
    assert [entry.body for entry in entries] == [b"", b"\nhello\n"]
