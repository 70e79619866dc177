"""The interface of a back end: one way of running a model on one target."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from onnxscan.backends.allocator import Allocator
from onnxscan.backends.kernels.copies import add_copies
from onnxscan.backends.kernels.fused_graph import DeviceKind, FusedGraph, Kernel
from onnxscan.backends.kernels.plan import FLOAT_TYPES, Plan
from onnxscan.backends.pricing.interface import Pricing
from onnxscan.graph.ir import Graph, Operation
from onnxscan.hardware.target import Target


class Refusal(NamedTuple):
    """Why a runtime does not load a model, or does not run it."""

    reason: str
    """A clause, such as "its IR version is 99"."""
    fix: str
    nodes: tuple[str, ...] = ()
    needs_a_library: bool = False
    """The model is sound, and loads with a library of the user's: their own operators, or their own build."""
    is_damage: bool = False
    """The model is at fault, and not the runtime. No later release will take it either."""


class Rejection(NamedTuple):
    """Why a back end leaves a node to the CPU."""

    what: str
    """The kind of node that it does not take, such as "MaxPool on float32 in opset 22"."""
    fix: str = "Do these steps before or after the model, or write them with other operators."


class Backend(ABC):
    """By default a back end takes every node, fuses nothing and needs no workspace."""

    device: ClassVar[DeviceKind]
    runtime: str | None = None
    """The release that it knows the kernels of, such as "onnxruntime 1.32"."""
    keeps_attention_scores: ClassVar[bool] = False
    """Whether the kernel of a fused attention has a buffer for its scores."""

    def __init__(self, target: Target, dtype: str | None = None, host: Target | None = None) -> None:
        """`dtype` is the type that the model's floats are taken to be converted to, and `host` the CPU beside a GPU."""
        self.target, self.dtype, self.host = target, dtype, host

    def refusals(self, graph: Graph) -> tuple[Refusal, ...]:
        """Why it does not load the model, the gravest first."""
        return ()

    def failures(self, graph: Graph) -> tuple[Refusal, ...]:
        """Why a run at the sizes of this graph fails, although its shapes fit."""
        return ()

    def accepts(self, op: Operation) -> bool:
        """Whether it runs this node on its device. The CPU takes the rest."""
        return True

    def rejection(self, op: Operation, graph: Graph) -> Rejection:
        """For a node of the graph that it does not accept."""
        return Rejection(op.key)

    def fuse(self, graph: Graph) -> FusedGraph:
        return FusedGraph(graph, self.device_of)

    def scratch(self, kernel: Kernel, plan: Plan) -> list[int]:
        """The bytes that the kernel is known to take while it runs. A workspace is only estimated."""
        return []

    def workspace(self, kernel: Kernel, plan: Plan) -> list[int]:
        """The bytes of each buffer that the kernel takes for itself while it runs."""
        return []

    @abstractmethod
    def allocator(self, plan: Plan) -> Allocator: ...

    @abstractmethod
    def pricing(self) -> Pricing:
        """It is asked for only if the target has rates."""

    def overhead_launches(self, fused: FusedGraph) -> list[Operation]:
        """The nodes that move no data, and still take the time of a launch."""
        return []

    def saved_plan(self, graph: Graph) -> Plan | None:
        """The plan that the real runtime makes, if it can be asked. Memory then reads that."""
        return None

    def notes(self) -> Iterator[str]:
        """What a reader of its predictions must know of their grounds."""
        yield from ()

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.runtime or type(self).__name__

    @property
    def places_nodes(self) -> bool:
        """Whether it judges each node. One that does not takes them all without knowing."""
        return type(self).accepts is not Backend.accepts

    @property
    def memory_backend(self) -> "Backend":
        """The back end whose memory is predicted beside this one's time."""
        return self

    @property
    def float_type(self) -> int | None:
        """The type that it computes floats in. None: each in its own."""
        return FLOAT_TYPES.get(self.dtype or "")

    def device_of(self, op: Operation) -> DeviceKind:
        return self.device if self.accepts(op) else DeviceKind.CPU

    def plan(self, graph: Graph) -> Plan:
        fused = self.fuse(graph)
        add_copies(fused)
        return Plan(fused, self.float_type, None if self.target.unified_memory else self.device)
