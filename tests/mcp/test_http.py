import json
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.mcp_clients import MODERN, text_of
from support.shell import eventually


class Web:
    def __init__(self, url, token):
        self.url, self.token = urlsplit(url), token

    def begin(self, body, headers=None, method="POST", path="/mcp"):
        connection = HTTPConnection(self.url.hostname, self.url.port, timeout=60)
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        connection.request(method, path, json.dumps(body), {k: v for k, v in headers.items() if v is not None})
        return connection

    def post(self, *args, **options):
        return finish(self.begin(*args, **options))

    def __call__(self, tool, **arguments):
        return text_of(self.post(call(tool, **arguments))[1]["result"])


def finish(connection):
    with connection.getresponse() as reply:
        return reply.status, json.loads(reply.read() or "null")


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def call(tool, **arguments):
    return request("tools/call", name=tool, arguments=arguments)


@pytest.fixture
def api(hosts):
    return Web(hosts.url("HUB"), hosts.token("HUB", "api"))


def test_only_a_token_holder_that_is_no_web_page_is_served(api):
    ping, port = request("ping"), api.url.port
    assert api.url.hostname == "127.0.0.1"
    for status, headers in [
        (200, {}),
        (200, {"Origin": f"http://localhost:{port}"}),
        (401, {"Authorization": None}),
        (401, {"Authorization": "Bearer "}),
        (401, {"Authorization": f"Bearer {api.token}é"}),
        (403, {"Origin": "https://example.com"}),
        (403, {"Origin": "null"}),
        (403, {"Origin": f"http://localhost:{port + 1}"}),
        (403, {"Origin": f"http://localhost:{port}.example.com"}),
        (403, {"Host": f"example.com:{port}"}),
        (413, {"Content-Length": "99999999"}),
        (411, {"Content-Length": "-1"}),
    ]:
        assert api.post(ping, headers)[0] == status, headers
    assert (api.post(ping, method="GET")[0], api.post(ping, path="/")[0], api.post("ping")[0]) == (405, 404, 400)
    assert api.post({"jsonrpc": "2.0", "method": "notifications/initialized"}) == (202, None)


def test_modern_headers_must_match_the_body(api):
    def post(method, version=MODERN, **headers):
        body = request(method, name="whoami", _meta={"io.modelcontextprotocol/protocolVersion": version})
        usual = {"MCP-Protocol-Version": version, "Mcp-Method": method, "Mcp-Name": "whoami"}
        status, reply = api.post(body, {**usual, **headers})
        return status, reply.get("error", {}).get("code")

    assert post("tools/call") == (200, None)
    for name in ("MCP-Protocol-Version", "Mcp-Method", "Mcp-Name"):
        assert post("tools/call", **{name: "other"}) == post("tools/call", **{name: None}) == (400, -32020)
    assert (post("tools/call", "2099-01-01"), post("nothing")) == ((400, -32022), (404, -32601))
    assert api.post(request("nothing"), {"MCP-Protocol-Version": "2025-11-25"})[0] == 200


def test_each_token_is_one_agent_and_is_not_kept(shell, hosts, api):
    web = Web(hosts.url("HUB"), shell.json("HUB", "token", "add", "Web")["token"])
    assert (api("join").split(".")[0], web("join").split(".")[0]) == ("You are HUB/api", "You are HUB/web")
    assert [each["folder"] for each in shell.json("HUB", "peers")[0]["agents"]] == ["api", ""]
    assert web("handoff", file="README.md", to="api").startswith("no_project:")
    assert [each["agent"] for each in shell.json("HUB", "token", "list")] == ["api", "web"]
    assert not [x for x in shell.home.parent.rglob("*") if x.is_file() and web.token.encode() in x.read_bytes()]
    hosts.token("HUB", "api")
    assert api.post(request("ping"))[0] == 401
    assert shell("HUB", "token", "remove", "nobody").code == 2


@pytest.mark.parametrize("ending", ["hang up", "cancel", "remove the token"])
def test_a_listen_that_was_given_up_takes_no_mail(shell, api, ending):
    api("join")
    waiting = api.begin(call("listen"))
    eventually(lambda: "idle" in api("whoami"))
    if ending == "hang up":
        waiting.close()
    elif ending == "cancel":
        api.post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    else:
        shell.json("HUB", "token", "remove", "api")
    shell.json("HUB", "send", "HUB/api", "one")
    if ending != "hang up":
        assert finish(waiting)[0] == (202 if ending == "cancel" else 401)
    assert len(shell.json("HUB", "read", env={"TWINRAIL_AGENT": "api"})) == 1


def test_one_agent_cannot_cancel_the_call_of_another(hosts, api):
    web = Web(hosts.url("HUB"), hosts.token("HUB", "web"))
    api("join")
    waiting = api.begin(call("listen"))
    eventually(lambda: "idle" in api("whoami"))
    web.post({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}})
    web("say", to="api", text="one")
    assert text_of(finish(waiting)[1]["result"]).endswith("| one")


def test_a_port_in_use_is_named(shell, api):
    run = shell("HUB", "mcp", "--http", "--port", api.url.port)
    assert run.code == 2 and "choose another with --port" in run.err


@pytest.mark.parametrize("damage", [('"api"', ',"api"'), ("sha256", "sha")])
def test_damaged_tokens_are_reported_let_nobody_in_and_are_not_overwritten(shell, hosts, damage):
    shell.join("HUB")
    api = Web(hosts.url("HUB"), hosts.token("HUB", "api"))
    file = Path(shell.json("HUB", "whoami")["local_state"]) / "mcp-tokens.json"
    whole = file.read_text()
    file.write_text(whole.replace(*damage))
    for words in (["list"], ["add", "web"], ["remove", "api"]):
        run = shell("HUB", "token", *words)
        assert (run.code != 0, run.out, f"{file} is damaged" in run.err) == (True, "", True)
    assert (api.post(request("ping"))[0], file.read_text()) == (503, whole.replace(*damage))
    file.write_text(whole)
    assert api.post(request("ping"))[0] == 200
