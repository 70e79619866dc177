"""One pass over a graph in order, giving every tensor its form."""

from collections import ChainMap
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import FunctionProto, TypeProto, helper

from onnxscan.graph import values
from onnxscan.graph.declared import stored_forms
from onnxscan.graph.inputs import Sizes
from onnxscan.graph.ir import ABSENT, MALFORMED, Form, Mismatch, Op, Origin, Tensor, Unknown, show
from onnxscan.graph.limits import MAX_RANK, MAX_UNROLLED
from onnxscan.graph.observed import Observed
from onnxscan.graph.roles import SHAPE_READERS
from onnxscan.graph.shapes import standard
from onnxscan.graph.shapes.registry import SHAPE_RULES
from onnxscan.graph.structure import Body, Node, function_body
from onnxscan.graph.weights import Stored

Scope: TypeAlias = MutableMapping[str, Tensor]

_RANDOM = {"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike", "Bernoulli", "Multinomial"}
_SIZED_BY_VALUES = {"NonZero", "Unique"}


class Pass(NamedTuple):
    ops: list[Op]
    outputs: list[Tensor]


@dataclass
class Frame:
    """Where a walk stands in one graph."""

    scope: Scope
    types: Mapping[str, TypeProto]
    turn: int | None
    """Which pass through this graph it is in the observed run, or None for a pass that is only considered."""
    ops: list[Op] = field(default_factory=list)


ControlRule: TypeAlias = Callable[["Walker", Op, Frame], None]
"""Adds the ops of an If's or a loop's body to the frame, and sets the op's outputs."""


@dataclass
class Walker:
    sizes: Sizes = field(default_factory=Sizes)
    observed: Observed | None = None
    control: Mapping[str, ControlRule] = field(default_factory=dict)
    idle: dict[Op, list[Op]] = field(default_factory=dict)
    memo: standard.Memo = field(default_factory=dict)
    unrolling_left: int = MAX_UNROLLED

    def walk(self, body: Body, arguments: Mapping[str, Tensor], outer: Frame | None, turn: int | None) -> Pass:
        own = {name: _stored_tensor(name, stored) for name, stored in body.initializers.items()}
        own |= {"": ABSENT, **arguments}
        if outer:
            frame = Frame(ChainMap(own, outer.scope), ChainMap(body.declared, outer.types), turn)  # type: ignore[arg-type]
        else:
            frame = Frame(own, body.declared, turn)
        for node in body.nodes:
            self.visit(node, frame)
        return Pass(frame.ops, [frame.scope.get(name) or Tensor(name, Form(), Origin.DATA) for name in body.outputs])

    def visit(self, node: Node, frame: Frame) -> None:
        scope = frame.scope
        if node.stored:
            tensor = scope[node.outputs[0]] = _stored_tensor(node.outputs[0], node.stored)
            tensor.producer = Op(node, (), (tensor,), Origin.CONSTANT)
            frame.ops.append(tensor.producer)
            return
        op = Op(node, tuple([scope.get(name) or Tensor(name, Form(), Origin.DATA) for name in node.inputs]))
        op.origin = _origin(op, scope)
        op.outputs = tuple([Tensor(name, Form(), op.origin, op) if name else ABSENT for name in node.outputs])
        try:
            if missing := [name for name in node.inputs if name not in scope]:
                op.failed = True
                op.note("invalid_graph", f"{op} reads {missing[0]}, which nothing in the graph provides.")
            elif node.key in self.control:
                self.control[node.key](self, op, frame)
            else:
                set_forms(op, self.forms(op, frame))
        except Unknown:
            pass
        except (Mismatch, *MALFORMED) as error:
            _fail(op, error)
        if self.observed:
            self.observed.settle(op, frame.turn)
        _trace_gap(op)
        for tensor in op.outputs:
            scope[tensor.name] = tensor
        frame.ops.append(op)

    def forms(self, op: Op, frame: Frame) -> Sequence[Form]:
        node = op.node
        if node.key in SHAPE_RULES:
            with suppress(Unknown):  # onnx may still know the type and the rank.
                return SHAPE_RULES[node.key](op)
        schema = standard.schema_of(node.op_type, node.domain, node.opset)
        if schema and schema.has_type_and_shape_inference_function:
            forms = standard.infer(op, schema, self.memo)
            if node.key in _SIZED_BY_VALUES and op.origin is not Origin.DATA:
                results = values.evaluate(op, [None if x is ABSENT else values.value(x) for x in op.inputs])
                forms = [form._replace(dims=np.shape(result)) for form, result in zip(forms, results, strict=False)]
            return forms
        if expansion := expand(op):
            return [tensor.form for tensor in expansion.outputs]
        return [] if node.key in SHAPE_RULES else stored_forms(op, frame.types, self.sizes)


def expand(op: Op) -> Pass | None:
    """The ops of a standard operator's function body, on this op's inputs. None if it has no body."""
    node = op.node
    schema: Any = standard.schema_of(node.op_type, node.domain, node.opset)  # onnx's stubs lack the function bodies.
    if schema is None or not (schema.has_function or schema.has_context_dependent_function):
        return None
    if schema.has_function:
        serialised = schema.get_function_with_opset_version(max(schema.function_opset_versions))
    else:
        call = helper.make_node(node.op_type, node.inputs, node.outputs, domain=node.domain)
        call.attribute.extend(node.proto.attribute)
        types = [standard.type_of(tensor.form).SerializeToString() for tensor in op.inputs]
        version = max(schema.context_dependent_function_opset_versions)
        serialised = schema.get_context_dependent_function_with_opset_version(version, call.SerializeToString(), types)
    function = FunctionProto.FromString(serialised)
    function.attribute_proto.extend(a.default_value for a in schema.attributes.values() if a.default_value.name)
    body = Body([], list(node.outputs), function_body(function, node), {}, {})
    return Walker().walk(body, dict(zip(node.inputs, op.inputs, strict=True)), None, None) if body.nodes else None


def set_forms(op: Op, forms: Sequence[Form]) -> None:
    for form in forms:
        if form.dims and (len(form.dims) > MAX_RANK or any(size and not 0 < size < 1 << 63 for size in form.dims)):
            raise Mismatch(f"its output would have the shape {show(form.dims[: MAX_RANK + 1])}")
    for tensor, form in zip(op.outputs, forms, strict=False):
        if tensor is not ABSENT:
            tensor.form = form


def _stored_tensor(name: str, stored: Stored) -> Tensor:
    return Tensor(name, Form(stored.dtype, stored.shape), Origin.CONSTANT, stored=stored)


def _origin(op: Op, scope: Scope) -> Origin:
    node = op.node
    if node.key in _RANDOM:
        return Origin.DATA
    if node.bodies:
        sources = [scope[name].origin if name in scope else Origin.DATA for name in node.reads]
    else:
        sources = [tensor.origin for tensor in (op.inputs[:1] if node.key == "CastLike" else op.inputs)]
    origin = max(sources, default=Origin.CONSTANT)
    return min(origin, Origin.SHAPE) if node.key in SHAPE_READERS else origin


def _fail(op: Op, error: Exception) -> None:
    op.failed = True
    shapes = ", ".join(show(tensor.form.dims) for tensor in op.inputs[: len(op.node.inputs)] if tensor is not ABSENT)
    if isinstance(error, Mismatch):
        op.note("shape_mismatch", f"{op} cannot take inputs of {shapes}: {error}.")
    else:
        op.note("invalid_graph", f"{op} has missing or invalid inputs or attributes ({type(error).__name__}: {error}).")


def _trace_gap(op: Op) -> None:
    """Report an unknown shape where it first arises, and mark all that follows from it."""
    downstream = any(tensor.after_gap for tensor in op.inputs)
    unknown = [tensor for tensor in op.outputs if not tensor.form.known]
    if downstream or unknown:
        for tensor in op.outputs:
            tensor.after_gap = tensor is not ABSENT
    if not unknown or downstream or op.failed:
        return
    node = op.node
    if node.key not in SHAPE_RULES and not standard.schema_of(node.op_type, node.domain, node.opset):
        why = f"there is no shape rule for {node.key}, and the file stores no shape that fits"
    elif op.origin is Origin.DATA and any(tensor.origin is Origin.DATA for tensor in op.inputs):
        why = "it depends on the data, or on values that are missing or too many to compute"
    else:
        why = "it depends on values that are missing or too many to compute"
    advice = "Use --run or --sample to take the real shapes from one execution."
    op.note("unknown_shape", f"The output of {op} has the shape {show(unknown[0].form.dims)}: {why}. {advice}")
