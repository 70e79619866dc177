"""Give a model shapes, for one choice of input sizes after another."""

from collections.abc import Iterator

from onnxscan.errors import UsageError
from onnxscan.graph.ir import Graph, Origin, Tensor
from onnxscan.graph.model import Model
from onnxscan.infer.control import Pricer, control_rules
from onnxscan.infer.inputs import Sizes, resolve
from onnxscan.infer.memo import Memo
from onnxscan.infer.observed import Observed
from onnxscan.infer.overrides import kept_sizes, may_keep_a_size
from onnxscan.infer.walk import Walker, constants_of
from onnxscan.report import Diagnostic


class Inference:
    """Holds what no input size changes, and remembers the nodes that it has seen."""

    def __init__(self, model: Model, price: Pricer) -> None:
        self.model = model
        self._control = control_rules(price)
        self._memo = Memo()
        self._constants = constants_of(model.body, self._memo)
        self._file_notes = list(_file_notes(model))

    def graph_at(self, sizes: Sizes, observed: Observed | None = None) -> Graph:
        """Raises UsageError if a node does not fit the sizes that the user chose. Any other fault is a diagnostic."""
        graph = self._walk(sizes, observed)
        misfits = _misfits(graph) if sizes.chosen else []
        if misfits or (sizes.overridden and any(map(may_keep_a_size, graph.ops))):
            as_exported = self._walk(resolve(self.model, None, None), None)
            broken_anyway = {note.node for note in _misfits(as_exported)}
            for note in misfits:
                if note.node not in broken_anyway:
                    raise UsageError(f"{note.message} The model does not work with these input sizes: choose others")
            if sizes.overridden:
                graph.diagnostics += kept_sizes(graph, as_exported)
        return graph

    def _walk(self, sizes: Sizes, observed: Observed | None) -> Graph:
        inputs = [Tensor(name, form, Origin.DATA, after_gap=not form.known) for name, form in sizes.forms.items()]
        for tensor in inputs:
            tensor.cached = sizes.values.get(tensor.name)
        walker = Walker(sizes, observed, self._control, self._memo)
        ops, outputs = walker.walk(self.model.body, {x.name: x for x in inputs}, None, 0, self._constants)
        notes = [*_input_notes(inputs), *self._file_notes, *(note for op in ops for note in op.notes)]
        return Graph(self.model, inputs, outputs, ops, walker.idle, sizes.assumed, list(dict.fromkeys(notes)))


def _misfits(graph: Graph) -> list[Diagnostic]:
    """Mismatches, apart from those in a branch that may never be taken."""
    mismatches = [note for note in graph.diagnostics if note.code == "shape_mismatch"]
    if not mismatches:
        return []
    guessed = {
        node.name
        for op in graph.ops
        if any(note.code == "worst_case_branch" for note in op.notes)
        for branch in op.node.bodies.values()
        for body in branch.walk()
        for node in body.nodes
    }
    return [note for note in mismatches if note.node not in guessed]


def _input_notes(inputs: list[Tensor]) -> Iterator[Diagnostic]:
    for tensor in inputs:
        if tensor.form.kind == "sequence":
            yield Diagnostic(code="unknown_shape", message=f"Input {tensor.name} is a sequence of unknown length.")
        elif not tensor.form.known:
            message = (
                f"The file gives no shape for input {tensor.name}. Set one with --input {tensor.name}:1x3x224x224."
            )
            yield Diagnostic(code="unknown_shape", message=message)


def _file_notes(model: Model) -> Iterator[Diagnostic]:
    for name in model.body.captures:
        if name in model.body.outputs:
            yield Diagnostic(code="invalid_graph", message=f"Nothing in the graph provides the output {name}.")
    if reason := model.why_weights_are_missing:
        message = f"The weights cannot be read: {reason}. Shapes and costs do not need them."
        yield Diagnostic(code="weights_missing", message=message)
