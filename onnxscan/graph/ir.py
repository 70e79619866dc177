"""The graph with shapes, which every analysis reads."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from math import prod
from typing import Any, NamedTuple, TypeAlias

from onnxscan.findings import Finding
from onnxscan.graph import dtypes
from onnxscan.graph.attributes import Attributes
from onnxscan.graph.faults import Unknown
from onnxscan.graph.model import Model, Node, NodeConfig
from onnxscan.graph.signature import Role, Signature
from onnxscan.graph.weights import Stored

Dims: TypeAlias = tuple[int | None, ...]
Shape: TypeAlias = tuple[int, ...]

BIND = "onnxscan.Bind"
"""The key of an unreported op that hands an outer tensor, or a slice of it, to a loop body."""


class Origin(IntEnum):
    """What the values of a tensor depend on."""

    CONSTANT = 0
    SHAPE = 1
    DATA = 2


CONSTANT, DATA = Origin.CONSTANT, Origin.DATA
"""For the loops over every node. Looking up a member on its enum takes several times as long."""


class TensorType(NamedTuple):
    """All that is known of a value without its contents."""

    dtype: int = 0
    dims: Dims | None = None
    """For a sequence, what its items have in common."""
    kind: str = "tensor"
    """`tensor`, `sequence`, `map`, or `absent` for an empty optional. A full optional is its content."""
    items: tuple["TensorType", ...] | None = None

    @property
    def known(self) -> bool:
        if self.kind == "sequence":
            return self.items is not None and all(item.known for item in self.items)
        return self.kind != "tensor" or (self.dims is not None and None not in self.dims)


def common(types: Iterable[TensorType]) -> TensorType:
    """What is true of each of the types."""
    first, *others = list(dict.fromkeys(types)) or [TensorType()]
    if not others:
        return first
    shapes = [tensor_type.dims for tensor_type in (first, *others) if tensor_type.dims is not None]
    if len(shapes) <= len(others) or len(set(map(len, shapes))) > 1:
        return TensorType(first.dtype, None, first.kind)
    dims = tuple(axis[0] if len(set(axis)) == 1 else None for axis in zip(*shapes, strict=True))
    return TensorType(first.dtype, dims, first.kind)


def show(dims: Dims | None) -> str:
    """A shape as it is written in messages and after --input."""
    if dims is None:
        return "?"
    return "x".join("?" if size is None else str(size) for size in dims) or "scalar"


@dataclass(eq=False, repr=False, slots=True)
class Tensor:
    name: str
    type: TensorType
    origin: Origin
    producer: "Operation | None" = None
    key: Hashable = None
    """The same object for all tensors that no rule can tell apart. See `infer/memo.py`."""
    cached: Any = None
    """The values, once they have been computed."""
    after_gap: bool = False
    """Whether an unknown shape lies on some path to here. Its cause is reported there, not again here."""
    stored: Stored | None = None
    same_as: "Tensor | None" = None
    """The tensor inside a subgraph whose values this one takes."""

    @property
    def dtype(self) -> int:
        return self.type.dtype

    @property
    def dims(self) -> Dims:
        """The shape with None for unknown sizes. Raises Unknown if even the rank is."""
        if self.type.dims is None or self.type.kind != "tensor":
            raise Unknown
        return self.type.dims

    @property
    def shape(self) -> Shape:
        """Raises Unknown unless every size is known."""
        dims: Any = self.dims
        if None in dims:
            raise Unknown
        return dims  # type: ignore[no-any-return]

    @property
    def size(self) -> int:
        tensor_type = self.type
        if tensor_type.kind == "tensor":
            return prod(self.shape)
        if tensor_type.kind == "absent":
            return 0
        if tensor_type.items is None:
            raise Unknown
        return sum(Tensor("", item, self.origin).size for item in tensor_type.items)

    @property
    def nbytes(self) -> int:
        return self.bytes_of(self.size)

    def bytes_of(self, elements: int) -> int:
        if elements and self.dtype not in dtypes.BITS:
            raise Unknown
        return dtypes.byte_count(self.dtype, elements) if elements else 0


ABSENT = Tensor("", TensorType(kind="absent"), Origin.CONSTANT, key="absent")
"""Stands for an optional input or output that a node leaves out."""


@dataclass(eq=False, repr=False, slots=True)
class Operation:
    """One visit to a node. A node in a loop whose passes differ has one Operation for each pass."""

    node: Node
    signature: Signature
    inputs: tuple[Tensor, ...]
    origin: Origin
    memo_key: Hashable = None
    """The same object for all ops with equal attributes and equal inputs, which therefore cost the same."""
    outputs: tuple[Tensor, ...] = ()
    repeat: int | None = 1
    """How often the op runs: more than once in a loop, and None if the trip count is unknown."""
    failed: bool = False
    """The node is invalid or its inputs do not fit, so no cost can be given even where shapes are known."""
    notes: tuple[Finding, ...] = ()
    clash: tuple[int, ...] = ()
    """If it failed because some sizes differ, those sizes."""

    def note(self, code: str, message: str, fix: str | None = None) -> None:
        self.notes += (Finding(code=code, nodes=(self.node.name,), message=message, fix=fix),)

    def __str__(self) -> str:
        return f"{self.node.op_type} node {self.node.name}"

    @property
    def key(self) -> str:
        return self.node.config.key

    @property
    def attributes(self) -> Attributes:
        return self.node.config.attributes

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    def input(self, name: str) -> Tensor:
        """The input of this name in the operator's signature, or ABSENT if the node leaves it out."""
        place = self.signature.places[name]
        return self.inputs[place] if place < len(self.inputs) else ABSENT

    def has(self, name: str) -> bool:
        return self.input(name) is not ABSENT

    @property
    def roles(self) -> tuple[Role, ...]:
        """The role of each input."""
        return self.signature.roles(len(self.inputs))

    def given(self, *roles: Role) -> list[Tensor]:
        """The inputs in these roles that the node does not leave out."""
        inputs = self.inputs
        places = self.signature.places_in(roles, len(inputs))
        return [inputs[place] for place in places if inputs[place] is not ABSENT] if places else []

    @property
    def contents_read(self) -> tuple[Tensor, ...]:
        """The inputs, apart from those of which only the shape or the type matters."""
        if not self.signature.looks_only:
            return self.inputs
        pairs = zip(self.inputs, self.roles, strict=True)
        return tuple([tensor for tensor, role in pairs if role not in (Role.SHAPE, Role.TYPE)])

    @property
    def free(self) -> bool:
        """Whether the op depends on no graph input, or is integer arithmetic on shapes."""
        if self.origin is Origin.SHAPE:
            return all(tensor is ABSENT or tensor.dtype in dtypes.INTEGERS for tensor in self.outputs)
        return self.origin is Origin.CONSTANT


@dataclass(eq=False, repr=False)
class Graph:
    model: Model
    inputs: list[Tensor]
    outputs: list[Tensor]
    ops: list[Operation]
    """In execution order. The ops of a branch or loop body come just before the If or Loop itself."""
    idle: dict[Operation, list[Operation]]
    """For an If or a loop, the ops that are not run. They cost nothing, but their weights are in the model."""
    assumed_dims: dict[str, int]
    diagnostics: list[Finding]

    @cached_property
    def last_visits(self) -> dict[Node, Operation]:
        """The nodes that run, in the order in which they first do, each with its last op."""
        return {op.node: op for op in self.ops if op.node.config.key != BIND}

    @cached_property
    def readers(self) -> dict[Tensor, list[Operation]]:
        """The ops that run and read a tensor's values. A tensor that none reads is left out."""
        found: dict[Tensor, list[Operation]] = {}
        for op in self.ops:
            for tensor in dict.fromkeys(op.contents_read):
                found.setdefault(tensor, []).append(op)
        found.pop(ABSENT, None)
        return found

    @cached_property
    def every_op(self) -> list[Operation]:
        """In order, run or not."""
        return self._with_idle(self.ops) if self.idle else self.ops

    def ops_where(self, test: Callable[[Node], object]) -> list[Operation]:
        """Run or not. The test may look only at a node's config, and is made once for each."""
        passing = {config for config, node in self._configs.items() if test(node)}
        return [op for op in self.every_op if op.node.config in passing] if passing else []

    def ops_that_may_run(self, test: Callable[[Node], object]) -> list[Operation]:
        """As `ops_where`, without the ops that failed, and those that are known not to run."""
        return [op for op in self.ops_where(test) if not op.failed and op not in self._never_run]

    @cached_property
    def _never_run(self) -> set[Operation]:
        settled = [op for op in self.idle if not any(note.code == "worst_case_branch" for note in op.notes)]
        return {idle for op in settled for idle in self._with_idle(self.idle[op])}

    @cached_property
    def _configs(self) -> dict[NodeConfig, Node]:
        return {op.node.config: op.node for op in self.every_op}

    def host_of(self, op: Operation) -> Operation:
        """The op that this one is reported on: itself or, if it is not run, the If or loop around it."""
        return self._hosts.get(op, op) if self.idle else op

    @cached_property
    def _hosts(self) -> dict[Operation, Operation]:
        return {idle: op for op in self.ops if op in self.idle for idle in self._with_idle(self.idle[op])}

    def _with_idle(self, ops: list[Operation]) -> list[Operation]:
        return [each for op in ops for each in (*self._with_idle(self.idle.get(op, [])), op)]
