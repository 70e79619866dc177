"""What the `shape` rules of operators are made of.

An operator has a rule of ours where onnx has none, differs from onnxruntime, or checks too little. The commonest
have one too, since it is many times faster: most models then never wait for onnx to load its schemas.
"""

from collections.abc import Iterable

from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import Dims, Operation, TensorType, show
from onnxscan.ops.entry import ShapeRule


def unchanged(op: Operation) -> list[TensorType]:
    return [op.inputs[0].type]


def typed_as(name: str, rule: ShapeRule) -> ShapeRule:
    """The rule, with the element type of the named input."""
    return lambda op: [rule(op)[0]._replace(dtype=op.input(name).dtype)]


def broadcast(*shapes: Dims) -> Dims:
    if len(set(shapes)) == 1:
        return shapes[0]
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    result: list[int | None] = []
    for axis in zip(*padded, strict=True):
        sizes = set(axis) - {1, None}
        if len(sizes) > 1:
            raise Mismatch(
                f"{' and '.join(map(show, shapes))} cannot be broadcast together", *sorted(filter(None, sizes))
            )
        if sizes:
            result.append(sizes.pop())
        else:
            result.append(None if None in axis else 1)
    return tuple(result)


def broadcast_of(*names: str) -> ShapeRule:
    """The named inputs broadcast together, with the element type of the first."""
    return lambda op: [TensorType(op.input(names[0]).dtype, broadcast(*(op.input(name).dims for name in names)))]


def agree(left: int | None, right: int | None, what: str) -> None:
    if None not in (left, right) and left != right:
        raise Mismatch(f"{what} differ: {left} and {right}", left or 0, right or 0)


def axis_in(axis: int, rank: int) -> int:
    """The axis counted from the front."""
    if not -rank <= axis < rank:
        raise Mismatch(f"there is no axis {axis} among {rank}")
    return axis % rank


def axes_in(axes: Iterable[int], rank: int) -> list[int]:
    return [axis_in(axis, rank) for axis in axes]
