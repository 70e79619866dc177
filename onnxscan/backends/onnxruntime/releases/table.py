"""The operators and kernels of each release."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from onnxscan.runtime.provider import CPU, CUDA, ProviderKind

_NO_END = (1 << 31) - 1

TypeSets: TypeAlias = Mapping[str, frozenset[str]]
"""For each type parameter, the types that it may be, written as in `tensor(float)`."""


class Parameter(NamedTuple):
    name: str
    type: str
    """A type parameter such as `T`, or one type."""


class Schema(NamedTuple):
    """An operator as one opset defines it."""

    since: int
    is_deprecated: bool
    inputs: list[Parameter]
    outputs: list[Parameter]
    input_counts: range
    output_counts: range
    attributes: dict[str, bool]
    """Whether each is required."""
    types: TypeSets

    def allowed(self, parameter: Parameter) -> frozenset[str]:
        return self.types.get(parameter.type) or frozenset([parameter.type])


@dataclass(frozen=True, eq=False)
class Release:
    name: str
    ir_version: int
    opsets: Mapping[str, int]
    """The newest that it loads, of each domain."""
    providers: tuple[ProviderKind, ...]
    """Those whose kernels are known."""
    minor: int
    """Of the release whose tables judge it: itself, or for a later one the newest that is known."""

    @property
    def is_newer_than_the_tables(self) -> bool:
        return self.name != f"1.{self.minor}"

    def versions(self, key: str) -> list[int]:
        """The opsets in which the operator changed."""
        return sorted(row[0] for row in self._rows(key, "schemas"))

    def schema(self, key: str, opset: int) -> Schema | None:
        rows = [row for row in self._rows(key, "schemas") if row[0] <= opset]
        return _schema(*max(rows, key=lambda row: row[0])) if rows else None

    def kernels(self, provider: ProviderKind, key: str, since: int) -> list[TypeSets]:
        """A range of opsets with no end does not cover a later change of the operator."""
        rows = self._rows(key, provider.key)
        return [_type_sets(types) for first, last, types in rows if first == since or first < since <= last < _NO_END]

    def _rows(self, key: str, part: str) -> list[list[Any]]:
        rows, minor = _tables()["operators"].get(key, {}).get(part, ()), self.minor
        return [row[2:] for row in rows if row[0] <= minor <= row[1]]


@cache
def releases() -> dict[str, Release]:
    """By name, the oldest first."""
    found = {}
    for name, each in _tables()["releases"].items():
        providers = (CPU, CUDA) if each["cuda"] else (CPU,)
        found[name] = Release(name, each["ir_version"], each["opsets"], providers, minor=int(name.partition(".")[2]))
    return found


def newest() -> Release:
    return list(releases().values())[-1]


@cache
def is_own_domain(domain: str) -> bool:
    """Whether its operators come from a library of the user's, and neither from ONNX nor from onnxruntime."""
    is_standard = domain in ("", "ai.onnx.training") or domain.startswith("ai.onnx.preview")
    return not is_standard and not any(key.rpartition(".")[0] == domain for key in _tables()["operators"])


@cache
def _tables() -> Any:
    return json.loads(Path(__file__).with_name("tables.json").read_bytes())


def _schema(
    since: int,
    is_deprecated: bool,
    inputs: str,
    outputs: str,
    counts: list[int],
    attributes: str,
    types: dict[str, int],
) -> Schema:
    return Schema(
        since,
        is_deprecated,
        [Parameter(*each.split(":")) for each in inputs.split()],
        [Parameter(*each.split(":")) for each in outputs.split()],
        range(counts[0], counts[1] + 1),
        range(counts[2], counts[3] + 1),
        {name.removesuffix("!"): name.endswith("!") for name in attributes.split()},
        _type_sets(types),
    )


def _type_sets(numbers: dict[str, int]) -> TypeSets:
    return {name: _type_set(number) for name, number in numbers.items()}


@cache
def _type_set(number: int) -> frozenset[str]:
    """A scan takes a full optional for its content, so that counts as allowed too."""
    types = _tables()["type_sets"][number].split()
    return frozenset([*types, *(each[len("optional(") : -1] for each in types if each.startswith("optional("))])
