"""How fast a target runs each sort of kernel: from its calibration, or else as shares of its peak rates."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import ceil, inf
from typing import NamedTuple

from onnx import TensorProto

from onnxscan.ops.kernels.loops import Loop
from onnxscan.ops.kernels.sorts import PRODUCTS, UNFOLDED, Matrix, Sort
from onnxscan.targets.target import Target


class Shares(NamedTuple):
    """The constants for all cards. `benchmarks/fit_gpu.py` fits them to measured times."""

    bandwidth: float = 0.83
    """Of the peak bandwidth, for every kernel."""
    dense: float = 0.86
    """Of the peak for the type, for matrix products and ordinary convolutions."""
    grouped: float = 0.38
    """The same for convolutions in groups, whose small matrices suit the tensor cores badly."""
    attention: float = 0.34
    """The same for fused attention."""
    plain: float = 0.37
    """Of the float32 peak, for what tensor cores cannot do: depthwise convolutions, and all but products."""


LAUNCH, READING, STREAMING, CACHE = "launch_us", "reading_gb_s", "streaming_gb_s", "cache_gb_s"
"""What a calibration finds besides a rate for each sort. Weights are read at the reading rate. Large activations are
read and written at the streaming rate, and small ones at that of the cache."""

PRODUCT_LAUNCH = "product_launch_us"
"""What a product takes besides, to wake the other threads and to start on weights that no cache holds."""

_CACHE_BYTES = 24e6
"""A kernel with so much traffic finds half of it in the cache. A calibration could not tell this from the rates."""

_GPU_TILE = 32, 16
"""Tensor cores work on so many columns and inner terms at a time, however few a product has."""
_QUERY_TILE = 64
"""FlashAttention works on at least so many queries at a time, which may be of all heads that have the same keys."""

_STAND_INS = {
    Sort.INTEGER_DEPTHWISE_CONV: Sort.DEPTHWISE_CONV,
    Sort.RECURRENT: Sort.BATCHED_MATMUL,
    Sort.SOFTPLUS: Sort.FUNCTION,
    Sort.BATCH_NORM: Sort.ARITHMETIC,
    Sort.SLOW_REDUCTION: Sort.REDUCTION,
    Sort.EXPANSION: Sort.COPY,
}
"""For the sorts that an older calibration has no rate for."""

_LAUNCH_SECONDS = {"onnxruntime": 10e-6, "compiled": 5e-6}
"""For each kernel. These are usual figures and not fitted, as launches do not show at the measured batches."""

_SHORT_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_WITHOUT_TENSOR_CORES = (Sort.DEPTHWISE_CONV, Sort.PLAIN_DEPTHWISE_CONV, Sort.INTEGER_DEPTHWISE_CONV)


@dataclass(frozen=True)
class Rates:
    target: Target
    launch: float
    """Seconds."""
    shares: Shares = Shares()  # noqa: RUF009

    @classmethod
    def of_target(cls, target: Target, engine: str) -> "Rates":
        """The target must have rates."""
        microseconds = target.measured.get(LAUNCH, None if target.is_gpu else 1)
        return cls(target, microseconds / 1e6 if microseconds else _LAUNCH_SECONDS[engine])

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

    def _measured_rate(self, sort: Sort) -> float | None:
        return self.measured.get(key_of(sort)) or self.measured.get(key_of(_STAND_INS.get(sort, sort)))

    def _product_rate(self, sort: Sort, dtype: int) -> float:
        """FLOPs a second."""
        in_half = self.measured.get(f"fp16_{key_of(sort)}") if dtype in _SHORT_FLOATS else None
        if rate := in_half or self._measured_rate(sort):
            return 1e9 * rate
        if sort in _WITHOUT_TENSOR_CORES:
            return self.plain
        by_sort = {Sort.GROUPED_CONV: self.shares.grouped, Sort.ATTENTION: self.shares.attention}
        return by_sort.get(sort, self.shares.dense) * self.peak(dtype, sort is Sort.INTEGER_MATMUL)

    def seconds_to_multiply(self, sort: Sort, dtype: int, flops: int, matrix: Matrix) -> float:
        """The first row may have a rate of its own, as it unpacks the weights, or fetches the keys, for all rows."""
        seconds = flops * self._padding(sort, matrix) / self._product_rate(sort, dtype)
        first_rate, rows = self.measured.get(first_row_key(sort)), max(matrix.rows, 1)
        if first_rate is None:
            return seconds
        other_rows = rows - 1 if has_all_cpu_rates(self.target) else rows  # Older rates came on top of all rows.
        return flops / rows / (1e9 * first_rate) + seconds * other_rows / rows

    def seconds_in(self, loop: Loop) -> float:
        """0 without a calibration."""
        nanoseconds = loop.rows * self.measured.get(row_key(loop.sort), 0)
        rate = self._measured_rate(loop.sort)
        return (nanoseconds + (loop.elements / rate if rate else 0)) / 1e9

    def launch_of(self, sort: Sort) -> float:
        if sort not in PRODUCTS:
            return self.launch
        return self.launch + self.measured.get(launch_key(sort), self.measured.get(PRODUCT_LAUNCH, 0)) / 1e6

    @property
    def plain(self) -> float:
        """FLOPs a second without tensor cores."""
        return self.shares.plain * 1e12 * (self.target.fp32_tflops or 0)

    @property
    def peak_bandwidth(self) -> float:
        return 1e9 * (self.target.bandwidth_gb_s or 0)

    def _padding(self, sort: Sort, matrix: Matrix) -> float:
        """How many times its own FLOPs a product takes, since the hardware works on whole tiles."""
        if sort is Sort.ATTENTION:
            return max(1, _QUERY_TILE / max(1, matrix.rows * matrix.sharing)) if self.target.is_gpu else 1
        if sort in _WITHOUT_TENSOR_CORES or not (matrix.columns and matrix.inner):
            return 1
        columns, inner = self._tile(sort, matrix)
        padded = ceil(matrix.columns / columns) * columns * ceil(matrix.inner / inner) * inner
        return padded / (matrix.columns * matrix.inner)

    def _tile(self, sort: Sort, matrix: Matrix) -> tuple[int, int]:
        """Its columns and inner terms."""
        if self.target.is_gpu:
            return _GPU_TILE
        block = self.target.channel_block or 1
        if sort in UNFOLDED and key_of(Sort.UNFOLDING) in self.measured:  # Else the padding stands for the unfolding.
            return 1, 1
        return block, block * matrix.taps if sort in (Sort.CONV, Sort.POINTWISE_CONV) else 1

    def seconds_to_move(self, stored: int, activations: int) -> float:
        """Weights and inputs are `stored` in memory. A calibrated CPU keeps small activations in its cache."""
        if not self.measured:
            return (stored + activations) / (self.shares.bandwidth * self.peak_bandwidth)
        missed = 1 if self.target.is_gpu else activations**2 / (activations**2 + _CACHE_BYTES**2)
        reading, streaming = (1e9 * self.measured.get(key, 0) or self.peak_bandwidth for key in (READING, STREAMING))
        in_the_cache = (1 - missed) * activations / (1e9 * self.measured.get(CACHE, inf))
        return stored / reading + missed * activations / streaming + in_the_cache


def has_all_cpu_rates(target: Target) -> bool:
    """A calibration from before 0.2.1 lacks some, and its others were found with arithmetic and traffic overlapping."""
    return CACHE in target.measured


def key_of(sort: Sort) -> str:
    """In the table `measured` of a target."""
    return f"{sort}_gflops" if sort in PRODUCTS else f"{sort}_gelements_s"


def first_row_key(sort: Sort) -> str:
    return f"{sort}_first_row_gflops"


def row_key(sort: Sort) -> str:
    return f"{sort}_row_ns"


def launch_key(sort: Sort) -> str:
    """For a product that takes longer to start than the others."""
    return f"{sort}_launch_us"


def error_of(target: Target, engine: str, launch_share: float) -> tuple[float, float]:
    """The real time over the predicted one, at its least and most. The docs give the measurements behind them."""
    if not target.is_gpu and target.measured:
        return 0.7, 1.6 if has_all_cpu_rates(target) else 1.8  # Older calibrations were further off.
    below, above = (0.75, 1.5) if engine == "compiled" else (0.65, 1.7)
    return below * (1 - launch_share / 2), above * (1 + launch_share / 2)
