"""The most that a target's hardware can do in each type."""

from collections.abc import Iterator, Set

from onnx import TensorProto

from onnxscan.backends import constants
from onnxscan.hardware.rates import KernelClass
from onnxscan.hardware.target import Target

_SHORT_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16)


def peak_flops(target: Target, dtype: int, kernel_class: KernelClass = KernelClass.MATMUL) -> float:
    """A second, for a matmul. A device without the type falls back on the next wider one."""
    if dtype == TensorProto.DOUBLE:
        return plain_peak_flops(target, dtype)
    on_integers = kernel_class is KernelClass.INTEGER_MATMUL
    peaks = [target.tf32_tflops, target.fp32_tflops]
    if dtype in _SHORT_FLOATS or on_integers:
        peaks.insert(0, target.fp16_tflops)
    if dtype == TensorProto.BFLOAT16:
        peaks.insert(0, target.bf16_tflops)
    if on_integers:
        peaks.insert(0, target.int8_tops)
    return 1e12 * next(filter(None, peaks))


def plain_peak_flops(target: Target, dtype: int) -> float:
    """Without tensor cores."""
    return 1e12 * (target.fp32_tflops or 0) * share_of_float32(target, dtype)


def share_of_float32(target: Target, dtype: int) -> float:
    """Only float64 is slower."""
    if dtype != TensorProto.DOUBLE:
        return 1
    if target.fp64_tflops and target.fp32_tflops:
        return target.fp64_tflops / target.fp32_tflops
    return constants.FLOAT64_SHARE_ON_A_CPU if target.kind == "cpu" else 1 / constants.FLOAT64_SLOWDOWN_ON_A_GPU


def peak_bandwidth(target: Target) -> float:
    return 1e9 * (target.bandwidth_gb_s or 0)


def notes_on_types(target: Target, dtypes: Set[int]) -> Iterator[str]:
    """For the types that a model computes in."""
    if target.kind == "cpu":
        return
    if TensorProto.BFLOAT16 in dtypes and target.bf16_tflops is None:
        yield f"The target {target.name} has no bf16_tflops, so bfloat16 is taken to be as fast as float16."
    elif TensorProto.BFLOAT16 in dtypes and (target.bf16_tflops or 0) <= (target.fp32_tflops or 0):
        yield f"{target.name} has no hardware for bfloat16, which is priced as float32. Some kernels may not run."
    if TensorProto.DOUBLE in dtypes and target.fp64_tflops is None:
        yield (
            f"The target {target.name} has no fp64_tflops, so float64 is taken to run at "
            f"1/{constants.FLOAT64_SLOWDOWN_ON_A_GPU} of the rate of float32."
        )
