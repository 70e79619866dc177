"""How each operator moves positions. An operator that is not here makes the field unknown."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TypeAlias

from onnxscan.graph import values
from onnxscan.graph.einsum import labels_of
from onnxscan.graph.elementwise import ACTIVATIONS, ELEMENTWISE
from onnxscan.graph.ir import Op, Unknown
from onnxscan.graph.resizing import scalings
from onnxscan.graph.roles import MS
from onnxscan.graph.shapes.layers import PRODUCTS
from onnxscan.graph.windows import CONVOLUTIONS, POOLS, Window, channels_last, windows
from onnxscan.receptive import taps
from onnxscan.receptive.flow import Flow

Rule: TypeAlias = Callable[[Op, Flow, int, int], Flow | None]
"""Takes the flow of the input with the first number to the output with the second. None: it does not get there."""

RULES: dict[str, Rule] = {}

POINTWISE = frozenset(
    {
        *ACTIVATIONS,
        *ELEMENTWISE,
        *("Sum", "Max", "Min", "Mean", "Cast", "BitCast", "Identity", "Dropout", "Expand", "Trilu"),
        *(MS + name for name in ("BiasGelu", "FastGelu")),
    }
) - {"CumSum", "CumProd", "LogCumSumExp", "DynamicQuantizeLinear", "Range", "DequantizePacked", MS + "BiasSplitGelu"}

ATTENTION = (
    "Attention",
    *(MS + name for name in ("Attention", "QAttention", "MultiHeadAttention", "GroupQueryAttention")),
)
CONCATENATIONS = ("Concat", MS + "QLinearConcat")


def rule(*keys: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(keys, function))
        return function

    return register


def _everywhere(flow: Flow, shape: tuple[int, ...]) -> Flow:
    """For an input such as a computed kernel, all of which goes into every output element."""
    return flow.relabel(range(len(flow.shape)), range(-len(shape), 0), shape)


def _space(op: Op) -> tuple[int, range]:
    """The channel axis and the spatial axes."""
    rank = len(op.inputs[0].shape)
    return (rank - 1, range(1, rank - 1)) if channels_last(op) else (1, range(2, rank))


@rule(*POINTWISE)
def pointwise(op: Op, flow: Flow, index: int, output: int) -> Flow:
    return flow.broadcast(op.outputs[output].shape)


@rule("CastLike", "DynamicQuantizeLinear", "RotaryEmbedding", MS + "RotaryEmbedding")
def first_only(op: Op, flow: Flow, index: int, output: int) -> Flow | None:
    """A dynamic quantiser's scale depends on all positions, but only through rounding."""
    return flow if index == output == 0 else None


@rule("If")
def branch(op: Op, flow: Flow, index: int, output: int) -> Flow | None:
    if any(note.code == "worst_case_branch" for note in op.notes):
        raise Unknown
    return flow if index == output + 1 else None


@rule(*(key for key in CONVOLUTIONS if key != "DeformConv"), "ConvTranspose", *POOLS)
def windowed(op: Op, flow: Flow, index: int, output: int) -> Flow | None:
    shape, (channel, space) = op.output.shape, _space(op)
    if index:
        return (
            flow.broadcast(shape) if op.node.op_type.endswith("FusedConv") and index == 3 else _everywhere(flow, shape)
        )
    found = windows(op)
    whole = all(w.kernel == flow.shape[a] and not w.before and not w.after for a, w in zip(space, found, strict=True))
    if whole and "AveragePool" in op.key and any(w.kernel > 1 for w in found):  # How some exporters write a global one.
        return global_pool(op, flow, index, output)
    flow.as_space(space)
    if op.key not in POOLS:
        flow.channels(channel, op.attr("group", 1), shape[channel])
    for axis, window in zip(space, found, strict=True):
        reads = (taps.scattered if op.key == "ConvTranspose" else taps.sliding)(window)
        flow.window(axis, reads, shape[axis], sliding=True)
    return flow


@rule("CausalConvWithState")
def causal(op: Op, flow: Flow, index: int, output: int) -> Flow | None:
    kernel, dilation = op.inputs[1].shape[-1], op.attr("dilation", 1)
    reads = taps.sliding(Window(kernel, 1, dilation, (kernel - 1) * dilation, 0, None))
    return None if index or output else flow.as_space([2]).window(2, reads, flow.shape[2], sliding=True)


@rule("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", MS + "QLinearGlobalAveragePool")
def global_pool(op: Op, flow: Flow, index: int, output: int) -> Flow:
    space, axes = _space(op)[1], range(len(flow.shape))
    flow.spatial.update(key for key, track in flow.live() if track.axis in space and track.outer == 1)
    return flow.relabel(axes, [-axis if axis in space else axis for axis in axes], op.output.shape)


@rule("Resize", "Upsample")
def resize(op: Op, flow: Flow, index: int, output: int) -> Flow | None:
    if index:
        return None
    for axis, (scale, _) in enumerate(scalings(op)):
        old, new = flow.shape[axis], op.output.shape[axis]
        if scale != 1:
            flow.as_space([axis]).window(axis, taps.resampling(op, old, new, scale or new / old), new, sliding=True)
    return flow


@rule("Pad")
def pad(op: Op, flow: Flow, index: int, output: int) -> Flow | None:
    """With no border, it makes no difference what the padding is filled with."""
    if index:
        return None
    amounts = values.operand(op, 1, "pads") or op.attributes["paddings"]
    for axis, before in zip(values.operand(op, 3, "axes") or range(len(flow.shape)), amounts, strict=False):
        flow.window(axis % len(flow.shape), taps.shifted(-before), op.output.shape[axis])
    return flow


@rule("Slice")
def take_slice(op: Op, flow: Flow, index: int, output: int) -> Flow:
    for axis, taken in values.slices(op).items():
        start, _, step = taken.indices(flow.shape[axis])
        flow.window(axis, taps.shifted(start, step), op.output.shape[axis])
    return flow


@rule("Split")
def split(op: Op, flow: Flow, index: int, output: int) -> Flow:
    axis = op.attr("axis", 0) % len(flow.shape)
    start = sum(part.shape[axis] for part in op.outputs[:output])
    return flow.window(axis, taps.shifted(start), op.outputs[output].shape[axis])


@rule(*CONCATENATIONS)
def concatenate(op: Op, flow: Flow, index: int, output: int) -> Flow:
    """Positions that are joined to constants are only padded. Joining along other axes is left to the caller."""
    axis = op.attributes["axis"] % len(flow.shape)
    if not any(track.axis == axis for _, track in flow.live()):
        return flow
    parts = parts_of(op)
    if sum(op.inputs[part].origin is flow.source.origin for part in parts) > 1:
        return flow.lose(axis)
    starts = dict(zip(parts, accumulate((op.inputs[part].shape[axis] for part in parts), initial=0), strict=False))
    return flow.window(axis, taps.shifted(-starts[index]), op.output.shape[axis])


def parts_of(op: Op) -> range:
    """The inputs that a concatenation joins."""
    return range(2, len(op.inputs), 3) if op.node.domain else range(len(op.inputs))


@rule("Gather")
def gather(op: Op, flow: Flow, index: int, output: int) -> Flow:
    table, indices = op.inputs
    axis, shape = op.attr("axis", 0) % len(table.shape), op.output.shape
    if index == 1:
        return flow.relabel(range(axis, axis + len(indices.shape)), range(len(shape)), shape)
    positions = [position % table.shape[axis] for position in values.integers(indices)]
    steps = {after - before for before, after in pairwise(positions)}
    if len(steps) > 1:
        return flow.select(axis, positions).reshape(shape)
    flow.window(axis, taps.shifted(positions[0], steps.pop() if steps else 1), len(positions))
    return flow.reshape(shape) if indices.shape else _without(flow, [axis], shape)


def _without(flow: Flow, axes: Sequence[int], shape: tuple[int, ...]) -> Flow:
    everything = range(len(flow.shape))
    return flow.relabel(everything, [axis for axis in everything if axis not in axes], shape)


@rule("Tile")
def tile(op: Op, flow: Flow, index: int, output: int) -> Flow:
    for axis, (old, new) in enumerate(zip(flow.shape, op.output.shape, strict=True)):
        if old not in (1, new):
            flow.select(axis, [position % old for position in range(min(new, taps.MOST_PHASES))])
    return flow.broadcast(op.output.shape)


@rule("Transpose")
def transpose(op: Op, flow: Flow, index: int, output: int) -> Flow:
    return flow.transpose(op.attr("perm") or range(len(flow.shape))[::-1])


@rule("Reshape", "Flatten")
def reshape(op: Op, flow: Flow, index: int, output: int) -> Flow:
    return flow.reshape(op.output.shape)


@rule("Squeeze")
def squeeze(op: Op, flow: Flow, index: int, output: int) -> Flow:
    axes = values.operand(op, 1, "axes") or [axis for axis, size in enumerate(flow.shape) if size == 1]
    return _without(flow, [axis % len(flow.shape) for axis in axes], op.output.shape)


@rule("Unsqueeze")
def unsqueeze(op: Op, flow: Flow, index: int, output: int) -> Flow:
    shape = op.output.shape
    added = {axis % len(shape) for axis in values.operand(op, 1, "axes") or ()}
    return flow.relabel([axis for axis in range(len(shape)) if axis not in added], range(len(shape)), shape)


@rule("DepthToSpace", "SpaceToDepth")
def shuffle(op: Op, flow: Flow, index: int, output: int) -> Flow:
    (n, c, h, w), r, depth_first = flow.shape, op.attributes["blocksize"], op.attr("mode", "DCR") == "DCR"
    flow.as_space((2, 3))
    if op.key == "SpaceToDepth":
        flow.reshape((n, c, h // r, r, w // r, r)).transpose((0, 3, 5, 1, 2, 4) if depth_first else (0, 1, 3, 5, 2, 4))
    elif depth_first:
        flow.reshape((n, r, r, c // r**2, h, w)).transpose((0, 3, 4, 1, 5, 2))
    else:
        flow.reshape((n, c // r**2, r, r, h, w)).transpose((0, 1, 4, 2, 5, 3))
    return flow.reshape(op.output.shape)


@rule(
    *("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd"),
    *("ReduceSum", "ReduceSumSquare", "ArgMax", "ArgMin"),
)
def reduce(op: Op, flow: Flow, index: int, output: int) -> Flow:
    everything = range(len(flow.shape))
    named = [op.attr("axis", 0)] if op.key.startswith("Arg") else values.operand(op, 1, "axes")
    axes = [everything[axis] for axis in named or (() if op.attr("noop_with_empty_axes") else everything)]
    if not op.attr("keepdims", 1):
        return _without(flow, axes, op.output.shape)
    return flow.relabel(everything, [~axis if axis in axes else axis for axis in everything], op.output.shape)


def _blended_axes(op: Op, rank: int) -> Iterator[int]:
    match op.node.op_type:
        case "Softmax" | "LogSoftmax" | "Hardmax" | "QLinearSoftmax":
            whole_rows = op.attr("opset", op.node.opset) < 13
            axis = op.attr("axis", 1 if whole_rows else -1) % rank
            yield from range(axis, rank if whole_rows else axis + 1)
        case "BatchNormalization":
            yield from (0, *range(2, rank)) if op.attr("training_mode") else ()
        case "InstanceNormalization":
            yield from range(2, rank)
        case "GroupNormalization" | "GroupNorm":
            yield from range(1, rank)
        case "MeanVarianceNormalization":
            yield from op.attr("axes", (0, 2, 3))
        case "LRN":
            yield 1
        case "LpNormalization":
            yield op.attr("axis", -1) % rank
        case "CumSum" | "CumProd":
            yield values.integers(op.inputs[1])[0] % rank
        case _:
            yield from range(op.attr("axis", -1) % rank, rank)


@rule(
    *("Softmax", "LogSoftmax", "Hardmax", "BatchNormalization", "InstanceNormalization", "GroupNormalization", "LRN"),
    *("MeanVarianceNormalization", "LpNormalization", "LayerNormalization", "RMSNormalization", "CumSum", "CumProd"),
    *("SimplifiedLayerNormalization", MS + "QLinearSoftmax", MS + "GroupNorm", MS + "SkipLayerNormalization"),
)
def normalise(op: Op, flow: Flow, index: int, output: int) -> Flow:
    shape = op.outputs[output].shape
    if shape != flow.shape:
        return _everywhere(flow, shape)
    return flow.blend(_blended_axes(op, len(shape)))


@rule(*PRODUCTS, MS + "MatMulNBits", MS + "MatMulBnb4")
def product(op: Op, flow: Flow, index: int, output: int) -> Flow:
    shape, factors = op.output.shape, PRODUCTS.get(op.key, (0, 1))
    if index not in factors:
        return flow.broadcast(shape)
    if op.attr("transBatchA") or op.attr("transBatchB"):
        raise Unknown
    ranks = [len(op.inputs[factor].shape) if op.key in PRODUCTS or not factor else 2 for factor in factors]
    kept = [label for label, rank in zip(("row", "column"), ranks, strict=True) if rank > 1]
    side = factors.index(index)
    matrix = [["row", "inner"], ["inner", "column"]][side][
        :: -1 if op.key in PRODUCTS and op.attr("trans" + "AB"[side]) else 1
    ]
    old: list[Hashable] = [*range(2 - ranks[side], 0), *matrix] if ranks[side] > 1 else ["inner"]
    return flow.relabel(old, [*range(len(kept) - len(shape), 0), *kept], shape)


@rule("Einsum")
def einsum(op: Op, flow: Flow, index: int, output: int) -> Flow:
    terms, result = labels_of(op)
    if len(set(terms[index])) < len(terms[index]):
        raise Unknown
    return flow.relabel(terms[index], result, op.output.shape)


@rule(*ATTENTION)
def attention(op: Op, flow: Flow, index: int, output: int) -> Flow:
    """A query keeps its place, and sees all keys and values."""
    shape = op.outputs[output].shape
    if index or output or len(shape) != len(flow.shape):
        return _everywhere(flow, shape)
    return flow.blend([len(shape) - 2]).channels(len(shape) - 1, 1, shape[-1])


@rule("RNN", "GRU", "LSTM", MS + "DynamicQuantizeLSTM")
def recurrent(op: Op, flow: Flow, index: int, output: int) -> Flow:
    shape, batch_first = op.outputs[output].shape, op.attr("layout", 0)
    if index:
        return _everywhere(flow, shape)
    old, steps, state = ("bti", "btdh", "bdh") if batch_first else ("tbi", "tdbh", "dbh")
    return flow.blend([old.index("t")]).relabel(old, state if output else steps, shape)
