"""Whether a model loads and runs, stays on the GPU, and takes the sizes that it declares."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from onnxscan.backends.onnxruntime.releases.installed import release_named
from onnxscan.backends.onnxruntime.releases.table import newest, releases
from onnxscan.case import Case, hold_against_the_module, opened, shapes_given
from onnxscan.checks import findings_in
from onnxscan.checks.context import CheckContext, needs_met_by
from onnxscan.checks.weights import FROM_THE_WEIGHTS
from onnxscan.findings.codes import Topic
from onnxscan.findings.gate import CodeNames, gate_of
from onnxscan.graph.ir import show
from onnxscan.graph.opening import has_weights_on_the_hub
from onnxscan.infer.inputs import given_shapes
from onnxscan.predict.devices import fallbacks_of, placement_of
from onnxscan.predict.options import prediction_options
from onnxscan.predict.predictor import Predictor
from onnxscan.report.check import Check, Tried
from onnxscan.runtime.device import Device
from onnxscan.support.arguments import (
    Export,
    InputShapes,
    InputValues,
    Request,
    Sample,
    SourceOrModule,
    TargetName,
    public,
)

_UNCHECKED = "not_checked", "not_run", "weights_missing", "weights_not_read"


@public
def check(
    model: SourceOrModule,
    inputs: InputShapes | Any = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    sample: Sample | None = None,
    target: TargetName | None = None,
    dtype: str | None = None,
    engine: str | None = None,
    runtime: str | None = None,
    run: bool = True,
    timeout: float | None = None,
    threads: int | None = None,
    fail_on: CodeNames = None,
    ignore: CodeNames = None,
) -> Check:
    """Tell whether onnxruntime loads and runs a model, and what would go wrong in use.

    The installed release is tried in a child process, on the `sample` or on seeded values. Tables answer for the other
    releases, and with `run=False` for all.
    With a GPU as the `target`, the answers are for the CUDA provider, and `dtype` places the nodes as if the floats
    had that type. `runtime` is the release that the findings are for, such as "1.20". The default is the installed one.
    Errors and warnings fail the result, and so do the codes in `fail_on`. Those in `ignore` do not.
    """
    prediction, release = prediction_options(target, dtype, engine), release_named(runtime)
    gate = gate_of(fail_on, ignore, fails_on_warnings=True)
    gate.check_can_fire([Topic.MODEL], needs_met_by(prediction, run))
    device = Device(timeout=timeout, threads=threads)
    export = Export(inputs, list(dims or ()), is_for_deployment=True)
    with opened(model, needs_weights=not gate.fail_on.isdisjoint(FROM_THE_WEIGHTS), export=export) as prepared:
        case = Case(prepared, Request(shapes_given(model, inputs), dims, values), sample)
        hold_against_the_module(case.graph)
        graph, costs = case.graph, case.evaluation.costs
        predicted = Predictor(prediction).predict(graph, costs).whole if prediction else None
        is_unfetched = has_weights_on_the_hub(model, case.model)
        context = CheckContext(
            case, case.evaluation, release, prediction, predicted, is_unfetched, device if run else None
        )
        findings = findings_in(context)
    by_release = {each.name: context.evidence.loading(each) for each in (*releases().values(), release)}
    notes = [finding.message for finding in findings if finding.code in _UNCHECKED]
    notes += [note.message for note in graph.diagnostics if note.code == "traced"]
    if release.is_newer_than_the_tables:
        notes.append(f"onnxruntime {release.name} is newer than onnxscan's tables, and is judged as {newest().name}.")
    plan, trial = context.plan, context.trial
    result = Check(
        model=case.model.name,
        ir_version=case.model.proto.ir_version,
        opsets={str(each.domain) or "ai.onnx": each.version for each in case.model.proto.opset_import},
        target=prediction.target.name if prediction else None,
        provider=context.onnxruntime.provider.key,
        assumed_dims=graph.assumed_dims,
        loads={name: loading.loads for name, loading in by_release.items()},
        refusals={name: loading.refusals[0].reason for name, loading in by_release.items() if loading.refusals},
        runtime=release.name,
        placement=placement_of(plan, fallbacks_of(plan, context.backend), costs) if plan else None,
        tried=_tried(context),
        ran=tuple(trial.ran) if trial else (),
        notes=tuple(notes),
    )
    if any(finding.cure for finding in findings) and isinstance(model, str | os.PathLike):
        options = {"--runtime": runtime, "--target": target, "--ignore": ",".join(sorted(gate.ignore))}
        result = replace(result, fix_command=_fix_command(str(model), case, sample, options))
    return result.judged(findings, gate)


def _fix_command(model: str, case: Case, sample: Sample | None, options: Mapping[str, object]) -> str:
    words = ["onnxscan", "fix", model]
    if isinstance(sample, str | os.PathLike):
        words += ["--sample", str(sample)]
    else:
        for name, shape in given_shapes(case.model, case.request.inputs).items():
            words += ["--input", f"{name}:{show(shape)}"]
    for name, size in (case.request.dims or {}).items():
        words += ["--dim", f"{name}={size}"]
    for name, array in case.sizes.values.items():
        words += ["--value", f"{name}={','.join(str(each).lower() for each in array.flatten().tolist())}"]
    for option, value in options.items():
        words += [option, str(value)] if value else []
    return shlex.join([*words, "--write", f"{Path(model).stem}.fixed.onnx"])


def _tried(context: CheckContext) -> Tried | None:
    trial = context.trial
    if trial is None or trial.loads is None:
        return None
    return Tried(context.evidence.installed.name, trial.provider.key, trial.loads, trial.has_weights)
