"""Pools. Each window is read in full."""

import re
from collections.abc import Callable
from dataclasses import replace
from math import prod

from onnx import TensorProto

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Signature, control, data, optional, other
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, CostRule, DetailedCost, FixedSize, Kind, Operator, define
from onnxscan.ops.families.quantisation import quantisers_of
from onnxscan.ops.feature_maps import channels_first, feature_map, slide, spatial_axes
from onnxscan.ops.onnx_shapes import by_onnx
from onnxscan.ops.positions import taps
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.traffic import COPY, writes
from onnxscan.ops.windows import Window, sliding_windows

_PLAIN = Signature(data("X"))
_QUANTISED = Signature(data("X"), *quantisers_of("x"), *quantisers_of("y"))


def _kernel(op: Operation) -> tuple[int, ...]:
    return op.attributes.integers("kernel_shape", required=True)


def _windows(op: Operation) -> list[Window]:
    return sliding_windows(channels_first(op)[2:], _kernel(op), op.attributes, pool=True)


def _shape(op: Operation) -> list[TensorType]:
    space = tuple(window.output for window in _windows(op))
    result = feature_map(op, op.inputs[0].dtype, channels_first(op)[1], space)
    return [result, TensorType(TensorProto.INT64, result.dims)]


def _global_shape(op: Operation) -> list[TensorType]:
    _, channels, *space = channels_first(op)
    return [feature_map(op, op.inputs[0].dtype, channels, (1,) * len(space))]


def _field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    if index:
        return flow.everywhere(op.output.shape)
    return slide(op, flow.as_space(spatial_axes(op)), _windows(op), taps.sliding)


def _global_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    space = spatial_axes(op)
    flow.spatial.update(key for key, track in flow.live() if track.axis in space and track.outer == 1)
    return flow.collapse(space, op.output.shape)


def _average_field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    """Some exporters write a global pool as one window over the whole map."""
    covers_map = _is_global(op) and max(_kernel(op)) > 1
    rule = _global_field if index == 0 and covers_map and _is_unpadded(op) else _field
    return rule(op, flow, index, output)


def _is_unpadded(op: Operation) -> bool:
    return not any(window.before or window.after for window in _windows(op))


def _may_be_adaptive(exported: Operation, now: Operation) -> bool:
    """An adaptive pool is exported with one window over the whole map, or with windows that tile it exactly."""
    space = channels_first(exported)[2:]
    if space == channels_first(now)[2:]:
        return False
    if _is_global(exported):
        return True
    windows = _windows(exported)
    covered = tuple(window.output and window.output * window.kernel for window in windows)
    if covered != space or any(window.kernel != window.stride for window in windows):
        return False
    told = _exported_as_adaptive(exported.node)
    # A pool that halves its input, on some axes or on all, was nearly always written so.
    return max(_kernel(exported)) != 2 if told is None else told


def _exported_as_adaptive(node: Node) -> bool | None:
    """None if PyTorch's exporters left no sign. Dynamo names the class, and TorchScript pads only a plain average."""
    classes = "".join(str(entry.value) for entry in node.metadata if entry.key == "pkg.torch.onnx.class_hierarchy")
    if "torch.nn.modules.pooling." in classes:
        return "torch.nn.modules.pooling.Adaptive" in classes
    if re.fullmatch(r"(.*/)?AveragePool_\d+|.*/AveragePool", node.label):
        return "pads" not in node.attributes
    return None


def _is_global(op: Operation) -> bool:
    return _kernel(op) == channels_first(op)[2:]


def _costs(formula: str, per_tap: int, per_window: int) -> tuple[CostRule, CostRule]:
    """For a sliding window, and for a global one."""

    def with_taps(count: Callable[[Operation], int]) -> CostRule:
        def cost(op: Operation) -> Cost:
            flops = max(0, per_tap * count(op) + per_window * op.output.size)
            return DetailedCost(flops=flops, rigl_flops=count(op), dmas=count(op) + writes(op))

        return CostRule(formula, cost)

    return with_taps(lambda op: op.output.size * prod(_kernel(op))), with_taps(lambda op: op.inputs[0].size)


_MAX, _GLOBAL_MAX = _costs("FLOPs: window − 1 per output element (rigl: window)", per_tap=1, per_window=-1)
_AVERAGE, _GLOBAL_AVERAGE = _costs("FLOPs: window per output element", per_tap=1, per_window=0)
_LP, _GLOBAL_LP = _costs("FLOPs: 2 × window per output element (rigl: window)", per_tap=2, per_window=0)

_POOL = Operator(
    inputs=_PLAIN,
    kind=Kind.POOL,
    shape=_shape,
    cost=_MAX,
    field=_field,
    computable=False,
    fixed_size=FixedSize(_is_unpadded, _may_be_adaptive),
)
_AVERAGING = replace(_POOL, cost=_AVERAGE, field=_average_field)
_GLOBAL = Operator(inputs=_PLAIN, shape=_global_shape, cost=_GLOBAL_AVERAGE, field=_global_field)

define("MaxPool", _POOL)
define(MS + "NhwcMaxPool", replace(_POOL, channels_last=True))
define("AveragePool", _AVERAGING)
define(MS + "QLinearAveragePool", replace(_AVERAGING, inputs=_QUANTISED))
define("LpPool", replace(_POOL, cost=_LP))
define("GlobalAveragePool", _GLOBAL)
define(MS + "QLinearGlobalAveragePool", replace(_GLOBAL, inputs=_QUANTISED))
define("GlobalMaxPool", replace(_GLOBAL, cost=_GLOBAL_MAX))
define("GlobalLpPool", replace(_GLOBAL, cost=_GLOBAL_LP))


def _unpooled_shape(op: Operation) -> list[TensorType]:
    if not op.has("output_shape"):
        return by_onnx(op)
    return [TensorType(op.input("X").dtype, tuple(values.sizes(op.input("output_shape"))))]


define(
    "MaxUnpool",
    Operator(
        inputs=Signature(data("X"), other("I"), optional(control("output_shape"))), shape=_unpooled_shape, cost=COPY
    ),
)
