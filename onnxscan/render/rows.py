"""Group a report's nodes into rows: by module, by operator or one by one."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onnxscan.errors import UsageError
from onnxscan.render.text import counted, shape_text
from onnxscan.report import Counts, ModuleReport, NodeReport, Report, add_up
from onnxscan.report.catalogue import sort_figure
from onnxscan.report.costs import is_idle
from onnxscan.report.figure import Figure

GROUPINGS = ("module", "op", "node")


@dataclass(frozen=True, eq=False, repr=False)
class View:
    by: str = "module"
    max_depth: int | None = None
    sort: str | None = None
    top: int | None = None

    def __post_init__(self) -> None:
        if self.by not in GROUPINGS:
            raise UsageError(f"rows are grouped by one of {', '.join(GROUPINGS)}, not by {self.by!r}")
        if self.max_depth is not None and (not isinstance(self.max_depth, int) or self.max_depth < 0):
            raise UsageError(f"max_depth must be a whole number from 0 up, not {self.max_depth!r}")
        if self.top is not None and (type(self.top) is not int or self.top < 1):
            raise UsageError(f"top must be a whole number from 1 up, not {self.top!r}")
        if self.sort is not None:
            sort_figure(self.sort)

    @property
    def figure(self) -> Figure:
        """What rows are ranked by, and what their share is of."""
        return sort_figure(self.sort or "flops")

    @property
    def is_ranked(self) -> bool:
        return self.sort is not None or self.top is not None


class Row(NamedTuple):
    name: str
    short_name: str
    """Enough to tell the row under its parent."""
    depth: int
    type: str
    shape: str
    counts: Counts
    leaf: bool = True
    """The leaves add up to the totals. Any other row is the sum of those below it."""
    nodes: Sequence[str] = ()
    """The names of those that it stands for, without the nodes of rows below it."""


class Branch(NamedTuple):
    """A row, and those that it is the sum of."""

    row: Row
    children: list["Branch"]
    is_module: bool = False


def rows_of(report: Report, view: View) -> list[Row]:
    if view.by == "node":
        return [_node_row(node, 1) for node in report.nodes]
    if view.by == "op":
        rows = [_op_row(kind, nodes, report.analyses) for kind, nodes in _by_operator(report.nodes).items()]
        return sorted(rows, key=lambda row: -(row.counts.flops or 0))
    if view.max_depth == 0:
        root = report.modules[0]
        return [Row("(model)", "(model)", 1, root.type, shape_text(root.output_shape), root)]
    return list(_flattened(branches_of(report), view.max_depth))


def _flattened(branches: list[Branch], max_depth: int | None) -> Iterator[Row]:
    for row, children, _ in branches:
        is_open = bool(children) and (max_depth is None or row.depth < max_depth)
        yield row._replace(leaf=not is_open)
        if is_open:
            yield from _flattened(children, max_depth)


def branches_of(report: Report) -> list[Branch]:
    return _Tree(report).inside(report.modules[0])


def merged(rows: Sequence[Row], name: str, kind: str, analyses: tuple[str, ...]) -> Row:
    """One row for several."""
    counts = Counts.of(add_up([row.counts for row in rows], analyses))
    return Row(name, name, rows[0].depth, kind, rows[-1].shape, counts)


def _by_operator(nodes: Sequence[NodeReport]) -> dict[str, list[NodeReport]]:
    groups: dict[str, list[NodeReport]] = defaultdict(list)
    for node in nodes:
        groups[f"{node.domain}.{node.op_type}" if node.domain else node.op_type].append(node)
    return groups


def _shape(node: NodeReport) -> str:
    first = node.outputs[0] if node.outputs else None
    if first and first.dtype in ("sequence", "map", "optional"):
        return str(first.dtype)
    return shape_text(first.shape if first else None)


def _node_row(node: NodeReport, depth: int) -> Row:
    return Row(node.name, node.name, depth, node.op_type, _shape(node), node, nodes=[node.name])


def _op_row(name: str, nodes: list[NodeReport], analyses: tuple[str, ...]) -> Row:
    counts = Counts.of(add_up(nodes, analyses))
    return Row(name, name, 1, counted(len(nodes), "node"), "", counts, nodes=[node.name for node in nodes])


class _Tree:
    def __init__(self, report: Report) -> None:
        self.analyses = report.analyses
        self.children: dict[str, list[ModuleReport]] = defaultdict(list)
        self.own: dict[str, list[NodeReport]] = defaultdict(list)
        self.start: dict[str, int] = {}
        self.position: dict[int, int] = {}
        for module in report.modules[1:]:
            if not is_idle(module):
                self.children[module.path.rpartition(".")[0]].append(module)
        self.names: dict[str, list[str]] = defaultdict(list)
        for index, node in enumerate(report.nodes):
            self.names[node.module].append(node.name)
            if not is_idle(node):
                path = node.module
                self.own[path].append(node)
                self.position[id(node)] = index
                while path and path not in self.start:
                    self.start[path] = index
                    path = path.rpartition(".")[0]

    def inside(self, parent: ModuleReport) -> list[Branch]:
        """The child modules and the parent's own nodes, in the order in which they run."""
        modules, own = self.children[parent.path], self.own[parent.path]
        entries = [(self.start.get(module.path, math.inf), self._module(module)) for module in modules]
        if not parent.depth and not modules:  # A model without modules is a list of its nodes.
            return [Branch(_node_row(node, 1), []) for node in own]
        for nodes in _by_operator(own).values():
            label = f"({nodes[0].op_type})"
            kind = nodes[0].op_type + (f" ×{len(nodes)}" if len(nodes) > 1 else "")
            counts = Counts.of(add_up(nodes, self.analyses))
            row = Row(f"{parent.path} {label}".strip(), label, parent.depth + 1, kind, _shape(nodes[-1]), counts)
            row = row._replace(nodes=[node.name for node in nodes])
            entries.append((self.position[id(nodes[0])], Branch(row, [])))
        return [branch for _, branch in sorted(entries, key=lambda entry: entry[0])]

    def _module(self, module: ModuleReport) -> Branch:
        parent, _, name = module.path.rpartition(".")
        short = module.path if name.isdigit() and "." not in parent else name
        row = Row(module.path, short, module.depth, module.type, shape_text(module.output_shape), module)
        if self.children.get(module.path):
            return Branch(row, self.inside(module), is_module=True)
        return Branch(row._replace(nodes=self.names[module.path]), [], is_module=True)
