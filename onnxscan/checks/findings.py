"""The list of checks."""

from collections.abc import Callable, Iterator

from onnxscan.checks.baked import baked_sizes
from onnxscan.checks.context import CheckContext
from onnxscan.checks.fallback import cpu_fallbacks
from onnxscan.checks.loading import refusals
from onnxscan.checks.weights import denormal_weights, nan_weights
from onnxscan.report.check import Finding

CHECKS: tuple[Callable[[CheckContext], Iterator[Finding]], ...] = (
    refusals,
    nan_weights,
    cpu_fallbacks,
    baked_sizes,
    denormal_weights,
)
"""The gravest first."""


def findings_in(context: CheckContext) -> tuple[Finding, ...]:
    return tuple(finding for check in CHECKS for finding in check(context))
