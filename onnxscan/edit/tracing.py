"""Additions to a model that show which way a run went through its control flow."""

from collections.abc import Mapping, Sequence

from onnx import NodeProto, TensorProto, helper

from onnxscan.edit.flatten import FlatModel
from onnxscan.graph.model import Node
from onnxscan.ops.entry import entry_of


def add_markers(flat: FlatModel) -> dict[str, tuple[Node, str]]:
    """Add a node to each subgraph, which a profile shows once a pass. Map its name to the owner and the subgraph."""
    markers = {}
    for node, written in flat.written.items():
        if node.key not in ("If", "Loop", "Scan"):
            continue
        for attribute in written.attribute:
            if attribute.name in node.bodies:
                name = f"{written.name}_{attribute.name}"
                body = node.bodies[attribute.name]
                attribute.g.node.add(name=name, op_type="Shape", input=(body.inputs or node.inputs)[:1], output=[name])
                markers[name] = node, attribute.name
    return markers


def add_counters(flat: FlatModel, loops: Sequence[Node]) -> dict[str, Node]:
    """Add an output to each Loop of the main graph, with an element for every pass."""
    counters = {}
    for node in loops:
        written = flat.written[node]
        body = node.bodies["body"]
        if node.key == "Loop" and len(node.outputs) == len(body.outputs) - 1:
            inner = next(attribute.g for attribute in written.attribute if attribute.name == "body")
            one, all_passes = f"{written.name}_pass", f"{written.name}_passes"
            inner.node.add(op_type="Size", input=body.inputs[:1], output=[one])
            inner.output.add(name=one)
            written.output.append(all_passes)
            flat.proto.graph.output.append(helper.make_tensor_value_info(all_passes, TensorProto.INT64, [None]))
            counters[all_passes] = node
    return counters


def seed_random_nodes(written: Mapping[Node, NodeProto], seed: int = 0) -> None:
    """Seed the random nodes by their order, so that two models that draw alike get the same numbers."""
    for number, node in enumerate(each for each in written if entry_of(each).random):
        if "seed" not in node.attributes:
            written[node].attribute.append(helper.make_attribute("seed", float(1 + seed + number)))
