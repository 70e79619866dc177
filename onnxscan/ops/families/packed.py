"""Matmuls whose weights are packed, several to a byte."""

from dataclasses import replace

import numpy as np

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Role, Signature, bias, data, optional, other, quantiser, weight
from onnxscan.graph.weights import Array, WeightsUnavailable
from onnxscan.ops.entry import MS, Cost, Kind, Operator, WeightLayout, counted_as, define
from onnxscan.ops.families.linear import matmul_cost, projected, through_matmul
from onnxscan.ops.layout import as_stored, unpacked
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.streams import stream_of, whole


def _matrix(op: Operation) -> tuple[int, int]:
    """The unpacked weight's rows, one for each output, and its columns."""
    return op.attributes.integer("N"), op.attributes.integer("K")


def _shape(op: Operation) -> list[TensorType]:
    outer, inner = _matrix(op)
    if not op.attributes.flag("transB", default=True):
        inner, outer = outer, inner
    return [projected(op.input("A"), inner, outer)]


@counted_as("MACs: output elements × inner size")
def packed_cost(op: Operation) -> Cost:
    return matmul_cost(op, op.input("A").shape[-1])


def through_packed(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    if op.roles[index] is Role.DATA:
        return through_matmul(op, flow, ["inner"], ["column"])
    return flow.everywhere(op.output.shape)


def _unpacked_size(op: Operation, index: int) -> int | None:
    """Blocks may be padded, and a weight that is kept elsewhere may be empty."""
    if op.roles[index] is not Role.WEIGHT:
        return None
    rows, inner = _matrix(op)
    return min(rows * inner, 8 * op.inputs[index].nbytes // op.attributes.integer("bits", 4))


def _n_bits_weight(op: Operation, index: int) -> WeightLayout:
    packed = stream_of(as_stored(op.input("B")))
    rows, inner = _matrix(op)
    block, bits = op.attributes.integer("block_size"), op.attributes.integer("bits", 4)
    if op.has("g_idx") or op.attributes.flag("weight_prepacked"):
        raise WeightsUnavailable("its codes are reordered or packed for one kernel")
    blocks = -(-inner // block)
    scales = whole(op.input("scales")).reshape(rows, blocks, 1)
    if op.has("zero_points"):
        zeros = whole(op.input("zero_points")).reshape(rows, -1)
    else:
        zeros = np.full((rows, blocks), 2.0 ** (bits - 1))
    if zeros.dtype == np.uint8:
        zeros = unpacked(zeros, bits)
    zeros = zeros[:, :blocks, None].astype(np.float32)

    def slab(codes: Array, place: slice) -> Array:
        weights: Array = (unpacked(codes, bits).reshape(len(codes), blocks, block) - zeros[place]) * scales[place]
        return weights.reshape(len(codes), -1)[:, :inner]

    return WeightLayout(
        packed.reshape((rows, blocks * block * bits // 8)).along(0).map(slab, (rows, inner)), summed=(1,)
    )


def _bitsandbytes_weight(op: Operation, index: int) -> WeightLayout:
    """Only whether a weight is zero is kept: code 7 in NF4, and 0 or 8 in FP4. The high bits come first."""
    packed = stream_of(as_stored(op.input("B")))
    rows, inner = _matrix(op)
    block, scales = op.attributes.integer("block_size"), whole(op.input("absmax"))
    zero_codes = (7,) if op.attributes.integer("quant_type") else (0, 8)

    def slab(pairs: Array, place: slice) -> Array:
        codes = unpacked(pairs[..., None], 4)[..., ::-1].reshape(-1)
        weights: Array = ~np.isin(codes, zero_codes) * scales[np.arange(2 * place.start, 2 * place.stop) // block]
        return weights[: rows * inner - 2 * place.start]

    return WeightLayout(packed.map(slab, (rows * inner,)).reshape((rows, inner)), summed=(1,))


_N_BITS = Operator(
    inputs=Signature(
        data("A"),
        weight("B"),
        quantiser("scales"),
        optional(quantiser("zero_points")),
        optional(other("g_idx")),
        optional(bias("bias")),
    ),
    kind=Kind.MATMUL,
    shape=_shape,
    cost=packed_cost,
    field=through_packed,
    weight=_n_bits_weight,
    unpacked_size=_unpacked_size,
)

define(MS + "MatMulNBits", _N_BITS)
define(
    MS + "MatMulBnb4",
    replace(_N_BITS, inputs=Signature(data("A"), weight("B"), quantiser("absmax")), weight=_bitsandbytes_weight),
)
