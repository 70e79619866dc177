"""What would go wrong with a model in use. `check` and `audit` both give the findings of this one list."""

from collections.abc import Callable, Iterable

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


def findings_in(context: CheckContext) -> list[Finding]:
    return [finding for check in CHECKS for finding in check(context)]
