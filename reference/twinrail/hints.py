"""Makes the public library's annotations real, for `typing.get_type_hints`, `inspect.signature` and `help`.

As written they are texts. These name what start-up cannot afford to import, and hold `X | None`, which Python 3.9
cannot evaluate. Only `public.py` calls this, so no command pays for it.
"""

from __future__ import annotations

import ast
import inspect
import sys
import typing
from collections import abc
from functools import cache
from types import CodeType, FunctionType
from typing import Any

from twinrail.protocol import vocabulary
from twinrail.protocol.record import Record


def resolve(public: abc.Mapping[str, Any]) -> None:
    """An annotation may name what its module has, what is in `public` or the vocabulary, and the usual types."""
    known = {"Self": typing.TypeVar("Self"), **vars(typing), **vars(abc), **vars(vocabulary), **public}
    # Bases come first, since a subclass shows their fields too.
    listed = sorted((public[name] for name in public["__all__"]), key=lambda each: len(getattr(each, "__mro__", ())))
    for each in (Record, *listed):
        names = {**known, **vars(sys.modules[each.__module__])}
        members = [each, *vars(each).values()] if isinstance(each, type) else [each]
        for member in map(_function_of, members):
            if isinstance(member, (type, FunctionType)):
                member.__annotations__ = {key: _value(hint, names) for key, hint in _own_hints(member).items()}
        if each is not Record and isinstance(each, type) and issubclass(each, Record):
            _show_fields(each)


def _function_of(member: object) -> object:
    return member.fget if isinstance(member, property) else getattr(member, "__func__", member)


def _own_hints(member: type | FunctionType) -> abc.Mapping[str, object]:
    """On Python 3.9, a class that has none would give those of its base."""
    return vars(member).get("__annotations__", {}) if isinstance(member, type) else member.__annotations__


def _value(hint: object, names: dict[str, Any]) -> object:
    """What cannot be evaluated stays a text: `get_type_hints` then says why, and the import does not fail for it."""
    try:
        return eval(_compiled(hint), {**_HELPERS, "_names": names}, names) if isinstance(hint, str) else hint
    except (NameError, TypeError):
        return hint


class _OlderSyntax(ast.NodeTransformer):
    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        """`X | Y` becomes `Union[X, Y]`."""
        both = ast.Tuple([self.visit(node.left), self.visit(node.right)], ast.Load())
        return ast.Subscript(ast.Name("Union", ast.Load()), both, ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.expr:
        """An alias may be a text too."""
        return ast.Call(ast.Name("_value", ast.Load()), [node, ast.Name("_names", ast.Load())], [])


_HELPERS = {"_value": _value}


@cache
def _compiled(hint: str) -> CodeType:
    return compile(
        ast.fix_missing_locations(_OlderSyntax().visit(ast.parse(hint, mode="eval"))), "<annotation>", "eval"
    )


def _show_fields(record: type[Record]) -> None:
    """It gets a copy of the `__init__` that all share, which is as quick, with its fields as the signature."""
    hints = {name: hint for base in reversed(record.__mro__) for name, hint in _own_hints(base).items()}
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    fields = [
        inspect.Parameter(name, kind, default=getattr(record, name, empty), annotation=hints[name])
        for name in record._fields
    ]
    init = FunctionType(Record.__init__.__code__, Record.__init__.__globals__)
    init.__qualname__, init.__annotations__ = f"{record.__name__}.__init__", {**hints, "return": None}
    vars(init)["__signature__"] = inspect.Signature([inspect.Parameter("self", kind), *fields], return_annotation=None)
    record.__init__ = init  # type: ignore[method-assign]
