"""Recurrent cells. Every step of every sequence counts, whatever `sequence_lens` holds."""

from dataclasses import replace
from math import prod

from onnx import TensorProto

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Role, Signature, affine, bias, data, optional, other, quantiser, weight
from onnxscan.ops.entry import MS, Cost, CostRule, DetailedCost, Kind, Operator, WeightLayout, counted_as, define
from onnxscan.ops.layout import summed_over
from onnxscan.ops.onnx_shapes import by_onnx
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import agree

_PEEPHOLES = 6
"""Three products and three sums."""


def _cell(gates: int, activations: int, activation_flops: int, combining_flops: int) -> CostRule:
    """The FLOPs are for one hidden unit and step."""

    @counted_as(
        f"MACs: steps × batch × directions × {gates} × hidden × (input + hidden); "
        f"FLOPs: also {activation_flops + combining_flops} per hidden unit and step"
        + (f", and {_PEEPHOLES} for peepholes" if gates == 4 else "")
    )
    def cost(op: Operation) -> Cost:
        x, weights = op.input("X"), op.input("W")
        visits = prod(x.shape[:2])
        macs = visits * (weights.size + op.input("R").size)
        units = visits * weights.size // (x.shape[2] * gates)
        flops = 2 * macs + units * combining_flops
        if op.given(Role.AFFINE):
            flops += units * _PEEPHOLES
        bias_adds = units * gates if op.has("B") else 0
        rigl_flops = flops + units * activations + bias_adds
        return DetailedCost(macs=macs, flops=flops + units * activation_flops, rigl_flops=rigl_flops)

    return cost


def _field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    shape = op.outputs[output].shape
    if index:
        return flow.everywhere(shape)
    if op.attributes.flag("layout"):
        given, state = ("batch", "time", "input"), ("batch", "direction", "hidden")
        steps = ("batch", "time", "direction", "hidden")
    else:
        given, state = ("time", "batch", "input"), ("direction", "batch", "hidden")
        steps = ("time", "direction", "batch", "hidden")
    return flow.blend([given.index("time")]).relabel(given, state if output else steps, shape)


def _checked_shape(op: Operation) -> list[TensorType]:
    """onnx does not hold the state and the weight against the input."""
    x, axis = op.input("X"), 0 if op.attributes.flag("layout") else 1
    if x.type.dims is not None:
        agree(len(x.dims), 3, "the input's rank and the one needed")
        agree(x.dims[2], (op.input("W").type.dims or (None,))[-1], "the features of the input and of the weight")
        if hidden := op.attributes.integer("hidden_size", 0):
            rows = (op.input("W").type.dims or (None, None))[1]
            agree(rows, hidden * {"LSTM": 4, "GRU": 3}.get(op.key, 1), "the weight's rows and the gates' units")
        if state := op.input("initial_h").type.dims:
            agree(state[axis], x.dims[axis], "the batches of the state and of the input")
    return by_onnx(op)


def _seed(op: Operation, name: str) -> int | None:
    """Every sequence has the full length."""
    return op.input("X").shape[1 if op.attributes.flag("layout") else 0] if name == "sequence_lens" else None


def _quantised_shape(op: Operation) -> list[TensorType]:
    steps, batch, _ = op.input("X").dims
    state = (op.input("W").dims[0], batch, op.attributes.integer("hidden_size"))
    return [TensorType(TensorProto.FLOAT, dims) for dims in ((steps, *state), state, state)]


def _quantised_weight(op: Operation, index: int) -> WeightLayout:
    """It has a scale for each direction, or for each direction and output."""
    per_direction = len(op.input(f"{op.signature.inputs[index].name}_scale").shape) == 1
    return summed_over(op, index, [-2], scaled_along=0 if per_direction else None)


_AFTER_WEIGHTS = optional(bias("B")), optional(other("sequence_lens")), optional(data("initial_h"))
_OF_LSTM = optional(data("initial_c")), optional(affine("P"))

_RNN = Operator(
    inputs=Signature(data("X"), weight("W"), weight("R"), *_AFTER_WEIGHTS),
    kind=Kind.RECURRENT,
    shape=_checked_shape,
    cost=_cell(gates=1, activations=1, activation_flops=1, combining_flops=0),
    field=_field,
    seed=_seed,
)
_LSTM = replace(
    _RNN,
    inputs=Signature(data("X"), weight("W"), weight("R"), *_AFTER_WEIGHTS, *_OF_LSTM),
    cost=_cell(gates=4, activations=5, activation_flops=14, combining_flops=4),
)

define("RNN", _RNN)
define("GRU", replace(_RNN, cost=_cell(gates=3, activations=3, activation_flops=9, combining_flops=5)))
define("LSTM", _LSTM)
define(
    MS + "DynamicQuantizeLSTM",
    replace(
        _LSTM,
        inputs=Signature(
            data("X"),
            weight("W", scale="W_scale", zero_point="W_zero_point"),
            weight("R", scale="R_scale", zero_point="R_zero_point"),
            *_AFTER_WEIGHTS,
            *_OF_LSTM,
            quantiser("W_scale"),
            quantiser("W_zero_point"),
            quantiser("R_scale"),
            quantiser("R_zero_point"),
        ),
        shape=_quantised_shape,
        weight=_quantised_weight,
    ),
)
