"""Run the further analyses, and put what each finds in the terms of a report.

Each is imported when it is asked for, so that a plain scan does not wait for any of them.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from onnxscan.cost.count import Costs
from onnxscan.graph.ir import Graph, Op
from onnxscan.graph.parameters import with_idle
from onnxscan.graph.structure import Node
from onnxscan.report import Diagnostic, gflops_per_s, sparsity_of
from onnxscan.report.sparsity import combined

if TYPE_CHECKING:
    from onnxscan.runtime.measure import Measurement
    from onnxscan.sparsity.survey import Survey, Use


@dataclass
class Findings:
    graph: Graph
    costs: Costs
    of_report: dict[str, Any] = field(default_factory=dict)
    of_nodes: dict[Node, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    analyses: list[str] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def add_receptive_fields(self) -> None:
        from onnxscan.receptive.fields import receptive_fields

        fields = receptive_fields(self.graph)
        self.analyses.append("receptive_field")
        self.diagnostics += fields.diagnostics
        self.of_report |= {"receptive_field": next(iter(fields.of_model), None), "receptive_fields": fields.of_model}
        for op, found in fields.of_ops.items():
            self.of_nodes[op.node] |= {"receptive_field": found, "remaining_field": fields.remaining.get(op)}

    def add_sparsity(self, survey: "Survey") -> None:
        self.analyses.append("sparsity")
        self.diagnostics += survey.diagnostics
        hosted: dict[Node, list[Use]] = defaultdict(list)
        for node, host in {op.node: host.node for op, host in with_idle(self.graph, self.graph.ops)}.items():
            hosted[host] += survey.uses.get(node.name, [])
        for node, ops in self.graph.visits.items():
            self.of_nodes[node] |= _zeros(hosted[node]) | self._savings(ops, survey.uses.get(node.name, []))

    def add_measurement(self, measurement: "Measurement") -> None:
        self.analyses.append("measure")
        self.diagnostics += measurement.diagnostics
        self.of_report["measured"] = measurement.whole
        for node, ops in self.graph.visits.items():
            if found := measurement.nodes.get(node):
                figures = self.costs.of_all(ops)
                self.of_nodes[node] |= {
                    **found,
                    "gflops_per_s": gflops_per_s(figures.flops if figures else None, found["time_ms"]),
                }

    def _savings(self, ops: list[Op], uses: "list[Use]") -> dict[str, Any]:
        """Every weight of an op takes part in equally many products, so its zeros save their share of them."""
        dense = self.costs.of_all(ops)
        counted = [use.census for use in uses if use.census]
        if dense is None or len(counted) < len(uses):
            return {"sparse_macs": None, "sparse_flops": None}
        zeros, size = sum(census.zeros for census in counted), sum(census.size for census in counted)
        saved = dense.weight_macs * zeros // max(size, 1)
        return {"sparse_macs": dense.macs - saved, "sparse_flops": dense.flops - 2 * saved}


def _zeros(uses: "list[Use]") -> dict[str, Any]:
    own = [use for use in uses if use.first]
    counted = [use.census for use in own if use.census]
    zeroed = sum(census.zeros for census in counted) if len(counted) == len(own) else None
    structure = None if zeroed is None else combined(census.structure for census in counted)
    return {**sparsity_of(sum(use.size for use in own), zeroed), "weight_structure": structure}
