"""What convolutions and pools share: tensors of a batch, channels and space, in either order."""

from collections.abc import Callable, Sequence

from onnxscan.graph.ir import Dims, Operation, TensorType
from onnxscan.ops.entry import entry_of
from onnxscan.ops.positions.flow import Flow
from onnxscan.ops.positions.taps import Taps
from onnxscan.ops.windows import Window


def channels_last(op: Operation) -> bool:
    return entry_of(op.node).channels_last or op.attributes.flag("channels_last")


def channels_first(op: Operation) -> Dims:
    """The dimensions of the op's data as batch, channels, then space."""
    dims = op.inputs[0].dims
    return (dims[0], dims[-1], *dims[1:-1]) if channels_last(op) else dims


def channel_axis(op: Operation) -> int:
    return len(op.inputs[0].dims) - 1 if channels_last(op) else 1


def spatial_axes(op: Operation) -> range:
    rank = len(op.inputs[0].dims)
    return range(1, rank - 1) if channels_last(op) else range(2, rank)


def feature_map(op: Operation, dtype: int, channels: int | None, space: Dims) -> TensorType:
    batch = op.inputs[0].dims[0]
    return TensorType(dtype, (batch, *space, channels) if channels_last(op) else (batch, channels, *space))


def slide(op: Operation, flow: Flow, windows: Sequence[Window], taps: Callable[[Window], Taps]) -> Flow:
    """Take the flow through a window along each spatial axis."""
    for axis, window in zip(spatial_axes(op), windows, strict=True):
        flow.window(axis, taps(window), op.output.shape[axis], sliding=True)
    return flow
