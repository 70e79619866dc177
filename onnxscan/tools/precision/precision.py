"""The function behind `onnxscan precision`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from onnxscan.errors import ModelError, RunError, UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.model import Model
from onnxscan.graph.opening import Source, open_model
from onnxscan.infer.given import InputValues
from onnxscan.infer.inputs import InputShapes
from onnxscan.predict.options import PredictionOptions, prediction_options
from onnxscan.report.precision import Precision
from onnxscan.report.predict import Predicted
from onnxscan.runtime import tasks
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import feeds_for, seeded_notes
from onnxscan.runtime.runner import runner_on
from onnxscan.runtime.samples import Sample, match_inputs, read_arrays, shapes_for
from onnxscan.scanning.pipeline import Options, analyse
from onnxscan.scanning.prepared import PreparedModel
from onnxscan.sizing.choose import Request
from onnxscan.support.arguments import public
from onnxscan.support.notation import parse_share
from onnxscan.support.progress import Progress
from onnxscan.targets import TargetName
from onnxscan.tools.precision.bench import Bench, as_figure
from onnxscan.tools.precision.floats import FloatStudy
from onnxscan.tools.precision.integers import judged_in_int8
from onnxscan.tools.precision.writing import check_destination, drafted, error_of_the_file, publish

_DTYPES = {"float16": ("fp16", "f16", "half"), "bfloat16": ("bf16",), "int8": ("i8",)}
_LOWEST_OPSETS = {"float16": 7, "bfloat16": 13, "int8": 10}
_SEEDED = "The inputs were seeded. Real data may behave differently, so give some with --sample."


@public
def precision(
    model: Source,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    dtype: str = "float16",
    sample: Sample | Sequence[Sample] | None = None,
    tolerance: float | str = "1%",
    write: str | os.PathLike[str] | None = None,
    target: TargetName | None = None,
    seed: int = 0,
    timeout: float | None = None,
    threads: int | None = None,
) -> Precision:
    """Tell whether a model survives float16, bfloat16 or int8, where the harm starts, and which nodes must stay wide.

    It runs on the CPU, on one `sample` or several, or else on seeded inputs. `tolerance` is a share, such as 0.01 or
    "1%". `write` saves the model with all other nodes narrow, if that is safe. Raises RunError if it does not run.
    """
    name, most = _dtype_named(dtype), parse_share(tolerance, "the tolerance")
    device, prediction = Device("cpu", timeout=timeout, threads=threads), prediction_options(target)
    if name == "int8" and (write or target):
        raise UsageError("--write and --target are for floats. For int8, use onnxruntime.quantization.quantize_static")
    opened, samples = (
        _opened(model, name),
        [sample] if isinstance(sample, str | os.PathLike | Mapping) else list(sample or ()),
    )
    arrays = [match_inputs(opened, read_arrays(each)) for each in samples] or [{}]
    destination = None if write is None else Path(write).expanduser()
    if destination:
        check_destination(destination, opened, samples)
    requests = [Request(shapes_for(opened, given, inputs, values), dims, values) for given in arrays]
    with (
        opened.files.unchanged(),
        runner_on(device) as runner,
        runner.one_process(),
        Progress("Running", None) as progress,
    ):
        prepared = PreparedModel(opened)
        chosen = [prepared.choose(request) for request in requests]
        feeds = [
            feeds_for(each.graph, each.sizes.values | given, seed, signed=True, widens=True)
            for each, given in zip(chosen, arrays, strict=True)
        ]
        graph, given = chosen[0].graph, chosen[0].sizes.values | arrays[0]
        notes = [_SEEDED] * (len(given) < len(feeds[0])) + [
            note.message for note in seeded_notes(graph, given, feeds[0])
        ]
        bench = Bench(prepared.evaluate(graph), feeds, runner, seed, progress)
        result = Precision(
            model=opened.path.name if opened.path else None,
            dtype=name,
            tolerance=most,
            samples=len(samples),
            assumed_dims=graph.assumed_dims,
            safe=False,
            error=None,
            notes=tuple(notes),
        )
        if name == "int8":
            return judged_in_int8(bench, result)
        study = FloatStudy(bench, dtypes.CODES[name], most)
        result = study.judged(result)
        if study.to_write is None or not (destination or prediction):
            return result
        with drafted(graph, study.to_write, destination) as draft:
            if prediction:
                before, after = (_predicted(each, requests[0], prediction) for each in (opened, open_model(draft)))
                result = replace(result, predicted=before, narrow_predicted=after)
            return _verified(result, draft, destination, bench, requests[0]) if destination else result


def _dtype_named(typed: object) -> str:
    for name, others in _DTYPES.items():
        if str(typed).lower() in (name, *others):
            return name
    raise UsageError(f"the type must be one of {', '.join(_DTYPES)}, not {typed!r}")


def _opened(source: Source, dtype: str) -> Model:
    model = open_model(source)
    if reason := model.why_weights_are_missing:
        raise ModelError(f"the weights are needed, since the model must run, but {reason}")
    if model.opsets[""] < _LOWEST_OPSETS[dtype]:
        raise UsageError(
            f"{dtype} needs opset {_LOWEST_OPSETS[dtype]}, and the model has {model.opsets['']}. Export it again"
        )
    return model


def _predicted(model: Model, request: Request, prediction: PredictionOptions) -> Predicted | None:
    return analyse(
        model, request.inputs, request.dims, Options(values=request.values, prediction=prediction)
    ).report.predicted


def _verified(result: Precision, draft: Path, destination: Path, bench: Bench, request: Request) -> Precision:
    error = error_of_the_file(draft, bench, request)
    if error > result.tolerance:
        note = "Nothing was written, since the converted model was over the tolerance when it was loaded again."
        return replace(result, kept_error=as_figure(error), notes=(*result.notes, note))
    if result.dtype == "float16":  # The CPU provider has too few kernels for bfloat16.
        try:
            bench.runner.run(tasks.START, tasks.ModelFile(model=str(draft)))
        except RunError as reason:
            note = f"Nothing was written, since the converted model did not load: {reason}."
            return replace(result, notes=(*result.notes, note))
    publish(draft, destination)
    return replace(result, kept_error=error, written=str(destination))
