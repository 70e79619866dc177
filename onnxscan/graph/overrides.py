"""Nodes that still run when a size fixed in the file is overridden, but keep a size from the export."""

from collections.abc import Iterator

from onnxscan.errors import UsageError
from onnxscan.graph.ir import Graph, Op, Origin, Shape, show
from onnxscan.report import Diagnostic

_ADVICE = "If the model should follow its input there, export it at this size or with dynamic axes."


def may_keep_a_size(op: Op) -> bool:
    if op.key == "Resize":
        given = op.has(3) and op.inputs[3].form.dims != (0,)
    else:
        given = op.key == "Reshape" and op.input(1).origin is Origin.CONSTANT
    return given and op.origin is Origin.DATA and not op.failed and op.input(0).form.known and op.output.form.known


def kept_sizes(graph: Graph, as_exported: Graph) -> Iterator[Diagnostic]:
    """The first such node of each kind. Raises UsageError for a Resize that would drop or repeat samples."""
    before = {op.node: op for op in as_exported.ops if may_keep_a_size(op)}
    found: dict[str, Diagnostic] = {}
    for op in filter(may_keep_a_size, graph.ops):
        if (old := before.get(op.node)) is None:
            continue
        was, now = (old.inputs[0].shape, old.output.shape), (op.inputs[0].shape, op.output.shape)
        axes = _kept_axes(was, now) if op.key == "Resize" else _moved_batch(was, now)
        turns = f"{op} keeps a size from the export, and so turns {show(now[0])} into {show(now[1])}."
        if op.key == "Resize" and 0 in axes and was[0][0] == was[1][0]:
            raise UsageError(f"{turns} The model does not work with this batch size: export it again")
        if axes:
            found.setdefault(op.key, Diagnostic(code="fixed_size", node=op.node.name, message=f"{turns} {_ADVICE}"))
    yield from found.values()


def _kept_axes(was: tuple[Shape, Shape], now: tuple[Shape, Shape]) -> list[int]:
    """Where a Resize's input has changed and its output has not."""
    sizes = zip(*was, *now, strict=False)
    return [axis for axis, (old_x, old_y, x, y) in enumerate(sizes) if x != old_x and y == old_y]


def _moved_batch(was: tuple[Shape, Shape], now: tuple[Shape, Shape]) -> list[int]:
    """Axis 0, if a Reshape left it alone as exported, and its -1 now moves elements into or out of it."""
    return [0] if was[0][:1] == was[1][:1] and now[0][:1] != now[1][:1] else []
