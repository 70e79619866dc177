"""A flat model in onnx-ir, in which all floats of 16 bits have been widened to float32."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from onnxscan.edit.flatten import FlatModel
from onnxscan.edit.weights import NARROW_TYPES, Weight
from onnxscan.graph.model import Node

FLOAT = ir.DataType.FLOAT
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")


class Builder:
    """Makes nodes one after the other, to be put into a graph together."""

    def __init__(self, editor: "Editor") -> None:
        self._editor = editor
        self.nodes: list[ir.Node] = []

    def __call__(self, op_type: str, *inputs: ir.Value, **attributes: Any) -> ir.Value:
        output = self._editor.new_value()
        self.nodes.append(ir.node(op_type, inputs, attributes, outputs=[output], name=output.name))
        return output

    def constant(self, values: object, dtype: type = np.float32) -> ir.Value:
        return self("Constant", value=ir.tensor(np.array(values, dtype)))


Change = Callable[[Builder, ir.Value], ir.Value]
"""Builds the nodes that make another value from one."""


class Editor:
    def __init__(self, flat: FlatModel) -> None:
        """The flat model must be one for editing. It is left as it is."""
        self.flat, self.model = flat, ir.serde.deserialize_model(flat.proto)
        self.opset = flat.graph.model.opsets[""]
        self.nodes: dict[Node, ir.Node] = {flat.nodes[str(node.name)]: node for node in self.model.graph.all_nodes()}
        """In order, each before the nodes of its subgraphs."""
        self._numbers = count()
        self._names = {value.name for graph in self.model.graphs() for value in _values_of(graph)}
        self._changed: dict[tuple[ir.Value, object, object], ir.Value] = {}
        self._widen()

    def new_value(self) -> ir.Value:
        names = (f"onnxscan_{number}" for number in self._numbers)
        return ir.Value(name=next(name for name in names if name not in self._names))

    def further_output(self, node: ir.Node) -> ir.Value:
        node.resize_outputs(len(node.outputs) + 1)
        node.outputs[-1].name = self.new_value().name
        return node.outputs[-1]

    def weight_of(self, value: ir.Value) -> Weight | None:
        tensor = value.const_value if value.is_initializer() else None
        return self.flat.weights.at(tensor.location) if isinstance(tensor, ir.ExternalTensor) else None

    def change_input(self, node: ir.Node, place: int, kind: object, change: Change) -> None:
        """The nodes of a graph share a change of one `kind` to one value. Ask for them in order."""
        value, graph = node.inputs[place], node.graph
        assert value is not None and graph is not None
        if (value, graph, kind) not in self._changed:
            build = Builder(self)
            self._changed[value, graph, kind] = change(build, value)
            graph.insert_before(node, build.nodes)
        node.replace_input_with(place, self._changed[value, graph, kind])

    def change_weight(self, node: ir.Node, place: int, weight: Weight) -> None:
        """The node reads this in place of the initializer that it is made from."""
        value = node.inputs[place]
        assert value is not None and value.graph is not None
        if (value, None, weight) not in self._changed:
            changed = self._changed[value, None, weight] = self.new_value()
            changed.const_value = self._tensor_of(weight, str(changed.name))
            assert isinstance(value.graph, ir.Graph)
            value.graph.register_initializer(changed)
        node.replace_input_with(place, self._changed[value, None, weight])

    def change_output(self, node: ir.Node, place: int, change: Change) -> ir.Value:
        """All that read the output get the changed value, which takes over its name. Gives that value."""
        value, graph, build = node.outputs[place], node.graph, Builder(self)
        assert graph is not None
        uses = list(value.uses())
        changed = change(build, value)
        graph.insert_after(node, build.nodes)
        for reader, index in uses:
            reader.replace_input_with(index, changed)
        for index in [index for index, output in enumerate(graph.outputs) if output is value]:
            graph.outputs[index] = changed
        value.name, changed.name = changed.name, value.name
        changed.type, changed.shape, value.type, value.shape = value.type, value.shape, None, None
        return changed

    def to_proto(self) -> onnx.ModelProto:
        """Without the weights that nothing reads any more. The first variant of such a weight takes its name."""
        for graph in self.model.graphs():
            for name, value in list(graph.initializers.items()):
                if not value.uses() and not value.is_graph_output():
                    del graph.initializers[name]
        for (value, reader, _), changed in self._changed.items():
            if reader is None and value.name and not value.is_initializer() and changed.is_initializer():
                changed.name, value.name = value.name, None
        proto = ir.serde.serialize_model(self.model)
        for graph_proto in _graphs_in(proto.graph):
            del graph_proto.value_info[:]
        return proto

    def _tensor_of(self, weight: Weight, name: str) -> ir.ExternalTensor:
        location, shape = self.flat.weights.location_of(weight), ir.Shape(weight.stored.shape)
        return ir.ExternalTensor(location, None, None, ir.DataType(weight.dtype), shape=shape, name=name)

    def _widen(self) -> None:
        for graph in self.model.graphs():
            for value in _values_of(graph):
                if value.type is not None and value.dtype in NARROW_TYPES:
                    value.dtype = FLOAT
                if (weight := self.weight_of(value)) and weight.dtype in NARROW_TYPES:
                    value.const_value = self._tensor_of(weight._replace(dtype=FLOAT), str(value.name))
        for node in self.nodes.values():
            for name, attribute in list(node.attributes.items()):
                if (
                    name in _TYPE_ATTRIBUTES
                    and attribute.type is ir.AttributeType.INT
                    and attribute.value in NARROW_TYPES
                ):
                    node.attributes[name] = ir.AttrInt64(name, FLOAT)
                elif attribute.type is ir.AttributeType.TENSOR and attribute.value.dtype in NARROW_TYPES:
                    node.attributes[name] = ir.AttrTensor(name, self._widened(attribute.value))

    def _widened(self, tensor: Any) -> Any:
        if isinstance(tensor, ir.ExternalTensor) and (weight := self.flat.weights.at(tensor.location)):
            return self._tensor_of(weight._replace(dtype=FLOAT), "")
        return ir.tensor(tensor.numpy().astype(np.float32))


def _values_of(graph: ir.Graph) -> Iterator[ir.Value]:
    yield from (*graph.inputs, *graph.initializers.values())
    yield from (value for node in graph for value in node.outputs)


def _graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for attribute in (each for node in graph.node for each in node.attribute if each.HasField("g")):
        yield from _graphs_in(attribute.g)
