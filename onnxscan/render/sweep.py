"""A sweep in each format but HTML."""

from collections.abc import Iterator

from onnxscan.render.columns import assumption
from onnxscan.render.formats import to_json
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.page import Block, Verbatim, page
from onnxscan.render.text import amount
from onnxscan.report.catalogue import TOTALS, is_bound
from onnxscan.report.sizes import ValidSizes
from onnxscan.report.sweep import Sweep, SweepRow

SHOWN = [name for name, figure in TOTALS.items() if figure.can_be_bound and figure.analysis is None]
"""The totals that change with the sizes."""

_LISTED = 6


def render_sweep(sweep: Sweep, form: str, width: int | None) -> str:
    if form == "json":
        return to_json(sweep.to_dict())
    if form == "csv":
        names = list(sweep.rows[0].dims)
        rows = [
            [*row.dims.values(), row.valid, row.complete, *(getattr(row.totals, name, None) for name in SHOWN)]
            for row in sweep.rows
        ]
        return to_csv([*names, "valid", "complete", *SHOWN], rows)
    blocks: list[Block] = [facts(sweep), grid_of_rows(sweep), list(reasons(sweep)), grid_of_sizes(sweep)]
    blocks += [[formula_heading(sweep)], Verbatim(list(formula_lines(sweep))), list(notes(sweep))]
    return page(blocks, form, width)


def facts(sweep: Sweep) -> list[str]:
    convention = ", with FLOPs by the rigl convention" if sweep.convention == "rigl" else ""
    return [f"Sweep of {sweep.model or 'a ModelProto'}{convention}", *assumption(sweep.assumed_dims)]


def grid_of_rows(sweep: Sweep) -> Grid:
    names = sweep.swept or tuple(sweep.rows[0].dims)
    cells = [[*(str(row.dims[name]) for name in names), *_figures(row)] for row in sweep.rows]
    headings = [*names, *(TOTALS[name].heading for name in SHOWN)]
    return Grid(headings, cells, 0, spare=(TOTALS["dmas"].heading, TOTALS["bytes_moved"].heading))


def _figures(row: SweepRow) -> Iterator[str]:
    for place, name in enumerate(SHOWN):
        if row.totals is None:
            yield "-" if place else "no fit"
        else:
            mark = "≥" if is_bound(name, row.complete, row.totals.activations_complete) else ""
            yield mark + amount(getattr(row.totals, name), TOTALS[name].unit, gap="")


def reasons(sweep: Sweep) -> Iterator[str]:
    found = list(dict.fromkeys(row.reason for row in sweep.rows if row.reason))
    yield from found[:_LISTED]
    if len(found) > _LISTED:
        yield f"And {len(found) - _LISTED:,} more reasons, which --format json lists."


def grid_of_sizes(sweep: Sweep) -> Grid:
    heading = "Valid sizes, each changed by itself" if len(sweep.valid) > 1 else "Valid sizes"
    return Grid(["Dimension", heading], [[name, described(valid)] for name, valid in sweep.valid.items()], 2)


def described(valid: ValidSizes) -> str:
    if valid.minimum == valid.maximum:
        return f"only {valid.minimum}"
    span = f"from {valid.minimum}" if valid.maximum is None else f"from {valid.minimum} to {valid.maximum}"
    if valid.step == 1:
        return f"any {span}"
    if valid.remainders:
        return f"{span}, where size mod {valid.step} is {_runs(valid.remainders)}"
    if valid.minimum % valid.step == 0:
        return f"multiples of {valid.step} {span}"
    return f"{span}, in steps of {valid.step}"


def _runs(numbers: tuple[int, ...]) -> str:
    """0, 29, 30, 31 as `0 or 29–31`."""
    starts = [number for number in numbers if number - 1 not in numbers]
    ends = [number for number in numbers if number + 1 not in numbers]
    return " or ".join(str(a) if a == b else f"{a}–{b}" for a, b in zip(starts, ends, strict=True))


def formula_heading(sweep: Sweep) -> str:
    if not any(sweep.formulas.values()):
        return "No exact formula was found." if sweep.rows[0].dims else "The model has no open dimension to sweep."
    domain = "; ".join(f"{name} {described(valid)}" for name, valid in sweep.formulas_hold_for.items())
    bounded = [valid for valid in sweep.formulas_hold_for.values() if valid.minimum < (valid.maximum or 0)]
    together = ", in each combination that the model takes" if len(bounded) > 1 else ""
    return f"Exact formulas, checked against scans at other sizes. They hold for: {domain}{together}."


def formula_lines(sweep: Sweep) -> Iterator[str]:
    if any(sweep.formulas.values()):
        yield from (f"# {symbol} is {name}" for name, symbol in sweep.symbols.items())
        for name, formula in sweep.formulas.items():
            yield f"{name} = {formula}" if formula else f"# {name} has no exact formula"


def notes(sweep: Sweep) -> Iterator[str]:
    return (f"[{note.code}] {note.message}" for note in sweep.diagnostics)
