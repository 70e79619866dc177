"""The tile with which a volume takes the least work, among those that keep to the limits."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from math import log, prod
from typing import NamedTuple

from onnxscan.case import Case
from onnxscan.commands.fit.limits import Limits
from onnxscan.errors import UsageError
from onnxscan.graph.ir import Graph
from onnxscan.predict.options import PredictionOptions
from onnxscan.predict.predictor import Prediction, Predictor
from onnxscan.report.fit import Fit
from onnxscan.scanning.pipeline import Options, analyse
from onnxscan.sizing.hints import open_axes
from onnxscan.tiles.options import TileOptions
from onnxscan.tiles.pieces import given_lengths, rounded_up
from onnxscan.tiles.plan import Lengths
from onnxscan.tiles.scan import UNKNOWN, planned

_ARENA_STEP = 1.5
"""A tile may fit although one with so many times fewer positions does not, since the arena grows in jumps."""
_AFTER_A_FAILURE = 0.985
"""Each tile that does not fit lowers that bound, so that only some tens are tried."""
_MOST_PLANS, _MOST_TILES = 100_000, 512
"""The second is for one axis."""


class _Cut(NamedTuple):
    """One way to cut an axis."""

    tile: int
    longest: int
    """Of a tile with its halo."""
    total: int
    pieces: int


def best_tile(
    case: Case, asked: TileOptions, prediction: PredictionOptions, limits: Limits
) -> tuple[Fit, Graph | None]:
    """With the graph of its largest tile. The limits are for one tile."""
    scanned = analyse(case, Options(("receptive_field",)))
    found = planned(case, scanned, asked)
    if found is None:
        raise UsageError(f"{UNKNOWN} Use --vary to find the largest input")
    (model, tiling), predictor = found, Predictor(prediction)
    volume = asked.for_axes(len(tiling.align)).volume or ()
    axes = zip(rounded_up(volume, tiling.align), tiling.halo, tiling.align, strict=True)
    most_cuts = round(_MOST_PLANS ** (1 / len(volume)))
    plans = sorted(product(*(_thinned(list(_cuts(*axis)), most_cuts) for axis in axes)), key=_work)

    @cache
    def prediction_at(extent: Lengths) -> Prediction:
        tile = model.case_at(extent)
        return predictor.predict(tile.graph, tile.evaluation.costs)._replace(timing=None)

    def is_too_large(extent: Lengths) -> bool:
        return limits.broken_by(prediction_at(extent)) is not None

    extents = sorted({_largest(plan) for plan in plans}, key=lambda extent: (prod(extent), extent))
    first_too_large = extents[min(bisect_left(extents, True, key=is_too_large), len(extents) - 1)]
    best, most_positions = None, _ARENA_STEP * prod(first_too_large)
    for each in plans:
        if prod(_largest(each)) > most_positions:
            continue
        if not is_too_large(_largest(each)):
            best = each
            break
        most_positions = max(_AFTER_A_FAILURE * most_positions, prod(extents[0]))
    plan = best or next(plan for plan in plans if _largest(plan) == extents[0])
    extent, names = _largest(plan), open_axes(case.model, model.field.input)
    dims = {
        names.get(axis, f"{model.field.input}[{axis}]"): size for axis, size in zip(model.axes, extent, strict=True)
    }
    beyond = prediction_at(first_too_large).whole.refusal if best else None
    result = Fit(
        model=scanned.report.model,
        dims=dims if best else None,
        next_refusal=beyond,
        predicted_at=dims,
        assumed_dims={name: size for name, size in scanned.report.assumed_dims.items() if name not in dims},
        memory_limit_bytes=limits.memory,
        gpu_mem_limit=limits.for_the_arena(prediction_at(extent)) if best else None,
        latency_limit_ms=limits.latency,
        limited_by=limits.broken_by(prediction_at(first_too_large if best else extent)),
        predicted=prediction_at(extent).whole,
        tiling=model.priced(replace(tiling, tile=tuple(cut.tile for cut in plan)), volume, predictor) if best else None,
        diagnostics=(*(x for x in scanned.report.diagnostics if x.code == "no_cost_rule"), *model.notes_on(extent)),
    )
    return result, model.case_at(extent).graph


def _cuts(length: int, halo: int, align: int) -> Iterator[_Cut]:
    """Without those that another beats in both its longest piece and its total."""
    cuts = []
    for tile in _tiles(length, align):
        lengths = given_lengths(length, tile, halo)
        cuts.append(_Cut(tile, max(lengths), sum(size * count for size, count in lengths.items()), lengths.total()))
    least = float("inf")
    for cut in sorted(cuts, key=lambda cut: (cut.longest, cut.total, cut.pieces)):
        if cut.total < least or (not halo and cut.tile == rounded_up([-(-length // cut.pieces)], [align])[0]):
            least = cut.total
            yield cut


def _tiles(length: int, align: int) -> Iterable[int]:
    """All, or along a long axis those that cut it evenly into numbers of pieces which rise by a fixed ratio."""
    steps = length // align
    if steps <= _MOST_TILES:
        return range(align, length + 1, align)
    counts = {round(steps ** (rung / _MOST_TILES)) for rung in range(_MOST_TILES + 1)}
    return sorted({-(-steps // count) * align for count in counts})


def _thinned(cuts: list[_Cut], most: int) -> list[_Cut]:
    """The longest of each band of lengths. The bands rise by a fixed ratio, and the shortest cut stays."""
    if len(cuts) <= most:
        return cuts
    band = log(cuts[-1].longest / cuts[0].longest) / most
    return [cuts[0], *{int(log(cut.longest / cuts[0].longest) / band): cut for cut in cuts[1:]}.values()]


def _largest(plan: tuple[_Cut, ...]) -> Lengths:
    return tuple(cut.longest for cut in plan)


def _work(plan: tuple[_Cut, ...]) -> tuple[int, int]:
    """The positions that are computed, and then the tiles."""
    return prod(cut.total for cut in plan), prod(cut.pieces for cut in plan)
