"""A matmul with packed weights and its low-rank adapter, as onnxruntime's optimiser fuses them."""

from onnxscan.graph.ir import Operation, TensorType
from onnxscan.graph.signature import Role, Signature, data, quantiser, weight
from onnxscan.ops.entry import MS, Cost, Kind, Operator, WeightLayout, counted_as, define
from onnxscan.ops.families.linear import projected
from onnxscan.ops.families.packed import through_packed
from onnxscan.ops.layout import symmetric_codes


def _shape(op: Operation) -> list[TensorType]:
    return [projected(op.input("X"), op.attributes.integer("K"), op.attributes.integer("N"))]


def _matrix(op: Operation, name: str) -> tuple[int, int]:
    """The unpacked weight's rows, one for each output, and its columns. An empty adapter keeps only its scales."""
    if not op.input(name).size:
        return 0, 0
    outer, inner = op.attributes.integer("N"), op.attributes.integer("K")
    rank = op.input("lora_A_scales").shape[0]
    return {"W": (outer, inner), "lora_A": (rank, inner), "lora_B": (outer, rank)}[name]


def _size(op: Operation, name: str) -> int:
    rows, inner = _matrix(op, name)
    return rows * inner


@counted_as("MACs: tokens × the weights of the base and of the adapter; FLOPs: also 1 per output element to add them")
def _cost(op: Operation) -> Cost:
    tokens, is_adapted = op.input("X").size // op.attributes.integer("K"), op.input("lora_B").size > 0
    macs = tokens * (_size(op, "W") + is_adapted * (_size(op, "lora_A") + _size(op, "lora_B")))
    return Cost(macs=macs, flops=2 * macs + is_adapted * op.output.size)


def _unpacked_size(op: Operation, index: int) -> int | None:
    return _size(op, op.signature.inputs[index].name) if op.roles[index] is Role.WEIGHT else None


def _weight(op: Operation, index: int) -> WeightLayout:
    name = op.signature.inputs[index].name
    bits = op.attributes.integer("bits", 4) if name == "W" else op.attributes.integer("lora_bits", 8)
    return symmetric_codes(op.inputs[index], _matrix(op, name)[1], bits)


define(
    MS + "MatMulNBitsQLoRA",
    Operator(
        inputs=Signature(
            data("X"),
            weight("W"),
            quantiser("scales"),
            weight("lora_A"),
            quantiser("lora_A_scales"),
            weight("lora_B"),
            quantiser("lora_B_scales"),
        ),
        kind=Kind.MATMUL,
        shape=_shape,
        cost=_cost,
        field=through_packed,
        weight=_weight,
        unpacked_size=_unpacked_size,
    ),
)
