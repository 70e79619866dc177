"""The FLOPs of a training run: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.findings import Finding
from onnxscan.report.serial import Result


@dataclass(frozen=True, kw_only=True)
class TrainingFlops:
    flops: int
    dense_flops: int
    ratio: float | None


@dataclass(frozen=True, kw_only=True)
class TrainingTotals(TrainingFlops):
    samples: int


@dataclass(frozen=True, kw_only=True)
class Checkpoint(TrainingTotals):
    path: str
    batch: int
    sparsity: float | None
    complete: bool


@dataclass(frozen=True, kw_only=True)
class ModuleFlops(TrainingFlops):
    path: str
    depth: int


@dataclass(frozen=True, kw_only=True)
class TrainingCost(Result):
    convention: str
    backward_factor: float
    assumed_dims: Mapping[str, int]
    complete: bool
    totals: TrainingTotals
    checkpoints: list[Checkpoint]
    modules: list[ModuleFlops]
    diagnostics: list[Finding]
