"""Copies that a proof runs. They share no rewrite with the cures, so that a fault of a cure shows against them."""

from collections.abc import Sequence

import numpy as np

from onnxscan.edit.editor import Editor, Scope, Step
from onnxscan.edit.nodes import OpsetBuilder
from onnxscan.edit.passes.cures import is_dilated_with_same_padding, with_mxnet_slopes
from onnxscan.edit.protos import drop_attributes, set_attribute
from onnxscan.graph.ir import DATA, Graph, Operation


def as_it_was_meant(editor: Editor, graph: Graph, has_mxnet_slopes: bool) -> None:
    """Write what onnxruntime refuses in a slower way that it takes."""
    ops = {op.node: op for op in graph.every_op}
    sloped = {op.node for op in with_mxnet_slopes(graph)} if has_mxnet_slopes else set()
    for node, step in editor.steps().items():
        if node.attributes.get("auto_pad", "NOTSET") not in ("NOTSET", ""):
            drop_attributes(step.proto, "pads")
        if node in ops and is_dilated_with_same_padding(ops[node]):
            _spread_the_kernel(editor, step, ops[node])
        if node in sloped:
            _with_the_channels_last(editor, step, len(ops[node].inputs[0].shape))
    for scope in [each for each in editor.main.walk() if each.outer]:
        for value in scope.proto.output:
            value.ClearField("type")
    for value in editor.main.proto.output:
        value.ClearField("type")


def _spread_the_kernel(editor: Editor, step: Step, op: Operation) -> None:
    """Write a dilated kernel as a larger one with zeros between its taps."""
    build = OpsetBuilder(editor, step, step.before)
    weight = op.inputs[1]
    spans = []
    for axis, (taps, dilation) in enumerate(zip(weight.shape[2:], op.attributes.integers("dilations"), strict=True), 2):
        places = np.arange((taps - 1) * dilation + 1)
        is_a_tap = (places % dilation == 0).reshape(-1, *[1] * (len(weight.shape) - axis - 1))
        spread = build("Gather", step.proto.input[1], build.constant(places // dilation, np.int64), axis=axis)
        step.proto.input[1] = build("Mul", spread, build("Cast", build.constant(is_a_tap), to=weight.dtype))
        spans.append(len(places))
    drop_attributes(step.proto, "dilations")
    set_attribute(step.proto, "kernel_shape", spans)


def _with_the_channels_last(editor: Editor, step: Step, rank: int) -> None:
    order = [0, rank - 1, *range(2, rank - 1), 1]
    step.proto.input[0] = OpsetBuilder(editor, step, step.before)("Transpose", step.proto.input[0], perm=order)
    editor.change_output(step, 0, lambda build, value: build("Transpose", value, perm=order))


def force_branches(editor: Editor, graph: Graph, conditions: Sequence[bool]) -> None:
    """Make each If that the data decide take the branch that is given for its depth."""
    decided = {op.node for op in graph.every_op if op.key == "If" and op.inputs[0].origin is DATA}
    for node, step in editor.steps().items():
        if node in decided and depth_of(step.scope) < len(conditions):
            build = OpsetBuilder(editor, step, step.before)
            step.proto.input[0] = build.constant(conditions[depth_of(step.scope)], np.bool_)


def depth_of(scope: Scope) -> int:
    return 0 if scope.outer is None else 1 + depth_of(scope.outer)
