"""The columns of figures in a table, and the lines above and below it."""

import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from onnxscan.render.text import amount, byte_size, percent, safe, scaled, shape_text, size_or_unknown
from onnxscan.report import Counts, Report, TensorInfo
from onnxscan.report.catalogue import MODEL_FIGURES, ROW_FIGURES, TOTALS, is_bound_in
from onnxscan.report.figure import Figure, Unit
from onnxscan.report.sizes import Suggestion

_LISTED = 6
"""Inputs, outputs and diagnostics of one code beyond this number are only counted. The JSON has them all."""

_ADDING_UP = {
    *("params", "buffers", "weight_bytes", "macs", "flops", "dmas", "bytes_moved", "time_ms", "predicted_ms"),
    *("prunable_params", "zeroed_params", "sparse_macs", "sparse_flops"),
}
"""The figures of which a row can have a share."""


class Column(NamedTuple):
    heading: str
    cell: Callable[[Counts, bool], str]
    """Takes the row's figures, and whether large numbers are to be shortened."""
    marks: Callable[[Counts], bool] | None = None
    """The first leaf row for which this holds gets a star."""
    is_exact: bool = False
    """Whether its numbers are shortened only when those of the other columns already are."""


class Section(NamedTuple):
    """How a further analysis shows in a report."""

    columns: Callable[[Report], list[list[Column]]]
    """In groups, each of which fits a narrow terminal."""
    totals: Callable[[Report], Iterator[tuple[str, str]]]
    legend: str = ""
    csv: Mapping[str, Callable[[Counts], object]] = {}
    """Columns for the parts of structured figures. Every other figure has its column anyway."""
    notes: Callable[[Report], Sequence[str]] = lambda report: ()
    answer: Callable[[Report], Sequence[str]] = lambda report: ()
    """The sentences that the output starts with."""


def number(count: int | None, complete: bool = True, short: bool = False) -> str:
    if count is None:
        return "?"
    return ("" if complete else "≥") + (scaled(count, gap="") if short else f"{count:,}")


def count_column(name: str) -> Column:
    figure = ROW_FIGURES[name]

    def cell(counts: Counts, short: bool) -> str:
        return number(getattr(counts, name), counts.complete or not figure.can_be_bound, short)

    return Column(figure.heading, cell, is_exact=name == "params")


def cost_columns(report: Report, ranked_by: Figure = ROW_FIGURES["flops"]) -> list[Column]:
    """With the share of the figure that the rows are ranked by, and that figure itself if it is not among them."""
    shown = ["params", "macs", "flops", "dmas"]
    if report.totals.buffers > report.totals.params / 10:  # As where layers are frozen.
        shown.insert(1, "buffers")
    columns = list(map(count_column, shown))
    if ranked_by.name not in shown:
        columns.append(figure_column(report, ranked_by))
    return columns + ([_share_column(report, ranked_by)] if ranked_by.name in _ADDING_UP else [])


def is_bound_in_every_row(report: Report, figure: Figure) -> bool:
    """Where all is counted and the prediction still is a lower bound, no row is known to be the one at fault."""
    return figure.name == "predicted_ms" and report.complete and is_bound_in(report, "predicted_latency_ms")


def figure_column(report: Report, figure: Figure) -> Column:
    is_always_bound = is_bound_in_every_row(report, figure)

    def cell(counts: Counts, short: bool) -> str:
        if (value := getattr(counts, figure.name)) is None:
            return "?" if figure.can_be_bound else "-"
        text = f"{value:,.3f}" if figure.unit is Unit.MILLISECONDS else amount(value, figure.unit, gap="")
        is_bound = is_always_bound or (figure.can_be_bound and not counts.complete)
        return ("≥" if is_bound else "") + text

    return Column(figure.heading, cell)


def _share_column(report: Report, figure: Figure) -> Column:
    whole = getattr(report.modules[0], figure.name) or 0

    def share(counts: Counts, short: bool) -> str:
        """What is uncounted may be any part of the whole. It can only make a fully counted row's share smaller."""
        if (figure.can_be_bound and not counts.complete) or is_bound_in_every_row(report, figure):
            return "?"
        text = percent(part := getattr(counts, figure.name) or 0, whole)
        return f"≤{text}" if part and figure.can_be_bound and not report.complete else text

    return Column(f"% {figure.heading.removesuffix(' ms')}", share)


def bound_mark(report: Report, name: str) -> str:
    return "≥ " if is_bound_in(report, name) else ""


def total_line(report: Report, name: str, unit: str | None = None) -> tuple[str, str]:
    """The label and the value of a total. A count is also given in full, and `unit` is what it counts."""
    figure, value = TOTALS[name], getattr(report.totals, name)
    if value is None:
        return figure.label, "unknown"
    text = (
        f"{scaled(value, unit or figure.label)} ({value:,})"
        if figure.unit is Unit.COUNT
        else amount(value, figure.unit)
    )
    return figure.label, bound_mark(report, name) + text


def tensor_list(tensors: Sequence[TensorInfo]) -> str:
    """In a long list, tensors that differ only in the numbers in their names are given once."""
    groups: dict[str, list[str]] = {}
    for tensor in tensors:
        form = f"{shape_text(tensor.shape)} {tensor.dtype or ''}"
        pattern = re.sub(r"[0-9]+", "*", tensor.name) if len(tensors) > _LISTED else tensor.name
        groups.setdefault(f"{pattern} {form}", []).append(f"{tensor.name} {form}")
    texts = [own[0] if len(own) == 1 else f"{pattern.strip()} ×{len(own)}" for pattern, own in groups.items()]
    listed = [text.strip() for text in texts[:_LISTED]]
    if left := sum(map(len, list(groups.values())[_LISTED:])):
        listed.append(f"and {left} more")
    return ", ".join(listed) or "none"


def assumption(dims: Mapping[str, int], sources: Mapping[str, str] | None = None) -> Iterator[str]:
    if dims:
        assumed = ", ".join(f"{name}={size}{_source(name, sources or {})}" for name, size in dims.items())
        yield safe(f"Assumed {assumed}. Set others with --dim or --input.")


def _source(name: str, sources: Mapping[str, str]) -> str:
    return f" (from {sources[name]})" if name in sources else ""


def _suggestion(offered: Suggestion) -> str:
    options = " ".join(f"--dim {shlex.quote(f'{name}={size}')}" for name, size in offered.dims.items())
    return safe(f"Going by {offered.source}, you may want {options}")


def header(report: Report) -> Iterator[str]:
    convention = "FLOPs by the rigl convention" if report.convention == "rigl" else None
    ir_version = f"IR {report.ir_version}" if report.ir_version else None
    origin = ", ".join(filter(None, (report.exporter, f"opset {report.opset}", ir_version, convention)))
    yield safe(f"{report.model or 'ModelProto'}: {origin}")
    if report.predicted and report.predicted.refusal:
        yield safe(report.predicted.refusal)
    yield from assumption(report.assumed_dims, report.assumed_from)
    yield from map(_suggestion, report.suggestions)
    for name, numbers in report.values.items():
        value = f"{name}={','.join(map(str, numbers)).lower()}"
        source = _source(name, report.assumed_from)
        yield safe(f"Assumed {value}{source}. Set another with --value." if source else f"Given {value}.")
    yield safe(f"Inputs: {tensor_list(report.inputs)}")
    yield safe(f"Outputs: {tensor_list(report.outputs)}")


def cost_totals(report: Report, max_depth: int | None) -> Iterator[tuple[str, str]]:
    t = report.totals
    if t.buffers:
        yield "Trainable params", f"{t.params:,}"
        yield TOTALS["buffers"].label, f"{t.buffers:,}"
    yield "Total params", f"{t.params + t.buffers:,}"
    for name in ("weight_bytes", "flops", "macs", "dmas", "bytes_moved"):
        yield total_line(report, name)
    yield from _peak(report, max_depth)


def _peak(report: Report, max_depth: int | None) -> Iterator[tuple[str, str]]:
    """A tree that the reader has folded is spoken of in its own terms: by modules, and by shapes instead of names."""
    memory, (label, size) = report.memory, total_line(report, "peak_activation_bytes")
    module = next((node.module for node in report.nodes if node.name == memory.peak_node), "")
    folded = ".".join(module.split(".")[:max_depth]) if max_depth else ""
    if folded:
        size += f", in {folded}"
    elif memory.peak_node:
        size += f", at {memory.peak_node}"
    yield label, size
    by_shape = max_depth is not None and len(report.modules) > 1
    if largest := memory.peak_tensors[:3]:
        listed = ", ".join(
            f"{shape_text(x.shape) if by_shape else x.name} ({size_or_unknown(x.bytes)})" for x in largest
        )
        if rest := memory.peak_tensors[3:]:
            known = [x.bytes for x in rest if x.bytes is not None]
            sizes = [byte_size(sum(known))] if known else []
            if unknown := len(rest) - len(known):
                sizes.append(f"{unknown:,} of unknown size")
            listed += f", and {len(rest):,} more ({', and '.join(sizes)})"
        yield "Largest alive there", listed


def _at_most(name: str, most: int | None) -> str:
    figure = MODEL_FIGURES[name]
    return f"{figure.label} unknown" if most is None else f"{figure.label} up to {amount(most, figure.unit)}"


def diagnostic_lines(report: Report) -> Iterator[str]:
    if not report.complete:
        uncounted = sum(not node.complete for node in report.nodes)
        yield f"The totals are lower bounds: {uncounted:,} of {len(report.nodes):,} nodes could not be counted."
    if report.other_branches:
        larger = (_at_most(name, most) for name, most in report.other_branches.items())
        yield f"Other branches than those counted can cost more: {', '.join(larger)}."
    by_code: dict[str, list[str]] = {}
    for diagnostic in report.diagnostics:
        by_code.setdefault(diagnostic.code, []).append(diagnostic.text)
    for code, messages in by_code.items():
        most = len(messages) if code == "no_cost_rule" else _LISTED // 2
        yield from (safe(f"[{code}] {message}") for message in messages[:most])
        if len(messages) > most:
            yield f"[{code}] And {len(messages) - most:,} more, which --format json lists."
