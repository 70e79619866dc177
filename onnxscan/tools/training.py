"""The FLOPs of a training run, from checkpoints and the samples seen with each."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

from onnxscan.errors import ModelError
from onnxscan.graph.inputs import InputShapes, batch_size
from onnxscan.graph.structure import open_model
from onnxscan.report import SCHEMA_VERSION, Diagnostic, plain
from onnxscan.scanning.pipeline import Options, analyse


def training_cost(
    schedule: Sequence[tuple[Path, int]],
    inputs: InputShapes | None,
    dims: Mapping[str, int] | None,
    convention: str,
    backward_factor: Fraction,
    batch: int | None,
) -> dict[str, Any]:
    """The JSON of `onnxscan training-cost`. `batch` is the number of samples in one forward pass as it is scanned."""
    checkpoints: list[dict[str, Any]] = []
    assumed: dict[str, int] = {}
    diagnostics: list[Diagnostic] = []
    sums: dict[str, list[Fraction]] = {}
    for path, samples in schedule:
        model = open_model(path)
        report = analyse(model, inputs, dims, Options(sparsity=True, convention=convention)).report
        unknown = [note.message for note in report.diagnostics if note.code in ("weights_missing", "unknown_sparsity")]
        if report.totals.zeroed_params is None:
            raise ModelError(f"the sparse cost of {path} is unknown. {unknown[0].partition(' Shapes and')[0]}")
        per_pass = batch or batch_size(model, report.inputs)
        weight = (1 + backward_factor) * Fraction(samples, per_pass)
        for module in report.modules:
            if module.flops is not None:
                pair = sums.setdefault(module.path, [Fraction(0), Fraction(0)])
                pair[0] += weight * (module.sparse_flops or 0)
                pair[1] += weight * module.flops
        totals = _figures(weight * (report.totals.sparse_flops or 0), weight * report.totals.flops)
        facts = {"path": str(path), "samples": samples, "batch": per_pass, "sparsity": report.totals.sparsity}
        checkpoints.append({**facts, **totals, "complete": report.complete})
        assumed |= report.assumed_dims
        diagnostics += report.diagnostics
    whole = _figures(*sums.get("", (Fraction(0), Fraction(0))))
    return {
        "schema_version": SCHEMA_VERSION,
        "convention": convention,
        "backward_factor": float(backward_factor),
        "assumed_dims": assumed,
        "complete": all(checkpoint["complete"] for checkpoint in checkpoints),
        "totals": {"samples": sum(samples for _, samples in schedule), **whole},
        "checkpoints": checkpoints,
        "modules": [
            {"path": path, "depth": path.count(".") + 1 if path else 0, **_figures(*pair)}
            for path, pair in sums.items()
        ],
        "diagnostics": plain(list(dict.fromkeys(diagnostics))),
    }


def _figures(sparse: Fraction, dense: Fraction) -> dict[str, Any]:
    return {"flops": round(sparse), "dense_flops": round(dense), "ratio": float(sparse / dense) if dense else None}
