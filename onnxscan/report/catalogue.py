"""The figures of a whole model, wherever a report or a row of an audit keeps them."""

from dataclasses import fields
from typing import Any

from onnxscan.report import Counts, Totals
from onnxscan.report.analyses import OnAuditRows
from onnxscan.report.figure import Figure, figures_of

ROW_FIGURES = figures_of(Counts)

TOTALS = {
    item.name: (ROW_FIGURES | figures_of(Totals))[item.name] for item in fields(Totals) if not item.metadata.get("rare")
}

_HOLDERS = dict.fromkeys(TOTALS, "totals")
MODEL_FIGURES: dict[str, Figure] = dict(TOTALS)

for _item in fields(OnAuditRows):
    if _kind := _item.metadata.get("holding"):
        for _name, _figure in figures_of(_kind).items():
            _HOLDERS[_name] = _item.name
            MODEL_FIGURES[_name] = _figure._replace(analysis=_item.metadata["analysis"])


def value_of(model: object, name: str) -> Any:
    """A figure of a Report or of an AuditRow. None if it is unknown, or was not asked for."""
    return getattr(getattr(model, _HOLDERS[name]), name, None)


def is_bound(name: str, complete: bool, activations_complete: bool) -> bool:
    """Whether a figure of a whole model is only a lower bound."""
    if name == "peak_activation_bytes" and not activations_complete:
        return True
    return MODEL_FIGURES[name].can_be_bound and not complete
