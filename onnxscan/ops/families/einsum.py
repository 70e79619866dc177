"""Einsum."""

from math import prod

from onnxscan.graph.faults import Unknown
from onnxscan.graph.ir import Operation, Origin, TensorType
from onnxscan.graph.signature import Signature, repeated, weight
from onnxscan.ops.entry import Cost, DetailedCost, Kind, Operator, WeightLayout, counted_as, define
from onnxscan.ops.layout import summed_over
from onnxscan.ops.onnx_shapes import by_onnx
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.shapes import agree


def labels_of(op: Operation) -> tuple[list[list[str]], list[str]]:
    """The label of each axis of each operand, and of the result. An ellipsis becomes numbers, from the right."""
    written, arrow, result = "".join(op.attributes.text("equation").split()).partition("->")
    if not arrow:  # The result then has the ellipsis, and the letters that occur once.
        single = sorted(letter for letter in written if letter.isalpha() and written.count(letter) == 1)
        result = ("..." if "..." in written else "") + "".join(single)
    terms = [_spelled(term, len(tensor.dims)) for term, tensor in zip(written.split(","), op.inputs, strict=True)]
    return terms, _spelled(result, len(op.output.dims))


def _spelled(term: str, rank: int) -> list[str]:
    before, _, after = term.partition("...")
    return [*before, *map(str, range(rank - len(before) - len(after), 0, -1)), *after]


def _indices(op: Operation) -> tuple[list[dict[str, int]], set[str]]:
    """The size of each operand's indices, and the result's indices."""
    labels, result = labels_of(op)
    terms = [dict(zip(term, tensor.shape, strict=True)) for term, tensor in zip(labels, op.inputs, strict=True)]
    # An index of size 1 that is larger elsewhere is broadcast: that operand does not really have it.
    largest = {index: max(other.get(index, 0) for other in terms) for term in terms for index in term}
    return [{i: size for i, size in term.items() if size != 1 or largest[i] == 1} for term in terms], set(result)


def _shape(op: Operation) -> list[TensorType]:
    """onnx does not hold the sizes of one index against each other."""
    result = by_onnx(op)
    terms = "".join(op.attributes.text("equation").split()).partition("->")[0].split(",")
    sizes: dict[str, int] = {}
    for term, tensor in zip(terms, op.inputs, strict=True):
        for index, size in zip(_spelled(term, len(tensor.dims)), tensor.dims, strict=True):
            if size is not None and size != 1:
                agree(sizes.setdefault(index, size), size, f"the sizes of the index {index}")
    return result


def _summed_away(term: dict[str, int], kept: set[str]) -> int:
    return max(0, prod(term.values()) - prod(size for index, size in term.items() if index in kept))


@counted_as("MACs: pairwise from the left, the sizes of all indices of each contraction multiplied")
def _cost(op: Operation) -> Cost:
    """As torch does it: an index that only one operand has is summed first, and a product with no sum is a Mul."""
    terms, result = _indices(op)
    macs = flops = weight_macs = 0
    left, left_is_stored = terms[0], op.inputs[0].origin is Origin.CONSTANT
    for position in range(1, len(terms)):
        right, right_is_stored = terms[position], op.inputs[position].origin is Origin.CONSTANT
        later = result.union(*terms[position + 1 :])
        flops += _summed_away(left, later | set(right)) + _summed_away(right, later | set(left))
        joint = {i: size for i, size in (left | right).items() if i in later or (i in left and i in right)}
        products = prod(joint.values())
        if joint.keys() - later:
            macs += products
            weight_macs += products if left_is_stored or right_is_stored else 0
        else:
            flops += products
        left, left_is_stored = {index: size for index, size in joint.items() if index in later}, False
    return DetailedCost(macs=macs, weight_macs=weight_macs, flops=2 * macs + flops + _summed_away(left, result))


def _field(op: Operation, flow: Flow, index: int, output: int) -> Flow:
    terms, result = labels_of(op)
    if len(set(terms[index])) < len(terms[index]):  # A diagonal.
        raise Unknown
    return flow.relabel(terms[index], result, op.output.shape)


def _weight(op: Operation, index: int) -> WeightLayout:
    terms, result = labels_of(op)
    return summed_over(op, index, [axis for axis, label in enumerate(terms[index]) if label not in result])


define(
    "Einsum",
    Operator(
        inputs=Signature(repeated(weight("Inputs"))),
        kind=Kind.MATMUL,
        shape=_shape,
        cost=_cost,
        field=_field,
        weight=_weight,
    ),
)
