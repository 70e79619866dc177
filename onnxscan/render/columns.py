"""The columns of figures in a table, and the lines above and below it."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from onnxscan.render.text import byte_size, percent, safe, scaled, shape_text
from onnxscan.report import Counts, Report, TensorInfo

_LISTED = 6
"""Inputs, outputs and diagnostics of one code beyond this number are only counted. The JSON has them all."""


class Column(NamedTuple):
    heading: str
    cell: Callable[[Counts, bool], str]
    """Takes the row's figures, and whether large numbers are to be shortened."""
    marks: Callable[[Counts], bool] | None = None
    """The first leaf row for which this holds gets a star."""


class Section(NamedTuple):
    """How a further analysis shows in a report."""

    columns: Callable[[Report], list[list[Column]]]
    """In groups, each of which fits a narrow terminal."""
    totals: Callable[[Report], Iterator[tuple[str, str]]]
    csv: dict[str, Callable[[Counts], object]]
    legend: str = ""


def number(count: int | None, complete: bool = True, short: bool = False) -> str:
    if count is None:
        return "?"
    return "≥" * (not complete) + (scaled(count, gap="") if short else f"{count:,}")


def cost_column(heading: str, name: str) -> Column:
    return Column(heading, lambda counts, short: number(getattr(counts, name), counts.complete, short))


def cost_columns(report: Report) -> list[Column]:
    whole = report.totals.flops
    return [
        Column("Params", lambda counts, short: f"{counts.params:,}"),
        cost_column("MACs", "macs"),
        cost_column("FLOPs", "flops"),
        cost_column("DMAs", "dmas"),
        Column("Share", lambda counts, short: "?" if counts.flops is None else percent(counts.flops, whole)),
    ]


def _tensors(tensors: tuple[TensorInfo, ...]) -> str:
    listed = [f"{t.name} {shape_text(t.shape)} {t.dtype or ''}".strip() for t in tensors[:_LISTED]]
    return ", ".join(listed + [f"and {len(tensors) - _LISTED} more"] * (len(tensors) > _LISTED)) or "none"


def assumption(dims: Mapping[str, int]) -> Iterator[str]:
    if dims:
        assumed = ", ".join(f"{name}={size}" for name, size in dims.items())
        yield safe(f"Assumed {assumed}. Set others with --dim or --input.")


def header(report: Report) -> Iterator[str]:
    convention = "FLOPs by the rigl convention" if report.convention == "rigl" else None
    origin = ", ".join(filter(None, (report.exporter, f"opset {report.opset}", convention)))
    yield safe(f"{report.model or 'ModelProto'}: {origin}")
    yield from assumption(report.assumed_dims)
    yield safe(f"Inputs: {_tensors(report.inputs)}")
    yield safe(f"Outputs: {_tensors(report.outputs)}")


def cost_totals(report: Report, max_depth: int | None) -> Iterator[tuple[str, str]]:
    t, bound = report.totals, "" if report.complete else "≥ "
    yield "Trainable params", f"{t.params:,}"
    yield "Non-trainable params", f"{t.buffers:,}"
    yield "Total params", f"{t.params + t.buffers:,}"
    yield "Model size", byte_size(t.weight_bytes)
    for label, count in (("FLOPs", t.flops), ("MACs", t.macs), ("DMAs", t.dmas)):
        yield label, f"{bound}{scaled(count, label)} ({count:,})"
    yield "Bytes moved", bound + byte_size(t.bytes_moved)
    yield from _peak(report, max_depth)


def _peak(report: Report, max_depth: int | None) -> Iterator[tuple[str, str]]:
    """A tree that the reader has folded is spoken of in its own terms: by modules, and by shapes instead of names."""
    memory, size = report.memory, "≥ " * (not report.complete) + byte_size(report.totals.peak_activation_bytes)
    module = next((node.module for node in report.nodes if node.name == memory.peak_node), "")
    folded = ".".join(module.split(".")[:max_depth]) if max_depth else ""
    yield (
        "Peak activations",
        size + (f", in {folded}" if folded else f", at {memory.peak_node}" * bool(memory.peak_node)),
    )
    by_shape = max_depth is not None and len(report.modules) > 1
    if largest := memory.peak_tensors[:3]:
        yield (
            "Largest alive there",
            ", ".join(f"{shape_text(x.shape) if by_shape else x.name} ({byte_size(x.bytes)})" for x in largest),
        )


def diagnostic_lines(report: Report) -> Iterator[str]:
    if not report.complete:
        uncounted = sum(not node.complete for node in report.nodes)
        yield f"The totals are lower bounds: {uncounted:,} of {len(report.nodes):,} nodes could not be counted."
    by_code: dict[str, list[str]] = {}
    for diagnostic in report.diagnostics:
        by_code.setdefault(diagnostic.code, []).append(diagnostic.message)
    for code, messages in by_code.items():
        most = len(messages) if code == "no_cost_rule" else _LISTED // 2
        yield from (safe(f"[{code}] {message}") for message in messages[:most])
        if len(messages) > most:
            yield f"[{code}] And {len(messages) - most:,} more, which --format json lists."
