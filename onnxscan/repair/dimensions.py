"""Which axes of the inputs a name such as batch or height stands for."""

import re
from collections.abc import Iterator

from onnxscan.edit.faults import CannotRewrite
from onnxscan.errors import UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.ir import Graph, Operation, Tensor
from onnxscan.graph.model import Model
from onnxscan.graph.signature import Role
from onnxscan.graph.types import declared_dims
from onnxscan.infer.inputs import dimension_names
from onnxscan.ops.entry import Kind, entry_of, kind_of
from onnxscan.ops.lanes import keeps_its_axes, lanes_of
from onnxscan.sizing.hints import open_axes

BATCH = "batch"
_FROM_THE_END = {"width": -1, "height": -2, "depth": -3}
_LENGTHS = "length", "sequence", "seq", "sequence_length", "seq_len", "time"
_MOST_COLOURS = 4


def open_batch_of(model: Model) -> str | None:
    """Name the dimension of the batch, if the file declares one."""
    named = [name for each in model.inputs for name in open_axes(model, each).values() if BATCH in name.lower()]
    first = model.inputs[0] if model.inputs else None
    is_a_vector = first is None or len(declared_dims(model.body.declared[first]) or ()) < 2
    leading = None if first is None or is_a_vector else open_axes(model, first).get(0)
    cells = [node for node in model.body.nodes if entry_of(node).kind is Kind.RECURRENT]
    is_a_length = re.search(r"seq|len|time|^t$", (leading or "").lower()) or any(x.inputs[0] == first for x in cells)
    return next(iter(named), None if is_a_length else leading)


def batch_axes(graph: Graph) -> dict[str, int]:
    """Find the batch's axis in each input that has one, or raise CannotRewrite.

    Any other input is the same for all samples.
    """
    model = graph.model
    name = open_batch_of(model)
    if name is not None:
        return dict(_declared_as_the_batch(model, name))
    shaped = [tensor for tensor in graph.inputs if tensor.type.known and tensor.type.kind == "tensor" and tensor.shape]
    if not shaped:
        raise CannotRewrite("no input has an axis that could be the batch")
    lead = next((tensor for tensor in shaped if len(tensor.shape) > 1), shaped[0])
    size = lead.shape[_axis_in(lead, graph)]
    axes = {tensor.name: _axis_in(tensor, graph) for tensor in shaped}
    axes |= {x.name: 1 for x in shaped if len(x.shape) > 3 and x.shape[0] != size == x.shape[1] and x is not lead}
    return {
        x.name: axes[x.name] for x in (lead, *shaped) if x.shape[axes[x.name]] == size and not _is_a_setting(x, graph)
    }


def _declared_as_the_batch(model: Model, name: str) -> Iterator[tuple[str, int]]:
    """Yield each input and axis of the batch. Without a name, it is the first axis wherever that is open."""
    for each in model.inputs:
        for axis, own in open_axes(model, each).items():
            if own == name or (name.endswith("[0]") and own == f"{each}[0]"):
                yield each, axis


def _axis_in(tensor: Tensor, graph: Graph) -> int:
    """Find the batch's axis: the first, unless time or layers come before it, as in a cell's input and state."""
    cells = [op for op in graph.readers.get(tensor, []) if kind_of(op) is Kind.RECURRENT]
    if cells:
        return lanes_of(cells[0])[0].inputs.get(cells[0].inputs.index(tensor), 0)
    may_have_time_first = len(tensor.shape) == 3 and tensor.shape[0] > 1 and tensor.shape[1] == 1
    return 1 if may_have_time_first and not _has_channels(tensor, graph) else 0


def _has_channels(tensor: Tensor, graph: Graph) -> bool:
    """Whether a convolution or a pool reads it, perhaps after a normalisation."""
    seen = {tensor}
    pending = [tensor]
    while pending:
        for op in graph.readers.get(pending.pop(), ()):
            if kind_of(op) in (Kind.CONVOLUTION, Kind.POOL):
                return True
            if keeps_its_axes(op) and op.output not in seen:
                seen.add(op.output)
                pending.append(op.output)
    return False


def _is_a_setting(tensor: Tensor, graph: Graph) -> bool:
    """Whether an input is a setting, such as a flag or a size to resize to."""

    def is_steered(op: Operation) -> bool:
        return bool(op.node.bodies) or tensor in op.given(Role.CONTROL)

    return len(tensor.shape) == 1 and any(map(is_steered, graph.readers.get(tensor, ())))


def axes_named(graph: Graph, name: str) -> list[tuple[str, int]]:
    """Find the axes of a dimension other than the batch. A fixed axis takes along the like axes of other inputs."""
    model = graph.model
    declared = [(each, axis) for each in model.inputs for axis, own in open_axes(model, each).items() if own == name]
    if declared:
        return declared
    inputs = [tensor for tensor in graph.inputs if tensor.type.kind == "tensor" and tensor.type.known]
    by_place = {f"{x.name}[{axis}]": (x, axis) for x in inputs for axis in range(len(x.shape))}
    axis = _axis_called(name.lower(), inputs[0], graph) if inputs else None
    if name not in by_place and axis is None:
        known = ", ".join(dict.fromkeys([BATCH, *dimension_names(model)[0], "height", "width", "depth", "length"]))
        example = "".join(f", or an axis as in {each}[1]" for each in model.inputs[:1])
        raise UsageError(f"--open finds no dimension {name} in this model. It takes {known}{example}")
    first, axis = by_place.get(name) or (inputs[0], axis or 0)
    return [(x.name, axis) for x in inputs if x.shape[axis : axis + 1] == (first.shape[axis],) and _is_alike(x, first)]


def _is_alike(tensor: Tensor, first: Tensor) -> bool:
    """Whether an input goes with the first, as a mask or a list of ids does, and a vector of features does not."""
    return len(tensor.shape) == len(first.shape) or tensor.dtype not in dtypes.FLOATS or "mask" in tensor.name.lower()


def _axis_called(word: str, tensor: Tensor, graph: Graph) -> int | None:
    shape = tensor.shape
    if word in _LENGTHS and len(shape) in (2, 3):
        return len(shape) - 1 if _has_channels(tensor, graph) else 1 - _axis_in(tensor, graph)
    if word not in _FROM_THE_END or len(shape) < 4:
        return None
    has_colours_last = shape[-1] <= _MOST_COLOURS < shape[1] and not _has_channels(tensor, graph)
    axis = len(shape) + _FROM_THE_END[word]
    if axis < 2:
        return None
    return axis - 1 if has_colours_last else axis
