"""Patterns of operators that exporters write, and what they stand for."""

from onnxscan.graph.ir import DATA, Operation, Origin, Tensor
from onnxscan.graph.weights import Stored

_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Pow")


def _made_by(tensor: Tensor, *keys: str) -> Operation | None:
    """The tensor's producer, if it is one of these operators and has an input."""
    op = tensor.producer
    return op if op and op.node.config.key in keys and op.inputs else None


def stored_behind(tensor: Tensor) -> Stored | None:
    """The stored tensor that this one is. PyTorch merges equal parameters into one and writes Identity nodes of it."""
    if tensor.origin is Origin.CONSTANT and (alias := _made_by(tensor, "Identity")):
        stored = alias.inputs[0].stored
        return stored if stored and not stored.in_node else None
    return tensor.stored


def named_weight(tensor: Tensor) -> Tensor:
    """The tensor whose name tells the module of a weight: the one that it is made from, or an Identity of that."""
    while tensor.producer and tensor.producer.inputs and not _made_by(tensor, "Identity"):
        tensor = tensor.producer.inputs[0]
    return tensor


def before_preparation(tensor: Tensor) -> Tensor:
    """A weight as it was before the exporter's own steps on it."""
    while step := _made_by(tensor, "Identity", "Transpose", "Cast"):
        tensor = step.inputs[0]
    return tensor


def is_filled_in(tensor: Tensor) -> bool:
    """Whether a tensor of one repeated value stands in for a weight, as in models that are shared without theirs."""
    return tensor.origin is Origin.CONSTANT and _made_by(before_preparation(tensor), "ConstantOfShape") is not None


def adds_a_bias(op: Operation) -> bool:
    """A linear layer on more than two axes is written as a MatMul and an Add."""
    return op.key == "Add" and any(_made_by(tensor, "MatMul") for tensor in op.inputs)


def is_plain_factor(op: Operation, tensor: Tensor) -> bool:
    """Whether the tensor is a single number that a weight is scaled or shifted by."""
    return tensor.type.dims == (1,) and op.key in _ARITHMETIC


def pruning_mask(op: Operation) -> Tensor | None:
    """Of two stored tensors of one shape that are multiplied to give a weight, the one that is the mask."""
    if op.key != "Mul" or op.origin is not Origin.CONSTANT or len({tensor.type.dims for tensor in op.inputs}) > 1:
        return None
    named, cast = [], []
    for tensor in op.inputs:
        source = tensor
        if conversion := _made_by(tensor, "Cast"):
            cast.append(tensor)
            source = conversion.inputs[0]
        if "mask" in source.name.lower():
            named.append(tensor)
    return (named or cast or op.inputs)[-1]


def is_flattened(tensor: Tensor) -> bool:
    """A classifier's features, which are no longer a feature map even if they have one position left."""
    return _made_by(tensor, "Flatten") is not None


def mxnet_fault(op: Operation, shapes_differ: bool) -> str | None:
    """A known fault of MXNet's exporter at this op that would make the outputs differ, in shape or only in value."""
    if shapes_differ and "Pool" in op.key and op.attributes.get("ceil_mode"):
        return f"A likely cause is {op}: MXNet's `full` pooling keeps a last window that ONNX drops."
    if not shapes_differ and op.key == "BatchNormalization":
        return f"A possible cause is {op}, or a later one: with fix_gamma, MXNet ignores the stored gamma."
    return None


def is_a_cast(op: Operation) -> bool:
    return op.key == "Cast"


def is_a_quantisable_layer(op: Operation) -> bool:
    return op.key in ("Conv", "ConvTranspose", "MatMul", "Gemm")


def stays_in_integers(op: Operation) -> bool:
    """Whether onnxruntime can compute it on the integers of the convolutions around it."""
    is_a_residual = op.key == "Add" and all(tensor.origin is DATA for tensor in op.inputs)
    return is_a_residual or op.key in ("Relu", "Clip", "MaxPool")
