"""Where each node of a plan runs, and what leaves the back end's device."""

from onnxscan.analyses.cost import Costs
from onnxscan.backends.backend import Backend
from onnxscan.backends.kernels.fused_graph import COPY, DeviceKind, Kernel
from onnxscan.backends.kernels.plan import Plan
from onnxscan.graph.ir import Operation, Origin, Tensor
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Role
from onnxscan.report.predict import Placement


def devices_of(plan: Plan, backend: Backend) -> dict[Node, DeviceKind]:
    """A node that the runtime removes, or computes while it loads, is left out."""
    fused = plan.fused
    found = {op: kernel.device for kernel in fused.kernels if not kernel.is_removed for op in kernel.ops}
    on_the_cpu: set[Tensor] = set()
    for op in fused.graph.ops:
        if fused.has_open_sizes and op.origin is Origin.SHAPE and op not in found:
            stays = _stays_on_the_cpu(op, on_the_cpu) or not backend.accepts(op)
            found[op] = DeviceKind.CPU if stays else backend.device
            if stays or op.signature.looks_only:
                on_the_cpu.update(op.outputs)
    return {op.node: device for op, device in found.items()}


def _stays_on_the_cpu(op: Operation, on_the_cpu: set[Tensor]) -> bool:
    """Arithmetic on shapes does, until a shape is used as one."""
    computed = [tensor for tensor in op.inputs if tensor.origin is not Origin.CONSTANT]
    return on_the_cpu.issuperset(computed) and set(op.given(Role.CONTROL)).isdisjoint(computed)


def fallbacks_of(plan: Plan, backend: Backend) -> list[Kernel]:
    """The kernels that handle data on another device than the back end's."""
    return [
        each for each in plan.fused.kernels if each.device is not backend.device and each.ops and not each.is_removed
    ]


def placement_of(plan: Plan, fallbacks: list[Kernel], costs: Costs) -> Placement:
    """Of these fallbacks, with the copies that they cause."""
    nodes = {op.node: None for kernel in fallbacks for op in kernel.ops}
    leads = {kernel.lead for kernel in fallbacks}
    copies = [kernel for kernel in plan.fused.kernels if kernel.name == COPY and kernel.lead in leads]
    works = [costs.of_nodes.get(node) for node in nodes]
    flops, total = sum(work.flops for work in works if work), costs.total.flops if nodes else 0
    has_sizes = all(copy.writes[0].type.known and copy.lead.repeat is not None for copy in copies)
    return Placement(
        cpu_nodes=len(nodes),
        cpu_flops_share=(flops / total if total else 0.0) if costs.complete or not nodes else None,
        copies=sum(copy.lead.repeat or 1 for copy in copies),
        copied_bytes=sum((copy.lead.repeat or 0) * plan.nbytes(copy.writes[0]) for copy in copies)
        if has_sizes
        else None,
    )
