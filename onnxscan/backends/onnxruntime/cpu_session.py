"""Start a session of the model, without running it, to see what loading takes and which graph the runtime makes."""

from typing import NamedTuple

from onnxscan.analyses.cost import price
from onnxscan.backends.kernels.fused_graph import DeviceKind, FusedGraph
from onnxscan.backends.kernels.plan import Plan
from onnxscan.backends.onnxruntime.cpu_memory import LoadMemory, overhead_of
from onnxscan.errors import ModelError, RunError
from onnxscan.graph.ir import Graph
from onnxscan.graph.opening import open_model
from onnxscan.graph.signature import Role
from onnxscan.infer.inference import Inference
from onnxscan.infer.inputs import Sizes
from onnxscan.ops.entry import Kind
from onnxscan.runtime import tasks
from onnxscan.runtime.device import Device
from onnxscan.runtime.rebuild import file_to_run
from onnxscan.runtime.runner import runner_on

_SECONDS = 120


class LoadedSession(NamedTuple):
    loading: LoadMemory
    optimised: Inference | None
    """Of the graph that the runtime saved. None if it cannot save one."""

    def plan_at(self, graph: Graph) -> Plan | None:
        """For the inputs of this graph. None if the runtime's own graph leaves some size open."""
        if self.optimised is None:
            return None
        values = {tensor.name: tensor.cached for tensor in graph.inputs if tensor.cached is not None}
        own = self.optimised.graph_at(Sizes({tensor.name: tensor.type for tensor in graph.inputs}, values=values))
        plan = Plan(_as_saved(own), is_in_order=True)
        agrees = [tensor.type for tensor in own.outputs] == [tensor.type for tensor in graph.outputs]
        return plan if agrees and not plan.has_unknown_sizes and not any(op.failed for op in own.ops) else None


def _as_saved(graph: Graph) -> FusedGraph:
    """The runtime has fused it already. A convolution that adds to a tensor writes over it."""
    fused = FusedGraph(graph, lambda op: DeviceKind.CPU)
    for kernel in fused.kernels:
        if kernel.kind is Kind.CONVOLUTION and len(terms := kernel.lead.given(Role.DATA)) > 1:
            kernel.overwrites = terms[-1]
    return fused


def start_session(graph: Graph) -> LoadedSession | None:
    """None if onnxruntime does not take the model."""
    with runner_on(Device("cpu", timeout=_SECONDS)) as runner:
        try:
            job = file_to_run(graph, runner.folder / "model.onnx")
            found = runner.run(tasks.LOAD, job)
        except RunError:
            return None
        overhead = min(overhead_of(graph, found["process"]), found["resident"])
        loading = LoadMemory(overhead, found["resident"], found["peak"], found["recycled"])
        try:
            optimised = Inference(open_model(found["optimised"]), price) if found["optimised"] else None
        except ModelError:
            optimised = None
    return LoadedSession(loading, optimised)
