"""How a node uses its operator: all that onnxruntime looks at to find a kernel for it."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from onnxscan.backends.onnxruntime.releases.table import Parameter, Release, Schema
from onnxscan.graph import dtypes
from onnxscan.graph.ir import CONSTANT, Operation, TensorType
from onnxscan.graph.model import Node, NodeConfig
from onnxscan.runtime.provider import ProviderKind

LEFT_OUT, UNKNOWN = "", "?"
"""In place of a type."""

_SPELLINGS = {"float32": "float", "float64": "double"}


class Usage(NamedTuple):
    """Most nodes of a model share theirs with others."""

    config: NodeConfig
    opset: int
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    """Types, written as in `tensor(float)`."""
    is_constant: bool = False
    """The CPU then computes it while the model loads, if it has a kernel."""

    def arguments(self, schema: Schema) -> Iterator[tuple[Parameter, str]]:
        """Each input and output of a known type, with its parameter. The last parameter may repeat."""
        for parameters, types in ((schema.inputs, self.inputs), (schema.outputs, self.outputs)):
            if not parameters:
                continue
            for place, name in enumerate(types):
                if name not in (LEFT_OUT, UNKNOWN):
                    yield parameters[min(place, len(parameters) - 1)], name

    def has_kernel(self, release: Release, provider: ProviderKind, schema: Schema) -> bool:
        """A kernel names a type parameter or an input. The first argument that stands for it decides."""
        bound: dict[str, str] = {}
        for parameter, name in self.arguments(schema):
            bound.setdefault(parameter.type, name)
            bound.setdefault(parameter.name, name)
        kernels = release.kernels(provider, self.config.key, schema.since)
        return any(all(key not in bound or bound[key] in types for key, types in each.items()) for each in kernels)

    def retyped(self, old: Sequence[str], new: str, schema: Schema) -> "Usage":
        """With the `new` type in place of the `old` ones, wherever the operator allows that."""

        def changed(parameters: list[Parameter], types: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(
                new
                if name in old and parameters and new in schema.allowed(parameters[min(place, len(parameters) - 1)])
                else name
                for place, name in enumerate(types)
            )

        return self._replace(inputs=changed(schema.inputs, self.inputs), outputs=changed(schema.outputs, self.outputs))

    @property
    def types(self) -> list[str]:
        return [name for name in dict.fromkeys((*self.inputs, *self.outputs)) if name not in (LEFT_OUT, UNKNOWN)]


def usage_of(op: Operation) -> Usage:
    node = op.node
    inputs = [
        _type_name(tensor.type) if name else LEFT_OUT for name, tensor in zip(node.inputs, op.inputs, strict=False)
    ]
    outputs = [
        _type_name(tensor.type) if name else LEFT_OUT for name, tensor in zip(node.outputs, op.outputs, strict=False)
    ]
    return Usage(node.config, node.opset, tuple(inputs), tuple(outputs), op.origin is CONSTANT)


def untyped_usage(node: Node) -> Usage:
    """For a node that the walk for shapes did not reach."""
    inputs, outputs = (
        tuple([UNKNOWN if name else LEFT_OUT for name in names]) for names in (node.inputs, node.outputs)
    )
    return Usage(node.config, node.opset, inputs, outputs)


@cache
def tensor_of(dtype: int) -> str:
    name = dtypes.NAMES[dtype]
    return f"tensor({_SPELLINGS.get(name, name)})"


def plain_name(type_name: str) -> str:
    """`tensor(float)` as `float32`, as reports have it."""
    if not type_name.startswith("tensor("):
        return type_name
    name = type_name.removeprefix("tensor(").removesuffix(")")
    return next((ours for ours, theirs in _SPELLINGS.items() if theirs == name), name)


def _type_name(tensor_type: TensorType) -> str:
    if tensor_type.kind not in ("tensor", "sequence") or tensor_type.dtype not in dtypes.NAMES:
        return UNKNOWN
    tensor = tensor_of(tensor_type.dtype)
    return tensor if tensor_type.kind == "tensor" else f"seq({tensor})"
