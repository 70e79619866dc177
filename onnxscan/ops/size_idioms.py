"""Patterns by which a model depends on the size of its whole input, and not only on what lies in a window."""

from contextlib import suppress

from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import CONSTANT, Operation, Origin, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops import values
from onnxscan.ops.families.slicing import joined_axis
from onnxscan.ops.onnx_shapes import may_hold_sizes


def resizes_to_a_constant(op: Operation) -> bool:
    """Exporters join the batch and the channels of the data to the sizes that were asked for."""
    if op.node.op_type != "Resize" or len(op.node.inputs) < 4 or not op.has("sizes"):
        return False
    sizes = op.input("sizes")
    if sizes.producer and sizes.producer.node.op_type == "Concat":
        sizes = sizes.producer.inputs[-1]
    return sizes.origin is Origin.CONSTANT and sizes.type.dims != (0,)


def wraps_around(op: Operation) -> bool:
    """Circular padding or a roll: a Pad in that mode, or slices of one tensor that are joined along the axis cut."""
    if op.node.op_type == "Pad":
        return op.attributes.text("mode", "constant") == "wrap"
    if op.node.op_type != "Concat" or not op.output.type.known:
        return False
    axis = joined_axis(op, len(op.output.shape))
    cuts = [part.producer for part in op.given(Role.DATA) if part.producer and part.producer.node.op_type == "Slice"]
    cuts = [cut for cut in cuts if cut.inputs[0].type.known and cut.inputs[0].shape[axis] != cut.output.shape[axis]]
    return axis > 1 and len(cuts) > len({cut.inputs[0] for cut in cuts})


def holds_sizes(tensor: Tensor) -> bool:
    """Zeros or ones in the shape of the data do not."""
    is_filled = tensor.producer is not None and tensor.producer.node.op_type == "ConstantOfShape"
    return tensor.origin is Origin.SHAPE and not is_filled


def constant_sizes(op: Operation) -> dict[int, Tensor]:
    """The sizes that stand as constants among the op's settings, each with its tensor. A shape may be part constant."""
    found: dict[int, Tensor] = {}
    for setting in op.given(Role.CONTROL):
        is_joined = setting.origin is not CONSTANT and setting.producer and setting.producer.key == "Concat"
        for part in setting.producer.inputs if is_joined and setting.producer else [setting]:
            if part.origin is CONSTANT and may_hold_sizes(part):
                with suppress(*NO_RESULT):
                    found |= {size: part for size in values.integers(part) if size > 0 and size not in found}
    return found
