"""Walk the model at the second size, rewrite the nodes that did not follow, and declare the dimensions."""

from collections.abc import Mapping
from contextlib import suppress

from onnxscan.edit.editor import Editor, Step
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.nodes import OpsetBuilder, Size
from onnxscan.edit.passes.orphans import drop_orphans
from onnxscan.edit.passes.sizes.following import Follower, Formula
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import CONSTANT, Graph, Operation, show
from onnxscan.graph.signature import Role
from onnxscan.infer.inference import Inference, fault_of, misfit_of
from onnxscan.infer.inputs import Sizes
from onnxscan.ops import values
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.lanes import sliced_axes
from onnxscan.ops.shapes import axis_in


def open_sizes(
    editor: Editor, inference: Inference, traced: Sizes, second: Sizes, names: Mapping[tuple[str, int], str]
) -> None:
    """Open each input's axis in `names` under the dimension that it gives, or raise CannotRewrite."""
    graph = inference.graph_at(traced)
    follower = Follower(graph, names)
    moved, corrected = inference.corrected_at(second, follower)
    if misfit := misfit_of(moved):
        raise CannotRewrite(_why_it_is_held(misfit), misfit.node.name)
    for op in follower.guesses:
        if not misfit_of(inference.corrected_at(second, Follower(graph, names, held=op.node))[0]):
            cause = "has a size that equals the one to open, and it cannot be told whether the two belong together"
            raise CannotRewrite(f"{op} {cause}", op.node.name)
    for op in [each for each in moved.ops if each.node in graph.last_visits]:
        if reason := _holds_silently(graph.last_visits[op.node], op):
            raise CannotRewrite(f"{op} {reason}", op.node.name)
    steps = editor.steps()
    editor.note("open_size", f"The inputs take other sizes of {', '.join(dict.fromkeys(names.values()))}.")
    for op in corrected:
        _rewrite(editor, steps[op.node], op, follower.formulas[op])
    _declare(editor, graph, moved, names)
    drop_orphans(editor)


def _why_it_is_held(misfit: Operation) -> str:
    tables = [x for x in misfit.given(Role.DATA, Role.WEIGHT, Role.TABLE) if x.origin is CONSTANT and x.type.dims]
    if not tables:
        return f"at another size {fault_of(misfit) or f'{misfit} does not fit'}"
    table = f"the constant {tables[0].name} of {show(tables[0].type.dims)}"
    return f"{misfit} reads {table}, such as a table of positions, which has no values for another size"


def _holds_silently(traced: Operation, op: Operation) -> str | None:
    """Tell why an op that runs at another size would mean something else there, if it would."""
    with suppress(*NO_RESULT):
        before, now = traced.inputs[0].shape, op.inputs[0].shape
        changed = [axis for axis, size in enumerate(before) if size != now[axis]]
        if kind_of(op) is Kind.POOL and any(traced.output.shape[axis] < min(8, before[axis] // 2) for axis in changed):
            return "has a window that was worked out for the exported size, as an adaptive pool's is"
        if kind_of(op) is Kind.RECURRENT and 0 in changed and op.has("sequence_lens"):
            return "has the exported length as a constant" if op.input("sequence_lens").origin is CONSTANT else None
        if op.key == "Slice" and op.inputs[2].origin is CONSTANT:
            bounds = zip(sliced_axes(op), values.operand(op, "starts"), values.operand(op, "ends"), strict=True)
            for axis, start, end in bounds:
                if axis in changed and (1 < end < 1 << 30 or max(start, -end) >= max(2, before[axis] // 4)):
                    return "cuts at places that were worked out for the exported size"
        if op.key == "Gather" and (axis := axis_in(op.attributes.integer("axis", 0), len(now))) in changed:
            return "picks places that were worked out for the exported size" if _picks_late(op, before[axis]) else None
    return None


def _picks_late(gather: Operation, length: int) -> bool:
    return gather.inputs[1].origin is CONSTANT and max(values.integers(gather.inputs[1])) >= max(1, length // 2)


def _rewrite(editor: Editor, step: Step, op: Operation, formulas: list[Formula]) -> None:
    """Give a node a target that follows the formulas. Sizes that it already computes stay computed."""
    build = OpsetBuilder(editor, step, step.before)
    place = 3 if op.key == "Resize" else 1
    sizes: list[Size] = []
    for number, formula in enumerate(formulas):
        if formula.axes:
            sizes.append(build.product(formula.factor, *(build.size_of(x.name, axis) for x, axis in formula.axes)))
        elif op.inputs[place].origin is CONSTANT or op.inputs[place].size != len(formulas):
            sizes.append(_as_written(op, number, formula.factor))
        else:
            sizes.append(build.element(step.proto.input[place], number))
    step.proto.input[place] = build.vector(sizes)
    editor.note("open_size", f"The target of {op.key} follows the size of its input.", step)


def _as_written(op: Operation, number: int, size: int) -> int:
    """Give a size as the target has it. A Reshape's 0 or -1, or an Expand's 1, may be another open dimension."""
    if op.key == "Resize":
        return size
    written = values.integers(op.inputs[1])
    lacking = len(op.output.shape) - len(written)
    return written[number - lacking] if number >= lacking else 1


def _declare(editor: Editor, traced: Graph, moved: Graph, names: Mapping[tuple[str, int], str]) -> None:
    """Declare the names on the inputs. Any other axis that changes with them is left without a size."""
    sizes = {x.name: x.type.dims for op in traced.every_op for x in (*op.inputs, *op.outputs)}
    others = {x.name: x.type.dims for op in moved.every_op for x in (*op.inputs, *op.outputs)}
    for scope in editor.main.walk():
        for value in (*scope.proto.input, *scope.proto.value_info, *scope.proto.output):
            pairs = zip(sizes.get(value.name) or (), others.get(value.name) or (), strict=False)
            for axis, (dim, (old, new)) in enumerate(zip(value.type.tensor_type.shape.dim, pairs, strict=False)):
                if (value.name, axis) in names:
                    dim.dim_param = names[value.name, axis]
                elif old != new and not dim.dim_param:
                    dim.ClearField("value")
