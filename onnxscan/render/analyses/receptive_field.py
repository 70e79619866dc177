"""Receptive fields in a table."""

from collections.abc import Callable, Iterator

from onnxscan.render.columns import Column, Section
from onnxscan.render.tiling import per_axis, tiling_lines
from onnxscan.report import Counts, Report
from onnxscan.report.catalogue import ROW_FIGURES
from onnxscan.report.receptive_field import ReceptiveField


def size_text(field: ReceptiveField) -> str:
    return per_axis(field.size) + (" +global" if field.global_ else "")


def _of_field(show: Callable[[ReceptiveField], object], otherwise: object = None) -> Callable[[Counts], object]:
    return lambda counts: show(counts.receptive_field) if counts.receptive_field else otherwise


def _columns(report: Report) -> list[list[Column]]:
    codes = {note.code for note in report.diagnostics}
    if "no_spatial_input" in codes:
        return []
    missing = "?" if "unknown_receptive_field" in codes else "-"

    def column(heading: str, show: Callable[[ReceptiveField], str]) -> Column:
        return Column(heading, lambda counts, short: str(_of_field(show, missing)(counts)))

    def remaining(counts: Counts, short: bool) -> str:
        if counts.remaining_field:
            return per_axis(counts.remaining_field)
        return "-" if report.receptive_field else missing

    columns = [
        column(ROW_FIGURES["receptive_field"].heading, size_text)._replace(
            marks=lambda c: bool(c.receptive_field and c.receptive_field.covers_input)
        ),
        column("Stride", lambda field: per_axis(field.stride)),
        column("Padding", lambda field: per_axis(field.padding)),
        Column(ROW_FIGURES["remaining_field"].heading, remaining),
    ]
    several = len({node.receptive_field.input for node in report.nodes if node.receptive_field}) > 1
    return [[column("Input", lambda field: field.input), *columns] if several else columns]


def _totals(report: Report) -> Iterator[tuple[str, str]]:
    for field in report.receptive_fields or ():
        figures = f"stride {per_axis(field.stride)}, padding {per_axis(field.padding)}"
        yield "Receptive field", f"{size_text(field)} of {field.input}, {figures}"
    if not report.receptive_fields:
        yield "Receptive field", "unknown" if _columns(report) else "none"
    if report.tiling:
        yield from tiling_lines(report.tiling)


SECTION = Section(
    _columns,
    _totals,
    "Sees of input: the span of the model's input behind one element of the layer's output; * marks the first that is "
    "as large as the input. Seen by output: the span of the layer's input behind one position of the last feature map.",
    {
        "field_input": _of_field(lambda field: field.input),
        "field_size": _of_field(lambda field: per_axis(field.size)),
        "field_stride": _of_field(lambda field: per_axis(field.stride)),
        "field_padding": _of_field(
            lambda field: field.padding[0] if len(set(field.padding)) == 1 else per_axis(field.padding)
        ),
        "field_global": _of_field(lambda field: field.global_),
        "remaining_field": lambda counts: per_axis(counts.remaining_field) if counts.remaining_field else None,
    },
)
