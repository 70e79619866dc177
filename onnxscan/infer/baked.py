"""Constants that hold a size which the file declares open. A graph with one may still run, and give nonsense."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from onnxscan.graph.ir import DATA, Graph, Operation, Tensor, show
from onnxscan.graph.model import Model
from onnxscan.graph.types import Declared, declared_dims
from onnxscan.infer.symbols import solve
from onnxscan.ops.size_idioms import constant_sizes, resizes_to_a_constant


class Contradiction(NamedTuple):
    """An axis of an output that has another size than the file declares."""

    output: str
    axis: int


def replaces_size(op: Operation, size: int) -> dict[int, Tensor]:
    """The constant sizes in the op's result, if an axis of this size goes into it and does not come out."""
    if op.origin is not DATA or not op.inputs or not op.outputs:
        return {}
    before, after = op.inputs[0].type.dims or (), op.output.type.dims or ()
    if after.count(size) >= before.count(size):
        return {}
    return {held: tensor for held, tensor in constant_sizes(op).items() if held in after and held != size}


def _held_sizes(op: Operation, size: int, in_the_output: int | None) -> dict[int, Tensor]:
    """The sizes at which the op may hold a dimension. If an output has it, only the size that is found there."""
    if in_the_output is None:
        return replaces_size(op, size)
    if resizes_to_a_constant(op):  # Strides before it and after it may hide both sizes.
        return dict.fromkeys([in_the_output], next(iter(constant_sizes(op).values()), op.input("sizes")))
    return {held: tensor for held, tensor in replaces_size(op, size).items() if held == in_the_output}


def leading_to(tensors: list[Tensor], graph: Graph) -> list[Operation]:
    """The ops on data that these tensors depend on, in order."""
    found: set[Operation] = set()
    pending = list(tensors)
    while pending:
        op = pending.pop().producer
        if op and op.origin is DATA and op not in found:
            found.add(op)
            pending += op.inputs
    return [op for op in graph.ops if op in found]


class DeclaredOutputs:
    def __init__(self, model: Model) -> None:
        declared = {name: declared_dims(model.body.declared[name]) for name in model.body.outputs}
        self._names = model.body.outputs
        self._declared: dict[str, Declared] = {name: dims for name, dims in declared.items() if dims}

    def contradictions(self, graph: Graph, symbols: Mapping[str, int]) -> Iterator[Contradiction]:
        for name, tensor in zip(self._names, graph.outputs, strict=True):
            declared = self._declared.get(name, [])
            dims = tensor.type.dims or ()
            if len(declared) != len(dims):
                continue
            for axis, (dim, size) in enumerate(zip(declared, dims, strict=True)):
                expected = solve(dim, symbols) if isinstance(dim, str) else dim
                if None not in (expected, size) and expected != size:
                    yield Contradiction(name, axis)

    def note_baked_size(
        self, graph: Graph, symbols: Mapping[str, int], agrees_at: Callable[[str, int, Contradiction], bool]
    ) -> None:
        """Note the first op whose constant makes an output contradict its declared shape.

        A declared shape may just be stale, or carelessly named. So it counts only where a constant is to blame, at
        whose size the output is as declared.
        """
        for contradiction in self.contradictions(graph, symbols):
            output = graph.outputs[self._names.index(contradiction.output)]
            declared = self._declared[contradiction.output]
            dim = declared[contradiction.axis]
            dims = output.type.dims or ()
            suspects = [
                name for name, size in symbols.items() if name == dim or (isinstance(dim, int) and size not in dims)
            ]
            if not suspects:
                continue
            for op in leading_to([output], graph):
                for name in suspects:
                    size = dims[contradiction.axis] if name == dim else None
                    for held, constant in _held_sizes(op, symbols[name], size).items():
                        if agrees_at(name, held, contradiction):
                            op.clash = symbols[name], held
                            op.note(
                                "baked_size",
                                f"{op} holds {name} at {held} in its constant {constant.name}. So at {symbols[name]} "
                                f"the output {contradiction.output} is {show(dims)}, and not {_written(declared)}.",
                            )
                            graph.diagnostics.append(op.notes[-1])
                            return


def _written(declared: Declared) -> str:
    return "[" + ", ".join("?" if dim is None else str(dim) for dim in declared) + "]"
