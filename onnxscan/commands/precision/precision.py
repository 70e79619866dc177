"""The function behind `onnxscan precision`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.case import Case, opened
from onnxscan.commands.precision.bench import Bench, as_figure
from onnxscan.commands.precision.floats import FloatStudy
from onnxscan.commands.precision.integers import judged_in_int8
from onnxscan.commands.precision.writing import drafted, error_of_the_file, files_written_for, publish
from onnxscan.errors import RunError, UsageError
from onnxscan.findings import Finding
from onnxscan.graph import dtypes
from onnxscan.graph.opening import open_model
from onnxscan.predict.options import PredictionOptions, prediction_options
from onnxscan.predict.predictor import Predictor
from onnxscan.render.precision import verdict
from onnxscan.render.text import counted
from onnxscan.report.precision import Precision
from onnxscan.report.predict import Predicted
from onnxscan.runtime import tasks
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import seeded_notes
from onnxscan.runtime.runner import runner_on
from onnxscan.support.arguments import FilePath, InputShapes, InputValues, Request, Sample, Source, TargetName, public
from onnxscan.support.notation import parse_dtype, parse_share
from onnxscan.support.outputs import reserving
from onnxscan.support.progress import Progress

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
    write: FilePath | None = None,
    target: TargetName | None = None,
    seed: int = 0,
    timeout: float | None = None,
    threads: int | None = None,
) -> Precision:
    """Tell whether a model survives float16, bfloat16 or int8, where the harm starts, and which nodes must stay wide.

    It runs on the CPU, on one `sample` or several, or else on seeded inputs. `tolerance` is a share, such as 0.01 or
    "1%". `write` saves the model with all other nodes narrow, if that is safe. Raises RunError if it does not run.
    """
    name, most = parse_dtype(dtype, _LOWEST_OPSETS), parse_share(tolerance, "the tolerance")
    if name == "int8" and (write or target):
        raise UsageError("--write and --target are for floats. For int8, use onnxruntime.quantization.quantize_static")
    samples = [sample] if isinstance(sample, str | os.PathLike | Mapping) else list(sample or ())
    destination = None if write is None else Path(write).expanduser()
    with (
        reserving(f"--write {write}", *files_written_for(destination)),
        opened(model, must_run=True) as prepared,
        runner_on(Device("cpu", timeout=timeout, threads=threads)) as runner,
        runner.one_process(),
        Progress("Running", None) as progress,
    ):
        prediction = prediction_options(target)
        if (opset := prepared.model.opsets[""]) < _LOWEST_OPSETS[name]:
            raise UsageError(f"{name} needs opset {_LOWEST_OPSETS[name]}, and the model has {opset}. Export it again")
        request = Request(inputs, dims, values)
        cases = [Case(prepared, request, each) for each in samples] or [Case(prepared, request)]
        case, feeds = cases[0], [each.feeds(seed, signed=True, widens=True) for each in cases]
        notes = [_SEEDED] if len(case.given) < len(feeds[0]) else []
        notes += [note.message for note in seeded_notes(case.graph, case.given, feeds[0])]
        bench = Bench(case.evaluation, feeds, runner, seed, progress)
        result = Precision(
            model=case.model.name,
            dtype=name,
            tolerance=most,
            samples=len(samples),
            assumed_dims=case.graph.assumed_dims,
            safe=False,
            error=None,
            notes=tuple(notes),
        )
        if name == "int8":
            return _judged(judged_in_int8(bench, result), destination)
        study = FloatStudy(bench, dtypes.CODES[name], most)
        result = study.judged(result)
        if study.to_write is not None and (destination or prediction):
            with drafted(case.graph, study.to_write, destination) as draft:
                narrow = Case(PreparedModel(open_model(draft)), case.request)
                if prediction:
                    before, after = (_predicted(each, prediction) for each in (case, narrow))
                    result = replace(result, predicted=before, narrow_predicted=after)
                if destination:
                    result = _verified(result, narrow, draft, destination, bench)
        return _judged(result, destination)


def _judged(result: Precision, destination: Path | None) -> Precision:
    """With a file to write, it is that file which must be safe."""
    if result.written or (result.safe and destination is None):
        return result.judged([])
    if result.safe:
        return result.judged([Finding(code="not_written", message=f"{destination} was not written.")])
    can_be_kept = result.keep and result.narrow_macs_share and not destination
    fix = f"Keep {counted(len(result.keep), 'node')} in float32, as `keep` lists." if can_be_kept else None
    nodes = tuple(cause.node for cause in result.causes)
    return result.judged([Finding(code="not_safe", message=verdict(result), nodes=nodes, fix=fix)])


def _predicted(case: Case, prediction: PredictionOptions) -> Predicted:
    return Predictor(prediction).predict(case.graph, case.evaluation.costs).whole


def _verified(result: Precision, narrow: Case, draft: Path, destination: Path, bench: Bench) -> Precision:
    error = error_of_the_file(narrow.graph, bench)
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
