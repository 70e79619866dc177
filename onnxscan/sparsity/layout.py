"""How each operator stores its weight: the axes that it sums over, its zero points, and its packing."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from onnxscan.graph.einsum import labels_of
from onnxscan.graph.ir import ABSENT, BIND, Op, Origin, Tensor
from onnxscan.graph.roles import MS
from onnxscan.graph.shapes.layers import PRODUCTS
from onnxscan.graph.weights import Array, WeightsUnavailable
from onnxscan.sparsity.stream import Stream, dequantised, stream_of, whole


class Weight(NamedTuple):
    values: Stream
    summed: tuple[int, ...]
    """The axes that a product sums over. The first is the input channels, and the axes left over are the outputs."""


# For each quantised weight input: the inputs that hold its scale and its zero point.
_QUANTISERS: dict[str, dict[int, tuple[int | None, int]]] = {
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), {0: (None, 2), 1: (None, 3)}),  # noqa: RUF024
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QGemm"), {0: (1, 2), 3: (4, 5)}),  # noqa: RUF024
    "DynamicQuantizeMatMul": {1: (2, 3)},
    "MatMulIntegerToFloat": {0: (2, 4), 1: (3, 5)},
    "QAttention": {1: (4, 7)},
    "DynamicQuantizeLSTM": {1: (8, 9), 2: (10, 11)},
}


def stored_form(tensor: Tensor) -> Tensor:
    """The weight before it is repeated over a batch, or the stack that a Scan takes it from."""
    while tensor.producer and tensor.producer.key in ("Expand", BIND):
        tensor = tensor.producer.inputs[0]
    return tensor


def weight_of(op: Op, index: int) -> Weight:
    tensor = stored_form(op.inputs[index])
    values = stream_of(tensor)
    if op.key in (MS + "MatMulNBits", MS + "MatMulBnb4", MS + "QMoE"):
        unpack = {"MatMulNBits": _n_bits, "MatMulBnb4": _bitsandbytes, "QMoE": _experts}[op.node.op_type]
        values = unpack(op, index, values)
        return Weight(values, (len(values.shape) - 1,))
    rank, extra = len(op.inputs[index].shape), len(values.shape) - len(op.inputs[index].shape)
    summed = tuple(axis % rank + extra for axis in _summed(op, index, rank) if axis % rank + extra >= 0)
    if places := _QUANTISERS.get(op.node.op_type, {}).get(index):
        scale, zero_point = (ABSENT if place is None else op.input(place) for place in places)
        outputs = [axis for axis in range(len(values.shape)) if axis not in summed] or [0]
        values = dequantised(values, ABSENT if scale.origin is Origin.DATA else scale, zero_point, outputs[-1])
    if op.key == "ConvTranspose" and not extra:  # An output channel belongs to one group of the input channels.
        groups = op.attr("group", 1)
        values = values.reshape((groups, values.shape[0] // groups, *values.shape[1:]))
        summed = tuple(axis + 1 for axis in summed)
    return Weight(values, summed)


def _summed(op: Op, index: int, rank: int) -> Iterator[int]:
    kind = op.node.op_type
    if kind == "ConvTranspose":
        yield from (0, *range(2, rank))
    elif "Conv" in kind:
        yield from (rank - 1, *range(1, rank - 1)) if kind.startswith("Nhwc") else range(1, rank)
    elif op.key in PRODUCTS:
        side = PRODUCTS[op.key].index(index)
        yield 0 if rank == 1 else -2 if side != bool(op.attr("trans" + "AB"[side])) else -1
    elif kind == "Einsum":
        terms, result = labels_of(op)
        yield from (axis for axis, label in enumerate(terms[index]) if label not in result)
    elif kind == "GroupedMatMul":
        yield -1 if op.attr("transB") else -2
    else:
        yield -2 if kind in ("Attention", "QAttention", "DynamicQuantizeLSTM") else -1


def _unpacked(packed: Array, bits: int) -> Array:
    """Along the last axis, with the lowest bits of each byte first."""
    if 8 % bits:
        raise WeightsUnavailable(f"codes of {bits} bits are not supported")
    codes = (packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8)) & (2**bits - 1)
    return codes.reshape(*packed.shape[:-1], -1)  # type: ignore[no-any-return]


def _n_bits(op: Op, index: int, packed: Stream) -> Stream:
    rows, inner, block, bits = op.attributes["N"], op.attributes["K"], op.attributes["block_size"], op.attr("bits", 4)
    if op.has(4) or op.attr("weight_prepacked"):
        raise WeightsUnavailable("its codes are reordered or packed for one kernel")
    blocks = -(-inner // block)
    scales = whole(op.inputs[2]).reshape(rows, blocks, 1)
    zeros = whole(op.inputs[3]).reshape(rows, -1) if op.has(3) else np.full((rows, blocks), 2.0 ** (bits - 1))
    zeros = (_unpacked(zeros, bits) if zeros.dtype == np.uint8 else zeros)[:, :blocks, None].astype(np.float32)

    def slab(data: Array, place: slice) -> Array:
        weights: Array = (_unpacked(data, bits).reshape(len(data), blocks, block) - zeros[place]) * scales[place]
        return weights.reshape(len(data), -1)[:, :inner]

    return packed.reshape((rows, blocks * block * bits // 8)).along(0).map(slab, (rows, inner))


def _bitsandbytes(op: Op, index: int, packed: Stream) -> Stream:
    """Only whether a weight is zero is kept: code 7 in NF4, and 0 or 8 in FP4. The high bits come first."""
    rows, inner, block = op.attributes["N"], op.attributes["K"], op.attributes["block_size"]
    scales, zero_codes = whole(op.inputs[2]), (7,) if op.attributes["quant_type"] else (0, 8)

    def slab(data: Array, place: slice) -> Array:
        codes = np.stack([data >> 4, data & 15], -1).reshape(-1)
        weights: Array = ~np.isin(codes, zero_codes) * scales[np.arange(2 * place.start, 2 * place.stop) // block]
        return weights[: rows * inner - 2 * place.start]

    return packed.map(slab, (rows * inner,)).reshape((rows, inner))


def _experts(op: Op, index: int, packed: Stream) -> Stream:
    layer = {2: 1, 5: 2, 8: 3}[index]
    if op.attr("quant_type", "int") != "int" or op.has(10 + layer) or op.attr("weights_prepacked", 0) > 0:
        raise WeightsUnavailable("only symmetric integer experts are supported")
    bits = op.attr(f"fc{layer}_expert_weight_bits") or op.attr("expert_weight_bits", 4)
    *outer, width = packed.shape
    return packed.map(lambda data, _: _unpacked(data, bits) != 2 ** (bits - 1), (*outer, width * 8 // bits))
