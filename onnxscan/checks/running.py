"""A model that loads, and does not run."""

from collections.abc import Iterator

from onnxscan.backends.backend import Refusal
from onnxscan.backends.onnxruntime.damage import EXPORT_AGAIN, OTHER_SIZES
from onnxscan.checks.context import CheckContext
from onnxscan.checks.misfits import faulty_ops, is_beyond_doubt
from onnxscan.findings import Finding
from onnxscan.infer.inference import fault_of
from onnxscan.infer.overrides import refused_input
from onnxscan.render.text import at_sizes

_OPEN_IT = "Export the model at that size, or with that axis open."


def failures(context: CheckContext) -> Iterator[Finding]:
    """Report why the model does not run. A node that keeps it from loading is not named again."""
    graph, backend = context.graph, context.backend
    named = {node for each in context.evidence.loading(context.release).refusals for node in each.nodes}
    of_the_engine = () if backend is context.onnxruntime else backend.failures(graph)
    for each in (*_fixed_inputs(context), *_misfits(context), *of_the_engine, *context.evidence.failures()):
        if named.isdisjoint(each.nodes):
            named.update(each.nodes)
            yield Finding(
                code="does_not_run", message=f"It does not run: {each.reason}.", nodes=each.nodes, fix=each.fix
            )


def _fixed_inputs(context: CheckContext) -> Iterator[Refusal]:
    if not context.sizes_are_for_counting and (reason := refused_input(context.graph)):
        yield Refusal(reason, _OPEN_IT)


def _misfits(context: CheckContext) -> Iterator[Refusal]:
    has_run = context.trial is not None and context.trial.ran_as_asked
    ops = [op for op in faulty_ops(context.graph) if is_beyond_doubt(op) or not has_run]
    if ops:
        assumed, sizes = context.graph.assumed_dims, context.case.sizes
        place = f"at the assumed {at_sizes([assumed])}, " if assumed else ""
        fix = OTHER_SIZES if assumed or sizes.chosen else EXPORT_AGAIN
        yield Refusal(f"{place}{fault_of(ops[0])}", fix, tuple(dict.fromkeys(op.node.name for op in ops)))


def left_untried(context: CheckContext) -> Iterator[Finding]:
    trial, release = context.trial, context.release
    if trial is None:
        return
    yield from dict.fromkeys(trial.findings)
    if context.sizes_are_for_counting and (reason := refused_input(context.graph)):
        yield Finding(code="not_run", message=f"It is counted at sizes at which it cannot run: {reason}.", fix=_OPEN_IT)
    if trial.refusal and context.evidence.loading(release).loads:
        where = f"onnxruntime {context.evidence.installed.name} on this machine's {trial.provider.title}"
        yield Finding(code="not_run", message=f"It was not run, since {where} does not load it.")
