"""A receptive field, as a report holds it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from onnxscan.errors import UsageError
from onnxscan.report.costs import is_idle
from onnxscan.report.figure import Analysis, Group, Unit, figure, first, only_with
from onnxscan.support.part import Part, part

ANALYSIS = Analysis("receptive_field", "Add the span of the input that each layer sees.")


class Phases(NamedTuple):
    """Along one axis: the first and last input position for each phase, which move on by `advance` each period."""

    intervals: tuple[tuple[int, int] | None, ...]
    advance: int
    length: int
    input_length: int
    axis: int
    input_axis: int
    """Its place in the feature map, and in the input."""


@dataclass(frozen=True, kw_only=True, slots=True)
class ReceptiveField:
    """Each tuple has an entry for each spatial axis of the input."""

    input: str
    size: tuple[int, ...]
    """The widest span of input positions that one element depends on through windows, as if there were no border."""
    stride: tuple[int | float, ...]
    padding: tuple[int, ...]
    """How far before the input the field of the first position starts."""
    global_: bool
    """Whether some path also mixes all positions. The JSON calls it `global`."""
    covers_input: bool
    _phases: tuple[Phases, ...] = field(default=(), repr=False, compare=False)

    def box(self, position: Sequence[int], clip: bool = True) -> tuple[tuple[int, int], ...]:
        """The part of the input that a position of the feature map depends on, as a start and a stop for each axis.

        The position has an index for each spatial axis, in the input's order. `clip` keeps the box inside the input.
        """
        if not self._phases:
            raise UsageError("this field is not of a feature map with all the input's spatial axes, so it has no boxes")
        lengths = tuple(axis.length for axis in self._phases)
        if len(position) != len(lengths) or not all(0 <= i < n for i, n in zip(position, lengths, strict=True)):
            raise UsageError(f"{tuple(position)} is no position in a feature map of {lengths}")
        box = []
        for index, axis in zip(position, self._phases, strict=True):
            periods, phase = divmod(index, len(axis.intervals))
            low, high = axis.intervals[phase] or (0, -1)
            start, stop = (end + periods * axis.advance for end in (low, high + 1))
            box.append(
                (min(max(start, 0), axis.input_length), max(min(stop, axis.input_length), 0)) if clip else (start, stop)
            )
        return tuple(box)


def _of_last_working(group: Group, name: str) -> object:
    working = [row for row in group.rows if not is_idle(row)] or group.rows
    return getattr(working[-1], name) if working else None


@part
class FieldOnRows(Part):
    receptive_field: ReceptiveField | None = figure("Sees of input", Unit.STRUCTURE, _of_last_working, of=ANALYSIS)
    """Of the output."""
    remaining_field: tuple[int, ...] | None = figure("Seen by output", Unit.STRUCTURE, first, of=ANALYSIS)
    """The span of the input that one position of the model's last feature map depends on."""


@part
class FieldOnModels(Part):
    receptive_field: ReceptiveField | None = only_with(ANALYSIS)


@part
class FieldOnReports(FieldOnModels):
    receptive_fields: tuple[ReceptiveField, ...] | None = only_with(ANALYSIS)
    """One for each spatial input. `receptive_field` is the first."""
