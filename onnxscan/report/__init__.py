"""The result of a scan: plain frozen data, which `to_dict` turns into the JSON of `--format json`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from importlib import import_module
from typing import Any

from onnxscan.report.memory import Measured, StaticMemory
from onnxscan.report.receptive import ReceptiveField
from onnxscan.report.sparsity import WeightStructure, combined

SCHEMA_VERSION = 1
COSTS = ("macs", "flops", "dmas", "bytes_moved")
_ALWAYS_KNOWN = ("params", "buffers", "weight_bytes")
STORED = (*_ALWAYS_KNOWN, "prunable_params", "zeroed_params")
"""The totals that need no shape and no cost rule, and so are no lower bounds in an incomplete report."""


def only_with(analysis: str) -> Any:
    """A field that is None, and left out of the JSON, unless the analysis was asked for."""
    return field(default=None, metadata={"analysis": analysis})


@dataclass(frozen=True, kw_only=True, slots=True)
class Diagnostic:
    """Something that a reader of the figures should know. Codes are stable, messages are not."""

    code: str
    node: str | None = None
    message: str


@dataclass(frozen=True, kw_only=True, slots=True)
class TensorInfo:
    name: str
    shape: tuple[int | None, ...] | None
    """None for an unknown size, or instead of the tuple for an unknown rank or a value that is no tensor."""
    dtype: str | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Counts:
    """The figures of a node or of several. An unknown figure is None."""

    params: int
    buffers: int
    weight_bytes: int
    macs: int | None
    flops: int | None
    dmas: int | None
    bytes_moved: int | None
    activation_bytes: int = 0
    """The activations that are alive while the node runs, by the graph alone. For several nodes, the most."""
    complete: bool
    """False if some node has no cost. The figures are then lower bounds, or None if nothing could be counted."""
    receptive_field: ReceptiveField | None = only_with("receptive_field")
    """Of the output."""
    remaining_field: tuple[int, ...] | None = only_with("receptive_field")
    """The span of the input that one position of the model's last feature map depends on."""
    prunable_params: int | None = only_with("sparsity")
    zeroed_params: int | None = only_with("sparsity")
    sparsity: float | None = only_with("sparsity")
    sparse_macs: int | None = only_with("sparsity")
    sparse_flops: int | None = only_with("sparsity")
    weight_structure: WeightStructure | None = only_with("sparsity")
    time_ms: float | None = only_with("measure")
    gflops_per_s: float | None = only_with("measure")
    live_bytes: int | None = only_with("measure")
    """What the runtime's arena held for activations when the node ended. For several nodes, the most."""
    workspace_bytes: int | None = only_with("measure")
    provider: str | None = only_with("measure")


@dataclass(frozen=True, kw_only=True, slots=True)
class NodeReport(Counts):
    name: str
    op_type: str
    domain: str
    module: str
    outputs: tuple[TensorInfo, ...]


@dataclass(frozen=True, kw_only=True, slots=True)
class ModuleReport(Counts):
    """A module with all that is inside it. The whole model has the path "" and the depth 0."""

    path: str
    type: str
    depth: int
    output_shape: tuple[int | None, ...] | None


@dataclass(frozen=True, kw_only=True, slots=True)
class Totals:
    """The whole model. Lower bounds if the report is not complete."""

    params: int
    buffers: int
    weight_bytes: int
    macs: int
    flops: int
    dmas: int
    bytes_moved: int
    peak_activation_bytes: int
    prunable_params: int | None = only_with("sparsity")
    zeroed_params: int | None = only_with("sparsity")
    sparsity: float | None = only_with("sparsity")
    sparse_macs: int | None = only_with("sparsity")
    sparse_flops: int | None = only_with("sparsity")


@dataclass(frozen=True, kw_only=True, repr=False)
class Report:
    model: str | None
    """The file's name, or None for a ModelProto."""
    exporter: str | None
    opset: int
    convention: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    assumed_dims: Mapping[str, int]
    complete: bool
    totals: Totals
    memory: StaticMemory
    nodes: tuple[NodeReport, ...]
    modules: tuple[ModuleReport, ...]
    diagnostics: tuple[Diagnostic, ...]
    analyses: tuple[str, ...] = ()
    """The further analyses that were asked for."""
    receptive_field: ReceptiveField | None = only_with("receptive_field")
    receptive_fields: tuple[ReceptiveField, ...] | None = only_with("receptive_field")
    """One for each spatial input. `receptive_field` is the first."""
    measured: Measured | None = only_with("measure")

    def to_dict(self) -> dict[str, Any]:
        return {"schema_version": SCHEMA_VERSION, **plain(self, self.analyses)}

    def _repr_html_(self) -> str:
        """For Jupyter."""
        html: str = import_module("onnxscan.render.html").notebook_table(self)  # The one call upwards, made late.
        return html

    def __repr__(self) -> str:
        return f"<Report of {self.model or 'a ModelProto'}, complete={self.complete}, {self.totals}>"


def add_up(parts: Sequence[Counts]) -> dict[str, Any]:
    """The fields of Counts for several nodes together, given in execution order."""
    complete = all(part.complete for part in parts)
    sums = {name: sum([getattr(part, name) or 0 for part in parts]) for name in (*_ALWAYS_KNOWN, *COSTS)}
    nothing_counted = not complete and not any(sums[name] for name in COSTS)
    working = [part for part in parts if not is_idle(part)] or parts
    return {
        **sums,
        **dict.fromkeys(COSTS if nothing_counted else ()),
        "complete": complete,
        "activation_bytes": max([part.activation_bytes for part in parts], default=0),
        **_add_up_measured([part for part in parts if part.time_ms is not None]),
        "receptive_field": working[-1].receptive_field if working else None,
        "remaining_field": next((part.remaining_field for part in parts if part.remaining_field), None),
        **(_add_up_sparsity(parts, nothing_counted) if parts and parts[0].prunable_params is not None else {}),
    }


def _add_up_measured(timed: Sequence[Counts]) -> dict[str, Any]:
    if not timed:
        return {}
    time = sum(part.time_ms or 0 for part in timed)
    flops = sum(part.flops or 0 for part in timed) if all(part.complete for part in timed) else None
    providers = {part.provider for part in timed if not is_idle(part)} or {timed[0].provider}
    peaks = {
        name: max((size for part in timed if (size := getattr(part, name)) is not None), default=None)
        for name in ("live_bytes", "workspace_bytes")
    }
    provider = providers.pop() if len(providers) == 1 else "mixed"
    return {"time_ms": round(time, 4), "gflops_per_s": gflops_per_s(flops, time), "provider": provider, **peaks}


def gflops_per_s(flops: int | None, time_ms: float) -> float | None:
    return round(flops / time_ms / 1e6, 4) if flops is not None and time_ms else None


def _add_up_sparsity(parts: Sequence[Counts], nothing_counted: bool) -> dict[str, Any]:
    """One unreadable weight makes the sums unknown. An uncounted node makes them lower bounds, like the dense ones."""
    readable = all(part.zeroed_params is not None for part in parts)
    known = not nothing_counted and readable and all(p.sparse_macs is not None for p in parts if p.complete)
    zeroed = sum(part.zeroed_params or 0 for part in parts) if readable else None
    return {
        **sparsity_of(sum(part.prunable_params or 0 for part in parts), zeroed),
        "sparse_macs": sum(part.sparse_macs or 0 for part in parts) if known else None,
        "sparse_flops": sum(part.sparse_flops or 0 for part in parts) if known else None,
        "weight_structure": combined(part.weight_structure for part in parts) if readable else None,
    }


def sparsity_of(prunable: int, zeroed: int | None) -> dict[str, Any]:
    share = zeroed / prunable if prunable and zeroed is not None else None
    return {"prunable_params": prunable, "zeroed_params": zeroed, "sparsity": share}


def is_idle(counts: Counts) -> bool:
    """Whether this is bookkeeping: it is known to cost nothing, and holds no weights."""
    return counts.complete and not (counts.flops or counts.dmas or counts.bytes_moved or counts.weight_bytes)


def plain(value: Any, analyses: tuple[str, ...] = ()) -> Any:
    """A report or a part of one as dicts, lists and scalars."""
    if value is None or isinstance(value, int | str | float):
        return value
    if isinstance(value, tuple | list):
        return [plain(item, analyses) for item in value]
    if isinstance(value, dict):
        return {key: plain(item, analyses) for key, item in value.items()}
    return {key: plain(getattr(value, name), analyses) for key, name in _keys(value.__class__, analyses)}


@cache
def _keys(kind: type, analyses: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each JSON key with its field. What names a row comes before its figures."""
    figures = {item.name for item in fields(Counts)} if issubclass(kind, Counts) else set()
    wanted = [item.name for item in fields(kind) if item.metadata.get("analysis") in (None, *analyses)]
    return [(name.rstrip("_"), name) for name in sorted(wanted, key=figures.__contains__) if not name.startswith("_")]
