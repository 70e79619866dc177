"""Gather an evaluation and the results of further analyses into a Report."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from typing import Any

from onnxscan.analyses.context import AnalysisResult
from onnxscan.analyses.cost import FREE
from onnxscan.analyses.liveness import alive_at
from onnxscan.analyses.parameters import OwnedWeight, ParameterCount, add_weights
from onnxscan.analyses.prepared import Evaluation
from onnxscan.graph import dtypes
from onnxscan.graph.ir import ABSENT, Tensor
from onnxscan.graph.model import Model, Node
from onnxscan.report import LiveTensor, NodeReport, Report, StaticMemory, TensorInfo
from onnxscan.report.analyses import OnTotals
from onnxscan.scanning.module_rows import module_rows
from onnxscan.support.part import Part

_UNCOUNTED = {"macs": None, "flops": None, "dmas": None, "bytes_moved": None, "complete": False}


def assemble(evaluation: Evaluation, results: Mapping[str, AnalysisResult]) -> Report:
    graph, costs, analyses = evaluation.graph, evaluation.costs, tuple(results)
    nodes = _node_rows(evaluation, list(results.values()))
    modules = module_rows(evaluation, nodes, analyses)
    further_totals = {item.name: getattr(modules[0], item.name) for item in fields(OnTotals)}
    further_notes = [note for found in results.values() for note in found.diagnostics]
    return Report(
        model=graph.model.name,
        exporter=_exporter(graph.model),
        opset=graph.model.opsets[""],
        ir_version=graph.model.proto.ir_version,
        convention=costs.convention,
        inputs=tuple(map(_info, graph.inputs)),
        outputs=tuple(map(_info, graph.outputs)),
        assumed_dims=graph.assumed_dims,
        complete=costs.complete,
        totals=replace(evaluation.totals, **further_totals),
        memory=_memory(evaluation),
        nodes=tuple(nodes),
        modules=tuple(modules),
        diagnostics=(*evaluation.structure.diagnostics, *graph.diagnostics, *costs.diagnostics, *further_notes),
        analyses=analyses,
        _graph_name=str(graph.model.proto.graph.name),
        **_fields_of(found.of_model for found in results.values()),
    )


def _fields_of(parts: Iterable[Part | None]) -> dict[str, Any]:
    """A report and its rows inherit from their parts, so the fields of these are theirs as well."""
    return {name: value for part in parts if part for name, value in vars(part).items()}


def _node_rows(evaluation: Evaluation, results: list[AnalysisResult]) -> list[NodeReport]:
    """This runs for every node, so a row is given only the fields that differ from their defaults."""
    graph, owned_weights, live = evaluation.graph, _weights_by_node(evaluation), _live_bytes(evaluation)
    uncertain = {graph.ops[place].node for place in evaluation.liveness.uncertain}
    paths = [""] * len(graph.last_visits)
    for module in evaluation.structure.modules:
        for place in module.own:
            paths[place] = module.path
    rows, work_of = [], evaluation.costs.of_nodes
    for place, (node, op) in enumerate(graph.last_visits.items()):
        config, work = node.config, work_of[node]
        row: dict[str, Any] = {
            "name": node.name,
            "op_type": config.op_type,
            "domain": config.domain,
            "module": paths[place],
            "outputs": _infos(op.outputs),
            "activation_bytes": live[place],
        }
        if work is None:
            row |= _UNCOUNTED
        elif work is not FREE:
            row["macs"], row["flops"], row["dmas"], row["bytes_moved"], _ = work
        if held := owned_weights.get(node):
            row["params"], row["buffers"], row["weight_bytes"] = held.params, held.buffers, held.nbytes
        if node in uncertain:
            row["activations_complete"] = False
        if results:
            row |= _fields_of(found.of_nodes.get(node) for found in results)
        rows.append(NodeReport.of(row))
    return rows


def _weights_by_node(evaluation: Evaluation) -> dict[Node, OwnedWeight | ParameterCount]:
    found: dict[Node, OwnedWeight | ParameterCount] = {}
    for held in evaluation.structure.owned_weights:
        node = held.owner.node
        found[node] = add_weights([found[node], held]) if node in found else held
    return found


def _live_bytes(evaluation: Evaluation) -> list[int]:
    """For each node, the most over its visits."""
    graph, live = evaluation.graph, evaluation.liveness.live_bytes
    if len(graph.ops) == len(graph.last_visits):
        return live
    most: dict[Node, int] = {}
    for op, size in zip(graph.ops, live, strict=True):
        most[op.node] = max(size, most.get(op.node, 0))
    return [most[node] for node in graph.last_visits]


def _memory(evaluation: Evaluation) -> StaticMemory:
    graph, alive = evaluation.graph, evaluation.liveness
    at_the_peak = alive_at(alive.peak or 0, graph, evaluation.structure.lifetimes)
    tensors = tuple(LiveTensor(name=x.name, shape=_info(x).shape, bytes=size) for x, size in at_the_peak if size != 0)
    with_workspaces = [alive.live_bytes[place] + size for place, size in alive.workspace_bytes.items()]
    return StaticMemory(
        peak_node=None if alive.peak is None else graph.ops[alive.peak].node.name,
        peak_tensors=tensors,
        workspace_bytes=max(alive.workspace_bytes.values(), default=0),
        estimate_bytes=evaluation.structure.weights.nbytes + max([alive.peak_bytes, *with_workspaces]),
    )


def _infos(tensors: tuple[Tensor, ...]) -> tuple[TensorInfo, ...]:
    return tuple(map(_info, tensors if ABSENT not in tensors else [x for x in tensors if x is not ABSENT]))


def _info(tensor: Tensor) -> TensorInfo:
    tensor_type = tensor.type
    if tensor_type.kind == "tensor":
        return TensorInfo(tensor.name, tensor_type.dims, dtypes.NAMES.get(tensor_type.dtype))
    return TensorInfo(tensor.name, None, "optional" if tensor_type.kind == "absent" else tensor_type.kind)


def _exporter(model: Model) -> str | None:
    proto = model.proto
    if model.from_mxnet:
        return "mxnet"
    name = f"{proto.producer_name} {proto.producer_version}".strip()
    if proto.producer_name == "pytorch":
        dynamo = any(
            str(entry.key).startswith("pkg.torch") for node in model.body.nodes[:50] for entry in node.metadata
        )
        return f"{name} ({'dynamo' if dynamo else 'TorchScript'})"
    return name or None
