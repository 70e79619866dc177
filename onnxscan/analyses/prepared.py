"""A model that is loaded once, and then evaluated at any input sizes."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

from onnxscan.analyses.cost import Costs, count, price
from onnxscan.analyses.fed import fed_notes
from onnxscan.analyses.folded import folded_notes
from onnxscan.analyses.liveness import Lifetimes, Liveness, lifetimes_of, liveness
from onnxscan.analyses.modules.tree import Module, module_tree
from onnxscan.analyses.parameters import OwnedWeight, ParameterCount, add_weights, owned_weights
from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Model
from onnxscan.infer.inference import Inference
from onnxscan.infer.inputs import Sizes
from onnxscan.infer.observed import Observed
from onnxscan.report import Totals
from onnxscan.sizing.choose import ChosenSizes, choose
from onnxscan.support.arguments import Request


class Structure:
    """What follows from which nodes run, whatever the sizes of their tensors. Each part is worked out on first use."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    @cached_property
    def owned_weights(self) -> list[OwnedWeight]:
        return owned_weights(self._graph)

    @cached_property
    def weights(self) -> ParameterCount:
        return add_weights(self.owned_weights)

    @cached_property
    def modules(self) -> list[Module]:
        return module_tree(self._graph)

    @cached_property
    def lifetimes(self) -> Lifetimes:
        return lifetimes_of(self._graph)

    @cached_property
    def diagnostics(self) -> list[Finding]:
        return [*fed_notes(self._graph), *folded_notes(self._graph)]


@dataclass(eq=False, repr=False)
class Evaluation:
    """A model at one choice of sizes. Its totals need no row for any node."""

    graph: Graph
    structure: Structure
    costs: Costs

    @cached_property
    def liveness(self) -> Liveness:
        return liveness(self.graph, self.structure.lifetimes)

    @property
    def totals(self) -> Totals:
        weights, work = self.structure.weights, self.costs.total
        return Totals(
            params=weights.params,
            buffers=weights.buffers,
            weight_bytes=weights.nbytes,
            macs=work.macs,
            flops=work.flops,
            dmas=work.dmas,
            bytes_moved=work.bytes_moved,
            peak_activation_bytes=self.liveness.peak_bytes,
            activations_complete=not self.liveness.uncertain,
        )


class PreparedModel:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.inference = Inference(model, price)
        self._latest: tuple[Hashable, Structure] | None = None

    def choose(self, request: Request) -> ChosenSizes:
        return choose(self.inference, request)

    def graph_at(self, sizes: Sizes, observed: Observed | None = None) -> Graph:
        return self.inference.graph_at(sizes, observed)

    def evaluate(self, graph: Graph, convention: str = "standard") -> Evaluation:
        """Only control flow and faults change the structure, so the latest one nearly always serves again."""
        key = _structure_key(graph)
        if self._latest is None or self._latest[0] != key:
            self._latest = key, Structure(graph)
        structure = self._latest[1]
        return Evaluation(graph, structure, count(graph, convention, structure.lifetimes.in_place))


def _structure_key(graph: Graph) -> Hashable:
    """An input may stand in for an initializer, and a fault leaves types and origins unknown."""
    inputs = tuple([tensor.name for tensor in graph.inputs])
    faults = tuple([(note.code, note.node) for note in graph.diagnostics])
    return inputs, faults, tuple([op.node for op in graph.ops]), tuple([op.repeat for op in graph.ops])
