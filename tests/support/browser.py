"""A running console, and a real Chromium to look at it with."""

import contextlib
import http.client
import json
import os
import shutil
from urllib.parse import urlencode, urlsplit

from support.servers import MissingProgram

# The page's policy forbids a <style> element, but not a sheet that a script builds.
ADD_STYLE = "css => { const x = new CSSStyleSheet(); x.replaceSync(css); document.adoptedStyleSheets = [x] }"
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
# Each new window would load the address bar's pop-ups, which take more CPU than most tests.
# This list replaces Playwright's, so it repeats what keeps the browser off the network and steady.
UNWANTED_FEATURES = (
    "WebUIOmniboxPopup,WebUIOmniboxAimPopup,"
    "AimEnabled,LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,Translate,"
    "AvoidUnnecessaryBeforeUnloadCheckSync,DestroyProfileOnBrowserClose,HttpsUpgrades,PaintHolding"
)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def wait_until_live(page):
    """Until its first state comes, a page has an empty address box, and its controls are yet to move."""
    page.locator("#link", has_text="Live on").wait_for(state="attached")


@contextlib.contextmanager
def chromium():
    # The headless shell is the same engine with no window around it, and opens a page for far less CPU.
    program = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
    if not program:
        raise MissingProgram("chromium is not installed; run .ci/install-browser")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise MissingProgram("playwright is not installed; run `pip install playwright`") from None
    with sync_playwright() as driver:
        # Chromium makes a socket in the temporary folder, and a socket's path may not be long.
        env = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
        args = [*QUIET, f"--disable-features={UNWANTED_FEATURES}"]
        browser = driver.chromium.launch(executable_path=program, args=args, env=env)
        try:
            yield browser
        finally:
            browser.close()


class Client:
    """Of the console that printed `url`."""

    def __init__(self, url, timeout_s=120):
        self.url, self.timeout_s, parts = url, timeout_s, urlsplit(url)
        self.port, self.token = parts.port, parts.query.removeprefix("token=")

    def request(self, method, path, body=None, **headers):
        """(status, headers, body). A header that is None is left out."""
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, self.timeout_s)) as connection:
            connection.request(method, path, body, {name: x for name, x in headers.items() if x is not None})
            reply = connection.getresponse()
            return reply.status, reply.headers, reply.read()

    def get(self, route, **query):
        status, _, body = self.request("GET", f"/api/{route}?{urlencode(query)}")
        assert status == 200, body
        return json.loads(body)

    def post(self, route, **values):
        status, _, body = self.request("POST", f"/api/{route}", json.dumps(values))
        return status, json.loads(body)
