"""What a pass knows of the tensors: their shapes at one size, and what holds at every size."""

from collections import Counter
from contextlib import suppress

from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import ABSENT, DATA, Dims, Operation, Tensor, TensorType
from onnxscan.graph.model import Node
from onnxscan.graph.weights import Array
from onnxscan.infer.inference import Inference
from onnxscan.infer.inputs import Sizes
from onnxscan.ops import values
from onnxscan.ops.entry import entry_of


class Shapes:
    def __init__(self, inference: Inference, sizes: Sizes, lasting: Sizes) -> None:
        """Walk the model at `sizes`, and at the `lasting` sizes, in which all that can change is unknown."""
        self.graph = inference.graph_at(sizes)
        self._ops = {op.node: op for op in self.graph.every_op}
        general = inference.graph_at(lasting)
        visits = Counter(op.node for op in general.every_op)
        self._general = dict(zip(self.graph.inputs, general.inputs, strict=False))
        for op in general.every_op:
            if (own := self._ops.get(op.node)) and visits[op.node] == 1:
                count = len(op.node.inputs)
                self._general.update(zip(own.inputs[:count], op.inputs, strict=False))
                self._general.update(zip(own.outputs, op.outputs, strict=False))

    def op_of(self, node: Node) -> Operation:
        """Give the op of a node. Nothing is known of its tensors if the walk for shapes does not reach it."""
        if node not in self._ops:
            inputs, outputs = (
                tuple(Tensor(name, TensorType(), DATA) if name else ABSENT for name in names)
                for names in (node.inputs, node.outputs)
            )
            signature = entry_of(node).signature_at(node.opset)
            self._ops[node] = Operation(node, signature, inputs, DATA, outputs=outputs)
        return self._ops[node]

    def fixed_dims(self, tensor: Tensor) -> Dims:
        """Give the tensor's shape, with None for each size that can change. Raises Unknown if the rank is not known."""
        dims = self._general[tensor].type.dims if tensor in self._general else None
        return dims if dims is not None and len(dims) == len(tensor.dims) else (None,) * len(tensor.dims)

    def fixed_value(self, tensor: Tensor) -> Array | None:
        """Give the tensor's value, or None if it can change."""
        with suppress(*NO_RESULT):
            if tensor.stored or tensor in self._general:
                return values.value(self._general.get(tensor, tensor))
        return None

    def fixed_sizes(self, vector: Tensor) -> list[int | None]:
        """Give the elements of a shape, with None for each that can change. Raises Unknown if its length is unknown."""
        with suppress(*NO_RESULT):
            if vector.stored or vector in self._general:
                return values.sizes(self._general.get(vector, vector))
        return [None] * vector.size
