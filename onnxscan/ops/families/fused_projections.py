"""A norm and the matmuls with packed weights that read it, as onnxruntime fuses them for WebGPU."""

from dataclasses import replace

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Input, Role, Signature, affine, bias, data, optional, quantiser, weight
from onnxscan.ops.entry import MS, Cost, Kind, Operator, WeightLayout, counted_as, define
from onnxscan.ops.families.activation import fused_activation
from onnxscan.ops.families.linear import projected
from onnxscan.ops.families.norm import ROOT_MEAN_SQUARE
from onnxscan.ops.layout import symmetric_codes

_FORMULA = "MACs: tokens × the weights of all projections; FLOPs: also a fused skip and norm"


def _shape(op: Operation, *widths: str) -> list[TensorType]:
    """A result for each of the attributes that give a width, and then the sum with the skip connection."""
    a, inner = op.input("A"), op.attributes.integer("K")
    return [*(projected(a, inner, op.attributes.integer(width)) for width in widths), a.type]


def _cost_of(op: Operation, columns: int, extra_flops: int = 0) -> Cost:
    size = op.input("A").size
    per_element = op.has("skip") + (ROOT_MEAN_SQUARE + 1) * op.has("norm_scale")
    return Cost(macs=size * columns, flops=size * (2 * columns + per_element) + extra_flops)


@counted_as(_FORMULA)
def _qkv_cost(op: Operation) -> Cost:
    return _cost_of(op, op.attributes.integer("Nq") + 2 * op.attributes.integer("Nkv"))


@counted_as(f"{_FORMULA}, the activation, and 1 per output element")
def _gated_cost(op: Operation) -> Cost:
    return _cost_of(op, 2 * op.attributes.integer("N"), fused_activation(op).standard + op.output.size)


def _unpacked_size(op: Operation, index: int) -> int | None:
    return op.inputs[index].shape[0] * op.attributes.integer("K") if op.roles[index] is Role.WEIGHT else None


def _weight(op: Operation, index: int) -> WeightLayout:
    return symmetric_codes(op.inputs[index], op.attributes.integer("K"), op.attributes.integer("bits", 4))


def _inputs(*projections: str) -> Signature:
    declared: list[Input] = [data("A"), optional(data("skip")), optional(affine("norm_scale"))]
    for name in projections:
        declared += [weight(f"{name}_B"), quantiser(f"{name}_scales"), optional(bias(f"{name}_bias"))]
    return Signature(*declared)


_GATED = Operator(
    inputs=_inputs("gate", "up"),
    kind=Kind.MATMUL,
    shape=lambda op: _shape(op, "N"),
    cost=_gated_cost,
    weight=_weight,
    unpacked_size=_unpacked_size,
)

define(MS + "MatMulNBitsMlp", _GATED)
define(
    MS + "MatMulNBitsQkv",
    replace(_GATED, inputs=_inputs("q", "k", "v"), shape=lambda op: _shape(op, "Nq", "Nkv", "Nkv"), cost=_qkv_cost),
)
