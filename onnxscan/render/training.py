"""The result of `onnxscan training-cost` in each format."""

from dataclasses import astuple, fields

from onnxscan.render.columns import assumption
from onnxscan.render.formats import to_json
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.page import page
from onnxscan.render.text import scaled
from onnxscan.report.serial import document
from onnxscan.report.training import Checkpoint, TrainingCost, TrainingFlops


def render_training(result: TrainingCost, form: str, max_depth: int, width: int | None) -> str:
    if form == "json":
        return to_json(document(result))
    checkpoints, totals = result.checkpoints, result.totals
    if form == "csv":
        return to_csv([item.name for item in fields(Checkpoint)], map(astuple, checkpoints))
    bound = "" if result.complete else "≥ "

    def figures(row: TrainingFlops) -> list[str]:
        ratio = "-" if row.ratio is None else f"{row.ratio:.3f}×"
        return [bound + scaled(row.flops), bound + scaled(row.dense_flops), ratio]

    headings = ["FLOPs", "If dense", "Ratio"]
    schedule = [
        [c.path, f"{c.samples:,}", "-" if c.sparsity is None else f"{c.sparsity:.1%}", *figures(c)] for c in checkpoints
    ]
    modules = [[m.path, *figures(m)] for m in result.modules if 0 < m.depth <= max_depth and m.dense_flops]
    batches = sorted({checkpoint.batch for checkpoint in checkpoints} - {1})
    intro = [
        f"Sparse forward FLOPs per sample × samples × (1 + {result.backward_factor:g}), "
        f"by the {result.convention} convention.",
        *assumption(result.assumed_dims),
        *(f"A forward pass is taken to hold {batch} samples. Set another number with --batch." for batch in batches),
    ]
    total = f"Training: {bound}{totals.flops:.3g} FLOPs over {totals.samples:,} samples, {figures(totals)[2]} dense"
    notes = [f"[{note.code}] {note.message}" for note in result.diagnostics]
    tables = Grid(["Checkpoint", "Samples", "Sparsity", *headings], schedule), Grid(["Module", *headings], modules)
    return page([intro, *tables, [f"{total} ({bound}{totals.dense_flops:.3g})."], notes], form, width)
