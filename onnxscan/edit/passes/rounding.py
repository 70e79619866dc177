"""Have a widened model compute in float32 what a GPU computes in 16 bits.

onnxruntime's CPU provider computes float16 nodes in float32, and drops the casts between them. So only this shows on a
CPU what a GPU would give.
"""

from functools import partial

from onnx import TensorProto

from onnxscan.edit.editor import Builder, Change, Editor, Scope, Step
from onnxscan.edit.passes.narrow_operands import Ends, Narrow
from onnxscan.edit.passes.narrowing import change_only_the_output
from onnxscan.edit.passes.stepwise import cell_by_steps, is_a_plain_cell, sum_by_steps
from onnxscan.graph.ir import Graph, Operation
from onnxscan.ops.entry import entry_of
from onnxscan.ops.half_kernels import stores_its_sum


def round_as_on_a_gpu(editor: Editor, graph: Graph, narrow: Narrow, ends: Ends) -> None:
    """Round all that these nodes read and write, and what CUDA's kernels store on the way.

    Other sums stay in float32, as they do in a GPU's matmuls, convolutions and fused norms.
    """
    steps = editor.steps()
    ops = {op.node: op for op in graph.every_op}
    rounded = {
        (steps[node].scope, node.outputs[place]): dtype
        for node, operands in narrow.items()
        for place, dtype in operands.outputs.items()
    }
    fed = {name: ends[name] for name in graph.model.inputs if name in ends}
    for node, step in steps.items():
        wanted = {place: fed[name] for place, name in enumerate(node.inputs) if name in fed}
        if node in narrow:
            wanted.update(narrow[node].inputs)
        for place, dtype in wanted.items():
            _round_input(editor, step, place, dtype, rounded)
    for node, operands in narrow.items():
        step, op = steps[node], ops[node]
        if operands.outputs and is_a_plain_cell(op):
            cell_by_steps(editor, step, op, partial(there_and_back, operands.outputs[min(operands.outputs)]))
            continue
        for place, dtype in operands.outputs.items():
            if node.key == "ReduceSumSquare":
                editor.change_input(step, 0, "squares", partial(_with_rounded_squares, dtype))
            if not (entry_of(node).moves and operands.inputs.get(0) == dtype):
                editor.change_output(step, place, _rounding_of(step, op, dtype))
    for name in [each for each in graph.model.body.outputs if each in ends]:
        if rounded.get((editor.main, name)) != ends[name]:
            change_only_the_output(editor, name, partial(there_and_back, ends[name]))


def _round_input(editor: Editor, step: Step, place: int, dtype: int, rounded: dict[tuple[Scope, str], int]) -> None:
    name = step.proto.input[place]
    if weight := editor.weight_of(step, place):
        if weight.stored.dtype != dtype:
            editor.change_weight(step, place, weight._replace(rounded_to=dtype))
    elif rounded.get((step.scope.home_of(name), name)) != dtype:
        editor.change_input(step, place, dtype, partial(there_and_back, dtype))


def there_and_back(dtype: int, build: Builder, value: str) -> str:
    """Round a value by casts. The way back is through float64, as onnxruntime removes a cast that the next undoes."""
    for step in (dtype, TensorProto.DOUBLE, TensorProto.FLOAT):
        value = build("Cast", value, to=step)
    return value


def _rounding_of(step: Step, op: Operation, dtype: int) -> Change:
    rounding = partial(there_and_back, dtype)
    if op.key == "CumSum":
        return partial(sum_by_steps, op, step.proto.input[0], rounding)
    if op.key == "ReduceMean" and stores_its_sum(op):
        return partial(_mean_of_a_stored_sum, step.proto.input[0], rounding)
    if op.key == "ReduceLogSum":
        return lambda build, value: rounding(build, build("Log", rounding(build, build("Exp", value))))
    return rounding


def _mean_of_a_stored_sum(terms: str, rounding: Change, build: Builder, mean: str) -> str:
    """Round the sum and the count of a mean. The count is stored too, so from 65,520 terms on it gives 0 or NaN."""
    all_terms, means = (build("Cast", build("Size", each), to=TensorProto.FLOAT) for each in (terms, mean))
    count = build("Div", all_terms, means)
    return rounding(build, build("Div", rounding(build, build("Mul", mean, count)), rounding(build, count)))


def _with_rounded_squares(dtype: int, build: Builder, value: str) -> str:
    return build("Sqrt", there_and_back(dtype, build, build("Mul", value, value)))
