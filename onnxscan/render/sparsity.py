"""Sparsity in a table."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from onnxscan.render.columns import Column, Section, cost_column, number
from onnxscan.render.text import percent, scaled
from onnxscan.report import Counts, Report
from onnxscan.report.sparsity import WeightStructure


def _count(heading: str, name: str) -> Column:
    def cell(counts: Counts, short: bool) -> str:
        unexamined = counts.params and not counts.complete and not counts.prunable_params
        return number(None if unexamined else getattr(counts, name), short=short)

    return Column(heading, cell)


def _of_weights(heading: str, show: Callable[[Counts, WeightStructure], str]) -> Column:
    def cell(counts: Counts, short: bool) -> str:
        if not counts.prunable_params:
            return "-"
        return show(counts, counts.weight_structure) if counts.weight_structure else "?"

    return Column(heading, cell)


def _columns(report: Report) -> list[list[Column]]:
    counts = [
        _count("Prunable", "prunable_params"),
        _count("Zeroed", "zeroed_params"),
        _of_weights("Sparsity", lambda counts, _: percent(counts.sparsity or 0, 1)),
        cost_column("Sparse MACs", "sparse_macs"),
        cost_column("Sparse FLOPs", "sparse_flops"),
    ]
    patterns = [
        _of_weights("2:4", lambda _, found: "yes" if found.two_of_four else "no"),
        _of_weights("Zero blocks", lambda _, found: percent(found.zero_blocks, found.blocks)),
        _of_weights("Zero channels", lambda _, found: f"{found.zero_channels:,}/{found.channels:,}"),
    ]
    has_patterns = any(node.zeroed_params and (node.sparsity or 0) > 0.001 for node in report.nodes)
    return [counts, patterns] if has_patterns else [counts]


def _totals(report: Report) -> Iterator[tuple[str, str]]:
    t, bound = report.totals, "" if report.complete else "≥ "
    at_least = "≥ " * (t.zeroed_params is not None and any(n.code == "unknown_sparsity" for n in report.diagnostics))
    yield "Prunable params", at_least + number(t.prunable_params)
    share = "" if t.sparsity is None else f" ({t.sparsity:.2%} sparse)"
    yield "Zeroed params", "unknown" if t.zeroed_params is None else f"{at_least}{t.zeroed_params:,}{share}"
    for label, sparse, dense in (("FLOPs", t.sparse_flops, t.flops), ("MACs", t.sparse_macs, t.macs)):
        ratio = f", {sparse / dense:.3f}× dense" if sparse is not None and dense else ""
        yield f"Sparse {label}", "unknown" if sparse is None else f"{bound}{scaled(sparse, label)} ({sparse:,}){ratio}"


def _pattern(name: str) -> Callable[[Counts], object]:
    return lambda counts: getattr(counts.weight_structure, name, None)


_COUNTS = ("prunable_params", "zeroed_params", "sparsity", "sparse_macs", "sparse_flops")
_PATTERNS = ("two_of_four", "blocks", "zero_blocks", "channels", "zero_channels", "non_finite")

SECTION = Section(
    _columns, _totals, {**{name: attrgetter(name) for name in _COUNTS}, **{name: _pattern(name) for name in _PATTERNS}}
)
