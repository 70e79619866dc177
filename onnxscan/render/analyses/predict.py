"""Predicted memory and time in a table."""

import re
from collections.abc import Iterator

from onnxscan.render.columns import Column, Section, figure_column
from onnxscan.render.prediction import device_text, prediction_lines
from onnxscan.render.text import byte_size, milliseconds
from onnxscan.report import Report
from onnxscan.report.catalogue import ROW_FIGURES
from onnxscan.report.measure import Measured
from onnxscan.report.predict import Predicted

_FURTHEST = 3


def _columns(report: Report) -> list[list[Column]]:
    if report.predicted is None or report.predicted.latency_ms is None:
        return []
    bound = Column(
        ROW_FIGURES["bound"].heading, lambda counts, short: (counts.bound or "-") if counts.complete else "?"
    )
    return [[figure_column(report, ROW_FIGURES["predicted_ms"]), bound]]


def _totals(report: Report) -> Iterator[tuple[str, str]]:
    if report.predicted:
        yield from prediction_lines(report.predicted)
        yield from _beside_the_measurement(report)


def _beside_the_measurement(report: Report) -> Iterator[tuple[str, str]]:
    predicted, measured = report.predicted, report.measured
    if not (predicted and measured):
        return
    if not _is_what_was_measured(predicted, measured):
        run = f"the file as it is, in onnxruntime on {measured.device}"
        yield "Not compared", f"The prediction is for {device_text(predicted)}. The measurement is of {run}."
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


def _is_what_was_measured(predicted: Predicted, measured: Measured) -> bool:
    """The target is this machine's own, was calibrated on such a processor, or is named after this GPU."""
    if predicted.engine != "onnxruntime" or (predicted.dtype and measured.device != "cpu"):
        return False
    processor = (measured.hardware or "?").partition(" with ")[0].lower()
    if predicted.target == measured.device.partition(":")[0] or f"on {processor}," in predicted._source.lower():
        return True
    return measured.device != "cpu" and set(predicted.target.split("-")) <= set(re.split(r"\W+", processor))


def _furthest_from_the_roofline(report: Report) -> Iterator[str]:
    """By the time that is lost, which is what optimising the layer could win."""
    pairs = [
        (node.time_ms, node.predicted_ms, node.name) for node in report.nodes if node.time_ms and node.predicted_ms
    ]
    for measured, predicted, name in sorted(pairs, key=lambda pair: pair[1] - pair[0])[:_FURTHEST]:
        if measured > predicted:
            yield f"{name} took {milliseconds(measured)}, {measured / predicted:.1f}× the prediction"


SECTION = Section(_columns, _totals, notes=lambda report: report.predicted.notes if report.predicted else ())
