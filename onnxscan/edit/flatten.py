"""An opened model as a ModelProto again: functions expanded, in order, with plain node names and no stale shapes."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import onnx
from onnx import AttributeProto, GraphProto, NodeProto, TensorProto, helper, numpy_helper

from onnxscan.edit.save import INLINE
from onnxscan.edit.weights import Weight, Weights
from onnxscan.graph import wire
from onnxscan.graph.ir import Graph, Tensor
from onnxscan.graph.model import Body, Node
from onnxscan.graph.types import contradicts, declared_dims
from onnxscan.graph.weights import Stored
from onnxscan.ops.entry import Kind, entry_of


def is_overridden(graph: Graph, tensor: Tensor) -> bool:
    return contradicts(declared_dims(graph.model.body.declared[tensor.name]), tensor.type.dims)


class FlatModel:
    """A plain copy of a model. Making one raises WeightsUnavailable if its weights cannot be read."""

    def __init__(self, graph: Graph, expose: Sequence[str] = ()) -> None:
        """Copy the model. `expose` names tensors of the main graph that become further outputs.

        Each stored tensor stays where it was, since that decides how much memory the runtime takes.
        """
        model = graph.model
        self.graph = graph
        self.weights = Weights()
        self.nodes: dict[str, Node] = {}
        """The nodes, by the plain name that each has here."""
        self.written: dict[Node, NodeProto] = {}
        self._external: list[tuple[onnx.StringStringEntryProto, Path]] = []
        self.proto = onnx.ModelProto(ir_version=max(4, model.proto.ir_version))  # From 4 on, weights are no inputs.
        self.proto.opset_import.extend(helper.make_opsetid(domain, version) for domain, version in model.opsets.items())
        main = self.proto.graph
        self._body(model.body, main, [tensor.name for tensor in graph.inputs])
        for value, tensor in zip(main.input, graph.inputs, strict=True):
            value.type.CopyFrom(model.body.declared[tensor.name])
            if is_overridden(graph, tensor):
                value.type.CopyFrom(helper.make_tensor_type_proto(tensor.dtype, tensor.type.dims))
        main.output.extend(onnx.ValueInfoProto(name=name) for name in expose if name not in model.body.outputs)
        own = set(model.body.nodes) if expose else set()
        exposed = {tensor.name: tensor for op in graph.ops if op.node in own for tensor in op.outputs}
        tensors = exposed | dict(zip(model.body.outputs, graph.outputs, strict=True))
        for value in main.output:
            declare_rank(value, tensors[value.name])
        self.weight_folder = self._link_external()
        """Where the external weights are that stay in the user's files."""

    def with_real_names(self, message: str) -> str:
        return re.sub(r"onnxscan_node_\d+", lambda m: self.nodes[m[0]].name if m[0] in self.nodes else m[0], message)

    def _body(self, body: Body, graph: GraphProto, inputs: list[str]) -> None:
        graph.name = "graph"
        for names, values in ((inputs, graph.input), (body.outputs, graph.output)):
            for name in names:
                value = values.add(name=name)
                if body.declared[name].WhichOneof("value"):
                    value.type.CopyFrom(body.declared[name])
                    if value.type.HasField("tensor_type"):
                        value.type.tensor_type.ClearField("shape")
        for name, stored in body.initializers.items():
            if name not in inputs:
                self._initializer(name, stored, graph)
        for node in body.nodes:
            self._node(node, graph)

    def _node(self, node: Node, graph: GraphProto) -> None:
        name = f"onnxscan_node_{len(self.nodes)}"
        self.nodes[name] = node
        written = self.written[node] = graph.node.add(
            name=name, op_type=node.op_type, domain=node.domain, input=node.inputs, output=node.outputs
        )
        if node.stored and isinstance(node.stored.proto, TensorProto):
            self._tensor(
                node.stored.proto, node.stored, written.attribute.add(name="value", type=AttributeProto.TENSOR).t
            )
            return
        if node.stored:
            self._sparse(
                node.stored, written.attribute.add(name="sparse_value", type=AttributeProto.SPARSE_TENSOR).sparse_tensor
            )
            return
        written.attribute.extend(each for each in node.config.proto.attribute if each.name not in node.bodies)
        for each in written.attribute:
            if each.t.data_location == TensorProto.EXTERNAL:  # A large one was left in the file when it was opened.
                each.t.CopyFrom(numpy_helper.from_array(Stored(each.name, each.t, self.graph.model.files).read()))
        for attribute, body in node.bodies.items():
            inner = written.attribute.add(name=attribute, type=AttributeProto.GRAPH).g
            self._body(body, inner, body.inputs)
            # A search reads its cache's sizes from the declared shapes, and a Loop those of its count and condition.
            is_a_search = entry_of(node).kind is not Kind.CONTROL_FLOW
            with_shapes: list[onnx.ValueInfoProto] = []
            if is_a_search:
                with_shapes = [*inner.input, *inner.output]
            elif node.key == "Loop":
                with_shapes = inner.input[:2]
            for value in with_shapes:
                value.type.CopyFrom(body.declared[value.name])

    def _initializer(self, name: str, stored: Stored, graph: GraphProto) -> None:
        if isinstance(stored.proto, TensorProto):
            target = graph.initializer.add()
            self._tensor(stored.proto, stored, target)
        else:
            target = self._sparse(stored, graph.sparse_initializer.add()).values
        target.name = name

    def _sparse(self, stored: Stored, target: onnx.SparseTensorProto) -> onnx.SparseTensorProto:
        target.dims.extend(stored.shape)
        for piece, written in zip(stored.pieces, (target.values, target.indices), strict=True):
            written.CopyFrom(numpy_helper.from_array(Stored(stored.name, piece, stored.files).read(), str(piece.name)))
        return target

    def _tensor(self, piece: TensorProto, stored: Stored, target: TensorProto) -> None:
        if piece.data_location != TensorProto.EXTERNAL:
            target.CopyFrom(piece)
            return
        is_external = piece.external_data and all(entry.key != wire.EMBEDDED for entry in piece.external_data)
        if is_external and (place := stored.files.place(piece)).length > INLINE:
            target.CopyFrom(piece)
            self._external += [(entry, place.path) for entry in target.external_data if entry.key == "location"]
        else:
            self.weights.refer(target, Weight(stored, stored.dtype))

    def _link_external(self) -> str | None:
        """Point at the real files behind any links, from the one folder that holds them all."""
        if not self._external:
            return None
        folder = os.path.commonpath([path.parent for _, path in self._external])
        for entry, path in self._external:
            entry.value = path.relative_to(folder).as_posix()
        return folder


def declare_rank(output: onnx.ValueInfoProto, tensor: Tensor) -> None:
    """Declare an output's type and rank, since onnx's checker wants a type and a shape for each."""
    dims = tensor.type.dims
    declared = output.type.WhichOneof("value")
    if tensor.type.kind == "tensor" and dims is not None and tensor.dtype and declared in (None, "tensor_type"):
        dtype = output.type.tensor_type.elem_type or tensor.dtype
        output.type.CopyFrom(helper.make_tensor_type_proto(dtype, [None] * len(dims)))
