"""How fast a target runs each sort of kernel: from its calibration, or else as shares of its peak rates."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from onnx import TensorProto

from onnxscan.ops.kernels.sorts import PRODUCTS, Sort
from onnxscan.targets.target import Target


class Shares(NamedTuple):
    """The constants for all cards. `benchmarks/fit_gpu.py` fits them to measured times."""

    bandwidth: float = 0.85
    """Of the peak bandwidth, for every kernel."""
    dense: float = 0.85
    """Of the peak for the type, for matrix products and ordinary convolutions."""
    grouped: float = 0.25
    """The same for convolutions in groups, whose small matrices fill the tensor cores badly."""
    attention: float = 0.5
    """The same for fused attention."""
    plain: float = 0.25
    """Of the float32 peak, for what tensor cores cannot do: depthwise convolutions, and all but products."""


_LAUNCH_SECONDS = {"onnxruntime": 10e-6, "compiled": 5e-6}
"""For each kernel. These are usual figures and not fitted, as launches do not show at the measured batches."""

_SHORT_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_WITHOUT_TENSOR_CORES = (Sort.DEPTHWISE_CONV, Sort.PLAIN_DEPTHWISE_CONV)


@dataclass(frozen=True)
class Rates:
    target: Target
    launch: float
    """Seconds."""
    shares: Shares = Shares()  # noqa: RUF009

    @property
    def measured(self) -> Mapping[str, float]:
        return self.target.measured

    def peak(self, dtype: int, on_integers: bool) -> float:
        """Operations a second of a matrix product. A card without the type falls back on the next wider one."""
        target = self.target
        peaks = [target.tf32_tflops, target.fp32_tflops]
        if dtype in _SHORT_FLOATS or on_integers:
            peaks.insert(0, target.fp16_tflops)
        if on_integers:
            peaks.insert(0, target.int8_tops)
        return 1e12 * next(filter(None, peaks))

    def of(self, sort: Sort, dtype: int) -> float | None:
        """FLOPs a second for a product, else elements a second. None if only the traffic counts."""
        for key in [f"fp16_{key_of(sort)}"] * (dtype in _SHORT_FLOATS) + [key_of(sort)]:
            if key in self.measured:
                return 1e9 * self.measured[key]
        if sort not in PRODUCTS:
            return None
        if sort in _WITHOUT_TENSOR_CORES:
            return self.plain
        by_sort = {Sort.GROUPED_CONV: self.shares.grouped, Sort.ATTENTION: self.shares.attention}
        return by_sort.get(sort, self.shares.dense) * self.peak(dtype, sort is Sort.INTEGER_MATMUL)

    @property
    def plain(self) -> float:
        """FLOPs a second without tensor cores."""
        return self.shares.plain * 1e12 * (self.target.fp32_tflops or 0)

    @property
    def peak_bandwidth(self) -> float:
        return 1e9 * (self.target.bandwidth_gb_s or 0)

    @property
    def bandwidth(self) -> float:
        """What a calibration found is reached, and what a data sheet says is not."""
        return self.peak_bandwidth * (1 if self.measured else self.shares.bandwidth)


def key_of(sort: Sort) -> str:
    """In the table `measured` of a target."""
    return f"{sort}_gflops" if sort in PRODUCTS else f"{sort}_gelements_s"


def rates_of(target: Target, engine: str) -> Rates | None:
    if not target.has_rates:
        return None
    microseconds = target.measured.get("launch_us", None if target.is_gpu else 1)
    return Rates(target, microseconds / 1e6 if microseconds else _LAUNCH_SECONDS[engine])


def error_of(target: Target, engine: str, launch_share: float) -> tuple[float, float]:
    """The real time over the predicted one, at its least and most. The docs give the measurements behind them."""
    if not target.is_gpu and target.measured:
        return 0.75, 1.4
    below, above = (0.75, 1.5) if engine == "compiled" else (0.65, 1.7)
    return below * (1 - launch_share / 2), above * (1 + launch_share / 2)
