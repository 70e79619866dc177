"""Nodes that load, and fail when they run: on every provider, or only on CUDA."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from onnxscan.backends.backend import Refusal
from onnxscan.backends.onnxruntime.attribute_limits import UNSUPPORTED_AXES, Limit, first_that_applies
from onnxscan.backends.onnxruntime.cuda_limits import ONLY_ON_CUDA
from onnxscan.backends.onnxruntime.operand_limits import CONVOLUTIONS, UNFIT_OPERANDS
from onnxscan.backends.onnxruntime.releases.table import Release
from onnxscan.graph import dtypes
from onnxscan.graph.ir import DATA, Graph, Operation
from onnxscan.runtime.provider import CPU, CUDA, ProviderKind


def _is_dilated_with_same_padding(op: Operation) -> bool:
    is_dilated = any(dilation != 1 for dilation in op.attributes.integers("dilations"))
    return is_dilated and op.attributes.text("auto_pad", "NOTSET").startswith("SAME")


def _pads_its_output_by_a_stride(op: Operation) -> bool:
    extras = op.attributes.integers("output_padding")
    strides = op.attributes.integers("strides") or (1,) * len(extras)
    is_too_long = any(extra >= stride for extra, stride in zip(extras, strides, strict=False))
    return (
        is_too_long and "output_shape" not in op.attributes and op.attributes.text("auto_pad", "NOTSET")[:4] != "SAME"
    )


_ON_ALL = (
    Limit(
        CONVOLUTIONS,
        _is_dilated_with_same_padding,
        "is dilated and has SAME padding, which onnxruntime does not compute",
        "Write the padding out as pads, in place of auto_pad.",
    ),
    Limit(
        ("ConvTranspose",),
        _pads_its_output_by_a_stride,
        "has an output_padding that is not below its stride",
        "Drop the output_padding, and lower the pads at the end by as much. Or use onnxruntime 1.27, which takes it.",
        since=28,
    ),
    Limit(
        ("Mod",),
        lambda op: op.output.dtype in dtypes.FLOATS and not op.attributes.flag("fmod") and op.node.opset < 28,
        "takes floats without fmod=1",
        "Set fmod=1, and add the divisor where the signs differ.",
    ),
    *UNFIT_OPERANDS,
)
_ON_THE_CPU = (
    UNSUPPORTED_AXES._replace(what="interpolates along other axes than the spatial ones"),
    Limit(
        ("LRN",),
        lambda op: len(op.output.dims) != 4,
        "has other than two spatial axes, which the CPU does not compute",
        "Reshape its input to four axes, and the result back.",
    ),
)


_LIMITS = {CPU: _ON_ALL + _ON_THE_CPU, CUDA: _ON_ALL + ONLY_ON_CUDA}
_OPERATORS = {key for limits in _LIMITS.values() for limit in limits for key in limit.operators}


def failures_in(graph: Graph, release: Release, provider_of: Callable[[Operation], ProviderKind]) -> Iterator[Refusal]:
    """One for each cause. What is constant, or arithmetic on shapes, is computed on the CPU."""
    found: dict[Limit, list[Operation]] = defaultdict(list)
    for op in graph.ops_that_may_run(lambda node: node.key in _OPERATORS):
        limits = _LIMITS[provider_of(op) if op.origin is DATA else CPU]
        if (limit := first_that_applies(limits, op)) and release.minor >= limit.since:
            found[limit].append(op)
    for limit, ops in found.items():
        nodes = tuple(dict.fromkeys(op.node.name for op in ops))
        yield Refusal(f"{ops[0]} {limit.what}", limit.fix, nodes, is_damage=limit.is_damage)
