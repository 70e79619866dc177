"""Why a release does not load a node or leaves it to the CPU, and the change that helps, going by the tables."""

from collections.abc import Callable, Iterator

from onnx import TensorProto

from onnxscan.backends.backend import Refusal, Rejection
from onnxscan.backends.onnxruntime.attribute_limits import left_by, refused_by
from onnxscan.backends.onnxruntime.releases.table import releases
from onnxscan.backends.onnxruntime.support import FLOAT, FLOAT16, Outcome, Support, Verdict
from onnxscan.backends.onnxruntime.usage import Usage, plain_name, tensor_of
from onnxscan.graph.ir import CONSTANT
from onnxscan.ops.entry import MS

_INT32, _INT64 = tensor_of(TensorProto.INT32), tensor_of(TensorProto.INT64)
_INTEGER_OPERATORS = ("Integer", "QLinear", "DynamicQuantize", "QGemm", "QAttention")
"""Parts of the names of those that onnxruntime's quantiser writes for the CPU."""
_OLDEST_OPSET = 7
"""onnxruntime promises nothing for earlier ones."""


def refusal_of(verdict: Verdict, usage: Usage, support: Support) -> Refusal:
    """`usage` is that of the model's node. The verdict may be on a node of its function body."""
    key = verdict.usage.config.key
    if verdict.outcome is Outcome.NEEDS_A_LIBRARY:
        reason = f"the operator {key} is not onnxruntime's own, and needs the library that provides it"
        return Refusal(
            reason, "Load that library with SessionOptions.register_custom_ops_library.", needs_a_library=True
        )
    if verdict.outcome is Outcome.NO_OPERATOR:
        reason = f"there is no operator {key} in opset {verdict.usage.opset}"
    elif verdict.outcome is Outcome.NO_KERNEL:
        reason = f"there is no kernel for {described(verdict.usage)}"
    else:
        reason = f"it does not take {key} {verdict.detail}"
    if key != usage.config.key:
        reason += f", which {usage.config.key} is made of"
    if verdict.op and (limit := refused_by(support.provider, verdict.op)):
        return Refusal(reason, limit.fix)
    fixes = changes_that_help(verdict, support, lambda other: not other.is_refusal)
    return Refusal(reason, next(fixes, "Export the model with other operators in their place."))


def rejection_of(verdict: Verdict, support: Support) -> Rejection:
    op, key, release = verdict.op, verdict.usage.config.key, support.release
    if op and (limit := left_by(support.provider, op)):
        return Rejection(f"{key} {limit.what}", limit.fix)
    if key.startswith(MS + "nchwc."):
        return Rejection(key, "Use the original file. This one was optimised for a CPU and then saved.")
    if any(part in key for part in _INTEGER_OPERATORS):
        return Rejection(key, "On a GPU, use the float model, or quantise only its weights, with MatMulNBits.")
    if key.endswith("DequantizeLinear") and op and op.origin is CONSTANT and _INT32 in verdict.usage.inputs:
        fix = "Keep the biases as floats: quantise with QuantizeBias=False."
        return Rejection("DequantizeLinear on a bias in int32", fix)
    has_kernels = any(release.kernels(support.provider, key, since) for since in release.versions(key))
    what = described(verdict.usage) if has_kernels else key
    fix = next(changes_that_help(verdict, support, lambda other: other.outcome is Outcome.ON_CUDA), "")
    return Rejection(what, fix) if fix else Rejection(what)


def described(usage: Usage) -> str:
    opset = f" in opset {usage.opset}" if usage.config.domain == "" else ""
    return f"{usage.config.key} on {', '.join(map(plain_name, usage.types)) or 'these types'}{opset}"


def changes_that_help(verdict: Verdict, support: Support, is_good: Callable[[Verdict], bool]) -> Iterator[str]:
    """Another opset, another type, or a later release, each only if the node's verdict is then good."""
    usage, op, release = verdict.usage, verdict.op, support.release
    key, as_written = usage.config.key, Support(release, support.provider)
    if usage.config.domain == "":
        opsets = sorted(range(_OLDEST_OPSET, release.opsets[""] + 1), key=lambda each: (abs(each - usage.opset), each))
        if opset := next((x for x in opsets if is_good(as_written.verdict(usage._replace(opset=x), op))), None):
            yield f"Export the model at opset {opset}."
    if schema := release.schema(key, usage.opset):
        for old in usage.types:
            for new in (FLOAT, FLOAT16) if "int" not in old and "bool" not in old else (_INT32, _INT64, FLOAT):
                other = usage.retyped([old], new, schema)
                if other != usage and is_good(as_written.verdict(other, op)):
                    yield f"Use {plain_name(new)} in place of {plain_name(old)} there."
    for later in [each for each in releases().values() if each.minor > release.minor]:
        if support.provider in later.providers and is_good(Support(later, support.provider).verdict(usage, op)):
            yield f"Use onnxruntime {later.name} or later."
