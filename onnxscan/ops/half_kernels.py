"""What onnxruntime's CUDA kernels keep in 16 bits on their way to a result. The others sum in float32."""

from contextlib import suppress

from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation
from onnxscan.ops import values
from onnxscan.ops.entry import MS
from onnxscan.ops.shapes import axes_in

_SKIP_NORMS = MS + "SkipLayerNormalization", MS + "SkipSimplifiedLayerNormalization"
_NORMS = "LayerNormalization", "SimplifiedLayerNormalization"


def terms_of_its_sum(op: Operation) -> int | None:
    """For a kernel that stores a sum which its result does not show, or each step of one. None if that is unknown."""
    with suppress(*NO_RESULT):
        if op.key == "CumSum":
            return op.inputs[0].dims[values.integers(op.inputs[1])[0]]
        return op.inputs[0].size // op.output.size
    return None


def stores_its_sum(op: Operation) -> bool:
    """A mean does over the first or the last axes. Over others it goes through cuDNN, in float32."""
    if op.key != "ReduceMean":
        return op.key in ("ReduceLogSum", "ReduceLogSumExp", "CumSum")
    return reduces_outer_axes(op)


def reduces_outer_axes(op: Operation) -> bool:
    """The first or the last ones, without counting axes of length 1. True if that is unknown."""
    with suppress(*NO_RESULT):
        dims = op.inputs[0].dims
        named = values.operand(op, "axes")
        axes = axes_in(named, len(dims)) if named else range(len(dims))
        is_reduced = [axis in axes for axis, size in enumerate(dims) if size != 1]
        return is_reduced in (sorted(is_reduced), sorted(is_reduced, reverse=True))
    return True


def largest_on_the_way(op: Operation, peak_in: float, peak_out: float) -> float:
    """What the kernel stores between an input and a result of these magnitudes. 0 if it stores nothing larger."""
    terms = terms_of_its_sum(op) or 1
    if op.key == "ReduceMean" and stores_its_sum(op):
        return max(terms, terms * peak_out)
    if op.key in ("ReduceLogSum", "ReduceLogSumExp"):
        return terms * (peak_in if op.key == "ReduceLogSum" else 1)
    width = (op.inputs[0].type.dims or (None,))[-1] if op.inputs else None
    return peak_in**2 / width if width and _is_a_skip_norm(op) else 0


def _is_a_skip_norm(op: Operation) -> bool:
    """The optimiser makes one of an Add and a norm. Releases up to mid-2026 keep its mean of squares in 16 bits."""
    maker = op.inputs[0].producer
    return op.key in _SKIP_NORMS or (op.key in _NORMS and maker is not None and maker.key == "Add")


def is_not_imitated(op: Operation) -> bool:
    """Its kernel sums in 16 bits, in an order that cannot be told, or is made of such nodes."""
    if op.key in ("ScatterND", "ScatterElements"):
        return op.attributes.get("reduction") in ("add", "mul")
    return op.key == "MeanVarianceNormalization" or (op.key == "GroupNormalization" and op.node.opset < 21)
