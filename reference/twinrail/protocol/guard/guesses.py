"""What a program that no table knows seems to do, by its name and its words."""

from __future__ import annotations

from collections.abc import Iterator

from twinrail.protocol.guard.call import Call, any_like, like, words_of
from twinrail.protocol.guard.rules import KNOWN_PROGRAMS, READERS
from twinrail.protocol.guard.wrappers import Inner, is_wrapper

_DESTROYS = "destroy|nuke|wipe|purge|terminate|drop|delete|teardown|decommission|erase|obliterate"
_DESTROYS_IF_FORCED = "reset|truncate|flush"
_DESTROYS_IN_PRODUCTION = f"{_DESTROYS_IF_FORCED}|rm|remove|clear|prune|restore|uninstall"
_FORCES = "-y|--yes*|--force|--no-confirm|--noinput"
_DEPLOYS = "deploy|publish|unpublish"
_DEPLOYS_IN_PRODUCTION = "release|ship|push|upload|apply|promote|rollback|rollout|switch"
_PRODUCTION = "prod|production|mainnet"
_LOOKS = "list|ls|get|show|describe|logs|status|check|plan|diff|--check|--plan"
_HARMLESS_NAMES = "test|tests|check|local|cache|tmp|unused|duplicates|verify|validate"
_SCRIPTS = "*.sh|*.py|*.js|*.mjs|*.ts|*.rb|*.ps1|*.bat"
_OFTEN_WRAPPED = "rm|git|terraform|kubectl|helm|aws|gcloud|az|docker|npm|psql|mysql|dd|sudo|sh|bash"


def guessed_risk(call: Call) -> str:
    if _is_known(call) or any_like(call.args, _LOOKS):
        return ""
    name = words_of(call.name) if like(call.name, _SCRIPTS) or "/" in call.program else []
    subcommand = [arg.lower() for arg in call.args[:3] if not call.args[0].startswith("-")]
    if any_like(name, _HARMLESS_NAMES) or any_like(subcommand, "cache|*-cache"):
        return ""
    aims = [*name, *(arg.lower().rpartition("=")[2] for arg in call.args)]
    is_live = any_like(aims, _PRODUCTION)
    verbs = [*(name if is_live else name[:1]), *subcommand]
    weaker = _DESTROYS_IN_PRODUCTION if is_live else _DESTROYS_IF_FORCED if call.has(_FORCES) else _DESTROYS
    is_cmdlet = like(call.name, "remove-*") and not name
    if is_cmdlet or any_like(verbs, f"{_DESTROYS}|{weaker}"):
        return "looks as if it destroys something"
    if any_like(verbs, _DEPLOYS) or call.name == "release.sh" or (is_live and any_like(verbs, _DEPLOYS_IN_PRODUCTION)):
        return "looks as if it deploys or publishes"
    return ""


def guessed_commands(call: Call) -> Iterator[Inner]:
    """It is taken for a wrapper if a well-known program is among its arguments, as in `retry -t 3 git push -f`."""
    for at, arg in enumerate(call.args[:12]):
        # Without an option, `rm` is more likely a subcommand of its own.
        if like(arg, _OFTEN_WRAPPED) and (arg != "rm" or any_like(call.args[at + 1 : at + 2], "-rf|-fr|-Rf")):
            if not (_is_known(call) or is_wrapper(call)):
                yield Inner(call.args[at:])
            return


def _is_known(call: Call) -> bool:
    return like(call.name, READERS) or like(call.name, KNOWN_PROGRAMS)
