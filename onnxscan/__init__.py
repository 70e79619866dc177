"""What an ONNX model costs: shapes, parameters, FLOPs, MACs and memory, per layer and per module.

The names in `__all__` are the public API. They are imported on first use, so that `onnxscan --help` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from onnxscan.support.version import __version__ as __version__

if TYPE_CHECKING:
    from onnxscan.api import scan, summary
    from onnxscan.errors import DeviceError, ModelError, OnnxScanError, RunError, UsageError
    from onnxscan.ops.entry import Cost
    from onnxscan.ops.user import Op, rule
    from onnxscan.report import Report
    from onnxscan.report.audit import AuditRow
    from onnxscan.report.comparison import Comparison
    from onnxscan.tools.audit.audit import audit
    from onnxscan.tools.check import check
    from onnxscan.tools.compare.run import assert_agree, compare
    from onnxscan.tools.fit.fit import fit
    from onnxscan.tools.llm.llm import llm
    from onnxscan.tools.meter import FlopMeter
    from onnxscan.tools.precision.precision import precision
    from onnxscan.tools.sweep.sweep import sweep

__all__ = [
    "AuditRow",
    "Comparison",
    "Cost",
    "DeviceError",
    "FlopMeter",
    "ModelError",
    "OnnxScanError",
    "Op",
    "Report",
    "RunError",
    "UsageError",
    "assert_agree",
    "audit",
    "check",
    "compare",
    "fit",
    "llm",
    "precision",
    "rule",
    "scan",
    "summary",
    "sweep",
]

_HOMES = {
    "api": ("scan", "summary"),
    "ops.entry": ("Cost",),
    "tools.compare.run": ("assert_agree", "compare"),
    "errors": ("DeviceError", "ModelError", "OnnxScanError", "RunError", "UsageError"),
    "tools.check": ("check",),
    "tools.precision.precision": ("precision",),
    "tools.fit.fit": ("fit",),
    "tools.llm.llm": ("llm",),
    "tools.meter": ("FlopMeter",),
    "ops.user": ("Op", "rule"),
    "tools.sweep.sweep": ("sweep",),
    "report": ("Report",),
    "report.audit": ("AuditRow",),
    "tools.audit.audit": ("audit",),
    "report.comparison": ("Comparison",),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"onnxscan.{home}"), name)
        raise AttributeError(f"module 'onnxscan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
