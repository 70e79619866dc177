"""What the float32 run shows of each narrow node's values, held against the range of the type."""

from collections.abc import Iterator, Set
from functools import partial
from typing import NamedTuple

import numpy as np

from onnxscan.commands.precision.bench import Bench
from onnxscan.edit.narrowing import Narrow
from onnxscan.edit.statistics import Place, magnitudes
from onnxscan.edit.weights import largest, limits_of
from onnxscan.graph.ir import BIND, Tensor
from onnxscan.graph.model import Node
from onnxscan.graph.weights import Stored
from onnxscan.report.precision import Cause, Headroom

_LOST_BITS = 4
"""A value counts as underflowing if it is so far below the smallest normal one that it loses as many bits."""
_UNDERFLOWING_SHARE = 0.01
_NEAREST = 5


class Figures(NamedTuple):
    peak: float
    tiny_share: float


class Ranges:
    def __init__(self, bench: Bench, narrow: Narrow, dtype: int) -> None:
        """It makes the bench's run in float32."""
        self.bench, self._limits, self.most = bench, limits_of(dtype), largest(dtype)
        self._tiny = float(self._limits.smallest_normal) / 2**_LOST_BITS
        self.places = {
            node: [
                *(Place(node, False, each) for each in slots.inputs),
                *(Place(node, True, each) for each in slots.outputs),
            ]
            for node, slots in narrow.items()
        }
        places = [place for own in self.places.values() for place in own]
        computed = [place for place in places if not self._tensor(place).stored]
        found = bench.run_in_float32(computed, partial(magnitudes, self._tiny, bench.graph.model.opsets[""]))
        self._figures = {place: Figures(*figures) for place, figures in found.items()}
        stored = {place: each for place in places if (each := self._tensor(place).stored)}
        of_stored = {each: self._stored_figures(each) for each in set(stored.values())}
        self._figures |= {place: of_stored[each] for place, each in stored.items()}

    def overflows(self) -> dict[Node, set[Node]]:
        """Each node at which values leave the range, with all nodes that then touch such values, itself included."""
        touched: dict[Node, set[Node]] = {}
        origins_of: dict[Node, set[Node]] = {}
        for node, own in self.places.items():
            beyond = [place for place in own if self._of(place).peak > self.most]
            makers = [self._maker(place) for place in beyond if not place.is_output]
            origins = {origin for maker in makers if maker in origins_of for origin in origins_of[maker]}
            if beyond and not (makers and all(maker in origins_of for maker in makers)):
                origins.add(node)
            if origins:
                origins_of[node] = origins
            for origin in origins:
                touched.setdefault(origin, set()).add(node)
        return touched

    def is_from_a_constant(self, node: Node) -> bool:
        """As a mask is, which is mostly harmless."""
        return any(self._of(place).peak > self.most and self._tensor(place).stored for place in self.places[node])

    def touches_tiny_values(self, node: Node) -> bool:
        return any(self._of(place).tiny_share >= _UNDERFLOWING_SHARE for place in self.places[node])

    def causes(self, origins: Set[Node], others: Set[Node]) -> Iterator[Cause]:
        """From the overflows and the other nodes that had to be kept.

        Each connected part of the others starts with an underflow if it has one, and else with its first rounding.
        """
        parts = self._connected(others)
        underflows = {node: place for node in others if (place := self._first_underflow(node, others))}
        for node, own in self.places.items():
            if node in origins:
                yield self._cause("overflow", next(place for place in own if self._of(place).peak > self.most))
            elif node in underflows:
                yield self._cause("underflow", underflows[node])
            elif node in others and parts[node].isdisjoint(underflows) and others.isdisjoint(self._makers(node)):
                yield self._cause("rounding", max(reversed(own), key=lambda place: self._of(place).peak))

    def headroom(self) -> Iterator[Headroom]:
        """Of the results that are nearest to the limit, and within it. One that only passes another on is left out."""
        results = [place for own in self.places.values() for place in own if place.is_output]
        by_peak = {self._of(place).peak: place for place in reversed(results) if 0 < self._of(place).peak <= self.most}
        for peak in sorted(by_peak, reverse=True)[:_NEAREST]:
            place = by_peak[peak]
            yield Headroom(
                node=place.node.name, tensor=self._tensor(place).name, magnitude=peak, factor=self.most / peak
            )

    def _first_underflow(self, node: Node, kept: Set[Node]) -> Place | None:
        """None if it has none, or only goes on with that of an earlier kept node."""
        tiny = [place for place in self.places[node] if self._of(place).tiny_share >= _UNDERFLOWING_SHARE]
        is_passed_on = any(not place.is_output and self._maker(place) in kept for place in tiny)
        return tiny[0] if tiny and not is_passed_on else None

    def _connected(self, nodes: Set[Node]) -> dict[Node, set[Node]]:
        parts = {node: {node} for node in nodes}
        for node in nodes:
            for maker in [each for each in self._makers(node) if each in nodes and parts[each] is not parts[node]]:
                joined = parts[node] | parts[maker]
                parts |= dict.fromkeys(joined, joined)
        return parts

    def _cause(self, kind: str, place: Place) -> Cause:
        peak = self._of(place).peak
        step = float(self._limits.eps) * 2 ** float(np.floor(np.log2(peak))) if peak else None
        limits = {"overflow": self.most, "underflow": float(self._limits.smallest_normal), "rounding": step}
        return self.bench.cause(place.node, kind, self._tensor(place).name, peak, limits[kind])

    def _of(self, place: Place) -> Figures:
        return self._figures.get(place, Figures(0, 0))

    def _tensor(self, place: Place) -> Tensor:
        op = self.bench.ops[place.node]
        return (op.outputs if place.is_output else op.inputs)[place.number]

    def _maker(self, place: Place) -> Node | None:
        """Through the ends of subgraphs."""
        tensor = self._tensor(place)
        while tensor.same_as or (tensor.producer and tensor.producer.key == BIND):
            tensor = tensor.same_as or (tensor.producer.inputs[0] if tensor.producer else tensor)
        return tensor.producer.node if tensor.producer else None

    def _makers(self, node: Node) -> list[Node]:
        return [maker for place in self.places[node] if not place.is_output and (maker := self._maker(place))]

    def _stored_figures(self, stored: Stored) -> Figures:
        peak, tiny, not_zero = 0.0, 0, 0
        for chunk in stored.chunks():
            sizes = np.abs(chunk.astype(np.float32, copy=False))
            peak = max(peak, float(sizes.max(initial=0, where=np.isfinite(sizes))))
            zeros = sizes.size - int(np.count_nonzero(sizes))
            tiny, not_zero = tiny + int(np.count_nonzero(sizes < self._tiny)) - zeros, not_zero + sizes.size - zeros
        return Figures(peak, tiny / max(not_zero, 1))
