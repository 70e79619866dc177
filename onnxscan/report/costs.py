"""The figures that every scan gives."""

from dataclasses import dataclass

from onnxscan.report.figure import Group, Part, Unit, figure, summed


def nothing_counted(group: Group) -> bool:
    return not all(part.complete for part in group.parts) and not any(map(_has_cost, group.parts))


def _has_cost(counts: "CostRows") -> bool:
    return bool(counts.macs or counts.flops or counts.dmas or counts.bytes_moved)


def _lower_bound(group: Group, name: str) -> int | None:
    """The sum over the rows that are counted. A zero would be a lie if some are not, and the rest cost nothing."""
    total = sum(group.known(name))
    return None if not total and nothing_counted(group) else total


def _peak(group: Group, name: str) -> object:
    return max(group.known(name), default=0)


def _all(group: Group, name: str) -> bool:
    return all(group.known(name))


@dataclass(frozen=True, kw_only=True)
class CostRows(Part):
    params: int = figure("Parameters", Unit.COUNT, summed, heading="Params", headline=True, budget=True)
    buffers: int = figure("Non-trainable params", Unit.COUNT, summed)
    weight_bytes: int = figure("Model size", Unit.BYTES, summed, heading="Size", headline=True, budget=True)
    macs: int | None = figure("MACs", Unit.COUNT, _lower_bound, can_be_bound=True, headline=True, budget=True)
    flops: int | None = figure("FLOPs", Unit.COUNT, _lower_bound, can_be_bound=True, headline=True, budget=True)
    dmas: int | None = figure("DMAs", Unit.COUNT, _lower_bound, can_be_bound=True, headline=True, budget=True)
    bytes_moved: int | None = figure("Bytes moved", Unit.BYTES, _lower_bound, can_be_bound=True, budget=True)
    activation_bytes: int = figure("Live activations", Unit.BYTES, _peak, can_be_bound=True, default=0)
    """The activations that are alive while the node runs, by the graph alone. For several nodes, the most."""
    complete: bool = figure("Complete", Unit.PLAIN, _all)
    """False if some node has no cost. The figures are then lower bounds, or None if nothing could be counted."""


@dataclass(frozen=True, kw_only=True)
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


def is_idle(counts: CostRows) -> bool:
    """Whether this is bookkeeping: it is known to cost nothing, and holds no weights."""
    return counts.complete and not (counts.flops or counts.dmas or counts.bytes_moved or counts.weight_bytes)
