"""The figures of a report's nodes, added up by operator or by module."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from onnxscan.graph.model import operator_key
from onnxscan.report.diff import GROUP_FIGURES

Groups: TypeAlias = dict[str, dict[str, int | None]]
Entry: TypeAlias = Mapping[str, Any]


def by_module(nodes: Iterable[Entry]) -> Groups:
    """Each has its own nodes only, so that they add up."""
    return grouped(nodes, lambda node: node["module"] or "")


def by_operator(nodes: Iterable[Entry]) -> Groups:
    return grouped(nodes, lambda node: operator_key(node["op_type"], node["domain"]))


def grouped(entries: Iterable[Entry], name_of: Callable[[Entry], str]) -> Groups:
    """A sum with an unknown term is unknown. A group that costs nothing is kept, with its zeros."""
    members = defaultdict(list)
    for entry in entries:
        members[name_of(entry)].append(entry)
    return {name: {figure: _sum(own, figure) for figure in GROUP_FIGURES} for name, own in members.items()}


def _sum(entries: list[Entry], figure: str) -> int | None:
    values = [entry[figure] for entry in entries]
    return None if None in values else sum(values)
