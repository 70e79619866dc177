"""The figures that every scan gives."""

from onnxscan.report.figure import Group, Unit, figure, summed
from onnxscan.support.part import Part, part


def nothing_counted(group: Group) -> bool:
    return not all(row.complete for row in group.rows) and not any(map(_has_cost, group.rows))


def _has_cost(counts: "CostRows") -> bool:
    return bool(counts.macs or counts.flops or counts.dmas or counts.bytes_moved)


def _lower_bound(group: Group, name: str) -> int | None:
    """The sum over the rows that are counted. A zero would be a lie if some are not, and the rest cost nothing."""
    total: int = summed(group, name)
    return None if not total and nothing_counted(group) else total


def _peak(group: Group, name: str) -> object:
    return max(group.all(name), default=0)


def _all(group: Group, name: str) -> bool:
    return all(group.all(name))


@part
class CostRows(Part):
    """The defaults are those of bookkeeping, which most nodes of many exports are."""

    params: int = figure("Parameters", Unit.COUNT, summed, heading="Params", headline=True, budget=True, default=0)
    buffers: int = figure("Non-trainable params", Unit.COUNT, summed, heading="Not trained", default=0)
    weight_bytes: int = figure("Model size", Unit.BYTES, summed, heading="Size", headline=True, budget=True, default=0)
    macs: int | None = figure(
        "MACs", Unit.COUNT, _lower_bound, can_be_bound=True, headline=True, budget=True, default=0
    )
    flops: int | None = figure(
        "FLOPs", Unit.COUNT, _lower_bound, can_be_bound=True, headline=True, budget=True, default=0
    )
    dmas: int | None = figure(
        "DMAs", Unit.COUNT, _lower_bound, can_be_bound=True, headline=True, budget=True, default=0
    )
    bytes_moved: int | None = figure("Bytes moved", Unit.BYTES, _lower_bound, can_be_bound=True, budget=True, default=0)
    activation_bytes: int = figure("Live activations", Unit.BYTES, _peak, can_be_bound=True, default=0)
    """The activations that are alive while the node runs, by the graph alone. For several nodes, the most."""
    complete: bool = figure("Complete", Unit.PLAIN, _all, default=True)
    """False if some node has no cost. The figures are then lower bounds, or None if nothing could be counted."""
    activations_complete: bool = figure("Activations complete", Unit.PLAIN, _all, default=True)
    """False if a tensor of unknown size is alive, so that `activation_bytes` is a lower bound."""


@part
class CostTotals(Part):
    """A field with the name of a row's figure is that figure, for the whole model."""

    params: int
    buffers: int
    weight_bytes: int
    macs: int
    flops: int
    dmas: int
    bytes_moved: int
    peak_activation_bytes: int = figure(
        "Peak activations", Unit.BYTES, heading="Activations", can_be_bound=True, headline=True, budget=True
    )
    activations_complete: bool = True


def is_idle(counts: CostRows) -> bool:
    """Whether this is bookkeeping: it is known to cost nothing, and holds no weights."""
    return counts.complete and not (counts.flops or counts.dmas or counts.bytes_moved or counts.weight_bytes)
