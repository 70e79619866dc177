"""Turn a file into a Model: local functions expanded, names unique, every graph in order."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, TensorProto

from onnxscan.errors import ModelError, UsageError
from onnxscan.graph.limits import MAX_CALL_DEPTH, MAX_GRAPH_DEPTH, MAX_NODES
from onnxscan.graph.load import Nodes, load, too_deep
from onnxscan.graph.model import Body, Model, Node, NodeConfig, operator_key
from onnxscan.graph.order import in_order
from onnxscan.graph.weights import Files, Stored
from onnxscan.support.arguments import Source
from onnxscan.support.hub import address_of
from onnxscan.support.outputs import protect, would_replace_a_file

FunctionKey: TypeAlias = tuple[str, str, str]

_NO_BODIES: Mapping[str, Body] = {}
_serialised = AttributeProto.SerializeToString


def open_model(source: Source, *, needs_weights: bool = True) -> Model:
    """External weights are fetched from the hub only if the caller `needs_weights`."""
    if address := address_of(source):
        if not address.path.suffix:
            raise UsageError(f"{address} is a repository or a folder. Name a file in it, or use onnxscan audit or llm")
        model = open_model(address.fetch_with_configs())
        address.fetch_beside(sorted(model.weight_files()) if needs_weights else [])
        return model
    if isinstance(source, onnx.ModelProto):
        return _build(source, source.graph.node, Files(None))
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a model is a path or an onnx.ModelProto, not a {type(source).__name__}")
    path = Path(source).expanduser()
    protect(path, Path(f"{path}.data"), Path(f"{path}_data"))  # A damaged model cannot name its weights.
    files = Files(path)
    with files.unchanged():
        model = _build(*load(path), files)
    if would_replace_a_file():
        protect(*model.sources())
    return model


def model_in_memory(proto: onnx.ModelProto, files: Files) -> Model:
    """An edited model, whose weights still lie in the files of the original."""
    return replace(_build(proto, proto.graph.node, files), path=None)


def has_weights_on_the_hub(source: Source, model: Model) -> bool:
    """Whether some of its weight files are absent only because they were not fetched."""
    address = address_of(source)
    if address is None or model.path is None:
        return False
    absent = {name for name in model.weight_files() if not os.path.exists(model.path.parent / name)}
    return bool(absent) and {address.path.parent / name for name in absent} <= set(address.files())


def _build(proto: onnx.ModelProto, nodes: Nodes, files: Files) -> Model:
    path = files.model_path
    if not proto.HasField("graph") or not (nodes or proto.graph.output):
        raise ModelError(f"{path or 'the ModelProto'} holds no graph: it is truncated, or not an ONNX model")
    if proto.ir_version >= 3 and not proto.opset_import:  # Written after the graph, so a cut file loses it first.
        raise ModelError(f"{path or 'the ModelProto'} names no opset: it is truncated or damaged. Export it again")
    opsets = {"": 1} | _opsets([*(entry for f in proto.functions for entry in f.opset_import), *proto.opset_import])
    builder = _BodyBuilder(files, {(f.domain, f.name, f.overload): f for f in proto.functions})
    if builder.count(nodes, ()) > MAX_NODES:
        raise ModelError(f"the model has more than the limit of {MAX_NODES:,} nodes, with its functions expanded")
    return Model(proto, path, builder.body(proto.graph, nodes, _CallContext(opsets)), opsets, files)


def function_body(function: FunctionProto, call: Node) -> list[Node]:
    """The nodes of an operator's own function, reading and writing the names of `call`."""
    builder = _BodyBuilder(Files(None), {})
    return list(
        builder.expand(
            function, call.config.proto, call.inputs, call.outputs, _CallContext({"": 1, call.domain: call.opset})
        )
    )


def _opsets(entries: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {"" if entry.domain == "ai.onnx" else str(entry.domain): entry.version for entry in entries}


@dataclass(frozen=True, eq=False, repr=False)
class _CallContext:
    """What a node's meaning depends on inside a function call."""

    opsets: dict[str, int]
    rename: Callable[[str], str] = str  # Protobuf gives bytes for a name that is not UTF-8.
    calls: tuple[tuple[str, str], ...] = ()
    prefix: str = ""
    arguments: Mapping[str, AttributeProto] = field(default_factory=dict)
    place: tuple[str, ...] = ()
    """The function and the subgraphs around the node, whichever call they are expanded for."""
    depth: int = 0
    """The number of subgraphs around the node."""


class _BodyBuilder:
    def __init__(self, files: Files, functions: dict[FunctionKey, FunctionProto]) -> None:
        self.files = files
        self.functions = functions
        self.sizes: dict[FunctionKey, int] = {}
        self.repeats: dict[str, int] = {}
        self.shared: dict[tuple[str, ...], Stored] = {}
        self.configs: dict[Hashable, dict[Hashable, NodeConfig]] = {}

    def count(self, nodes: Nodes, callers: tuple[FunctionKey, ...]) -> int:
        """The number of nodes after expansion, found without expanding."""
        if not self.functions:
            return len(nodes)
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

    def body(self, graph: GraphProto, protos: Nodes, frame: _CallContext) -> Body:
        if frame.depth > MAX_GRAPH_DEPTH:
            raise too_deep(self.files.model_path)
        rename = frame.rename
        initializers = {}
        for tensor in graph.initializer:
            name = str(tensor.name)
            initializers[rename(name)] = self.share(frame, Stored(name, tensor, self.files))
        for sparse in graph.sparse_initializer:
            name = sparse.values.name
            initializers[rename(name)] = self.share(frame, Stored(str(name), sparse, self.files))
        inputs = [rename(value.name) for value in graph.input]
        outputs = [rename(value.name) for value in graph.output]
        declared = {rename(value.name): value.type for value in (*graph.value_info, *graph.output, *graph.input)}
        written = list(self.nodes(protos, frame))
        nodes, captures = in_order(written, {"", *inputs, *initializers}, outputs)
        return Body(inputs, outputs, nodes, initializers, declared, captures, nodes is not written)

    def share(self, frame: _CallContext, stored: Stored) -> Stored:
        """A tensor inside a function is stored once, however often the function is called."""
        return self.shared.setdefault((*frame.place, stored.name), stored) if frame.calls else stored

    def nodes(self, protos: Iterable[NodeProto], frame: _CallContext) -> Iterator[Node]:
        """This runs for every node. A protobuf list is read as a slice, which is much faster than iterating."""
        rename, calls = frame.rename, frame.calls
        configs = self.configs.setdefault(tuple(frame.opsets.items()), {})
        for written in protos:
            proto = _with_arguments(written, frame.arguments) if calls else written
            inputs, outputs = tuple(map(rename, proto.input[:])), tuple(map(rename, proto.output[:]))
            op_type, domain, attributes = proto.op_type, proto.domain, proto.attribute[:]
            if self.functions and (function := self.functions.get((domain, op_type, proto.overload))):
                yield from self.expand(function, proto, inputs, outputs, frame)
                continue
            label = str(proto.name)
            name = self.unique(frame.prefix + label if label else next(filter(None, outputs), str(op_type)))
            is_constant = op_type == "Constant" and domain in ("", "ai.onnx") and outputs
            if is_constant and (value := _constant(attributes)) is not None:
                stored = Stored(str(proto.output[0]) if calls else outputs[0], value, self.files, in_node=True)
                if calls and proto is written:
                    stored = self.share(frame, stored)
                config_key: Hashable = op_type  # The node has its value, so all Constants share one config.
            else:
                stored, config_key = None, (op_type, domain, _wiring(inputs, outputs), *map(_serialised, attributes))
            if (config := configs.get(config_key)) is None:
                config = configs[config_key] = _config(proto, frame.opsets)
            bodies = self.bodies(proto, attributes, frame) if config.has_bodies else _NO_BODIES
            yield Node(name, config, inputs, outputs, label, tuple(proto.metadata_props[:]), calls, bodies, stored)

    def bodies(self, proto: NodeProto, attributes: list[AttributeProto], frame: _CallContext) -> Mapping[str, Body]:
        found = {}
        for attribute in attributes:
            if attribute.type == AttributeProto.GRAPH:
                place = (*frame.place, *proto.output[:1], attribute.name)
                found[str(attribute.name)] = self.body(
                    attribute.g, attribute.g.node, replace(frame, place=place, depth=frame.depth + 1)
                )
        return found

    def expand(
        self,
        function: FunctionProto,
        call: NodeProto,
        inputs: tuple[str, ...],
        outputs: tuple[str, ...],
        frame: _CallContext,
    ) -> Iterator[Node]:
        _check_depth(len(frame.calls))
        name = self.unique(frame.prefix + str(call.name or function.name))
        bound = dict.fromkeys(("", *function.input), "") | dict(zip(function.input, inputs, strict=False))
        bound |= {formal: actual for formal, actual in zip(function.output, outputs, strict=False) if actual}
        inner = _CallContext(
            opsets=frame.opsets | _opsets(function.opset_import),
            rename=lambda value: bound.get(value, f"{name}/{value}"),
            calls=(*frame.calls, (name.removeprefix(frame.prefix), str(function.name))),
            prefix=f"{name}/",
            arguments={a.name: a for a in (*function.attribute_proto, *call.attribute)},
            place=(function.domain, function.name, function.overload),
            depth=frame.depth,
        )
        return self.nodes(function.node, inner)

    def unique(self, name: str) -> str:
        candidate = name
        while candidate in self.repeats:
            self.repeats[name] += 1
            candidate = f"{name}#{self.repeats[name]}"
        self.repeats[candidate] = 1
        return candidate


def _config(proto: NodeProto, opsets: Mapping[str, int]) -> NodeConfig:
    op_type, domain = str(proto.op_type), "" if proto.domain == "ai.onnx" else str(proto.domain)
    has_bodies = any(attribute.type == AttributeProto.GRAPH for attribute in proto.attribute)
    return NodeConfig(op_type, domain, operator_key(op_type, domain), opsets.get(domain, 1), proto, has_bodies)


def _wiring(inputs: tuple[str, ...], outputs: tuple[str, ...]) -> Hashable:
    """An output that is left out changes what a node writes, and an input that is named twice is moved only once."""
    if "" in outputs or (len(inputs) > 1 and len(set(inputs)) < len(inputs)):
        return tuple(map(inputs.index, inputs)), tuple(map(bool, outputs))
    return len(outputs)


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


def _constant(attributes: list[AttributeProto]) -> TensorProto | onnx.SparseTensorProto | None:
    for a in attributes:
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
