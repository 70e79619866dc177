"""The patterns among a weight's zeros, as a report holds them."""

from collections.abc import Iterable
from dataclasses import dataclass, fields


@dataclass(frozen=True, kw_only=True, slots=True)
class WeightStructure:
    """A block is 4 neighbours along the input channels."""

    two_of_four: bool
    """Whether the input channels come in whole blocks, each with at least 2 zeros."""
    blocks: int
    zero_blocks: int
    channels: int
    """Output channels."""
    zero_channels: int
    non_finite: int
    """NaN and infinite values."""


def combined(structures: Iterable[WeightStructure | None]) -> WeightStructure | None:
    known = list(filter(None, structures))
    if not known:
        return None
    counts = {item.name: sum(getattr(part, item.name) for part in known) for item in fields(WeightStructure)[1:]}
    return WeightStructure(two_of_four=all(part.two_of_four for part in known), **counts)
