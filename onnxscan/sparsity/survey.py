"""Find the weights of a graph and take the census of each."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from onnxscan.graph import dtypes
from onnxscan.graph.fed import fed_weights
from onnxscan.graph.ir import BIND, MALFORMED, Graph, Op, Origin, Tensor, Unknown
from onnxscan.graph.parameters import Holding, logical_size, stored_behind, with_idle
from onnxscan.graph.roles import DEQUANTISERS, QUANTISERS, VIEWS, Role, has_roles, roles
from onnxscan.graph.weights import WeightsUnavailable
from onnxscan.report import Diagnostic
from onnxscan.sparsity.census import Census, count_non_finite, take_census
from onnxscan.sparsity.layout import stored_form, weight_of
from onnxscan.sparsity.stream import stream_of
from onnxscan.support.progress import Progress

_KEEP_COUNT = VIEWS | DEQUANTISERS | QUANTISERS | {"Transpose", "Cast", "CastLike"}
_ASSEMBLING = _KEEP_COUNT | {"Slice", "Split", "Concat"}
"""MXNet cuts an LSTM's weights out of one vector by the input's shape, and they still are weights."""
_UNREADABLE = (WeightsUnavailable, Unknown, RecursionError, *MALFORMED)


class Use(NamedTuple):
    """One op's use of a weight."""

    size: int
    census: Census | None
    first: bool
    """A weight with several readers is prunable once, though it saves products in each."""


@dataclass
class Survey:
    """By node name, so that it serves the same model at any input size."""

    uses: dict[str, list[Use]] = field(default_factory=dict)
    diagnostics: list[Diagnostic] = field(default_factory=list)


def survey(graph: Graph, held: list[Holding]) -> Survey:
    learned = {stored_behind(holding.tensor) for holding in held if holding.tensor and holding.params}
    ops = {op.node: op for op, _ in with_idle(graph, graph.ops) if not op.free}.values()
    slots = [(op, index) for op in ops for index in _weight_inputs(op, learned)]
    sizes = [logical_size(stored_form(op.inputs[index]), op) for op, index in slots]
    result, seen = Survey(), set()
    missing = any(note.code == "weights_missing" for note in graph.diagnostics)
    with Progress("Reading weights", sum(sizes)) as progress, np.errstate(all="ignore"):
        for (op, index), size in zip(slots, sizes, strict=True):
            census, root = None, _root(op.inputs[index])
            try:
                census = take_census(weight_of(op, index), progress.advance)
                result.diagnostics += _non_finite(op, op.inputs[index], census.structure.non_finite)
            except _UNREADABLE as error:
                if not missing:
                    reason = error if isinstance(error, WeightsUnavailable) else "it cannot be computed"
                    message = f"The sparsity of the weight of {op} is unknown: {reason}."
                    result.diagnostics.append(Diagnostic(code="unknown_sparsity", node=op.node.name, message=message))
            result.uses.setdefault(op.node.name, []).append(Use(size, census, root not in seen))
            seen.add(root)
        for op in ops:
            result.diagnostics += _check_others(op)
            for tensor in fed_weights(op, graph.inputs):
                size = tensor.size if tensor.form.known else 0
                result.uses.setdefault(op.node.name, []).append(Use(size, None, tensor not in seen))
                seen.add(tensor)
    result.diagnostics += _unexamined(held)
    return result


def _unexamined(held: list[Holding]) -> Iterator[Diagnostic]:
    """Matrices that go to an operator of which it is not known what it does with them."""
    matrices = [h for h in held if h.params and h.tensor and len(h.tensor.form.dims or ()) > 1]
    if foreign := [holding for holding in matrices if not has_roles(holding.owner)]:
        op, count = foreign[0].owner, sum(holding.params for holding in foreign)
        message = f"{count:,} parameters, from {op} on, go to operators whose weights are not known, and are left out."
        yield Diagnostic(code="unknown_sparsity", node=op.node.name, message=message)


def _weight_inputs(op: Op, learned: Set[object]) -> Iterator[int]:
    for index, role in enumerate(roles(op)):
        tensor = stored_form(op.inputs[index])
        is_constant = role is Role.WEIGHT and tensor.origin is not Origin.DATA and tensor.form.known
        if is_constant and tensor.size and not learned.isdisjoint(_stored_ancestors(tensor)):
            yield index


def _stored_ancestors(tensor: Tensor) -> Iterator[object]:
    pending, seen = [tensor], {tensor}
    while pending:
        tensor = pending.pop()
        if tensor.stored:
            yield tensor.stored
        elif tensor.producer and (tensor.origin is Origin.CONSTANT or tensor.producer.key in _ASSEMBLING):
            pending += [source for source in tensor.producer.inputs if source not in seen]
            seen.update(tensor.producer.inputs)


def _root(tensor: Tensor) -> object:
    """What two readers of one weight have in common, even if one of them transposes it."""
    tensor = stored_form(tensor)
    while not stored_behind(tensor) and tensor.producer and tensor.producer.key in _KEEP_COUNT - {BIND}:
        tensor = tensor.producer.inputs[0]
    return tensor.stored or tensor


def _check_others(op: Op) -> Iterator[Diagnostic]:
    """A NaN in a bias, a norm or an embedding spoils a model just as well."""
    for tensor, role in zip(op.inputs, roles(op), strict=True):
        is_checked = role in (Role.BIAS, Role.AFFINE, Role.TABLE, Role.STATISTIC) or (
            op.key == "Add"
            and any(x.producer and x.producer.key == "MatMul" for x in op.inputs)
            and len(tensor.form.dims or ()) == 1
        )
        if is_checked and tensor.dtype in dtypes.FLOATS and stored_behind(tensor):
            try:
                yield from _non_finite(op, tensor, count_non_finite(stream_of(tensor)))
            except _UNREADABLE:
                continue


def _non_finite(op: Op, tensor: Tensor, count: int) -> Iterator[Diagnostic]:
    if count:
        message = f"{tensor.name}, which {op} reads, holds {count:,} NaN or infinite values."
        yield Diagnostic(code="non_finite_weights", node=op.node.name, message=message)
