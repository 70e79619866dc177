"""A graph of kernels, at first one for each op, which the fusions then rewrite."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from itertools import count

from onnxscan.backends import constants
from onnxscan.graph.ir import ABSENT, BIND, CONSTANT, DATA, Graph, Operation, Origin, Tensor, TensorType
from onnxscan.graph.signature import Role
from onnxscan.graph.types import declared_dims
from onnxscan.ops.entry import MICROSOFT, Kind, entry_of, kind_of

FUSED_ATTENTION = "attention"
"""The name of a kernel that does both matmuls of an attention, and all between them."""

SIBLING_MATMULS = "sibling matmuls"
"""The name of a kernel that multiplies one input by several weights of one shape, and writes a result for each."""

COPY = "copy between devices"
"""The name of such a kernel. It is on the device that it copies to, and its lead is the node on the CPU."""

_REMOVED = ("Identity", "Dropout", BIND)
"""They are gone by the time that a session runs."""

_HEAVY = (Kind.CONVOLUTION, Kind.MATMUL, Kind.ATTENTION, Kind.RECURRENT)


class DeviceKind(StrEnum):
    CPU = auto()
    GPU = auto()


class Layout(Enum):
    PLAIN = auto()
    BLOCKED = auto()
    """The channels are in blocks as wide as the CPU's vectors."""
    CHANNELS_LAST = auto()


@dataclass(eq=False, repr=False, slots=True)
class Kernel:
    name: str
    """The key of its operator, or the name of a fusion."""
    ops: list[Operation]
    """Empty for a copy or a change of layout that the runtime adds."""
    lead: Operation
    """The op that does most of its work. For a change of layout, the op that needs it."""
    reads: list[Tensor]
    writes: list[Tensor]
    number: int
    """Kernels are numbered as they are made, and onnxruntime orders them by that where it has the choice."""
    device: DeviceKind
    layout: Layout = Layout.PLAIN
    on_integers: bool = False
    """Whether it works on quantised values, although its ops are written for floats."""
    overwrites: Tensor | None = None
    """The input that it writes over, if nothing else needs that."""
    is_strided: bool = False
    """Whether a compiler leaves it out, and has its readers step through its input instead."""

    @property
    def kind(self) -> Kind | None:
        return kind_of(self.lead) if self.ops else None

    @property
    def is_heavy(self) -> bool:
        return self.kind in _HEAVY

    @property
    def is_removed(self) -> bool:
        return len(self.ops) == 1 and is_removed(self.lead)

    def can_join(self, other: "Kernel") -> bool:
        """Only kernels that run as often, and on one device, can be fused."""
        return self.lead.repeat == other.lead.repeat and self.device is other.device

    def aliased(self, number: int) -> Sequence[Tensor] | None:
        """The inputs whose buffers this output refers to. None: it has a buffer of its own."""
        rule = entry_of(self.lead.node).aliases
        if not rule or self.name != self.lead.key or not self.reads:
            return None
        sources = rule(self.lead, number)
        is_as_written = len(self.ops) == 1 and self.layout is Layout.PLAIN
        return sources if sources is None or is_as_written else self.reads[:1]

    @property
    def is_view(self) -> bool:
        return self.is_strided or all(self.aliased(number) is not None for number in range(len(self.writes)))


class FusedGraph:
    def __init__(self, graph: Graph, device_of: Callable[[Operation], DeviceKind], is_compiled: bool = False) -> None:
        """A compiler works at these sizes only, and so computes beforehand all that follows from the shapes."""
        self.graph, self.device_of = graph, device_of
        self.outputs = set(graph.outputs)
        self.kernels: dict[Kernel, None] = {}
        self.maker: dict[Tensor, Kernel] = {}
        self.readers: dict[Tensor, list[Kernel]] = {}
        self.has_open_sizes = not is_compiled and bool(open_axes(graph))
        self.places = {op: place for place, op in enumerate(graph.ops)}
        self._numbers = count(len(graph.ops))
        model = graph.model
        self._replaceable = set(model.body.inputs) if model.proto.ir_version >= 4 and not is_compiled else ()
        for op in graph.ops:
            if op.origin is DATA or self._runs_each_time(op):
                self._add_op(op)

    def _runs_each_time(self, op: Operation) -> bool:
        """onnxruntime computes what it can while loading, but never the floats that quantised weights stand for."""
        if kind_of(op) is Kind.DEQUANTISER or any(tensor in self.maker for tensor in op.contents_read):
            return True
        if op.origin is CONSTANT or not self.has_open_sizes:
            return False
        return any(not tensor.type.known or _is_large(tensor) for tensor in op.outputs)

    def _add_op(self, op: Operation) -> None:
        reads = [tensor for tensor in op.contents_read if tensor is not ABSENT]
        kernel = self.add(op.key, [op], op, reads, [tensor for tensor in op.outputs if tensor is not ABSENT])
        kernel.number = self.places[op]
        is_activation = entry_of(op.node).may_overwrite and op.node.domain != MICROSOFT and op.key != "Gelu"
        if reads and (is_activation or op.key == "Softmax"):
            kernel.overwrites = reads[0]

    def add(
        self, name: str, ops: list[Operation], lead: Operation, reads: Iterable[Tensor], writes: list[Tensor]
    ) -> Kernel:
        kernel = Kernel(name, ops, lead, list(dict.fromkeys(reads)), writes, next(self._numbers), self.device_of(lead))
        self.kernels[kernel] = None
        self.maker.update(dict.fromkeys(writes, kernel))
        for tensor in kernel.reads:
            self.readers.setdefault(tensor, []).append(kernel)
        return kernel

    def remove(self, kernel: Kernel) -> None:
        del self.kernels[kernel]
        for tensor in kernel.reads:
            self.readers[tensor].remove(kernel)
        for tensor in kernel.writes:
            if self.maker.get(tensor) is kernel:
                del self.maker[tensor]

    def merge(self, parts: Sequence[Kernel], name: str | None = None, lead: Kernel | None = None) -> Kernel:
        """One kernel in place of these. By default it is named and led like the heavy one, or else the first."""
        lead = lead or next((part for part in parts if part.is_heavy), parts[0])
        for part in parts:
            self.remove(part)
        made = [tensor for part in parts for tensor in part.writes]
        inside = set(made)
        reads = [tensor for part in (lead, *parts) for tensor in part.reads if tensor not in inside]
        writes = [tensor for tensor in made if self.is_needed(tensor)] or parts[-1].writes
        ops = [op for part in parts for op in part.ops]
        kernel = self.add(name or lead.name, ops, lead.lead, reads, writes)
        kernel.layout, kernel.on_integers = lead.layout, lead.on_integers
        return kernel

    def redirect(self, kernel: Kernel, old: Tensor, new: Sequence[Tensor]) -> None:
        """Have the kernel read other tensors in place of one."""
        place = kernel.reads.index(old)
        fresh = [tensor for tensor in new if tensor not in kernel.reads]
        kernel.reads[place : place + 1] = fresh
        self.readers[old].remove(kernel)
        for tensor in fresh:
            self.readers.setdefault(tensor, []).append(kernel)
        if kernel.overwrites is old:
            kernel.overwrites = new[0]

    def named(self, *names: str) -> Iterator[Kernel]:
        """Those that are still there when their turn comes."""
        return (kernel for kernel in [each for each in self.kernels if each.name in names] if kernel in self.kernels)

    def in_order_of_ops(self) -> list[Kernel]:
        """Each after those that it reads, as a fused kernel stands where its last op did."""
        kernels = [kernel for kernel in self.kernels if kernel.ops]
        return sorted(kernels, key=lambda kernel: max(map(self.places.__getitem__, kernel.ops)))

    def bookkeeping(self) -> list[Operation]:
        """The views and the arithmetic on shapes, which move no data but are started like any kernel."""
        ops = [kernel.lead for kernel in self.kernels if kernel.is_view]
        if self.has_open_sizes:
            in_kernels = {op for kernel in self.kernels for op in kernel.ops}
            ops += [op for op in self.graph.ops if op.origin is Origin.SHAPE and op not in in_kernels]
        return [op for op in ops if op.key not in _REMOVED]

    def is_needed(self, tensor: Tensor) -> bool:
        return bool(self.readers.get(tensor)) or tensor in self.outputs

    def is_needed_by_others(self, tensor: Tensor, reader: Kernel) -> bool:
        return self.readers.get(tensor) != [reader] or tensor in self.outputs

    def only_reader(self, kernel: Kernel) -> Kernel | None:
        """The kernel that alone needs this one's first result, and can join it."""
        if not kernel.writes or kernel.writes[0] in self.outputs:
            return None
        readers = self.readers.get(kernel.writes[0], [])
        return readers[0] if len(readers) == 1 and readers[0].can_join(kernel) else None

    def is_constant(self, tensor: Tensor) -> bool:
        """A weight that the file also lists as an input may be replaced by the caller, so nothing is folded into it."""
        if tensor.origin is DATA or tensor in self.maker or tensor.name in self._replaceable:
            return False
        return tensor.origin is CONSTANT or not self.has_open_sizes

    def varying(self, kernel: Kernel) -> list[Tensor]:
        """What it reads that is computed or fed anew for each run."""
        return [tensor for tensor in kernel.reads if tensor.origin is DATA or tensor in self.maker]

    def has_constant_weights(self, kernel: Kernel) -> bool:
        return all(map(self.is_constant, kernel.lead.given(Role.WEIGHT, Role.BIAS)[kernel.kind is Kind.MATMUL :]))


def is_removed(op: Operation) -> bool:
    """Whether an optimiser takes it out, since it hands on its input as it is."""
    if not (op.inputs and op.outputs):
        return False
    if op.key == "Cast":
        return op.inputs[0].dtype == op.output.dtype != 0
    if op.key == "Dropout":  # One that reads an input of the model may have to make its output.
        return len(op.outputs) == 1 and op.inputs[0].producer is not None
    return op.key in _REMOVED


def _is_large(tensor: Tensor) -> bool:
    return tensor.type.kind == "tensor" and tensor.size * 8 > constants.SHAPE_ARITHMETIC_BYTES


def open_axes(graph: Graph) -> set[int]:
    """The places of the axes that the file leaves open in some input."""
    declared = [declared_dims(graph.model.body.declared[tensor.name]) for tensor in graph.inputs]
    if None in declared:
        return {0, 1, 2}
    return {axis for dims in declared for axis, dim in enumerate(dims or ()) if not isinstance(dim, int)}


def copy_of(tensor: Tensor, tensor_type: TensorType | None = None) -> Tensor:
    """The same values in another layout."""
    return Tensor(tensor.name, tensor_type or tensor.type, tensor.origin)
