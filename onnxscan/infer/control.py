"""If, Loop, Scan and SequenceMap: which passes through their bodies are made, and what comes out."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
from onnx import NodeProto, TensorProto

from onnxscan.graph.faults import Invalid, Mismatch
from onnxscan.graph.ir import ABSENT, BIND, Operation, Origin, Tensor, TensorType, common
from onnxscan.graph.model import Body, Node, NodeConfig
from onnxscan.infer.generation import search_rules
from onnxscan.infer.walk import RUN_IT, ControlRule, Frame, Walk, Walker, set_types
from onnxscan.ops import values
from onnxscan.ops.entry import entry_of
from onnxscan.ops.families.sequences import item_of, sequence_of


class Price(NamedTuple):
    """What a branch costs, for comparing it with the other."""

    counts: tuple[int, ...]
    complete: bool


Pricer: TypeAlias = Callable[[list[Operation]], Price]

_BIND_NODE = Node("", NodeConfig("Bind", "onnxscan", BIND, 1, NodeProto()), (), (), "", (), (), {})
_BRANCHES = ("then_branch", "else_branch")


def control_rules(price: Pricer) -> dict[str, ControlRule]:
    return {"If": partial(_if, price), "Loop": _loop, "Scan": _scan, "SequenceMap": _sequence_map, **search_rules()}


def _body(op: Operation, attribute: str) -> Body:
    if attribute not in op.node.bodies:
        raise Invalid(f"it lacks the subgraph {attribute}")
    return op.node.bodies[attribute]


def _turns(walker: Walker, op: Operation, attribute: str, frame: Frame) -> range | None:
    return walker.observed.turns(op, attribute, frame.turn) if walker.observed else None


def _finish(op: Operation, frame: Frame, made: Walk, types: Sequence[TensorType]) -> None:
    """The op comes after its body and reads the body's results, so that they stay alive until then."""
    set_types(op, types)
    frame.ops.extend(made.ops)
    op.inputs += tuple(made.outputs)


def _if(price: Pricer, walker: Walker, op: Operation, frame: Frame) -> None:
    turns = [_turns(walker, op, name, frame) for name in _BRANCHES]
    condition = bool(turns[0]) if any(turns) else values.scalar(op.inputs[0])
    if condition is None:
        condition = walker.sizes.branches.get(op.node)
    taken, other = (
        walker.walk(_body(op, name), {}, frame, seen[0] if seen else None)
        for name, seen in zip(_BRANCHES, turns, strict=True)
    )
    if condition is not None:
        taken, other = (taken, other) if condition else (other, taken)
        for tensor, source in zip(op.outputs, taken.outputs, strict=True):
            if tensor is not ABSENT:
                tensor.same_as, tensor.origin = source, source.origin
        _finish(op, frame, taken, [tensor.type for tensor in taken.outputs])
        walker.idle[op] = other.ops
        return
    name, other_price = "then_branch", price(other.ops)
    if other_price.counts > (taken_price := price(taken.ops)).counts:
        taken, other, name, other_price = other, taken, "else_branch", taken_price
    message = f"The condition of {op} is not known, so the dearer branch ({name}) is counted."
    if not other_price.complete:
        op.failed = True
        message += " The other branch cannot be counted in full and may cost more."
    op.note("worst_case_branch", message, RUN_IT if op.failed else None)
    _finish(op, frame, taken, [common([a.type, b.type]) for a, b in zip(taken.outputs, other.outputs, strict=True)])
    walker.idle[op] = other.ops


def _bind(source: Tensor, name: str, tensor_type: TensorType, origin: Origin) -> Operation:
    op = Operation(_BIND_NODE, entry_of(_BIND_NODE).inputs, (source,), origin)
    op.outputs = (Tensor(name, tensor_type, origin, op, after_gap=source.after_gap or not tensor_type.known),)
    return op


def _known(name: str, dtype: int, value: int | None, origin: Origin) -> Tensor:
    """A loop's iteration number or condition."""
    tensor = Tensor(name, TensorType(dtype, ()), min(origin, Origin.SHAPE))
    if value is not None:
        tensor.cached = np.array(value, np.int64 if dtype == TensorProto.INT64 else np.bool_)
    return tensor


class _Looper:
    """Follows a body over its passes. Each pass takes the state and one slice of each scanned input."""

    def __init__(self, walker: Walker, op: Operation, frame: Frame, state: Sequence[Tensor]) -> None:
        self.walker, self.op, self.frame, self.state = walker, op, frame, list(state)
        self.body = _body(op, "body")
        self.turns = _turns(walker, op, "body", frame)
        self.skip = int(op.key == "Loop")  # A Loop's body gives its condition first.
        self.slices: Callable[[int | None], list[tuple[Tensor, TensorType]]] = lambda index: []

    def once(self, state: Sequence[Tensor], index: int | None, ops: list[Operation]) -> list[Tensor]:
        """Walk the pass `index`, or with None any pass, and add its ops to `ops`."""
        origin, names = self.op.origin, self.body.inputs
        binds = [_bind(tensor, tensor.name, tensor_type, tensor.origin) for tensor, tensor_type in self.slices(index)]
        counters = [(TensorProto.INT64, index), (TensorProto.BOOL, True)] if self.skip else []
        arguments = [_known(name, *counter, origin) for name, counter in zip(names, counters, strict=False)]
        arguments += [*state, *(bind.output for bind in binds)]
        turn = self.turns[index] if self.turns and index is not None else None
        made = self.walker.walk(self.body, dict(zip(names, arguments, strict=True)), self.frame, turn)
        ops += (*binds, *made.ops)
        return made.outputs

    def any_pass(self, types: Sequence[TensorType]) -> Walk:
        ops = [
            _bind(old, old.name, tensor_type, self.op.origin)
            for old, tensor_type in zip(self.state, types, strict=True)
        ]
        return Walk(ops, self.once([bind.output for bind in ops], None, ops))

    def split(self, outputs: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """A pass's results as the next state, and the slices of the scanned outputs."""
        return outputs[self.skip : self.skip + len(self.state)], outputs[self.skip + len(self.state) :]

    def goes_on(self, outputs: list[Tensor]) -> bool | None:
        return True if self.turns is not None or not self.skip else values.scalar(outputs[0])

    def run(
        self, most: int | None, starts: bool | None
    ) -> tuple[Walk, int | None, list[TensorType], list[list[TensorType]]]:
        """Gives the ops, the trip count, the final state, and for each scanned output its slices' forms."""
        if self.turns is not None:
            most, starts = len(self.turns), True
        types = [tensor.type for tensor in self.state]
        general = self.any_pass(types)
        after, slices = self.split(general.outputs)
        if most == 0 or starts is False:
            self.walker.idle[self.op] = general.ops
            return Walk([], []), 0, types, [[tensor.type] for tensor in slices]
        steady = types == [tensor.type for tensor in after]
        trips = most if steady and starts and self.goes_on(general.outputs) else None
        must = trips is None or not _settled(general.ops)
        # An If or a loop inside the body may have a known course once the number of the pass is known. That is
        # worth following the passes for, but only if it leaves enough of the budget for loops that need it.
        affordable = 2 * (trips or 0) * (len(general.ops) + 1) < self.walker.unrolling_left
        guesses = _guesses(general.ops) if affordable and not must else set()
        if starts and (must or guesses) and (unrolled := self.unroll(most, guesses)):
            return unrolled
        if not steady:
            types = [common([tensor_type, tensor.type]) for tensor_type, tensor in zip(types, after, strict=True)]
            general = self.any_pass(types)
            after, slices = self.split(general.outputs)
            types = [common([tensor_type, tensor.type]) for tensor_type, tensor in zip(types, after, strict=True)]
        for inner in general.ops:
            inner.repeat = None if trips is None or inner.repeat is None else inner.repeat * trips
        if trips is None:
            self.op.failed = True
            self.op.note(
                "unknown_trip_count",
                f"The passes of {self.op} depend on the data, or differ and are too many to follow, "
                "so its body is not counted.",
                RUN_IT,
            )
        return general, trips, types, [[tensor.type] for tensor in slices]

    def unroll(
        self, most: int | None, guesses: set[Node]
    ) -> tuple[Walk, int, list[TensorType], list[list[TensorType]]] | None:
        """Follow the passes one by one, for a body whose shapes, branches or condition change from pass to pass.

        If that is done only for the sake of `guesses`, it is given up at a pass that decides none of them.
        """
        ops: list[Operation] = []
        state, produced = self.state, list[list[Tensor]]()
        while most is None or len(produced) < most:
            start = len(ops)
            outputs = self.once(state, len(produced), ops)
            items = sum(len(tensor.type.items or ()) for tensor in outputs)  # A growing sequence is copied each pass.
            self.walker.unrolling_left -= len(ops) - start + 1 + items // 100
            goes_on = self.goes_on(outputs)
            if self.walker.unrolling_left < 0 or goes_on is None or not _settled(ops[start:]):
                return None
            if guesses and guesses <= _guesses(ops[start:]):
                return None
            state, slices = self.split(outputs)
            produced.append(slices)
            if not goes_on:
                break
        for tensor, source in zip(self.op.outputs, state, strict=False):
            if tensor is not ABSENT:
                tensor.same_as, tensor.origin = source, source.origin
        results = [*state, *(tensor for slices in produced for tensor in slices)]
        columns = [[tensor.type for tensor in column] for column in zip(*produced, strict=True)]
        return Walk(ops, results), len(produced), [tensor.type for tensor in state], columns


def _settled(ops: list[Operation]) -> bool:
    return all(tensor.type.known for op in ops for tensor in op.outputs)


def _guesses(ops: list[Operation]) -> set[Node]:
    """The Ifs and loops whose course is not known."""
    return {op.node for op in ops for note in op.notes if note.code in ("worst_case_branch", "unknown_trip_count")}


def _stacked(types: list[TensorType], axis: int, count: int | None) -> TensorType:
    tensor_type = common(types)
    if tensor_type.dims is None:
        return tensor_type
    axis = range(len(tensor_type.dims) + 1)[axis]
    return TensorType(tensor_type.dtype, (*tensor_type.dims[:axis], count, *tensor_type.dims[axis:]))


def _loop(walker: Walker, op: Operation, frame: Frame) -> None:
    most = values.integer(op.input("M"))
    starts = values.scalar(op.input("cond")) if op.has("cond") else True
    if op.has("M") and most is None and starts:  # The limit is data, so even a known condition tells too little.
        starts = None
    made, trips, state, slices = _Looper(walker, op, frame, op.inputs[2:]).run(most and max(most, 0), starts)
    _finish(op, frame, made, [*state, *(_stacked(types, 0, trips) for types in slices)])


def _scan(walker: Walker, op: Operation, frame: Frame) -> None:
    count, batched = op.attributes.integer("num_scan_inputs"), op.node.opset < 9
    state, scanned = op.inputs[int(batched) : -count], op.inputs[-count:]
    axes = (1,) * count if batched else op.attributes.integers("scan_input_axes") or (0,) * count
    lengths = {tensor.dims[axis] for tensor, axis in zip(scanned, axes, strict=True) if tensor.type.dims} - {None}
    if len(lengths) > 1:
        raise Mismatch("its scanned inputs differ in length")
    length = lengths.pop() if lengths else None

    def without(tensor: Tensor, *dropped: int) -> TensorType:
        if (dims := tensor.type.dims) is None:
            return tensor.type
        return TensorType(tensor.dtype, tuple(np.delete(np.array(dims, object), dropped)))

    binds = [_bind(tensor, tensor.name, without(tensor, 0), op.origin) for tensor in state if batched]
    looper = _Looper(walker, op, frame, [bind.output for bind in binds] if batched else state)
    slices = [(x, without(x, 0, 1) if batched else without(x, axis)) for x, axis in zip(scanned, axes, strict=True)]
    looper.slices = lambda index: slices
    if batched:  # Opset 8 scans each row of a batch on its own.
        batch = scanned[0].shape[0]
        made, _, types, columns = looper.run(length and length * batch, True if length is not None else None)
        results = [
            _stacked([tensor_type], 0, batch) for tensor_type in (*types, *(_stacked(c, 0, length) for c in columns))
        ]
    else:
        made, trips, types, columns = looper.run(length, True if length is not None else None)
        places = op.attributes.integers("scan_output_axes") or (0,) * len(columns)
        results = [*types, *(_stacked(column, axis, trips) for column, axis in zip(columns, places, strict=True))]
    _finish(op, frame, Walk([*binds, *made.ops], made.outputs), results)


def _sequence_map(walker: Walker, op: Operation, frame: Frame) -> None:
    def item(tensor_type: TensorType, index: int | None) -> TensorType:
        if tensor_type.kind != "sequence":
            return tensor_type
        return item_of(tensor_type) if index is None or tensor_type.items is None else tensor_type.items[index]

    looper, inputs, items = _Looper(walker, op, frame, ()), op.inputs, op.inputs[0].type.items
    looper.slices = lambda index: [(tensor, item(tensor.type, index)) for tensor in inputs]
    made, trips, _, columns = looper.run(None if items is None else len(items), True if items is not None else None)
    types = [
        common(column)._replace(kind="sequence")
        if trips is None
        else sequence_of(column if len(column) == trips else column * trips, column[0].dtype)
        for column in columns
    ]
    _finish(op, frame, made, types)
