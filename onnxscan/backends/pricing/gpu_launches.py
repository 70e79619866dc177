"""The nodes that a GPU runs as several launches, one after the other."""

from math import prod

from onnxscan.backends.kernels.fused_graph import Kernel
from onnxscan.backends.pricing.interface import Launch, Workload
from onnxscan.backends.pricing.matmuls import Matrix, weight_of
from onnxscan.graph.signature import Role
from onnxscan.hardware.rates import KernelClass
from onnxscan.ops.entry import Kind


def in_launches(kernel: Kernel, whole: Workload, flops: int) -> Workload:
    if kernel.kind is Kind.RECURRENT:
        return _step_by_step(kernel)
    if kernel.kind is Kind.ATTENTION and kernel.lead.given(Role.WEIGHT):
        return _projection_and_attention(kernel, whole, flops)
    return whole


def bias_pass(kernel: Kernel) -> tuple[Launch, ...]:
    """The convolution's own bias, or one that was folded into it. It reads and writes the whole result again."""
    has_bias = kernel.lead.given(Role.BIAS) or any(op.key in ("Add", "BatchNormalization") for op in kernel.ops)
    if kernel.kind is Kind.CONVOLUTION and has_bias:
        return (Launch(elements=2 * kernel.writes[0].size),)
    return ()


def _step_by_step(kernel: Kernel) -> Workload:
    """The inputs of all steps go through one matmul. Each step then waits for the last, and reads its weights again."""
    op = kernel.lead
    x, recurrent, units = op.inputs[0].shape, op.input("R").size, kernel.writes[0].shape[-1]
    batch, steps = x[:2] if op.attributes.flag("layout") else x[1::-1]
    gates = recurrent // units
    step = Launch(recurrent, KernelClass.MATMUL, Matrix(batch, gates, units), 2 * batch * recurrent, steps)
    return Workload(KernelClass.MATMUL, Matrix(batch * steps, gates, x[2]), further=(step,))


def _projection_and_attention(kernel: Kernel, whole: Workload, flops: int) -> Workload:
    """Between the two, the queries, keys and values are written, and then copied with their heads apart."""
    tokens, weight = prod(kernel.lead.inputs[0].shape[:-1]), weight_of(kernel.lead)
    inner, columns = weight.shape
    projected = tokens * columns
    attention = Launch(4 * projected // 3, whole.kernel_class, whole.matrix, max(0, flops - 2 * tokens * weight.size))
    return Workload(KernelClass.MATMUL, Matrix(tokens, columns, inner), further=(Launch(8 * projected // 3), attention))
