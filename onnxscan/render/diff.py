"""The result of `onnxscan diff` in each format."""

from typing import Any

from onnxscan.render.columns import assumption
from onnxscan.render.formats import to_json
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.page import Block, page
from onnxscan.render.text import byte_size, scaled
from onnxscan.report import STORED

_ROWS = 15
_FIGURES = {"macs": "MACs", "flops": "FLOPs", "params": "Params", "dmas": "DMAs"}
_TOTALS = _FIGURES | {
    "weight_bytes": "Model size",
    "bytes_moved": "Bytes moved",
    "peak_activation_bytes": "Peak activations",
    "sparse_macs": "Sparse MACs",
    "sparse_flops": "Sparse FLOPs",
}


def render_diff(result: dict[str, Any], form: str, width: int | None) -> str:
    if form == "json":
        return to_json(result)
    if form == "csv":
        rows = [["total", "", name, *change.values()] for name, change in result["totals"].items()]
        for group in ("operators", "modules"):
            rows += [[group[:-1], row["name"], name, *row[name].values()] for row in result[group] for name in _FIGURES]
        return to_csv(["group", "name", "figure", "a", "b", "change"], rows)
    totals = [
        [label, *(_total(name, change[key], key, result["lower_bounds"]) for key in change), _share(change)]
        for name, label in _TOTALS.items()
        if (change := result["totals"].get(name))
    ]
    blocks: list[Block] = [
        [f"A: {result['a']}", f"B: {result['b']}", *assumption(result["assumed_dims"]), *result["notes"]],
        Grid(["Total", "A", "B", "Change", "%"], totals),
    ]
    for group, heading in (("operators", "Operator"), ("modules", "Module")):
        changed = result[group]
        rows = [
            [
                row["name"] or "(top level)",
                row["status"],
                *(_amount(name, row[name]["change"], True) for name in _FIGURES),
            ]
            for row in changed[:_ROWS]
        ]
        blocks.append(Grid([heading, "Status", *_FIGURES.values()], rows, 2))
        blocks.append(
            [f"And {len(changed) - _ROWS:,} more {group}, which --format json lists."] * (len(changed) > _ROWS)
        )
    blocks.append([] if result["operators"] or result["modules"] else ["No operator or module changed in cost."])
    return page(blocks, form, width)


def _total(name: str, value: int | None, key: str, lower_bounds: list[str]) -> str:
    is_bound = key in lower_bounds and name not in STORED and value is not None
    return "≥" * is_bound + _amount(name, value, signed=key == "change")


def _amount(name: str, value: int | None, signed: bool) -> str:
    if value is None:
        return "?"
    return "+" * (signed and value > 0) + (byte_size(value) if "bytes" in name else scaled(value, gap=""))


def _share(change: dict[str, Any]) -> str:
    return f"{change['change'] / change['a']:+.1%}" if change["a"] and change["change"] else ""
