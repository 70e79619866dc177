"""The largest size up to which the top of the predicted range keeps to the limits at every valid size."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.case import Case, hold_against_the_module, opened, shapes_given
from onnxscan.commands.fit.limits import Limits, options_and_limits
from onnxscan.commands.fit.volume import best_tile
from onnxscan.commands.sweep.explorer import Explorer, Group
from onnxscan.errors import DeviceError, RunError, UsageError
from onnxscan.findings import Finding
from onnxscan.graph.ir import Graph
from onnxscan.infer.inputs import resolve
from onnxscan.infer.overrides import refused_input
from onnxscan.predict.options import PredictionOptions, prediction_options
from onnxscan.predict.predictor import Prediction
from onnxscan.report.fit import Fit
from onnxscan.report.sizes import ValidSizes
from onnxscan.runtime.device import Device, device_like
from onnxscan.runtime.feeds import feeds_for
from onnxscan.runtime.measure import measure_totals
from onnxscan.runtime.runner import runner_on
from onnxscan.sizing.largest import Trend, largest_that_fits, up_to_the_first_gap
from onnxscan.sizing.valid import valid_sizes
from onnxscan.support.arguments import (
    Export,
    Extent,
    InputShapes,
    InputValues,
    Request,
    SourceOrModule,
    TargetName,
    public,
)
from onnxscan.tiles.options import tile_options

_SPATIAL = "depth", "height", "width"


@public
def fit(
    model: SourceOrModule,
    vary: str | Iterable[str] | None = None,
    inputs: InputShapes | Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    target: TargetName = "cpu",
    dtype: str | None = None,
    engine: str | None = None,
    host: TargetName | None = None,
    memory: int | str | None = None,
    latency: float | str | None = None,
    volume: Extent | None = None,
    halo: Extent | None = None,
    verify: bool = False,
    timeout: float | None = None,
    threads: int | None = None,
) -> Fit:
    """Find the largest size of the dimensions in `vary` that fits the target, or `memory`, and takes at most `latency`.

    Several dimensions get one size together. `memory` is bytes or a text such as "8GB", and `latency` milliseconds
    or a text such as "20 ms". `verify` then measures the model at that size. With a `volume` in place of `vary`, it
    finds the tile that takes the least work.
    """
    tiles = tile_options(None, volume, halo)
    if (vary is None) == (tiles is None):
        raise UsageError("give either --vary, for the largest size, or --volume, for the best tile")
    prediction, limits = options_and_limits(prediction_options(target or "cpu", dtype, engine, host), memory, latency)
    device = device_like(prediction.target.kind, timeout=timeout, threads=threads)
    if verify and (prediction.dtype or prediction.engine != "onnxruntime"):
        raise UsageError("--verify runs the file as it is, in onnxruntime. Drop it, or drop --dtype and --engine")
    request, group = Request(shapes_given(model, inputs), dims, values), _names_in(vary)
    export = Export(inputs, [*group, *(dims or ()), *(_SPATIAL if tiles else ())], is_for_deployment=True)
    with opened(model, needs_weights=verify, export=export) as prepared:
        if tiles:
            result, graph = best_tile(Case(prepared, request), tiles, prediction, limits)
        else:
            result, graph = _largest(prepared, request, group, prediction, limits)
        if graph:
            hold_against_the_module(graph)
            result = _unless_refused(result, graph)
        return _verified(result, graph, device) if verify and result.dims and graph else result


def _names_in(vary: str | Iterable[str] | None) -> tuple[str, ...]:
    names = vary.split(",") if isinstance(vary, str) else vary or ()
    return tuple(dict.fromkeys(str(name).strip() for name in names))


def _largest(
    prepared: PreparedModel, request: Request, group: tuple[str, ...], prediction: PredictionOptions, limits: Limits
) -> tuple[Fit, Graph | None]:
    if both := [name for name in group if name in (request.dims or {})]:
        raise UsageError(f"the dimension {both[0]} is both varied and set with --dim. Drop one")
    resolve(prepared.model, None, dict.fromkeys(group or [""], 1))  # Raises for a name that the model lacks.
    explorer = Explorer(prepared, request, {group: []}, "standard", prediction)
    result = _search(explorer, group, limits)
    if any(name not in explorer.space.dims for name in group):
        result = _at_the_files_own_size(result, explorer, group, limits)
    return result, explorer.space.graph_at(result.predicted_at)


def _at_the_files_own_size(if_open: Fit, explorer: Explorer, group: Group, limits: Limits) -> Fit:
    """For dimensions that the file fixes."""
    own = {name: explorer.base[name] for name in group}
    graph = explorer.space.graph_at(own)
    assert graph is not None
    prediction = explorer.prediction(explorer.prepared.evaluate(graph))
    broken = limits.broken_by(prediction)
    return replace(
        if_open,
        dims=None if broken else own,
        dims_if_open=if_open.dims,
        varying_dims=None if broken else own,
        next_refusal=None,
        predicted_at=own,
        gpu_mem_limit=None if broken else limits.for_the_arena(prediction),
        limited_by=broken or "model",
        predicted=prediction.whole,
        diagnostics=tuple(note for note in if_open.diagnostics if note.code != "batch_overridden"),
    )


def _unless_refused(result: Fit, graph: Graph) -> Fit:
    """The answer may rest on another size of an axis that the file fixes, as the user's or a tile's."""
    if result.dims is None or not (refused := refused_input(graph)):
        return result
    if result.tiling:  # A plan is made before the export for it.
        return replace(result, dims_if_open=result.dims)
    refusal = f"This file does not run at that size: {refused}."
    predicted = replace(result.predicted, fits=None, refusal=refusal)
    if_open = result.dims_if_open or result.dims
    return replace(result, dims=None, varying_dims=None, dims_if_open=if_open, limited_by="model", predicted=predicted)


def _search(explorer: Explorer, group: Group, limits: Limits) -> Fit:
    @cache
    def prediction_at(size: int) -> Prediction | None:
        graph = explorer.space.graph_at(dict.fromkeys(group, size))
        return None if graph is None else explorer.prediction(explorer.prepared.evaluate(graph))._replace(timing=None)

    def fits(size: int) -> bool:
        prediction = prediction_at(size)
        return prediction is not None and not limits.broken_by(prediction)

    def is_even(smaller: int, larger: int) -> bool:
        first, last = prediction_at(smaller), prediction_at(larger)
        if limits.memory is None or first is None or last is None:
            return True
        return first.memory.rises_evenly_to(last.memory, limits.memory)

    valid = _valid_sizes(explorer, group)
    largest, beyond = up_to_the_first_gap(largest_that_fits(fits, valid), fits, valid, is_even)
    chosen = dict.fromkeys(group, valid.minimum if largest is None else largest)
    row, next_one = explorer.row(chosen), None if beyond is None else prediction_at(beyond)
    if row.predicted is None:
        raise UsageError(row.reason)
    is_unlimited = beyond is None and valid.maximum is None
    fitting = None if largest is None else prediction_at(largest)
    return Fit(
        model=explorer.prepared.model.name,
        dims=None if largest is None else chosen,
        varying_dims=None
        if largest is None
        else _when_rising(explorer, group, replace(valid, maximum=largest), limits),
        next_refusal=next_one.whole.refusal if next_one and fitting else None,
        predicted_at=chosen,
        assumed_dims={name: explorer.base[name] for name in explorer.assumed if name not in group},
        memory_limit_bytes=limits.memory,
        gpu_mem_limit=limits.for_the_arena(fitting) if fitting else None,
        latency_limit_ms=limits.latency,
        limited_by=limits.broken_by(next_one) if next_one else None if is_unlimited else "model",
        predicted=row.predicted,
        diagnostics=tuple(explorer.diagnostics),
    )


def _when_rising(explorer: Explorer, group: Group, fitting: ValidSizes, limits: Limits) -> dict[str, int]:
    """The largest size for one session that meets the smaller ones first. Its arena never shrinks."""
    limit, size = limits.memory, fitting.maximum or fitting.minimum

    @cache
    def bytes_at(size: int) -> int:
        graph = explorer.space.graph_at(dict.fromkeys(group, size))
        assert graph is not None
        return explorer.predictor.memory_of(graph, is_rising=size > fitting.minimum).high

    if limit is not None and bytes_at(size) > limit:
        size = (
            largest_that_fits(lambda each: bytes_at(each) <= limit, fitting, Trend(bytes_at, limit, size // 2)).size
            or 0
        )
    return dict.fromkeys(group, max(size, fitting.minimum))


def _valid_sizes(explorer: Explorer, group: Group) -> ValidSizes:
    takes = explorer.space.along(group)
    known = next((size for name in group if (size := explorer.base.get(name)) is not None and takes(size)), None)
    if known is None:
        raise UsageError(f"no size of {','.join(group)} was found that the model takes. See onnxscan sweep")
    return valid_sizes(takes, known)


def _verified(result: Fit, graph: Graph, device: Device) -> Fit:
    if result.gpu_mem_limit:
        device = replace(device, provider_options={"gpu_mem_limit": result.gpu_mem_limit})
    values = {tensor.name: tensor.cached for tensor in graph.inputs if tensor.cached is not None}
    try:
        with runner_on(device) as runner:
            measured = measure_totals(graph, feeds_for(graph, values), runner)
    except (RunError, DeviceError) as error:
        note = Finding(code="measure_failed", message=f"The size could not be verified: {error}.")
        return replace(result, verified=False, diagnostics=(*result.diagnostics, note))
    pairs = [(measured.loop_peak_bytes, result.memory_limit_bytes), (measured.compute_ms, result.latency_limit_ms)]
    keeps = all(limit is None or (value is not None and value <= limit) for value, limit in pairs)
    return replace(result, measured=measured, verified=keeps)
