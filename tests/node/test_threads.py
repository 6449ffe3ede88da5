"""Threads that share a node."""

import threading


def test_a_reader_that_waits_for_the_lock_holds_up_no_writer(fleet, monkeypatch):
    hub, *_ = fleet("HUB", "ONE@gpu", "TWO@gpu")
    view, lock, waits, sent = hub._context.fleet(), hub._context.state.lock, threading.Event(), []
    reader = threading.Thread(target=lambda: view.silent_s, daemon=True)

    def acquire(*given, real=lock.acquire, **options):
        if threading.current_thread() is reader:
            waits.set()
        return real(*given, **options)

    def write():
        with lock:
            reader.start()
            sent.append(waits.wait(30) and hub.task("@gpu", "count").status)

    monkeypatch.setattr(lock, "acquire", acquire)
    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    writer.join(60)
    assert sent == ["sent"]
    reader.join(60)
    assert not reader.is_alive()
