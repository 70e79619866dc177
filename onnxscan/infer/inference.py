"""Give a model shapes, for one choice of input sizes after another."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph, Operation, Origin, Tensor, TensorType
from onnxscan.graph.model import Model
from onnxscan.graph.types import declared_dims
from onnxscan.infer.baked import Contradiction, DeclaredOutputs
from onnxscan.infer.control import Pricer, control_rules
from onnxscan.infer.inputs import Sizes, resolve
from onnxscan.infer.memo import Memo
from onnxscan.infer.observed import Observed
from onnxscan.infer.overrides import kept_sizes
from onnxscan.infer.rebatch import Rebatch, rebatch_of
from onnxscan.infer.tables import note_overrun
from onnxscan.infer.walk import Corrector, Walker, constants_of


class Inference:
    """Holds what no input size changes, and remembers the nodes that it has seen."""

    def __init__(self, model: Model, price: Pricer) -> None:
        self.model = model
        self._control = control_rules(price)
        self._memo = Memo()
        self._constants = constants_of(model.body, self._memo)
        self._file_notes = list(_file_notes(model))
        self._outputs = DeclaredOutputs(model)
        self._agreeing: dict[tuple[str, int, Contradiction], bool] = {}
        self._exported: tuple[dict[str, TensorType], Graph] | None = None

    def graph_at(self, sizes: Sizes, observed: Observed | None = None) -> Graph:
        """Any fault is a diagnostic."""
        return self._walk(Walker(sizes, observed, self._control, self._memo))

    def attempt(self, sizes: Sizes) -> Graph:
        """The same, but the graph may end at its first misfit."""
        return self._walk(Walker(sizes, None, self._control, self._memo, stops_at_a_misfit=True))

    def corrected_at(self, sizes: Sizes, corrector: Corrector) -> tuple[Graph, list[Operation]]:
        """The graph in which the corrector's shapes hold, and the ops that give other ones as they are written."""
        walker = Walker(sizes, None, self._control, self._memo, corrector=corrector, stops_at_a_misfit=True)
        return self._walk_alone(walker), walker.corrected

    def note_kept_sizes(self, graph: Graph, sizes: Sizes) -> None:
        """Raises UsageError for a node that would drop or repeat samples."""
        if sizes.overridden:
            exported = self._as_exported(sizes)
            graph.diagnostics += kept_sizes(graph, exported, rebatch_of(exported, sizes.types))

    def _as_exported(self, sizes: Sizes) -> Graph:
        """With the sizes that the file fixes, and the others as they are."""
        types = {}
        for name, tensor_type in sizes.types.items():
            axes = zip(declared_dims(self.model.body.declared[name]) or (), tensor_type.dims or (), strict=False)
            dims = tuple(dim if isinstance(dim, int) else size for dim, size in axes)
            types[name] = tensor_type._replace(dims=dims) if dims else tensor_type
        if self._exported is None or self._exported[0] != types:
            self._exported = types, self.graph_at(replace(sizes, types=types, overridden=False, values={}))
        return self._exported[1]

    def _walk(self, walker: Walker) -> Graph:
        graph, sizes = self._walk_alone(walker), walker.sizes
        if sizes.symbols and not sizes.overridden and not misfit_of(graph):
            self._outputs.note_baked_size(graph, sizes.symbols, partial(self._agrees_at, sizes))
        return graph

    def _agrees_at(self, sizes: Sizes, name: str, size: int, contradiction: Contradiction) -> bool:
        """Whether the model runs with this size of one dimension, and that axis is then as declared."""
        if (name, size, contradiction) not in self._agreeing:
            self._agreeing[name, size, contradiction] = False
            with suppress(UsageError):
                other = resolve(self.model, None, sizes.symbols | {name: size}, sizes.values)
                graph = self._walk_alone(Walker(other, None, self._control, self._memo, stops_at_a_misfit=True))
                agrees = not misfit_of(graph) and contradiction not in self._outputs.contradictions(
                    graph, other.symbols
                )
                self._agreeing[name, size, contradiction] = agrees
        return self._agreeing[name, size, contradiction]

    def _walk_alone(self, walker: Walker) -> Graph:
        sizes = walker.sizes
        inputs = [
            Tensor(name, tensor_type, Origin.DATA, after_gap=not tensor_type.known)
            for name, tensor_type in sizes.types.items()
        ]
        for tensor in inputs:
            tensor.cached = sizes.values.get(tensor.name)
        rebatch = None
        if sizes.overridden and not walker.observed and not walker.corrector:
            rebatch = walker.corrector = rebatch_of(self._as_exported(sizes), sizes.types)
        ops, outputs = walker.walk(self.model.body, {x.name: x for x in inputs}, None, 0, self._constants)
        notes = [*_input_notes(inputs), *self._file_notes, *(note for op in ops for note in op.notes)]
        if rebatch and walker.corrected:
            notes.append(_rebatch_note(rebatch, walker.corrected))
        graph = Graph(self.model, inputs, outputs, ops, walker.idle, sizes.assumed, list(dict.fromkeys(notes)))
        note_overrun(graph)
        return graph


def misfit_of(graph: Graph, tables: bool = True) -> Operation | None:
    """The first op that does not take the sizes in use, apart from those in a branch that may never be taken.

    Without `tables`, only one that cannot run counts, and not one that overruns a table or holds a size.
    """
    codes = ("shape_mismatch", "beyond_table", "baked_size") if tables else ("shape_mismatch",)
    if not any(note.code in codes for note in graph.diagnostics):
        return None
    return next((op for op in certain_ops(graph) if any(note.code in codes for note in op.notes)), None)


def fault_of(op: Operation) -> str | None:
    """Why the op cannot run, as a clause. None if the walk found no fault in it."""
    for note in op.notes:
        if note.code in ("shape_mismatch", "invalid_graph", "beyond_table"):
            return note.message.replace("The attributes", "the attributes").rstrip(".")
    return None


def certain_ops(graph: Graph) -> Iterator[Operation]:
    """Without those in a branch that may never be taken."""
    guessed = {
        node
        for op in graph.ops
        if any(note.code == "worst_case_branch" for note in op.notes)
        for branch in op.node.bodies.values()
        for body in branch.walk()
        for node in body.nodes
    }
    return (op for op in graph.ops if op.node not in guessed)


def _rebatch_note(rebatch: Rebatch, ops: list[Operation]) -> Finding:
    more = f" and {len(ops) - 1:,} more" if len(ops) > 1 else ""
    message = (
        f"The file has a batch of {rebatch.old} written into {ops[0]}{more}. "
        f"It is counted as if it were exported for {rebatch.new}, but does not run at that size."
    )
    return Finding(code="batch_overridden", nodes=(ops[0].node.name,), message=message)


def _input_notes(inputs: list[Tensor]) -> Iterator[Finding]:
    for tensor in inputs:
        if tensor.type.kind == "sequence":
            yield Finding(code="unknown_shape", message=f"Input {tensor.name} is a sequence of unknown length.")
        elif not tensor.type.known:
            message = (
                f"The file gives no shape for input {tensor.name}. Set one with --input {tensor.name}:1x3x224x224."
            )
            yield Finding(code="unknown_shape", message=message)


def _file_notes(model: Model) -> Iterator[Finding]:
    for name in model.body.captures:
        if name in model.body.outputs:
            yield Finding(code="invalid_graph", message=f"Nothing in the graph provides the output {name}.")
    if model.of_a_module and model.of_a_module.is_traced:
        message = (
            "torch.export cannot follow this module, so it was traced. "
            "If it branches on its data, the figures hold only for the branches that the example takes."
        )
        yield Finding(code="traced", message=message)
    if reason := model.why_weights_are_missing:
        message = f"The weights cannot be read: {reason}. Shapes and costs do not need them."
        yield Finding(code="weights_missing", message=message)
