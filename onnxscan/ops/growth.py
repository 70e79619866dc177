"""The operators through which values grow with a size, and those that bring them back."""

from onnxscan.graph import dtypes
from onnxscan.graph.ir import Operation, Tensor
from onnxscan.graph.signature import Role

_SUMS = "ReduceSum", "ReduceSumSquare", "ReduceL1", "CumSum"
_WAVES = "Sin", "Cos"
_SCALING_DOWN = ("Div", "Reciprocal", "Log", "Softmax", "Sigmoid", "Tanh", *_WAVES)


def is_a_sum(op: Operation) -> bool:
    return op.key in _SUMS


def is_a_running_sum(op: Operation) -> bool:
    return op.key == "CumSum"


def is_a_mean(op: Operation) -> bool:
    return op.key == "ReduceMean"


def is_a_wave(op: Operation) -> bool:
    return op.key in _WAVES


def grows_with_its_count(op: Operation) -> bool:
    """For an op that sums, or that reads a size."""
    return is_a_sum(op) or op.key == "Mul"


def scales_down(op: Operation) -> bool:
    return op.key in _SCALING_DOWN


def counts_up(op: Operation) -> bool:
    """Whether it makes positions, as a running sum over a mask does."""
    return op.key == "Range" or (is_a_running_sum(op) and op.output.dtype in dtypes.INTEGERS)


def converts_its_first_input(op: Operation) -> bool:
    return op.key in ("Cast", "CastLike")


def values_handed_on(op: Operation) -> list[Tensor]:
    """The inputs whose magnitudes reach its result, which those of indices do not."""
    return list(op.inputs[:1] if op.key == "Gather" else op.given(Role.DATA))
