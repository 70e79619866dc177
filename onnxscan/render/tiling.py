"""A plan for tiles, as lines of a table."""

from collections.abc import Iterator, Sequence

from onnxscan.render.prediction import time_text
from onnxscan.render.text import amount, counted
from onnxscan.report.figure import Unit
from onnxscan.report.sizes import Seams, Tiling


def per_axis(figures: Sequence[float]) -> str:
    """A square field is one number."""
    texts = [str(figure) if isinstance(figure, int) else f"{figure:.4g}" for figure in figures]
    return texts[0] if len(set(texts)) == 1 else "x".join(texts)


def tiling_lines(tiling: Tiling) -> Iterator[tuple[str, str]]:
    windows = [tile + 2 * halo for tile, halo in zip(tiling.tile, tiling.halo, strict=True)]
    given = f"up to {per_axis(tiling.largest_input)}" if tiling.largest_input else per_axis(windows)
    yield "Tiles", f"{per_axis(tiling.tile)}, each starting at a multiple of {per_axis(tiling.align)}"
    yield "Halo", f"{per_axis(tiling.halo)} on each side, so the model is given {given}"
    yield "Tiled output", "exact" if tiling.exact else f"not exact: {tiling.reason}"
    if tiling.seams:
        yield "Error of the tiles", _seams_text(tiling.seams)
    if tiling.volume and tiling.padded_volume:
        padding = (
            "not padded" if tiling.volume == tiling.padded_volume else f"padded to {per_axis(tiling.padded_volume)}"
        )
        yield "Volume", f"{per_axis(tiling.volume)}, {padding}, in {counted(tiling.tiles or 0, 'tile')}"
        yield "Work", "unknown" if tiling.work_ratio is None else f"{tiling.work_ratio:.2f} times that of one pass"
    if tiling.total_ms is not None and tiling.total_range_ms:
        yield "Predicted for all", time_text(tiling.total_ms, *tiling.total_range_ms)


def _seams_text(seams: Seams) -> str:
    text = "not finite" if seams.error is None else amount(seams.error, Unit.SHARE)
    if seams.changed_share is not None:
        text += f", and the best class changes at {amount(seams.changed_share, Unit.SHARE)} of the positions"
    return f"{text} (measured on {per_axis(seams.volume)} in tiles of {per_axis(seams.tile)})"
