"""Hyper-connections, which keep several residual streams, on an axis of their own or side by side on the last one."""

from dataclasses import replace

from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import Operation, Shape, TensorType
from onnxscan.graph.signature import Signature, affine, data, optional
from onnxscan.ops.entry import MS, OPERATORS, Cost, Operator, counted_as, define
from onnxscan.ops.families import norm  # noqa: F401  # Its entry for an RMS norm is varied here.
from onnxscan.ops.shapes import unchanged


def _grouped(op: Operation) -> Shape:
    """The shape of the streams as tokens × branches × width."""
    shape, branches = op.input("streams").shape, op.attributes.integer("num_branches", 0)
    if not branches:
        return shape
    if branches < 0 or shape[-1] % branches:
        raise Mismatch(f"a width of {shape[-1]} cannot be split into {branches} branches")
    return (*shape[:-1], branches, shape[-1] // branches)


def _merged_shape(op: Operation) -> list[TensorType]:
    *tokens, _, width = _grouped(op)
    return [TensorType(op.input("streams").dtype, (*tokens, width))]


@counted_as("FLOPs: 2 per element of the streams")
def _merging_cost(op: Operation) -> Cost:
    return Cost(flops=2 * op.input("streams").size)


@counted_as("MACs: output elements × branches, if it mixes the streams; FLOPs: also 2 per output element")
def _injecting_cost(op: Operation) -> Cost:
    macs = op.has("stream_mix") * _grouped(op)[-2] * op.output.size
    return Cost(macs=macs, flops=2 * (macs + op.output.size))


define(
    MS + "BranchwiseRMSNorm",
    replace(OPERATORS["RMSNormalization"], inputs=Signature(data("X"), optional(affine("scale"))), shape=unchanged),
)
define(
    MS + "HyperConnectionPreMix",
    Operator(inputs=Signature(data("streams"), data("pre_mix")), shape=_merged_shape, cost=_merging_cost),
)
define(
    MS + "HyperConnectionPostMix",
    Operator(
        inputs=Signature(data("streams"), data("block_output"), data("post_mix"), optional(data("stream_mix"))),
        shape=unchanged,
        cost=_injecting_cost,
    ),
)
