"""Every fake token here is put together at run time, so that no scanner takes this file for a leak."""

import json
import random
import re
import string

import pytest

from twinrail.protocol.content import redact


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


HEX = "0123456789abcdef"
TOKENS = [
    ("aws-key", "AK" + "IA" + noise(16, string.ascii_uppercase + "234567")),
    ("google-key", "AI" + "za" + noise(35)),
    ("google-token", "ya" + "29." + noise(90)),
    ("google-token", "GOC" + "SPX-" + noise(28)),
    ("azure-secret", "abc8" + "Q~" + noise(34)),
    ("github-token", "gh" + "p_" + noise(36)),
    ("github-token", "github" + "_pat_" + noise(22) + "_" + noise(59)),
    ("gitlab-token", "gl" + "pat-" + noise(20)),
    ("slack-token", "xo" + "xb-" + noise(12, string.digits) + "-" + noise(24)),
    ("discord-token", "M" + noise(25) + "." + noise(6) + "." + noise(38)),
    ("telegram-token", noise(10, string.digits) + ":A" + "A" + noise(33)),
    ("matrix-token", "sy" + "t_" + noise(8) + "_" + noise(20) + "_" + noise(6)),
    ("ntfy-token", "t" + "k_" + noise(29, string.ascii_lowercase + string.digits)),
    ("anthropic-key", "sk-" + "ant-" + "api03-" + noise(90)),
    ("openai-key", "sk-" + "proj-" + noise(100)),
    ("openai-key", "sk-" + noise(48)),
    ("stripe-key", "sk_" + "live_" + noise(24)),
    ("npm-token", "np" + "m_" + noise(36)),
    ("pypi-token", "py" + "pi-Ag" + noise(80)),
    ("huggingface-token", "h" + "f_" + noise(34)),
    ("sendgrid-key", "S" + "G." + noise(22) + "." + noise(43)),
    ("digitalocean-token", "do" + "p_v1_" + noise(64, HEX)),
    ("docker-token", "dckr" + "_pat_" + noise(27)),
    ("vault-token", "hv" + "s." + noise(90)),
    ("tailscale-key", "ts" + "key-auth-" + noise(12) + "-" + noise(32)),
    ("shopify-token", "shp" + "at_" + noise(32, HEX)),
    ("private-key", "AGE-SECRET" + "-KEY-1" + noise(58, string.ascii_uppercase)),
    ("jwt", "ey" + "J" + noise(30) + ".ey" + "J" + noise(50) + "." + noise(43)),
]
IN_CONTEXT = [
    ("url-password", "postgres://app:{}@db.example.org/shop", "p@ss:" + noise(9)),
    ("url-password", "redis://:{}@localhost:6379", "swordfish"),
    ("webhook", "https://hooks.slack" + ".com/services/{}", "T0/B0/" + noise(24)),
    ("webhook", "https://discord" + ".com/api/webhooks/{}", "1234/" + noise(68)),
    ("azure-signature", "https://example.org/c?sv=2024&sig={}&sp=r", noise(44) + "%3D"),
    ("authorization", "curl -H 'Authorization: Bearer {}' localhost", noise(32)),
    ("authorization", '{{"authorization": "Basic {}"}}', noise(18) + "=="),
    ("authorization", "send Bearer {} with it", noise(40)),
    ("password", "curl -u admin:{} localhost", noise(11)),
    ("credential", "export API_KEY={}", noise(32, HEX)),
    ("credential", "aws_secret_access_key = {}", noise(20) + "/" + noise(19)),
    ("credential", "AccountName=shop;AccountKey={};Suffix=x", noise(86) + "=="),
    ("credential", "PASSWORD={} ./run", "swordfish"),
    ("credential", "The password: {}.", "hunter" + "2"),
    ("credential", '{{"db_password": "{}", "port": 5432}}', "correct horse battery"),
    ("credential", '{{\\"clientSecret\\": \\"{}\\"}}', noise(24)),
    ("credential", "https://example.org/?access_token={}&page=2", noise(30)),
    ("credential", "mysql --password {} shop", noise(14)),
    ("credential", "DB_PASS='{}'", "$" + noise(5) + "!9"),
]
KEY_LINES = [noise(64), noise(65)[1:], noise(10) + "=="]
HARMLESS = [
    "Reindex at 03:30, after the backup",
    f"commit {noise(40, HEX)} has sha256:{noise(64, HEX)}",
    "id=3f2b8c1e-9d4a-4e6f-8a7b-1c2d3e4f5a6b",
    f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5{noise(48)} hub",
    f"sk-ssh-ed25519@openssh.com AAAA{noise(90)}",
    f"-----BEGIN SSH SIGNATURE-----\n{noise(70)}\n-----END SSH SIGNATURE-----",
    f"-----BEGIN PUBLIC KEY-----\n{noise(64)}\n-----END PUBLIC KEY-----",
    f"public_key={noise(44)} cache_key={noise(40, HEX)}",
    "A file that starts with -----BEGIN " + "PRIVATE KEY----- must stay at home",
    "Forgot your password: click the link",
    "The token: expired. Authorization: required",
    "Use Bearer authentication/authorization here",
    "max_token=4096 tokens: 123456789",
    "password=$DB_PASSWORD token=${TOKEN} api_key=<your key> secret={{vault.secret}} password=********",
    'password = os.environ["DB_PASSWORD"]; token = get_token(); api_key=settings.api_key',
    "def login(password: str, token: Optional[str] = None, secret=None):",
    "if password == expected: pass",
    "PWD=/home/App/work",
    "https://example.org:8443/a@b and ssh://git@example.org:22/repo and https://user:${TOKEN}@example.org",
    "task-scheduler-for-the-nightly-benchmark-runs and hf_hub_download",
    "tests/test_login.py::test_password PASSED",
    "",
]


def pem(label, lines=KEY_LINES, newline="\n"):
    return newline.join([f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"])


@pytest.mark.parametrize("around", ["{}", "use {} for now.", "KEY={}", '{{"a": "x\\n{}"}}', "token: {}", "ключ{}"])
@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
def test_a_pasted_token_is_replaced_and_its_sentence_kept(kind, token, around):
    assert redact(around.format(token)) == (around.format(f"[redacted {kind}]"), [kind])


@pytest.mark.parametrize(("kind", "around", "secret"), IN_CONTEXT, ids=[around for _, around, _ in IN_CONTEXT])
def test_a_secret_known_by_its_place_is_replaced(kind, around, secret):
    assert redact(around.format(secret)) == (around.format(f"[redacted {kind}]"), [kind])


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", " ", "\n    ", "\n> "])
@pytest.mark.parametrize("label", ["", "RSA ", "EC ", "OPENSSH ", "ENCRYPTED "])
def test_a_private_key_goes_however_it_was_pasted(label, newline):
    text = f"here: {pem(label + 'PRIVATE KEY', newline=newline)} thanks"
    assert redact(text) == ("here: [redacted private-key] thanks", ["private-key"])


def test_a_pgp_key_goes_with_its_headers_and_checksum():
    key = pem("PGP PRIVATE KEY BLOCK", ["Version: 2", "", *KEY_LINES, "=" + noise(4)])
    assert redact(key)[0] == "[redacted private-key]"


def test_a_key_that_was_cut_short_goes_and_the_next_sentence_stays():
    start = pem("RSA PRIVATE KEY")[:140]
    assert redact(start + "\nDoes that look right?")[0] == "[redacted private-key]\nDoes that look right?"


def test_a_key_in_a_service_account_file_leaves_valid_json():
    text, _ = redact(json.dumps({"private_key": pem("PRIVATE KEY"), "project": "shop"}))
    assert json.loads(text) == {"private_key": "[redacted private-key]", "project": "shop"}


def test_a_putty_key_loses_its_private_half():
    public = f"Public-Lines: 1\n{noise(60)}\n"
    text, _ = redact(public + "Private-Lines: 3\n" + "\n".join(KEY_LINES) + "\nPrivate-MAC: 00")
    assert text == public + "[redacted private-key]\nPrivate-MAC: 00"


@pytest.mark.parametrize("text", HARMLESS)
def test_hashes_ids_public_keys_code_and_prose_stay_whole(text):
    assert redact(text) == (text, [])


def test_any_mix_loses_every_secret_and_a_second_pass_changes_nothing():
    pieces = [(token, token) for _, token in TOKENS] + [(text, None) for text in HARMLESS]
    pieces += [(around.format(secret), secret) for _, around, secret in IN_CONTEXT]
    for seed in range(200):
        chosen = random.Random(seed).sample(pieces, 6)
        text, kinds = redact("\n".join(piece for piece, _ in chosen))
        assert not [secret for _, secret in chosen if secret and secret in text], seed
        assert len(kinds) == len(set(kinds)), seed
        assert redact(text) == (text, []), seed


def test_ordinary_text_compiles_no_pattern(monkeypatch):
    compiled, compile_pattern = [], re._compile
    monkeypatch.setattr(
        re, "_compile", lambda pattern, flags: compiled.append(pattern) or compile_pattern(pattern, flags)
    )
    redact("The tests pass: see https://example.org/runs/7 at 03:30, and count the tokens")
    assert compiled == []
    redact("password=swordfish")
    assert compiled
