"""Whether an operator is known to give the same in a tile as in the whole input, wherever the tile lies."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TypeAlias

from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import CONSTANT, DATA, Operation, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops import values
from onnxscan.ops.entry import Kind, entry_of, kind_of
from onnxscan.ops.families.elementwise import pointwise
from onnxscan.ops.shapes import axes_in
from onnxscan.ops.size_idioms import holds_sizes, resizes_to_a_constant, wraps_around

Maps: TypeAlias = Mapping[Tensor, Mapping[int, int]]
"""For each tensor that depends on the input, the length of each of its spatial axes."""

_LOCAL_KINDS = Kind.CONVOLUTION, Kind.POOL, Kind.MATMUL
_MOVING = {
    *("Resize", "Upsample", "Slice", "Crop", "DepthToSpace", "SpaceToDepth", "ReorderInput", "ReorderOutput"),
    *("Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "CastLike"),
}
_ALONG_CHANNELS = {
    *("Concat", "QLinearConcat", "Split", "Gather", "Tile", "ArgMax", "ArgMin", "Einsum", "CumSum", "Hardmax"),
    *("Softmax", "LogSoftmax", "QLinearSoftmax", "LRN", "LpNormalization", "BatchNormalization", "LayerNormalization"),
    *("RMSNormalization", "SimplifiedLayerNormalization", "SkipLayerNormalization", "ReduceSum", "ReduceMean"),
    *("ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"),
}
"""These are local while they leave the spatial axes as they are."""
_JOINING = "Concat", "QLinearConcat"
_BY_POSITION = "Trilu", "BiasDropout"
_TO_THE_END = 1 << 30


def is_a_crop(op: Operation) -> bool:
    return op.key in ("Slice", "Crop")


def moves_the_border(op: Operation) -> bool:
    return is_a_crop(op) or op.node.op_type == "Pad"


def has_a_computed_border(op: Operation) -> bool:
    """A crop or a padding whose amounts follow from sizes, as when an input is padded to a multiple."""
    return moves_the_border(op) and any(x.origin is not CONSTANT for x in op.given(Role.CONTROL))


def why_not_local(op: Operation, maps: Maps, is_open: bool) -> str | None:
    """For an op that reads a map. The size of the input `is_open` unless the file fixes it."""
    if is_open and (resizes_to_a_constant(op) or "output_shape" in op.attributes or _cuts_at_a_fixed_place(op, maps)):
        return f"{op} gives one size for a tile and for the whole input"
    if wraps_around(op):
        return f"{op} joins one end of an axis to the other"
    if any(map(holds_sizes, _operands(op))) or _reads_a_stored_map(op, maps):
        return f"{op} computes with positions or sizes, which differ in a tile"
    if op.node.op_type.startswith("DynamicQuantize"):
        return f"{op} takes the range of its whole input, which differs in a tile"
    return None if _is_known_as_local(op, maps) else f"{op} is not known to give the same in a tile"


def _operands(op: Operation) -> list[Tensor]:
    """All whose values it computes with."""
    return [tensor for tensor in op.contents_read if tensor not in op.given(Role.CONTROL)]


def _is_known_as_local(op: Operation, maps: Maps) -> bool:
    entry, name = entry_of(op.node), op.node.op_type
    if entry.field is None or entry.random or name in _BY_POSITION:
        return False
    if kind_of(op) is Kind.POOL and any(op.node.outputs[1:]):  # Its indices count from the start of the tile.
        return False
    if name == "Pad":
        return _only_adds(op)
    if name == "Dropout":
        return "training_mode" not in op.signature.places or not op.has("training_mode") or _is_off(op)
    if name in _ALONG_CHANNELS:
        return len({tuple(maps[x].values()) for x in (*op.inputs, *op.outputs) if x in maps} - {()}) <= 1
    return entry.field is pointwise or name in _MOVING or kind_of(op) in _LOCAL_KINDS


def _only_adds(pad: Operation) -> bool:
    with suppress(*NO_RESULT):
        return all(amount >= 0 for amount in values.operand(pad, "pads"))
    return False


def _is_off(dropout: Operation) -> bool:
    flag = values.scalar(dropout.input("training_mode"))
    return flag is not None and not flag


def _reads_a_stored_map(op: Operation, maps: Maps) -> bool:
    """Such as a table of positions, or a mask that is given for the whole input."""
    if op.output not in maps or not (entry_of(op.node).field is pointwise or op.node.op_type in _JOINING):
        return False
    if kind_of(op) in (Kind.QUANTISER, Kind.DEQUANTISER):  # Their scales lie along an axis of their own.
        return False
    from_the_end = [axis - len(op.output.shape) for axis in maps[op.output]]
    others = [x for x in _operands(op) if x.origin is not DATA and x.type.known and not _is_filled(x)]
    return any(len(x.shape) >= -axis and x.shape[axis] > 1 for x in others for axis in from_the_end)


def _is_filled(tensor: Tensor) -> bool:
    return tensor.producer is not None and tensor.producer.key == "ConstantOfShape"


def _cuts_at_a_fixed_place(op: Operation, maps: Maps) -> bool:
    """A crop counts its start from the start of an axis, and its end from the end."""
    if op.key != "Slice" or op.inputs[0] not in maps or any(x.origin is not CONSTANT for x in op.given(Role.CONTROL)):
        return False
    spatial = maps[op.inputs[0]]
    with suppress(*NO_RESULT):
        starts, ends = values.operand(op, "starts"), values.operand(op, "ends")
        axes = axes_in(values.operand(op, "axes") or range(len(starts)), len(op.output.shape))
        cuts = zip(axes, starts, ends, strict=True)
        return any(axis in spatial and (start < 0 or 0 <= end < _TO_THE_END) for axis, start, end in cuts)
    return True
