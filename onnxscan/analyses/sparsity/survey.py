"""Find the weights of a graph and take the census of each."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from onnxscan.analyses.cost import NodeCost
from onnxscan.analyses.fed import fed_weights
from onnxscan.analyses.parameters import OwnedWeight
from onnxscan.analyses.sparsity.census import Census, count_non_finite, take_census
from onnxscan.analyses.sparsity.lineage import Lineages
from onnxscan.findings import Finding
from onnxscan.graph import dtypes
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Graph, Operation, Origin, Tensor
from onnxscan.graph.model import Node
from onnxscan.graph.signature import ANY_INPUTS, Role
from onnxscan.graph.weights import WeightsUnavailable
from onnxscan.ops.idioms import adds_a_bias, stored_behind
from onnxscan.ops.layout import as_stored, unpacked_size, weight_of
from onnxscan.ops.streams import stream_of
from onnxscan.support.progress import Progress

MOST_STEPS = 200
"""From a stored tensor to a weight. Each reader takes them anew."""

_UNREADABLE = (WeightsUnavailable, RecursionError, *NO_RESULT)


class WeightUse(NamedTuple):
    """One op's use of a weight."""

    size: int
    census: Census | None
    first: bool
    """A weight with several readers is prunable once, though it saves products in each."""


@dataclass
class Survey:
    """By node, so that it serves the same model at any input size."""

    uses: dict[Node, list[WeightUse]] = field(default_factory=dict)
    diagnostics: list[Finding] = field(default_factory=list)

    def sparse(self, node: Node, dense: NodeCost | None) -> NodeCost | None:
        """Every weight of an op takes part in equally many products, so its zeros save their share of them."""
        if dense is None or node not in self.uses:
            return dense
        counted = [use.census for use in self.uses[node] if use.census]
        if len(counted) < len(self.uses[node]):
            return None
        zeros, size = sum(census.zeros for census in counted), sum(census.size for census in counted)
        saved = dense.weight_macs * zeros // max(size, 1)
        return dense._replace(macs=dense.macs - saved, flops=dense.flops - 2 * saved)


def survey(graph: Graph, held: list[OwnedWeight]) -> Survey:
    lineages = Lineages({stored_behind(holding.tensor) for holding in held if holding.tensor and holding.params})
    ops = {op.node: op for op in graph.every_op if not op.free}.values()
    slots = [(op, index) for op in ops for index in _weight_inputs(op, lineages)]
    sizes = [unpacked_size(as_stored(op.inputs[index]), op) for op, index in slots]
    result, seen = Survey(), set()
    with Progress("Reading weights", sum(sizes)) as progress, np.errstate(all="ignore"):
        for (op, index), size in zip(slots, sizes, strict=True):
            lineage = lineages.of(as_stored(op.inputs[index]))
            census, root = None, lineage.root
            try:
                if lineage.steps > MOST_STEPS:
                    raise WeightsUnavailable(f"the graph computes it in more than {MOST_STEPS} steps")
                census = take_census(weight_of(op, index), progress.advance)
                result.diagnostics += _non_finite(op, op.inputs[index], census.structure.non_finite)
            except _UNREADABLE as error:
                if not graph.model.why_weights_are_missing:  # That has a diagnostic of its own.
                    reason = error if isinstance(error, WeightsUnavailable) else "it cannot be computed"
                    message = f"The sparsity of the weight of {op} is unknown: {reason}."
                    result.diagnostics.append(Finding(code="unknown_sparsity", nodes=(op.node.name,), message=message))
            result.uses.setdefault(op.node, []).append(WeightUse(size, census, root not in seen))
            seen.add(root)
        for op in ops:
            result.diagnostics += _check_others(op)
            for tensor in fed_weights(graph, op):
                size = tensor.size if tensor.type.known else 0
                result.uses.setdefault(op.node, []).append(WeightUse(size, None, tensor not in seen))
                seen.add(tensor)
    result.diagnostics += _unexamined(held)
    return result


def _unexamined(held: list[OwnedWeight]) -> Iterator[Finding]:
    """Matrices that go to an operator of which it is not known what it does with them."""
    matrices = [h for h in held if h.params and h.tensor and len(h.tensor.type.dims or ()) > 1]
    if foreign := [holding for holding in matrices if _is_foreign(holding.owner)]:
        op, count = foreign[0].owner, sum(holding.params for holding in foreign)
        message = f"{count:,} parameters, from {op} on, go to operators whose weights are not known, and are left out."
        yield Finding(code="unknown_sparsity", nodes=(op.node.name,), message=message)


def _is_foreign(op: Operation) -> bool:
    return op.signature is ANY_INPUTS and op.node.domain not in ("", "ai.onnx.ml")


def _weight_inputs(op: Operation, lineages: Lineages) -> Iterator[int]:
    for index, role in enumerate(op.roles):
        tensor = as_stored(op.inputs[index])
        is_constant = role is Role.WEIGHT and tensor.origin is not Origin.DATA and tensor.type.known
        if is_constant and tensor.size and lineages.of(tensor).is_learned:
            yield index


def _check_others(op: Operation) -> Iterator[Finding]:
    """A NaN in a bias, a norm or an embedding spoils a model just as well."""
    for tensor, role in zip(op.inputs, op.roles, strict=True):
        is_bias = adds_a_bias(op) and len(tensor.type.dims or ()) == 1
        is_checked = is_bias or role in (Role.BIAS, Role.AFFINE, Role.TABLE, Role.STATISTIC)
        if is_checked and tensor.dtype in dtypes.FLOATS and stored_behind(tensor):
            try:
                yield from _non_finite(op, tensor, count_non_finite(stream_of(tensor)))
            except _UNREADABLE:
                continue


def _non_finite(op: Operation, tensor: Tensor, count: int) -> Iterator[Finding]:
    if count:
        message = f"{tensor.name}, which {op} reads, holds {count:,} NaN or infinite values."
        yield Finding(code="non_finite_weights", nodes=(op.node.name,), message=message)
