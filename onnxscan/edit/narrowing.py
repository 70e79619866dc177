"""Have some nodes compute in 16 bits: for real, or in float32 with the same rounding.

onnxruntime's CPU provider computes float16 nodes in float32, and drops the casts between them. So only the second shows
on a CPU what a GPU would give.
"""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import onnx
import onnx_ir as ir
from onnx import TensorProto

from onnxscan.edit.editor import FLOAT, Builder, Editor
from onnxscan.edit.weights import NARROW_TYPES
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Node
from onnxscan.graph.types import tensor_type_of
from onnxscan.ops import values
from onnxscan.ops.entry import entry_of


class Slots(NamedTuple):
    """The inputs and outputs of a node that are narrow, each by its place and with its type."""

    inputs: Mapping[int, int]
    outputs: Mapping[int, int]


Narrow: TypeAlias = Mapping[Node, Slots]


def narrow_in_the_file(graph: Graph) -> dict[Node, Slots]:
    found = {}
    for op in graph.every_op:
        inputs, outputs = (
            {place: x.dtype for place, x in enumerate(tensors) if x.dtype in NARROW_TYPES and x.type.kind == "tensor"}
            for tensors in (op.inputs, op.outputs)
        )
        if (inputs or outputs) and op.node.name and not op.node.bodies and not op.node.stored:
            found[op.node] = Slots(inputs, outputs)
    return found


def simulate(editor: Editor, narrow: Narrow) -> None:
    """Round all that these nodes read and write, and the outputs that the file declares narrow.

    A node's own sums stay in float32, as they do in a GPU's matmuls, convolutions, reductions and fused norms.
    """
    rounded: dict[ir.Value | None, int] = {}
    for node, slots in narrow.items():
        edited = editor.nodes[node]
        for place, dtype in slots.outputs.items():
            is_exact = entry_of(node).moves and slots.inputs.get(0) == dtype
            change = partial(_summed_in, editor, node, dtype) if node.key == "CumSum" else partial(_round, dtype)
            value = edited.outputs[place] if is_exact else editor.change_output(edited, place, change)
            rounded[value] = dtype
    for node, edited in editor.nodes.items():
        for place, dtype in narrow[node].inputs.items() if node in narrow else ():
            source = edited.inputs[place]
            if source and (weight := editor.weight_of(source)):
                if weight.stored.dtype != dtype:
                    editor.change_weight(edited, place, weight._replace(rounded_to=dtype))
            elif rounded.get(source) != dtype:
                editor.change_input(edited, place, dtype, partial(_round, dtype))
    for output, dtype in _declared_narrow(editor, list(editor.model.graph.outputs)):
        if rounded.get(output) != dtype:
            _change_only_the_output(editor, output, partial(_round, dtype))


def _round(dtype: int, build: Builder, value: ir.Value) -> ir.Value:
    """The way back goes through float64, since onnxruntime removes a cast that the next one undoes."""
    for step in (dtype, TensorProto.DOUBLE, TensorProto.FLOAT):
        value = build("Cast", value, to=step)
    return value


def _summed_in(editor: Editor, node: Node, dtype: int, build: Builder, value: ir.Value) -> ir.Value:
    """A CumSum rounds after every term, as CUDA's kernel does. So a sum of ones in float16 stops at 2,048."""
    terms, op = editor.nodes[node].inputs[0], next(op for op in editor.flat.graph.every_op if op.node is node)
    axis = values.scalar(op.inputs[1])
    if terms is None or axis is None:
        return _round(dtype, build, value)
    before, term, step = editor.new_value(), editor.new_value(), Builder(editor)
    before.type = term.type = ir.TensorType(FLOAT)
    after = _round(dtype, step, step("Add", before, _round(dtype, step, term)))
    result = step("Identity", before if op.attributes.flag("exclusive") else after)
    body = ir.Graph([before, term], [after, result], nodes=step.nodes, name="step")
    zeros = build(
        "ConstantOfShape", build("Shape", build("Gather", terms, build.constant(0, np.int64), axis=int(axis)))
    )
    axes, directions = [int(axis)], [int(op.attributes.flag("reverse"))]
    build(
        "Scan",
        zeros,
        terms,
        body=body,
        num_scan_inputs=1,
        scan_input_axes=axes,
        scan_output_axes=axes,
        scan_input_directions=directions,
        scan_output_directions=directions,
    )
    return editor.further_output(build.nodes[-1])


def convert(editor: Editor, narrow: Narrow) -> onnx.ModelProto:
    """These nodes get narrow types and weights. A value is cast only where its reader wants another type."""
    types: dict[ir.Value, int] = {}
    for node, slots in narrow.items():
        edited = editor.nodes[node]
        types |= {edited.outputs[place]: dtype for place, dtype in slots.outputs.items()}
        if node.key == "Cast" and slots.outputs:
            edited.attributes["to"] = ir.AttrInt64("to", slots.outputs[0])
    main = editor.model.graph
    types |= dict(_declared_narrow(editor, list(main.inputs)))
    for node, edited in editor.nodes.items():
        wanted = narrow[node].inputs if node in narrow else {}
        for place, source in enumerate(edited.inputs):
            dtype = wanted.get(place, FLOAT)
            if source is None or types.get(source, FLOAT) == dtype or (node.key == "Cast" and source in types):
                continue
            if weight := editor.weight_of(source):
                is_as_stored = weight.stored.dtype == dtype
                editor.change_weight(
                    edited, place, weight._replace(dtype=dtype, rounded_to=None if is_as_stored else dtype)
                )
            else:
                editor.change_input(edited, place, dtype, partial(_cast, dtype))
    declared = dict(_declared_narrow(editor, list(main.outputs)))
    for graph in list(editor.model.graphs()):
        for output in dict.fromkeys(graph.outputs):
            if types.get(output, FLOAT) != (dtype := declared.get(output, FLOAT)):
                _change_only_the_output(editor, output, partial(_cast, dtype))
    return _as_the_original(editor)


def _cast(dtype: int, build: Builder, value: ir.Value) -> ir.Value:
    return build("Cast", value, to=dtype)


def _declared_narrow(editor: Editor, ends: list[ir.Value]) -> list[tuple[ir.Value, int]]:
    declared = editor.flat.graph.model.body.declared
    types = [(value, tensor_type_of(declared[value.name])) for value in ends if value.name in declared]
    return [(value, each.dtype) for value, each in types if each.kind == "tensor" and each.dtype in NARROW_TYPES]


def _change_only_the_output(editor: Editor, output: ir.Value, change: "partial[ir.Value]") -> None:
    """The nodes that read it go on reading it as it was."""
    if (maker := output.producer()) is not None:
        readers = list(output.uses())
        editor.change_output(maker, maker.outputs.index(output), change)
        for reader, place in readers:
            reader.replace_input_with(place, output)


def _as_the_original(editor: Editor) -> onnx.ModelProto:
    """With its node names, its metadata, and its declared inputs and outputs."""
    model = editor.flat.graph.model
    for node, edited in editor.nodes.items():
        edited.name = node.name
        edited.metadata_props.update({str(entry.key): str(entry.value) for entry in node.metadata})
    proto, original = editor.to_proto(), model.proto
    for field in ("producer_name", "producer_version", "domain", "model_version", "doc_string"):
        setattr(proto, field, getattr(original, field))
    proto.metadata_props.extend(original.metadata_props)
    proto.graph.name = str(original.graph.name or proto.graph.name)
    for value in (*proto.graph.input, *proto.graph.output):
        declared = model.body.declared[value.name]
        if declared.tensor_type.HasField("shape") or declared.WhichOneof("value") not in (None, "tensor_type"):
            value.type.CopyFrom(declared)
        elif declared.tensor_type.elem_type:
            value.type.tensor_type.elem_type = declared.tensor_type.elem_type
    return proto
