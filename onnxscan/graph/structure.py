"""A model's nodes as plain objects: local functions expanded, names unique, every graph in order."""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TensorProto, TypeProto, helper

from onnxscan.errors import ModelError, UsageError
from onnxscan.graph.limits import MAX_CALL_DEPTH, MAX_NODES
from onnxscan.graph.load import load
from onnxscan.graph.weights import Files, Stored

Source: TypeAlias = str | os.PathLike[str] | onnx.ModelProto
FunctionKey: TypeAlias = tuple[str, str, str]


@dataclass(eq=False, slots=True)
class Node:
    name: str
    """Unique in the model: an unnamed node takes its first output's name, and a repeat gets `#2`."""
    op_type: str
    domain: str
    key: str
    """What rules are registered under: `Conv`, or `com.microsoft.Attention` outside the default domain."""
    opset: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    proto: NodeProto
    """For attributes and metadata only. Its names are those before functions were expanded."""
    calls: tuple[tuple[str, str], ...] = ()
    """The local function calls around this node, each as the calling node's name and the function's."""
    bodies: Mapping[str, "Body"] = field(default_factory=dict)
    stored: Stored | None = None
    _attributes: dict[str, Any] | None = None

    @property
    def attributes(self) -> dict[str, Any]:
        if self._attributes is None:
            self._attributes = {a.name: _plain(helper.get_attribute_value(a)) for a in self.proto.attribute}
        return self._attributes

    @property
    def reads(self) -> tuple[str, ...]:
        """The inputs, and the outer-scope values that the subgraphs use."""
        if not self.bodies:
            return self.inputs
        return (*self.inputs, *(name for body in self.bodies.values() for name in body.captures))


@dataclass(eq=False)
class Body:
    """The main graph, or a subgraph."""

    inputs: list[str]
    outputs: list[str]
    nodes: list[Node]
    initializers: dict[str, Stored]
    declared: dict[str, TypeProto]
    """The types that the file stores. They may be stale."""
    captures: tuple[str, ...] = ()
    reordered: bool = False
    """Whether the file lists some node before one that it depends on."""

    def walk(self) -> Iterator["Body"]:
        yield self
        for node in self.nodes:
            for body in node.bodies.values():
                yield from body.walk()


@dataclass(eq=False)
class Model:
    proto: onnx.ModelProto
    """Never changed: it may be the caller's."""
    path: Path | None
    body: Body
    opsets: dict[str, int]

    @property
    def inputs(self) -> list[str]:
        """The inputs that a caller must feed. Old exporters also list the weights as inputs."""
        return [name for name in self.body.inputs if name not in self.body.initializers]

    @property
    def from_mxnet(self) -> bool:
        return bool(self.proto.graph.name == "mxnet_converted_model")

    def stored(self) -> Iterator[Stored]:
        for body in self.body.walk():
            yield from body.initializers.values()
            yield from (node.stored for node in body.nodes if node.stored)


def open_model(source: Source) -> Model:
    if isinstance(source, onnx.ModelProto):
        proto, path = source, None
    elif isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        proto = load(path)
    else:
        raise UsageError(f"a model is a path or an onnx.ModelProto, not a {type(source).__name__}")
    if not proto.HasField("graph") or not (proto.graph.node or proto.graph.output):
        raise ModelError(f"{path or 'the ModelProto'} holds no graph: it is truncated, or not an ONNX model")
    if proto.ir_version >= 3 and not proto.opset_import:  # Written after the graph, so a cut file loses it first.
        raise ModelError(f"{path or 'the ModelProto'} names no opset: it is truncated or damaged. Export it again")
    opsets = {"": 1} | _opsets([*(entry for f in proto.functions for entry in f.opset_import), *proto.opset_import])
    builder = _Builder(Files(path), {(f.domain, f.name, f.overload): f for f in proto.functions})
    if builder.count(proto.graph.node, ()) > MAX_NODES:
        raise ModelError(f"the model has more than the limit of {MAX_NODES:,} nodes, with its functions expanded")
    return Model(proto, path, builder.body(proto.graph, _Frame(opsets)), opsets)


def function_body(function: FunctionProto, call: Node) -> list[Node]:
    """The nodes of an operator's own function, reading and writing the names of `call`."""
    builder = _Builder(Files(None), {})
    return list(builder.expand(function, call.proto, call.inputs, call.outputs, _Frame({call.domain: call.opset})))


def operator_key(op_type: str, domain: str) -> str:
    return f"{domain}.{op_type}" if domain not in ("", "ai.onnx") else op_type


def _opsets(entries: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if entry.domain == "ai.onnx" else str(entry.domain): entry.version for entry in entries}


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_plain, value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@dataclass(frozen=True)
class _Frame:
    """What a node's meaning depends on inside a function call."""

    opsets: dict[str, int]
    rename: Callable[[str], str] = str  # Protobuf gives bytes for a name that is not UTF-8.
    calls: tuple[tuple[str, str], ...] = ()
    prefix: str = ""
    arguments: Mapping[str, AttributeProto] = field(default_factory=dict)
    place: tuple[str, ...] = ()
    """The function and the subgraphs around the node, whichever call they are expanded for."""


class _Builder:
    def __init__(self, files: Files, functions: dict[FunctionKey, FunctionProto]) -> None:
        self.files = files
        self.functions = functions
        self.sizes: dict[FunctionKey, int] = {}
        self.repeats: dict[str, int] = {}
        self.shared: dict[tuple[str, ...], Stored] = {}

    def count(self, nodes: Iterable[NodeProto], callers: tuple[FunctionKey, ...]) -> int:
        """The number of nodes after expansion, found without expanding."""
        if not self.functions:
            return len(list(nodes))
        total = 0
        for node in nodes:
            key = node.domain, node.op_type, node.overload
            if key in callers:
                chain = " calls ".join(str(name) for _, name, _ in (*callers[callers.index(key) :], key))
                raise ModelError(f"the model's functions are recursive, which ONNX forbids: {chain}")
            if key in self.functions and key not in self.sizes:
                _check_depth(len(callers))
                self.sizes[key] = self.count(self.functions[key].node, (*callers, key))
            total += 1 + self.sizes.get(key, 0)
            total += sum(self.count(a.g.node, callers) for a in node.attribute if a.type == AttributeProto.GRAPH)
        return total

    def body(self, graph: GraphProto, frame: _Frame) -> Body:
        rename = frame.rename
        tensors = [(t.name, t) for t in graph.initializer] + [(t.values.name, t) for t in graph.sparse_initializer]
        initializers = {rename(name): self.share(frame, Stored(str(name), t, self.files)) for name, t in tensors}
        inputs, outputs = ([rename(value.name) for value in values] for values in (graph.input, graph.output))
        declared = {rename(value.name): value.type for value in (*graph.value_info, *graph.output, *graph.input)}
        written = list(self.nodes(graph.node, frame))
        nodes, captures = _in_order(written, {"", *inputs, *initializers}, outputs)
        return Body(inputs, outputs, nodes, initializers, declared, captures, nodes is not written)

    def share(self, frame: _Frame, stored: Stored) -> Stored:
        """A tensor inside a function is stored once, however often the function is called."""
        return self.shared.setdefault((*frame.place, stored.name), stored) if frame.calls else stored

    def nodes(self, protos: Iterable[NodeProto], frame: _Frame) -> Iterator[Node]:
        for written in protos:
            proto = _with_arguments(written, frame.arguments) if frame.calls else written
            inputs, outputs = tuple(map(frame.rename, proto.input)), tuple(map(frame.rename, proto.output))
            if self.functions and (function := self.functions.get((proto.domain, proto.op_type, proto.overload))):
                yield from self.expand(function, proto, inputs, outputs, frame)
                continue
            op_type, domain = str(proto.op_type), "" if proto.domain == "ai.onnx" else str(proto.domain)
            name = self.unique(frame.prefix + str(proto.name) if proto.name else next(filter(None, outputs), op_type))
            key, opset = operator_key(op_type, domain), frame.opsets.get(domain, 1)
            node = Node(name, op_type, domain, key, opset, inputs, outputs, proto, frame.calls)
            if key == "Constant" and outputs and (value := _constant(proto)) is not None:
                stored = Stored(str(proto.output[0]), value, self.files, in_node=True)
                node.stored = self.share(frame, stored) if proto is written else stored
            else:
                node.bodies = {
                    str(a.name): self.body(a.g, replace(frame, place=(*frame.place, *proto.output[:1], a.name)))
                    for a in proto.attribute
                    if a.type == AttributeProto.GRAPH
                }
            yield node

    def expand(
        self, function: FunctionProto, call: NodeProto, inputs: tuple[str, ...], outputs: tuple[str, ...], frame: _Frame
    ) -> Iterator[Node]:
        _check_depth(len(frame.calls))
        name = self.unique(frame.prefix + str(call.name or function.name))
        bound = dict.fromkeys(("", *function.input), "") | dict(zip(function.input, inputs, strict=False))
        bound |= {formal: actual for formal, actual in zip(function.output, outputs, strict=False) if actual}
        inner = _Frame(
            opsets=frame.opsets | _opsets(function.opset_import),
            rename=lambda value: bound.get(value, f"{name}/{value}"),
            calls=(*frame.calls, (name.removeprefix(frame.prefix), str(function.name))),
            prefix=f"{name}/",
            arguments={a.name: a for a in (*function.attribute_proto, *call.attribute)},
            place=(function.domain, function.name, function.overload),
        )
        return self.nodes(function.node, inner)

    def unique(self, name: str) -> str:
        candidate = name
        while candidate in self.repeats:
            self.repeats[name] += 1
            candidate = f"{name}#{self.repeats[name]}"
        self.repeats[candidate] = 1
        return candidate


def _check_depth(depth: int) -> None:
    if depth >= MAX_CALL_DEPTH:
        raise ModelError(f"the model nests function calls deeper than the limit of {MAX_CALL_DEPTH}")


def _with_arguments(node: NodeProto, arguments: Mapping[str, AttributeProto]) -> NodeProto:
    """Replace references to the function's attributes with the values of this call."""
    if not any(attribute.ref_attr_name for attribute in node.attribute):
        return node
    filled = NodeProto()
    filled.CopyFrom(node)
    del filled.attribute[:]
    for attribute in node.attribute:
        if value := (arguments.get(attribute.ref_attr_name) if attribute.ref_attr_name else attribute):
            filled.attribute.append(value)
            filled.attribute[-1].name = str(attribute.name)
    return filled


def _constant(node: NodeProto) -> TensorProto | onnx.SparseTensorProto | None:
    for a in node.attribute:
        match a.name:
            case "value":
                return a.t
            case "sparse_value":
                return a.sparse_tensor
            case "value_int" | "value_ints":
                ints, dims = ([a.i], []) if a.name == "value_int" else (a.ints, [len(a.ints)])
                return TensorProto(data_type=TensorProto.INT64, dims=dims, int64_data=ints)
            case "value_float" | "value_floats":
                floats, dims = ([a.f], []) if a.name == "value_float" else (a.floats, [len(a.floats)])
                return TensorProto(data_type=TensorProto.FLOAT, dims=dims, float_data=floats)
            case "value_string" | "value_strings":
                strings, dims = ([a.s], []) if a.name == "value_string" else (a.strings, [len(a.strings)])
                return TensorProto(data_type=TensorProto.STRING, dims=dims, string_data=strings)
    return None


def _in_order(nodes: list[Node], given: set[str], outputs: list[str]) -> tuple[list[Node], tuple[str, ...]]:
    """The nodes in an order that can run, as close to the file's as possible, and the names they take from outside."""
    writer = {name: index for index, node in reversed(list(enumerate(nodes))) for name in node.outputs}
    captures = {name: None for name in outputs if name not in given and name not in writer}
    needs: list[set[int]] = []
    for node in nodes:
        needs.append(set())
        for name in node.reads:
            if name in given:
                continue
            if name in writer:
                needs[-1].add(writer[name])
            else:
                captures[name] = None
    if any(max(needed, default=-1) >= index for index, needed in enumerate(needs)):
        nodes = _sorted(nodes, needs)
    return nodes, tuple(captures)


def _sorted(nodes: list[Node], needs: list[set[int]]) -> list[Node]:
    waiting: list[list[int]] = [[] for _ in nodes]
    for index, needed in enumerate(needs):
        for other in needed:
            waiting[other].append(index)
    ready = [index for index, needed in enumerate(needs) if not needed]
    ordered = []
    while ready:
        done = heapq.heappop(ready)
        ordered.append(nodes[done])
        for index in waiting[done]:
            needs[index].remove(done)
            if not needs[index]:
                heapq.heappush(ready, index)
    if len(ordered) < len(nodes):
        seen: set[int] = set()
        index = next(index for index, needed in enumerate(needs) if needed)
        while index not in seen:
            seen.add(index)
            index = min(needs[index])
        raise ModelError(f"the graph has a cycle through node {nodes[index].name}, so it cannot run. Export it again")
    return ordered
