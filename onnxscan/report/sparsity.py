"""The zeros among the weights and what they save, as a report holds them."""

from collections.abc import Iterable
from dataclasses import fields

from onnxscan.report.costs import nothing_counted
from onnxscan.report.figure import Analysis, Group, Unit, figure, summed
from onnxscan.support.part import Part, part

ANALYSIS = Analysis("sparsity", "Read the weights, and add their zeros and the sparse costs.")


@part
class WeightStructure(Part):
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
    counts = {item.name: sum(getattr(row, item.name) for row in known) for item in fields(WeightStructure)[1:]}
    return WeightStructure(two_of_four=all(row.two_of_four for row in known), **counts)


def share_of_zeros(prunable: int, zeroed: int | None) -> float | None:
    return zeroed / prunable if prunable and zeroed is not None else None


def _zeros(group: Group, name: str) -> int | None:
    """One unreadable weight makes the sum unknown."""
    known = group.known(name)
    return sum(known) if len(known) == len(group.rows) else None


def _share(group: Group, name: str) -> float | None:
    return share_of_zeros(group.sums["prunable_params"], group.sums["zeroed_params"])


def _sparse_cost(group: Group, name: str) -> int | None:
    """An uncounted node makes it a lower bound, like the dense cost. An unreadable weight makes it unknown."""
    if group.sums["zeroed_params"] is None or nothing_counted(group):
        return None
    if any(row.complete and getattr(row, name) is None for row in group.rows):
        return None
    return sum(group.known(name))


def _structure(group: Group, name: str) -> WeightStructure | None:
    return None if group.sums["zeroed_params"] is None else combined(group.known(name))


@part
class SparsityOnTotals(Part):
    prunable_params: int | None = figure("Prunable params", Unit.COUNT, summed, heading="Prunable", of=ANALYSIS)
    zeroed_params: int | None = figure("Zeroed params", Unit.COUNT, _zeros, heading="Zeroed", of=ANALYSIS)
    sparsity: float | None = figure("Sparsity", Unit.SHARE, _share, headline=True, of=ANALYSIS)
    sparse_macs: int | None = figure(
        "Sparse MACs", Unit.COUNT, _sparse_cost, can_be_bound=True, headline=True, budget=True, of=ANALYSIS
    )
    sparse_flops: int | None = figure(
        "Sparse FLOPs", Unit.COUNT, _sparse_cost, can_be_bound=True, headline=True, budget=True, of=ANALYSIS
    )


@part
class SparsityOnRows(SparsityOnTotals):
    weight_structure: WeightStructure | None = figure("Zero patterns", Unit.STRUCTURE, _structure, of=ANALYSIS)
