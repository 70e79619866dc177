"""The model does not fit the target, or leaves some of its work to the CPU."""

from collections import defaultdict
from collections.abc import Iterator

from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.checks.context import CheckContext
from onnxscan.findings import Finding
from onnxscan.predict.devices import fallbacks_of, placement_of
from onnxscan.render.prediction import placement_text
from onnxscan.render.text import byte_size


def too_large(context: CheckContext) -> Iterator[Finding]:
    predicted = context.predicted
    if predicted is None or predicted.capacity_bytes is None:
        return
    room = f"{predicted.target} has {byte_size(predicted.capacity_bytes)}"
    fix = "Use smaller inputs, or a larger device. onnxscan fit finds the largest size that fits."
    if predicted.peak_bytes > predicted.capacity_bytes:
        message = f"It is predicted to take {byte_size(predicted.peak_bytes)}, and {room}."
        yield Finding(code="does_not_fit", message=message, fix=fix)
    elif (top := predicted.peak_range_bytes[1]) and top > predicted.capacity_bytes:
        message = f"It is predicted to take up to {byte_size(top)}, and {room}."
        yield Finding(code="may_not_fit", message=message, fix=fix)


def cpu_fallbacks(context: CheckContext) -> Iterator[Finding]:
    """Report the nodes that are left to the CPU: one finding for each fix, that with the most work first."""
    plan, backend = context.plan, context.backend
    if plan is None:
        return
    by_fix: dict[str, dict[str, list[Kernel]]] = defaultdict(lambda: defaultdict(list))
    for kernel in fallbacks_of(plan, backend):
        rejection = backend.rejection(kernel.lead, context.graph)
        by_fix[rejection.fix][rejection.what].append(kernel)
    found = []
    for fix, causes in by_fix.items():
        kernels = [kernel for own in causes.values() for kernel in own]
        placement = placement_of(plan, kernels, context.evaluation.costs)
        ops = sorted((op for kernel in kernels for op in kernel.ops), key=plan.fused.places.__getitem__)
        message = f"{backend.name} does not take {', nor '.join(causes)}. {placement_text(placement)}."
        nodes = tuple(dict.fromkeys(op.node.name for op in ops))
        work = placement.cpu_flops_share or 0, placement.copied_bytes or 0
        found.append((work, Finding(code="cpu_fallback", message=message, nodes=nodes, fix=fix)))
    yield from (finding for _, finding in sorted(found, key=lambda pair: pair[0], reverse=True))
