"""Give a model shapes, for one choice of input sizes."""

from collections.abc import Iterator

from onnxscan.errors import UsageError
from onnxscan.graph.control import Pricer, control_rules
from onnxscan.graph.fed import fed_notes
from onnxscan.graph.inputs import Sizes, resolve
from onnxscan.graph.ir import ABSENT, Graph, Origin, Tensor
from onnxscan.graph.observed import Observed
from onnxscan.graph.overrides import kept_sizes, may_keep_a_size
from onnxscan.graph.roles import SHAPE_READERS
from onnxscan.graph.structure import Model
from onnxscan.graph.walk import Walker
from onnxscan.graph.weights import WeightsUnavailable
from onnxscan.report import Diagnostic


def infer(model: Model, sizes: Sizes, price: Pricer, observed: Observed | None = None) -> Graph:
    """Raises UsageError if a node does not fit the sizes that the user chose. Any other fault is a diagnostic."""
    graph = _walk(model, sizes, price, observed)
    misfits = _misfits(graph) if sizes.chosen else []
    if misfits or (sizes.overridden and any(map(may_keep_a_size, graph.ops))):
        as_exported = _walk(model, resolve(model, None, None), price, None)
        broken_anyway = {note.node for note in _misfits(as_exported)}
        for note in misfits:
            if note.node not in broken_anyway:
                raise UsageError(f"{note.message} The model does not work with these input sizes: choose others")
        if sizes.overridden:
            graph.diagnostics += kept_sizes(graph, as_exported)
    return graph


def _misfits(graph: Graph) -> list[Diagnostic]:
    """Mismatches, apart from those in a branch that may never be taken."""
    guessed = {
        node.name
        for op in graph.ops
        if any(note.code == "worst_case_branch" for note in op.notes)
        for branch in op.node.bodies.values()
        for body in branch.walk()
        for node in body.nodes
    }
    return [note for note in graph.diagnostics if note.code == "shape_mismatch" and note.node not in guessed]


def _walk(model: Model, sizes: Sizes, price: Pricer, observed: Observed | None) -> Graph:
    inputs = {name: Tensor(name, form, Origin.DATA, after_gap=not form.known) for name, form in sizes.forms.items()}
    walker = Walker(sizes, observed, control_rules(price))
    ops, outputs = walker.walk(model.body, inputs, None, 0)
    for tensor in outputs:
        tensor.is_output = tensor is not ABSENT
    for op in ops:
        if op.key not in SHAPE_READERS:
            for tensor in dict.fromkeys(op.inputs):
                if tensor is not ABSENT:
                    tensor.readers.append(op)
    notes = [
        *_file_notes(model, list(inputs.values())),
        *fed_notes(ops, inputs),
        *(note for op in ops for note in op.notes),
    ]
    return Graph(model, list(inputs.values()), outputs, ops, walker.idle, sizes.assumed, list(dict.fromkeys(notes)))


def _file_notes(model: Model, inputs: list[Tensor]) -> Iterator[Diagnostic]:
    for tensor in inputs:
        if tensor.form.kind == "sequence":
            yield Diagnostic(code="unknown_shape", message=f"Input {tensor.name} is a sequence of unknown length.")
        elif not tensor.form.known:
            message = (
                f"The file gives no shape for input {tensor.name}. Set one with --input {tensor.name}:1x3x224x224."
            )
            yield Diagnostic(code="unknown_shape", message=message)
    for name in model.body.captures:
        if name in model.body.outputs:
            yield Diagnostic(code="invalid_graph", message=f"Nothing in the graph provides the output {name}.")
    for stored in model.stored():
        try:
            stored.places()
        except WeightsUnavailable as reason:
            message = f"The weights cannot be read: {reason}. Shapes and costs do not need them."
            yield Diagnostic(code="weights_missing", message=message)
            return
