"""A model as its file has it, to which nodes can be added. What no pass changes is saved as it was."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from onnxscan.edit.protos import remove_from, tensors_in, with_inner_nodes
from onnxscan.edit.weights import Weight, Weights
from onnxscan.graph import dtypes
from onnxscan.graph.load import load
from onnxscan.graph.model import Body, Model, Node
from onnxscan.graph.opening import model_in_memory
from onnxscan.report.fix import Repair


@dataclass(eq=False, repr=False)
class Step:
    """A node, with those that were put around it."""

    proto: NodeProto
    """Its subgraphs have no nodes. Those are in `bodies`."""
    node: Node | None
    """None for the call of a local function."""
    scope: "Scope"
    bodies: dict[str, "Scope"] = field(default_factory=dict)
    before: list[NodeProto] = field(default_factory=list)
    after: list[NodeProto] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.node.name if self.node else str(self.proto.name)

    def reads(self) -> set[str]:
        """Name the values that the node reads, with all that the nodes around it and inside it read."""
        own = {name for node in with_inner_nodes([*self.before, self.proto, *self.after]) for name in node.input}
        return own.union(*(scope.reads() for scope in self.bodies.values()))


class Scope:
    """The main graph, or a subgraph."""

    def __init__(self, proto: GraphProto, body: Body, outer: "Scope | None") -> None:
        """Take the nodes out of the proto, and hold them as steps."""
        self.proto, self.body, self.outer = proto, body, outer
        self.defined = {*body.inputs, *body.initializers, *(name for node in body.nodes for name in node.outputs)}
        stored = body.initializers | {node.outputs[0]: node.stored for node in body.nodes if node.stored}
        self.weights = {name: Weight(each, each.dtype) for name, each in stored.items()}
        self.first: list[NodeProto] = []
        self.last: list[NodeProto] = []
        """Nodes that were put before and after all others."""
        own = {node.outputs: node for node in body.nodes if not node.calls}
        self.steps = [self.step_of(each, own.get(tuple(map(str, each.output)))) for each in proto.node]
        del proto.node[:]

    def step_of(self, proto: NodeProto, node: Node | None) -> Step:
        step = Step(copy(proto), node, self)
        for attribute in step.proto.attribute:
            if node and attribute.name in node.bodies:
                step.bodies[attribute.name] = Scope(attribute.g, node.bodies[attribute.name], self)
        return step

    def walk(self) -> Iterator["Scope"]:
        yield self
        for step in self.steps:
            for inner in step.bodies.values():
                yield from inner.walk()

    def all_steps(self) -> Iterator[Step]:
        """Yield the steps in order, each before the steps of its subgraphs."""
        for step in self.steps:
            yield step
            for inner in step.bodies.values():
                yield from inner.all_steps()

    def home_of(self, name: str) -> "Scope":
        """Find the graph in which a value that is read here is made."""
        return self if name in self.defined or self.outer is None else self.outer.home_of(name)

    def reads(self) -> set[str]:
        own = {value.name for value in self.proto.output}
        own |= {name for node in (*self.first, *self.last) for name in node.input}
        return own.union(*(step.reads() for step in self.steps))

    def write_nodes(self, graph: GraphProto) -> None:
        graph.node.extend(self.first)
        for step in self.steps:
            graph.node.extend([*step.before, step.proto])
            for attribute in graph.node[-1].attribute:
                if attribute.name in step.bodies:
                    step.bodies[attribute.name].write_nodes(attribute.g)
            graph.node.extend(step.after)
        graph.node.extend(self.last)


class Builder:
    """Adds nodes to a list, one after the other. They are named after the node that they serve."""

    def __init__(self, editor: "Editor", host: str, nodes: list[NodeProto]) -> None:
        self._editor, self.host, self.nodes = editor, host, nodes

    def __call__(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        output = self.new_name(op_type)
        self.nodes.append(helper.make_node(op_type, inputs, [output], name=output, **attributes))
        return output

    def constant(self, values: object, dtype: type = np.float32) -> str:
        return self("Constant", value=numpy_helper.from_array(np.array(values, dtype)))

    def new_name(self, label: str) -> str:
        return self._editor.new_name(self.host, label)

    def inner(self) -> "Builder":
        """Make a builder for the nodes of a new subgraph."""
        return Builder(self._editor, self.host, [])


Change: TypeAlias = Callable[[Builder, str], str]
"""Builds the nodes that make another value from one. The last of them gives it."""


class Editor:
    def __init__(self, model: Model, weights: Weights | None = None) -> None:
        """Open a model for editing. Editors that share their `weights` can also share one file of them."""
        self.model = model
        self.weights = weights or Weights()
        self.proto = _whole_proto(model)
        for tensor in tensors_in(self.proto):
            if tensor.data_location == TensorProto.EXTERNAL:
                self.weights.refer(tensor, self.weights.as_in_the_file(tensor, model.files))
        self.main = Scope(self.proto.graph, model.body, None)
        nodes = [node for body in model.body.walk() for node in body.nodes]
        self._taken = {name for scope in self.main.walk() for name in scope.defined} | {node.name for node in nodes}
        self._hosts: dict[str, str] = {}
        self._notes: dict[tuple[str, str], dict[str, None]] = {}
        self._changed: dict[tuple[Scope, str, Hashable], str] = {}
        self._replaced: set[tuple[Scope, str]] = set()

    def apply(self, *passes: "Pass") -> Self:
        for each in passes:
            each(self)
        return self

    def steps(self) -> dict[Node, Step]:
        """Map each node to its step, in order. The nodes of a local function have steps only once it is expanded."""
        return {step.node: step for step in self.main.all_steps() if step.node}

    def new_name(self, host: str, label: str) -> str:
        name = f"{host}/{label}"
        number = 0
        while name in self._taken:
            number += 1
            name = f"{host}/{label}_{number}"
        self._taken.add(name)
        self._hosts[name] = self.host_of(host)
        return name

    def with_real_names(self, message: str) -> str:
        """Reword a message, so that each added node or value is called by the name of the node that it serves."""
        named = sorted((name for name in self._hosts if name in message), key=len, reverse=True)
        if not named:
            return message
        return re.sub("|".join(map(re.escape, named)), lambda found: self._hosts[found[0]], message)

    def host_of(self, name: str) -> str:
        """Name the user's node that a node serves."""
        return self._hosts.get(name, name)

    def note(self, code: str, description: str, *steps: Step) -> None:
        """Record a change for the user. Equal ones share an entry."""
        nodes = self._notes.setdefault((code, description), {})
        nodes.update(dict.fromkeys(self.host_of(step.name) for step in steps))

    @property
    def repairs(self) -> tuple[Repair, ...]:
        return tuple(Repair(code, tuple(nodes), description) for (code, description), nodes in self._notes.items())

    def reopened(self) -> "Editor":
        """Open the model with its changes, so that its new nodes can get shapes.

        The weights stay in the user's files.
        """
        proto = self.to_proto()
        for tensor in tensors_in(proto):
            if weight := self.weights.behind(tensor):
                weight.point_back(tensor)
        editor = Editor(model_in_memory(proto, self.model.files))
        editor._hosts, editor._notes = dict(self._hosts), deepcopy(self._notes)
        return editor

    def replace(self, step: Step, nodes: list[NodeProto], results: Sequence[str]) -> None:
        """Put these nodes in place of the step's, with `results` as its outputs. The last of them takes its name."""
        made = {name for node in nodes for name in node.output}
        for output, result in zip(step.proto.output, results, strict=False):
            if output and result in made:
                made.remove(result)
                _rename(nodes, result, output)
            elif output:
                nodes.append(helper.make_node("Identity", [result], [output], self.new_name(step.name, "Identity")))
        for node in nodes:
            node.metadata_props.extend(step.proto.metadata_props)
        nodes[-1].name, nodes[-1].doc_string = step.proto.name, step.proto.doc_string
        *earlier, step.proto = nodes
        step.before += earlier
        step.bodies = {}

    def weight_of(self, step: Step, place: int) -> Weight | None:
        name = step.proto.input[place]
        return step.scope.home_of(name).weights.get(name)

    def set_weight(self, scope: Scope, name: str, weight: Weight) -> None:
        """Store a weight as an initializer, in place of any stored tensor of that name."""
        self.remove_stored(scope, name)
        self.weights.refer(scope.proto.initializer.add(name=name), weight)
        scope.weights[name] = weight
        scope.defined.add(name)

    def replace_weight(self, scope: Scope, name: str, weight: Weight) -> None:
        """Replace a weight for all its readers. It stays the initializer or the Constant that it is."""
        tensors = [tensor for tensor in scope.proto.initializer if tensor.name == name]
        constants = [step.proto for step in scope.steps if list(step.proto.output) == [name]]
        for tensor in (*tensors, *(each.t for node in constants for each in node.attribute if each.HasField("t"))):
            tensor.CopyFrom(TensorProto(name=tensor.name, doc_string=tensor.doc_string or None))
            self.weights.refer(tensor, weight)

    def change_weight(self, step: Step, place: int, weight: Weight) -> None:
        """Let one node read this weight in place of the stored tensor that it is made from."""
        name = step.proto.input[place]
        home = step.scope.home_of(name)
        if (home, name, weight) not in self._changed:
            self._changed[home, name, weight] = self.new_name(name, dtypes.NAMES[weight.rounded_to or weight.dtype])
            self.set_weight(home, self._changed[home, name, weight], weight)
            self._replaced.add((home, name))
        step.proto.input[place] = self._changed[home, name, weight]

    def change_input(self, step: Step, place: int, kind: Hashable, change: Change) -> None:
        """Let one node read a changed value.

        The nodes of a graph share a change of one `kind` to one value. Ask for them in order.
        """
        key = step.scope, step.proto.input[place], kind
        if key not in self._changed:
            self._changed[key] = change(Builder(self, step.name, step.before), step.proto.input[place])
        step.proto.input[place] = self._changed[key]

    def change_output(self, step: Step, place: int, change: Change) -> None:
        """Change an output for all its readers. The changed value takes over its name."""
        name = step.proto.output[place]
        build = Builder(self, step.name, step.after)
        step.proto.output[place] = build.new_name("output")
        changed = change(build, step.proto.output[place])
        last = step.after[-1].output
        last[list(last).index(changed)] = name

    def to_proto(self) -> ModelProto:
        """Build the proto, whose weights are references.

        One that a pass has replaced for all its readers is left out.
        """
        reads = {home: home.reads() for home in {home for home, _ in self._replaced}}
        for home, name in self._replaced:
            if name not in reads[home]:
                self.remove_stored(home, name)
        proto = copy(self.proto)
        self.main.write_nodes(proto.graph)
        return proto

    def remove_stored(self, scope: Scope, name: str) -> None:
        weight = scope.weights.pop(name, None)
        if weight and weight.stored.in_node:
            scope.steps = [step for step in scope.steps if list(step.proto.output) != [name]]
        if weight:
            remove_from(scope.proto.initializer, lambda tensor: tensor.name == name)
            remove_from(scope.proto.sparse_initializer, lambda tensor: tensor.values.name == name)
            remove_from(scope.proto.value_info, lambda value: value.name == name)


Pass: TypeAlias = Callable[[Editor], None]


def _rename(nodes: list[NodeProto], old: str, new: str) -> None:
    for node in with_inner_nodes(nodes):
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]


def _whole_proto(model: Model) -> ModelProto:
    """Copy the model's proto, with its nodes read again, since an opened file keeps no proto of them."""
    proto = copy(model.proto)
    if model.path and model.body.nodes and not proto.graph.node:
        proto.graph.node.extend(load(model.path)[1])
    return proto
