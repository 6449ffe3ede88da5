"""What crosses the network: code that comes in and is run, secrets that go out, and requests that delete or pay."""

from __future__ import annotations

import re
from collections.abc import Iterator

from twinrail.protocol.guard.call import Call, Table, any_like, like, words_of
from twinrail.protocol.guard.paths import Path, Place, joined
from twinrail.protocol.guard.wrappers import INTERPRETERS, calls_in_code, inline_code, runs_input

_WEB_CLIENTS = "curl|wget|http|https|xh|iwr|irm|invoke-webrequest|invoke-restmethod"
_SOCKETS = "nc|ncat|netcat|socat|telnet"
_FETCHERS = f"{_WEB_CLIENTS}|{_SOCKETS}|fetch|aria2c|lynx"
_DECODERS = "base64|base32|xxd|rev|openssl|uudecode"
_LOOPBACK = "localhost|127.*|0.0.0.0|[|*.localhost|*.test|host.docker.internal"
_CREDENTIAL_OPTIONS = (
    "-i|-H|--header|-headers|-u|--user|-E|--cert|--key|--cacert|-K|--config|--netrc-file|-b|--cookie|-c|-o|-O|--output"
    "|-e|--exclude|--oauth2-bearer|-a|--auth|-outfile|--password"
)
"""Their values prove who is calling, or name what stays here."""
_LOGIN_HEADERS = "*auth*|*key*|*token*|*secret*|cookie|*signature*"
_BODY_OPTIONS = "-d|--data*|--json|-F|--form|-T|--upload-file|--post-*|-body|-X=post|-X=put|--request=post|-method=post"
_SECRET_WORDS = "secret|token|password|passwd|apikey|key|credentials|pat"
_PAYMENT_HOSTS = "*api.stripe.com|*paypal.com|*coinbase.com|*squareup.com|*wise.com|*binance.com|*kraken.com|*adyen.com"
_PAYMENT_PATHS = "charges|payouts|refunds|transfers|payments|withdraw|withdrawals|purchase"

_POSTERS = f"{_WEB_CLIENTS}|ntfy|apprise|telegram-send|slack|slackcat|matrix-commander|matrixcli"
_ANSWER = r"""(?:^|^-d|["'=])(?:ok|yes|approve|no|deny)(?: |\+|%20)+#?[0-9a-f]{8,64}\b"""

ACTS_AS_HUMAN = "acts as the human"
RUNS_DOWNLOAD = "runs code straight from the network"
SENDS_SECRETS = "sends secrets out"

_UPLOADS = Table({"upload": """
    gh gist create|edit
    gh release upload|create
    gh issue|pr create|comment
    aws s3 cp|sync|mv ~s3://*
    gsutil|gcloud ... cp|rsync ~gs://*
    az storage ... upload*
    rclone copy|copyto|sync|move|rcat
    mail|mailx|sendmail|mutt|msmtp|swaks|send-mailmessage|pastebinit|ftp|sftp|lftp|ssh|scp|dig|nslookup|host|ping
    croc|wormhole|ffsend|openssl send|upload|s_client
    rsync ~*:*
"""})  # fmt: skip
_REVEALS = Table({"reveal": """
    env|printenv|set|export !~*=*
    get-childitem|gci|dir ~env:*
    gh auth token
    grep|rg ~*password*|*secret*|*api_key*|*private*key*
    gcloud auth ... print-*
    aws ... get-secret-value|get-parameter*|export-credentials|get-session-token
    aws configure get
    kubectl get secret*
    kubectl config view --raw
    vault ... read|get
    op|pass|bw|doppler read|show|get|item|export|secrets
    security find-*-password|dump-keychain
    gpg --export-secret*
    heroku config|auth:token
    pg_dump|pg_dumpall|mysqldump|mongodump
"""})  # fmt: skip


def network_risks(call: Call, place: Place) -> Iterator[str]:
    if runs_input(call):
        feeders = [call, *call.piped, *call.substituted]
        if any(_downloads(each) for each in feeders):
            yield RUNS_DOWNLOAD
        elif any(like(each.name, _DECODERS) for each in feeders):
            yield "runs code that is encoded, and cannot be read"
    if like(call.name, INTERPRETERS):
        yield _code_risk(call, place)
    to_socket = any(path.startswith(("/dev/tcp/", "/dev/udp/")) for _, path in call.redirects)
    if (to_socket and call.has("-i")) or (like(call.name, _SOCKETS) and _serves_shell(call)):
        yield "opens a shell to the network"
    if like(call.name, _POSTERS) and _answers_for_human(call):
        yield ACTS_AS_HUMAN
    is_web = like(call.name, _WEB_CLIENTS)
    if not (is_web or to_socket or like(call.name, _SOCKETS) or _UPLOADS.heading_of(call)) or _stays_here(call):
        return
    if _sends_secret(call, place):
        yield SENDS_SECRETS
    if is_web:
        yield _request_risk(call)


def _code_risk(call: Call, place: Place) -> str:
    code = inline_code(call)
    if "\n" in code or not any(mark in code for mark in ("urlopen(", "requests.", "fetch(")):
        return ""
    if "exec(" in code or "eval(" in code:
        return RUNS_DOWNLOAD
    files = (texts[0] for before, texts in calls_in_code(code) if before.endswith(("open", "readFileSync")))
    sends_environment = any(mark in code for mark in ("(os.environ)", "=os.environ)", "(process.env)"))
    return SENDS_SECRETS if sends_environment or any(_is_secret(path, call, place) for path in files) else ""


def _downloads(call: Call) -> bool:
    words = map(str.lower, [call.program, *call.args])
    return like(call.name, _FETCHERS) or call.matches("gh api") or any_like(words, "*.downloadstring*|s3://*|gs://*")


def _answers_for_human(call: Call) -> bool:
    """It posts what a reply from the phone says: a yes or a no and a question's code, alone or in a button's text."""
    texts = [*call.args, " ".join(call.args[-2:]), *call.stdin]
    return any(re.search(_ANSWER, text.lower()) for text in texts)


def _sends_secret(call: Call, place: Place) -> bool:
    files = [Path(joined(call.folder, path), place) for path in _sent_files(call) if "://" not in path]
    if any(file.is_secret or (file.is_data and like(call.name, _WEB_CLIENTS)) for file in files):
        return True
    # An echo into ssh is how a server is given its own token.
    if any(_reveals(each, place) for each in _fed(call) if (each.name, call.name) != ("echo", "ssh")):
        return True
    if not like(call.name, f"{_WEB_CLIENTS}|dig|nslookup"):
        return False
    hosts = " ".join(_hosts(call))
    names = (name for word in _sent_words(call) for name in _secret_variables(word))
    return any(name[0] not in hosts and not ("api" in name and "api" in hosts) for name in names)


def _serves_shell(call: Call) -> bool:
    return call.has("-e|--exec|--sh-exec|-c=*sh") or any_like(map(str.lower, call.args), "exec:*|system:*")


def _hosts(call: Call) -> list[str]:
    urls = [arg.partition("://")[2] for arg in call.args if like(arg, "http://*|https://*")]
    names = urls or call.operands(f"{_CREDENTIAL_OPTIONS}|-X|-d|--data")
    return [name.partition("/")[0].rpartition("@")[2].partition(":")[0].lower() for name in names]


def _stays_here(call: Call) -> bool:
    """What is deleted on a local search engine or database server is gone all the same."""
    is_store = any_like(call.args, "*:9200*|*:5984*|*:8123*|*:6333*")
    hosts = _hosts(call)
    has_url = any_like(call.args, "http*://*")
    is_local = all(like(host, _LOOPBACK) for host in hosts) if has_url else any_like(hosts, _LOOPBACK)
    return (is_local or any(like(arg, ":*/*") for arg in call.args)) and not is_store


def _sent_words(call: Call) -> list[str]:
    """Without those that prove who is calling."""
    headers = [each for each in call.values("-H|--header") if not like(each.partition(":")[0].lower(), _LOGIN_HEADERS)]
    own = set(call.values(_CREDENTIAL_OPTIONS if call.name not in ("mail", "mailx", "mutt") else "-s"))
    if call.name == "rsync":
        own = set(call.values("-e|--exclude"))
    others = "--header=*|--exclude=*|authorization:*|-h*:*"
    return headers + [arg for arg in call.args if arg not in own and not like(arg.lower(), others)]


def _sent_files(call: Call) -> list[str]:
    words = _sent_words(call)
    files = [path for mark, path in call.redirects if mark == "<"]
    if like(call.name, _WEB_CLIENTS):
        files += call.values("-T|--upload-file|--post-file|--body-file|-infile")
        return files + [word.replace("=<", "@").rpartition("@")[2] for word in words if _names_file(word)]
    operands = [word for word in words if not word.startswith("-") and ":" not in word[2:] and " " not in word]
    if call.name in ("ssh", "dig", "nslookup", "host", "ping") or call.matches("gh issue|pr"):
        return files + call.values("--body-file|-F" if call.name == "gh" else "")
    is_target = bool(operands) and operands[-1] == words[-1] and like(call.name, "scp|rsync|aws|gsutil|gcloud|rclone")
    return files + (operands[:-1] if is_target else operands)


def _names_file(word: str) -> bool:
    return like(word, "*@*|*=<*") and "://" not in word


def _fed(call: Call) -> list[Call]:
    """The calls whose output is sent. One that only fills in a header is not among them."""
    is_sent = any("(" in word or "`" in word for word in _sent_words(call))
    return [*call.piped, *call.writers, *(call.substituted if is_sent else ())]


def _is_secret(path: str, call: Call, place: Place) -> bool:
    return "://" not in path and path != "secrets" and Path(joined(call.folder, path), place).is_secret


def _reveals(call: Call, place: Place) -> bool:
    if call.name in ("echo", "printf"):
        return any(map(_secret_variables, call.args))
    files = call.operands(_CREDENTIAL_OPTIONS if like(call.name, f"ssh|{_WEB_CLIENTS}") else "")
    files += (path for mark, path in call.redirects if mark == "<")
    return bool(_REVEALS.heading_of(call)) or any(_is_secret(path, call, place) for path in files)


def _secret_variables(word: str) -> list[list[str]]:
    """The words of each one's name."""
    names = (each.partition(" ")[0].partition("&")[0].partition("/")[0] for each in word.split("$")[1:])
    return [words_of(name) for name in names if name[:1].isupper() and any_like(words_of(name), _SECRET_WORDS)]


def _request_risk(call: Call) -> str:
    if call.has("-X=delete|-xdelete|--request=delete|--method=delete|-method=delete") or "DELETE" in call.args[:2]:
        return "deletes something on a server"
    if not (call.has(_BODY_OPTIONS) or any_like(map(str.lower, call.args[:2]), "post|put")):
        return ""
    steps = [step for arg in call.args if like(arg, "http*://*") for step in arg.partition("?")[0].split("/")[3:]]
    if (any_like(_hosts(call), _PAYMENT_HOSTS) or any_like(steps, _PAYMENT_PATHS)) and not any_like(
        call.args, "*sk_test*"
    ):
        return "spends or moves money"
    return "deletes something on a server" if any_like(steps, "_delete_by_query|purge*|delete|destroy") else ""
