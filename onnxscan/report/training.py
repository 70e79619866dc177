"""The FLOPs of a training run: plain frozen data."""

from collections.abc import Mapping
from dataclasses import dataclass

from onnxscan.report import Diagnostic


@dataclass(frozen=True, kw_only=True)
class TrainingFlops:
    flops: int
    dense_flops: int
    ratio: float | None


@dataclass(frozen=True, kw_only=True)
class _Samples:
    samples: int


@dataclass(frozen=True, kw_only=True)
class TrainingTotals(TrainingFlops, _Samples):
    pass


@dataclass(frozen=True, kw_only=True)
class _Stage:
    path: str
    samples: int
    batch: int
    sparsity: float | None


@dataclass(frozen=True, kw_only=True)
class Checkpoint(TrainingFlops, _Stage):
    complete: bool


@dataclass(frozen=True, kw_only=True)
class _Place:
    path: str
    depth: int


@dataclass(frozen=True, kw_only=True)
class ModuleFlops(TrainingFlops, _Place):
    pass


@dataclass(frozen=True, kw_only=True)
class TrainingCost:
    convention: str
    backward_factor: float
    assumed_dims: Mapping[str, int]
    complete: bool
    totals: TrainingTotals
    checkpoints: list[Checkpoint]
    modules: list[ModuleFlops]
    diagnostics: list[Diagnostic]
