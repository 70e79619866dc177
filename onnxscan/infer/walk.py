"""One pass over a graph in order, giving every tensor its type."""

from collections import ChainMap
from collections.abc import Callable, Hashable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple, Protocol, TypeAlias

from onnx import FunctionProto, TypeProto, helper

from onnxscan.graph.faults import BAD_NUMBERS, Invalid, Mismatch, Unknown
from onnxscan.graph.ir import ABSENT, CONSTANT, DATA, Operation, Origin, Tensor, TensorType, show
from onnxscan.graph.limits import MAX_RANK, MAX_UNROLLED
from onnxscan.graph.model import Body, Node
from onnxscan.graph.opening import function_body
from onnxscan.graph.signature import Role, Signature
from onnxscan.graph.types import type_proto_of
from onnxscan.infer.declared import stored_types
from onnxscan.infer.given import carry_values, has_given_value
from onnxscan.infer.inputs import Sizes
from onnxscan.infer.memo import Memo
from onnxscan.infer.observed import Observed
from onnxscan.ops import onnx_shapes
from onnxscan.ops.entry import Operator, entry_of

Scope: TypeAlias = MutableMapping[str, Tensor]

RUN_IT = "Use --run or --sample to take the real shapes from one execution."

_NO_INPUTS = Signature()
_NOT_YET_KNOWN = TensorType()
_key_of = attrgetter("key")


class Walk(NamedTuple):
    ops: list[Operation]
    outputs: list[Tensor]


class Corrector(Protocol):
    """Knows the shapes that nodes should give at another size than the one that was written into them."""

    def types(self, op: Operation) -> list[TensorType] | None: ...


class Constants(NamedTuple):
    """The tensors that a graph stores. They are the same at every input size."""

    tensors: dict[str, Tensor]
    ops: dict[Node, Operation]
    """Those of its Constant nodes."""


def constants_of(body: Body, memo: Memo) -> Constants:
    tensors = {name: memo.stored_tensor(name, stored) for name, stored in body.initializers.items()}
    ops = {}
    for node in body.nodes:
        if node.stored:
            tensor = tensors[node.outputs[0]] = memo.stored_tensor(node.outputs[0], node.stored)
            ops[node] = tensor.producer = Operation(node, _NO_INPUTS, (), CONSTANT, None, (tensor,))
    return Constants(tensors, ops)


@dataclass(eq=False, repr=False)
class Frame:
    """Where a walk stands in one graph."""

    scope: Scope
    declared: MutableMapping[str, TypeProto]
    turn: int | None
    """Which pass through this graph it is in the observed run, or None for a pass that is only considered."""
    ops: list[Operation] = field(default_factory=list)


ControlRule: TypeAlias = Callable[["Walker", Operation, Frame], None]
"""Adds the ops of an If's or a loop's body to the frame, and sets the op's outputs."""


@dataclass(eq=False, repr=False)
class Walker:
    sizes: Sizes = field(default_factory=Sizes)
    observed: Observed | None = None
    control: Mapping[str, ControlRule] = field(default_factory=dict)
    memo: Memo = field(default_factory=Memo)
    idle: dict[Operation, list[Operation]] = field(default_factory=dict)
    unrolling_left: int = MAX_UNROLLED
    corrector: Corrector | None = None
    corrected: list[Operation] = field(default_factory=list)
    stops_at_a_misfit: bool = False
    """Whether to stop at the first node of the main graph that does not fit its inputs."""

    def walk(
        self,
        body: Body,
        arguments: Mapping[str, Tensor],
        outer: Frame | None,
        turn: int | None,
        constants: Constants | None = None,
    ) -> Walk:
        constants = constants or constants_of(body, self.memo)
        for tensor in arguments.values():
            self.memo.describe(tensor)
        own = {**constants.tensors, **arguments, "": ABSENT}
        if outer:
            frame = Frame(ChainMap(own, outer.scope), ChainMap(body.declared, outer.declared), turn)
        else:
            frame = Frame(own, body.declared, turn)
        for node in body.nodes:
            op = constants.ops[node] if node.stored else self.visit(node, frame)
            frame.ops.append(op)
            if (
                op.failed
                and self.stops_at_a_misfit
                and not outer
                and any(note.code == "shape_mismatch" for note in op.notes)
            ):
                break
        return Walk(frame.ops, [_find(name, frame.scope) for name in body.outputs])

    def visit(self, node: Node, frame: Frame) -> Operation:
        """This runs for every node at every size, so the common case is kept short: an equal node came before."""
        scope = frame.scope
        try:
            inputs = tuple(map(scope.__getitem__, node.inputs))
        except KeyError:
            inputs = tuple([_find(name, scope) for name in node.inputs])
        key = (node.config, *map(_key_of, inputs))
        cached = self.memo.outputs.get(key)
        if cached is None or self.observed or self.corrector:
            return self.apply_rules(node, inputs, key, frame)
        op = Operation(node, cached.signature, inputs, cached.origin, cached)
        for place, name in enumerate(node.outputs):
            tensor_key = cached.keys[place]
            tensor = (
                Tensor(name, tensor_key.type, cached.origin, op, tensor_key, tensor_key.value, tensor_key.after_gap)
                if name
                else ABSENT
            )
            scope[name] = tensor
            op.outputs += (tensor,)
        return op

    def apply_rules(self, node: Node, inputs: tuple[Tensor, ...], key: Hashable, frame: Frame) -> Operation:
        entry = entry_of(node)
        op = Operation(node, entry.signature_at(node.opset), inputs, DATA)
        if not entry.random:
            op.origin = _origin(op, frame.scope)
        op.outputs = tuple([Tensor(name, _NOT_YET_KNOWN, op.origin, op) if name else ABSENT for name in node.outputs])
        try:
            _check(op, entry, frame.scope)
            if node.key in self.control:
                self.control[node.key](self, op, frame)
            else:
                set_types(op, self.corrected_types(op, entry, frame) or self.types(op, entry, frame))
        except Unknown:
            pass
        except (Mismatch, Invalid, *BAD_NUMBERS) as error:
            _fail(op, error)
        if self.observed:
            self.observed.settle(op, frame.turn)
        _trace_gap(op, entry)
        if self.sizes.values and (op.node.bodies or any(map(has_given_value, inputs))):
            carry_values(op)
        has_own_rules = entry.cost is not None and not node.bodies  # Else stored shapes or outer tensors have a say.
        if has_own_rules and not self.observed and not self.corrector:
            self.memo.remember(key, op, entry)
        for tensor in op.outputs:
            frame.scope[tensor.name] = tensor
            if tensor.key is None:
                self.memo.describe(tensor)
        return op

    def corrected_types(self, op: Operation, entry: Operator, frame: Frame) -> Sequence[TensorType] | None:
        """None unless the op, as it is written, fails at the new size or gives other shapes than it should."""
        scaled = self.corrector.types(op) if self.corrector else None
        if scaled is None:
            return None
        with suppress(Mismatch):
            written = self.types(op, entry, frame)[0]
            if written == scaled[0]:
                return None
        self.corrected.append(op)
        return scaled

    def types(self, op: Operation, entry: Operator, frame: Frame) -> Sequence[TensorType]:
        if entry.shape:
            with suppress(Unknown):  # onnx may still know the type and the rank.
                return entry.shape(op)
        if onnx_shapes.inferring_schema(op):
            return onnx_shapes.by_onnx(op)
        if expansion := expand(op):
            return [tensor.type for tensor in expansion.outputs]
        return [] if entry.shape else stored_types(op, frame.declared, self.sizes)


def expand(op: Operation, opset: int | None = None) -> Walk | None:
    """The ops of a standard operator's function body, on this op's inputs. None if it has no body."""
    body = Body([], list(op.node.outputs), function_nodes(op, opset), {}, {})
    return Walker().walk(body, dict(zip(op.node.inputs, op.inputs, strict=True)), None, None) if body.nodes else None


def function_nodes(op: Operation, opset: int | None = None) -> list[Node]:
    """The nodes of the operator's function body for `opset`, and by default of the newest. Empty if it has none."""
    node = op.node
    place = node.op_type, node.domain, node.opset
    schema: Any = onnx_shapes.schema_in_force(*place) or onnx_shapes.schema_of(*place)  # The stubs lack the bodies.
    if schema is None or not (schema.has_function or schema.has_context_dependent_function):
        return []
    versions = (
        schema.function_opset_versions if schema.has_function else schema.context_dependent_function_opset_versions
    )
    version = max((each for each in versions if opset is None or each <= opset), default=None)
    if version is None:
        return []
    if schema.has_function:
        serialised = schema.get_function_with_opset_version(version)
    else:
        call = helper.make_node(node.op_type, node.inputs, node.outputs, domain=node.domain)
        call.attribute.extend(node.config.proto.attribute)
        types = [type_proto_of(tensor.type).SerializeToString() for tensor in op.inputs]
        serialised = schema.get_context_dependent_function_with_opset_version(version, call.SerializeToString(), types)
    function = FunctionProto.FromString(serialised)
    function.attribute_proto.extend(a.default_value for a in schema.attributes.values() if a.default_value.name)
    return function_body(function, node)


def set_types(op: Operation, types: Sequence[TensorType]) -> None:
    for tensor_type in types:
        if tensor_type.dims and (
            len(tensor_type.dims) > MAX_RANK or any(size and not 0 < size < 1 << 63 for size in tensor_type.dims)
        ):
            raise Mismatch(f"its output would have the shape {show(tensor_type.dims[: MAX_RANK + 1])}")
    for tensor, tensor_type in zip(op.outputs, types, strict=False):
        if tensor is not ABSENT:
            tensor.type = tensor_type


def _find(name: str, scope: Scope) -> Tensor:
    return scope.get(name) or Tensor(name, TensorType(), DATA)


def _check(op: Operation, entry: Operator, scope: Scope) -> None:
    """Hold the node against its operator's named inputs, so that no rule has to."""
    for name in op.node.inputs:
        if name not in scope:
            raise Invalid(f"it reads {name}, which nothing in the graph provides")
    if fault := op.signature.fault(op.node.inputs):
        raise Invalid(fault)
    if not op.outputs and entry.cost and not entry.from_user:
        raise Invalid("it has no output")


def _origin(op: Operation, scope: Scope) -> Origin:
    if op.node.bodies:
        return max((_find(name, scope).origin for name in op.node.reads), default=CONSTANT)
    origins = [tensor.origin for tensor in op.contents_read]
    if op.signature.looks_only:
        origins += [min(tensor.origin, Origin.SHAPE) for tensor in op.given(Role.SHAPE)]
    return max(origins, default=CONSTANT)


def refusal(op: Operation) -> str:
    return f"{op} cannot take inputs of {_input_shapes(op)}"


def _input_shapes(op: Operation) -> str:
    return ", ".join(show(tensor.type.dims) for tensor in op.inputs[: len(op.node.inputs)] if tensor is not ABSENT)


def _fail(op: Operation, error: Exception) -> None:
    op.failed = True
    if isinstance(error, Mismatch):
        op.clash = error.clash
        op.note("shape_mismatch", f"{refusal(op)}: {error}.")
    elif isinstance(error, Invalid):
        op.note("invalid_graph", f"{op} is invalid: {error}.")
    else:
        op.note("invalid_graph", f"The attributes of {op} make no sense for inputs of {_input_shapes(op)}.")


def _trace_gap(op: Operation, entry: Operator) -> None:
    """Report an unknown shape where it first arises, and mark all that follows from it."""
    downstream = any(tensor.after_gap for tensor in op.inputs)
    unknown = [tensor for tensor in op.outputs if not tensor.type.known]
    if downstream or unknown:
        for tensor in op.outputs:
            tensor.after_gap = tensor is not ABSENT
    if not unknown or downstream or op.failed:
        return
    node = op.node
    if not entry.shape and not onnx_shapes.schema_of(node.op_type, node.domain, node.opset):
        why = f"there is no shape rule for {node.key}, and the file stores no shape that fits"
    elif op.origin is DATA and any(tensor.origin is DATA for tensor in op.inputs):
        why = "it depends on the data, or on values that are missing or too many to compute"
    else:
        why = "it depends on values that are missing or too many to compute"
    op.note("unknown_shape", f"The output of {op} has the shape {show(unknown[0].type.dims)}: {why}.", RUN_IT)
