"""The result of `onnxscan ops`: plain frozen data."""

from dataclasses import dataclass

from onnxscan.report.serial import Result


@dataclass(frozen=True, order=True)
class OperatorFormula:
    domain: str
    op_type: str
    formula: str


@dataclass(frozen=True)
class OperatorList(Result):
    operators: tuple[OperatorFormula, ...]
