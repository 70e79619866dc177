"""Write a model out again for onnxruntime: with the sizes in use, functions expanded, and plain node names."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path

import numpy as np
import onnx
from onnx import GraphProto, TensorProto, helper, numpy_helper

from onnxscan.errors import RunError
from onnxscan.graph import dtypes, wire
from onnxscan.graph.ir import Graph, Tensor
from onnxscan.graph.load import is_binary
from onnxscan.graph.model import Body, Node
from onnxscan.graph.types import contradicts, declared_dims
from onnxscan.graph.weights import Array, Files, Place, Stored, WeightsUnavailable
from onnxscan.ops.entry import Kind, entry_of
from onnxscan.runtime.tasks import (
    ModelFile,
)

_INLINE = 1024
"""onnxruntime cannot infer shapes from external data, so small tensors are moved into the model."""


@dataclass
class RebuiltModel:
    job: ModelFile = field(default_factory=lambda: ModelFile(model=""))
    """What a child needs to find the model."""
    nodes: dict[str, Node] = field(default_factory=dict)
    """By the plain name that each has in the written model."""
    markers: dict[str, tuple[Node, str]] = field(default_factory=dict)
    """An added node in each subgraph, which shows a pass through it: the owner, and the subgraph's attribute."""
    counters: dict[str, Node] = field(default_factory=dict)
    """Added outputs, each with an element for every pass of its Loop."""

    def with_real_names(self, message: str) -> str:
        return re.sub(r"onnxscan_node_\d+", lambda m: self.nodes[m[0]].name if m[0] in self.nodes else m[0], message)


def save_feeds(feeds: Mapping[str, Array], folder: Path) -> dict[str, str]:
    paths = {name: str(folder / f"feed{index}.npy") for index, name in enumerate(feeds)}
    for name, path in paths.items():
        np.save(path, feeds[name])
    return paths


def as_it_is(graph: Graph) -> ModelFile | None:
    """The job for the user's own file, if onnxruntime can read it alone and takes the sizes in use."""
    model = graph.model
    if model.path is None or not is_binary(model.path) or model.why_weights_are_missing:
        return None
    if any(_is_overridden(graph, x) for x in graph.inputs):
        return None
    if re.search("[\ud800-\udfff]", str(model.path.resolve())):  # A name that is not UTF-8, as onnxruntime's must be.
        return None
    alone = all(place.path == model.path.resolve() for stored in model.stored() for place in stored.places())
    return {"model": str(model.path.resolve())} if alone else None


def _bytes_at(place: Place, tensor: TensorProto) -> bytes:
    with place.path.open("rb") as file:
        file.seek(place.offset)
        return file.read(dtypes.byte_count(tensor.data_type, prod(tensor.dims)))


def _is_overridden(graph: Graph, tensor: Tensor) -> bool:
    return contradicts(declared_dims(graph.model.body.declared[tensor.name]), tensor.type.dims)


def rebuild(
    graph: Graph, path: Path, *, markers: bool = False, expose: Sequence[str] = (), counted: Sequence[Node] = ()
) -> RebuiltModel:
    """`expose` names tensors of the main graph that become further outputs. Loops in `counted` get a counter."""
    model, writer = graph.model, _Writer(graph.model.files, markers, counted)
    proto = onnx.ModelProto(ir_version=max(4, model.proto.ir_version))  # From 4 on, weights need not be inputs.
    proto.opset_import.extend(helper.make_opsetid(domain, version) for domain, version in model.opsets.items())
    fed = [tensor.name for tensor in graph.inputs]
    try:
        writer.body(model.body, proto.graph, fed)
    except WeightsUnavailable as reason:
        raise RunError(f"the model cannot run without its weights: {reason}") from None
    for value, tensor in zip(proto.graph.input, graph.inputs, strict=True):
        value.type.CopyFrom(model.body.declared[tensor.name])
        if _is_overridden(graph, tensor):
            value.type.CopyFrom(helper.make_tensor_type_proto(tensor.dtype, tensor.type.dims))
    proto.graph.output.extend(
        onnx.ValueInfoProto(name=name) for name in (*expose, *writer.result.counters) if name not in model.body.outputs
    )
    writer.result.job = {"model": str(path), "weight_folder": writer.link_external()}
    try:
        path.write_bytes(proto.SerializeToString())
    except (OSError, ValueError) as error:
        raise RunError(f"a working copy of the model cannot be written to {path.parent}: {error}") from None
    return writer.result


class _Writer:
    def __init__(self, files: Files, markers: bool, counted: Sequence[Node]) -> None:
        self.files, self.with_markers, self.counted = files, markers, counted
        self.result = RebuiltModel()
        self.external: list[tuple[onnx.StringStringEntryProto, Path]] = []

    def body(self, body: Body, graph: GraphProto, inputs: list[str]) -> None:
        graph.name = "graph"
        for names, values in ((inputs, graph.input), (body.outputs, graph.output)):
            for name in names:
                value = values.add(name=name)
                if body.declared[name].WhichOneof("value"):
                    value.type.CopyFrom(body.declared[name])
                    if value.type.HasField("tensor_type"):  # Stored shapes may be stale.
                        value.type.tensor_type.ClearField("shape")
        for name, stored in body.initializers.items():
            if name not in inputs:
                self.stored(name, stored, graph)
        for node in body.nodes:
            self.node(node, graph)

    def node(self, node: Node, graph: GraphProto) -> None:
        name = f"onnxscan_node_{len(self.result.nodes)}"
        self.result.nodes[name] = node
        written = graph.node.add(
            name=name, op_type=node.op_type, domain=node.domain, input=node.inputs, output=node.outputs
        )
        if node.stored and isinstance(node.stored.proto, TensorProto):
            value = written.attribute.add(name="value", type=onnx.AttributeProto.TENSOR)
            self.tensor(node.stored.proto, node.stored, value.t)
            return
        if node.stored:
            value = written.attribute.add(name="sparse_value", type=onnx.AttributeProto.SPARSE_TENSOR)
            self.sparse(node.stored, value.sparse_tensor)
            return
        written.attribute.extend(each for each in node.config.proto.attribute if each.name not in node.bodies)
        for each in written.attribute:
            if each.t.data_location == TensorProto.EXTERNAL:  # A large one was left in the file when it was opened.
                each.t.CopyFrom(numpy_helper.from_array(Stored(each.name, each.t, self.files).read()))
        for attribute, body in node.bodies.items():
            inner = written.attribute.add(name=attribute, type=onnx.AttributeProto.GRAPH).g
            self.body(body, inner, body.inputs)
            if entry_of(node).kind is not Kind.CONTROL_FLOW:  # A search reads its cache's sizes from these.
                for end in (*inner.input, *inner.output):
                    end.type.CopyFrom(body.declared[end.name])
            if node.key == "Loop":  # The runtime needs the shapes of its count and its condition.
                for counter in inner.input[:2]:
                    counter.type.CopyFrom(body.declared[counter.name])
                if node in self.counted and len(node.outputs) == len(body.outputs) - 1:
                    inner.node.add(op_type="Size", input=body.inputs[:1], output=[f"{name}_pass"])
                    inner.output.add(name=f"{name}_pass")
                    written.output.append(f"{name}_passes")
                    self.result.counters[f"{name}_passes"] = node
            if self.with_markers and node.key in ("If", "Loop", "Scan"):
                marker = f"{name}_{attribute}"
                self.result.markers[marker] = node, attribute
                inner.node.add(name=marker, op_type="Shape", input=(body.inputs or node.inputs)[:1], output=[marker])

    def stored(self, name: str, stored: Stored, graph: GraphProto) -> None:
        if isinstance(stored.proto, TensorProto):
            target = graph.initializer.add()
            self.tensor(stored.proto, stored, target)
        else:
            target = self.sparse(stored, graph.sparse_initializer.add()).values
        target.name = name

    def sparse(self, stored: Stored, target: onnx.SparseTensorProto) -> onnx.SparseTensorProto:
        target.dims.extend(stored.shape)
        for piece, written in zip(stored.pieces, (target.values, target.indices), strict=True):
            self.tensor(piece, stored, written)
        return target

    def tensor(self, piece: TensorProto, stored: Stored, target: TensorProto) -> None:
        """Embedded weights are copied back in. External ones stay in their files, which may be of any size."""
        if piece.data_location != TensorProto.EXTERNAL:
            target.CopyFrom(piece)
            return
        place = stored.files.place(piece)
        if place.length <= _INLINE or any(entry.key == wire.EMBEDDED for entry in piece.external_data):
            if place.varint_field:
                target.CopyFrom(numpy_helper.from_array(Stored(stored.name, piece, stored.files).read()))
            else:
                target.CopyFrom(
                    TensorProto(data_type=piece.data_type, dims=piece.dims, raw_data=_bytes_at(place, piece))
                )
            return
        target.CopyFrom(piece)
        self.external += [(entry, place.path) for entry in target.external_data if entry.key == "location"]

    def link_external(self) -> str | None:
        """Point at the real files behind any links, from the one folder that holds them all."""
        if not self.external:
            return None
        folder = os.path.commonpath([path.parent for _, path in self.external])
        for entry, path in self.external:
            entry.value = path.relative_to(folder).as_posix()
        return folder
