"""What the float32 run shows of each narrow node's values, held against the range of the type."""

from collections.abc import Iterable, Iterator, Set
from functools import partial
from typing import NamedTuple

import numpy as np

from onnxscan.commands.precision.convertible import computes
from onnxscan.commands.precision.reference_runs import ReferenceRuns
from onnxscan.edit.passes.narrow_operands import Narrow
from onnxscan.edit.passes.statistics import Operand, magnitudes
from onnxscan.edit.weights import largest, limits_of
from onnxscan.graph.ir import BIND, DATA, Tensor
from onnxscan.graph.model import Node
from onnxscan.graph.weights import Stored
from onnxscan.ops.half_kernels import largest_on_the_way
from onnxscan.report.precision import Cause, Headroom

_LOST_BITS = 4
"""A value counts as underflowing if it is so far below the smallest normal one that it loses as many bits."""
_UNDERFLOWING_SHARE = 0.01
_NEAREST = 5


class Figures(NamedTuple):
    peak: float
    tiny_share: float
    size: float = 1
    """0 if it was never computed."""


class Ranges:
    def __init__(self, reference: ReferenceRuns, narrow: Narrow, dtype: int) -> None:
        self.reference = reference
        self._limits = limits_of(dtype)
        self.most = largest(dtype)
        self._tiny = float(self._limits.smallest_normal) / 2**_LOST_BITS
        self.places = {
            node: [
                *(Operand(node, False, each) for each in operands.inputs),
                *(Operand(node, True, each) for each in operands.outputs),
            ]
            for node, operands in narrow.items()
        }
        places = [place for own in self.places.values() for place in own]
        computed = [place for place in places if not self._tensor(place).stored]
        found = reference.figures_of(computed, partial(magnitudes, self._tiny, reference.graph.model.opsets[""]))
        self._figures = {place: Figures(*figures) for place, figures in found.items()}
        stored = {place: each for place in places if (each := self._tensor(place).stored)}
        of_stored = {each: self._stored_figures(each) for each in set(stored.values())}
        self._figures |= {place: of_stored[each] for place, each in stored.items()}
        self._on_the_way = {node: self._largest_on_the_way(node) for node in narrow}

    def never_run(self) -> list[Node]:
        """List the nodes in a branch that no sample took or a loop without a pass, and those that only they read."""
        bodies = list(self.reference.graph.model.body.walk())
        computed = {node: [x for x in self.places[node] if not self._tensor(x).stored] for node in self.places}
        inside = [node for body in bodies[1:] for node in body.nodes if node in computed]
        found = {node for node in inside if not any(self._of(place).size for place in computed[node])}
        if not found:
            return []
        needed = {name for body in bodies for name in body.outputs}
        for node in reversed(self.reference.ops):
            if node not in found and needed.isdisjoint(node.outputs):
                found.add(node)
            elif node not in found:
                needed.update(node.inputs)
        return [node for node in self.places if node in found]

    def peak_of(self, node: Node) -> float:
        """Give the largest magnitude in the node's first result."""
        return self._of(Operand(node, True, 0)).peak

    def overflows(self, margin: float = 1) -> dict[Node, set[Node]]:
        """Map each node at which values leave the range to all nodes that then touch such values, itself included.

        With a `margin`, values count that would leave it if they were so many times larger.
        """
        touched: dict[Node, set[Node]] = {}
        origins_of: dict[Node, set[Node]] = {}
        for node, own in self.places.items():
            beyond = [place for place in own if margin * self._of(place).peak > self.most]
            makers = [self._maker(place) for place in beyond if not place.is_output]
            origins = {origin for maker in makers if maker in origins_of for origin in origins_of[maker]}
            is_beyond = beyond or margin * self._on_the_way[node] > self.most
            if is_beyond and not (makers and all(maker in origins_of for maker in makers)):
                origins.add(node)
            if origins:
                origins_of[node] = origins
            for origin in origins:
                touched.setdefault(origin, set()).add(node)
        return touched

    def is_a_mask(self, origin: Node) -> bool:
        """Whether the large values are constants, or are fed as a mask. Those are mostly harmless."""
        tensors = [self._tensor(place) for place in self.places[origin] if self._of(place).peak > self.most]
        fed = self.reference.graph.inputs
        return any(x.origin is not DATA or (x in fed and "mask" in x.name.lower()) for x in tensors)

    def overflow_at(self, origin: Node, touching: Set[Node]) -> Cause:
        """Blame an overflow on the first node that computes with the values, since another only hands them on."""
        node = next((each for each in self.places if each in touching and computes(self.reference.ops[each])), origin)
        place = next((place for place in self.places[node] if self._of(place).peak > self.most), None)
        if place:
            return self._cause("overflow", place)
        return self.reference.cause(node, "overflow", node.inputs[0], self._on_the_way[node], self.most)

    def touches_tiny_values(self, node: Node) -> bool:
        return any(self._of(place).tiny_share >= _UNDERFLOWING_SHARE for place in self.places[node])

    def other_causes(self, kept: Set[Node]) -> Iterator[Cause]:
        """Yield the cause at which each connected part of the kept nodes starts: an underflow, or else a rounding."""
        parts = self._connected(kept)
        computing = {node for node in kept if computes(self.reference.ops[node])}
        underflows = {node: place for node in computing if (place := self._first_underflow(node, kept, computing))}
        for node in [each for each in self.places if each in computing]:
            is_first = not self._follows(self._makers(node), kept, computing)
            if node in underflows:
                yield self._cause("underflow", underflows[node])
            elif is_first and parts[node].isdisjoint(underflows):
                yield self._cause("rounding", max(reversed(self.places[node]), key=lambda x: self._of(x).peak))

    def _follows(self, makers: Iterable[Node | None], kept: Set[Node], computing: Set[Node]) -> bool:
        """Whether one of the makers is a kept node that computes, or hands on the result of one."""
        own = [maker for maker in makers if maker and maker in kept]
        return any(maker in computing or self._follows(self._makers(maker), kept, computing) for maker in own)

    def headroom(self) -> Iterator[Headroom]:
        """Yield the headroom of the results that are nearest to the limit, and within it.

        One that only passes another on is left out.
        """
        results = [place for own in self.places.values() for place in own if place.is_output]
        peaks = {place: max(self._of(place).peak, self._on_the_way[place.node]) for place in reversed(results)}
        by_peak = {peak: place for place, peak in peaks.items() if 0 < peak <= self.most}
        for peak in sorted(by_peak, reverse=True)[:_NEAREST]:
            place = by_peak[peak]
            yield Headroom(
                node=place.node.name, tensor=self._tensor(place).name, magnitude=peak, factor=self.most / peak
            )

    def _first_underflow(self, node: Node, kept: Set[Node], computing: Set[Node]) -> Operand | None:
        """Find a node's first operand that underflows, unless it only carries on an earlier kept node's underflow."""
        tiny = [place for place in self.places[node] if self._of(place).tiny_share >= _UNDERFLOWING_SHARE]
        makers = [self._maker(place) for place in tiny if not place.is_output]
        return tiny[0] if tiny and not self._follows(makers, kept, computing) else None

    def _largest_on_the_way(self, node: Node) -> float:
        peak_in = self._of(Operand(node, False, 0)).peak
        peak_out = self.peak_of(node)
        return largest_on_the_way(self.reference.ops[node], peak_in, peak_out) if peak_in else 0

    def _connected(self, nodes: Set[Node]) -> dict[Node, set[Node]]:
        parts = {node: {node} for node in nodes}
        for node in nodes:
            for maker in [each for each in self._makers(node) if each in nodes and parts[each] is not parts[node]]:
                joined = parts[node] | parts[maker]
                parts |= dict.fromkeys(joined, joined)
        return parts

    def _cause(self, kind: str, place: Operand) -> Cause:
        peak = self._of(place).peak
        step = float(self._limits.eps) * 2 ** float(np.floor(np.log2(peak))) if peak else None
        limits = {"overflow": self.most, "underflow": float(self._limits.smallest_normal), "rounding": step}
        return self.reference.cause(place.node, kind, self._tensor(place).name, peak, limits[kind])

    def _of(self, place: Operand) -> Figures:
        return self._figures.get(place, Figures(0, 0, 0))

    def _tensor(self, place: Operand) -> Tensor:
        op = self.reference.ops[place.node]
        return (op.outputs if place.is_output else op.inputs)[place.number]

    def _maker(self, place: Operand) -> Node | None:
        """Find the node that makes an operand, looking through the inputs and outputs of subgraphs."""
        tensor = self._tensor(place)
        while tensor.same_as or (tensor.producer and tensor.producer.key == BIND):
            tensor = tensor.same_as or (tensor.producer.inputs[0] if tensor.producer else tensor)
        return tensor.producer.node if tensor.producer else None

    def _makers(self, node: Node) -> list[Node]:
        return [maker for place in self.places[node] if not place.is_output and (maker := self._maker(place))]

    def _stored_figures(self, stored: Stored) -> Figures:
        peak = 0.0
        tiny = not_zero = 0
        for chunk in stored.chunks():
            sizes = np.abs(chunk.astype(np.float32, copy=False))
            peak = max(peak, float(sizes.max(initial=0, where=np.isfinite(sizes))))
            zeros = sizes.size - int(np.count_nonzero(sizes))
            tiny += int(np.count_nonzero(sizes < self._tiny)) - zeros
            not_zero += sizes.size - zeros
        return Figures(peak, tiny / max(not_zero, 1))
