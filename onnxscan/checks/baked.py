"""A dimension is declared open, and the model takes only one size of it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations
from typing import NamedTuple

from onnxscan.checks.context import CheckContext
from onnxscan.findings import Finding, one_for_each_code
from onnxscan.graph.ir import CONSTANT, Graph, Operation, Tensor, show
from onnxscan.graph.model import Node
from onnxscan.graph.signature import Role
from onnxscan.infer.baked import leading_to, replaces_size
from onnxscan.infer.given import flag_settings
from onnxscan.infer.inference import fault_of, misfit_of
from onnxscan.infer.inputs import Sizes, dimension_names
from onnxscan.ops import values
from onnxscan.ops.entry import Kind, kind_of
from onnxscan.ops.size_idioms import constant_sizes
from onnxscan.sizing.choose import with_defaults
from onnxscan.sizing.hints import open_axes
from onnxscan.sizing.space import Space
from onnxscan.sizing.valid import valid_sizes
from onnxscan.support.arguments import Request

_MOST_TIED = 6
"""Of the dimensions that cannot change alone, only so many are tried for changing together."""


class BakedInto(NamedTuple):
    op: Operation
    constant: Tensor | None
    still_runs: bool
    """Whether it runs at another size, with an output that contradicts its declared shape."""


def baked_sizes(context: CheckContext) -> list[Finding]:
    """Report the open dimensions that are held at one size.

    Where none is, an output may still contradict its declared shape at the sizes in use.
    """
    fix = "Export the model again, with that shape computed from the input's."
    seen = [replace(note, fix=fix) for note in context.graph.diagnostics if note.code == "baked_size"]
    by_node: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in dict.fromkeys(each for space in _spaces(context) for each in _held_dimensions(space)):
        by_node[finding.node].append(finding)
    return [merged for own in by_node.values() for merged in one_for_each_code(own)] or seen


def _spaces(context: CheckContext) -> Iterator[Space]:
    """Yield a space for each branch that the caller's flags choose, around sizes that the model takes, if any."""
    inference = context.case.prepared.inference
    sizes = context.case.sizes
    graph = context.graph
    for flags in flag_settings(graph, context.case.given):
        if flags or misfit_of(graph) or sizes.overridden:
            yield Space(inference, with_defaults(inference, Request(values={**sizes.values, **flags}))[0])
        else:
            yield Space(inference, sizes)


def _held_dimensions(space: Space) -> Iterator[Finding]:
    inference = space.inference
    declared_open, _ = dimension_names(inference.model)
    yield from _squeezed_at_one(space)
    if not space.trial({}).fits:
        return
    stuck = {name: held for name in declared_open if name in space.dims and (held := _held_at(space, name))}
    for name, held in stuck.items():
        if _changes_with_others(space, name, list(stuck)):
            continue
        baked = _baked_into(Space(inference, space.sizes_at({name: held[-1]})), name)
        if baked and (baked.constant or len(held) == 1):
            yield _finding(name, space.dims[name] if space.dims[name] in held else held[0], held, baked)


def _squeezed_at_one(space: Space) -> Iterator[Finding]:
    """Report a Squeeze without axes that also takes away a batch of one."""
    if not any(_squeezes_any_axis(node) for node in space.inference.model.body.nodes):
        return
    for name in [each for each in space.dims if _is_a_batch(each, space) and space.along([each])(2)]:
        graph = space.inference.attempt(space.sizes_at({name: 1}))
        misfit = misfit_of(graph)
        if misfit is None:
            continue
        for op in leading_to(list(misfit.inputs), graph):
            if _squeezes_any_axis(op.node):
                message = f"{name} is declared open, but at 1 {op} takes it away, and then {misfit} fails."
                fix = "Name the axes of that Squeeze, as in x.squeeze(-1) or x.flatten(1), and export the model again."
                yield Finding(code="baked_size", message=message, nodes=(op.node.name,), fix=fix)
                return


def _squeezes_any_axis(node: Node) -> bool:
    return node.key == "Squeeze" and not any(node.inputs[1:]) and "axes" not in node.attributes


def _is_a_batch(name: str, space: Space) -> bool:
    model = space.inference.model
    return any(open_axes(model, each).get(0) == name for each in model.inputs)


def _held_at(space: Space, name: str) -> range | None:
    """Find the one size that a dimension is held at, or the few that a stride turns into one.

    A step or a maximum is no fault.
    """
    fits = space.along([name])
    size = space.dims[name]
    if not fits(max(3, 2 * size)):
        size = next(filter(fits, _sizes_that_match(space, name)), size)
    if fits(2 * size or 1) or (size // 2 > 1 and fits(size // 2)):
        return None
    valid = valid_sizes(lambda each: (each > 1 or size <= 1) and fits(each), size)
    if valid.maximum is None or valid.maximum >= max(2 * valid.minimum, 1):
        return None
    return range(valid.minimum, valid.maximum + 1)


def _sizes_that_match(space: Space, name: str) -> list[int]:
    """List the sizes that make the failing op's operands equal.

    The size in use may fit only since it comes to 1, which is broadcast.
    """
    probe = 3 * space.dims[name]
    misfit = misfit_of(space.inference.attempt(space.sizes_at({name: probe})))
    shapes = [reversed(tensor.type.dims or ()) for tensor in misfit.inputs[:3]] if misfit else []
    pairs = [pair for axis in zip(*shapes, strict=False) for pair in permutations(filter(None, axis), 2)]
    return sorted({probe * one // other for one, other in pairs if one != other} - {0, 1}, reverse=True)


def _changes_with_others(space: Space, name: str, stuck: list[str]) -> bool:
    """Whether a dimension can change along with others, as the sides of a square do, or a mask with its tokens."""
    others = [other for other in stuck[:_MOST_TIED] if other != name]
    groups = [(name, *group) for count in (1, 2) for group in combinations(others, count)]
    return any(space.trial({each: 2 * space.dims[each] or 1 for each in group}).fits for group in groups)


def _baked_into(space: Space, name: str) -> BakedInto | None:
    """Find the op that holds a size. There is none if the size is that of another input, or the width of a layer."""
    size = space.dims[name]
    other = 2 * size or 1
    graph = space.inference.attempt(space.sizes_at({name: other}))
    misfit = misfit_of(graph)
    if misfit is None:
        return None
    changed = _following_the_change(graph, space.sizes_at({}))
    if changed.isdisjoint(misfit.inputs):  # It fails for a shape that the file stores, in which the dimension is named.
        return None
    if misfit.key == "Squeeze":
        return BakedInto(misfit, None, still_runs=False)
    earlier = [op for op in leading_to(list(misfit.inputs), graph) if not changed.isdisjoint(op.inputs)]
    for op in (*earlier, misfit):
        if constant := replaces_size(op, other).get(size):
            return BakedInto(op, constant, still_runs=fault_of(misfit) is None)
    resizing = [op for op in reversed(earlier) if op.key == "Resize"]
    for op in (misfit, *resizing):
        if constant := next(iter(constant_sizes(op).values()), None) or _constant_operand(op, size):
            return BakedInto(op, constant, still_runs=fault_of(misfit) is None)
    has_another_input = any(tensor.origin is not CONSTANT and tensor not in changed for tensor in misfit.inputs)
    is_a_layer = any(tensor.origin is CONSTANT for tensor in misfit.given(Role.WEIGHT, Role.AFFINE))
    return None if has_another_input or is_a_layer else BakedInto(misfit, None, still_runs=False)


def _following_the_change(graph: Graph, before: Sizes) -> set[Tensor]:
    """Find the inputs that have another shape than before, and all that is computed from them."""
    reached = {tensor for tensor in graph.inputs if tensor.type != before.types[tensor.name]}
    for op in graph.ops:
        if not reached.isdisjoint(op.inputs):
            reached.update(op.outputs)
    return reached


def _constant_operand(op: Operation, size: int) -> Tensor | None:
    """Find a constant that sets the size, such as an added table of positions, or the weight after a flattening."""
    weights = op.given(Role.WEIGHT) if kind_of(op) is Kind.MATMUL else []
    operands = [*op.given(Role.DATA), *(weight for weight in weights if size not in (weight.type.dims or ()))]
    return next((tensor for tensor in operands if tensor.origin is CONSTANT), None)


def _finding(name: str, size: int, held: range, baked: BakedInto) -> Finding:
    op, constant = baked.op, baked.constant
    if constant is None:
        message = f"{name} is declared open, but {op} takes it only at {size}. Other sizes do not run."
        remedy = "without that Squeeze" if op.key == "Squeeze" else f"from an example with another {name}"
        fix = f"Export the model again {remedy}, or declare {name} as {size}."
        return Finding(code="baked_size", message=message, nodes=(op.node.name,), fix=fix)
    is_a_shape = constant in constant_sizes(op).values()
    content = f"= {values.integers(constant)}" if is_a_shape else f"of {show(constant.type.dims)}"
    result = "give an output that contradicts its declared shape" if baked.still_runs else "do not run"
    sizes = f"{held[0]} to {held[-1]}" if len(held) > 1 else size
    message = (
        f"{name} is declared open, but {op} holds it at {sizes}, with the constant {constant.name} {content}. "
        f"Other sizes {result}."
    )
    remedy = "with that shape computed from the input's" if is_a_shape else "without that constant's fixed size"
    fix = f"Export the model again {remedy}, or declare {name} as {size}."
    return Finding(code="baked_size", message=message, nodes=(op.node.name,), fix=fix)
