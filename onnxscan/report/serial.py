"""What all results have in common: they are plain frozen data, and `to_dict` gives their JSON."""

from collections.abc import Iterable
from dataclasses import fields, replace
from functools import cache
from typing import Any, Self

from onnxscan.findings import Finding, gravity
from onnxscan.findings.gate import Gate
from onnxscan.support.part import part

SCHEMA_VERSION = 1

_ONLY_ERRORS_FAIL = Gate()


class Result:
    """The base of a dataclass that a command's function returns."""

    def to_dict(self) -> dict[str, Any]:
        return {"schema_version": SCHEMA_VERSION, **plain(self)}


@part
class Judged(Result):
    """A result with a verdict. It has not passed until `judged` says so."""

    passed: bool = False
    failed_on: tuple[str, ...] = ()
    """The codes of the findings that fail it."""
    findings: tuple[Finding, ...] = ()

    def judged(self, findings: Iterable[Finding], gate: Gate = _ONLY_ERRORS_FAIL) -> Self:
        """With these findings too, and the verdict on all."""
        found = tuple(sorted((*self.findings, *findings), key=gravity))
        failed_on = gate.failed_on(found)
        return replace(self, passed=not failed_on, failed_on=failed_on, findings=found)

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.code in self.failed_on]


def plain(value: Any, analyses: tuple[str, ...] = ()) -> Any:
    """A result or a part of one as dicts, lists and scalars. It has the fields of those analyses that it names."""
    if value is None or isinstance(value, int | str | float):
        return value
    if isinstance(value, tuple | list):
        return [plain(item, analyses) for item in value]
    if isinstance(value, dict):
        return {key: plain(item, analyses) for key, item in value.items()}
    analyses = getattr(value, "analyses", analyses)
    return {key: plain(getattr(value, name), analyses) for key, name in json_keys(value.__class__, analyses)}


@cache
def json_keys(kind: type, analyses: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each JSON key with its field. What names a row comes first, and what further analyses add comes last."""
    is_row = any(item.name == "complete" and item.metadata for item in fields(kind))
    wanted = [item for item in fields(kind) if item.metadata.get("analysis") in (None, *analyses)]
    wanted.sort(key=lambda item: ("analysis" in item.metadata, is_row and "figure" in item.metadata))
    return [(item.name.rstrip("_"), item.name) for item in wanted if not item.name.startswith("_")]
