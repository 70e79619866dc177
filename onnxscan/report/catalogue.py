"""The figures of a whole model, wherever a report or a row of an audit keeps them."""

from dataclasses import fields
from typing import Any

from onnxscan.errors import UsageError
from onnxscan.report import Counts, Totals
from onnxscan.report.analyses import OnAuditRows
from onnxscan.report.figure import Figure, Unit, figures_of

ROW_FIGURES = figures_of(Counts)

TOTALS = {item.name: (ROW_FIGURES | figures_of(Totals))[item.name] for item in fields(Totals) if item.type is not bool}

_HOLDERS = {name: ("totals", name) for name in TOTALS}
MODEL_FIGURES: dict[str, Figure] = dict(TOTALS)

for _item in fields(OnAuditRows):
    if _kind := _item.metadata.get("holding"):
        for _name, _figure in figures_of(_kind).items():
            _key = _item.metadata["prefix"] + _name
            _HOLDERS[_key] = _item.name, _name
            MODEL_FIGURES[_key] = _figure._replace(name=_key, analysis=_item.metadata["analysis"])


_NUMBERS = (Unit.COUNT, Unit.BYTES, Unit.SHARE, Unit.MILLISECONDS)
_SORT_KEYS = {name: each for name, each in ROW_FIGURES.items() if each.unit in _NUMBERS or name == "gflops_per_s"}
_SPOKEN = {"time": "time_ms", "predicted": "predicted_ms", "parameters": "params", "size": "weight_bytes"}


def sort_figure(key: str) -> Figure:
    name = str(key).lower().replace("-", "_")
    if (name := _SPOKEN.get(name, name)) not in _SORT_KEYS:
        raise UsageError(f"rows cannot be sorted by {key}. The figures are {', '.join(_SORT_KEYS)}")
    return _SORT_KEYS[name]


def value_of(model: object, name: str) -> Any:
    """A figure of a Report or of an AuditRow. None if it is unknown, or was not asked for."""
    if name not in _HOLDERS:
        return getattr(model, name)
    holder, field = _HOLDERS[name]
    return getattr(getattr(model, holder), field, None)


def is_predicted(name: str) -> bool:
    return name in _HOLDERS and _HOLDERS[name][0] == "predicted"


def is_bound_in(model: Any, name: str) -> bool:
    """Of a Report, or of a row of an audit or a sweep. A prediction can be a lower bound although all is counted."""
    if is_predicted(name):
        return model.predicted is not None and not model.predicted.complete
    if model.totals is None or name not in MODEL_FIGURES:
        return False
    if name == "peak_activation_bytes" and not model.totals.activations_complete:
        return True
    return MODEL_FIGURES[name].can_be_bound and not model.complete
