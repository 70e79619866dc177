"""The result of `onnxscan diff` in each format."""

from collections.abc import Iterator

from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.text import amount
from onnxscan.report.catalogue import MODEL_FIGURES
from onnxscan.report.diff import GROUP_FIGURES, Change, Diff, GroupChange
from onnxscan.report.figure import Figure

_ROWS = 15


def _blocks(result: Diff) -> Iterator[Block]:
    yield [f"A: {result.a}", f"B: {result.b}", *assumption(result.assumed_dims), *result.notes]
    yield Grid(["Total", "A", "B", "Change", "%"], list(_totals(result)))
    yield from _groups("Operator", result.operators)
    yield from _groups("Module", result.modules)
    if not result.operators and not result.modules:
        yield ["No operator or module changed in cost."]


def _csv(result: Diff) -> str:
    rows = [["total", "", name, each.a, each.b, each.change] for name, each in result.totals.items()]
    for group, changed in (("operator", result.operators), ("module", result.modules)):
        for row in changed:
            rows += [[group, row.name, name, each.a, each.b, each.change] for name, each in row.changes.items()]
    return to_csv(["group", "name", "figure", "a", "b", "change"], rows)


def _totals(result: Diff) -> Iterator[list[str]]:
    """First the figures that the groups have, under the same headings, and then the others that budgets watch."""
    labels = {name: MODEL_FIGURES[name].heading for name in GROUP_FIGURES}
    labels |= {name: figure.label for name, figure in MODEL_FIGURES.items() if figure.budget and name not in labels}
    for name, label in labels.items():
        if each := result.totals.get(name):
            a = _side(each.a, MODEL_FIGURES[name], "a" in result.lower_bounds)
            b = _side(each.b, MODEL_FIGURES[name], "b" in result.lower_bounds)
            share = f"{each.change / each.a:+.1%}" if each.a and each.change else ""
            yield [label, a, b, _signed(each, MODEL_FIGURES[name]), share]


def _groups(heading: str, changed: list[GroupChange]) -> Iterator[Block]:
    rows = [
        [
            row.name or "(top level)",
            row.status,
            *(_signed(each, MODEL_FIGURES[name]) for name, each in row.changes.items()),
        ]
        for row in changed[:_ROWS]
    ]
    yield Grid([heading, "Status", *(MODEL_FIGURES[name].heading for name in GROUP_FIGURES)], rows, 2)
    if len(changed) > _ROWS:
        yield [f"And {len(changed) - _ROWS:,} more {heading.lower()}s, which --format json lists."]


def _side(value: float | None, figure: Figure, partly_counted: bool) -> str:
    if value is None:
        return "?"
    return ("≥" if partly_counted and figure.can_be_bound else "") + amount(value, figure.unit, gap="")


def _signed(each: Change, figure: Figure) -> str:
    if each.change is None:
        return "?"
    return ("+" if each.change > 0 else "") + amount(each.change, figure.unit, gap="")


DIFF_FORMATS = Formats(blocks=_blocks, csv=_csv)
