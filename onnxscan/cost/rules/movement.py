"""Operators that move data or only rename it, and control flow."""

from onnxscan.cost.registry import NOTHING, Cost, reading_only, rule
from onnxscan.graph import values
from onnxscan.graph.ir import BIND, Op
from onnxscan.graph.roles import CONTROL_FLOW, MS, SHAPE_READERS, VIEWS, is_view

_COPIES = (
    "CenterCropPad Compress Concat ConcatFromSequence DepthToSpace Expand ImageDecoder MaxUnpool OneHot Pack Pad "
    "RegexFullMatch ReverseSequence SpaceToDepth Split SplitToSequence StringConcat StringNormalizer StringSplit "
    f"TfIdfVectorizer Tile Transpose Trilu Unpack {MS}QLinearConcat"
)
_BOOKKEEPING = (
    "Constant Optional OptionalGetElement SequenceAt SequenceConstruct SequenceEmpty SequenceErase SequenceInsert"
)


@rule(*_BOOKKEEPING.split(), *SHAPE_READERS, *VIEWS - {BIND, "Dropout"}, formula="free")
def free(op: Op) -> Cost:
    return NOTHING


@rule(*CONTROL_FLOW, formula="free itself; the nodes of its branch or body count, once for each pass")
def control_flow(op: Op) -> Cost:
    return NOTHING


@rule("Dropout", formula="free; in training mode, FLOPs: 3 per element")
def dropout(op: Op) -> Cost:
    return Cost(flops=3 * op.output.size) if values.scalar(op.input(2)) else NOTHING


@rule(*_COPIES.split(), formula="moves data, with no FLOPs")
def copy(op: Op) -> Cost:
    return Cost()


@rule("Cast", "CastLike", formula="moves data, with no FLOPs; free if the type stays the same")
def cast(op: Op) -> Cost:
    return NOTHING if is_view(op) else reading_only(op, dict.fromkeys(set(op.inputs[1:]) - {op.inputs[0]}, 0))


@rule("ConstantOfShape", "EyeLike", formula="writes its output, with no FLOPs")
def fill(op: Op) -> Cost:
    return reading_only(op, dict.fromkeys(op.inputs, 0))


@rule("Gather", "GatherElements", "GatherND", "Slice", formula="moves data, and reads only what it takes")
def take(op: Op) -> Cost:
    return reading_only(op, {op.inputs[0]: op.output.size})


@rule(MS + "GatherBlockQuantized", formula="FLOPs: 2 per output element; reads only what it takes")
def take_quantised(op: Op) -> Cost:
    table, indices, *quantisers = op.inputs
    rows = table.shape[op.attr("gather_axis", 0)]
    parts = {tensor: -(-tensor.size * indices.size // rows) for tensor in (table, *quantisers)}
    return reading_only(op, parts, flops=2 * op.output.size)


@rule("Scatter", "ScatterElements", "ScatterND", formula="moves data; FLOPs: 1 per update if it reduces")
def scatter(op: Op) -> Cost:
    return Cost(flops=0 if op.attr("reduction", "none") == "none" else op.inputs[2].size)


@rule("TensorScatter", formula="reads its update and writes it into the cache, with no FLOPs")
def cache_update(op: Op) -> Cost:
    return reading_only(op, {op.inputs[0]: 0, op.output: op.inputs[1].size})
