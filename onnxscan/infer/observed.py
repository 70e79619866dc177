"""What one real run showed: output shapes, the branches taken and the passes of loops."""

from dataclasses import dataclass, field

from onnxscan.graph.ir import ABSENT, Operation, Shape, TensorType, show


@dataclass(frozen=True, eq=False, repr=False)
class Observed:
    """A graph's nodes run once for each pass through it. Passes are numbered over the whole run, from 0."""

    outputs: dict[str, list[list[tuple[int, Shape]]]] = field(default_factory=dict)
    """By node name and pass: the element type and shape of each tensor that the node wrote."""
    passes: dict[tuple[str, str], list[range]] = field(default_factory=dict)
    """By node name and subgraph attribute, and then by the node's pass: the passes made through the subgraph."""
    is_partial: bool = False
    """Whether the run was too long to record, so that only the passes of the main graph's loops are known."""

    def turns(self, op: Operation, attribute: str, turn: int | None) -> range | None:
        recorded = self.passes.get((op.node.name, attribute), [])
        return recorded[turn] if turn is not None and turn < len(recorded) else None

    def settle(self, op: Operation, turn: int | None) -> None:
        """Give the op's outputs their real shapes, and note any that contradict the inferred ones."""
        recorded = self.outputs.get(op.node.name, [])
        tensors = [tensor for tensor in op.outputs if tensor is not ABSENT and tensor.type.kind == "tensor"]
        if turn is None or turn >= len(recorded) or len(recorded[turn]) != len(tensors):
            return
        if op.failed and not op.node.bodies:  # The runtime takes what the standard does not, and the runtime is right.
            op.failed, refusals, op.notes = False, op.notes, ()
            for refusal in refusals:
                op.note("shape_contradiction", f"{refusal.message} Yet it runs, so its real shapes are used.")
        for tensor, (dtype, real) in zip(tensors, recorded[turn], strict=True):
            dims = tensor.type.dims
            if dims is not None and (
                len(dims) != len(real) or any(size not in (None, seen) for size, seen in zip(dims, real, strict=True))
            ):
                message = f"{op} really gives {show(real)} for {tensor.name}, not the inferred {show(dims)}"
                op.note("shape_contradiction", f"{message}. The real shape is used.")
            tensor.type = TensorType(tensor.dtype or dtype, real)
