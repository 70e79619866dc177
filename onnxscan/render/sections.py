"""Put together the columns, totals and notes of the costs and of each further analysis in a report."""

from collections.abc import Callable
from importlib import import_module
from operator import attrgetter

from onnxscan.render.columns import Column, Section, cost_columns, cost_totals, diagnostic_lines
from onnxscan.render.rows import View
from onnxscan.report import Counts, Report
from onnxscan.report.catalogue import ROW_FIGURES
from onnxscan.report.figure import Unit


def _section(analysis: str) -> Section:
    section: Section = import_module(f"onnxscan.render.analyses.{analysis}").SECTION
    return section


def _sections(report: Report) -> list[Section]:
    return list(map(_section, report.analyses))


def csv_figures(report: Report) -> dict[str, Callable[[Counts], object]]:
    def plain_figures(analysis: str | None) -> dict[str, Callable[[Counts], object]]:
        own = [figure for figure in ROW_FIGURES.values() if figure.analysis == analysis]
        return {figure.name: attrgetter(figure.name) for figure in own if figure.unit is not Unit.STRUCTURE}

    columns = plain_figures(None)
    for analysis in report.analyses:
        columns |= plain_figures(analysis)
        columns |= _section(analysis).csv
    return columns


def totals(report: Report, max_depth: int | None = None) -> list[tuple[str, str]]:
    return [
        *cost_totals(report, max_depth),
        *(line for section in _sections(report) for line in section.totals(report)),
    ]


def answers(report: Report) -> list[str]:
    return [line for section in _sections(report) for line in section.answer(report)]


def legends(report: Report) -> list[str]:
    of_columns = [section.legend for section in _sections(report) if section.legend and section.columns(report)]
    return [*of_columns, *(note for section in _sections(report) for note in section.notes(report))]


def advice(report: Report) -> list[str]:
    if any(tensor.name.startswith("past") and len(tensor.shape or ()) > 2 for tensor in report.inputs):
        return ["This is one pass of a decoder, whose cache counts twice. For a whole request, use onnxscan llm."]
    return []


def notes(report: Report) -> list[str]:
    return [*legends(report), *diagnostic_lines(report), *advice(report)]


def column_groups(report: Report, view: View) -> list[list[Column]]:
    """The costs first. The figure that ranks the rows stands among them, and not a second time."""
    costs = cost_columns(report, view.figure)
    taken = {column.heading for column in costs}
    further = (group for section in _sections(report) for group in section.columns(report))
    groups = ([column for column in group if column.heading not in taken] for group in further)
    return [costs, *filter(None, groups)]
