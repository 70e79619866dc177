"""The function behind `onnxscan precision`."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnxscan.case import Case, hold_against_the_module, opened, shapes_given
from onnxscan.commands.precision.floats import FloatStudy
from onnxscan.commands.precision.integers import IntegerStudy
from onnxscan.commands.precision.reference_runs import ReferenceRuns
from onnxscan.commands.precision.writing import Writer
from onnxscan.commands.samples import inputs_for
from onnxscan.edit.publish import files_written_for
from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.graph import dtypes
from onnxscan.graph.model import Model
from onnxscan.infer.given import flag_settings
from onnxscan.ops.entry import entry_of
from onnxscan.predict.options import prediction_options
from onnxscan.render.precision import verdict
from onnxscan.render.text import counted
from onnxscan.report.precision import Precision
from onnxscan.runtime.device import Device
from onnxscan.runtime.feeds import seeded_notes
from onnxscan.runtime.runner import runner_on
from onnxscan.support.arguments import (
    Export,
    FilePath,
    InputShapes,
    InputValues,
    Request,
    Sample,
    SourceOrModule,
    TargetName,
    public,
)
from onnxscan.support.notation import parse_dtype, parse_share
from onnxscan.support.outputs import reserving
from onnxscan.support.progress import Progress
from onnxscan.support.torch_modules import is_torch_module, tensors_in

_LOWEST_OPSETS = {"float16": 7, "bfloat16": 13, "int8": 10}
_CLASSICAL = "ai.onnx.ml"


@public
def precision(
    model: SourceOrModule,
    inputs: InputShapes | Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    dtype: str = "float16",
    sample: Sample | Sequence[Sample] | None = None,
    tolerance: float | str = "1%",
    write: FilePath | None = None,
    narrow_io: bool = False,
    target: TargetName | None = None,
    seed: int = 0,
    timeout: float | None = None,
    threads: int | None = None,
) -> Precision:
    """Tell whether a model survives float16, bfloat16 or int8, where the harm starts, and which nodes must stay wide.

    It runs on the CPU, on one `sample` or several, or else on seeded inputs. `tolerance` is a share, such as 0.01 or
    "1%". `write` saves the model with all other nodes narrow, if that is safe, and with `narrow_io` its float
    inputs and outputs too. Raises RunError if it does not run.
    """
    name, most = parse_dtype(dtype, _LOWEST_OPSETS), parse_share(tolerance, "the tolerance")
    if name == "int8" and narrow_io:
        raise UsageError("--narrow-io is for float16 and bfloat16. A quantised model takes and gives floats")
    samples = [sample] if isinstance(sample, str | os.PathLike | Mapping) else list(sample or ())
    destination = None if write is None else Path(write).expanduser()
    with (
        reserving(f"--write {write}", *files_written_for(destination)),
        opened(model, must_run=True, export=Export(inputs, list(dims or ()), is_for_deployment=True)) as prepared,
        runner_on(Device("cpu", timeout=timeout, threads=threads)) as runner,
        runner.one_process(),
        Progress("Running", None) as progress,
    ):
        prediction = prediction_options(target)
        _check_the_opset(prepared.model, name)
        request = Request(shapes_given(model, inputs), dims, values)
        if is_torch_module(model) and not samples and not dims:
            samples = _example_as_a_sample(inputs, prepared.model)
        cases = [Case(prepared, request, each) for each in samples] or [Case(prepared, request)]
        for case in cases:
            hold_against_the_module(case.graph)
        reference = ReferenceRuns(inputs_for(cases, seed), runner, seed, progress)
        result = Precision(
            model=prepared.model.name,
            dtype=name,
            tolerance=most,
            samples=len(samples),
            assumed_dims=reference.graph.assumed_dims,
            safe=False,
            error=None,
            notes=tuple(_notes_on_the_inputs(reference)),
        )
        if reason := reference.why_nothing_is_shown:
            result = replace(result, reason=reason)
            fix = "Give a --sample on which the model finds something."
            return result.judged([Finding(code="not_compared", message=f"Nothing was compared: {reason}.", fix=fix)])
        if name == "int8":
            integers = IntegerStudy(reference, most, is_for_a_gpu=bool(prediction and prediction.target.kind == "gpu"))
            writer = Writer(integers.judged(result), reference, destination, prediction)
            if destination or prediction:
                writer.write_integers(integers)
        else:
            floats = FloatStudy(reference, dtypes.CODES[name], most, narrow_io)
            writer = Writer(floats.judged(result), reference, destination, prediction)
            if destination or prediction:
                writer.write_floats(floats)
        return _judged(writer.result, destination)


def _example_as_a_sample(example: Any, model: Model) -> list[Sample]:
    """The tensors that a module was given are real data, and its shapes are none."""
    tensors = dict(tensors_in(example))
    if isinstance(example, Mapping):
        return [tensors] if tensors.keys() == set(model.inputs) else []
    return [dict(zip(model.inputs, tensors.values(), strict=True))] if len(tensors) == len(model.inputs) else []


def _check_the_opset(model: Model, dtype: str) -> None:
    computing = {node.domain for node in model.body.nodes if not entry_of(node).moves and not node.stored}
    if computing == {_CLASSICAL}:
        raise UsageError(f"the model computes only with the operators of {_CLASSICAL}, which have no {dtype}")
    if (opset := model.opsets[""]) < _LOWEST_OPSETS[dtype]:
        raise UsageError(f"{dtype} needs opset {_LOWEST_OPSETS[dtype]}, and the model has {opset}. Export it again")


def _notes_on_the_inputs(reference: ReferenceRuns) -> Iterator[str]:
    case, feeds, _ = reference.inputs[0]
    if len(case.given) < len(feeds):
        yield "The inputs were seeded. Real data may behave differently, so give some with --sample."
    if changes := [each.change for each in reference.inputs if each.change]:
        yield f"It was also run {', and '.join(changes)}."
    yield from (note.message for note in case.graph.diagnostics if note.code == "traced")
    flags = {name for setting in flag_settings(case.graph, ()) for name in setting}
    yield from (note.message for note in seeded_notes(case.graph, {*case.given, *flags}, feeds))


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
