"""What an ONNX model costs: shapes, parameters, FLOPs, MACs and memory, per layer and per module.

The names in `__all__` are the public API. They are imported on first use, so that `onnxscan --help` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from onnxscan.support.version import __version__ as __version__

if TYPE_CHECKING:
    from onnxscan.commands.audit.audit import audit as audit
    from onnxscan.commands.audit.verdict import AuditRun as AuditRun
    from onnxscan.commands.calibrate.calibrate import calibrate as calibrate
    from onnxscan.commands.check import check as check
    from onnxscan.commands.compare.run import assert_agree as assert_agree
    from onnxscan.commands.compare.run import compare as compare
    from onnxscan.commands.deconv.check import check_deconv as check_deconv
    from onnxscan.commands.diff import diff as diff
    from onnxscan.commands.fit.fit import fit as fit
    from onnxscan.commands.fix.fix import fix as fix
    from onnxscan.commands.llm.llm import llm as llm
    from onnxscan.commands.meter import FlopMeter as FlopMeter
    from onnxscan.commands.precision.precision import precision as precision
    from onnxscan.commands.scan import scan as scan
    from onnxscan.commands.scan import summary as summary
    from onnxscan.commands.sweep.sweep import sweep as sweep
    from onnxscan.commands.targets import targets as targets
    from onnxscan.commands.training import training_cost as training_cost
    from onnxscan.commands.tune.tune import tune as tune
    from onnxscan.errors import DeviceError as DeviceError
    from onnxscan.errors import ModelError as ModelError
    from onnxscan.errors import OnnxScanError as OnnxScanError
    from onnxscan.errors import RunError as RunError
    from onnxscan.errors import UsageError as UsageError
    from onnxscan.findings import Finding as Finding
    from onnxscan.ops.entry import Cost as Cost
    from onnxscan.ops.user import Op as Op
    from onnxscan.ops.user import rule as rule
    from onnxscan.report import Report as Report
    from onnxscan.report.audit import Audit as Audit
    from onnxscan.report.audit import AuditRow as AuditRow
    from onnxscan.report.check import Check as Check
    from onnxscan.report.comparison import Comparison as Comparison
    from onnxscan.report.deconv import DeconvCheck as DeconvCheck
    from onnxscan.report.diff import Diff as Diff
    from onnxscan.report.fit import Fit as Fit
    from onnxscan.report.fix import Fix as Fix
    from onnxscan.report.llm import Generation as Generation
    from onnxscan.report.precision import Precision as Precision
    from onnxscan.report.sweep import Sweep as Sweep
    from onnxscan.report.targets import Calibrated as Calibrated
    from onnxscan.report.targets import TargetList as TargetList
    from onnxscan.report.training import TrainingCost as TrainingCost
    from onnxscan.report.tuning import Tuning as Tuning

_HOMES = {
    "commands.audit.audit": ["audit"],
    "commands.audit.verdict": ["AuditRun"],
    "commands.calibrate.calibrate": ["calibrate"],
    "commands.check": ["check"],
    "commands.compare.run": ["assert_agree", "compare"],
    "commands.deconv.check": ["check_deconv"],
    "commands.diff": ["diff"],
    "commands.fit.fit": ["fit"],
    "commands.fix.fix": ["fix"],
    "commands.llm.llm": ["llm"],
    "commands.meter": ["FlopMeter"],
    "commands.precision.precision": ["precision"],
    "commands.scan": ["scan", "summary"],
    "commands.sweep.sweep": ["sweep"],
    "commands.targets": ["targets"],
    "commands.training": ["training_cost"],
    "commands.tune.tune": ["tune"],
    "errors": ["DeviceError", "ModelError", "OnnxScanError", "RunError", "UsageError"],
    "findings": ["Finding"],
    "ops.entry": ["Cost"],
    "ops.user": ["Op", "rule"],
    "report": ["Report"],
    "report.audit": ["Audit", "AuditRow"],
    "report.check": ["Check"],
    "report.comparison": ["Comparison"],
    "report.deconv": ["DeconvCheck"],
    "report.diff": ["Diff"],
    "report.fit": ["Fit"],
    "report.fix": ["Fix"],
    "report.llm": ["Generation"],
    "report.precision": ["Precision"],
    "report.sweep": ["Sweep"],
    "report.targets": ["Calibrated", "TargetList"],
    "report.training": ["TrainingCost"],
    "report.tuning": ["Tuning"],
}

if not TYPE_CHECKING:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"onnxscan.{home}"), name)
        raise AttributeError(f"module 'onnxscan' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
