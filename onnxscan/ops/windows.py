"""The sliding window of a convolution or pool along each spatial axis, with padding worked out as onnxruntime does."""

from collections.abc import Sequence
from typing import NamedTuple

from onnxscan.graph.attributes import Attributes
from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import Dims


class Window(NamedTuple):
    kernel: int
    stride: int
    dilation: int
    before: int
    after: int
    """Padding. A transposed convolution crops its output by it."""
    output: int | None

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1


def sliding_windows(space: Dims, kernel: Sequence[int], attributes: Attributes, pool: bool) -> list[Window]:
    declared = _declared(space, kernel, attributes)
    return [_forward(size, window, attributes, pool) for size, window in zip(space, declared, strict=True)]


def transposed_windows(space: Dims, kernel: Sequence[int], attributes: Attributes) -> list[Window]:
    rank, mode = len(space), attributes.text("auto_pad", "NOTSET")
    extras = attributes.integers("output_padding") or (0,) * rank
    targets: Dims = attributes.integers("output_shape")[-rank:] or (None,) * rank
    declared = _declared(space, kernel, attributes)
    if (len(extras), len(targets)) != (rank, rank):
        raise Mismatch(f"its output_padding or its output_shape does not describe {rank} spatial axes")
    result = []
    for size, window, extra, target in zip(space, declared, extras, targets, strict=True):
        if size is None:
            result.append(window._replace(output=target))
            continue
        full = (size - 1) * window.stride + window.span + extra
        if target is not None or mode.startswith("SAME"):
            total = max(0, full - (size * window.stride if target is None else target))
            before = total // 2 if mode == "SAME_UPPER" else total - total // 2
            window = window._replace(before=before, after=total - before)
        output = full - window.before - window.after if target is None else target
        if output <= 0:
            raise Mismatch(f"its padding leaves an output of length {output}")
        result.append(window._replace(output=output))
    return result


def _declared(space: Dims, kernel: Sequence[int], attributes: Attributes) -> list[Window]:
    rank = len(kernel)
    if rank != len(space) or not rank:
        raise Mismatch(f"its kernel has {rank} spatial axes, but its input has {len(space)}")
    strides = attributes.integers("strides") or (1,) * rank
    dilations = attributes.integers("dilations") or (1,) * rank
    pads = attributes.integers("pads")
    if not pads or attributes.text("auto_pad", "NOTSET") not in ("NOTSET", ""):
        pads = (0,) * 2 * rank
    if (len(strides), len(dilations), len(pads)) != (rank, rank, 2 * rank) or min(*kernel, *strides, *dilations) < 1:
        raise Mismatch(f"its kernel, strides, dilations and pads do not describe {rank} spatial axes")
    return [Window(*axis, None) for axis in zip(kernel, strides, dilations, pads[:rank], pads[rank:], strict=True)]


def _forward(size: int | None, window: Window, attributes: Attributes, pool: bool) -> Window:
    if size is None:
        return window
    mode, stride = attributes.text("auto_pad", "NOTSET"), window.stride
    if mode.startswith("SAME"):
        # onnxruntime's pools leave the dilation out of this sum and fail ONNX's own tests, so the standard holds.
        total = max(0, (-(-size // stride) - 1) * stride + window.span - size)
        before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        window = window._replace(before=before, after=total - before)
    room = size + window.before + window.after - window.span
    if pool and attributes.flag("ceil_mode"):
        output = -(-room // stride) + 1
        if (output - 1) * stride >= size + window.before:  # A last window that starts in the padding is dropped.
            output -= 1
    else:
        output = 1 if pool and -stride < room < 0 else room // stride + 1  # The runtime rounds toward zero.
    if output <= 0 < size:
        raise Mismatch(f"a window of {window.span} does not fit into a padded length of {room + window.span}")
    return window._replace(output=max(output, 0))
