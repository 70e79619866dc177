"""Sparsity in a table."""

from collections.abc import Callable, Iterator
from dataclasses import fields

from onnxscan.render.columns import Column, Section, count_column, number, total_line
from onnxscan.render.text import percent
from onnxscan.report import Counts, Report
from onnxscan.report.catalogue import ROW_FIGURES
from onnxscan.report.sparsity import WeightStructure


def _count(name: str) -> Column:
    def cell(counts: Counts, short: bool) -> str:
        unexamined = counts.params and not counts.complete and not counts.prunable_params
        return number(None if unexamined else getattr(counts, name), short=short)

    return Column(ROW_FIGURES[name].heading, cell)


def _of_weights(heading: str, show: Callable[[Counts, WeightStructure], str]) -> Column:
    def cell(counts: Counts, short: bool) -> str:
        if not counts.prunable_params:
            return "-"
        return show(counts, counts.weight_structure) if counts.weight_structure else "?"

    return Column(heading, cell)


def _columns(report: Report) -> list[list[Column]]:
    counts = [
        _count("prunable_params"),
        _count("zeroed_params"),
        _of_weights(ROW_FIGURES["sparsity"].heading, lambda counts, _: percent(counts.sparsity or 0, 1)),
        count_column("sparse_macs"),
        count_column("sparse_flops"),
    ]
    patterns = [
        _of_weights("2:4", lambda _, found: "yes" if found.two_of_four else "no"),
        _of_weights("Zero blocks", lambda _, found: percent(found.zero_blocks, found.blocks)),
        _of_weights("Zero channels", lambda _, found: f"{found.zero_channels:,}/{found.channels:,}"),
    ]
    has_patterns = any(node.zeroed_params and (node.sparsity or 0) > 0.001 for node in report.nodes)
    return [counts, patterns] if has_patterns else [counts]


def _totals(report: Report) -> Iterator[tuple[str, str]]:
    t = report.totals
    some_left_out = any(note.code == "unknown_sparsity" for note in report.diagnostics)
    at_least = "≥ " if some_left_out and t.zeroed_params is not None else ""
    yield ROW_FIGURES["prunable_params"].label, at_least + number(t.prunable_params)
    share = "" if t.sparsity is None else f" ({t.sparsity:.2%} sparse)"
    zeroed = "unknown" if t.zeroed_params is None else f"{at_least}{t.zeroed_params:,}{share}"
    yield ROW_FIGURES["zeroed_params"].label, zeroed
    for name in ("flops", "macs"):
        sparse, dense = getattr(t, f"sparse_{name}"), getattr(t, name)
        label, text = total_line(report, f"sparse_{name}", unit=ROW_FIGURES[name].label)
        yield label, f"{text}, {sparse / dense:.3f}× dense" if sparse is not None and dense else text


def _pattern(name: str) -> Callable[[Counts], object]:
    return lambda counts: getattr(counts.weight_structure, name, None)


SECTION = Section(_columns, _totals, csv={item.name: _pattern(item.name) for item in fields(WeightStructure)})
