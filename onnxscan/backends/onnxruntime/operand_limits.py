"""Operands that do not fit their node, although its output has a shape and can be counted. A run fails on them."""

from collections.abc import Callable

from onnxscan.backends.onnxruntime.attribute_limits import Limit
from onnxscan.backends.onnxruntime.damage import EXPORT_AGAIN
from onnxscan.graph.ir import Operation, Shape
from onnxscan.graph.signature import Role
from onnxscan.ops import values
from onnxscan.ops.entry import MS

CONVOLUTIONS = "Conv", "ConvInteger", "QLinearConv", MS + "FusedConv"
_BY_ELEMENT = "GatherElements", "ScatterElements", "Scatter"
_REDUCTIONS = tuple(
    f"Reduce{name}" for name in ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
)


def _weight_shape(op: Operation) -> Shape:
    return op.given(Role.WEIGHT)[0].shape


def _has_another_kernel_shape(op: Operation) -> bool:
    return op.attributes.integers("kernel_shape") not in ((), _weight_shape(op)[2:])


def _has_uneven_groups(op: Operation) -> bool:
    return _weight_shape(op)[0] % op.attributes.integer("group", 1) != 0


def _has_another_bias(op: Operation) -> bool:
    return any(bias.size != op.output.dims[1] for bias in op.given(Role.BIAS))


def _has_another_slope(op: Operation) -> bool:
    pairs = zip(reversed(op.input("X").dims), reversed(op.input("slope").shape), strict=False)
    return any(size not in (None, 1, own) and own != 1 for size, own in pairs)


def _has_a_slope_without_axes(op: Operation) -> bool:
    x = op.input("X").dims
    return len(x) > 2 and op.input("slope").shape == x[1:2] and _has_another_slope(op)


def _has_other_cell_weights(op: Operation) -> bool:
    directions = 2 if op.attributes.text("direction", "forward") == "bidirectional" else 1
    hidden, weight = op.attributes.integer("hidden_size"), op.input("W").shape
    has_another_bias = op.has("B") and op.input("B").shape != (directions, 2 * weight[1])
    return has_another_bias or weight[:-2] != (directions,) or op.input("R").shape != (directions, weight[1], hidden)


def _lacks_its_axis(op: Operation) -> bool:
    rank = len(op.inputs[0].dims)
    axis = values.integers(op.inputs[1])[0] if op.key in ("CumSum", "CumProd") else op.attributes.integer("axis", 0)
    return not -rank <= axis < rank


def _has_other_indices(op: Operation) -> bool:
    data, indices = op.inputs[0].shape, op.inputs[1].shape
    if len(data) != len(indices) or any(updates.shape != indices for updates in op.inputs[2:]):
        return True
    axis = op.attributes.integer("axis", 0) % len(data)
    return any(count > size for place, (count, size) in enumerate(zip(indices, data, strict=True)) if place != axis)


def _indexes_beyond_its_data(op: Operation) -> bool:
    size, indices = op.inputs[0].shape[op.attributes.integer("axis", 0)], values.value(op.inputs[1])
    return bool(indices.size) and not -size <= indices.min() <= indices.max() < size


def _has_other_updates(op: Operation) -> bool:
    data, indices, updates = (tensor.shape for tensor in op.inputs)
    return updates != (*indices[:-1], *data[indices[-1] :])


def _has_other_heads(op: Operation) -> bool:
    queries, keys, contents = (op.input(name).shape for name in "QKV")
    if len({len(queries), len(keys), len(contents)}) > 1 or queries[0] != keys[0] or keys[:-1] != contents[:-1]:
        return True
    if len(queries) == 4:
        return queries[-1] != keys[-1] or queries[1] % keys[1] != 0
    heads, key_heads = op.attributes.integer("q_num_heads"), op.attributes.integer("kv_num_heads")
    return queries[-1] % heads != 0 or queries[-1] * key_heads != keys[-1] * heads or heads % key_heads != 0


def _fault(
    operators: tuple[str, ...], applies: Callable[[Operation], bool], what: str, fix: str = EXPORT_AGAIN
) -> Limit:
    return Limit(operators, applies, what, fix, is_damage=True)


_ANY_CONVOLUTION = *CONVOLUTIONS, "ConvTranspose"

UNFIT_OPERANDS = (
    _fault(
        _ANY_CONVOLUTION,
        _has_another_kernel_shape,
        "has a kernel_shape that is not the shape of its weight",
        "Correct the kernel_shape, or remove it.",
    ),
    _fault(_ANY_CONVOLUTION, _has_uneven_groups, "has channels that its groups do not divide"),
    _fault(_ANY_CONVOLUTION, _has_another_bias, "has a bias whose length is not the number of its output channels"),
    _fault(
        ("PRelu",),
        _has_a_slope_without_axes,
        "has a slope for each channel, as MXNet writes it, which ONNX holds against the last axis",
        "Give the slope an axis of 1 for each spatial axis, as in [C, 1, 1].",
    ),
    _fault(("PRelu",), _has_another_slope, "has a slope that cannot be broadcast to its input"),
    _fault(("LSTM", "GRU", "RNN"), _has_other_cell_weights, "has weights that do not fit its directions and units"),
    _fault(
        (*_BY_ELEMENT, "LpNormalization", "CumSum", "CumProd"), _lacks_its_axis, "names an axis that its input lacks"
    ),
    _fault(_BY_ELEMENT, _has_other_indices, "has indices whose shape does not fit its other inputs"),
    _fault((*_BY_ELEMENT, "Gather"), _indexes_beyond_its_data, "has a stored index that lies beyond its input"),
    _fault(("ScatterND",), _has_other_updates, "has updates whose shape does not fit its indices"),
    _fault(("Attention",), _has_other_heads, "has queries, keys and values that do not fit each other or its heads"),
    _fault(
        (*_REDUCTIONS, "Squeeze", "Split", "Slice", "Reshape"),
        lambda op: any(len(setting.dims) != 1 for setting in op.given(Role.CONTROL)),
        "has axes, bounds or sizes that are no vector",
    ),
    _fault(
        ("GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool", "InstanceNormalization"),
        lambda op: len(op.inputs[0].dims) < 3,
        "has an input without spatial axes",
    ),
)
