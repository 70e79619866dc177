"""Depthwise convolutions that look only backwards, and hand their last inputs on to the next step."""

from dataclasses import replace
from math import prod

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Dims, Operation, TensorType
from onnxscan.graph.signature import Signature, bias, data, optional, other, weight
from onnxscan.ops.entry import MS, Cost, Kind, Operator, counted_as, define
from onnxscan.ops.families.convolution import CONV, convolution_cost
from onnxscan.ops.positions import taps
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.windows import Window


def _window(op: Operation) -> Window:
    kernel, dilation = op.input("weight").shape[-1], op.attributes.integer("dilation", 1)
    return Window(kernel, stride=1, dilation=dilation, before=(kernel - 1) * dilation, after=0, output=None)


@counted_as("MACs: output elements × kernel volume; FLOPs: also its activation")
def _cost(op: Operation) -> Cost:
    return convolution_cost(op, op.output.size * prod(op.input("weight").shape[1:]))


def _field(op: Operation, flow: Flow, index: int, output: int) -> Flow | None:
    if index or output:
        return None
    if len(flow.shape) != 3 or flow.shape != op.output.shape:
        raise Unknown
    axis = 1 if op.attributes.flag("channels_last") else 2
    return flow.as_space([axis]).window(axis, taps.sliding(_window(op)), flow.shape[axis], sliding=True)


def _fresh_state(op: Operation, dims: Dims) -> Dims:
    """The state that goes with an output of these dimensions."""
    length = op.attributes.integer("state_length", 0) or _window(op).before
    is_last = op.attributes.flag("channels_last")
    others = dims[2:] if is_last else dims[1:-1]
    order = op.attributes.integer("state_channels_last", -1)
    state = (dims[0], length, *others) if (is_last if order < 0 else order) else (dims[0], *others, length)
    window = op.attributes.integer("state_window", 0)
    return (window, *state) if window else state


def _updates(op: Operation, batch: int | None) -> TensorType:
    """The first few inputs of each sequence, from which a state can be replayed."""
    capacity = op.attributes.integer("state_update_capacity", 0)
    return TensorType(op.input("input").dtype, (batch, capacity, op.input("weight").dims[0]))


def _shape(op: Operation) -> list[TensorType]:
    x = op.input("input")
    dims = (*x.dims[:-1], op.attributes.integer("input_channels", 0) or x.dims[-1])
    state = op.input("past_state").type if op.has("past_state") else TensorType(x.dtype, _fresh_state(op, dims))
    return [TensorType(x.dtype, dims), state, _updates(op, dims[0])]


def _ragged_shape(op: Operation) -> list[TensorType]:
    state = op.input("initial_state")
    return [op.input("input").type, state.type, _updates(op, state.dims[0])]


_CAUSAL = Operator(
    inputs=Signature(data("input"), weight("weight"), optional(bias("bias")), optional(data("past_state"))),
    kind=Kind.CONVOLUTION,
    cost=_cost,
    field=_field,
    weight=CONV.weight,
)

define("CausalConvWithState", _CAUSAL)
define(MS + "CausalConvWithState", replace(_CAUSAL, shape=_shape))
define(
    MS + "VarlenCausalConvWithState",
    replace(
        _CAUSAL,
        inputs=Signature(
            data("input"),
            weight("weight"),
            other("cumulative_sequence_length"),
            optional(bias("bias")),
            data("initial_state"),
            optional(other("capture_count")),
        ),
        shape=_ragged_shape,
        field=None,
    ),
)
