"""A sweep as text. `html/sweep.py` makes its page of the same parts."""

from collections.abc import Iterator
from typing import Any

from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats, Labelled, Verbatim
from onnxscan.render.grid import Grid, dimension_headings, to_csv
from onnxscan.render.latex import to_latex
from onnxscan.render.prediction import placement_text, setting_of
from onnxscan.render.text import amount, at_sizes, milliseconds
from onnxscan.report.catalogue import MODEL_FIGURES, TOTALS, is_bound_in, value_of
from onnxscan.report.predict import Predicted
from onnxscan.report.sizes import ValidSizes
from onnxscan.report.sweep import Sweep, SweepRow

SHOWN = [name for name, figure in TOTALS.items() if figure.can_be_bound and figure.analysis is None]
"""The totals that change with the sizes."""

_LISTED = 6


def _blocks(sweep: Sweep) -> list[Block]:
    rows: list[Block] = [facts(sweep), Labelled(best_sizes(sweep)), grid_of_rows(sweep), list(reasons(sweep))]
    return [
        *rows,
        grid_of_sizes(sweep),
        [formula_heading(sweep)],
        Verbatim(list(formula_lines(sweep))),
        list(notes(sweep)),
    ]


def _csv(sweep: Sweep) -> str:
    names, further = list(sweep.rows[0].dims), predicted_figures(sweep)
    rows = [
        [*row.dims.values(), row.valid, row.complete, *(figure_of(row, name) for name in (*SHOWN, *further))]
        for row in sweep.rows
    ]
    headings = ["valid", "complete", *SHOWN, *further]
    return to_csv([*dimension_headings(names, headings), *headings], rows)


def _prediction(sweep: Sweep) -> Predicted | None:
    return next((row.predicted for row in sweep.rows if row.predicted), None)


def predicted_figures(sweep: Sweep) -> dict[str, str]:
    """The names of those that the sweep has, with their headings."""
    if (predicted := _prediction(sweep)) is None:
        return {}
    found = {"predicted_peak_bytes": "Memory", "fits": "Fits"}
    return found if predicted.latency_ms is None else found | {"predicted_latency_ms": "Time", "samples_per_s": "Per s"}


def figure_of(row: SweepRow, name: str) -> Any:
    if name == "samples_per_s":
        return row.samples_per_s
    return getattr(row.predicted, "fits", None) if name == "fits" else value_of(row, name)


def facts(sweep: Sweep) -> list[str]:
    convention = ", with FLOPs by the rigl convention" if sweep.convention == "rigl" else ""
    found = [f"Sweep of {sweep.model or 'a ModelProto'}{convention}", *assumption(sweep.assumed_dims)]
    if predicted := _prediction(sweep):
        found.append(f"Predicted for {setting_of(predicted)}.")
        found[-1] += _ranges(sweep)
        if predicted.placement:
            found.append(f"At the first size, {placement_text(predicted.placement)}.")
        if predicted.refusal:
            found.insert(1, predicted.refusal)
    return found


def cannot_be_used(row: SweepRow) -> bool:
    """Tells whether the size is known not to fit the target, or not to run."""
    return not row.valid or bool(row.predicted and (row.predicted.fits is False or row.predicted.refusal))


def best_sizes(sweep: Sweep) -> list[tuple[str, str]]:
    """Names the largest size that fits and the fastest, each with its label, among the sizes that were tried."""
    fitting = [row for row in sweep.rows if figure_of(row, "fits")]
    if sweep.swept and _prediction(sweep) and all(map(cannot_be_used, sweep.rows)):
        return [("Largest that fits", "none of these sizes")]
    if not fitting or not sweep.swept:
        return []
    best = {"Largest that fits": max(fitting, key=_activation_bytes)}
    if all(row.samples_per_s for row in fitting):
        best["Fastest for each sample"] = max(fitting, key=lambda row: row.samples_per_s or 0)
    return [(label, _swept_sizes(sweep, row)) for label, row in best.items()]


def _activation_bytes(row: SweepRow) -> int:
    return int(value_of(row, "peak_activation_bytes"))


def _swept_sizes(sweep: Sweep, row: SweepRow) -> str:
    """Gives the row's sizes, and says where a larger one may be better still."""
    sizes = at_sizes([{name: row.dims[name] for name in sweep.swept}])
    last = [name for name in sweep.swept if row.dims[name] == max(other.dims[name] for other in sweep.rows)]
    if len(last) == len(sweep.swept):
        return f"{sizes} (only the largest that was tried)"
    return f"{sizes} (no larger {' or '.join(last)} was tried)" if last else sizes


def _ranges(sweep: Sweep) -> str:
    """The widest, as the table has no room for each row's own."""
    predictions = [row.predicted for row in sweep.rows if row.predicted and row.predicted.complete]
    ratios = {
        "memory": [end / x.peak_bytes for x in predictions for end in x.peak_range_bytes if end],
        "time": [end / x.latency_ms for x in predictions if x.latency_ms for end in x.latency_range_ms or () if end],
    }
    ranges = [f"the {name} {min(ends):.1f} to {max(ends):.1f} times" for name, ends in ratios.items() if ends]
    return f" Expect {', and '.join(ranges)} the figure." if ranges else " The figures are lower bounds."


def grid_of_rows(sweep: Sweep) -> Grid:
    names = sweep.swept or tuple(sweep.rows[0].dims)
    further = predicted_figures(sweep)
    cells = [
        [*(str(row.dims[name]) for name in names), *(_cell(row, name) for name in (*SHOWN, *further))]
        for row in sweep.rows
    ]
    headings = [*names, *(TOTALS[name].heading for name in SHOWN), *further.values()]
    spare = ("dmas", "bytes_moved", *(["flops", "peak_activation_bytes"] if further else []))
    return Grid(headings, cells, 0, spare=[TOTALS[name].heading for name in spare])


def _cell(row: SweepRow, name: str) -> str:
    if not row.valid:
        return "no fit" if name == SHOWN[0] else "-"
    value = figure_of(row, name)
    if name == "fits":
        return {True: "yes", False: "no", None: "?"}[value]
    if name == "samples_per_s":
        return "?" if value is None else f"{value:,.1f}"
    mark = "≥" if is_bound_in(row, name) else ""
    if name == "predicted_latency_ms":
        return "?" if mark and not value else mark + milliseconds(value or 0)
    return mark + amount(value, MODEL_FIGURES[name].unit, gap="")


def reasons(sweep: Sweep) -> Iterator[str]:
    found = list(dict.fromkeys(row.reason for row in sweep.rows if row.reason))
    refused = [(row, row.predicted.refusal) for row in sweep.rows if row.predicted and row.predicted.refusal]
    if refused and (first := _prediction(sweep)) and not first.refusal:
        found.insert(0, f"At {at_sizes([refused[0][0].dims])}: {refused[0][1]}")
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
    if predicted := _prediction(sweep):
        yield from predicted.notes
    yield from (str(note) for note in sweep.diagnostics)


def _latex(sweep: Sweep, width: int | None) -> str:
    return to_latex(grid_of_rows(sweep), [*facts(sweep), *reasons(sweep), *notes(sweep)])


SWEEP_FORMATS = Formats(blocks=_blocks, csv=_csv, own={"latex": _latex}, caveats=notes)
