"""How a figure is declared. Tables, CSV, pages, diffs, audits and budgets all read the declaration."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, fields
from enum import Enum, auto
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias


class Unit(Enum):
    COUNT = auto()
    BYTES = auto()
    SHARE = auto()
    MILLISECONDS = auto()
    PLAIN = auto()
    """A number or a word that is shown as it is."""
    STRUCTURE = auto()
    """Several values, which the analysis's own section shows."""


class Group:
    """The rows that are being added up, in execution order, and the sums of the figures declared so far."""

    __slots__ = ("rows", "sums")

    def __init__(self, rows: Sequence[Any]) -> None:
        self.rows = rows
        self.sums: dict[str, Any] = {}

    def all(self, name: str) -> Iterator[Any]:
        return map(attrgetter(name), self.rows)

    def known(self, name: str) -> list[Any]:
        return [value for value in self.all(name) if value is not None]


Adder: TypeAlias = Callable[[Group, str], object]
"""Gives the named figure of the group."""


def summed(group: Group, name: str) -> Any:
    return sum(filter(None, map(attrgetter(name), group.rows)))


def most(group: Group, name: str) -> object:
    return max(group.known(name), default=None)


def first(group: Group, name: str) -> object:
    return next(iter(group.known(name)), None)


class Analysis(NamedTuple):
    """A further analysis. Its name is that of its keyword, of its flag, and of its files."""

    name: str
    help: str | None
    """Of its flag. None if another option turns it on."""


class Figure(NamedTuple):
    name: str
    label: str
    heading: str
    """The label, or a shorter one for a narrow column."""
    unit: Unit
    adds: Adder | None
    can_be_bound: bool
    """Whether it is a lower bound where some node is not counted."""
    headline: bool
    """Whether it sums up a model, and so is a column of an audit and stands at the top of a page."""
    budget: bool
    """Whether less is better, so that budgets, baselines and diffs watch it."""
    analysis: str | None


def figure(
    label: str,
    unit: Unit,
    adds: Adder | None = None,
    *,
    heading: str | None = None,
    can_be_bound: bool = False,
    headline: bool = False,
    budget: bool = False,
    of: Analysis | None = None,
    **options: Any,
) -> Any:
    """A dataclass field. One that is `of` an analysis is None, and not in the JSON, unless that was asked for."""
    declared = Figure("", label, heading or label, unit, adds, can_be_bound, headline, budget, of.name if of else None)
    if of:
        return field(default=None, metadata={"figure": declared, "analysis": of.name})
    return field(metadata={"figure": declared}, **options)


def only_with(analysis: Analysis, holding: type | None = None, prefix: str = "") -> Any:
    """A field of an analysis that is no figure.

    It may be `holding` a dataclass of figures of the whole model, which budgets and CSV name with the `prefix`.
    """
    return field(default=None, metadata={"analysis": analysis.name, "holding": holding, "prefix": prefix})


@cache
def figures_of(kind: type) -> dict[str, Figure]:
    declared = [item for item in fields(kind) if "figure" in item.metadata]
    return {item.name: item.metadata["figure"]._replace(name=item.name) for item in declared}
