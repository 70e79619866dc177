"""Frozen dataclasses that are quick to define and to make. A report has one for each node."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, TypeVar, dataclass_transform

Kind = TypeVar("Kind", bound=type)


@dataclass_transform(kw_only_default=True, frozen_default=True)
def part(kind: Kind) -> Kind:
    """A dataclass that takes its methods from Part. Generated ones take a while to compile, and set every field."""
    kind.__doc__ = kind.__doc__ or kind.__name__  # Else the dataclass would work one out.
    dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)(kind)
    return kind


@part
class Part:
    """The base of such a dataclass. A row, the totals and a report each inherit their fields from several."""

    def __init__(self, **values: Any) -> None:
        """A field that is left out has its default, which the class holds."""
        self.__dict__.update(values.items())  # Given as pairs, the names are stored once for all instances.

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """The same as calling the class, in half the time."""
        made = object.__new__(cls)
        made.__dict__.update(values.items())
        return made

    def _values(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Part) and type(other) is type(self) and other._values() == self._values()

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self._values().items())})"
