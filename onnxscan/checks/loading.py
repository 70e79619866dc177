"""The runtime refuses the file, or it cannot be told whether it does."""

from collections.abc import Iterator

from onnxscan.backends.backend import Backend, Refusal
from onnxscan.backends.onnxruntime.releases.table import newest, releases
from onnxscan.checks.context import CheckContext
from onnxscan.findings import Finding


def refusals(context: CheckContext) -> Iterator[Finding]:
    """Report why the model does not load, with one finding for each change that is needed."""
    graph, onnxruntime = context.graph, context.onnxruntime
    if context.backend is not onnxruntime:
        yield from _by_fix(context.backend, context.backend.refusals(graph))
    yield from _by_fix(onnxruntime, onnxruntime.with_advice(context.evidence.loading(context.release).refusals, graph))


def _by_fix(backend: Backend, found: tuple[Refusal, ...]) -> Iterator[Finding]:
    for fix in dict.fromkeys(refusal.fix for refusal in found):
        own = [refusal for refusal in found if refusal.fix == fix]
        alone = " alone" if own[0].needs_a_library and own[0].nodes else ""
        reasons = "; ".join(each.reason for each in own)
        message = f"It does not load in {backend.runtime or backend.name}{alone}: {reasons}."
        nodes = tuple(node for each in own for node in each.nodes)
        yield Finding(code="does_not_load", message=message, nodes=nodes, fix=fix)


def unanswered(context: CheckContext) -> Iterator[Finding]:
    release, provider, evidence = context.release, context.onnxruntime.provider, context.evidence
    nodes: tuple[str, ...] = ()
    if provider not in release.providers:
        later = next(each for each in releases().values() if provider in each.providers and each.minor > release.minor)
        cause = f"The {provider.title} kernels of {release.name} are not known, so no node is placed."
        fix = f"Check for onnxruntime {later.name}, with --runtime {later.name}."
    elif evidence.loading(release).loads is not None:
        return
    elif refusal := evidence.unforeseen_refusal:
        cause = (
            f"It is not known to load in {release.name}, since onnxruntime {evidence.installed.name} refuses it "
            f"for a reason that the tables lack: {refusal.reason}."
        )
        fix = refusal.fix
        nodes = refusal.nodes
    elif context.onnxruntime.loading(context.graph).loads is False:
        cause = f"The tables refuse it in {release.name}, but also in {evidence.installed.name}, where it does load."
        fix = f"Check it where onnxruntime {release.name} is installed."
    elif release.is_newer_than_the_tables:
        cause = f"onnxscan's tables end at onnxruntime {newest().name}, which refuses it. {release.name} may load it."
        fix = "Upgrade onnxscan."
    else:
        cause = "The installed onnx is too old to know the function bodies of some operators."
        fix = "Upgrade onnx."
    yield Finding(code="not_checked", message=cause, nodes=nodes, fix=fix)
