"""Compare two sides on the same inputs."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from onnxscan.errors import RunError, UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.types import declared_dims
from onnxscan.graph.weights import Array
from onnxscan.infer.given import InputValues
from onnxscan.infer.inputs import InputShapes, resolve
from onnxscan.ops.idioms import mxnet_fault
from onnxscan.render.comparison import render_comparison
from onnxscan.report.comparison import Comparison, Match, OutputDifference
from onnxscan.runtime.feeds import feeds_for, seeded_notes
from onnxscan.runtime.samples import Sample, match_inputs, read_arrays, shapes_for
from onnxscan.scanning.prepared import PreparedModel
from onnxscan.sizing.choose import Request
from onnxscan.support.arguments import public
from onnxscan.support.progress import Progress
from onnxscan.tools.compare.arrays import Tolerance, match
from onnxscan.tools.compare.sides import LiveModule, OnnxSide, Recorded, side_of
from onnxscan.tools.compare.trace import trace

Side = OnnxSide | Recorded | LiveModule


@public
def compare(
    a: Any,
    b: Any = None,
    *,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    values: InputValues | None = None,
    sample: Sample | None = None,
    seed: int = 0,
    atol: float | None = None,
    rtol: float | None = None,
    devices: Sequence[str] | None = None,
    timeout: float | None = None,
    threads: int | None = None,
) -> Comparison:
    """Do two sides give the same outputs, and if not, where do they part?

    A side is an ONNX model (a path or a ModelProto), a torch.nn.Module, or recorded inputs and outputs (an .npz
    file or a dict). At least one is an ONNX model. With `devices`, such as ("cpu", "cuda"), `b` may be left out.
    """
    tolerance, places = Tolerance(atol, rtol), _devices(devices, b)
    sides = side_of(a), side_of(a if b is None else b)
    models = [side for side in sides if isinstance(side, OnnxSide)]
    if not models:
        raise UsageError("at least one side must be an ONNX model")
    with (
        tempfile.TemporaryDirectory(prefix="onnxscan-") as folder,
        Progress("Comparing", 3) as progress,
        ExitStack() as files,
    ):
        for number, side in enumerate(sides):
            if isinstance(side, OnnxSide):
                files.enter_context(side.model.files.unchanged())
                side.place(places[number], timeout, threads, Path(folder, str(number)))
                side.seed = seed
                side.label += f" on {places[number]}" if devices else ""
        other = next(side for side in sides if side is not models[0])
        matches, notes = feed(models[0], other, inputs, dims, values, sample, seed)
        if models[0] is not sides[0]:
            matches = [replace(pair, name=pair.other_name, other_name=pair.name) for pair in matches]
        narrow = [dtypes.NAMES[side.narrow_type] for side in models if side.narrow_type]
        tolerance = replace(tolerance, computed_in=min(narrow, default=None))
        notes += tuple(_rounding_note(side) for side in models if side.is_simulated)
        labels, assumed = (sides[0].label, sides[1].label), models[0].graph.assumed_dims
        result = Comparison(agree=False, sides=labels, assumed_dims=assumed, inputs=tuple(matches), notes=notes)
        found = []
        for side in sides:
            try:
                found.append(_outputs(side, models[0]))
            except RunError as error:
                return replace(
                    result, error=f"{side.label} does not run: {error}", notes=(*notes, *_hints(models, None))
                )
            progress.advance()
        outputs = tuple(_differences(found[0], found[1], tolerance))
        if outputs and all(output.agree for output in outputs):
            return replace(result, agree=True, outputs=outputs)
        result = replace(result, outputs=outputs, notes=(*notes, *_hints(models, outputs)))
        return _traced(result, models, tolerance) if len(models) == 2 else result


def assert_agree(a: Any, b: Any = None, **options: Any) -> Comparison:
    """`compare` for tests: raises AssertionError, with the table as its message, unless the sides agree."""
    __tracebackhide__ = True  # pytest then shows the caller's line.
    comparison = compare(a, b, **options)
    if not comparison.agree:
        raise AssertionError(render_comparison(comparison, "table", 120))
    return comparison


def _rounding_note(side: OnnxSide) -> str:
    dtype = dtypes.NAMES[side.narrow_type or 0]
    return f"{side.label} was computed as on a GPU: each {dtype} result was rounded, which the CPU provider skips."


def _devices(devices: Sequence[str] | None, b: Any) -> Sequence[str]:
    names = devices.replace(",", " ").split() if isinstance(devices, str) else list(devices or ["cpu"])
    if len(names) not in (1, 2) or (b is None and len(names) != 2):
        raise UsageError("name two things to compare, or one model and two devices, as in --devices cpu,cuda")
    return names[0], names[-1]


def feed(
    main: OnnxSide,
    other: Side,
    inputs: InputShapes | None,
    dims: Mapping[str, int] | None,
    values: InputValues | None,
    sample: Sample | None,
    seed: int,
) -> tuple[list[Match], tuple[str, ...]]:
    """Settle the inputs on the first ONNX side, and give the other the same. Also gives notes on seeded values."""
    names = main.model.inputs
    given = {} if sample is None else match_inputs(main.model, read_arrays(sample))
    if isinstance(other, Recorded):
        if sample is not None:
            raise UsageError(f"the inputs are those of {other.label}, which its outputs belong to. Drop --sample")
        recorded = other.take_inputs(names, main.model.body.outputs)
        matches = match(names, list(recorded))
        given = {pair.name: recorded[pair.other_name] for pair in matches if pair.name and pair.other_name}
    elif isinstance(other, OnnxSide):
        matches = match(names, other.model.inputs)
    else:
        matches = [Match(name=name, other_name=f"argument {i}", matched_by="position") for i, name in enumerate(names)]
    if lone := next((pair for pair in matches if not pair.matched_by), None):
        owner, lacking = (main, other) if lone.name else (other, main)
        raise UsageError(
            f"{owner.label} has the input {lone.name or lone.other_name}, but {lacking.label} has none for it"
        )
    prepared, shapes = PreparedModel(main.model), shapes_for(main.model, given, inputs, values)
    if isinstance(other, OnnxSide):
        dims = {**_fixed_by(other, main, matches, resolve(main.model, shapes, dims, values).assumed), **(dims or {})}
    sizes, main.graph, *_ = prepared.choose(Request(shapes, dims, values))
    given = sizes.values | given
    main.feeds = feeds_for(main.graph, given, seed, signed=True, widens=main.is_on_the_cpu)
    if isinstance(other, OnnxSide):
        theirs = {pair.other_name: main.feeds[pair.name] for pair in matches if pair.name and pair.other_name}
        shapes = {name: array.shape for name, array in theirs.items()}
        other.graph = PreparedModel(other.model).choose(Request(shapes)).graph
        other.feeds = feeds_for(other.graph, theirs, widens=other.is_on_the_cpu)
    return matches, tuple(note.message for note in seeded_notes(main.graph, given, main.feeds))


def _fixed_by(other: OnnxSide, main: OnnxSide, matches: list[Match], assumed: Mapping[str, int]) -> dict[str, int]:
    """The sizes that one model leaves open and the other fixes."""
    fixed = {}
    for pair in matches:
        ours = declared_dims(main.model.body.declared[str(pair.name)]) or ()
        theirs = declared_dims(other.model.body.declared[str(pair.other_name)]) or ()
        for axis, (dim, size) in enumerate(zip(ours, theirs, strict=False)):
            symbol = str(dim or f"{pair.name}[{axis}]")
            if symbol in assumed and isinstance(size, int):
                fixed[symbol] = size
    return fixed


def _outputs(side: Side, main: OnnxSide) -> dict[str, Array]:
    if isinstance(side, OnnxSide):
        return {name: np.load(path) for name, path in side.run().items()}
    if isinstance(side, LiveModule):
        return side.run(main.feeds)
    return side.arrays


def _differences(ours: dict[str, Array], theirs: dict[str, Array], tolerance: Tolerance) -> Iterator[OutputDifference]:
    for pair in match(list(ours), list(theirs)):
        if pair.name is None or pair.other_name is None:
            reason = f"the {'first' if pair.name is None else 'other'} side has no such output"
            yield OutputDifference(**vars(replace(pair, name=pair.name or pair.other_name)), agree=False, reason=reason)
        else:
            yield OutputDifference(**vars(pair), **vars(tolerance.difference(ours[pair.name], theirs[pair.other_name])))


def _traced(result: Comparison, models: list[OnnxSide], tolerance: Tolerance) -> Comparison:
    differing = {str(x.name): str(x.other_name) for x in result.outputs if x.matched_by and not x.agree}
    if not differing:
        return result
    try:
        steps, unpaired = trace(models[0], models[1], differing, tolerance)
    except RunError as error:
        return replace(result, notes=(*result.notes, f"The difference could not be traced: {error}."))
    if not steps:
        note = "No node could be named. The graphs may agree when run as written, and differ only once optimised."
        return replace(result, notes=(*result.notes, note))
    if unpaired:
        note = f"The cause may lie earlier: from {unpaired[0]} on, the other graph has no tensor to compare with."
        result = replace(result, notes=(*result.notes, note))
    return replace(result, first_divergence=steps[0].node, error_growth=tuple(steps))


def _hints(models: list[OnnxSide], outputs: Sequence[OutputDifference] | None) -> Iterator[str]:
    """What the static scan sees, and the faults of MXNet's exporter that would look like this."""
    for side in models:
        if outputs is None:
            yield from (
                note.message for note in side.graph.diagnostics if note.code in ("shape_mismatch", "invalid_graph")
            )
        elif side.model.from_mxnet:
            reshaped = any(output.shape != output.other_shape for output in outputs)
            faults = (mxnet_fault(op, reshaped) for op in side.graph.ops)
            yield from islice(filter(None, faults), 1)
