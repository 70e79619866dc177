"""Which axes of the inputs a name such as batch or height stands for."""

from collections.abc import Iterator

from onnxscan.edit.faults import CannotRewrite
from onnxscan.errors import UsageError
from onnxscan.graph.ir import Graph, Operation, Tensor
from onnxscan.graph.model import Model
from onnxscan.graph.signature import Role
from onnxscan.graph.types import declared_dims
from onnxscan.infer.inputs import dimension_names
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.lanes import lanes_of
from onnxscan.sizing.hints import open_axes

BATCH = "batch"
_FROM_THE_END = {"width": -1, "height": -2, "depth": -3}
_LENGTHS = "length", "sequence", "seq", "sequence_length", "seq_len", "time"
_MOST_COLOURS = 4


def open_batch_of(model: Model) -> str | None:
    """The dimension, if the file declares one for the batch."""
    named = [name for each in model.inputs for name in open_axes(model, each).values() if BATCH in name.lower()]
    first = model.inputs[0] if model.inputs else None
    is_a_vector = first is None or len(declared_dims(model.body.declared[first]) or ()) < 2
    leading = None if first is None or is_a_vector else open_axes(model, first).get(0)
    is_a_length = leading is not None and any(word in leading.lower() for word in ("seq", "len", "time"))
    return next(iter(named), None if is_a_length else leading)


def batch_axes(graph: Graph) -> dict[str, int]:
    """Of each input that has one. Any other input is the same for all samples. Raises CannotRewrite."""
    model, name = graph.model, open_batch_of(graph.model)
    if name is not None:
        return dict(_declared_as_the_batch(model, name))
    shaped = [tensor for tensor in graph.inputs if tensor.type.known and tensor.type.kind == "tensor" and tensor.shape]
    if not shaped:
        raise CannotRewrite("no input has an axis that could be the batch")
    lead = next((tensor for tensor in shaped if len(tensor.shape) > 1), shaped[0])
    size = lead.shape[_axis_in(lead, graph)]
    axes = {tensor.name: _axis_in(tensor, graph) for tensor in shaped}
    return {
        x.name: axes[x.name] for x in (lead, *shaped) if x.shape[axes[x.name]] == size and not _is_a_setting(x, graph)
    }


def _declared_as_the_batch(model: Model, name: str) -> Iterator[tuple[str, int]]:
    """If it has no name, it is the first axis of each input that leaves that open."""
    for each in model.inputs:
        for axis, own in open_axes(model, each).items():
            if own == name or (name.endswith("[0]") and own == f"{each}[0]"):
                yield each, axis


def _axis_in(tensor: Tensor, graph: Graph) -> int:
    """The first, unless time or layers come before it, as in the input and the state of a recurrent cell."""
    readers = graph.readers.get(tensor, [])
    for op in [each for each in readers if kind_of(each) is Kind.RECURRENT]:
        return lanes_of(op)[0].inputs.get(op.inputs.index(tensor), 0)
    has_channels = any(kind_of(op) in (Kind.CONVOLUTION, Kind.POOL) for op in readers)
    return int(len(tensor.shape) == 3 and tensor.shape[0] > 1 == tensor.shape[1] and not has_channels)


def _is_a_setting(tensor: Tensor, graph: Graph) -> bool:
    """Such as a flag, or a size to resize to."""

    def is_steered(op: Operation) -> bool:
        return bool(op.node.bodies) or tensor in op.given(Role.CONTROL)

    return len(tensor.shape) == 1 and any(map(is_steered, graph.readers.get(tensor, ())))


def axes_named(graph: Graph, name: str) -> list[tuple[str, int]]:
    """For a dimension that is not the batch. A fixed axis takes along the like axes of the other inputs."""
    model = graph.model
    declared = [(each, axis) for each in model.inputs for axis, own in open_axes(model, each).items() if own == name]
    if declared:
        return declared
    shapes = {tensor.name: tensor.shape for tensor in graph.inputs if tensor.type.known}
    first, axis = _fixed_axis(shapes, name) or (None, 0)
    if first is None:
        known = ", ".join(dict.fromkeys([BATCH, *dimension_names(model)[0], "height", "width", "depth", "length"]))
        raise UsageError(f"--open finds no dimension {name}. It takes {known}, or an axis as in {model.inputs[0]}[1]")
    return [(each, axis) for each, shape in shapes.items() if shape[axis : axis + 1] == (shapes[first][axis],)]


def _fixed_axis(shapes: dict[str, tuple[int, ...]], name: str) -> tuple[str, int] | None:
    for each, shape in shapes.items():
        for axis in range(len(shape)):
            if name == f"{each}[{axis}]":
                return each, axis
    first, shape = next(iter(shapes.items()), ("", ()))
    if name.lower() in _LENGTHS and len(shape) in (2, 3):
        return first, 2 if len(shape) == 3 and shape[1] == 1 < shape[2] and shape[0] == 1 else int(shape[1] != 1)
    has_colours_last = len(shape) > 3 and shape[-1] <= _MOST_COLOURS < shape[1]
    axis = len(shape) + _FROM_THE_END.get(name.lower(), -len(shape)) - has_colours_last
    return (first, axis) if axis >= (1 if has_colours_last else 2) and len(shape) > 3 else None
