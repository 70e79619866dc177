"""Reshape and Flatten, which keep the samples' place in memory and give it another axis."""

from math import prod

from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import Size
from onnxscan.edit.passes.batch.exported import PROBES, ShapeArithmetic, reshaped
from onnxscan.edit.passes.batch.layout import Seat, Seating
from onnxscan.ops import values


def flatten(node: Seating) -> None:
    op, seats = node.op, node.layout.seats
    shape, seat, axis = op.inputs[0].shape, seats[op.inputs[0]], op.attributes.integer("axis", 1)
    rows = shape[:axis]
    if seat.axis < len(rows):
        seats[op.output] = Seat(0, seat.before(shape))
    else:
        seats[op.output] = Seat(1, prod(shape[len(rows) : seat.axis]) * seat.outer)


def reshape(node: Seating, arithmetic: ShapeArithmetic) -> None:
    """One whose target already follows the batch stays as it is."""
    op, layout = node.op, node.layout
    if op.node.opset < 5:
        raise CannotRewrite(f"{op} has its target as an attribute, as before opset 5", node.step.name)
    choices = _seats_after(node)
    if not choices:
        raise CannotRewrite(f"{op} mixes the samples of the batch", node.step.name)
    working = [seat for seat in choices if _gives_by_itself(node, arithmetic, seat)]
    own = [seat for seat in choices if op.output.shape[seat.axis] == layout.batch.size]
    among_rows = [seat for seat in choices if seat.axis < len(op.output.shape) - 1]
    ranked = [*(seat for seat in own if seat in working), *own, *working, *reversed(among_rows), *choices]
    layout.seats[op.output] = ranked[0]
    if ranked[0] not in working:
        node.step.proto.input[1] = node.build.vector(_target(node, arithmetic, ranked[0].axis))
        node.note("The target of a Reshape follows the batch.")


def _seats_after(node: Seating) -> list[Seat]:
    """A single sample that lies between two axes can join either, or any axis of size 1 there."""
    source, shape, exported = node.op.inputs[0], node.op.output.shape, node.layout.batch.size
    before = node.layout.seats[source].before(source.shape)
    starts = [prod(shape[:axis]) for axis in range(len(shape))]
    return [
        Seat(axis, before // start)
        for axis, start in enumerate(starts)
        if start and before and before % start == 0 and start * shape[axis] % (before * exported) == 0
    ]


def _gives_by_itself(node: Seating, arithmetic: ShapeArithmetic, seat: Seat) -> bool:
    op, layout = node.op, node.layout
    layout.seats[op.output] = seat
    return all(
        reshaped(target, layout.shape_at(op.inputs[0], count), op.attributes.flag("allowzero"))
        == layout.shape_at(op.output, count)
        for target, count in zip(arithmetic.at_the_probes(op.inputs[1]), PROBES, strict=True)
    )


def _target(node: Seating, arithmetic: ShapeArithmetic, batch_axis: int) -> list[Size]:
    """A constant with -1 for the batch, unless other sizes are open."""
    op, layout, build = node.op, node.layout, node.build
    source, traced = op.inputs[0], values.integers(op.inputs[1])

    def size_as_exported(axis: int, fixed: int | None) -> Size:
        if fixed is not None:
            return fixed
        if traced[axis] == -1:
            return -1
        if traced[axis] == 0 and not op.attributes.flag("allowzero"):
            size = layout.sizes_of_one(build, source)[axis]
            return build.product(size, layout.batch.size) if axis == layout.seats[source].axis else size
        return build.element(arithmetic.as_exported(node.step, op.inputs[1]), axis)

    sizes = [size_as_exported(axis, fixed) for axis, fixed in enumerate(layout.shapes.fixed_dims(op.output))]
    if -1 in sizes and sizes[batch_axis] != -1:
        sizes[batch_axis] = build.product(build.quotient(sizes[batch_axis], layout.batch.size), layout.count)
    else:
        sizes[batch_axis] = -1
    return sizes
