"""Fourier transforms and their windows."""

from collections.abc import Callable
from math import log2, prod

from onnx import TensorProto

from onnxscan.graph.ir import Operation, Tensor, TensorType
from onnxscan.graph.signature import Signature, control, data, optional, other
from onnxscan.ops import values
from onnxscan.ops.entry import MS, Cost, Operator, ShapeRule, counted_as, define
from onnxscan.ops.families.elementwise import per_element, per_input_element
from onnxscan.ops.shapes import broadcast_of


def _number(op: Operation, name: str) -> int:
    (number,) = values.integers(op.input(name))
    return number


def _transforms(op: Operation, axis: int, length: int) -> Cost:
    count = op.output.size // (op.output.shape[axis] * op.output.shape[-1])
    return Cost(flops=count * round(5 * length * log2(length)))


@counted_as("FLOPs: 5 n log2 n for each transform of length n")
def _fourier(op: Operation) -> Cost:
    default_axis = 1 if op.node.opset < 20 else -2
    axis = _number(op, "axis") if op.has("axis") else op.attributes.integer("axis", default_axis)
    if op.has("dft_length"):
        return _transforms(op, axis, _number(op, "dft_length"))
    return _transforms(op, axis, max(op.input("input").shape[axis], op.output.shape[axis]))


def _frame_length(op: Operation) -> int:
    return op.input("window").size if op.has("window") else _number(op, "frame_length")


def _short_time_shape(op: Operation) -> list[TensorType]:
    """onnxruntime also takes a real signal without its last axis, which onnx refuses."""
    batch, length, *_ = op.input("signal").dims
    frame, step = _frame_length(op), _number(op, "frame_step")
    frames = None if length is None else (length - frame) // step + 1
    bins = frame // 2 + 1 if op.attributes.flag("onesided", default=True) else frame
    return [TensorType(op.input("signal").dtype, (batch, frames, bins, 2))]


@counted_as("FLOPs: 5 n log2 n for each frame of length n")
def _short_time_fourier(op: Operation) -> Cost:
    return _transforms(op, 2, _frame_length(op))


define(
    "DFT",
    Operator(
        inputs=Signature(data("input"), optional(control("dft_length")), optional(control("axis"))),
        cost=_fourier,
        computable=False,
    ),
)
define(
    "STFT",
    Operator(
        inputs=Signature(
            data("signal"), control("frame_step"), optional(other("window")), optional(control("frame_length"))
        ),
        shape=_short_time_shape,
        cost=_short_time_fourier,
        computable=False,
    ),
)
define(
    ["BlackmanWindow", "HammingWindow", "HannWindow"], Operator(inputs=Signature(control("size")), cost=per_element(4))
)
define(
    "MelWeightMatrix",
    Operator(
        inputs=Signature(
            *map(control, ["num_mel_bins", "dft_length", "sample_rate", "lower_edge_hertz", "upper_edge_hertz"])
        ),
        cost=per_element(4),
    ),
)


def _spectrum_shape(op: Operation) -> list[TensorType]:
    x = op.input("X")
    return [TensorType(x.dtype, (*x.dims[:-1], x.shape[-1] // 2 + 1, 2))]


def _samples_shape(op: Operation) -> list[TensorType]:
    *outer, bins, _ = op.input("X").shape
    return [TensorType(op.input("X").dtype, (*outer, 2 * (bins - 1)))]


def _real_transform(shape: ShapeRule, real: Callable[[Operation], Tensor]) -> Operator:
    """`real` gives the side of the transform that holds the real signal."""

    @counted_as("FLOPs: 5 n log2 n for each transform of length n")
    def cost(op: Operation) -> Cost:
        length = prod(real(op).shape[-op.attributes.integer("signal_ndim", 1) :])
        return Cost(flops=real(op).size // length * round(5 * length * log2(length)))

    return Operator(inputs=Signature(data("X")), shape=shape, cost=cost)


define(MS + "Rfft", _real_transform(_spectrum_shape, lambda op: op.input("X")))
define(MS + "Irfft", _real_transform(_samples_shape, lambda op: op.output))
# The real and the imaginary part each take two products and a sum.
define(
    [MS + "ComplexMul", MS + "ComplexMulConj"],
    Operator(inputs=Signature(data("A"), data("B")), shape=broadcast_of("A", "B"), cost=per_element(3)),
)


# Each cell adds its own cost to the least of three neighbours.
define(
    MS + "DynamicTimeWarping",
    Operator(
        inputs=Signature(data("input")),
        shape=lambda op: [TensorType(TensorProto.INT32, (2, None))],
        cost=per_input_element(3),
    ),
)
