"""The loops that onnxruntime's CPU kernels run besides their matmuls.

A loop pays for each element, and again for each row. Where the rows are short, starting them takes many times as long
as the elements do.
"""

from collections.abc import Sequence
from math import prod

from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.backends.pricing.cpu_classes import UNFOLDED, class_of_transposition
from onnxscan.backends.pricing.interface import Loop
from onnxscan.backends.pricing.matmuls import weight_of
from onnxscan.graph.ir import Operation, Shape
from onnxscan.hardware.rates import MATMULS, KernelClass
from onnxscan.ops.families.norm import softmax_axes
from onnxscan.ops.families.rearranging import order_of


def loops_of(kernel: Kernel, kernel_class: KernelClass, macs: int, flops: int, largest: int) -> list[Loop]:
    """For one run of the kernel, whose `largest` activation has so many elements."""
    op = kernel.lead
    if kernel_class in UNFOLDED:
        return [_unfolding(op, macs)]
    if kernel_class is KernelClass.DEPTHWISE_CONV:
        return [Loop(kernel_class, 0, _rows(op.output.size, op.output.shape[-1]))]
    if kernel_class is KernelClass.INTEGER_MATMUL and (groups := op.attributes.integer("group", 1)) > 1:
        outputs, _, *taps = weight_of(op).shape  # The channels of a group are gathered for each tap.
        return [Loop(KernelClass.REGROUPING, 0, _rows(op.output.size, outputs) * groups * prod(taps))]
    if kernel_class in MATMULS:
        return []
    if kernel_class in (KernelClass.POOL, KernelClass.PLAIN_POOL):
        # They go through the elements under all their windows.
        return [Loop(kernel_class, max(flops, largest), 0)]
    if kernel_class is KernelClass.SOFTMAX:
        return _softmax(op)
    if kernel_class in (
        KernelClass.COPY,
        KernelClass.REGROUPING,
        KernelClass.EXPANSION,
        KernelClass.RESIZE,
        KernelClass.CUBIC_RESIZE,
    ):
        largest = max(tensor.size for tensor in kernel.writes)
    return [Loop(kernel_class, largest, _rows_of(kernel, kernel_class))]


def _rows(elements: int, length: int) -> int:
    return elements // max(length, 1)


def _rows_of(kernel: Kernel, kernel_class: KernelClass) -> int:
    op = kernel.lead
    if kernel_class is KernelClass.ARITHMETIC and op.key in ("Add", "Sub", "Mul", "Div"):
        return _rows(op.output.size, _broadcast_row(op.output.shape, [tensor.shape for tensor in op.inputs]))
    if kernel_class is KernelClass.NORM:
        return prod(kernel.writes[0].shape[: op.attributes.integer("axis", -1)])
    if kernel_class is KernelClass.REDUCTION:
        return op.output.size
    if kernel_class is KernelClass.REGROUPING:
        return _rows(op.output.size, _copied_row(op))
    if kernel_class is KernelClass.EXPANSION:
        source = op.inputs[0]
        return _rows(source.size, prod(_common_end(source.shape, op.output.shape)))
    return 0


def _broadcast_row(result: Shape, terms: Sequence[Shape]) -> int:
    """Along a row, each term either goes on with the result or stays at one value."""
    length, first = 1, None
    for axis in range(-1, -len(result) - 1, -1):
        if result[axis] == 1:
            continue
        going_on = [len(term) >= -axis and term[axis] != 1 for term in terms]
        if first not in (None, going_on):
            break
        length, first = length * result[axis], going_on
    return length


def _common_end(one: Shape, other: Shape) -> Shape:
    count = 0
    while count < min(len(one), len(other)) and one[-count - 1] == other[-count - 1]:
        count += 1
    return one[len(one) - count :]


def _copied_row(op: Operation) -> int:
    source, result = op.inputs[0].shape, op.output.shape
    if op.key == "Transpose":
        return _row_left_in_place(source, order_of(op))
    if op.key == "Gather":
        return prod(source[op.attributes.integer("axis", 0) % len(source) + 1 :])
    if op.key == "GatherElements":
        return 1
    whole_axes = len(_common_end(source, result))  # A slice or a padding also copies along the axis that it changes.
    return prod(result[-whole_axes - 1 :])


def _row_left_in_place(shape: Shape, order: Sequence[int]) -> int:
    last_moved = max((place for place, axis in enumerate(order) if axis != place), default=-1)
    return prod(shape[last_moved + 1 :])


def _softmax(op: Operation) -> list[Loop]:
    """Any axis but the last is swapped with the last, and afterwards swapped back."""
    shape, size = op.output.shape, op.output.size
    axes = softmax_axes(op, len(shape))
    own = Loop(KernelClass.SOFTMAX, size, _rows(size, prod(shape[axis] for axis in axes)))
    order = list(range(len(shape)))
    order[axes[-1]], order[-1] = order[-1], order[axes[-1]]
    if order == sorted(order):
        return [own]
    kernel_class = class_of_transposition(shape, order)
    swap = Loop(kernel_class, size, size if kernel_class is KernelClass.REGROUPING else 0)
    return [swap, own, swap]


def _unfolding(op: Operation, macs: int) -> Loop:
    """The windows of a convolution are copied into a matrix, a row of the feature map at a time."""
    channels = weight_of(op).shape[0] // op.attributes.integer("group", 1)
    elements = _rows(macs, channels)
    return Loop(KernelClass.UNFOLDING, elements, _rows(elements, op.output.shape[-1]))
