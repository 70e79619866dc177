"""On the CPU, onnxruntime gives feature maps the layout that its convolutions prefer, and converts at the borders."""

from collections.abc import Callable
from typing import TypeAlias

from onnx import TensorProto

from onnxscan.backends import constants
from onnxscan.backends.kernels.fused_graph import FusedGraph, Kernel, Layout, copy_of
from onnxscan.graph.ir import Operation, Tensor, TensorType
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import Kind

REORDER = "reorder"
"""The name of a kernel that changes a layout."""

_BLOCKED_TYPES = (TensorProto.FLOAT, TensorProto.FLOAT16)
"""The second is converted to the first."""

_ACTIVATIONS = ("Relu", "Sigmoid", "Tanh", "HardSigmoid")
_COMBINING = ("Add", "Sum", "Mul")
_POOLS = ("MaxPool", "AveragePool")
_GLOBAL_POOLS = ("GlobalAveragePool", "GlobalMaxPool")

Reshaper: TypeAlias = Callable[[TensorType], TensorType]


class _LayoutRegion:
    """The kernels that work in another layout, and each tensor that has a copy in it."""

    def __init__(self, fused: FusedGraph, layout: Layout, reshaped: Reshaper) -> None:
        self.fused, self.layout, self.reshaped = fused, layout, reshaped
        self.copies: dict[Tensor, Tensor] = {}
        self.made: dict[Tensor, Kernel] = {}
        """The results of the region's kernels, as the other kernels know them."""

    def holds_all_inputs(self, kernel: Kernel) -> bool:
        inputs = self.fused.varying(kernel)
        return bool(inputs) and all(tensor in self.made for tensor in inputs)

    def take_in(self, kernel: Kernel, converts_inputs: bool = True) -> None:
        if converts_inputs:
            for tensor in self.fused.varying(kernel):
                if tensor not in self.copies:
                    self.copies[tensor] = copy_of(tensor, self.reshaped(tensor.type))
                    self.fused.add(REORDER, [], kernel.lead, [tensor], [self.copies[tensor]])
                self.fused.redirect(kernel, tensor, [self.copies[tensor]])
        result = kernel.writes[0]
        kernel.writes[0] = self.copies[result] = copy_of(result, self.reshaped(result.type))
        kernel.layout = self.layout
        self.made[result] = self.fused.maker[kernel.writes[0]] = kernel

    def close(self) -> None:
        for tensor, kernel in self.made.items():
            del self.fused.maker[tensor]
            if self.fused.is_needed(tensor):
                self.fused.add(REORDER, [], kernel.lead, [self.copies[tensor]], [tensor])


def _is_feature_map(kernel: Kernel) -> bool:
    return len(kernel.writes) == 1 and kernel.writes[0].type.known and len(kernel.writes[0].type.dims or ()) == 4


def use_channels_last(fused: FusedGraph) -> None:
    """For quantised convolutions, and the quantised kernels between them."""
    region = _LayoutRegion(fused, Layout.CHANNELS_LAST, lambda tensor_type: tensor_type)
    for kernel in filter(_is_feature_map, fused.in_order_of_ops()):
        is_quantised = kernel.on_integers or "QLinear" in kernel.name
        follows = not kernel.is_heavy and not kernel.is_view and region.holds_all_inputs(kernel)
        if follows or (is_quantised and kernel.kind is Kind.CONVOLUTION):
            region.take_in(kernel)
    region.close()


def use_blocked_layout(fused: FusedGraph, block: int) -> None:
    """For float convolutions in two dimensions, and what can go on in their layout."""

    def padded(tensor_type: TensorType) -> TensorType:
        batch, channels, *space = tensor_type.dims or (1, 1)
        return tensor_type._replace(dims=(batch, -(-(channels or 0) // block) * block, *space))

    region = _LayoutRegion(fused, Layout.BLOCKED, padded)
    for kernel in filter(_is_feature_map, fused.in_order_of_ops()):
        if kernel not in fused.kernels or kernel.writes[0].dtype not in _BLOCKED_TYPES or kernel.lead.failed:
            continue
        if kernel.name == "Conv":
            if fused.has_constant_weights(kernel) and _has_blocked_kernel(kernel, block):
                region.take_in(kernel, converts_inputs=not _reads_plain_input(kernel, block))
        elif kernel.name in _POOLS and kernel.writes[0].shape[1] % block == 0:
            region.take_in(kernel)
        elif region.holds_all_inputs(kernel) and _stays_blocked(fused, kernel, block):
            _go_on_in_blocks(region, kernel)
    region.close()


def block_convolutions(fused: FusedGraph, block: int) -> None:
    """For a compiler, which changes layouts inside the kernels that it fuses."""
    for kernel in filter(_is_feature_map, fused.named("Conv")):
        if not kernel.lead.failed and _has_blocked_kernel(kernel, block):
            kernel.layout = Layout.BLOCKED


def _go_on_in_blocks(region: _LayoutRegion, kernel: Kernel) -> None:
    """It becomes part of a convolution before it, where one can take it in."""
    fused, result = region.fused, kernel.writes[0]
    inputs = fused.varying(kernel)
    unshared = [tensor for tensor in inputs if not fused.is_needed_by_others(tensor, kernel)]
    hosts = [region.made[tensor] for tensor in unshared if _takes_in(region.made[tensor], kernel)]
    region.take_in(kernel)
    if hosts and fused.only_reader(hosts[0]) is kernel:
        terms = [tensor for tensor in kernel.reads if tensor not in hosts[0].writes]
        merged = region.made[result] = fused.merge([hosts[0], kernel])
        merged.overwrites = terms[0] if terms else hosts[0].overwrites


def _weight_shape(kernel: Kernel) -> tuple[int, int, int]:
    """The output channels, the input channels of a group, and the groups."""
    outputs, inputs = kernel.lead.given(Role.WEIGHT)[0].shape[:2]
    return outputs, inputs, kernel.lead.attributes.integer("group", 1)


def _has_blocked_kernel(kernel: Kernel, block: int) -> bool:
    if not all(tensor.type.known for tensor in kernel.reads):
        return False
    outputs, inputs, groups = _weight_shape(kernel)
    if groups == 1:
        return inputs < block or inputs % constants.BLOCKED_CHANNEL_ALIGNMENT == 0
    if inputs == 1 and outputs == groups:
        return outputs % constants.BLOCKED_CHANNEL_ALIGNMENT == 0
    return inputs % block == 0 and outputs % (groups * block) == 0


def _reads_plain_input(kernel: Kernel, block: int) -> bool:
    _, inputs, groups = _weight_shape(kernel)
    return groups == 1 and inputs < block


def _stays_blocked(fused: FusedGraph, kernel: Kernel, block: int) -> bool:
    inputs = fused.varying(kernel)
    if kernel.name in _COMBINING:
        return len(inputs) == len(kernel.reads) and len({tensor.type for tensor in inputs}) == 1
    if kernel.name == "Concat":
        along_channels = kernel.lead.attributes.integer("axis") == 1
        return along_channels and all(tensor.shape[1] % block == 0 for tensor in inputs)
    if kernel.name == "Resize" and not _enlarges_by_whole_numbers(kernel.lead):
        return False
    if kernel.name in ("BatchNormalization", "Resize"):
        return all(map(fused.is_constant, kernel.reads[1:]))
    return kernel.name in (*_ACTIVATIONS, *_GLOBAL_POOLS, "Swish", "Gelu", "HardSwish")


def _enlarges_by_whole_numbers(resize: Operation) -> bool:
    old, new = resize.inputs[0].type.dims or (), resize.output.type.dims or ()
    is_whole = all(before and after and after % before == 0 for before, after in zip(old, new, strict=False))
    return is_whole and resize.attributes.text("mode", "nearest") != "cubic"


def _takes_in(host: Kernel, follower: Kernel) -> bool:
    """A convolution can add its result to another tensor, and then apply one activation."""
    is_activated = any(op.key in (*_ACTIVATIONS, "Clip", "LeakyRelu") for op in host.ops)
    if host.name not in ("Conv", "BatchNormalization") or is_activated:
        return False
    adds_already = host.overwrites is not None
    return follower.name in _ACTIVATIONS or (follower.name == "Add" and host.name == "Conv" and not adds_already)
