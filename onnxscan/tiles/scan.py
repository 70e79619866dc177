"""A scan with --tile or --volume."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from onnxscan.case import Case
from onnxscan.errors import RunError, UsageError
from onnxscan.findings import Finding
from onnxscan.graph.ir import show
from onnxscan.graph.weights import Array
from onnxscan.report import Report
from onnxscan.report.sizes import Tiling
from onnxscan.runtime.device import Device
from onnxscan.scanning.pipeline import Options, ScanResult, analyse
from onnxscan.sizing.hints import open_axes
from onnxscan.support.arguments import Request
from onnxscan.tiles.halo import tiling_of
from onnxscan.tiles.options import TileOptions
from onnxscan.tiles.plan import Lengths, TiledModel

if TYPE_CHECKING:
    from onnxscan.predict.predictor import Predictor

_NOISE = 0.005
"""A kernel may add in another order at another size, which shows in 16 bits or after a quantiser."""

UNKNOWN = "The halo of a tile is unknown, since the receptive field is not known along every spatial axis."


def in_tiles(case: Case, options: Options, asked: TileOptions) -> ScanResult:
    """Scan a model and plan its tiles. With a volume and no sample, the report is that of the largest tile."""
    is_of_a_tile = asked.volume is not None and not case.sample
    scanned = analyse(case, Options(("receptive_field",)) if is_of_a_tile else options)
    found = planned(case, scanned, asked)
    if found is None:
        scanned = analyse(case, options) if is_of_a_tile else scanned
        return scanned._replace(report=_with_a_note(scanned.report, UNKNOWN))
    model, tiling = found
    predictor = _predictor(options)
    if volume := asked.for_axes(len(model.axes)).volume:
        tiling = model.priced(tiling, volume, predictor)
    if is_of_a_tile and tiling.largest_input:
        scanned = analyse(model.case_at(tiling.largest_input), options)
    notes = model.notes_on(tiling.largest_input) if tiling.largest_input else ()
    report = replace(scanned.report, tiling=tiling, diagnostics=(*scanned.report.diagnostics, *notes))
    if predictor and not is_of_a_tile:
        report = _with_the_tiles_memory(
            report, model, tiling.largest_input or _window(case.request, model, tiling), predictor
        )
    elif report.predicted:
        report = replace(report, predicted=replace(report.predicted, memory_for="tile", time_for="tile"))
    if "measure" in options.analyses:
        report = _with_seams(report, model, case.given, options.device)
    return scanned._replace(report=report)


def _predictor(options: Options) -> "Predictor | None":
    if options.prediction is None:
        return None
    from onnxscan.predict.predictor import Predictor  # It takes a while to import.

    return Predictor(options.prediction)


def planned(case: Case, scanned: ScanResult, asked: TileOptions) -> tuple[TiledModel, Tiling] | None:
    """Plan the tiles from a report with receptive fields, or give None if those are not known well enough."""
    field = scanned.report.receptive_field
    graph = scanned.evaluation.graph
    if not (field and field._phases):
        return None
    tiling = tiling_of(graph, field, asked.for_axes(len(field._phases)))
    return TiledModel(case.prepared, case.sizes, field), tiling


def _with_a_note(report: Report, message: str) -> Report:
    return replace(report, diagnostics=(*report.diagnostics, Finding(code="unknown_tiling", message=message)))


def _with_the_tiles_memory(report: Report, model: TiledModel, extent: Lengths, predictor: "Predictor") -> Report:
    """Put a tile's predicted memory into the report. The counts and the time stay those of the report's input."""
    assert report.predicted is not None
    if extent == tuple(axis.input_length for axis in model.field._phases):
        return report
    try:
        tile = model.case_at(extent)
    except UsageError as error:
        return _with_a_note(report, f"The predicted memory is not that of a tile, since {error}.")
    own = predictor.predict(tile.graph, tile.evaluation.costs).whole
    note = f"The largest tile with its halo is {show(extent)}."
    predicted = replace(
        report.predicted,
        peak_bytes=own.peak_bytes,
        peak_range_bytes=own.peak_range_bytes,
        causes=own.causes,
        fits=own.fits,
        refusal=own.refusal,
        memory_for="tile",
        notes=(note, *report.predicted.notes),
    )
    return replace(report, predicted=predicted)


def _with_seams(report: Report, model: TiledModel, given: Mapping[str, Array], device: Device) -> Report:
    from onnxscan.tiles.seams import measured_seams  # It takes a while to import.

    assert report.tiling is not None
    try:
        seams = measured_seams(model, report.tiling, given, device)
        tiling = replace(report.tiling, seams=seams)
    except (RunError, UsageError) as error:
        return _with_a_note(report, f"The error of the tiles could not be measured: {error}.")
    if tiling.exact and (seams.error is None or seams.error > _NOISE):
        tiling = replace(tiling, exact=False, reason="a run in tiles gave another output")
    return replace(report, tiling=tiling)


def _window(request: Request, model: TiledModel, tiling: Tiling) -> Lengths:
    """Give the extent of a tile with its halo, within any size that the user gave the input."""
    names = open_axes(model.prepared.model, model.field.input)
    lengths = []
    for tile, halo, axis in zip(tiling.tile, tiling.halo, model.field._phases, strict=True):
        is_given = request.inputs or names.get(axis.input_axis) in (request.dims or {})
        lengths.append(min(tile + 2 * halo, axis.input_length) if is_given else tile + 2 * halo)
    return tuple(lengths)
