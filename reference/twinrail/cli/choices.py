"""Arguments that take one of a few values."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from twinrail.cli.arguments import Arguments


def action_of(args: Arguments, *actions: str) -> str:
    """The first word, which must be one of `actions`. Without words, the first of those."""
    action = args.word("the action").lower() if args.words else actions[0]
    if action not in actions:
        raise args.error(f"the first word is {', '.join(actions[:-1])} or {actions[-1]}")
    return action


def count_of(args: Arguments, option: str) -> int | None:
    number = args.number(option)
    if number is not None and (number < 1 or number % 1):
        raise args.error(f"{option} takes a whole number, 1 or more")
    return None if number is None else int(number)
