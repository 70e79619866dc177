"""The inputs of an operator: their names, as in its schema, and what each is for."""

from enum import IntEnum, auto
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple


class Role(IntEnum):
    DATA = auto()
    WEIGHT = auto()
    """A factor of multiply-accumulates."""
    BIAS = auto()
    AFFINE = auto()
    """A norm's scale or shift, or PRelu's slope."""
    TABLE = auto()
    STATISTIC = auto()
    QUANTISER = auto()
    """A scale or zero point."""
    CONTROL = auto()
    """Its values decide the shape of the output. They are no traffic."""
    OTHER = auto()
    """An index, a mask, a cache or a setting: read, but never learned."""
    SHAPE = auto()
    """Its shape is looked at, and never its contents."""
    TYPE = auto()
    """Its element type is looked at, and nothing else."""


class Input(NamedTuple):
    name: str
    role: Role
    optional: bool = False
    repeated: bool = False
    inspected: bool = False
    """Whether a shape or cost rule reads its values."""
    scale: str | None = None
    zero_point: str | None = None
    """For a weight of integer codes, the inputs that turn them into numbers."""


data = partial(Input, role=Role.DATA)
weight = partial(Input, role=Role.WEIGHT)
bias = partial(Input, role=Role.BIAS)
affine = partial(Input, role=Role.AFFINE)
table = partial(Input, role=Role.TABLE)
statistic = partial(Input, role=Role.STATISTIC)
quantiser = partial(Input, role=Role.QUANTISER)
control = partial(Input, role=Role.CONTROL, inspected=True)
other = partial(Input, role=Role.OTHER)
shape_only = partial(Input, role=Role.SHAPE)
type_only = partial(Input, role=Role.TYPE)


def optional(declared: Input) -> Input:
    return declared._replace(optional=True)


def inspected(declared: Input) -> Input:
    return declared._replace(inspected=True)


def repeated(declared: Input) -> Input:
    """The last inputs of a signature may repeat, as a group."""
    return declared._replace(repeated=True)


class Signature:
    def __init__(self, *inputs: Input) -> None:
        self.inputs = inputs
        self.places = {declared.name: place for place, declared in enumerate(inputs)}
        self.repeating = [declared for declared in inputs if declared.repeated]
        self.looks_only = any(declared.role in (Role.SHAPE, Role.TYPE) for declared in inputs)
        self._fewest = max([place + 1 for place, declared in enumerate(inputs) if not declared.optional], default=0)
        self._spread: dict[int, tuple[Input, ...]] = {}
        self._roles: dict[int, tuple[Role, ...]] = {}
        self._places_in: dict[tuple[int, tuple[Role, ...]], list[int]] = {}

    def spread(self, count: int) -> tuple[Input, ...]:
        """The declaration of each of so many inputs. Any beyond the last count as data."""
        if count not in self._spread:
            further = cycle(self.repeating or [optional(data(""))])
            self._spread[count] = (*self.inputs[:count], *islice(further, max(0, count - len(self.inputs))))
        return self._spread[count]

    def roles(self, count: int) -> tuple[Role, ...]:
        if count not in self._roles:
            self._roles[count] = tuple(declared.role for declared in self.spread(count))
        return self._roles[count]

    def places_in(self, roles: tuple[Role, ...], count: int) -> list[int]:
        """Those of the inputs in these roles, among so many."""
        places = self._places_in.get((count, roles))
        if places is None:
            places = self._places_in[count, roles] = [
                place for place, role in enumerate(self.roles(count)) if role in roles
            ]
        return places

    def fault(self, names: tuple[str, ...]) -> str | None:
        """What is wrong with a node that has these inputs, if anything. An empty name is an input left out."""
        if self._fewest <= len(names) <= len(self.inputs) and all(names):
            return None
        if not self.repeating and any(names[len(self.inputs) :]):
            return f"it has {len(names)} inputs, but its operator takes at most {len(self.inputs)}"
        for place, declared in enumerate(self.spread(max(len(names), len(self.inputs)))):
            if not declared.optional and not (place < len(names) and names[place]):
                return f"it lacks the input {declared.name}"
        return None


ANY_INPUTS = Signature(repeated(optional(data("inputs"))))
"""For an operator of which nothing is known."""
