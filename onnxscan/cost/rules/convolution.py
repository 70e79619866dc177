"""Convolutions of any rank. Padded taps count, and one input element is read for each MAC."""

from math import prod

from onnxscan.cost.registry import Cost, DetailedCost, bias_adds, reads, rule, writes
from onnxscan.cost.rules.elementwise import fused_activation
from onnxscan.cost.rules.sampling import BILINEAR
from onnxscan.graph.ir import Op
from onnxscan.graph.windows import CONVOLUTIONS, kernel_shape

_FORMULA = "MACs: output elements × (C_in / groups) × kernel volume"


def _cost(op: Op, macs: int, extra_flops: int = 0) -> Cost:
    standard, rigl = fused_activation(op)
    flops = 2 * macs + extra_flops
    return DetailedCost(
        macs=macs,
        flops=flops + standard,
        rigl_flops=flops + rigl + bias_adds(op),
        dmas=macs + reads(op) - op.inputs[0].size + writes(op),
    )


@rule(*(key for key in CONVOLUTIONS if key != "DeformConv"), formula=f"{_FORMULA}; FLOPs: also what is fused in")
def convolution(op: Op) -> Cost:
    residual = op.output.size if op.node.op_type.endswith("FusedConv") and op.has(3) else 0
    return _cost(op, op.output.size * prod(kernel_shape(op)[1:]), residual)


@rule("ConvTranspose", formula="MACs: input elements × (C_out / groups) × kernel volume")
def conv_transpose(op: Op) -> Cost:
    """Each input element is scattered through the kernel into every output channel of its group."""
    return _cost(op, op.inputs[0].size * prod(kernel_shape(op)[1:]))


@rule("DeformConv", formula=f"{_FORMULA}; FLOPs: also {BILINEAR} for each sampled tap, and 1 for a mask")
def deformable(op: Op) -> Cost:
    filters, _, *kernel = kernel_shape(op)
    taps = op.output.size // filters * op.inputs[0].shape[1] * prod(kernel)
    return _cost(op, op.output.size * prod(kernel_shape(op)[1:]), taps * (BILINEAR + op.has(4)))


@rule("CausalConvWithState", formula="MACs: output elements × kernel length; FLOPs: also its activation")
def causal(op: Op) -> Cost:
    return _cost(op, op.output.size * op.inputs[1].shape[-1])
