"""A row for each module, from the rows of its nodes."""

from functools import partial

from onnxscan.analyses.modules.tree import Module
from onnxscan.graph.ir import DATA, Operation
from onnxscan.ops.layers import layer_of
from onnxscan.report import UNNAMED, Counts, ModuleReport, NodeReport, add_up
from onnxscan.report.costs import is_idle
from onnxscan.scanning.prepared import Evaluation

_NONE = -1


def module_rows(evaluation: Evaluation, nodes: list[NodeReport], analyses: tuple[str, ...]) -> list[ModuleReport]:
    """Children are added up before their parents, which then take their sums."""
    tree, ops = evaluation.structure.modules, list(evaluation.graph.last_visits.values())

    def is_result(place: int) -> bool:
        """A module's output is that of its last node that is more than bookkeeping."""
        return bool(nodes[place].outputs) and (ops[place].origin is DATA or not is_idle(nodes[place]))

    rows: dict[Module, ModuleReport] = {}
    last: dict[Module, int] = {}
    for module in reversed(tree):
        own = [nodes[place] for place in module.own]
        own_last = next(filter(is_result, reversed(module.own)), _NONE)
        last[module] = max([own_last, *map(last.__getitem__, module.children)])
        parts: list[Counts] = [*own, *map(rows.__getitem__, module.children)]
        if analyses:  # Some of their figures depend on the order of the nodes, in which children may take turns.
            parts = [nodes[place] for place in sorted(_inside(module))]
        named = partial(
            ModuleReport,
            path=module.path,
            type=module.class_name or _kind(module, own, [ops[place] for place in module.own]),
            depth=module.depth,
            output_shape=None if last[module] == _NONE else nodes[last[module]].outputs[0].shape,
        )
        rows[module] = add_up(parts, analyses, named)
    return [rows[module] for module in tree]


def _inside(module: Module) -> list[int]:
    return [*module.own, *(place for child in module.children for place in _inside(child))]


def _kind(module: Module, nodes: list[NodeReport], ops: list[Operation]) -> str:
    """Name a module of unknown class by what its own nodes do."""
    busy = [op for op, node in zip(ops, nodes, strict=True) if not is_idle(node)]
    if module.depth and (layer := layer_of(busy, is_leaf=not module.children)):
        return layer
    if module.children or not module.depth:
        return UNNAMED
    working = [node for node in nodes if not is_idle(node)] or nodes[-1:]
    kinds = {node.op_type: None for node in working}
    if len(kinds) <= 2:
        return "+".join(kinds)
    matmuls = [node.op_type for node in nodes if node.macs]
    return matmuls[0] if len(matmuls) == 1 else UNNAMED
