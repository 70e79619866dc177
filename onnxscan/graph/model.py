"""A model as the file describes it, before any size is known."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import onnx
from onnx import NodeProto, StringStringEntryProto, TypeProto

from onnxscan.graph.attributes import Attributes
from onnxscan.graph.weights import Files, Stored, WeightsUnavailable
from onnxscan.support.hub import CONFIG_FILES


@dataclass(eq=False, repr=False, slots=True)
class NodeConfig:
    """An operator with its attributes. Nodes that differ only in their names share one."""

    op_type: str
    domain: str
    key: str
    """What the operator's entry is found by: `Conv`, or `com.microsoft.Attention` outside the default domain."""
    opset: int
    proto: NodeProto
    """The first of the nodes. Its names are those before functions were expanded."""
    has_bodies: bool = False
    _attributes: Attributes | None = None

    @property
    def attributes(self) -> Attributes:
        if self._attributes is None:
            self._attributes = Attributes.parse(self.proto.attribute)
        return self._attributes


@dataclass(eq=False, repr=False, slots=True)
class Node:
    name: str
    """Unique in the model: an unnamed node takes its first output's name, and a repeat gets `#2`."""
    config: NodeConfig
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    label: str
    """Its name as the file has it, which may be empty."""
    metadata: Sequence[StringStringEntryProto]
    calls: tuple[tuple[str, str], ...]
    """The local function calls around this node, each as the calling node's name and the function's."""
    bodies: Mapping[str, "Body"]
    stored: Stored | None = None
    """The value of a Constant."""

    @property
    def op_type(self) -> str:
        return self.config.op_type

    @property
    def domain(self) -> str:
        return self.config.domain

    @property
    def key(self) -> str:
        return self.config.key

    @property
    def opset(self) -> int:
        return self.config.opset

    @property
    def attributes(self) -> Attributes:
        return self.config.attributes

    @property
    def reads(self) -> tuple[str, ...]:
        """The inputs, and the outer-scope values that the subgraphs use."""
        if not self.bodies:
            return self.inputs
        return (*self.inputs, *(name for body in self.bodies.values() for name in body.captures))


@dataclass(eq=False, repr=False)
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
            if node.bodies:
                for body in node.bodies.values():
                    yield from body.walk()


class OfAModule(NamedTuple):
    """What is known of a model that is the export of a live module."""

    is_traced: bool
    """Whether torch.export could not follow the module."""
    example_dims: Mapping[str, int]
    objection_to: Callable[[Sequence[Any], Sequence[Any]], str | None]
    """Takes the shapes of the inputs and of the outputs, and says why the export is not the module at those."""


@dataclass(eq=False, repr=False)
class Model:
    proto: onnx.ModelProto
    """Never changed: it may be the caller's. Its graph may lack the nodes."""
    path: Path | None
    body: Body
    opsets: dict[str, int]
    files: Files
    of_a_module: OfAModule | None = None

    @property
    def name(self) -> str | None:
        """The name of its file. A ModelProto has none."""
        return self.path.name if self.path else None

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

    def weight_files(self) -> set[str]:
        """The names of those beside the model."""
        records = (entry for stored in self.stored() for piece in stored.pieces for entry in piece.external_data)
        return {str(entry.value) for entry in records if entry.key == "location"}

    def sources(self) -> list[Path]:
        """Every file that a result may rest on, whether it exists or not: its own, its weights and its configs."""
        if self.path is None:
            return []
        folders = dict.fromkeys([self.path.parent, self.path.resolve().parent])
        weights = [folder / name for name in sorted(self.weight_files()) for folder in folders]
        return [self.path, *weights, *config_paths(self.path)]

    @cached_property
    def why_weights_are_missing(self) -> str | None:
        """None if all stored tensors can be read."""
        try:
            for stored in self.stored():
                if stored.may_lie_outside:
                    stored.places()
        except WeightsUnavailable as reason:
            return str(reason)
        return None


def config_paths(model_path: Path) -> list[Path]:
    """A hub's repository keeps its exports in a folder `onnx`, below the config files."""
    folder = model_path.absolute().parent
    folders = [folder, folder.parent] if folder.name == "onnx" else [folder]
    return [each / name for name in CONFIG_FILES for each in folders]


def operator_key(op_type: str, domain: str) -> str:
    return f"{domain}.{op_type}" if domain not in ("", "ai.onnx") else op_type
