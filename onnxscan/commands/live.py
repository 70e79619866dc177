"""The report of an export, with the module's own classes and parameters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from onnxscan.analyses.parameters import ParameterCount, add_weights
from onnxscan.report import ModuleReport, NodeReport, Report
from onnxscan.scanning.pipeline import ScanResult


def as_of_the_module(analysed: ScanResult, module: Any) -> Report:
    report, stored = analysed.report, dict(_stored(module))
    readers = _readers(analysed, stored)
    by_node, by_module = defaultdict(list), defaultdict(list)
    for name, weights in stored.items():
        node = readers.get(name)
        by_node[node and node.name].append(weights)
        for around in _around(f"{node.module}.".lstrip(".") if node else name):
            by_module[around].append(weights)
    return replace(
        report,
        totals=replace(report.totals, **_figures(list(stored.values()))),
        nodes=tuple(replace(node, **_figures(by_node[node.name])) for node in report.nodes),
        modules=tuple(_modules(report, module, by_module)),
    )


def _stored(module: Any) -> Iterator[tuple[str, ParameterCount]]:
    """By name. A shared parameter comes once, a frozen one is not trainable, and buffers add only to the size."""
    for name, tensor in module.named_parameters():
        count = tensor.numel()
        yield (
            name,
            ParameterCount(count, 0, tensor.nbytes)
            if tensor.requires_grad
            else ParameterCount(0, count, tensor.nbytes),
        )
    for name, tensor in module.named_buffers():
        yield name, ParameterCount(0, 0, tensor.nbytes)


def _figures(held: list[ParameterCount]) -> dict[str, Any]:
    total = add_weights(held)
    return {"params": total.params, "buffers": total.buffers, "weight_bytes": total.nbytes}


def _readers(analysed: ScanResult, stored: Iterable[str]) -> dict[str, NodeReport | None]:
    """A tensor stands on a node of its own module or, if that has none, on the node that reads it, if any does."""
    nodes = {node.name: node for node in analysed.report.nodes}
    owned_weights = analysed.evaluation.structure.owned_weights
    reading = {held.tensor.name: nodes[held.owner.node.name] for held in owned_weights if held.tensor}
    last_of_module = {node.module: node for node in nodes.values()}

    def reader_of(name: str) -> NodeReport | None:
        node, owner = reading.get(name), name.rpartition(".")[0]
        return node if node and node.module == owner else last_of_module.get(owner, node)

    return {name: reader_of(name) for name in stored}


def _modules(report: Report, module: Any, inside: dict[str, list[ParameterCount]]) -> Iterator[ModuleReport]:
    """Those that hold parameters but never run come after their siblings."""
    rows = {row.path: row for row in report.modules}
    for path in [path for path in inside if path not in rows]:
        rows[path] = ModuleReport(path=path, type="", depth=path.count(".") + 1, output_shape=None)
    places = {path: place for place, path in enumerate(rows)}
    classes = {path: type(part).__name__ for path, part in module.named_modules(remove_duplicate=False)}
    for path in sorted(rows, key=lambda path: [places[each] for each in (*_around(path), path)] if path else []):
        yield replace(rows[path], type=classes.get(path, rows[path].type), **_figures(inside.get(path, [])))


def _around(name: str) -> list[str]:
    """The paths of the modules that hold it, from the whole model down."""
    parts = name.split(".")
    return [".".join(parts[:depth]) for depth in range(len(parts))]
