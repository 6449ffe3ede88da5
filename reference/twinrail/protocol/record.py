"""Typed value classes that cost nothing to import.

`dataclasses` and `typing` together would use up most of a command's start-up budget.
"""

from __future__ import annotations

__all__ = ["Generic", "Record", "cached_property", "dataclass_transform", "plain"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cached_property
    from typing import Any, ClassVar, Generic, TypeVar

    from typing_extensions import Self, dataclass_transform

    T = TypeVar("T")
else:

    class Generic:
        def __class_getitem__(cls, _):
            return cls

    class cached_property:
        """As in `functools`, but with no lock: before Python 3.12 that one's can deadlock with the state lock.

        Two threads may both compute the value. They then get the same one.
        """

        def __init__(self, compute):
            self._compute, self._name = compute, compute.__name__

        def __get__(self, instance, owner=None):
            return self if instance is None else vars(instance).setdefault(self._name, self._compute(instance))

    def dataclass_transform(**_):
        return lambda cls: cls


@dataclass_transform(frozen_default=True)
class Record:
    """Annotated class attributes become fields, as in a frozen dataclass. Defaults are shared: keep them immutable."""

    if TYPE_CHECKING:
        _fields: ClassVar[tuple[str, ...]]
        _required: ClassVar[frozenset[str]]
        _least: ClassVar[int]
        _omit_empty: ClassVar[tuple[str, ...]]
        _frozen: ClassVar[bool]
    else:
        _fields, _required, _omit_empty, _frozen = (), frozenset(), (), True

    def __init_subclass__(cls, omit_empty: bool | tuple[str, ...] = (), frozen: bool = True) -> None:
        """`omit_empty` names the fields that `to_json` leaves out while they are empty. True stands for all.

        A record that is not `frozen` can be changed, and so cannot be hashed. A subclass inherits all of this.
        """
        cls._fields = tuple(dict.fromkeys((*cls._fields, *getattr(cls, "__annotations__", ()))))
        cls._required = frozenset(cls._fields).difference(*map(vars, cls.__mro__))
        cls._least = max((place for place, name in enumerate(cls._fields, 1) if name in cls._required), default=0)
        cls._omit_empty = cls._fields if omit_empty is True else omit_empty or cls._omit_empty
        if not frozen:
            cls._frozen, cls.__hash__ = False, vars(cls).get("__hash__")  # type: ignore[method-assign, assignment]

    def __init__(self, *values: object, **named: object) -> None:
        kind, given = type(self), self.__dict__
        given.update(zip(kind._fields, values))
        if not named and kind._least <= len(values) == len(given):
            return
        given.update(named)
        if (
            len(given) != len(values) + len(named)
            or not kind._required <= given.keys()
            or (named and named.keys() - kind._fields)
        ):
            raise TypeError(f"{kind.__name__} takes the fields {', '.join(kind._fields)}")

    def _items(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def replace(self, **changes: object) -> Self:
        """A copy with some fields changed."""
        return type(self)(**{**self._items(), **changes})

    def to_json(self) -> dict[str, Any]:
        """The fields as JSON values. A trailing underscore, as in `from_`, is dropped from the key.

        `details` are the user's own JSON, in which 0, false and [] say something.
        """
        return {
            name.rstrip("_"): plain(value)
            for name, value in self._items().items()
            if value or name not in self._omit_empty or (name == "details" and value is not None)
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and self._items() == other._items()

    def __hash__(self) -> int:
        """Lists and JSON details are left out: they cannot be hashed, and nothing keeps them from changing."""
        return hash(tuple(value for value in self._items().values() if type(value).__hash__ is not None))

    if not TYPE_CHECKING:  # A checker that saw these would allow any misspelled field.

        def __setattr__(self, name: str, value: object) -> None:
            self._refuse_change(name)
            super().__setattr__(name, value)

        def __delattr__(self, name: str) -> None:
            self._refuse_change(name)
            super().__delattr__(name)

    def _refuse_change(self, name: str) -> None:
        if self._frozen and name in self._fields:
            raise AttributeError(f"this {type(self).__name__} is frozen; `replace({name}=...)` gives a changed copy")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._items().items())})"


def plain(value: object) -> Any:
    """`value` with every record inside it turned into JSON values."""
    if isinstance(value, Record):
        return value.to_json()
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return value
