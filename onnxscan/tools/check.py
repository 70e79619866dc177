"""Whether a model loads, stays on the GPU, and takes the sizes that it declares."""

from collections.abc import Iterator, Mapping

from onnxscan.backends.onnxruntime.releases.table import releases
from onnxscan.checks.context import CheckContext
from onnxscan.checks.findings import findings_in
from onnxscan.checks.runtime import runtime_named
from onnxscan.graph.opening import Source, open_model
from onnxscan.infer.given import InputValues
from onnxscan.infer.inference import misfit_of
from onnxscan.infer.inputs import InputShapes
from onnxscan.predict.devices import placement_of
from onnxscan.predict.options import prediction_options
from onnxscan.report.check import Check
from onnxscan.scanning.prepared import PreparedModel
from onnxscan.sizing.choose import Request
from onnxscan.support.arguments import public
from onnxscan.targets import TargetName


@public
def check(
    model: Source,
    inputs: InputShapes | None = None,
    dims: Mapping[str, int] | None = None,
    *,
    values: InputValues | None = None,
    target: TargetName | None = None,
    dtype: str | None = None,
    runtime: str | None = None,
) -> Check:
    """Tell which releases of onnxruntime load a model, and what would go wrong in use. Nothing is run.

    With a GPU as the `target`, the answers are for the CUDA provider, and `dtype` places the nodes as if the floats
    had that type. `runtime` is the release that the findings are for, such as "1.20". The default is the installed one.
    """
    options, chosen_runtime = prediction_options(target, dtype), runtime_named(runtime)
    gpu = options.target if options and options.target.kind == "gpu" else None
    opened = open_model(model, needs_weights=False)
    with opened.files.unchanged():
        prepared = PreparedModel(opened)
        sizes, graph, _, _ = prepared.choose(Request(inputs, dims, values))
        costs = prepared.evaluate(graph).costs
        context = CheckContext(
            prepared.inference, sizes, graph, costs, chosen_runtime, gpu, options.dtype if options else None
        )
        findings = findings_in(context)
        by_release = {
            name: context.loader.in_release(each, on_cuda=gpu is not None) for name, each in releases().items()
        }
    by_release[chosen_runtime.name] = context.loading
    return Check(
        model=opened.path.name if opened.path else None,
        ir_version=opened.proto.ir_version,
        opsets={str(each.domain) or "ai.onnx": each.version for each in opened.proto.opset_import},
        target=options.target.name if options else None,
        provider="cuda" if gpu else "cpu",
        assumed_dims=graph.assumed_dims,
        loads={name: loading.loads for name, loading in by_release.items()},
        refusals={name: loading.refusals[0].reason for name, loading in by_release.items() if loading.refusals},
        runtime=chosen_runtime.name,
        placement=placement_of(context.plan, context.fallbacks, costs) if context.cuda else None,
        findings=findings,
        notes=tuple(_notes(context)),
    )


def _notes(context: CheckContext) -> Iterator[str]:
    runtime, release = context.runtime, context.runtime.release
    if runtime.is_newer_than_the_tables:
        yield (
            f"onnxruntime {runtime.name} is newer than onnxscan's tables, and is judged by those of {release.name}. "
            "What that refuses, it may load."
        )
    elif context.gpu and not release.has_cuda_table:
        known = next(each.name for each in releases().values() if each.has_cuda_table and each.minor > release.minor)
        yield f"The CUDA kernels of {release.name} are not known, so no node is placed. Try --runtime {known}."
    elif context.loading.loads is None:
        yield "The installed onnx is too old to know the function bodies of some operators. Upgrade it."
    if misfit := misfit_of(context.graph):
        yield f"It does not take these input sizes. {misfit.notes[-1].message}"
    if reason := context.graph.model.why_weights_are_missing:
        yield f"The values of the weights are not checked: {reason}."
