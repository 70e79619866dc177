"""The report of an export, with the module's own classes and parameters."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnxscan.analyses.parameters import Weights, add_weights
from onnxscan.graph.opening import open_model
from onnxscan.report import ModuleReport, NodeReport, Report
from onnxscan.scanning.pipeline import Analysed, Options, analyse
from onnxscan.tools.live.export import export


def scan_module(module: Any, inputs: Any, dims: Mapping[str, int] | None, options: Options) -> Report:
    with tempfile.TemporaryDirectory(prefix="onnxscan-") as folder:
        export(module, inputs, path := Path(folder, "module.onnx"))
        analysed = analyse(open_model(path), None, dims, options)
    stored = dict(_stored(module))
    modules = _modules(analysed.report, module, stored)
    return replace(
        analysed.report,
        model=type(module).__name__,
        totals=replace(analysed.report.totals, **_figures(list(stored.values()))),
        nodes=tuple(_nodes(analysed, stored)),
        modules=tuple(modules),
    )


def _stored(module: Any) -> Iterator[tuple[str, Weights]]:
    """By name. A shared parameter comes once, a frozen one is not trainable, and buffers add only to the size."""
    for name, tensor in module.named_parameters():
        count = tensor.numel()
        yield name, Weights(count, 0, tensor.nbytes) if tensor.requires_grad else Weights(0, count, tensor.nbytes)
    for name, tensor in module.named_buffers():
        yield name, Weights(0, 0, tensor.nbytes)


def _figures(held: list[Weights]) -> dict[str, Any]:
    total = add_weights(held)
    return {"params": total.params, "buffers": total.buffers, "weight_bytes": total.nbytes}


def _nodes(analysed: Analysed, stored: Mapping[str, Weights]) -> Iterator[NodeReport]:
    """A tensor stands on the node that reads it, or else on the last one of its module. An unused one has no node."""
    nodes, holdings = analysed.report.nodes, analysed.evaluation.course.holdings
    readers = {held.tensor.name: held.owner.node.name for held in holdings if held.tensor}
    last_of_module = {node.module: node.name for node in nodes}
    by_node: dict[str | None, list[Weights]] = defaultdict(list)
    for name, weights in stored.items():
        by_node[readers.get(name) or last_of_module.get(name.rpartition(".")[0])].append(weights)
    return (replace(node, **_figures(by_node[node.name])) for node in nodes)


def _modules(report: Report, module: Any, stored: Mapping[str, Weights]) -> Iterator[ModuleReport]:
    """Those that hold parameters but never run come after their siblings."""
    inside: dict[str, list[Weights]] = defaultdict(list)
    for name, weights in stored.items():
        for path in _around(name):
            inside[path].append(weights)
    rows = {row.path: row for row in report.modules}
    for path in [path for path in inside if path not in rows]:
        rows[path] = ModuleReport(path=path, type="", depth=path.count(".") + 1, output_shape=None)
    places = {path: place for place, path in enumerate(rows)}
    classes = {path: type(part).__name__ for path, part in module.named_modules(remove_duplicate=False)}
    for path in sorted(rows, key=lambda path: [places[each] for each in (*_around(path), path)] if path else []):
        yield replace(rows[path], type=classes.get(path, rows[path].type), **_figures(inside[path]))


def _around(name: str) -> list[str]:
    """The paths of the modules that hold it, from the whole model down."""
    parts = name.split(".")
    return [".".join(parts[:depth]) for depth in range(len(parts))]
