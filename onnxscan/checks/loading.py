"""The runtime refuses the file."""

from collections.abc import Iterator

from onnxscan.backends.backend import Refusal
from onnxscan.checks.context import CheckContext
from onnxscan.report.check import Finding


def refusals(context: CheckContext) -> Iterator[Finding]:
    """One for each change that is needed."""
    by_fix: dict[str, list[Refusal]] = {}
    for refusal in context.loading.refusals:
        by_fix.setdefault(refusal.fix, []).append(refusal)
    for fix, own in by_fix.items():
        runtime = f"onnxruntime {context.runtime.name}{' alone' if own[0].needs_a_library else ''}"
        reasons, nodes = "; ".join(each.reason for each in own), tuple(node for each in own for node in each.nodes)
        yield Finding(code="does_not_load", message=f"It does not load in {runtime}: {reasons}.", nodes=nodes, fix=fix)
