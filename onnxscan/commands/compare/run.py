"""Compare two sides on the same inputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from onnxscan.case import Case
from onnxscan.commands.compare.arrays import Tolerance, match
from onnxscan.commands.compare.sides import LiveModule, OnnxSide, Recorded, side_of
from onnxscan.commands.compare.trace import trace
from onnxscan.commands.compare.variants import other_inputs
from onnxscan.errors import RunError, UsageError
from onnxscan.findings import Finding
from onnxscan.graph import dtypes
from onnxscan.graph.types import declared_dims
from onnxscan.graph.weights import Array
from onnxscan.infer.inputs import resolve
from onnxscan.ops.idioms import mxnet_fault
from onnxscan.render.comparison import COMPARISON_FORMATS
from onnxscan.report.comparison import Comparison, Match, OutputDifference
from onnxscan.runtime.device import Device
from onnxscan.runtime.distance import Reference, why_nothing_is_shown
from onnxscan.runtime.feeds import seeded_notes
from onnxscan.runtime.samples import match_inputs, read_arrays, shapes_for
from onnxscan.support.arguments import InputShapes, InputValues, Request, Sample, public
from onnxscan.support.progress import Progress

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
    first_device, second_device = (Device(place, timeout=timeout, threads=threads) for place in places)
    with (
        side_of(a, first_device, seed) as first,
        side_of(a if b is None else b, second_device, seed) as second,
        Progress("Comparing", 3) as progress,
    ):
        sides = first, second
        models = [side for side in sides if isinstance(side, OnnxSide)]
        if not models:
            raise UsageError("at least one side must be an ONNX model")
        for side, place in zip(sides, places, strict=True):
            if devices and isinstance(side, OnnxSide):
                side.label += f" on {place}"
        other = second if models[0] is first else first
        matches, notes = feed(models[0], other, Request(inputs, dims, values), sample)
        if models[0] is not sides[0]:
            matches = [replace(pair, name=pair.other_name, other_name=pair.name) for pair in matches]
        narrow = [dtypes.NAMES[side.narrow_type] for side in models if side.narrow_type]
        tolerance = replace(tolerance, computed_in=min(narrow, default=None))
        notes += tuple(_rounding_note(side) for side in models if side.is_simulated)
        labels, assumed = (sides[0].label, sides[1].label), models[0].graph.assumed_dims
        result = Comparison(agree=False, sides=labels, assumed_dims=assumed, inputs=tuple(matches), notes=notes)
        try:
            found, outputs = _run(sides, models[0], tolerance, progress)
            references = [_references(found[models[0] is not first])]
            agree_so_far = all(output.agree for output in outputs)
            changes = other_inputs(models[0], other) if agree_so_far else ()
            for change in changes:
                notes += (f"It was also run {change}.",)
                result = replace(result, notes=notes)
                found, outputs = _run(sides, models[0], tolerance, progress)
                references.append(_references(found[models[0] is not first]))
                if not all(output.agree for output in outputs):
                    break
        except RunError as error:
            result = replace(result, error=str(error), notes=(*notes, *_hints(models, None)))
            return result.judged([Finding(code="not_compared", message=f"{error}.")])
        if not outputs:
            return result.judged([Finding(code="not_compared", message="Neither side has an output.")])
        if all(x.agree for x in outputs) and (reason := why_nothing_is_shown(references, models[0].graph)):
            cause, fix = f"On these inputs {reason}, which shows nothing", "Give a --sample on which it is not."
            return replace(result, error=f"{cause}. {fix}").judged(
                [Finding(code="not_compared", message=f"{cause}.", fix=fix)]
            )
        differing = [output for output in outputs if not output.agree]
        if not differing:
            return replace(result, agree=True, outputs=outputs).judged([])
        result = replace(result, outputs=outputs, notes=(*notes, *_hints(models, outputs)))
        if len(models) == 2:
            result = _traced(result, models, tolerance)
    message = f"{len(differing)} of {len(outputs)} outputs differ. In {differing[0].name}, {differing[0].reason}."
    nodes = (result.first_divergence,) if result.first_divergence else ()
    return result.judged([Finding(code="outputs_differ", message=message, nodes=nodes)])


def _run(
    sides: Sequence[Side], main: OnnxSide, tolerance: Tolerance, progress: Progress
) -> tuple[list[dict[str, Array]], tuple[OutputDifference, ...]]:
    """The outputs of each side, and their differences. Raises RunError."""
    found = []
    for side in sides:
        try:
            found.append(_outputs(side, main))
        except RunError as error:
            raise RunError(f"{side.label} does not run: {error}") from None
        progress.advance()
    return found, tuple(_differences(found[0], found[1], tolerance))


def _references(outputs: Mapping[str, Array]) -> dict[str, Reference]:
    return {name: Reference(name, values) for name, values in outputs.items()}


def assert_agree(a: Any, b: Any = None, **options: Any) -> Comparison:
    """`compare` for tests: raises AssertionError, with the table as its message, unless the sides agree."""
    __tracebackhide__ = True  # pytest then shows the caller's line.
    comparison = compare(a, b, **options)
    if not comparison.agree:
        raise AssertionError(COMPARISON_FORMATS.render(comparison, "table", 120))
    return comparison


def _rounding_note(side: OnnxSide) -> str:
    dtype = dtypes.NAMES[side.narrow_type or 0]
    return f"{side.label} was computed as on a GPU: each {dtype} result was rounded, which the CPU provider skips."


def _devices(devices: Sequence[str] | None, b: Any) -> Sequence[str]:
    names = devices.replace(",", " ").split() if isinstance(devices, str) else list(devices or ["cpu"])
    if len(names) not in (1, 2) or (b is None and len(names) != 2):
        raise UsageError("name two things to compare, or one model and two devices, as in --devices cpu,cuda")
    return names[0], names[-1]


def feed(main: OnnxSide, other: Side, request: Request, sample: Sample | None) -> tuple[list[Match], tuple[str, ...]]:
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
    if isinstance(other, OnnxSide):
        shapes = shapes_for(main.model, given, request.inputs, request.values)
        fixed = _fixed_by(other, main, matches, resolve(main.model, shapes, request.dims, request.values).assumed)
        request = request._replace(dims={**fixed, **(request.dims or {})})
    main.case = Case(main.prepared, request, given or None)
    main.feeds = main.case.feeds(main.seed, signed=True, widens=main.is_on_the_cpu)
    if isinstance(other, OnnxSide):
        theirs = {pair.other_name: main.feeds[pair.name] for pair in matches if pair.name and pair.other_name}
        other.case = Case(other.prepared, Request(), theirs)
        other.feeds = other.case.feeds(widens=other.is_on_the_cpu)
    return matches, tuple(note.message for note in seeded_notes(main.graph, main.case.given, main.feeds))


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
