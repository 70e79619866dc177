"""Weights that the file takes as graph inputs, as PyTorch writes them with `export_params=False`."""

import re
from collections.abc import Iterator, Sized

from onnxscan.graph.ir import Op, Origin, Tensor
from onnxscan.graph.roles import Role, roles
from onnxscan.report import Diagnostic


def fed_weights(op: Op, graph_inputs: Sized, wanted: tuple[Role, ...] = (Role.WEIGHT,)) -> list[Tensor]:
    """A kernel is always a weight. A table or a factor of a product may be real data, so there the name tells."""
    if op.origin is not Origin.DATA:
        return []
    kinds = roles(op)
    sources = [(_source(tensor), role) for tensor, role in zip(op.inputs, kinds, strict=True) if role in wanted]
    return [
        tensor
        for tensor, role in sources
        if tensor.producer is None
        and tensor.origin is Origin.DATA
        and ((role is Role.WEIGHT and kinds[0] is Role.DATA) or _is_named_a_weight(tensor.name, len(graph_inputs)))
    ]


def fed_notes(ops: list[Op], graph_inputs: Sized) -> Iterator[Diagnostic]:
    learned = (Role.WEIGHT, Role.TABLE, Role.AFFINE)
    fed = {tensor.name: op for op in ops if not op.failed for tensor in fed_weights(op, graph_inputs, learned)}
    if fed:
        name, op = next(iter(fed.items()))
        which = f"The weight {name} is a graph input" if len(fed) == 1 else f"{len(fed):,} weights are graph inputs"
        message = (
            f"{which}, and so in neither the parameters nor the model size. Export with the weights to count them."
        )
        yield Diagnostic(code="weights_as_inputs", node=op.node.name, message=message)


def _is_named_a_weight(name: str, inputs: int) -> bool:
    """TorchScript numbers an unnamed input by its place, and a weight that it has transposed after all inputs."""
    numbered = re.fullmatch(r"onnx::MatMul_([0-9]{1,9})", name)
    return int(numbered[1]) >= inputs if numbered else name.rpartition(".")[2] == "weight"


def _source(tensor: Tensor) -> Tensor:
    while tensor.producer and tensor.producer.key in ("Identity", "Transpose", "Cast") and tensor.producer.inputs:
        tensor = tensor.producer.inputs[0]
    return tensor
