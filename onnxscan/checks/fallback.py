"""Nodes that handle data run on the CPU, although the target is a GPU."""

from collections import defaultdict
from collections.abc import Iterator

from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.backends.onnxruntime.attribute_limits import left_by_cuda
from onnxscan.backends.onnxruntime.refusals import changes_that_help, described
from onnxscan.backends.onnxruntime.support import Outcome, Support, Verdict
from onnxscan.checks.context import CheckContext
from onnxscan.graph.ir import CONSTANT
from onnxscan.ops.entry import MS
from onnxscan.predict.devices import placement_of
from onnxscan.render.prediction import placement_text
from onnxscan.report.check import Finding

_INTEGER_OPERATORS = ("Integer", "QLinear", "DynamicQuantize", "QGemm", "QAttention")
"""Parts of the names of those that onnxruntime's quantiser writes for the CPU."""


def cpu_fallbacks(context: CheckContext) -> Iterator[Finding]:
    """One for each cause, that with the most work first."""
    if context.cuda is None:
        return
    by_verdict: dict[Verdict, list[Kernel]] = defaultdict(list)
    for kernel in context.fallbacks:
        by_verdict[context.cuda.placement.verdict(kernel.lead)].append(kernel)
    by_fix: dict[str, dict[str, list[Kernel]]] = defaultdict(lambda: defaultdict(list))
    for verdict, kernels in by_verdict.items():
        what, fix = _cause_and_fix(verdict, context.cuda.placement.support)
        by_fix[fix][what] += kernels
    found = []
    for fix, causes in by_fix.items():
        kernels = [kernel for own in causes.values() for kernel in own]
        placement = placement_of(context.plan, kernels, context.costs)
        ops = sorted((op for kernel in kernels for op in kernel.ops), key=context.plan.fused.places.__getitem__)
        message = f"CUDA does not take {', nor '.join(causes)}. {placement_text(placement)}."
        finding = Finding(
            code="cpu_fallback", message=message, nodes=tuple(dict.fromkeys(op.node.name for op in ops)), fix=fix
        )
        found.append(((placement.cpu_flops_share or 0, placement.copied_bytes or 0), finding))
    yield from (finding for _, finding in sorted(found, key=lambda pair: pair[0], reverse=True))


def _cause_and_fix(verdict: Verdict, support: Support) -> tuple[str, str]:
    op, key = verdict.op, verdict.usage.config.key
    if op and (limit := left_by_cuda(op)):
        return f"{key} {limit.what}", limit.fix
    if key.startswith(MS + "nchwc."):
        return key, "Use the original file. This one was optimised for a CPU and then saved."
    if any(part in key for part in _INTEGER_OPERATORS):
        return key, "On a GPU, use the float model, or quantise only its weights, with MatMulNBits."
    if key.endswith("DequantizeLinear") and op and op.origin is CONSTANT and "tensor(int32)" in verdict.usage.inputs:
        return "DequantizeLinear on a bias in int32", "Keep the biases as floats: quantise with QuantizeBias=False."
    has_kernels = any(support.release.kernels("cuda", key, since) for since in support.release.versions(key))
    changes = changes_that_help(verdict, support, lambda other: other.outcome is Outcome.ON_CUDA)
    fix = next(changes, "Do these steps before or after the model, or write them with other operators.")
    return described(verdict.usage) if has_kernels else key, fix
