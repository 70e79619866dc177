"""Gather what the analyses found about each op into the rows of a Report."""

from collections import defaultdict
from dataclasses import fields
from typing import Any

from onnxscan.cost.count import Costs
from onnxscan.graph import dtypes
from onnxscan.graph.ir import ABSENT, Op, Origin, Tensor
from onnxscan.graph.modules import ModulePath, Modules, recover
from onnxscan.graph.parameters import Holding
from onnxscan.graph.structure import Model, Node
from onnxscan.memory.liveness import Liveness, liveness
from onnxscan.report import COSTS, ModuleReport, NodeReport, Report, TensorInfo, Totals, add_up, is_idle
from onnxscan.report.memory import LiveTensor, StaticMemory
from onnxscan.scanning.findings import Findings


def assemble(findings: Findings, held: list[Holding]) -> Report:
    graph, costs = findings.graph, findings.costs
    modules, alive = recover(graph), liveness(graph)
    visits = graph.visits
    holdings: dict[Node, list[Holding]] = defaultdict(list)
    for holding in held:
        holdings[holding.owner.node].append(holding)
    rows = {
        node: NodeReport(
            name=node.name,
            op_type=node.op_type,
            domain=node.domain,
            module=".".join(modules.paths[node]),
            outputs=tuple([_info(tensor) for tensor in ops[-1].outputs if tensor is not ABSENT]),
            **_weights(holdings.get(node, [])),
            **_costs(ops, costs),
            activation_bytes=max([alive.live_bytes.get(op, 0) for op in ops]),
            **findings.of_nodes.get(node, {}),
        )
        for node, ops in visits.items()
    }
    nodes = tuple(rows.values())
    whole = add_up(nodes)
    totals: dict[str, Any] = {item.name: whole.get(item.name) for item in fields(Totals)}
    totals |= {name: whole[name] or 0 for name in COSTS}  # Lower bounds, even if nothing could be counted.
    totals["peak_activation_bytes"] = whole["activation_bytes"]
    return Report(
        model=graph.model.path.name if graph.model.path else None,
        exporter=_exporter(graph.model),
        opset=graph.model.opsets[""],
        convention=costs.convention,
        inputs=tuple(map(_info, graph.inputs)),
        outputs=tuple(map(_info, graph.outputs)),
        assumed_dims=graph.assumed_dims,
        complete=whole["complete"],
        totals=Totals(**totals),
        memory=_memory(alive, totals["weight_bytes"]),
        nodes=nodes,
        modules=_modules(rows, modules, {node for node, ops in visits.items() if ops[-1].origin is Origin.DATA}),
        diagnostics=(*graph.diagnostics, *costs.diagnostics, *findings.diagnostics),
        analyses=tuple(findings.analyses),
        **findings.of_report,
    )


def _memory(alive: Liveness, weight_bytes: int) -> StaticMemory:
    working = (size + alive.workspace_bytes.get(op, 0) for op, size in alive.live_bytes.items())
    return StaticMemory(
        peak_node=alive.peak.node.name if alive.peak else None,
        peak_tensors=tuple(
            LiveTensor(name=x.name, shape=_info(x).shape, bytes=size) for x, size in alive.at_peak[:5] if size
        ),
        workspace_bytes=max(alive.workspace_bytes.values(), default=0),
        estimate_bytes=weight_bytes + max(working, default=0),
    )


def _info(tensor: Tensor) -> TensorInfo:
    form = tensor.form
    if form.kind == "tensor":
        return TensorInfo(name=tensor.name, shape=form.dims, dtype=dtypes.NAMES.get(form.dtype))
    return TensorInfo(name=tensor.name, shape=None, dtype="optional" if form.kind == "absent" else form.kind)


def _weights(holdings: list[Holding]) -> dict[str, Any]:
    return {
        "params": sum([holding.params for holding in holdings]),
        "buffers": sum([holding.buffers for holding in holdings]),
        "weight_bytes": sum([holding.nbytes for holding in holdings]),
    }


def _costs(ops: list[Op], costs: Costs) -> dict[str, Any]:
    if (figures := costs.of_all(ops)) is None:
        return {**dict.fromkeys(COSTS), "complete": False}
    return {**dict(zip(COSTS, figures, strict=False)), "complete": True}


def _modules(rows: dict[Node, NodeReport], modules: Modules, on_data: set[Node]) -> tuple[ModuleReport, ...]:
    members: dict[ModulePath, list[Node]] = {(): []}
    for node in rows:
        path = modules.paths[node]
        for depth in range(len(path) + 1):
            members.setdefault(path[:depth], []).append(node)
    # Exporters put constants first, so a module's place is that of its first node that works on data.
    position = {node: index for index, node in enumerate(rows)}
    first = {path: next((position[n] for n in nodes if n in on_data), len(rows)) for path, nodes in members.items()}
    created = {path: (first[path], index) for index, path in enumerate(members)}
    parents = {path[:-1] for path in members if path}
    reports = []
    for path in sorted(members, key=lambda path: [created[path[:depth]] for depth in range(1, len(path) + 1)]):
        inside = [rows[node] for node in members[path]]
        results = [rows[node].outputs for node in members[path] if node in on_data or not is_idle(rows[node])]
        last = next((outputs[0] for outputs in reversed(results) if outputs), None)
        reports.append(
            ModuleReport(
                path=".".join(path),
                type=modules.classes.get(path) or ("Module" if path in parents or not path else _kind(inside)),
                depth=len(path),
                output_shape=last.shape if last else None,
                **add_up(inside),
            )
        )
    return tuple(reports)


def _kind(nodes: list[NodeReport]) -> str:
    """Name a module of unknown class by what it does."""
    kinds = list(dict.fromkeys(node.op_type for node in [n for n in nodes if not is_idle(n)] or nodes[-1:]))
    products = [node.op_type for node in nodes if node.macs]
    return "+".join(kinds) if len(kinds) <= 2 else products[0] if len(products) == 1 else "Module"


def _exporter(model: Model) -> str | None:
    proto = model.proto
    if model.from_mxnet:
        return "mxnet"
    name = f"{proto.producer_name} {proto.producer_version}".strip()
    if proto.producer_name == "pytorch":
        dynamo = any(
            str(entry.key).startswith("pkg.torch") for node in proto.graph.node[:50] for entry in node.metadata_props
        )
        return f"{name} ({'dynamo' if dynamo else 'TorchScript'})"
    return name or None
