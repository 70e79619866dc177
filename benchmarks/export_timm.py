"""Export the timm models of the published times into the ignored folder models/big/timm: export_timm.py [--weights]

Needs torch and timm. Nothing is downloaded: the weights are random, and are left out unless they are asked for.
"""

import csv
import io
import sys
from pathlib import Path

import onnx
import timm
import torch
from timing import BIG, PUBLISHED


def export(
    module: torch.nn.Module, side: int, path: Path, with_weights: bool = False, has_open_batch: bool = True
) -> None:
    """Weights that are left out still have their shapes, which is all that a prediction needs."""
    exported, example = io.BytesIO(), torch.zeros(1 + has_open_batch, 3, side, side)
    axes = {"input": {0: "batch"}} if has_open_batch else None
    torch.onnx.export(module.eval(), (example,), exported, input_names=["input"], dynamic_axes=axes, dynamo=False)
    model = onnx.load_from_string(exported.getvalue())
    path.parent.mkdir(parents=True, exist_ok=True)
    weights = path.with_suffix(".weights")
    onnx.save(model, path, save_as_external_data=not with_weights, location=weights.name)
    weights.unlink(missing_ok=True)


def untrained(name: str) -> torch.nn.Module:
    torch.manual_seed(0)
    return with_distinct_weights(timm.create_model(name, exportable=True))


def with_distinct_weights(module: torch.nn.Module) -> torch.nn.Module:
    """The exporter would store equal ones once."""
    for parameter in module.parameters():
        parameter.data += 1e-3 * torch.randn_like(parameter)
    return module


if __name__ == "__main__":
    rows = csv.DictReader((PUBLISHED / "timm_gpu_times.csv").read_text("utf-8").splitlines())
    for name, side in {row["model"]: int(row["side"]) for row in rows}.items():
        print(name, flush=True)
        export(untrained(name), side, BIG / "timm" / f"{name}.onnx", "--weights" in sys.argv)
