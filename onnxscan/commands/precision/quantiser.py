"""Files from onnxruntime's quantiser, each with its measured error."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import inf
from pathlib import Path
from typing import NamedTuple

from onnx import TensorProto

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.case import Case
from onnxscan.commands.precision.reference_runs import ReferenceRuns
from onnxscan.edit.editor import Editor
from onnxscan.edit.passes.preparing import declare_outputs, expand_functions, freeze_weights, name_nodes, store_weights
from onnxscan.edit.publish import save, weights_beside, writing_to
from onnxscan.errors import RunError
from onnxscan.graph.ir import CONSTANT, DATA, Operation
from onnxscan.graph.model import Node
from onnxscan.graph.opening import open_model
from onnxscan.ops.entry import Kind, entry_of, kind_of
from onnxscan.ops.idioms import is_a_quantisable_layer, stays_in_integers
from onnxscan.runtime import tasks
from onnxscan.runtime.distance import Distance

DYNAMIC, STATIC = "dynamic", "static"
_OPSET_OF_CHANNEL_SCALES, _OPSET_OF_DYNAMIC = 13, 11


class Quantised(NamedTuple):
    form: str
    layers: tuple[Node, ...]
    """The layers that really are in int8."""
    distance: Distance


class Quantiser:
    def __init__(self, reference: ReferenceRuns, is_for_a_gpu: bool) -> None:
        self._reference, self._is_for_a_gpu = reference, is_for_a_gpu
        self._folder = reference.runner.folder
        graph = reference.graph
        self.layers = [
            node for node, op in reference.ops.items() if _is_a_float_layer(op) and reference.macs_of([node])
        ]
        self.in_float32 = self._folder / "float32.onnx"
        passes = (
            expand_functions,
            name_nodes,
            partial(freeze_weights, graph=graph),
            partial(declare_outputs, graph=graph),
        )
        with writing_to(self._folder):
            save(Editor(graph.model).apply(*passes, store_weights), self.in_float32)
        self._tried: dict[tuple[str, frozenset[Node]], Quantised] = {}

    @property
    def forms(self) -> list[str]:
        """The forms to try, the likelier first.

        CUDA leaves the dynamic form to the CPU, and that form is slow in convolutions.
        """
        reference = self._reference
        matmuls = [node for node in self.layers if kind_of(reference.ops[node]) is Kind.MATMUL]
        forms = (
            [DYNAMIC, STATIC] if 2 * reference.macs_of(matmuls) > reference.macs_of(self.layers) else [STATIC, DYNAMIC]
        )
        if self._is_for_a_gpu or reference.graph.model.opsets[""] < _OPSET_OF_DYNAMIC:
            forms.remove(DYNAMIC)
        if any(op.key == "If" and op.inputs[0].origin is DATA for op in reference.ops.values()):
            forms.remove(STATIC)  # Its ranges would clip the values that lead to the other branch.
        return forms

    def tried(self, form: str, layers: Sequence[Node]) -> Quantised:
        if (form, frozenset(layers)) not in self._tried:
            self._tried[form, frozenset(layers)] = self.written(form, layers, self._folder / "tried.onnx")
        return self._tried[form, frozenset(layers)]

    def written(self, form: str, layers: Sequence[Node], path: Path) -> Quantised:
        """Quantise these layers into a file, and measure it.

        A form that the quantiser or the runtime fails on has an infinite error.
        """
        nodes = [*layers, *self._followers(layers)] if form == STATIC else layers
        weights_beside(path).unlink(missing_ok=True)
        job: tasks.Quantising = {
            "model": str(self.in_float32),
            "result": str(path),
            "form": form,
            "nodes": [node.name for node in nodes],
            "operators": sorted({node.op_type for node in nodes}),
            "samples": self._reference.samples,
            "per_channel": form == DYNAMIC or self._reference.graph.model.opsets[""] >= _OPSET_OF_CHANNEL_SCALES,
            "is_for_a_gpu": self._is_for_a_gpu,
            "is_large": weights_beside(self.in_float32).exists(),
        }
        try:
            left = set(self._reference.runner.run(tasks.QUANTISE, job))
            return Quantised(form, tuple(node for node in layers if node.name not in left), self.distance_of(path))
        except RunError as error:
            return Quantised(form, (), Distance(inf, f"the {form} form fails ({error})"))

    def distance_of(self, path: Path) -> Distance:
        """Measure a file's error in a session with default options.

        Only a model with random operators runs as a copy, which has seeds.
        """
        reference = self._reference
        if reference.graph.ops_where(lambda node: entry_of(node).random):
            case = Case(PreparedModel(open_model(path)), reference.case.request)
            return reference.distance_of_outputs(
                case.outputs(reference.runner, [x.feeds for x in reference.inputs], seed=reference.seed)
            )
        job: tasks.SampleRuns = {
            "model": str(path),
            "samples": reference.samples,
            "prefix": "found",
            "as_written": False,
        }
        return reference.distance_of_outputs(reference.runner.run(tasks.RUN_SAMPLES, job))

    def _followers(self, layers: Sequence[Node]) -> Iterator[Node]:
        """Yield the nodes between convolutions that can work on their integers, which saves the way through floats."""
        ops = self._reference.ops
        in_integers = {ops[node].output for node in layers if kind_of(ops[node]) is Kind.CONVOLUTION}
        for node, op in ops.items():
            sources = [tensor for tensor in op.inputs if tensor.origin is DATA]
            if sources and stays_in_integers(op) and in_integers.issuperset(sources):
                in_integers.add(op.output)
                yield node


def _is_a_float_layer(op: Operation) -> bool:
    if not is_a_quantisable_layer(op) or op.origin is not DATA:
        return False
    return op.inputs[0].dtype == TensorProto.FLOAT and op.inputs[1].origin is CONSTANT
