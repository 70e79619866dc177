"""Exact formulas of a model's costs in its dimensions.

A cost is a polynomial wherever no stride rounds. It is fitted in exact arithmetic to scans on a grid, and kept only
if it then gives the figures of scans at other sizes: small, large and mixed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from math import lcm, prod
from typing import NamedTuple, TypeAlias

from onnxscan.report.sizes import ValidSizes
from onnxscan.sizing.polynomial import Point, Polynomial, through, value_at
from onnxscan.sizing.valid import last_that_holds

Figures: TypeAlias = Callable[[Point], Mapping[str, int] | None]
"""The costs at a size of each variable. None if the model does not take them, or is not fully counted there."""

_HIGHEST_DEGREE = 4
_MOST_POINTS = 250
_FARTHEST = (1 << 16, 1 << 24)
_ENDLESS = 1 << 62
_COARSE_STEPS = (64, 448, 960)
"""Multiples of the usual total strides: powers of 2, patches of 14, and frames of 160 or 320."""


class Variable(NamedTuple):
    known: int
    """A size that the model takes."""
    valid: ValidSizes


class Line(NamedTuple):
    """Evenly spaced sizes of one variable, along which the costs are polynomials."""

    start: int
    step: int
    degree: int
    valid: ValidSizes

    def at(self, index: int) -> int:
        return self.start + index * self.step

    @property
    def lowest(self) -> int:
        return -((self.start - self.valid.minimum) // self.step)

    def up_to(self, index: int) -> int:
        """Limit an index to the highest that is valid."""
        return index if self.valid.maximum is None else min(index, (self.valid.maximum - self.start) // self.step)


class Formulas(NamedTuple):
    polynomials: dict[str, Polynomial]
    """The polynomial of each figure that has one."""
    domain: list[ValidSizes]
    """For each variable, the sizes for which they hold."""

    def holds(self, figures: Figures, point: Point) -> bool:
        return _holds(self.polynomials, figures, point)


def find_formulas(figures: Figures, variables: Sequence[Variable], names: Sequence[str]) -> Formulas | None:
    """Find formulas for the named figures or, failing that, for the first two or only the first."""
    for wanted in dict.fromkeys([tuple(names), tuple(names[:2]), tuple(names[:1])]):
        if found := _find(figures, variables, wanted):
            return found
    return None


def _find(figures: Figures, variables: Sequence[Variable], names: Sequence[str]) -> Formulas | None:
    def along(axis: int) -> Figures:
        return lambda point: figures(_with(tuple(each.known for each in variables), axis, point[0]))

    lines = []
    for axis, variable in enumerate(variables):
        if (line := _line(along(axis), variable, names)) is None:
            return None
        lines.append(line)
    if prod(line.degree + 1 for line in lines) > _MOST_POINTS:
        return None
    grid = list(product(*([line.at(index) for index in range(line.degree + 1)] for line in lines)))
    polynomials = _fitted(figures, grid, names)
    if polynomials is None:
        return None
    start = tuple(line.start for line in lines)
    lowest = []
    for axis, line in enumerate(lines):

        def holds(index: int, axis: int = axis, line: Line = line) -> bool:
            return _holds(polynomials, figures, _with(start, axis, line.at(index)))

        lowest.append(line.lowest if holds(line.lowest) else last_that_holds(holds, 0, line.lowest))
    if not all(_holds(polynomials, figures, point) for point in _checks(lines, lowest)):
        return None
    domain = [
        ValidSizes(minimum=line.at(low), maximum=None if high is None else line.at(high), step=line.step)
        for line, low, high in zip(lines, lowest, _highest(polynomials, figures, lines), strict=True)
    ]
    return Formulas(polynomials, domain)


def _highest(polynomials: Mapping[str, Polynomial], figures: Figures, lines: Sequence[Line]) -> list[int | None]:
    """Find the last index of each line at which the formulas hold.

    It is before the last valid one where a long input is cut, or a window fills.
    """
    start = tuple(line.start for line in lines)
    highest, cut = [], []
    for axis, line in enumerate(lines):

        def stands(index: int, axis: int = axis, line: Line = line) -> bool:
            point = _with(start, axis, line.at(index))
            return figures(point) is None or _holds(polynomials, figures, point)

        far = (line.up_to(size // line.step) for size in _FARTHEST)
        if (wrong := next((index for index in far if not stands(index)), None)) is not None:
            cut.append(axis)
            highest.append(last_that_holds(stands, 0, wrong))
        else:
            highest.append(line.up_to(_ENDLESS))
    # One limit may bound the sum of several sizes, which must then share it.
    shared = [index // len(cut) if axis in cut else index for axis, index in enumerate(highest)]
    return [None if index == _ENDLESS else index for index in shared]


def _checks(lines: Sequence[Line], lowest: Sequence[int]) -> Iterator[Point]:
    """Yield sizes off the grid: all just past it, all at their lowest, all large, and one low among large ones."""
    yield tuple(line.at(line.up_to(line.degree + 1 + axis)) for axis, line in enumerate(lines))
    yield tuple(line.at(low) for line, low in zip(lines, lowest, strict=True))
    large = tuple(line.at(_far(line, len(lines), axis)) for axis, line in enumerate(lines))
    yield large
    if len(lines) > 1:
        for axis, line in enumerate(lines):
            yield _with(large, axis, line.at(lowest[axis]))


def _far(line: Line, variables: int = 1, axis: int = 0) -> int:
    """Pick an odd index far along the line. Where maximums bound a sum of sizes, they must share the room."""
    index = 2 * (2500 // line.step) + 11 + 2 * axis
    return line.up_to(index) if line.valid.maximum is None else min(index, line.up_to(_ENDLESS) // variables)


def _line(figures: Figures, variable: Variable, names: Sequence[str]) -> Line | None:
    """Find the finest spacing on which the figures are polynomials of this variable. Multiples of it are preferred."""
    valid = variable.valid
    for step in dict.fromkeys([valid.step, *(lcm(valid.step, coarse) for coarse in _COARSE_STEPS)]):
        multiple = -(-variable.known // step) * step
        start = multiple if multiple in valid else variable.known
        line = Line(start, step, 0, valid)
        if line.up_to(_HIGHEST_DEGREE + 1) <= _HIGHEST_DEGREE:  # There is too little room below the maximum.
            line = line._replace(start=line.at(max(line.lowest, line.up_to(_HIGHEST_DEGREE) - _HIGHEST_DEGREE - 1)))
        for degree in range(_HIGHEST_DEGREE + 1):
            polynomials = _fitted(figures, [(line.at(index),) for index in range(degree + 1)], names)
            if polynomials is None or line.up_to(degree + 1) <= degree:
                break
            if all(_holds(polynomials, figures, (line.at(index),)) for index in (degree + 1, _far(line))):
                return _refined(line._replace(degree=degree), polynomials, figures)
    return None


def _refined(line: Line, polynomials: dict[str, Polynomial], figures: Figures) -> Line:
    for factor in (2, 3, 5, 7):
        while line.step % (factor * line.valid.step) == 0:
            finer = line._replace(step=line.step // factor)
            between = [index for index in (*range(1, factor), 2 * factor + 1) if index == finer.up_to(index)]
            if not all(_holds(polynomials, figures, (finer.at(index),)) for index in between):
                break
            line = finer
    return line


def _fitted(figures: Figures, grid: Sequence[Point], names: Sequence[str]) -> dict[str, Polynomial] | None:
    scans = {point: found for point in grid if (found := figures(point))}
    if len(scans) < len(grid):
        return None
    return {name: through({point: found[name] for point, found in scans.items()}) for name in names}


def _holds(polynomials: Mapping[str, Polynomial], figures: Figures, point: Point) -> bool:
    found = figures(point)
    return found is not None and all(value_at(each, point) == found[name] for name, each in polynomials.items())


def _with(point: Point, axis: int, size: int) -> Point:
    return (*point[:axis], size, *point[axis + 1 :])
