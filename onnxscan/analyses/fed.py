"""Weights that the file takes as graph inputs, as PyTorch writes them with `export_params=False`."""

import re
from collections.abc import Iterator

from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph, Operation, Origin, Tensor
from onnxscan.graph.signature import Role
from onnxscan.ops.idioms import before_preparation


def fed_weights(graph: Graph, op: Operation, wanted: tuple[Role, ...] = (Role.WEIGHT,)) -> Iterator[Tensor]:
    """A kernel is always a weight. A table or a factor of a matmul may be real data, so there the name tells."""
    for tensor, role in zip(op.inputs, op.roles, strict=True):
        if role in wanted and tensor.origin is Origin.DATA:
            source = before_preparation(tensor)
            is_kernel = role is Role.WEIGHT and op.roles[0] is Role.DATA
            if source.producer is None and (is_kernel or _is_named_a_weight(source.name, len(graph.inputs))):
                yield source


def fed_notes(graph: Graph) -> Iterator[Finding]:
    fed: dict[str, Operation] = {}
    from_inputs = set(graph.inputs)
    for op in graph.ops:
        if op.failed or from_inputs.isdisjoint(op.inputs):
            continue
        fed |= {tensor.name: op for tensor in fed_weights(graph, op, (Role.WEIGHT, Role.TABLE, Role.AFFINE))}
        from_inputs.update(tensor for tensor in op.outputs if before_preparation(tensor) is not tensor)
    if fed:
        name, op = next(iter(fed.items()))
        which = f"The weight {name} is a graph input" if len(fed) == 1 else f"{len(fed):,} weights are graph inputs"
        message = (
            f"{which}, and so in neither the parameters nor the model size. Export with the weights to count them."
        )
        yield Finding(code="weights_as_inputs", nodes=(op.node.name,), message=message)


def _is_named_a_weight(name: str, inputs: int) -> bool:
    """TorchScript numbers an unnamed input by its place, and a weight that it has transposed after all inputs."""
    numbered = re.fullmatch(r"onnx::MatMul_([0-9]{1,9})", name)
    return int(numbered[1]) >= inputs if numbered else name.rpartition(".")[2] == "weight"
