"""What would go wrong with a model in use. `check` and `audit` both give the findings of this one list."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from onnxscan.checks.baked import baked_sizes
from onnxscan.checks.context import CheckContext
from onnxscan.checks.graph import faulty_nodes, float64_tensors, stale_shapes
from onnxscan.checks.loading import refusals, unanswered
from onnxscan.checks.meaning import constant_output, lengths_from_the_data, random_output, training_mode
from onnxscan.checks.running import failures, left_untried
from onnxscan.checks.storage import duplicate_weights, unused_initializers
from onnxscan.checks.target import cpu_fallbacks, too_large
from onnxscan.checks.weights import harmful_weights
from onnxscan.findings import Finding

CHECKS: tuple[Callable[[CheckContext], Iterable[Finding]], ...] = (
    refusals,
    failures,
    unanswered,
    left_untried,
    faulty_nodes,
    training_mode,
    constant_output,
    random_output,
    lengths_from_the_data,
    harmful_weights,
    baked_sizes,
    too_large,
    cpu_fallbacks,
    stale_shapes,
    unused_initializers,
    duplicate_weights,
    float64_tensors,
)
_CURABLE = {"does_not_load", "does_not_run", "baked_size", "cpu_fallback", "denormal_weights", "stale_shapes"}


def findings_in(context: CheckContext) -> list[Finding]:
    """Run every check, and give each finding its cure."""
    found = [finding for check in CHECKS for finding in check(context)]
    if _CURABLE.isdisjoint(finding.code for finding in found):
        return found
    from onnxscan.checks.cures import Cures  # A sound model should not wait for the passes.

    cures = Cures(context)
    return [replace(finding, cure=cures.cure_for(finding)) for finding in found]
