"""Group a report's nodes into rows: by module, by operator or one by one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from onnxscan.errors import UsageError
from onnxscan.render.text import counted, shape_text
from onnxscan.report import Counts, ModuleReport, NodeReport, Report, add_up
from onnxscan.report.costs import is_idle

GROUPINGS = ("module", "op", "node")

SCREENFUL = 100
"""With no depth given, the table is folded to at most this many rows."""


@dataclass(frozen=True, eq=False, repr=False)
class View:
    by: str = "module"
    max_depth: int | None = None

    def __post_init__(self) -> None:
        if self.by not in GROUPINGS:
            raise UsageError(f"rows are grouped by one of {', '.join(GROUPINGS)}, not by {self.by!r}")
        if self.max_depth is not None and (not isinstance(self.max_depth, int) or self.max_depth < 0):
            raise UsageError(f"max_depth must be a whole number from 0 up, not {self.max_depth!r}")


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


def rows_of(report: Report, view: View) -> list[Row]:
    if view.by == "node":
        return [_node_row(node, 1) for node in report.nodes]
    if view.by == "op":
        rows = [_op_row(kind, nodes, report.analyses) for kind, nodes in _by_operator(report.nodes).items()]
        return sorted(rows, key=lambda row: -(row.counts.flops or 0))
    return _Tree(report).rows(view.max_depth)


def fitted_rows(report: Report, view: View) -> tuple[list[Row], View, str | None]:
    """The rows for a reader, the view that they are in, and a note if it was chosen to keep the table short."""
    if view.by != "module" or view.max_depth is not None:
        return rows_of(report, view), view, None
    tree = _Tree(report)
    deepest = max(module.depth for module in report.modules if not module.depth or not is_idle(module))
    for depth in range(max(deepest, 1), 0, -1):
        if len(rows := tree.rows(depth)) <= SCREENFUL:
            note = f"Folded to depth {depth} of {deepest}. Use --max-depth for more." if depth < deepest else None
            return rows, view, note
    note = f"Grouped by operator, as the top level has {len(rows):,} rows. Use --max-depth 1 to see them."
    return rows_of(report, View("op")), View("op"), note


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
    return Row(node.name, node.name, depth, node.op_type, _shape(node), node)


def _op_row(name: str, nodes: list[NodeReport], analyses: tuple[str, ...]) -> Row:
    return Row(name, name, 1, counted(len(nodes), "node"), "", add_up(nodes, analyses, Counts))


class _Tree:
    def __init__(self, report: Report) -> None:
        self.root, self.analyses = report.modules[0], report.analyses
        self.children: dict[str, list[ModuleReport]] = defaultdict(list)
        self.own: dict[str, list[NodeReport]] = defaultdict(list)
        self.start: dict[str, int] = {}
        self.position: dict[int, int] = {}
        for module in report.modules[1:]:
            if not is_idle(module):
                self.children[module.path.rpartition(".")[0]].append(module)
        for index, node in enumerate(report.nodes):
            if not is_idle(node):
                self.own[node.module].append(node)
                self.position[id(node)] = index
                path = node.module
                while path and path not in self.start:
                    self.start[path] = index
                    path = path.rpartition(".")[0]

    def rows(self, max_depth: int | None) -> list[Row]:
        if max_depth == 0:
            return [Row("(model)", "(model)", 1, self.root.type, shape_text(self.root.output_shape), self.root)]
        return list(self.inside(self.root, max_depth))

    def inside(self, parent: ModuleReport, max_depth: int | None) -> Iterator[Row]:
        """The child modules and the parent's own nodes, in the order in which they run."""
        entries: list[tuple[int, ModuleReport | Row]] = [(self.start[m.path], m) for m in self.children[parent.path]]
        depth, own = parent.depth + 1, self.own[parent.path]
        if not parent.depth and not entries:  # A model without modules is a list of its nodes.
            entries += [(self.position[id(node)], _node_row(node, depth)) for node in own]
        else:
            for nodes in _by_operator(own).values():
                label = f"({nodes[0].op_type})"
                kind = nodes[0].op_type + (f" ×{len(nodes)}" if len(nodes) > 1 else "")
                row = Row(
                    f"{parent.path} {label}".strip(),
                    label,
                    depth,
                    kind,
                    _shape(nodes[-1]),
                    add_up(nodes, self.analyses, Counts),
                )
                entries.append((self.position[id(nodes[0])], row))
        for _, entry in sorted(entries, key=lambda entry: entry[0]):
            if isinstance(entry, Row):
                yield entry
                continue
            opened = bool(self.children[entry.path]) and (max_depth is None or entry.depth < max_depth)
            parts = entry.path.split(".")
            short = ".".join(parts[-2:]) if parts[-1].isdigit() and len(parts) == 2 else parts[-1]
            yield Row(entry.path, short, depth, entry.type, shape_text(entry.output_shape), entry, not opened)
            if opened:
                yield from self.inside(entry, max_depth)
