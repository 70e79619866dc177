"""Zeros among the weights, and the products that they save."""

from collections import defaultdict

from onnxscan.analyses.cost import Work
from onnxscan.analyses.sparsity.survey import Use, survey
from onnxscan.analyses.subject import Findings, Subject
from onnxscan.graph.model import Node
from onnxscan.report.sparsity import OnRows, combined, share_of_zeros


def analyse(subject: Subject) -> Findings:
    found = survey(subject.graph, subject.holdings)
    hosts = {op.node: subject.graph.host_of(op).node for op in subject.graph.every_op}
    hosted: dict[Node, list[Use]] = defaultdict(list)
    for node, uses in found.uses.items():
        hosted[hosts[node]] += [use for use in uses if use.first]
    rows = {node: _row(hosted[node], found.sparse(node, work)) for node, work in subject.costs.of_nodes.items()}
    return Findings(rows, diagnostics=found.diagnostics)


def _row(weights: list[Use], sparse: Work | None) -> OnRows:
    prunable = sum(use.size for use in weights)
    counted = [use.census for use in weights if use.census]
    zeroed = sum(census.zeros for census in counted) if len(counted) == len(weights) else None
    return OnRows(
        prunable_params=prunable,
        zeroed_params=zeroed,
        sparsity=share_of_zeros(prunable, zeroed),
        sparse_macs=sparse.macs if sparse else None,
        sparse_flops=sparse.flops if sparse else None,
        weight_structure=None if zeroed is None else combined(census.structure for census in counted),
    )
