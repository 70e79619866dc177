"""The nodes whose inputs do not fit them, going by the walk for shapes."""

from onnxscan.graph.ir import Graph, Operation
from onnxscan.infer.inference import certain_ops, fault_of
from onnxscan.ops.entry import entry_of


def faulty_ops(graph: Graph) -> list[Operation]:
    """List the faulty ops that are sure to run.

    One in a branch that may never be taken only keeps that branch from being counted.
    """
    return [op for op in certain_ops(graph) if op.notes and fault_of(op)]


def is_beyond_doubt(op: Operation) -> bool:
    """Whether an op's fault stands even if a run works.

    No run overrules a rule of ours, since an optimised kernel may take inputs that do not fit and give nonsense.

    onnx's inference is stricter than the runtime at times, so a run does overrule that.
    """
    return entry_of(op.node).shape is not None or not op.failed
