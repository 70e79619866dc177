"""Predicted memory and time in a table."""

from collections.abc import Iterator

from onnxscan.render.columns import Column, Section, figure_column
from onnxscan.render.prediction import prediction_lines
from onnxscan.render.text import byte_size, milliseconds
from onnxscan.report import Report
from onnxscan.report.catalogue import ROW_FIGURES

_FURTHEST = 3


def _columns(report: Report) -> list[list[Column]]:
    if report.predicted is None or report.predicted.latency_ms is None:
        return []
    bound = Column(ROW_FIGURES["bound"].heading, lambda counts, short: counts.bound or "-")
    return [[figure_column(report, ROW_FIGURES["predicted_ms"]), bound]]


def _totals(report: Report) -> Iterator[tuple[str, str]]:
    if report.predicted:
        yield from prediction_lines(report.predicted)
        yield from _beside_the_measurement(report)


def _beside_the_measurement(report: Report) -> Iterator[tuple[str, str]]:
    predicted, measured = report.predicted, report.measured
    if not (predicted and measured):
        return
    pairs = []
    if measured.peak_bytes:
        pairs.append(f"{byte_size(predicted.peak_bytes)} for {byte_size(measured.peak_bytes)}")
        pairs[-1] += f" ({predicted.peak_bytes / measured.peak_bytes - 1:+.0%})"
    if predicted.latency_ms is not None and (real := measured.compute_ms or measured.latency_ms):
        pairs.append(f"{milliseconds(predicted.latency_ms)} for {milliseconds(real)}")
        pairs[-1] += f" ({predicted.latency_ms / real - 1:+.0%})"
    yield "Predicted, measured", f"{'; '.join(pairs)}. Predicted on {predicted.target}, measured on {measured.device}."
    if furthest := list(_furthest_from_the_roofline(report)):
        yield "Furthest from roofline", "; ".join(furthest)


def _furthest_from_the_roofline(report: Report) -> Iterator[str]:
    """By the time that is lost, which is what optimising the layer could win."""
    pairs = [
        (node.time_ms, node.predicted_ms, node.name) for node in report.nodes if node.time_ms and node.predicted_ms
    ]
    for measured, predicted, name in sorted(pairs, key=lambda pair: pair[1] - pair[0])[:_FURTHEST]:
        if measured > predicted:
            yield f"{name} took {milliseconds(measured)}, {measured / predicted:.1f}× the prediction"


SECTION = Section(_columns, _totals, notes=lambda report: report.predicted.notes if report.predicted else ())
