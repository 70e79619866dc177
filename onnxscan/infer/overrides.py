"""Nodes that still run when a size fixed in the file is overridden, but keep a size from the export."""

from collections.abc import Iterator
from itertools import islice

from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Graph, Operation, Origin, show
from onnxscan.graph.signature import Role
from onnxscan.graph.types import contradicts, declared_dims
from onnxscan.infer.rebatch import Rebatch
from onnxscan.ops.entry import Moves, entry_of

_ADVICE = "If the model should follow its input there, export it at this size or with dynamic axes."


def refused_input(graph: Graph) -> str | None:
    """Why the runtime takes no inputs of these sizes, as a clause. None if the file allows them."""
    for tensor in graph.inputs:
        axes = declared_dims(graph.model.body.declared[tensor.name])
        if contradicts(axes, tensor.type.dims):
            fixed = "x".join(str("?" if axis is None else axis) for axis in axes or ())
            return f"its input {tensor.name} is fixed at {fixed}, and takes no {show(tensor.type.dims)}"
    return None


def _may_keep_a_size(op: Operation) -> bool:
    rule = entry_of(op.node).fixed_size
    if rule is None or op.failed or op.origin is not Origin.DATA:
        return False
    return op.inputs[0].type.known and op.output.type.known and rule.applies(op)


def kept_sizes(graph: Graph, as_exported: Graph, rebatch: Rebatch | None) -> Iterator[Finding]:
    """The first such node of each operator. Raises UsageError for one that would drop or repeat samples."""
    before = {op.node: op for op in as_exported.ops if _may_keep_a_size(op)}
    found: dict[str, Finding] = {}
    for op in filter(_may_keep_a_size, graph.ops):
        rule, exported = entry_of(op.node).fixed_size, before.get(op.node)
        if rebatch and rebatch.types(op) == [tensor.type for tensor in op.outputs]:
            continue
        try:
            if rule is None or exported is None or not rule.goes_wrong(exported, op):
                continue
        except NO_RESULT:
            continue
        keeps = "keeps" if rule.holds_batch else "may keep"
        if rule.changes_batch(exported, op):
            raise UsageError(f"{_turns(op, keeps)} The model does not work with this batch size: export it again")
        found.setdefault(op.key, _note(op, keeps))
    yield from found.values()
    if not found:
        yield from islice(
            _kept_batches(graph, as_exported, rebatch) if rebatch else _kept_repeats(graph, as_exported), 1
        )


def _kept_batches(graph: Graph, as_exported: Graph, rebatch: Rebatch) -> Iterator[Finding]:
    """An unrolled loop over the samples, or a slice by the batch size, shows only in what comes out."""
    for old, new in zip(as_exported.outputs, graph.outputs, strict=True):
        before, now = old.type.dims or (), new.type.dims or ()
        if len(before) > 1 and before[0] == rebatch.old and now == before and new.origin is Origin.DATA:
            message = f"The output {new.name} is still {show(now)}, so something keeps the batch of the export."
            yield Finding(code="fixed_size", message=f"{message} {_ADVICE}")


def _kept_repeats(graph: Graph, as_exported: Graph) -> Iterator[Finding]:
    """A broadcast to a constant shape, of a length that the data elsewhere no longer has."""
    outdated = set()
    for op in graph.ops:
        exported = as_exported.last_visits.get(op.node)
        if exported is None or op.origin is not Origin.DATA or not op.outputs or not op.inputs:
            continue
        sizes = zip(exported.inputs[0].type.dims or (), op.inputs[0].type.dims or (), strict=False)
        outdated |= {old for old, new in sizes if old != new}
        is_constant = all(tensor.origin is Origin.CONSTANT for tensor in op.given(Role.CONTROL))
        if entry_of(op.node).moves is Moves.REPEATS and is_constant:
            sizes = zip(reversed(op.inputs[0].type.dims or ()), reversed(op.output.type.dims or ()), strict=False)
            if any(one != many and many in outdated for one, many in sizes):
                yield _note(op, "may keep")


def _note(op: Operation, keeps: str) -> Finding:
    return Finding(code="fixed_size", nodes=(op.node.name,), message=f"{_turns(op, keeps)} {_ADVICE}")


def _turns(op: Operation, keeps: str) -> str:
    change = f"{show(op.inputs[0].type.dims)} into {show(op.output.type.dims)}"
    return f"{op} {keeps} a size from the export, and turns {change}."
