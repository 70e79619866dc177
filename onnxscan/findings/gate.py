"""Which findings fail a result."""

from collections.abc import Collection, Iterable
from typing import NamedTuple, TypeAlias

from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.findings.codes import CODES, ERROR, WARNING, Need, Topic

CodeNames: TypeAlias = str | Iterable[str] | None
"""A list of codes, or a text with commas between them."""


class Gate(NamedTuple):
    """By default the errors fail, and nothing else."""

    fail_on: frozenset[str] = frozenset()
    ignore: frozenset[str] = frozenset()
    fails_on_warnings: bool = False

    def failed_on(self, findings: Iterable[Finding]) -> tuple[str, ...]:
        """The codes of those that fail."""
        severities = (ERROR, WARNING) if self.fails_on_warnings else (ERROR,)
        failing = [each.code for each in findings if each.severity in severities or each.code in self.fail_on]
        return tuple(code for code in dict.fromkeys(failing) if code not in self.ignore)

    def check_can_fire(self, topics: Collection[Topic], met: Collection[Need]) -> None:
        """Raises UsageError if --fail-on names a finding that this command, with its options, never gives."""
        for code in sorted(self.fail_on):
            _, topic, need = CODES[code]
            if topic not in topics:
                raise UsageError(f"--fail-on {code} could never fail, as this command has no such finding. Drop it")
            if need and need not in met:
                raise UsageError(f"--fail-on {code} could never fail: it needs {need.value}")


def gate_of(fail_on: CodeNames, ignore: CodeNames, fails_on_warnings: bool) -> Gate:
    gate = Gate(codes_named(fail_on, "--fail-on"), codes_named(ignore, "--ignore"), fails_on_warnings)
    if both := gate.fail_on & gate.ignore:
        raise UsageError(f"--fail-on and --ignore both name {min(both)}. Drop one")
    return gate


def codes_named(typed: CodeNames, option: str) -> frozenset[str]:
    texts = [typed] if isinstance(typed, str) else typed or ()
    codes = frozenset(code for text in texts for code in str(text).lower().replace("-", "_").replace(",", " ").split())
    for code in sorted(codes - CODES.keys()):
        from difflib import get_close_matches

        near = get_close_matches(code, CODES, 1)
        hint = f"Did you mean {near[0]}?" if near else f"The codes are {', '.join(sorted(CODES))}"
        raise UsageError(f"{option} names {code}, which is no finding. {hint}")
    return codes
