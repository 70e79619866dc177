"""The entry of an operator, and the table of all entries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, TypeAlias

from onnxscan.graph.attributes import Attributes
from onnxscan.graph.ir import Operation, Shape, Tensor, TensorType
from onnxscan.graph.model import Node
from onnxscan.graph.signature import ANY_INPUTS, Signature
from onnxscan.graph.stream import Stream
from onnxscan.ops.positions.flow import Flow
from onnxscan.support.part import Part, part

MICROSOFT = "com.microsoft"
MS = MICROSOFT + "."
ML = "ai.onnx.ml."


@dataclass(frozen=True, kw_only=True)
class Cost:
    """What one execution of a node costs, for the whole batch."""

    macs: int = 0
    flops: int | None = None
    """By default 2 for each MAC."""
    dmas: int | None = None
    """By default every input is read and every output written once."""
    bytes_moved: int | None = None
    """By default every input and output once."""


@dataclass(frozen=True, kw_only=True)
class DetailedCost(Cost):
    rigl_flops: int | None = None
    """The FLOPs under the rigl convention, where they differ."""
    weight_macs: int | None = None
    """The MACs that have a weight as a factor, where these are not all of them."""
    scores: int = 0
    """Of an attention: one for each head and pair of a query and a key."""


class CostRule(NamedTuple):
    formula: str
    """What `onnxscan ops` prints."""
    apply: Callable[[Operation], Cost]


def counted_as(formula: str) -> Callable[[Callable[[Operation], Cost]], CostRule]:
    return lambda function: CostRule(formula, function)


ShapeRule: TypeAlias = Callable[[Operation], Sequence[TensorType]]
"""Gives the types of the outputs, in order. It may give more or fewer than the node has."""

FieldRule: TypeAlias = Callable[[Operation, Flow, int, int], Flow | None]
"""Takes the flow of the input with the first number to the output with the second. None: it does not get there."""


class WeightLayout(NamedTuple):
    values: Stream
    summed: tuple[int, ...]
    """The axes that a matmul sums over. The first is the input channels, and the axes left over are the outputs."""


class AttributeWeights(NamedTuple):
    """What a node keeps in its attributes."""

    params: int
    nbytes: int


class FixedSize(NamedTuple):
    """How a node can keep a size from the export when the user overrides the size of an input."""

    applies: Callable[[Operation], bool]
    goes_wrong: Callable[[Operation, Operation], bool]
    """Takes the op as exported and as it is now."""
    changes_batch: Callable[[Operation, Operation], bool] = lambda exported, now: False
    """The same, for whether it now drops or repeats samples."""
    holds_batch: bool = False
    """Whether what it keeps is its whole output shape, and so the batch size too."""


class Kind(Enum):
    """What an operator is, for analyses that treat a whole family alike."""

    CONVOLUTION = auto()
    POOL = auto()
    """With a sliding window."""
    MATMUL = auto()
    ATTENTION = auto()
    RECURRENT = auto()
    CONCATENATION = auto()
    QUANTISER = auto()
    DEQUANTISER = auto()
    CONTROL_FLOW = auto()


class Moves(Enum):
    """How an operator that computes nothing new hands on the elements of its input."""

    ALL = auto()
    """Each once, perhaps in another order or type."""
    PARTS = auto()
    """It cuts or joins."""
    REPEATS = auto()
    SELECTS = auto()
    """By indices."""


@part
class Operator(Part):
    """Only what differs from the default is written. A rule may take the node's required inputs for granted."""

    inputs: Signature
    older_inputs: tuple[int, Signature] | None = None
    """The opset that brought `inputs`, and the signature before it, if the inputs then had other places."""
    kind: Kind | None = None
    channels_last: bool = False

    shape: ShapeRule | None = None
    """By default, and where the rule raises Unknown, onnx's inference."""
    cost: CostRule | None
    field: FieldRule | None = None
    """How it moves positions. By default the receptive field is unknown from here on."""

    aliases: Callable[[Operation, int], Sequence[Tensor] | None] | None = None
    """The inputs whose buffers the output with this number refers to. None: it has a buffer of its own."""
    may_overwrite: bool = False
    """Whether it can write over its first input. `analyses/liveness.py` decides where it does."""
    workspace: Callable[[Operation], int] | None = None
    """In bytes, on the CPU."""

    weight: Callable[[Operation, int], WeightLayout] | None = None
    """The layout of the weight in the input with this number. By default a matmul sums over its last axis."""
    unpacked_size: Callable[[Operation, int], int | None] | None = None
    """The number of weights in the input with this number, if it packs them into bytes."""
    held: Callable[[Operation], AttributeWeights] | None = None
    experts: Callable[[Operation], tuple[int, int]] | None = None
    """How many of its experts a token is sent to, and how many there are."""

    moves: Moves | None = None
    evaluate: Callable[..., Any] | None = None
    """Computes small values, from the op and an array for each input. By default onnx's reference does, slowly."""
    stream: Callable[[Operation], Stream | None] | None = None
    """The values of a weight that passes through, a slab at a time. By default they are computed all at once."""
    computable: bool = True
    """False where the reference loops over elements, and no shape depends on the result in practice."""
    random: bool = False
    reusable: bool = True
    """False if its rules look at more than attributes, types and inspected values."""

    demands: Callable[[Attributes, Shape, int, int], int | None] | None = None
    """The size that a weight of this shape demands of this axis of an input of this rank."""
    rows_indexed: Callable[[Operation, int], int | None] | None = None
    """The rows of the stored table that the input with this number points into."""
    seed: Callable[[Operation, str], int | None] | None = None
    """A valid value for the input of this name, should a run have to make one up."""
    positions_used: Callable[[Operation], tuple[int, int]] | None = None
    """For a table that it reads by position without being given indices: how many rows it needs, and has."""
    fixed_size: FixedSize | None = None
    from_user: bool = False

    def signature_at(self, opset: int) -> Signature:
        if self.older_inputs and opset < self.older_inputs[0]:
            return self.older_inputs[1]
        return self.inputs


OPERATORS: dict[str, Operator] = {}

_UNKNOWN = Operator(inputs=ANY_INPUTS, cost=None)


def define(keys: str | Sequence[str], entry: Operator) -> None:
    """Each key is written as `Conv`, or outside the default domain as `com.microsoft.Attention`."""
    for key in [keys] if isinstance(keys, str) else keys:
        assert key not in OPERATORS, key
        OPERATORS[key] = entry


def entry_of(node: Node) -> Operator:
    return OPERATORS.get(node.config.key, _UNKNOWN)


def kind_of(op: Operation) -> Kind | None:
    return entry_of(op.node).kind
