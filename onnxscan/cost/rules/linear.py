"""Matrix products, with their quantised, fused and routed forms."""

from math import prod

from onnxscan.cost.registry import Cost, DetailedCost, bias_adds, reading_only, rule
from onnxscan.cost.rules.elementwise import fused_activation
from onnxscan.graph.einsum import labels_of
from onnxscan.graph.elementwise import ACTIVATIONS
from onnxscan.graph.ir import Op, Origin, Unknown
from onnxscan.graph.parameters import logical_size
from onnxscan.graph.roles import MS, Role, roles
from onnxscan.graph.shapes.layers import PRODUCTS, factors


def _product(op: Op, inner: int | None) -> Cost:
    if inner is None:
        raise Unknown
    macs = op.output.size * inner
    standard, rigl = fused_activation(op)
    return DetailedCost(macs=macs, flops=2 * macs + standard, rigl_flops=2 * macs + rigl + bias_adds(op))


@rule(*PRODUCTS, formula="MACs: output elements × inner size; FLOPs: also a fused activation")
def matrix_product(op: Op) -> Cost:
    return _product(op, factors(op)[0][-1])


@rule(MS + "MatMulNBits", MS + "MatMulBnb4", formula="MACs: output elements × inner size")
def packed_product(op: Op) -> Cost:
    return _product(op, op.inputs[0].shape[-1])


@rule("GroupedMatMul", formula="MACs: output elements × inner size, for the selected groups only")
def grouped_product(op: Op) -> Cost:
    return _product(op, op.inputs[0].shape[-1])


@rule("Einsum", formula="MACs: pairwise from the left, the sizes of all indices of each contraction multiplied")
def einsum(op: Op) -> Cost:
    """As torch does it: an index that only one operand has is summed first, and a product with no sum is a Mul."""
    terms, result = _indices(op)
    macs = flops = weight_macs = 0
    stored = [tensor.origin is Origin.CONSTANT for tensor in op.inputs]
    left = terms[0]
    for position, right in enumerate(terms[1:], 2):
        later = result.union(*terms[position:])
        flops += _summed_away(left, later | set(right)) + _summed_away(right, later | set(left))
        joint = {i: size for i, size in (left | right).items() if i in later or (i in left and i in right)}
        if joint.keys() - later:
            macs += prod(joint.values())
            weight_macs += prod(joint.values()) * (stored[position - 1] or (position == 2 and stored[0]))
        else:
            flops += prod(joint.values())
        left = {index: size for index, size in joint.items() if index in later}
    return DetailedCost(macs=macs, weight_macs=weight_macs, flops=2 * macs + flops + _summed_away(left, result))


def _summed_away(term: dict[str, int], kept: set[str]) -> int:
    return max(0, prod(term.values()) - prod(size for index, size in term.items() if index in kept))


def _indices(op: Op) -> tuple[list[dict[str, int]], set[str]]:
    """The size of each operand's indices, and the result's indices."""
    labels, result = labels_of(op)
    terms = [dict(zip(term, tensor.shape, strict=True)) for term, tensor in zip(labels, op.inputs, strict=True)]
    # An index of size 1 that is larger elsewhere is broadcast: that operand does not really have it.
    largest = {index: max(other.get(index, 0) for other in terms) for term in terms for index in term}
    return [{i: size for i, size in term.items() if size != 1 or largest[i] == 1} for term in terms], set(result)


@rule(
    MS + "MoE",
    MS + "QMoE",
    formula="MACs: tokens × k × the weights of one expert; FLOPs: also routing, activation and mixing",
)
def mixture_of_experts(op: Op) -> Cost:
    *outer, hidden = op.inputs[0].shape
    experts, visits = op.inputs[1].shape[-1], prod(outer) * op.attr("k", 1)
    slots = list(zip(op.inputs, roles(op), strict=True))
    weights = [logical_size(x, op) // experts for x, role in slots if role is Role.WEIGHT and x.size]
    macs, inner = visits * sum(weights), weights[1] // hidden
    activation = ACTIVATIONS["Relu" if op.attr("activation_type", "relu") == "relu" else "Gelu"]
    gated = sum(weights) > 2 * weights[1]
    flops = 2 * macs + 5 * op.inputs[1].size + visits * (inner * (activation + gated) + 2 * hidden)
    # At most one expert is read for each visit.
    read = {x: x.size // experts * min(experts, visits) for x, _ in slots[2:] if x.size and x.shape[0] == experts}
    return reading_only(op, read, macs, flops)
