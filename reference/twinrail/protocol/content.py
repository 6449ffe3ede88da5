"""What a caller may put into an event: within limits, and with no secrets, since a log cannot forget.

Secrets are looked for at every write, so a pattern is compiled only once the text holds one of its cues. To keep the
time linear, a pattern starts only at the start of a run of its own characters, or has a bounded length.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from twinrail.protocol.errors import BadInput
from twinrail.protocol.events import MAX_DEPTH, MAX_TEXT_BYTES, too_deep

_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=%3[Dd])|(?<=%20))"
_BREAK = r"(?:\s|\\{1,4}[nr])"
_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_KEY_HEADER = r"(?:(?:Proc-Type|DEK-Info): [\w,-]{1,80}(?![\w,-])|(?:Version|Comment): [^\n\\]{0,200}(?=[\n\\]))"
# Between a key's lines: line breaks, and what quoting in mail, source code or JSON adds to them.
_KEY_GAP = r"""(?:[\s>#"',]|\\{1,4}[nr"]){0,200}"""
_BASE64 = r"(?:[A-Za-z0-9+/=]|\\/)"
_KEY_END = rf"-{{4,5}} ?END {_KEY_LABEL}"
_PEM = (
    rf"-{{4,5}} ?BEGIN {_KEY_LABEL}(?:{_KEY_GAP}{_KEY_HEADER}){{0,4}}(?:{_KEY_GAP}{_BASE64}{{16,}})+"
    rf"(?:(?:{_KEY_GAP}{_BASE64}{{1,15}}(?!{_BASE64})){{0,2}}{_KEY_GAP}{_KEY_END}|{_BREAK}{{1,2}}{_BASE64}{{1,15}}\Z)?"
)
_PUTTY = rf"Private-Lines: \d{{1,4}}(?:{_BREAK}{{1,40}}(?!Private-){_BASE64}{{4,}}(?= *(?:[\r\n\\\"]|\Z)))+"

# Kind, cues and pattern. The cues are case-sensitive, and the whole match is the secret.
_TOKENS = (
    ("aws-key", ("AKIA", "ASIA"), r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("google-key", ("AIza",), r"AIza[\w-]{35,}"),
    ("google-token", ("ya29.", "GOCSPX-", "1//0"), r"(?:ya29\.(?:c\.)?|GOCSPX-|1//0)[\w-]{24,}"),
    ("azure-secret", ("Q~",), r"[\w.~-]{3}\dQ~[\w.~-]{31,34}"),
    ("github-token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"(?:gh[pousr]|github_pat)_\w{30,}"),
    ("gitlab-token", ("glpat-", "glrt-", "gldt-", "glptt-"), r"gl(?:pat|rt|dt|ptt)-[\w-]{20,}(?:\.\w\w\.\w{9,})?"),
    ("slack-token", ("xox", "xapp-"), r"(?:xox[a-z]|xapp)-\d[A-Za-z0-9-]{9,}"),
    ("matrix-token", ("syt_", "syr_", "mct_"), r"(?:syt|syr|mct)_\w{25,}"),
    ("ntfy-token", ("tk_",), r"tk_[a-z0-9]{29}(?!\w)"),
    ("anthropic-key", ("sk-ant-",), r"sk-ant-[\w-]{20,}"),
    ("openai-key", ("sk-",), r"sk-(?:(?:proj|svcacct|admin|or-v1)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    ("stripe-key", ("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    ("npm-token", ("npm_",), r"npm_[A-Za-z0-9]{36,}"),
    ("pypi-token", ("pypi-Ag",), r"pypi-Ag[\w-]{30,}"),
    ("huggingface-token", ("hf_",), r"hf_[A-Za-z0-9]{30,}"),
    ("sendgrid-key", ("SG.",), r"SG\.[\w-]{20,24}\.[\w-]{39,}"),
    ("digitalocean-token", ("_v1_",), r"do[por]_v1_[a-f0-9]{64}"),
    ("docker-token", ("dckr_pat_",), r"dckr_pat_[\w-]{20,}"),
    ("vault-token", ("hvs.", "hvb."), r"hv[sb]\.[\w-]{24,}"),
    ("tailscale-key", ("tskey-",), r"tskey-[a-z]{3,10}-[A-Za-z0-9-]{20,}"),
    ("shopify-token", ("shpat_", "shpss_"), r"shp(?:at|ss)_[a-fA-F0-9]{32}"),
    ("private-key", ("AGE-SECRET-KEY-",), r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    ("invitation", ("twinrail1_",), r"twinrail1_\d{1,5}_[\w-]+(?:=?\s[\s>]{0,20}[\w-]{30,})*"),
    ("jwt", ("eyJ",), r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*"),
)
_TELEGRAM = r"(?<!\d)\d{6,12}:AA[\w-]{30,}"
_DISCORD = _START + r"[MNO][\w-]{22,27}\.[\w-]{6}\.[\w-]{27,}"
_DISCORD_MIN_CHARS = 58

# Kind, cues in lower case, and a pattern whose last matched group is the secret.
_IN_CONTEXT = (
    (
        "webhook",
        ("hooks.slack.com", "/api/webhooks/", "webhook.office.com", "hooks.zapier.com"),
        r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks"
        r"|webhook\.office\.com/webhookb2|hooks\.zapier\.com/hooks/catch)/([\w/@-]{16,})",
    ),
    ("azure-signature", ("sig=",), r"[?&;]sig=([A-Za-z0-9%+/=]{40,})"),
    ("url-password", ("://",), r"""://[^\s/:"'\[]{0,200}:([^\s/"'\[]{1,300})@(?=[\w\[])"""),
    (
        "authorization",
        ("authorization",),
        r"""authorization\\?["']?\]? {0,9}[:=] {0,9}\\?["']?(?:(?:bearer|basic|token|bot|apikey|negotiate) {1,9})?"""
        r"([\w.~+/=-]{8,})",
    ),
    ("authorization", ("bearer ",), r"\bbearer ([\w.~+/=-]{20,})"),
    (
        "password",
        ("mysql", "mariadb"),
        r"""\b(?:mysql|mariadb)\w{0,8} [^\n;|&]{0,200}?(?<= )(?-i:-p)["']?([^\s"'\[]{4,})""",
    ),
    (
        "password",
        ("sshpass ", "redis-cli "),
        r"""\b(?:sshpass -p ?|redis-cli [^\n;|&]{0,200}?(?<= )-a )["']?([^\s"'\[]{4,})""",
    ),
    ("password", ("curl ",), r"""\s(?:-u|--user)[ =]["']?[\w.@-]{1,100}:([^\s"'\[]{4,})"""),
)

_NAME_CUES = ("pass", "pwd", "secret", "token", "key", "credential")
_NAME_ENDINGS = (
    "password", "passwd", "passphrase", "_pass", ".pass", "-pass", "pwd", "secret", "token", "credential",
    "credentials", "key", "base", "data",
)  # fmt: skip
_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_.-]pass|pwd|secret|token|credentials?"
    r"|(?:api|access|secret|private|account|signing|encryption|master|auth|license|client)[_-]?key(?:[_-](?:base|data))?)"
)
_VALUE = r"""(?:\\"([^"\n]{4,300}?)\\"|"([^"\n]{4,300})"|'([^'\n]{4,300})'|([^\s"'`\\&,;]{4,}))"""
_ASSIGNMENT = rf"""(?:{_NAME}\\?["']?[ \t]{{0,40}}(?::=|=>|=|:)[ \t]{{0,40}}|--(?:password|token|api-key) ){_VALUE}"""
_PLACEHOLDERS = ("redacted", "example", "your_", "your-", "placeholder", "xxxx", "****", "...", "\u2026")
_NOT_VALUES = ("none", "null", "true", "false", "undefined", "required", "string", "password", "secret", "token")


class Content:
    """The texts of one event, which share one limit."""

    def __init__(self) -> None:
        self.secrets: list[str] = []
        """The kinds that were replaced."""
        self._size_bytes = 0

    def text(self, value: str, what: str, *, required: bool = True) -> str:
        if not isinstance(value, str):
            raise BadInput(f"{what} must be text, not {type(value).__name__}")
        if required and (not value or value.isspace()):
            raise BadInput(f"{what} is empty; say something")
        return self._redacted(self._counted(value))

    def named(self, name: str, value: str) -> str:
        """A text that stands beside a name, which may show that it is a secret."""
        return str(self._walk(self._counted(value), name))

    def details(self, value: object) -> object:
        if too_deep(value, MAX_DEPTH):
            raise BadInput(f"the details nest more than {MAX_DEPTH} deep; flatten them")
        if value is None or isinstance(value, str):
            return self.text(value, "the details", required=False) if value else None
        try:
            text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        except (TypeError, ValueError) as error:
            raise BadInput(f"the details are not JSON values ({error})") from None
        return self._walk(json.loads(self._counted(text)), "")

    def _counted(self, text: str) -> str:
        if not text.isascii():
            # Bytes that were not UTF-8 become the replacement character, which shows that something was there.
            text = text[: MAX_TEXT_BYTES + 1].encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        data = text[: MAX_TEXT_BYTES + 1].encode()
        self._size_bytes += len(data)
        if self._size_bytes > MAX_TEXT_BYTES:
            raise BadInput("an event holds at most 256 KiB of text; send a path or a link instead")
        return text

    def _redacted(self, text: str) -> str:
        text, kinds = redact(text)
        self.secrets += kinds
        return text

    def _walk(self, value: object, key: str) -> object:
        if isinstance(value, dict):
            return {self._redacted(name): self._walk(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item, key) for item in value]
        if not isinstance(value, str):
            return value
        # A password shows as one only beside its key.
        label, value = f'"{key}": "', self._redacted(value)
        keyed, kinds = redact(f'{label}{value}"') if key else ("", [])
        if kinds and keyed.startswith(label):
            self.secrets += kinds
            return keyed[len(label) :].removesuffix('"')
        return value


def wording(*parts: object) -> str:
    """Texts and details as plain lines, for the tripwire. A blank line keeps the parts apart."""
    return "\n\n".join("\n".join(_lines(part, "")) for part in parts)


def _lines(value: object, label: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, (dict, list)):
                yield str(key)
            yield from _lines(item, f"{key}: ")
    elif isinstance(value, list):
        if all(isinstance(item, str) for item in value):
            yield label + " ".join(value)
        else:
            for item in value:
                yield from _lines(item, label)
    elif value is not None:
        yield f"{label}{value}"


def redact(text: str) -> tuple[str, list[str]]:
    """`text` with each secret replaced by `[redacted KIND]`, and the kinds that were found, each once."""
    kinds: list[str] = []
    if "PRIVATE KEY" in text:
        text = _replace(text, "private-key", _PEM, kinds)
    if "Private-Lines: " in text:
        text = _replace(text, "private-key", _PUTTY, kinds)
    text = _redact_tokens(text, kinds)
    if ":" in text or "=" in text or "/" in text or " -" in text or "--" in text or "earer " in text:
        text = _redact_in_context(text, kinds)
    return text, kinds


def _redact_tokens(text: str, kinds: list[str]) -> str:
    # No token is shorter than this, and ordinary words are.
    long_words = " ".join([word for word in text.split() if len(word) >= 15])
    if not long_words:
        return text
    for kind, cues, pattern in _TOKENS:
        for cue in cues:
            if cue in long_words:
                text = _replace(text, kind, _START + pattern, kinds)
                break
    if ":AA" in long_words:
        text = _replace(text, "telegram-token", _TELEGRAM, kinds)
    if len(long_words) >= _DISCORD_MIN_CHARS and any(len(part) == 6 for part in long_words.split(".")[1:-1]):
        text = _replace(text, "discord-token", _DISCORD, kinds)
    return text


def _redact_in_context(text: str, kinds: list[str]) -> str:
    lower = text.lower()
    for kind, cues, pattern in _IN_CONTEXT:
        for cue in cues:
            if cue in lower and (kind != "url-password" or "@" in text):
                text = _replace(text, kind, "(?i)" + pattern, kinds)
                break
    if _may_assign(lower):
        text = _replace(text, "credential", "(?i)" + _ASSIGNMENT, kinds)
    return text


def _may_assign(lower: str) -> bool:
    """Whether a secret's name stands just before a `:` or `=`, or is an option."""
    if not any(cue in lower for cue in _NAME_CUES):
        return False
    if "--password " in lower or "--token " in lower or "--api-key " in lower:
        return True
    names = (before.rstrip(" \t\"'\\")[-11:] for before in lower.replace("=", ":").split(":")[:-1])
    return any(name.endswith(_NAME_ENDINGS) for name in names)


def _replace(text: str, kind: str, pattern: str, kinds: list[str]) -> str:
    def hide(match: re.Match[str]) -> str:
        group = match.lastindex or 0
        secret = match[group]
        start, end = match.span(group)
        if group:
            if match.string[start - 1] not in "\"'" and kind in ("credential", "authorization"):
                secret = secret.rstrip(".)]}")
                end = start + len(secret)
            if not _looks_real(kind, secret, match.string[match.start() : start]):
                return match[0]
        if kind not in kinds:
            kinds.append(kind)
        return f"{match.string[match.start() : start]}[redacted {kind}]{match.string[end : match.end()]}"

    return re.sub(pattern, hide, text, flags=re.ASCII)


def _looks_real(kind: str, value: str, before: str) -> bool:
    """False for a placeholder, a reference to a secret kept elsewhere, code and prose."""
    lower = value.lower()
    if len(value) < 4 and kind != "url-password" or any(mark in lower for mark in _PLACEHOLDERS) or _is_variable(value):
        return False
    if kind == "credential":
        return lower not in _NOT_VALUES and _is_assigned_secret(value, before)
    if kind == "authorization":
        return not _is_wording(value) or ("basic" in before.lower() and not value.islower())
    return value.strip("*") != "" and not (kind == "password" and value.isdigit())


def _is_variable(value: str) -> bool:
    if value[0] == "$":
        return value[1:2] in ("{", "(") or (value[1:].isidentifier() and (value.isupper() or _is_wording(value[1:])))
    return value[0] + value[-1] in ("<>", "{}", "%%") or value.startswith(("{{", "%(", "<"))


def _is_wording(value: str) -> bool:
    """Words, names in code and dotted paths, as opposed to random characters."""
    letters = value.replace("_", "").replace("-", "").replace(".", "").replace(" ", "").replace("/", "")
    capitals = sum(map(str.isupper, letters))
    return letters.isalpha() and (capitals * 4 <= len(letters) or (capitals == len(letters) or "_" in value))


def _is_assigned_secret(value: str, before: str) -> bool:
    is_quoted = before[-1] in "\"'"
    is_password = "pass" in before.lower() or "pwd" in before.lower()
    is_path = value.startswith(("/", "~/", "./", "../")) and (value.islower() or before.startswith("PWD"))
    opener = min((value.index(mark) for mark in "([" if mark in value), default=0)
    is_code = not is_quoted and (value[0] == "=" or (opener > 0 and _is_wording(value[:opener])))
    if is_path or is_code or "://" in value or value[1:3] == ":\\":
        return False
    if not is_password:
        return len(value) >= 8 and " " not in value and not value.isdigit() and not _is_wording(value)
    if is_quoted or not _is_wording(value):
        return True
    # A plain word is a password in `password=swordfish`, but prose in `password: see the vault`.
    return before[-1] == "=" and value.replace("-", "").isalpha()
