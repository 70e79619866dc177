"""Put together the columns, totals and notes of the costs and of each further analysis in a report."""

from collections.abc import Callable
from operator import attrgetter

from onnxscan.render import measured, receptive, sparsity
from onnxscan.render.columns import Column, Section, cost_columns, cost_totals, diagnostic_lines
from onnxscan.report import Counts, Report

_SECTIONS = {"receptive_field": receptive.SECTION, "sparsity": sparsity.SECTION, "measure": measured.SECTION}
_FIGURES = ("params", "buffers", "weight_bytes", "macs", "flops", "dmas", "bytes_moved", "complete", "activation_bytes")


def _sections(report: Report) -> list[Section]:
    return [_SECTIONS[name] for name in report.analyses]


def analysis_columns(report: Report) -> list[list[Column]]:
    return [group for section in _sections(report) for group in section.columns(report)]


def csv_figures(report: Report) -> dict[str, Callable[[Counts], object]]:
    figures: dict[str, Callable[[Counts], object]] = {name: attrgetter(name) for name in _FIGURES}
    return figures | {name: figure for section in _sections(report) for name, figure in section.csv.items()}


def totals(report: Report, max_depth: int | None = None) -> list[tuple[str, str]]:
    return [
        *cost_totals(report, max_depth),
        *(line for section in _sections(report) for line in section.totals(report)),
    ]


def legends(report: Report) -> list[str]:
    return [section.legend for section in _sections(report) if section.legend and section.columns(report)]


def notes(report: Report) -> list[str]:
    return [*legends(report), *diagnostic_lines(report)]


def all_columns(report: Report) -> list[Column]:
    return [*cost_columns(report), *(column for group in analysis_columns(report) for column in group)]
