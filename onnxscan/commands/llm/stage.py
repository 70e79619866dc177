"""One file of a language model, evaluated at any point of a request."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from onnxscan.analyses.cost import Costs
from onnxscan.analyses.prepared import Evaluation, PreparedModel
from onnxscan.case import Case
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Graph, Operation, Tensor
from onnxscan.graph.opening import open_model
from onnxscan.graph.types import tensor_type_of
from onnxscan.infer.inputs import Sizes
from onnxscan.runtime.ports import CacheKind, Content, Port, Position
from onnxscan.support.arguments import Request

_DECIDING = (Content.HAS_PAST, Content.PAST_LENGTH, Content.TOTAL_LENGTH, Content.BOUNDS)
"""Inputs whose values a branch, a shape or a cost may depend on."""


class Stage:
    def __init__(self, path: Path, name: str | None = None, logits: str = "logits") -> None:
        self.path = path
        self.name = name or path.name
        self.logits = logits
        self.prepared = PreparedModel(open_model(path))
        self.model = self.prepared.model
        self.ports: list[Port] = []

    def graph_at(self, at: Position) -> Graph:
        declared = self.model.body.declared
        types = {port.name: tensor_type_of(declared[port.name])._replace(dims=port.shape_at(at)) for port in self.ports}
        values = {port.name: port.value_at(at) for port in self.ports if _decides(port, at)}
        return self.prepared.graph_at(Sizes(types, values=values))

    def pass_at(self, at: Position) -> "ForwardPass":
        return ForwardPass(self, at, self.prepared.evaluate(self.graph_at(at)))

    @cached_property
    def usual_pass(self) -> "ForwardPass":
        """A pass at the sizes that a scan assumes, for a file whose inputs the request does not describe."""
        return ForwardPass(self, Position(1, 0, 0), Case(self.prepared, Request()).evaluation)

    @property
    def caches(self) -> list[Port]:
        return [port for port in self.ports if port.cache_kind]


def _decides(port: Port, at: Position) -> bool:
    if port.content is Content.POSITIONS:  # They are held against their table, for which one token is enough.
        return at.batch == at.new == 1
    return port.content in _DECIDING or (port.content is Content.ONES and not port.axes)


@dataclass(eq=False, repr=False)
class ForwardPass:
    stage: Stage
    at: Position
    evaluation: Evaluation

    @property
    def graph(self) -> Graph:
        return self.evaluation.graph

    @cached_property
    def inputs(self) -> dict[str, Tensor]:
        return {tensor.name: tensor for tensor in self.graph.inputs}

    @cached_property
    def outputs(self) -> dict[str, Tensor]:
        return dict(zip(self.stage.model.body.outputs, self.graph.outputs, strict=True))

    @property
    def result(self) -> Tensor:
        """The logits, or an encoder's hidden states."""
        return self.outputs.get(self.stage.logits) or self.graph.outputs[0]

    @cached_property
    def matmuls(self) -> list[Operation]:
        """The ops that have MACs."""
        costs = self.evaluation.costs.of_nodes
        return [op for op in self.graph.ops if (work := costs.get(op.node)) and work.macs]

    @cached_property
    def costs(self) -> Costs:
        """The costs of the pass, with only the new tokens written to a shared buffer.

        A scan counts the whole present as written.
        """
        costs = self.evaluation.costs
        of_nodes = dict(costs.of_nodes)
        for port in self.stage.caches:
            if port.cache_kind in (CacheKind.SHARED, CacheKind.SLIDING):
                for op in self.graph.readers.get(self.inputs[port.name], ()):
                    if (work := of_nodes[op.node]) and work.bytes_moved:
                        of_nodes[op.node] = work._replace(bytes_moved=work.bytes_moved - self._kept_bytes(port))
        return costs._replace(of_nodes=of_nodes)

    def _kept_bytes(self, port: Port) -> int:
        """Count the bytes of the tokens that are in the cache both before and after this pass."""
        cache = self.inputs[port.name]
        with suppress(*NO_RESULT):
            slots = cache.shape[-2]
            kept = min(self.at.past, slots - self.at.new) if port.cache_kind is CacheKind.SLIDING else self.at.past
            return cache.nbytes // slots * max(0, kept)
        return 0
