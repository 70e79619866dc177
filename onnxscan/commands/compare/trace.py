"""Find the first node at which two graphs part."""

from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

import numpy as np

from onnxscan.commands.compare.arrays import Tolerance, largest_finite
from onnxscan.commands.compare.sides import OnnxSide
from onnxscan.graph import dtypes
from onnxscan.graph.ir import Operation, Origin, Tensor
from onnxscan.graph.weights import Array
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.report.comparison import Difference, NodeDifference

_COMPARABLE = {code for code, name in dtypes.NAMES.items() if name in np.sctypeDict and "complex" not in name}
_COMPARABLE -= {code for code in _COMPARABLE if np.dtype(dtypes.NAMES[code]).type.__module__ != "numpy"}


class _SavedTensors:
    """Every tensor of a side's main graph that depends on the data, kept on disk."""

    def __init__(self, side: OnnxSide) -> None:
        main = set(side.model.body.nodes)
        self.readers = side.graph.readers
        self.ops = [op for op in side.graph.ops if op.origin is Origin.DATA]
        own = [x for op in self.ops if op.node in main for x in op.outputs if x.type.kind == "tensor"]
        comparable = _COMPARABLE | ({dtypes.CODES["bfloat16"]} if side.is_simulated else set())
        self.tensors = {x.name: x for x in own if x.dtype in comparable}
        self.paths = side.run(expose=list(self.tensors))
        self.shapes = {name: self.array(name).shape for name in self.tensors}

    def array(self, name: str) -> Array:
        loaded: Array = np.load(self.paths[name], mmap_mode="r")
        return loaded

    def producer(self, name: str) -> Operation:
        op = self.tensors[name].producer
        assert op is not None
        return op

    def dequantised(self, name: str) -> str:
        """The tensor as its readers get it, if that is through a QuantizeLinear and a DequantizeLinear."""
        tensor = self.tensors[name]
        for step in (Kind.QUANTISER, Kind.DEQUANTISER):
            readers = self.readers.get(tensor, [])
            if {kind_of(op) for op in readers} != {step}:
                return name
            tensor = readers[0].output
        return tensor.name if tensor.name in self.tensors else name


class Trace(NamedTuple):
    steps: list[NodeDifference]
    unpaired: list[Operation]
    """The ops that lead up to the first step and have no counterpart. The cause may lie among them."""


def trace(a: OnnxSide, b: OnnxSide, outputs: dict[str, str], tolerance: Tolerance) -> Trace:
    """The first node from which a difference reaches one of `outputs`, and how the difference goes on from there.

    Graphs also differ harmlessly, as where one has BatchNorm folded in. So the search goes back from the outputs,
    and stops at each tensor that the other graph has too.
    """
    ours, theirs = _SavedTensors(a), _SavedTensors(b)
    named = {x: x for x, tensor in ours.tensors.items() if x in theirs.tensors and _alike(tensor, theirs.tensors[x])}
    pairs = _aligned(ours, theirs, named) | named
    pairs |= {x: y for x, y in outputs.items() if x in ours.tensors and y in theirs.tensors}

    @cache
    def difference(name: str, other: str) -> Difference:
        if name == other and ours.producer(name).key != theirs.producer(other).key:
            # A quantiser drops a Relu, gives its name to the Conv's output, and leaves the clipping to the codes.
            name, other = ours.dequantised(name), theirs.dequantised(other)
        return tolerance.difference(ours.array(name), theirs.array(other))

    def is_shared(name: str) -> bool:
        if name in pairs and difference(name, pairs[name]).agree:
            return True
        if name in named or name in outputs:
            return False
        candidates = [x for x, shape in theirs.shapes.items() if shape == ours.shapes[name]]
        glance = _glance(ours.array(name))
        slack = 0.05 * largest_finite(glance)
        similar = (x for x in candidates if np.allclose(glance, _glance(theirs.array(x)), 0.05, slack, True))
        return any(difference(name, other).agree for other in similar)

    wanted, parted = {tensor for tensor in a.graph.outputs if tensor.name in outputs}, []
    unpaired: list[Operation] = []
    for op in reversed(ours.ops):
        results = [x for x in op.outputs if x in wanted and not (ours.tensors.get(x.name) is x and is_shared(x.name))]
        if results:
            wanted.update(op.inputs)
            paired = [x.name for x in results if x.name in pairs and ours.tensors[x.name] is x]
            parted += paired
            if paired:
                unpaired.clear()
            else:
                unpaired.append(op)
    steps = [
        NodeDifference(
            node=ours.producer(name).node.name,
            op_type=ours.producer(name).node.op_type,
            other_node=theirs.producer(pairs[name]).node.name,
            tensor=name,
            **vars(difference(name, pairs[name])),
        )
        for name in reversed(parted)
    ]
    return Trace(steps, unpaired[::-1])


def _glance(array: Array) -> Array:
    return np.array(array.reshape(-1)[:: array.size // 61 + 1], np.float64)


def _alike(a: Tensor, b: Tensor) -> bool:
    """A quantiser may give a float tensor's name to its integer codes."""
    return (a.dtype in dtypes.FLOATS) == (b.dtype in dtypes.FLOATS)


def _aligned(ours: _SavedTensors, theirs: _SavedTensors, named: dict[str, str]) -> dict[str, str]:
    """Pair the tensors that share no name by lining up the two sequences of operators and shapes."""
    names = [[name for name in run.tensors if name not in named] for run in (ours, theirs)]
    left, right = (
        [(run.producer(name).node.op_type, run.shapes[name]) for name in own]
        for run, own in zip((ours, theirs), names, strict=True)
    )
    blocks = SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
    return {names[0][start + i]: names[1][other + i] for start, other, length in blocks for i in range(length)}
