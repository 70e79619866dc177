"""What is wrong with a file itself, so that no release loads it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from onnxscan.analyses.cost import price
from onnxscan.backends.backend import Refusal
from onnxscan.graph import dtypes
from onnxscan.graph.ir import ABSENT, CONSTANT, DATA, Graph, Operation, Tensor, TensorType
from onnxscan.graph.model import Model
from onnxscan.graph.types import tensor_type_of
from onnxscan.infer.inference import Inference, fault_of
from onnxscan.infer.inputs import declared_sizes
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.onnx_shapes import complaint_about

EXPORT_AGAIN = "Export the model again, or repair the step that changed it."
OTHER_SIZES = "If the model is made for other input sizes, give them. Otherwise export it again."
PADS_OR_AUTO_PAD = "Remove auto_pad or the pads from that node, and keep the one that gives the padding that you mean."
_LONG_CHECKED = {
    *(
        "Split",
        "Concat",
        "Slice",
        "Pad",
        "Resize",
        "Upsample",
        "Transpose",
        "Reshape",
        "Flatten",
        "Squeeze",
        "Unsqueeze",
    ),
    *("Gather", "Expand", "Tile", "TopK", "ArgMax", "ArgMin", "Softmax", "LogSoftmax", "Dropout", "Cast"),
    *("BatchNormalization", "LayerNormalization", "GridSample", "LSTM", "GRU", "RNN"),
}


def damage_in(graph: Graph) -> list[Refusal]:
    """The first of each kind is enough."""
    kinds = _missing_tensors(graph.model), _repeated_names(graph.model), _wrong_declared_types(graph)
    return [first for kind in kinds if (first := next(kind, None))]


def _missing_tensors(model: Model) -> Iterator[Refusal]:
    for name in model.body.captures:
        readers = tuple(node.name for node in model.body.nodes if name in node.reads)
        yield Refusal(f"nothing in the graph provides the tensor {name}", EXPORT_AGAIN, readers, is_damage=True)


def _repeated_names(model: Model) -> Iterator[Refusal]:
    for body in model.body.walk():
        written = Counter(name for node in body.nodes for name in node.outputs if name)
        for name in [name for name, count in written.items() if count > 1]:
            writers = tuple(node.name for node in body.nodes if name in node.outputs)
            yield Refusal(f"the tensor {name} is written more than once", EXPORT_AGAIN, writers, is_damage=True)
        labels = Counter(node.label for node in body.nodes if node.label and not node.calls and not node.stored)
        for label in [label for label, count in labels.items() if count > 1]:
            twins = tuple(node.name for node in body.nodes if node.label == label)
            fix = "Give each node a name of its own."
            yield Refusal(f"several nodes have the name {label}", fix, twins, is_damage=True)


def _wrong_declared_types(graph: Graph) -> Iterator[Refusal]:
    """A conversion to float16 often leaves these behind, in the subgraphs above all."""
    declared_around = {node: body.declared for body in graph.model.body.walk() for node in body.nodes}
    for op in graph.every_op:
        declared = declared_around.get(op.node, {})
        for tensor in [each for each in op.outputs if each.name in declared]:
            real, stated = _type_name(tensor.type), _type_name(tensor_type_of(declared[tensor.name]))
            if real and stated and real != stated:
                reason = f"the tensor {tensor.name} is {real}, and the file declares it as {stated}"
                fix = "Correct the declared type, or delete the graph's value_info."
                yield Refusal(reason, fix, (op.node.name,), is_damage=True)


def _type_name(tensor_type: TensorType) -> str | None:
    name = dtypes.NAMES.get(tensor_type.dtype)
    return name and {"tensor": name, "sequence": f"a sequence of {name}"}.get(tensor_type.kind)


def refused_by_inference(graph: Graph) -> list[Refusal]:
    """The first node that onnx's inference refuses. The runtime runs that while it loads, with the open sizes unknown.

    A branch that a shape chooses is meant for other shapes, so there only a fault of the node itself counts.
    """
    alike = {op.memo_key or op: op for op in graph.every_op}
    ranked = {(op.node.config, *(len(x.type.dims or ()) for x in op.inputs)): op for op in alike.values()}
    suspects = {op.node.config for op in ranked.values() if _is_long_checked(op) and complaint_about(op)}
    suspects |= {op.node.config for op in graph.every_op if op.failed and not op.node.bodies}
    if not suspects:
        return []
    as_declared = Inference(graph.model, price).graph_at(declared_sizes(graph.model))
    choices = [op for op in as_declared.every_op if op.key == "If" and op.inputs[0].origin is not DATA]
    guarded = {
        node for op in choices for each in op.node.bodies.values() for body in each.walk() for node in body.nodes
    }
    for op in [each for each in as_declared.every_op if each.node.config in suspects]:
        if complaint := complaint_about(_without_shapes(op) if op.node in guarded else op):
            reason = fault_of(op) or f"{op} breaks opset {op.node.opset} ({complaint})"
            return [Refusal(reason, _fix_for(op), (op.node.name,), is_damage=True)]
    return []


def _is_long_checked(op: Operation) -> bool:
    """The installed onnx may be newer than the runtime's own, and refuse what that takes, such as an STFT of rank 2.

    So against a node that our own rules accept, it is heard only for operators that it has checked for years.
    """
    return kind_of(op) in (Kind.CONVOLUTION, Kind.POOL, Kind.MATMUL) or op.key in _LONG_CHECKED


def _without_shapes(op: Operation) -> Operation:
    def unshaped(tensor: Tensor) -> Tensor:
        is_kept = tensor is ABSENT or tensor.origin is CONSTANT
        return tensor if is_kept else Tensor(tensor.name, tensor.type._replace(dims=None), DATA)

    return replace(op, inputs=tuple(map(unshaped, op.inputs)))


def _fix_for(op: Operation) -> str:
    has_both = "pads" in op.attributes and op.attributes.get("auto_pad", "NOTSET") != "NOTSET"
    return PADS_OR_AUTO_PAD if has_both else EXPORT_AGAIN
