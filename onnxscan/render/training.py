"""The result of `onnxscan training-cost` in each format."""

from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.text import scaled
from onnxscan.report.training import TrainingCost, TrainingFlops

_COLUMNS = "path", "samples", "batch", "sparsity", "flops", "dense_flops", "ratio", "complete"


def formats_for(max_depth: int) -> Formats[TrainingCost]:
    return Formats(blocks=lambda result: _blocks(result, max_depth), csv=_csv)


def _csv(result: TrainingCost) -> str:
    return to_csv(_COLUMNS, [[getattr(each, name) for name in _COLUMNS] for each in result.checkpoints])


def _blocks(result: TrainingCost, max_depth: int) -> list[Block]:
    checkpoints, totals = result.checkpoints, result.totals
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
    notes = [str(note) for note in result.diagnostics]
    tables = Grid(["Checkpoint", "Samples", "Sparsity", *headings], schedule), Grid(["Module", *headings], modules)
    return [intro, *tables, [f"{total} ({bound}{totals.dense_flops:.3g})."], notes]
