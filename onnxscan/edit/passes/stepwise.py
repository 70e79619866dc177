"""A running sum and a recurrent cell, written as a Scan whose state is rounded after every step, as on CUDA."""

from functools import partial
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper

from onnxscan.edit.editor import Builder, Change, Editor, Step
from onnxscan.graph.ir import Operation
from onnxscan.ops import values

_CELLS = "LSTM", "GRU", "RNN"
_OPSET_OF_RANGE = 11
_OF_ALL = "X", "sequence_lens"
"""The inputs of a cell that have no part for each direction."""


class _Along(NamedTuple):
    axis: int
    is_backwards: bool
    rank: int
    """The rank of each value in one step, which onnxruntime must be told."""


def sum_by_steps(op: Operation, terms: str, rounding: Change, build: Builder, value: str) -> str:
    """Build a running sum that is rounded after every step, so that a sum of ones in float16 stops at 2,048."""
    axis = values.scalar(op.inputs[1])
    dims = op.inputs[0].type.dims
    if axis is None or dims is None:
        return rounding(build, value)
    step = build.inner()
    before, term = step.new_name("sum"), step.new_name("term")
    after = rounding(step, step("Add", before, term))
    result = step("Identity", before if op.attributes.flag("exclusive") else after)
    zeros = build(
        "ConstantOfShape", build("Shape", build("Gather", terms, build.constant(0, np.int64), axis=int(axis)))
    )
    along = _Along(int(axis), op.attributes.flag("reverse"), len(dims) - 1)
    return _scan(build, step, {before: zeros}, {term: terms}, [after, result], along)[-1]


def _scan(
    build: Builder, step: Builder, state: dict[str, str], scanned: dict[str, str], results: list[str], along: _Along
) -> list[str]:
    """Build a Scan. `state` and `scanned` map the step's inputs to its own. The last of the `results` is stacked."""
    axis, back, rank = along
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * rank) for name in names]
        for names in ([*state, *scanned], results)
    )
    build(
        "Scan",
        *state.values(),
        *scanned.values(),
        body=helper.make_graph(step.nodes, "step", inputs, outputs),
        num_scan_inputs=len(scanned),
        scan_input_axes=[axis] * len(scanned),
        scan_output_axes=[axis],
        scan_input_directions=[int(back)] * len(scanned),
        scan_output_directions=[int(back)],
    )
    build.nodes[-1].output.extend(build.new_name("output") for _ in results[1:])
    return list(build.nodes[-1].output)


def is_a_plain_cell(op: Operation) -> bool:
    """Whether this is a recurrent cell that CUDA runs. It leaves others to the CPU, which computes in float32."""
    if op.key not in _CELLS or op.node.opset < _OPSET_OF_RANGE or not op.input("W").type.known:
        return False
    return not any(op.attributes.get(name) for name in ("layout", "clip", "activation_alpha", "activation_beta"))


def cell_by_steps(editor: Editor, cell: Step, op: Operation, rounding: Change) -> None:
    """Round a cell's state after every step. cuDNN keeps it in 16 bits, so a slow change of it is lost."""
    build = Builder(editor, cell.name, cell.after)
    direction = op.attributes.text("direction", "forward")
    backwards = {"forward": [False], "reverse": [True]}.get(direction, [False, True])
    parts = [_one_direction(build, cell, op, rounding, number, back) for number, back in enumerate(backwards)]
    for place in [place for place, name in enumerate(cell.proto.output) if name]:
        joined = build("Concat", *(part[place] for part in parts), axis=0 if place else 1)
        editor.change_output(cell, place, partial(_handing_on, joined))


def _handing_on(value: str, build: Builder, _: str) -> str:
    return build("Identity", value)


def _one_direction(build: Builder, cell: Step, op: Operation, rounding: Change, number: int, back: bool) -> list[str]:
    """Build one direction, and give its outputs in the cell's order: all steps, and then each final state."""
    given = dict(zip([each.name for each in op.signature.inputs], cell.proto.input, strict=False))
    which = build.constant([number], np.int64)
    own = {name: build("Gather", value, which) for name, value in given.items() if value and name not in _OF_ALL}
    step = build.inner()
    shape = build("Shape", given["X"])
    initial = ["initial_h", "initial_c"] if op.key == "LSTM" else ["initial_h"]
    starts = [own.get(name) or _zeros(build, shape, op) for name in initial]
    state = {step.new_name("state"): start for start in starts}
    x, is_inside = step.new_name("x"), step.new_name("inside")
    scanned = {x: build("Reshape", given["X"], build.constant([0, 1, -1, op.input("W").shape[-1]], np.int64))}
    news = [
        rounding(step, each) for each in _one_step(step, op, [x, own["W"], own["R"], own.get("B", ""), "", *state], own)
    ]
    result = step("Identity", news[0])
    if given.get("sequence_lens"):
        scanned[is_inside] = _steps_inside(build, shape, given["sequence_lens"])
        flags = step("Cast", is_inside, to=TensorProto.BOOL)
        result = step("Mul", result, is_inside)
        news = [step("Where", flags, new, old) for new, old in zip(news, state, strict=True)]
    *finals, all_steps = _scan(build, step, state, scanned, [*news, result], _Along(0, back, rank=3))
    return [all_steps, *finals]


def _one_step(step: Builder, op: Operation, inputs: list[str], own: dict[str, str]) -> list[str]:
    settings = {name: value for name, value in op.attributes.items() if name not in ("direction", "activations")}
    if activations := op.attributes.texts("activations"):
        settings["activations"] = activations[: {"LSTM": 3, "GRU": 2, "RNN": 1}[op.key]]
    step(op.key, *inputs, *([own["P"]] if "P" in own else []), **settings)
    states = [step.new_name("state") for _ in inputs[5:]]
    step.nodes[-1].output.extend(states)
    return states


def _zeros(build: Builder, shape: str, op: Operation) -> str:
    batch = build("Gather", shape, build.constant([1], np.int64))
    hidden = build.constant([op.attributes.integer("hidden_size")], np.int64)
    return build("ConstantOfShape", build("Concat", build.constant([1], np.int64), batch, hidden, axis=0))


def _steps_inside(build: Builder, shape: str, lengths: str) -> str:
    """Build a mask that holds, for each step and sample, 1 if the sample is that long, and else 0."""
    zero, one = build.constant(0, np.int64), build.constant(1, np.int64)
    steps = build(
        "Reshape", build("Range", zero, build("Gather", shape, zero), one), build.constant([-1, 1, 1, 1], np.int64)
    )
    ends = build("Reshape", build("Cast", lengths, to=TensorProto.INT64), build.constant([-1, 1], np.int64))
    return build("Cast", build("Less", steps, ends), to=TensorProto.FLOAT)
