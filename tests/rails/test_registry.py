"""Opening a rail contacts nothing, so these tests may name hosts that are not ours."""

import os
import random
import subprocess
import sys

import pytest

import twinrail
from twinrail.protocol.errors import BadInput
from twinrail.rails.registry import masked, open_rail

GOOD = {
    "matrixs://syt_SECRET@example.org/!abc:example.org": ("matrix", "matrixs://***@example.org/!abc:example.org"),
    "MATRIX://SECRET@[::1]:8008/%23ops%3Ahome/": ("matrix", "matrix://***@[::1]:8008/#ops:home"),
    "matrix://SECRET@home/#ops:home:8448": ("matrix", "matrix://***@home/#ops:home:8448"),
    "ntfy://my-SECRET-topic": ("ntfy", "ntfy://my-***"),
    "ntfys://me:SECRET@p%2F:@example.org/ops": ("ntfy", "ntfys://me:***@example.org/ops"),
    "ntfy://:tk_SECRET@home:81/ops": ("ntfy", "ntfy://***@home:81/ops"),
    "\ufefftgram://123:SECRET/-100456\r\n": ("telegram", "tgram://***/-100456"),
    "tgram://bot123%3ASECRET/7?api=http://home:8081/": ("telegram", "tgram://***/7?api=http://home:8081"),
    "slack://xoxb-1-SECRET/C0123": ("slack", "slack://***/C0123"),
    "discord://a.SECRET.c/123": ("discord", "discord://***/123"),
    "nats://home": ("nats", "nats://home"),
    "nats+tls://me:SECRET@home:4443/fleet": ("nats", "nats+tls://me:***@home:4443/fleet"),
}


@pytest.mark.parametrize("url", GOOD)
def test_a_url_names_its_rail_and_shows_without_its_secret(url):
    assert (open_rail(url).name, masked(url)) == GOOD[url]
    assert open_rail(url, name="ops").name == "ops"


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("SECRET", "should start with"),
        ("SECRET://x", "should start with"),
        ("https://hooks.slack.com/services/T0/B0/SECRET", "webhook"),
        ("https://discord.com/api/webhooks/1/SECRET", "webhook"),
        ("discord://123/SECRET", "webhook"),
        ("slack://T0/B0/SECRET", "webhook"),
        ("slack://xoxb-SECRET/#general", "not a name"),
        ("matrixs://me:SECRET@example.org/!a:b", "not a password"),
        ("matrixs://SECRET@example.org", "!ROOM_ID"),
        ("matrix://SECRET%0D%0AX@home/!a:b", "ACCESS_TOKEN"),
        ("matrix://SECRET@home:99999/!a:b", "PORT"),
        ("ntfy://localhost", "TOPIC"),
        ("ntfy://SECRET@home", "TOPIC"),
        ("ntfy://home/ops?token=SECRET", "takes nothing"),
        ("tgram://123:SECRET", "CHAT_ID"),
        ("tgram://123:SECRET/5?api=file:///etc", "https://HOST"),
        ("tgram://123:SECRET/5?api=http://me:SECRET@home", "https://HOST"),
        ("nats://me:SECRET/1@home", "percent-encode"),
        ("nats://SECRET@home/a.b", "STREAM"),
        ("nats://SECRET@home?ca=ca.pem", "full path"),
        ("nats://SECRET@home?ca=~%00", "full path"),
    ],
)
def test_a_bad_url_gets_the_right_form_and_is_not_repeated(url, advice):
    with pytest.raises(BadInput, match=advice) as caught:
        open_rail(url)
    assert "secret" not in (str(caught.value).replace("in a secret", "") + masked(url)).lower()


def test_nats_cannot_be_the_alert_channel():
    with pytest.raises(BadInput, match="people do not read"):
        open_rail("nats://home", two_way=False)


def test_a_mistyped_url_opens_or_is_refused():
    refused = 0
    for seed in range(3000):
        dice = random.Random(seed)
        url = dice.choice(list(GOOD))
        start = dice.randrange(len(url))
        url = url[:start] + dice.choice([*"/:@?#%[]. \n\0é\ud800", ""]) + url[start + dice.randint(0, 2) :]
        try:
            open_rail(url)
        except BadInput as error:
            refused += 1
            assert "SECRET" not in str(error) + masked(url), f"seed {seed}"
    assert refused > 1000


def test_only_the_service_in_use_is_loaded():
    code = (
        "import sys, twinrail.rails.registry as urls; urls.masked('slack://xoxb-1/C1');"
        "urls.open_rail('nats://home'); print(*sys.modules)"
    )
    source = os.path.dirname(os.path.dirname(twinrail.__file__))
    loaded = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=source, text=True).split()
    assert not {"urllib", "ssl", "subprocess", "typing", "twinrail.rails.chat.slack"} & set(loaded)
