"""What the CUDA provider's own kernels take from the arena while they run. cuDNN's workspaces are not among it.

Requests of under a tenth of a kernel's input are left out. `tests/cuda` holds these rules against the real provider.
"""

from collections.abc import Callable
from itertools import chain
from math import prod

from onnx import TensorProto

from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.backends.kernels.plan import TensorSizes
from onnxscan.graph import dtypes
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import ABSENT, Operation, Tensor
from onnxscan.ops.entry import MS
from onnxscan.ops.families.attention import heads_of
from onnxscan.ops.families.einsum import labels_of
from onnxscan.ops.families.heads import Heads

_HEAD_STEP, _WIDEST_HEAD = 8, 1024
"""The fused attention kernels take only such heads."""
_WIDEST_FOR_FLASH, _WIDEST_IN_REGISTERS, _SHORTEST_IN_FLOAT32 = 256, 128, 256
_MOST_SELECTED = 4096
"""For more, TopK sorts each row, in three buffers of values and indices."""


class CudaScratch:
    def __init__(self, sizes: TensorSizes, has_flash: bool) -> None:
        """Flash attention needs a compute capability of 8.0."""
        self._sizes, self._bytes, self._has_flash = sizes, sizes.nbytes, has_flash

    def of(self, kernel: Kernel) -> list[int]:
        rule = RULES.get(kernel.name) if kernel.ops else None
        try:
            return rule(self, kernel.lead) if rule else []
        except NO_RESULT:  # A size is unknown, and the prediction is then marked as a lower bound.
            return []

    def _width(self, tensor: Tensor) -> int:
        return dtypes.BITS[self._sizes.dtype_of(tensor)] // 8

    def _one_copy(self, op: Operation) -> list[int]:
        return [self._bytes(op.inputs[0])]

    def _softmax(self, op: Operation) -> list[int]:
        """Another axis is swapped to the end, and back. Before opset 13 all axes from that one on count as the last."""
        is_last = op.node.opset < 13 or _is_the_last_axis(op, op.attributes.integer("axis", -1))
        return [] if is_last else 2 * self._one_copy(op)

    def _arg_max(self, op: Operation) -> list[int]:
        """Over another axis than the last, cuDNN does it, in float32."""
        if _is_the_last_axis(op, op.attributes.integer("axis", 0)):
            return []
        is_widened = self._sizes.dtype_of(op.inputs[0]) != TensorProto.FLOAT
        return [4 * op.inputs[0].size] * is_widened + [4 * op.output.size]

    def _top_k(self, op: Operation) -> list[int]:
        axis = op.attributes.integer("axis", -1)
        if op.output.shape[axis] <= _MOST_SELECTED or not op.attributes.integer("sorted", 1):
            return []
        length = op.inputs[0].shape[axis]
        return 3 * [length * (self._width(op.inputs[0]) + 8)]

    def _group_norm(self, op: Operation) -> list[int]:
        """It runs as its function body, which from opset 21 on computes in float32. Its tensors share a block."""
        if op.node.opset < 21:
            return self._one_copy(op)
        return [2 * 4 * op.output.size + (self._bytes(op.output) if self._width(op.output) < 4 else 0)]

    def _einsum(self, op: Operation) -> list[int]:
        """It multiplies from the left, two at a time. Each step transposes where needed, and copies its tensors."""
        terms, result = labels_of(op)
        lengths: dict[str, int] = {}
        for term, tensor in zip(terms, op.inputs, strict=True):
            lengths |= {x: max(size, lengths.get(x, 1)) for x, size in zip(term, tensor.shape, strict=True)}
        steps, first = [[terms[0]]], terms[0]
        for number, second in enumerate(terms[1:], 2):
            needed = {*result, *chain(*terms[number:])}
            batch = [label for label in first if label in second and label in needed]
            summed = [label for label in first if label in second and label not in needed]
            rows, columns = ([x for x in own if x not in (*batch, *summed) and x in needed] for own in (first, second))
            product = [*batch, *rows, *columns]
            copies = [first] * ((number > 2) + (first != [*batch, *rows, *summed]))
            copies += [second] * (1 + (second != [*batch, *summed, *columns]))
            steps.append(copies + [product] * (1 + (result != product)))
            first = product
        width = self._width(op.output)
        sizes = [[width * prod(lengths[label] for label in copy) for copy in step] for step in steps[len(terms) > 1 :]]
        return max(sizes, key=sum)

    def _reduction(self, op: Operation) -> list[int]:
        """cuDNN reduces only floats, so integers are copied to float64."""
        is_integer = op.inputs[0].dtype in dtypes.INTEGERS
        return [8 * op.inputs[0].size, 8 * op.output.size] if is_integer else []

    def _attention(self, op: Operation) -> list[int]:
        """That of ONNX. Without a fused kernel, the scores and their softmax are stored in float32."""
        heads, width, mask = heads_of(op), self._width(op.output), op.input("attn_mask")
        bias = [mask.size * width] if mask.dtype == TensorProto.BOOL else []
        is_grouped, has_rank_4 = heads.heads != heads.key_heads, len(op.output.shape) == 4
        is_aligned = mask is ABSENT or heads.keys % _HEAD_STEP == 0 or (width == 4 and heads.keys % 4 == 0)
        if not _has_usual_heads(heads) or (is_grouped and width == 4) or not is_aligned or any(op.node.outputs[3:]):
            transposed = [] if has_rank_4 else list(map(self._bytes, (*op.inputs[:3], op.output)))
            return [*transposed, *bias, 2 * 4 * _scores(heads)]
        transposed = [self._bytes(op.input("Q")), self._bytes(op.output)] if has_rank_4 else []
        if mask is ABSENT and self._takes_flash(heads, width):
            return transposed
        repeated = 2 * [heads.batch * heads.heads * heads.keys * heads.key_width * width] if is_grouped else []
        return [*transposed, *bias, *repeated, *_accumulator(heads, width)]

    def _multi_head(self, op: Operation) -> list[int]:
        """The queries, keys and values are copied with their heads apart, unless a fused kernel reads them."""
        heads, width = heads_of(op), self._width(op.output)
        is_projecting = op.key == MS + "Attention"
        rows = heads.queries * heads.key_width + heads.keys * (heads.key_width + heads.value_width)
        apart = heads.batch * heads.heads * rows * width
        projected = [heads.batch * heads.queries * op.input("weights").shape[-1] * width] if is_projecting else []
        has_a_mask, has_a_bias = op.has("mask_index" if is_projecting else "key_padding_mask"), op.has("attention_bias")
        is_short = width == 4 and max(heads.queries, heads.keys) < _SHORTEST_IN_FLOAT32
        is_aligned = not has_a_bias or heads.queries % (4 * width) == 0
        if has_a_mask or is_short or not is_aligned or not _has_usual_heads(heads):
            return [*projected, apart + 2 * _scores(heads) * width]
        copied = [apart] if is_projecting or op.has("bias") else []
        is_flash = not has_a_bias and self._takes_flash(heads, width)
        return [*projected, *copied, *([] if is_flash else _accumulator(heads, width))]

    def _grouped(self, op: Operation) -> list[int]:
        """Without flash attention, the whole cache is repeated for each head of a group."""
        group = op.attributes.integer("num_heads") // op.attributes.integer("kv_num_heads")
        return [] if self._has_flash or group == 1 else [group * self._bytes(cache) for cache in op.outputs[1:3]]

    def _takes_flash(self, heads: Heads, width: int) -> bool:
        return self._has_flash and width == 2 and heads.key_width == heads.value_width <= _WIDEST_FOR_FLASH


RULES: dict[str, Callable[[CudaScratch, Operation], list[int]]] = {
    **dict.fromkeys(("Softmax", "LogSoftmax"), CudaScratch._softmax),
    **dict.fromkeys(("ArgMax", "ArgMin"), CudaScratch._arg_max),
    **dict.fromkeys(("ReduceSumSquare", "ReduceLogSumExp", "Mish"), CudaScratch._one_copy),
    **dict.fromkeys((MS + "MultiHeadAttention", MS + "Attention"), CudaScratch._multi_head),
    **dict.fromkeys(("ReduceMax", "ReduceMin", "ReduceMean", "ReduceProd"), CudaScratch._reduction),
    "TopK": CudaScratch._top_k,
    "GroupNormalization": CudaScratch._group_norm,
    "Einsum": CudaScratch._einsum,
    "Attention": CudaScratch._attention,
    MS + "GroupQueryAttention": CudaScratch._grouped,
}


def _is_the_last_axis(op: Operation, axis: int) -> bool:
    return axis in (-1, len(op.inputs[0].shape) - 1)


def _has_usual_heads(heads: Heads) -> bool:
    return all(width % _HEAD_STEP == 0 and width <= _WIDEST_HEAD for width in (heads.key_width, heads.value_width))


def _scores(heads: Heads) -> int:
    return prod((heads.batch, heads.heads, heads.queries, heads.keys))


def _accumulator(heads: Heads, width: int) -> list[int]:
    """The memory-efficient kernel sums a wide head of 16 bits in a result of float32."""
    is_needed = width == 2 and heads.value_width > _WIDEST_IN_REGISTERS
    return [4 * heads.batch * heads.heads * heads.queries * heads.value_width] if is_needed else []
