"""From tracks to the figures of a report: a field for each op and for the model, and what to warn of."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from onnxscan.analyses.receptive_field.propagate import Propagation, propagate
from onnxscan.analyses.receptive_field.remaining import remaining_spans
from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph, Operation, Origin, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.idioms import is_flattened
from onnxscan.ops.positions.flow import Key, Lost, Reach
from onnxscan.ops.positions.limits import MOST_INPUTS, TooMany
from onnxscan.ops.positions.track import Track
from onnxscan.report.receptive_field import Phases, ReceptiveField


class Fields(NamedTuple):
    of_model: tuple[ReceptiveField, ...]
    """One for each spatial input on which the first output is known to depend."""
    of_ops: dict[Operation, ReceptiveField]
    remaining: dict[Operation, tuple[int, ...]]
    diagnostics: list[Finding]


def receptive_fields(graph: Graph) -> Fields:
    views = _views(graph)
    of_ops: dict[Operation, ReceptiveField] = {}
    remaining: dict[Operation, tuple[int, ...]] = {}
    for view in reversed(views):  # Where several inputs reach an op, its figures are for the first.
        ours = {op: view.fields[op.output] for op in graph.ops if op.outputs and op.output in view.fields}
        remaining = {op: spans for op, spans in remaining.items() if op not in ours} | view.remaining()
        of_ops |= ours
    notes = list(dict.fromkeys(note for view in views for note in view.notes()))
    if left_out := graph.inputs[MOST_INPUTS:]:
        message = (
            f"Only {MOST_INPUTS} inputs are followed, so the receptive field is unknown from {left_out[0].name} on."
        )
        notes.append(Finding(code="unknown_receptive_field", message=message))
    elif not views:
        message = "No window slides along any axis of the model's inputs, so it has no receptive field."
        notes.append(Finding(code="no_spatial_input", message=message))
    return Fields(tuple(filter(None, (view.of_model() for view in views))), of_ops, remaining, notes)


def fields_of_tensors(graph: Graph) -> list[dict[Tensor, ReceptiveField]]:
    """For each spatial input, the field of every tensor that is known to depend on it."""
    return [view.fields for view in _views(graph)]


def _views(graph: Graph) -> list["_InputFields"]:
    found, followed = propagate(graph), graph.inputs[:MOST_INPUTS]
    spatial = _spatial_keys(followed, found)
    return [_InputFields(graph, found, tensor, keys) for tensor, keys in zip(followed, spatial, strict=True) if keys]


def _spatial_keys(inputs: list[Tensor], found: Propagation) -> Iterator[list[Key]]:
    """For each input, the axes that a window slides along. If there is none, those that look spatial."""
    slid = [sorted(key for key in found.spatial if key[0] == number) for number in range(len(inputs))]
    joining, lost = ({}, set()) if all(slid) else _without_windows(found)
    for number, (tensor, keys) in enumerate(zip(inputs, slid, strict=True)):
        rank = len(tensor.shape) if tensor in found.reaches else 0
        if keys or rank < 3:
            yield keys
        elif found.spatial:
            yield joining.get(number, [])
        else:
            yield [(number, axis) for axis in range(2, rank)] if rank > 3 or (number, 2) in lost else []


def _without_windows(found: Propagation) -> tuple[dict[int, list[Key]], set[Key]]:
    """For each input, its axes where it first lines up with a map's spatial axes. And all axes that get lost."""
    joining: dict[int, list[Key]] = {}
    lost: set[Key] = set()
    for reach in found.reaches.values():
        lost.update(key for key, track in reach.tracks.items() if isinstance(track, Lost))
        live = {key: track.axis for key, track in reach.tracks.items() if isinstance(track, Track) and track.is_plain}
        space = {axis for key, axis in live.items() if key in found.spatial}
        for key in sorted(key for key, axis in live.items() if axis in space and key[0] not in joining):
            joining.setdefault(key[0], []).append(key)
    return joining, lost


class _InputFields:
    """The fields with respect to one input."""

    def __init__(self, graph: Graph, found: Propagation, source: Tensor, keys: list[Key]) -> None:
        self.graph, self.found, self.source, self.keys = graph, found, source, keys
        self.extent = tuple(source.shape[axis] for _, axis in keys)
        self.fields: dict[Tensor, ReceptiveField] = {}
        self.maps: dict[Tensor, dict[Key, Track]] = {}
        """The tensors in which some of the spatial axes are still axes of their own."""
        self.causes: dict[Tensor, Lost] = {}
        self.remaining_limit: str | None = None
        self.add(source, ())
        for op in graph.ops:
            for tensor in op.outputs:
                if tensor in found.reaches:
                    self.add(tensor, op.inputs)
        self.ancestors = self.ancestors_of_output()
        self.last = self.last_map()

    def add(self, tensor: Tensor, inputs: tuple[Tensor, ...]) -> None:
        reach = self.found.reaches[tensor]
        if inputs and inputs[0] in self.maps and self.found.reaches[inputs[0]] is reach:
            self.fields[tensor], self.maps[tensor] = self.fields[inputs[0]], self.maps[inputs[0]]
            return
        tracks = {key: reach.tracks.get(key) for key in self.keys}
        if cause := next((t for t in tracks.values() if isinstance(t, Lost) and not t.harmless), None):
            self.causes[tensor] = cause
            return
        live = {key: track for key, track in tracks.items() if isinstance(track, Track)}
        is_map = len({track.axis for track in live.values() if track.is_plain}) == len(live) > 0
        earlier = [self.fields[x] for x in inputs if x in self.fields]
        if is_map and (earlier or len(live) == len(self.keys)):
            self.maps[tensor] = live
        if tensor in self.maps or earlier:
            widest = max(earlier, key=lambda field: field.size, default=None)
            self.fields[tensor] = self.field(tensor, live, reach, widest)

    def field(
        self, tensor: Tensor, live: dict[Key, Track], reach: Reach, earlier: ReceptiveField | None
    ) -> ReceptiveField:
        """An axis that is mixed or folded away keeps the stride and padding that it last had."""
        own = self.maps.get(tensor, {})
        axes = []
        for index, key in enumerate(self.keys):
            if key in own:
                axes.append(_figures(own[key]))
            elif earlier:
                size = live[key].size if key in live else earlier.size[index]
                axes.append((size, earlier.stride[index], earlier.padding[index]))
        sizes, strides, paddings = zip(*axes, strict=True)
        phases = [
            Phases(
                track.intervals, int(track.stride * track.period), tensor.shape[track.axis], extent, track.axis, key[1]
            )
            for (key, track), extent in zip(own.items(), self.extent, strict=False)
        ]
        return ReceptiveField(
            input=self.source.name,
            size=sizes,
            stride=strides,
            padding=paddings,
            global_=not reach.mixed.isdisjoint(self.keys),
            covers_input=all(size >= extent for size, extent in zip(sizes, self.extent, strict=True)),
            _phases=tuple(phases) if len(own) == len(self.keys) else (),
        )

    def ancestors_of_output(self) -> list[Operation]:
        """Latest first."""
        wanted, ops = set(self.graph.outputs[:1]), []
        for op in reversed(self.graph.ops):
            if op.origin is Origin.DATA and not wanted.isdisjoint(op.outputs):
                wanted.update(op.inputs)
                ops.append(op)
        return ops

    def last_map(self) -> Tensor | None:
        output = next(iter(self.graph.outputs), None)
        if output is None or output not in self.fields:
            return None
        if output in self.maps and not is_flattened(output):
            return output
        for op in self.ancestors:
            tracks = self.maps.get(op.output, {})
            slid = kind_of(op) in (Kind.CONVOLUTION, Kind.POOL)
            if tracks and len(op.output.shape) > 2 and (slid or len(tracks) == len(self.keys)):
                return op.output
        return self.source

    def of_model(self) -> ReceptiveField | None:
        if self.last is None:
            return None
        # A vision transformer's last map is its patches. Unlike a classifier's final pool, its attention counts.
        attends = any(self.attends(op) for op in self.ancestors if op.output not in self.maps)
        return replace(self.fields[self.last], global_=True) if attends else self.fields[self.last]

    def attends(self, op: Operation) -> bool:
        """Whether the op is an attention, or a matmul of two tensors that both come from this input."""
        if kind_of(op) is Kind.MATMUL:
            return sum(factor in self.fields for factor in op.given(Role.DATA, Role.WEIGHT)) > 1
        return kind_of(op) is Kind.ATTENTION

    def remaining(self) -> dict[Operation, tuple[int, ...]]:
        if self.last is None:
            return {}
        try:
            spans = [remaining_spans(self.found.edges, self.last, *item) for item in self.maps[self.last].items()]
        except TooMany as error:
            self.remaining_limit = str(error)
            return {}
        result = {}
        for op in self.ancestors:
            if any(tensor in spans[0] for tensor in op.outputs):
                given = next((x for x in op.inputs if x in self.maps and all(x in axis for axis in spans)), None)
                if given:
                    result[op] = tuple(axis[given] for axis in spans)
        return result

    def notes(self) -> Iterator[Finding]:
        name = self.source.name
        for op, _, limit in dict.fromkeys(self.causes.values()):
            reason = f"it is not followed, since {limit}" if limit else "it is not known which positions that reads"
            message = f"The receptive field is unknown from {op} on: {reason}."
            yield Finding(code="unknown_receptive_field", nodes=(op.node.name,), message=message)
        if self.remaining_limit:
            message = f"How much of each layer the output sees is not followed, since {self.remaining_limit}."
            yield Finding(code="unknown_receptive_field", message=message)
        covering = (x.producer for x in self.maps if x.producer and self.fields[x].covers_input)
        if first := next(covering, None):
            message = f"{first} is the first whose field is as large as the whole of {name}."
            yield Finding(code="field_covers_input", nodes=(first.node.name,), message=message)
        offsets: dict[Operation, float] = {}
        for op, key, tracks in self.found.merges:
            if key in self.maps.get(op.output, ()) and not self.maps[op.output][key].bounded and not _is_causal(tracks):
                centres = [track.centre for track in tracks]
                offsets[op] = max(offsets.get(op, 0), max(centres) - min(centres))
        for op, offset in offsets.items():
            if offset > 0.49:
                message = f"The branches that meet in {op} are off-centre by {offset:.3g} positions of {name}."
                yield Finding(code="branches_off_centre", nodes=(op.node.name,), message=message)


def _is_causal(tracks: list[Track]) -> bool:
    """Whether all branches look only backwards from one position. They are then off-centre on purpose."""
    ends = {tuple(ends and ends[1] for ends in track.intervals) for track in tracks}
    return len(ends) == 1 and all(
        end is None or end < max(tracks[0].stride * (phase + 1), 1) for phase, end in enumerate(ends.pop())
    )


def _figures(track: Track) -> tuple[int, int | float, int]:
    stride = max(track.stride, -track.stride)
    first = next(filter(None, track.intervals), (0, 0))[0]
    return track.size, int(stride) if stride.denominator == 1 else float(stride), -first
