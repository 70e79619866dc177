"""The runtime refuses the file, or it cannot be told whether it does."""

from collections.abc import Iterator

from onnxscan.backends.backend import Refusal
from onnxscan.backends.onnxruntime.releases.table import newest, releases
from onnxscan.checks.context import CheckContext
from onnxscan.findings import Finding


def refusals(context: CheckContext) -> Iterator[Finding]:
    """One for each change that is needed."""
    for backend in dict.fromkeys([context.backend, context.onnxruntime]):
        by_fix: dict[str, list[Refusal]] = {}
        for refusal in backend.refusals(context.graph):
            by_fix.setdefault(refusal.fix, []).append(refusal)
        for fix, own in by_fix.items():
            alone = " alone" if own[0].needs_a_library else ""
            reasons = "; ".join(each.reason for each in own)
            message = f"It does not load in {backend.runtime or backend.name}{alone}: {reasons}."
            nodes = tuple(node for each in own for node in each.nodes)
            yield Finding(code="does_not_load", message=message, nodes=nodes, fix=fix)


def unanswered(context: CheckContext) -> Iterator[Finding]:
    release, provider = context.release, context.onnxruntime.provider
    if provider not in release.providers:
        later = next(each for each in releases().values() if provider in each.providers and each.minor > release.minor)
        cause = f"The {provider.title} kernels of {release.name} are not known, so no node is placed."
        fix = f"Check for onnxruntime {later.name}, with --runtime {later.name}."
    elif context.onnxruntime.loading(context.graph).loads is not None:
        return
    elif release.is_newer_than_the_tables:
        cause = f"onnxscan's tables end at onnxruntime {newest().name}, which refuses it. {release.name} may load it."
        fix = "Upgrade onnxscan."
    else:
        cause = "The installed onnx is too old to know the function bodies of some operators."
        fix = "Upgrade onnx."
    yield Finding(code="not_checked", message=cause, fix=fix)
