"""Count a model that was exported for one batch size at another.

The exporter has written the old size into the targets of Reshapes and Resizes, and into constants that are joined to
the data. Such a node gets the shape that it had as exported, with the batch scaled.
"""

from dataclasses import dataclass, field
from math import prod

from onnxscan.graph.ir import CONSTANT, DATA, Graph, Operation, Shape, TensorType
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Kind, Moves, entry_of


@dataclass
class Rebatch:
    exported: dict[Node, Operation]
    old: int
    new: int
    _outer: dict[int, int] = field(default_factory=dict)
    """For an axis that a Reshape has merged the batch into, by its size: the size of what comes before the batch."""

    def types(self, op: Operation) -> list[TensorType] | None:
        """The outputs of an op that has the old batch size baked in. None for any other op."""
        exported, entry = self.exported.get(op.node), entry_of(op.node)
        if exported is None or exported.failed or op.origin is not DATA or not _has_baked_constant(op):
            return None
        data = next(index for index, tensor in enumerate(op.inputs) if tensor.origin is DATA)
        if not all(tensor.type.known for tensor in (op.inputs[data], exported.inputs[data], *exported.outputs)):
            return None
        before, now = exported.inputs[data].shape, op.inputs[data].shape
        axis = next((axis for axis in range(len(before)) if now == self._scaled(before, axis)), None)
        if axis is None or not exported.outputs[0].shape:
            return None
        if entry.kind is Kind.CONCATENATION and exported.outputs[0].shape[axis] != before[axis]:
            return None  # It joins along the batch, so the constant need not grow.
        types = []
        for tensor in exported.outputs:
            shape, place = tensor.shape, axis
            if entry.moves is Moves.ALL:
                place = self._after_reshape(before, axis, shape)
            elif entry.kind is Kind.RECURRENT and axis > 0:
                place = len(shape) - 2
            if shape and shape[place] * self.new % self.old:
                return None
            types.append(tensor.type._replace(dims=self._scaled(shape, place)) if shape else tensor.type)
        return types

    def _scaled(self, shape: Shape, axis: int) -> Shape:
        return (*shape[:axis], shape[axis] * self.new // self.old, *shape[axis + 1 :])

    def _after_reshape(self, before: Shape, axis: int, after: Shape) -> int:
        """The axis that gets the batch, which keeps its place in the order of the elements."""
        outer = prod(before[:axis]) * self._outer.get(before[axis], 1)
        starts = [prod(after[:place]) for place in range(len(after))]
        own = [place for place, size in enumerate(after) if size == self.old]
        for place in sorted(own, key=lambda place: starts[place] != outer):
            if prod(before[:axis]) <= starts[place] <= prod(before[: axis + 1]):
                return place
        place = next((place for place, size in enumerate(after) if starts[place] * size > outer), len(after) - 1)
        if place == len(after) - 1 > 0 and axis > 0:
            place -= 1  # A batch of 1 that lay between two axes joins the rows, if all that follows is the features.
        if after and starts[place]:
            self._outer[after[place]] = max(1, outer // starts[place])
        return place


def rebatch_of(exported: Graph, types: dict[str, TensorType]) -> Rebatch | None:
    """If the inputs differ from those of the export only in one axis each, and all by the same change."""
    changes = set()
    for tensor in exported.inputs:
        old, new = tensor.type.dims or (), types[tensor.name].dims or ()
        changed = [(axis, a, b) for axis, (a, b) in enumerate(zip(old, new, strict=False)) if a != b]
        is_first = tensor is exported.inputs[0]
        if len(changed) > 1 or (is_first and changed and changed[0][0] != 0):
            return None
        changes |= {(a, b) for _, a, b in changed}
    if len(changes) != 1:
        return None
    ((old_size, new_size),) = changes
    return Rebatch(exported.last_visits, old_size, new_size) if old_size and new_size else None


def _has_baked_constant(op: Operation) -> bool:
    entry = entry_of(op.node)
    if entry.kind in (Kind.CONCATENATION, Kind.RECURRENT):
        return any(tensor.origin is CONSTANT for tensor in op.given(Role.DATA))
    return entry.fixed_size is not None and entry.fixed_size.holds_batch and entry.fixed_size.applies(op)
