"""A model whose layers are quantised to int8."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from onnx import TensorProto

from onnxscan.commands.precision.bench import Bench, as_figure
from onnxscan.edit.quantising import LAYERS, quantise
from onnxscan.edit.statistics import Place, extremes
from onnxscan.errors import RunError, UsageError
from onnxscan.graph.ir import DATA
from onnxscan.graph.model import Node
from onnxscan.report.precision import LayerError, Precision


def judged_in_int8(bench: Bench, result: Precision) -> Precision:
    layers = [
        node
        for node, op in bench.ops.items()
        if node.key in LAYERS and op.origin is DATA and op.inputs[0].dtype == TensorProto.FLOAT
    ]
    if not layers:
        raise UsageError(f"the model has no {', '.join(LAYERS)} in float32, so there is nothing to quantise")
    found = bench.run_in_float32([Place(node, False, number) for node in layers for number in (0, 1)], extremes)

    def error_with(quantised: Sequence[Node]) -> float:
        if bench.is_out_of_time:
            raise RunError("the layers could not all be tried in time. Raise --timeout")
        editor, chosen = bench.editor(), set(quantised)
        quantise(editor, {place: (below, above) for place, (below, above) in found.items() if place.node in chosen})
        return bench.error_of(editor)

    bench.progress.advance(0, "Quantising each layer")
    errors = {node: error_with([node]) for node in layers}
    ranked = sorted(layers, key=errors.__getitem__, reverse=True)
    error_without = cache(lambda count: error_with(ranked[count:]))
    is_safe = error_without(0) <= result.tolerance
    count = 0 if is_safe else bisect_left(range(len(ranked)), True, key=lambda x: error_without(x) <= result.tolerance)
    keep = [node for node in layers if node in ranked[:count]]
    notes = ["To write the model, use onnxruntime.quantization.quantize_static, with keep as nodes_to_exclude."]
    if any(node.label != node.name for node in keep):
        notes.append("The quantiser finds a node by its name in the file, and some of these have none of their own.")
    if count == len(layers):
        notes.append("No layer can be quantised within the tolerance. Raise it, or judge by your task's own metric.")
    harmful = [node for node in keep if errors[node] > result.tolerance or node is ranked[0]]
    peaks = {node: max(found.get(Place(node, False, 0), [0])) for node in harmful}
    return replace(
        result,
        safe=is_safe,
        error=as_figure(error_without(0)),
        causes=tuple(bench.cause(node, "rounding", node.inputs[0], peak) for node, peak in peaks.items()),
        keep=tuple(node.name for node in keep),
        kept_error=as_figure(error_without(count)),
        narrow_macs_share=bench.macs_share(ranked[count:]),
        layers=tuple(LayerError(node=node.name, error=as_figure(errors[node])) for node in ranked),
        notes=(*result.notes, *notes),
    )
