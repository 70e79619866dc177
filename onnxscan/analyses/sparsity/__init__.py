"""Zeros among the weights, and the products that they save."""

from collections import defaultdict

from onnxscan.analyses.context import AnalysisContext, AnalysisResult
from onnxscan.analyses.cost import NodeCost
from onnxscan.analyses.sparsity.survey import WeightUse, survey
from onnxscan.graph.model import Node
from onnxscan.report.sparsity import SparsityOnRows, combined, share_of_zeros


def analyse(context: AnalysisContext) -> AnalysisResult:
    found = survey(context.graph, context.owned_weights)
    hosts = {op.node: context.graph.host_of(op).node for op in context.graph.every_op}
    hosted: dict[Node, list[WeightUse]] = defaultdict(list)
    for node, uses in found.uses.items():
        hosted[hosts[node]] += [use for use in uses if use.first]
    rows = {node: _row(hosted[node], found.sparse(node, work)) for node, work in context.costs.of_nodes.items()}
    return AnalysisResult(rows, diagnostics=found.diagnostics)


def _row(weights: list[WeightUse], sparse: NodeCost | None) -> SparsityOnRows:
    prunable = sum(use.size for use in weights)
    counted = [use.census for use in weights if use.census]
    zeroed = sum(census.zeros for census in counted) if len(counted) == len(weights) else None
    return SparsityOnRows(
        prunable_params=prunable,
        zeroed_params=zeroed,
        sparsity=share_of_zeros(prunable, zeroed),
        sparse_macs=sparse.macs if sparse else None,
        sparse_flops=sparse.flops if sparse else None,
        weight_structure=None if zeroed is None else combined(census.structure for census in counted),
    )
