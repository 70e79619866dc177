"""A row for each module, from the rows of its nodes."""

from collections.abc import Hashable
from itertools import compress
from operator import attrgetter
from typing import Any

from onnxscan.analyses.modules.tree import Module
from onnxscan.analyses.prepared import Evaluation
from onnxscan.graph.ir import DATA, Operation
from onnxscan.ops.layers import layer_of
from onnxscan.report import UNNAMED, Counts, ModuleReport, NodeReport, add_up
from onnxscan.report.costs import CostRows, is_idle
from onnxscan.report.figure import figures_of

_NONE = -1
_likeness = attrgetter("memo_key")
_cost_figures = attrgetter(*figures_of(CostRows))


def module_rows(evaluation: Evaluation, nodes: list[NodeReport], analyses: tuple[str, ...]) -> list[ModuleReport]:
    """Children are added up before their parents, which then take their sums."""
    tree, ops = evaluation.structure.modules, list(evaluation.graph.last_visits.values())

    def is_result(place: int) -> bool:
        """A module's output is that of its last node that is more than bookkeeping."""
        return bool(nodes[place].outputs) and (ops[place].origin is DATA or not is_idle(nodes[place]))

    rows: dict[Module, ModuleReport] = {}
    last: dict[Module, int] = {}
    alike: dict[Hashable, dict[str, Any]] = {}  # Most modules repeat an earlier one.
    for module in reversed(tree):
        last[module] = next(filter(is_result, reversed(module.own)), _NONE)
        parts: list[Counts] = list(map(nodes.__getitem__, module.own))
        if module.children:
            last[module] = max(last[module], *map(last.__getitem__, module.children))
            parts += map(rows.__getitem__, module.children)
        own_ops = list(map(ops.__getitem__, module.own))
        key = (*map(_cost_figures, parts), *map(_likeness, own_ops), module.class_name, module.depth)
        if analyses or None in map(_likeness, own_ops) or (shared := alike.get(key)) is None:
            if analyses:  # Some of their figures depend on the order of the nodes, in which children may take turns.
                parts = [nodes[place] for place in sorted(_inside(module))]
            kind = module.class_name or _kind(module, [nodes[place] for place in module.own], own_ops)
            shared = alike[key] = {"type": kind, "depth": module.depth, **add_up(parts, analyses)}
        shape = None if last[module] == _NONE else nodes[last[module]].outputs[0].shape
        rows[module] = ModuleReport.of({"path": module.path, "output_shape": shape, **shared})
    return [rows[module] for module in tree]


def _inside(module: Module) -> list[int]:
    return [*module.own, *(place for child in module.children for place in _inside(child))]


def _kind(module: Module, nodes: list[NodeReport], ops: list[Operation]) -> str:
    """Name a module of unknown class by what its own nodes do."""
    is_busy = [not is_idle(node) for node in nodes]
    if module.depth and (layer := layer_of(list(compress(ops, is_busy)), is_leaf=not module.children)):
        return layer
    if module.children or not module.depth:
        return UNNAMED
    working = list(compress(nodes, is_busy)) or nodes[-1:]
    kinds = {node.op_type: None for node in working}
    if len(kinds) <= 2:
        return "+".join(kinds)
    matmuls = [node.op_type for node in nodes if node.macs]
    return matmuls[0] if len(matmuls) == 1 else UNNAMED
