"""What a process on a CPU takes once it has loaded a model, if no session can be started to see it.

The shares are rounded from sessions of some forty models on Linux with glibc. Most copies are freed again, but
the heap keeps their pages.
"""

from collections.abc import Callable
from typing import NamedTuple

from onnxscan.analyses.predict.plan import Plan
from onnxscan.graph import wire
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Model
from onnxscan.ops.entry import Kind
from onnxscan.ops.kernels.draft import Kernel, Layout

MIB = 1 << 20

PROCESS = 45 * MIB
"""Python, numpy and onnxruntime."""
_EMPTY_SESSION = 9 * MIB
_FOR_EACH_NODE = 4096

_BLOCKED_COPIES = 0.8
"""Of the weights that are put into blocks of channels."""
_PARSED_COPIES = 0.7
"""Of the weights inside the model's file that are packed or put into blocks. External weights are mapped."""
_LARGEST_IN_THE_HEAP = 32 * MIB
"""A larger tensor has pages of its own, which go back to the system when it is freed."""
_LARGEST_FILE = 2 << 30


class Loading(NamedTuple):
    overhead: int
    """The process with a session, but without the weights."""
    resident: int
    """The process once the model is loaded."""
    peak: int
    """The most on the way there."""
    recycled: int
    """Regions of the arena up to this size fit into what loading has freed."""
    is_measured: bool = False


def overhead_of(graph: Graph, process: int) -> int:
    return process + _EMPTY_SESSION + _FOR_EACH_NODE * len(graph.last_visits)


def estimated_loading(plan: Plan, process: int) -> Loading:
    def copied(is_copied_by: Callable[[Kernel], bool]) -> int:
        read = {tensor for kernel in plan.kernels if is_copied_by(kernel) for tensor in kernel.reads}
        sizes = [plan.nbytes(tensor) for tensor in plan.weights if tensor in read]
        return sum(size for size in sizes if size < _LARGEST_IN_THE_HEAP)

    sizes = list(map(plan.nbytes, plan.weights))
    blocked = copied(lambda kernel: kernel.layout is Layout.BLOCKED)
    packed = copied(lambda kernel: kernel.kind in (Kind.MATMUL, Kind.CONVOLUTION, Kind.RECURRENT, Kind.ATTENTION))
    inside = _share_inside_the_file(plan.draft.graph.model, sum(sizes))
    copies = _BLOCKED_COPIES * blocked + _PARSED_COPIES * packed * inside
    overhead = overhead_of(plan.draft.graph, process)
    resident = overhead + sum(sizes) + round(copies)
    largest = max(sizes, default=0) if inside else min(max(sizes, default=0), _LARGEST_IN_THE_HEAP)
    return Loading(overhead, resident, resident + largest, min(blocked // 5, _LARGEST_IN_THE_HEAP))


def _share_inside_the_file(model: Model, weight_bytes: int) -> float:
    """A model that is shared without its weights may have had them in either place, but more often inside."""
    if weight_bytes >= _LARGEST_FILE:
        return 0
    if model.why_weights_are_missing:
        return 3 / 4
    entries = (entry.key for stored in model.stored() for piece in stored.pieces for entry in piece.external_data)
    keys = set(entries)
    return 0 if "location" in keys and wire.EMBEDDED not in keys else 1
