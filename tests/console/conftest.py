import contextlib
import threading
import time

import pytest

from support.browser import Client, chromium, wait_until_live
from twinrail.console.routes import Backend
from twinrail.console.server import Console
from twinrail.console.watcher import Warnings, Watcher

HURRY = "{ const real = setTimeout; setTimeout = (f, ms) => real(f, ms >= 200 && ms <= 500 ? 10 : ms) }"


@pytest.fixture
def pair(fleet):
    fleet.now_s = time.time()
    return fleet("HUB", "LAPTOP")


@pytest.fixture
def serve(fleet):
    """Starts a console on a machine of the in-process fleet. `client.end()` stops it."""
    with contextlib.ExitStack() as all_of_them:

        def start(node, key=None, port=0):
            stack = all_of_them.enter_context(contextlib.ExitStack())
            warnings = Warnings(node.warnings.append)
            node.on_warning = warnings.add
            watcher = stack.enter_context(Watcher(node, warnings))
            server = stack.enter_context(Console(Backend(watcher, key and str(key)), port))
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            stack.callback(server.shutdown)
            client = Client(server.url)
            client.end = stack.close
            return client

        yield start


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session: while Playwright runs, no other test could start an asyncio loop."""
    with chromium() as started:
        yield started


@pytest.fixture
def hurried():
    """The pauses that wait for a person, after a press or a key, are cut short. A test of them overrides this."""
    return True


@pytest.fixture
def visit(browser, serve, hurried):
    """Opens a page. A script error, a breach of the policy, a dialog or a request elsewhere fails the test."""
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    context, faults = browser.new_context(), []
    if hurried:
        context.add_init_script(HURRY)
    context.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))

    def open_page(url, section=""):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
        page.goto(f"{url}#/{section}")
        wait_until_live(page)
        return page

    open_page.expect = expect
    yield open_page
    context.close()
    assert faults == []


@pytest.fixture
def expect(visit):
    return visit.expect
