"""Nodes that still run when a size fixed in the file is overridden, but keep a size from the export."""

from collections.abc import Iterator

from onnxscan.errors import UsageError
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Graph, Op, Origin, show
from onnxscan.infer.rebatch import Rebatch
from onnxscan.ops.entry import entry_of
from onnxscan.report import Diagnostic

_ADVICE = "If the model should follow its input there, export it at this size or with dynamic axes."


def may_keep_a_size(op: Op) -> bool:
    rule = entry_of(op.node).fixed_size
    if rule is None or op.failed or op.origin is not Origin.DATA:
        return False
    return op.inputs[0].form.known and op.output.form.known and rule.applies(op)


def kept_sizes(graph: Graph, as_exported: Graph, rebatch: Rebatch | None) -> Iterator[Diagnostic]:
    """The first such node of each operator. Raises UsageError for one that would drop or repeat samples."""
    before = {op.node: op for op in as_exported.ops if may_keep_a_size(op)}
    found: dict[str, Diagnostic] = {}
    for op in filter(may_keep_a_size, graph.ops):
        rule, exported = entry_of(op.node).fixed_size, before.get(op.node)
        if rebatch and rebatch.forms(op) == [tensor.form for tensor in op.outputs]:
            continue
        try:
            if rule is None or exported is None or not rule.goes_wrong(exported, op):
                continue
        except NO_RESULT:
            continue
        change = f"{show(op.inputs[0].shape)} into {show(op.output.shape)}"
        keeps = "keeps" if rule.holds_batch else "may keep"
        turns = f"{op} {keeps} a size from the export, and turns {change}."
        if rule.changes_batch(exported, op):
            raise UsageError(f"{turns} The model does not work with this batch size: export it again")
        found.setdefault(op.key, Diagnostic(code="fixed_size", node=op.node.name, message=f"{turns} {_ADVICE}"))
    yield from found.values()
