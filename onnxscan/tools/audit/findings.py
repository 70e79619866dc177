"""What is worth acting on in one model's file, beyond its costs."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import onnx

from onnxscan.backends.onnxruntime.loading import Loader
from onnxscan.backends.onnxruntime.releases.table import releases
from onnxscan.backends.registry import DEFAULT_ENGINE
from onnxscan.checks.context import CheckContext
from onnxscan.checks.findings import findings_in
from onnxscan.checks.runtime import runtime_named
from onnxscan.graph import dtypes
from onnxscan.graph.ir import Graph, show
from onnxscan.graph.model import Model
from onnxscan.graph.types import contradicts, declared_dims
from onnxscan.graph.weights import Stored, WeightsUnavailable
from onnxscan.predict.options import PredictionOptions
from onnxscan.render.text import byte_size, first_few
from onnxscan.report import Diagnostic
from onnxscan.report.predict import Predicted
from onnxscan.scanning.pipeline import ScanResult

_QUALIFYING = (
    *("invalid_graph", "weights_missing", "unknown_shape", "unknown_trip_count", "open_generation"),
    *("worst_case_branch", "worst_case_lengths", "seeded_value", "shape_contradiction", "fixed_size"),
    *("non_finite_weights", "unknown_sparsity", "weights_as_inputs", "generated_weights"),
    *("beyond_table", "batch_overridden"),
)
_PASSED_ON = {"shape_mismatch": "invalid_graph", **{code: code for code in _QUALIFYING}}
CODES = frozenset(
    {
        *_QUALIFYING,
        *("does_not_load", "cpu_fallback", "baked_size", "denormal_weights", "does_not_fit", "no_cost_rule"),
        *("stale_shapes", "unused_initializers", "duplicate_weights", "float64_tensors"),
        *("over_budget", "regression", "not_in_baseline", "other_sizes", "other_device"),
        *("missing_model", "interface_changed", "nan_weights", "not_compared"),
    }
)
"""Of all findings of an audit."""
FROM_THE_WEIGHTS = frozenset({"denormal_weights", "nan_weights"})
"""Those for which every weight is read."""
_SMALLEST_TWIN, _SMALLEST_VECTOR_TWIN = 64, 1 << 14
"""Bytes. Smaller tensors, such as biases that are still zero, are often equal by chance."""


def findings_of(
    analysed: ScanResult, prediction: PredictionOptions | None, reads_weights: bool
) -> tuple[Diagnostic, ...]:
    """All that `check` finds, and each uncounted operator. Then the first of each other code, with how many more."""
    report, graph, held = analysed.report, analysed.evaluation.graph, analysed.evaluation.structure.owned_weights
    weights = list({h.tensor.stored: None for h in held if h.params and h.tensor and h.tensor.stored})
    found = [
        *(
            Diagnostic(code=_PASSED_ON[n.code], node=n.node, message=n.message)
            for n in report.diagnostics
            if n.code in _PASSED_ON
        ),
        *_too_large(report.predicted),
        *_invalid(graph.model),
        *_stale(graph),
        *_unused(graph.model),
        *_twins(weights),
        *_doubles(graph),
    ]
    by_code: dict[str, list[Diagnostic]] = defaultdict(list)
    for finding in found:
        by_code[finding.code].append(finding)
    return (
        *_as_check_finds(analysed, prediction, reads_weights),
        *(note for note in report.diagnostics if note.code == "no_cost_rule"),
        *(
            Diagnostic(
                code=code,
                node=first.node,
                message=f"{first.message} And {len(more):,} more." if more else first.message,
            )
            for code, (first, *more) in by_code.items()
        ),
    )


def _as_check_finds(
    scanned: ScanResult, prediction: PredictionOptions | None, reads_weights: bool
) -> Iterator[Diagnostic]:
    graph, costs = scanned.evaluation.graph, scanned.evaluation.costs
    context = CheckContext(
        scanned.prepared.inference, scanned.sizes, graph, costs, runtime_named(None), reads_weights=reads_weights
    )
    if prediction and prediction.target.kind == "gpu" and prediction.engine == DEFAULT_ENGINE:
        context.gpu, context.dtype = prediction.target, prediction.dtype
    for each in findings_in(context):
        yield Diagnostic(
            code=each.code, node=next(iter(each.nodes), None), message=each.message, nodes=each.nodes, fix=each.fix
        )


def oldest_runtime(graph: Graph, prediction: PredictionOptions | None) -> str | None:
    loader = Loader(graph)
    on_cuda = prediction is not None and prediction.target.kind == "gpu" and prediction.engine == DEFAULT_ENGINE
    return next(
        (name for name, release in releases().items() if loader.in_release(release, on_cuda=on_cuda).loads), None
    )


def _too_large(predicted: Predicted | None) -> Iterator[Diagnostic]:
    if predicted and predicted.capacity_bytes and predicted.peak_bytes > predicted.capacity_bytes:
        sizes = f"{byte_size(predicted.peak_bytes)}, and {predicted.target} has {byte_size(predicted.capacity_bytes)}"
        yield Diagnostic(code="does_not_fit", message=f"It is predicted to take {sizes}.")


def _invalid(model: Model) -> Iterator[Diagnostic]:
    """onnx's whole-model checker would need the weights, so its checks are made node by node."""
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = (
        max(model.proto.ir_version, 3),
        {"ai.onnx": model.opsets[""], **model.opsets},
    )
    for body in model.body.walk():
        if body.reordered:
            yield Diagnostic(code="invalid_graph", message="The nodes are not in an order in which they can run.")
        written = Counter(name for node in body.nodes for name in node.outputs if name)
        for name in (name for name, count in written.items() if count + (name in body.initializers) > 1):
            yield Diagnostic(code="invalid_graph", message=f"The tensor {name} is written more than once.")
        for node in body.nodes:
            holds_tensors = (
                node.bodies
                or node.stored
                or any(a.HasField("t") or a.HasField("sparse_tensor") for a in node.config.proto.attribute)
            )
            if not holds_tensors and onnx.defs.has(node.op_type, node.opset, node.domain):
                try:
                    onnx.checker.check_node(node.config.proto, context)
                except (onnx.checker.ValidationError, ValueError) as error:
                    message = f"{node.op_type} node {node.name} breaks opset {node.opset}: {str(error).splitlines()[0]}"
                    yield Diagnostic(code="invalid_graph", node=node.name, message=message.rstrip(".") + ".")


def _stale(graph: Graph) -> Iterator[Diagnostic]:
    declared = graph.model.body.declared
    if any(contradicts(declared_dims(declared[x.name]), x.type.dims) for x in graph.inputs):
        return  # The user overrode a fixed size, so of course the stored shapes no longer hold.
    for op in graph.ops:
        for x in op.outputs:
            stored = declared_dims(declared[x.name]) if x.name in declared and x.type.kind == "tensor" else None
            if stored is not None and contradicts(stored, x.type.dims):
                message = f"The file stores the shape {stored} for {x.name}, which is {show(x.type.dims)}."
                yield Diagnostic(code="stale_shapes", node=op.node.name, message=message)


def _unused(model: Model) -> Iterator[Diagnostic]:
    unused = []
    for body in model.body.walk():
        read = {*body.outputs, *(name for node in body.nodes for name in node.reads)}
        unused += [stored for name, stored in body.initializers.items() if name not in read]
    if unused:
        size = byte_size(sum(stored.nbytes for stored in unused if stored.dtype in dtypes.BITS))
        message = f"No node reads the initializers {first_few([stored.name for stored in unused], 3)} ({size})."
        yield Diagnostic(code="unused_initializers", message=message)


def _twins(weights: list[Stored]) -> Iterator[Diagnostic]:
    """Only tensors whose first values agree are read in full."""
    groups = [[s for s in weights if s.nbytes >= (_SMALLEST_TWIN if len(s.shape) > 1 else _SMALLEST_VECTOR_TWIN)]]
    for chunks, size in ((0, 0), (1, 256), (None, 0)):
        split: dict[object, list[Stored]] = defaultdict(list)
        for stored in (stored for group in groups for stored in group):
            with suppress(WeightsUnavailable):
                digest = hashlib.blake2b()
                for chunk in islice(stored.chunks(size), chunks):
                    digest.update(chunk[: size or None].tobytes())
                split[stored.dtype, stored.shape, digest.digest()].append(stored)
        groups = [group for group in split.values() if len(group) > 1]
    for group in sorted(groups, key=lambda group: -group[0].nbytes * (len(group) - 1)):
        if (copies := len({tuple(stored.places()) or stored for stored in group})) > 1:
            message = f"{first_few([stored.name for stored in group], 3)} are equal: one copy would save "
            yield Diagnostic(code="duplicate_weights", message=f"{message}{byte_size(group[0].nbytes * (copies - 1))}.")


def _doubles(graph: Graph) -> Iterator[Diagnostic]:
    tensors = {*graph.inputs, *(x for op in graph.ops if not op.free for x in (*op.inputs, *op.outputs))}
    names = {x.name for x in tensors if x.dtype == onnx.TensorProto.DOUBLE}
    names |= {s.name for s in graph.model.stored() if s.dtype == onnx.TensorProto.DOUBLE and s.size > 1}
    if names:
        message = f"{first_few(sorted(names), 3)}: float64, which most accelerators run slowly or not at all."
        yield Diagnostic(code="float64_tensors", message=message)
