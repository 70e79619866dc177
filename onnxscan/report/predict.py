"""Predicted memory and time, as a report holds them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import field

from onnxscan.report.figure import Analysis, Group, Unit, figure, only_with
from onnxscan.support.part import Part, part

ANALYSIS = Analysis("predict", help=None)


@part
class Placement(Part):
    """What a GPU leaves to the CPU. Arithmetic on shapes, which is kept there on purpose, does not count."""

    cpu_nodes: int
    cpu_flops_share: float | None
    """None if some node is not counted."""
    copies: int
    """Between the devices, in one run."""
    copied_bytes: int | None
    """None if some size is not known."""


@part
class PredictedMemory(Part):
    """What the prediction for one run and that for a request to a language model have in common."""

    target: str
    method: str
    """`session` if onnxruntime loaded the model for this, and `static` if only the graph was read."""
    complete: bool
    """False if some size or cost is unknown. The figures are then lower bounds, and their ranges have no top."""
    dtype: str | None
    engine: str
    peak_bytes: int = figure(
        "Predicted memory", Unit.BYTES, heading="Memory", can_be_bound=True, headline=True, budget=True
    )
    peak_range_bytes: tuple[int, int | None]
    causes: Mapping[str, int]
    """They add up to the peak."""
    capacity_bytes: int | None
    fits: bool | None
    """True if the top of the range fits, and False if the figure does not. None in between, or if it is not known."""
    notes: tuple[str, ...]
    runtime: str | None = None
    """The release whose kernels were assumed."""
    refusal: str | None = None
    """Why that does not load the model, or does not run it at these sizes. `fits` is then None."""
    placement: Placement | None = None


@part
class Predicted(PredictedMemory):
    """For a process that runs the model in onnxruntime with its default settings."""

    latency_ms: float | None = figure(
        "Predicted time", Unit.MILLISECONDS, heading="Time", can_be_bound=True, headline=True, budget=True
    )
    """None if the target has no rates."""
    latency_range_ms: tuple[float, float | None] | None
    floor_ms: float | None
    """The least that the peak rates of the hardware allow."""
    bounds: Mapping[str, float]
    """The share of the time in kernels that are bound by `compute`, `memory` and `launch`, or are a `fallback`."""
    peak_gflops: float | None
    bandwidth_gb_s: float | None
    memory_for: str = "input"
    time_for: str = "input"
    """These two are `tile` where the figure is that of the largest tile with its halo, and not of the whole input."""
    _source: str = field(default="", compare=False)
    """Of the target. That of a calibration names its processor."""


def _time(group: Group, name: str) -> float | None:
    times = group.known(name)
    return round(sum(times), 6) if times else None


def _device(group: Group, name: str) -> str | None:
    """The CPU if some node does its work there."""
    devices = {row.device for row in group.rows if row.device and (row.flops or row.dmas)}
    return min(devices, default=None)


def _bound(group: Group, name: str) -> str | None:
    """What bounds the most time."""
    times: Counter[str] = Counter()
    for row in group.rows:
        if row.bound:
            times[row.bound] += row.predicted_ms
    return times.most_common(1)[0][0] if times else None


@part
class PredictedOnRows(Part):
    predicted_ms: float | None = figure("Predicted ms", Unit.MILLISECONDS, _time, can_be_bound=True, of=ANALYSIS)
    """The time of a fused kernel stands on its main node, and the others have 0."""
    bound: str | None = figure("Bound", Unit.PLAIN, _bound, of=ANALYSIS)
    device: str | None = figure("Device", Unit.PLAIN, _device, of=ANALYSIS)
    """`gpu` or `cpu`, or None if the runtime removes the node."""


@part
class PredictedOnModels(Part):
    predicted: Predicted | None = only_with(ANALYSIS, holding=Predicted, prefix="predicted_")
