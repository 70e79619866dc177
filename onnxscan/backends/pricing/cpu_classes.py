"""The class of each kernel on a CPU, by the name of its operator."""

from collections.abc import Sequence

from onnxscan.backends.kernels.fused_graph import Kernel, Layout
from onnxscan.backends.pricing.matmuls import (
    convolution_class,
    is_blocked,
    is_depthwise,
    matmul_class,
    works_on_integers,
)
from onnxscan.graph.ir import Operation, Shape
from onnxscan.hardware.rates import KernelClass
from onnxscan.ops import values
from onnxscan.ops.entry import Kind, entry_of
from onnxscan.ops.families.activation import FLOPS
from onnxscan.ops.families.rearranging import order_of

UNFOLDED = (KernelClass.PLAIN_CONV, KernelClass.GROUPED_CONV)
"""The convolutions that a CPU turns into matmuls."""

_BY_NAME = {
    name: kernel_class
    for kernel_class, names in {
        KernelClass.ARITHMETIC: "Add Sub Mul Div Sum Mean Max Min Neg Abs Cast",
        KernelClass.CLIP: "Relu Clip LeakyRelu PRelu HardSigmoid HardSwish",
        KernelClass.SIGMOID: "Sigmoid Tanh Exp Swish QuickGelu",
        KernelClass.GELU: "Gelu Erf",
        KernelClass.BIAS_GELU: "BiasGelu",
        KernelClass.SOFTPLUS: "Softplus Mish",
        KernelClass.REDUCTION: "GlobalAveragePool GlobalMaxPool",
        KernelClass.SOFTMAX: "Softmax LogSoftmax",
        KernelClass.INSTANCE_NORM: "InstanceNormalization GroupNormalization",
        KernelClass.RESIZE: "Resize Upsample GridSample RoiAlign",
        KernelClass.SELECTION: "Where",
        KernelClass.TRANSPOSITION: "DepthToSpace SpaceToDepth",
        KernelClass.REGROUPING: "Slice Pad Gather GatherElements",
        KernelClass.EXPANSION: "Expand",
    }.items()
    for name in names.split()
}
_VECTORISED_REDUCTIONS = ("ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin")


def class_on_a_cpu(kernel: Kernel, has_macs: bool) -> KernelClass:
    if not kernel.ops:
        return KernelClass.REORDER
    is_plain = kernel.layout is Layout.PLAIN and not is_blocked(kernel)
    if has_macs:
        return _class_with_macs(kernel, is_plain)
    name = kernel.name.rpartition(".")[2]
    if kernel_class := _by_its_arguments(name, kernel.lead) or _BY_NAME.get(name):
        return kernel_class
    if name == "BatchNormalization":
        return KernelClass.BATCH_NORM if is_plain else KernelClass.ARITHMETIC
    if kernel.kind is Kind.POOL or "Pool" in name:
        return KernelClass.POOL if is_blocked(kernel) or name == "MaxPool" else KernelClass.PLAIN_POOL
    words = {
        "Norm": KernelClass.NORM,
        "Reduce": KernelClass.SLOW_REDUCTION,
        "Gelu": KernelClass.GELU,
        "Reorder": KernelClass.REORDER,
    }
    for word, kernel_class in words.items():
        if word in name:
            return kernel_class
    if entry_of(kernel.lead.node).moves or name == "ConstantOfShape":
        return KernelClass.COPY
    return KernelClass.FUNCTION if name in (*FLOPS, "Log", "Pow", "Sin", "Cos") else KernelClass.ARITHMETIC


def _by_its_arguments(name: str, op: Operation) -> KernelClass | None:
    if name == "Transpose":
        return class_of_transposition(op.inputs[0].shape, order_of(op))
    if name == "Resize" and op.attributes.text("mode", "nearest") == "cubic":
        return KernelClass.CUBIC_RESIZE
    if name == "Pow" and values.scalar(op.inputs[1]) in (2, 3):  # It multiplies, one element at a time.
        return KernelClass.BATCH_NORM
    if name in _VECTORISED_REDUCTIONS:
        return KernelClass.REDUCTION if _reduces_last_axes(op) else None
    return None


def _reduces_last_axes(op: Operation) -> bool:
    shape = op.inputs[0].shape
    axes = {axis % len(shape) for axis in values.operand(op, "axes")}
    is_reduced = [axis in axes for axis, size in enumerate(shape) if size != 1]
    return is_reduced == sorted(is_reduced)


def class_of_transposition(shape: Shape, order: Sequence[int]) -> KernelClass:
    def is_in_order(axes: list[int]) -> bool:
        return axes == sorted(axes)

    if is_in_order([axis for axis in order if shape[axis] != 1]):
        return KernelClass.COPY
    moves_one_axis = any(is_in_order([axis for axis in order if axis != moved]) for moved in order)
    return KernelClass.TRANSPOSITION if moves_one_axis and order[-1] != len(order) - 1 else KernelClass.REGROUPING


def _class_with_macs(kernel: Kernel, is_plain: bool) -> KernelClass:
    if kernel.kind is Kind.RECURRENT:
        return KernelClass.RECURRENT
    if kernel.name == "ConvInteger":
        # It unfolds its windows and packs them in every run, and is no faster than floats.
        return convolution_class(kernel, is_plain=True)
    if works_on_integers(kernel) and is_depthwise(kernel):
        return KernelClass.INTEGER_DEPTHWISE_CONV
    return matmul_class(kernel, is_plain)
