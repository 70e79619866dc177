"""Why a release does not load a node, or leaves it to the CPU, in words."""

from onnx import TensorProto

from onnxscan.backends.backend import Refusal, Rejection
from onnxscan.backends.onnxruntime.attribute_limits import left_by
from onnxscan.backends.onnxruntime.support import KernelMatch, Outcome, Support
from onnxscan.backends.onnxruntime.usage import Usage, plain_name, tensor_of
from onnxscan.graph.ir import CONSTANT
from onnxscan.ops.entry import MS

_INTEGER_OPERATORS = ("Integer", "QLinear", "DynamicQuantize", "QGemm", "QAttention")
"""Parts of the names of those that onnxruntime's quantiser writes for the CPU."""


def refusal_of(verdict: KernelMatch, usage: Usage) -> Refusal:
    """`usage` is that of the model's node. The verdict may be on a node of its function body."""
    key = verdict.usage.config.key
    if verdict.outcome is Outcome.NEEDS_A_LIBRARY:
        reason = f"the operator {key} is not onnxruntime's own, and needs the library that provides it"
        fix = "Load that library with SessionOptions.register_custom_ops_library."
        return Refusal(reason, fix, needs_a_library=True)
    if verdict.outcome is Outcome.NO_OPERATOR:
        reason = f"there is no operator {key} in opset {verdict.usage.opset}"
    elif verdict.outcome is Outcome.NO_KERNEL:
        reason = f"there is no kernel for {_described(verdict.usage)}"
    else:
        reason = f"it does not take {key} {verdict.detail}"
    if key != usage.config.key:
        reason += f", which {usage.config.key} is made of"
    return Refusal(reason, "")


def known_rejection(verdict: KernelMatch, support: Support) -> Rejection | None:
    """For a node whose fix does not depend on the rest of the model."""
    op, key = verdict.op, verdict.usage.config.key
    if op and (limit := left_by(support.provider, op)):
        return Rejection(f"{key} {limit.what}", limit.fix)
    if key.startswith(MS + "nchwc."):
        return Rejection(key, "Use the original file. This one was optimised for a CPU and then saved.")
    if any(part in key for part in _INTEGER_OPERATORS):
        return Rejection(key, "On a GPU, use the float model, or quantise only its weights, with MatMulNBits.")
    has_int32 = tensor_of(TensorProto.INT32) in verdict.usage.inputs
    if key.endswith("DequantizeLinear") and op and op.origin is CONSTANT and has_int32:
        fix = "Keep the biases as floats: quantise with QuantizeBias=False."
        return Rejection("DequantizeLinear on a bias in int32", fix)
    return None


def what_is_rejected(verdict: KernelMatch, support: Support) -> str:
    """The types and the opset are named only if the provider has some kernel for the operator."""
    key, release = verdict.usage.config.key, support.release
    has_kernels = any(release.kernels(support.provider, key, since) for since in release.versions(key))
    return _described(verdict.usage) if has_kernels else key


def _described(usage: Usage) -> str:
    opset = f" in opset {usage.opset}" if usage.config.domain == "" else ""
    return f"{usage.config.key} on {', '.join(map(plain_name, usage.types)) or 'these types'}{opset}"
