"""Cures for single nodes. Each comes with the test for where it applies."""

from collections.abc import Collection
from contextlib import suppress

from onnx import TensorProto

from onnxscan.edit.editor import Editor, Step
from onnxscan.edit.nodes import TO_THE_END, OpsetBuilder, Size
from onnxscan.edit.protos import drop_attributes, set_attribute
from onnxscan.edit.shapes import Shapes
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Dims, Graph, Operation
from onnxscan.graph.signature import Role
from onnxscan.ops.entry import MS
from onnxscan.ops.windows import Window, sliding_windows, transposed_windows

_FLOAT_CONVOLUTIONS = "Conv", MS + "FusedConv"
_CONVOLUTIONS = *_FLOAT_CONVOLUTIONS, "ConvInteger", "QLinearConv", "ConvTranspose"


def _windows(op: Operation, space: Dims | None = None) -> list[Window]:
    """Give the windows of a convolution, padded by `auto_pad` if the node has that."""
    space = space or op.inputs[0].shape[2:]
    kernel = op.given(Role.WEIGHT)[0].shape[2:]
    if op.key == "ConvTranspose":
        return transposed_windows(space, kernel, op.attributes)
    return sliding_windows(space, kernel, op.attributes, pool=False)


def _pads_of(windows: list[Window]) -> list[int]:
    return [*(window.before for window in windows), *(window.after for window in windows)]


def _auto_pad(op: Operation) -> str:
    return op.attributes.text("auto_pad", "NOTSET").replace("NOTSET", "")


def has_pads_that_agree_with_auto_pad(op: Operation) -> bool:
    with suppress(*NO_RESULT):
        if op.key in _CONVOLUTIONS and "pads" in op.attributes and _auto_pad(op):
            return list(op.attributes.integers("pads")) == _pads_of(_windows(op))
    return False


def is_dilated_with_same_padding(op: Operation) -> bool:
    with suppress(*NO_RESULT):
        is_same = op.key in _FLOAT_CONVOLUTIONS and _auto_pad(op).startswith("SAME")
        is_settled = "pads" not in op.attributes or has_pads_that_agree_with_auto_pad(op)
        return is_same and is_settled and any(window.dilation != 1 for window in _windows(op))
    return False


def has_padding_to_write_out(op: Operation) -> bool:
    return is_dilated_with_same_padding(op) or has_pads_that_agree_with_auto_pad(op)


def write_pads_out(editor: Editor, shapes: Shapes) -> None:
    for node, step in editor.steps().items():
        op = shapes.op_of(node)
        if not has_padding_to_write_out(op):
            continue
        windows = _windows(op)
        fixed = shapes.fixed_dims(op.inputs[0])[2:]
        depends_on_the_size = any(size is None and x.stride > 1 for size, x in zip(fixed, windows, strict=True))
        if not depends_on_the_size or op.key == "ConvTranspose" or _auto_pad(op) == "VALID":
            drop_attributes(step.proto, "auto_pad")
            set_attribute(step.proto, "pads", _pads_of(windows))
            editor.note("padding", "The padding is written as pads, in place of auto_pad.", step)
        elif not is_dilated_with_same_padding(op):
            drop_attributes(step.proto, "pads")
            editor.note("padding", "The pads are dropped, since auto_pad gives them at every size.", step)
        elif node.opset >= 11:
            _pad_in_the_run(editor, step, op, windows)
            editor.note("padding", "A Pad gives the SAME padding, which depends on the size.", step)


def _pad_in_the_run(editor: Editor, step: Step, op: Operation, windows: list[Window]) -> None:
    build = OpsetBuilder(editor, step, step.before)
    x = step.proto.input[0]
    last_places = build("Sub", build.slice(build("Shape", x), [2], [TO_THE_END], [0]), build.number(1))
    beyond_the_last_start = build("Mod", last_places, build.vector([window.stride for window in windows]))
    total = build("Sub", build.vector([window.span - 1 for window in windows]), beyond_the_last_start)
    total = build("Where", build("Less", total, build.number(0)), build.number(0), total)
    half = build("Div", total, build.number(2))
    halves = [half, build("Sub", total, half)]
    before, after = halves if _auto_pad(op) == "SAME_UPPER" else halves[::-1]
    pads: list[Size] = [0, 0, before, 0, 0, after]
    step.proto.input[0] = build("Pad", x, build.vector(pads))
    drop_attributes(step.proto, "auto_pad", "pads")


def has_a_slope_for_each_channel(op: Operation) -> bool:
    """Whether a PRelu has a slope for each channel, as MXNet writes it. ONNX holds it against the last axis."""
    with suppress(*NO_RESULT):
        x = op.inputs[0].shape
        return op.key == "PRelu" and len(x) > 2 and op.inputs[1].shape == x[1:2] != (1,)
    return False


def with_mxnet_slopes(graph: Graph) -> list[Operation]:
    """List the PRelus with MXNet's slopes: those that fail, and those of the same rank that run by chance.

    The latter run only since their map is as wide as it is deep.
    """
    ops = [op for op in graph.every_op if has_a_slope_for_each_channel(op)]
    ranks = {len(op.inputs[0].shape) for op in ops if op.inputs[0].shape[-1] != op.inputs[1].size}
    return [op for op in ops if len(op.inputs[0].shape) in ranks]


def align_slopes(editor: Editor, shapes: Shapes) -> None:
    ranks = {op.node: len(op.inputs[0].shape) for op in with_mxnet_slopes(shapes.graph)}
    for node, step in editor.steps().items():
        if node in ranks:
            space = list(range(1, ranks[node] - 1))
            step.proto.input[1] = OpsetBuilder(editor, step, step.before).unsqueeze(step.proto.input[1], space)
            editor.note("slope", "The slope of PRelu runs along the channels, as in MXNet.", step)


def has_uneven_pads(op: Operation) -> bool:
    """Whether this is a ConvTranspose with uneven pads that do not depend on the size."""
    with suppress(*NO_RESULT):
        if op.key == "ConvTranspose" and "output_shape" not in op.attributes:
            return _auto_pad(op).startswith("SAME") or any(x.before != x.after for x in _windows(op))
    return False


def even_out_pads(editor: Editor, shapes: Shapes) -> None:
    for node, step in editor.steps().items():
        if has_uneven_pads(op := shapes.op_of(node)):
            _even_out(editor, step, _windows(op))
            editor.note("even_pads", "ConvTranspose has even pads, and a Slice cuts off any rest.", step)


def _even_out(editor: Editor, step: Step, windows: list[Window]) -> None:
    even = [min(window.before, window.after) for window in windows]
    drop_attributes(step.proto, "auto_pad")
    set_attribute(step.proto, "pads", 2 * even)
    starts = [window.before - pad for window, pad in zip(windows, even, strict=True)]
    ends = [pad - window.after or TO_THE_END for window, pad in zip(windows, even, strict=True)]
    if _pads_of(windows) != 2 * even:
        build = OpsetBuilder(editor, step, step.after)
        space = range(2, 2 + len(windows))
        editor.change_output(step, 0, lambda _, value: build.slice(value, starts, ends, space))


def flush_denormals(editor: Editor, names: Collection[str]) -> None:
    """Turn denormal weights into zeros. This must be the last pass, since only the saved file has the zeros."""
    for scope in editor.main.walk():
        for name, weight in scope.weights.items():
            if name in names and weight.dtype in (TensorProto.FLOAT, TensorProto.DOUBLE):
                editor.replace_weight(scope, name, weight._replace(is_flushed=True))
