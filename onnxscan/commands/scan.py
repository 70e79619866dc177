"""Load a model, infer its shapes, run the analyses, and return a Report."""

import sys
from collections.abc import Mapping
from typing import Any

from onnxscan.case import Case, opened, shapes_given
from onnxscan.commands.live import as_of_the_module
from onnxscan.render.listing import check_view
from onnxscan.render.rows import View
from onnxscan.render.table import render_table
from onnxscan.render.text import terminal_width
from onnxscan.report import Report
from onnxscan.runtime.device import Device
from onnxscan.scanning.pipeline import Options, analyse, asked_for, asked_to_predict
from onnxscan.support.arguments import (
    Export,
    Extent,
    InputShapes,
    InputValues,
    Request,
    Sample,
    SourceOrModule,
    TargetName,
    public,
)
from onnxscan.support.torch_modules import is_torch_module
from onnxscan.tiles.options import tile_options


@public
def scan(
    model: SourceOrModule,
    inputs: InputShapes | Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    receptive_field: bool = False,
    sparsity: bool = False,
    measure: bool = False,
    tile: Extent | None = None,
    volume: Extent | None = None,
    halo: Extent | None = None,
    target: TargetName | None = None,
    dtype: str | None = None,
    engine: str | None = None,
    host: TargetName | None = None,
    convention: str = "standard",
    run: bool = False,
    sample: Sample | None = None,
    device: str = "auto",
    provider_options: Mapping[str, object] | None = None,
    timeout: float | None = None,
    threads: int | None = None,
) -> Report:
    """Count what a model costs.

    `model` is a path, a ModelProto or a torch.nn.Module, which is never changed. `inputs` gives input shapes by name,
    or a module's example inputs as tensors or shapes. `dims` holds the values of symbolic dimensions, and `values`
    those of small inputs such as flags. `target` names a device or its file, for which memory and time are predicted.
    `tile`, `volume` and `halo` plan a run in pieces. `run` executes the model once on seeded inputs, and `sample` on
    given ones, to settle shapes that depend on data. Bad input raises a subclass of OnnxScanError. A run or
    measurement that fails leaves the static report, with a diagnostic.
    """
    tiles = tile_options(tile, volume, halo)
    analyses = asked_for(receptive_field=receptive_field or tiles, sparsity=sparsity, measure=measure)
    place = Device(device, provider_options or {}, timeout, threads)
    prediction = asked_to_predict(target, dtype, engine, host)
    options = Options(analyses, convention, run or sample is not None, place, prediction)

    with opened(model, needs_weights=options.needs_weights, export=Export(inputs)) as prepared:
        case = Case(prepared, Request(shapes_given(model, inputs), dims, values), sample)
        if tiles is None:
            result = analyse(case, options)
        else:
            from onnxscan.tiles.scan import in_tiles

            result = in_tiles(case, options, tiles)
        return as_of_the_module(result, model) if is_torch_module(model) else result.report


@public
def summary(
    model: SourceOrModule,
    inputs: InputShapes | Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    max_depth: int | None = None,
    by: str = "module",
    sort: str | None = None,
    top: int | None = None,
    **options: Any,
) -> Report:
    """Scan a model, print its table, and return the report. Further options are those of `scan`."""
    view = View(by, max_depth, sort, top)
    check_view(view, options)
    report = scan(model, inputs, dims, **options)
    text = render_table(report, view, terminal_width())
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), end="")
    return report


def _notebook_table(report: Report) -> str:
    from onnxscan.render.html.model import notebook_table  # Jinja takes a while to import.

    return notebook_table(report)


Report._as_html = _notebook_table
