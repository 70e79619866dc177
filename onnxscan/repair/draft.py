"""A model while it is being repaired. Nothing is written until all passes are through."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from onnx import helper

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.case import Case
from onnxscan.edit.editor import Editor
from onnxscan.edit.faults import CannotRewrite
from onnxscan.edit.passes.batch.layout import Batch
from onnxscan.edit.passes.batch.opening import open_batch
from onnxscan.edit.passes.declarations import lacks_a_shape
from onnxscan.edit.passes.opsets.lowering import lowered
from onnxscan.edit.passes.opsets.raising import raised
from onnxscan.edit.passes.preparing import inline_functions
from onnxscan.edit.passes.sizes.opening import open_sizes
from onnxscan.edit.shapes import Shapes
from onnxscan.graph.ir import DATA, Graph
from onnxscan.infer.inference import fault_of, misfit_of
from onnxscan.infer.inputs import Sizes, declared_sizes, dimension_names
from onnxscan.repair.dimensions import BATCH, axes_named, batch_axes, open_batch_of
from onnxscan.sizing.space import Space

_LARGEST_BAKED_BATCH = 16
"""Beyond this batch, only the sizes that stand in the node that fails are tried."""
_IR_OF_FUNCTIONS, _IR_OF_OVERLOADS = 8, 10


def as_exported(case: Case) -> Case:
    """Give the case without the sizes by which the user overrode fixed ones."""
    if not case.sizes.overridden:
        return case
    dims = {name: case.sizes.symbols[name] for name in dimension_names(case.model)[0] if name in case.sizes.symbols}
    dims.pop(open_batch_of(case.model) or "", None)
    return Case(case.prepared, case.request._replace(inputs=None, dims=dims))


class Draft:
    """A model under repair. A method that raises CannotRewrite leaves it as it was."""

    def __init__(self, case: Case) -> None:
        self.case = as_exported(case)
        self.editor = Editor(case.model)
        self.batch: Batch | None = None
        self.opened: dict[str, int] = {}
        """The other dimensions that were opened, each with its size in the export."""

    @property
    def lacks_output_shapes(self) -> bool:
        return any(map(lacks_a_shape, self.editor.main.proto.output, self.case.graph.outputs))

    def apply(self, rewrite: Callable[[Editor, Shapes], None], needs_every_node: bool = True) -> None:
        editor = inline_functions(self.editor) if needs_every_node else self.editor.reopened()
        rewrite(editor, self.shapes_of(editor))
        self._become(editor.reopened())

    def shapes_of(self, editor: Editor) -> Shapes:
        case = self._case_of(editor)
        return Shapes(case.prepared.inference, case.sizes, _lasting(case))

    def _become(self, editor: Editor) -> None:
        self.case = self._case_of(editor)
        self.editor = editor

    def _case_of(self, editor: Editor) -> Case:
        """Make a case of the edited model, at the sizes in use so far."""
        known = {**self.case.sizes.symbols, **self.opened}
        dims = {name: known[name] for name in dimension_names(editor.model)[0] if name in known}
        return Case(PreparedModel(editor.model), self.case.request._replace(dims=dims))

    def lower(self, opsets: Mapping[str, int]) -> None:
        if any(self.editor.model.opsets.get(domain, 0) > opset for domain, opset in opsets.items()):
            self._become(lowered(self.editor, self.shapes_of, opsets))

    def lowest_opset_from(self, start: int) -> int:
        """Find the first opset from `start` on that can be had, which at worst is the model's own."""
        own = self.editor.model.opsets[""]
        for opset in range(start, own):
            with suppress(CannotRewrite):
                lowered(self.editor, self.shapes_of, {"": opset})
                return opset
        return own

    def raise_to(self, opset: int) -> None:
        self._become(raised(self.editor, self.shapes_of, opset))

    def lower_ir_version(self, highest: int) -> None:
        own = self.editor.proto.ir_version
        functions = self.editor.proto.functions
        if own <= highest:
            return
        needed = _IR_OF_OVERLOADS if any(function.overload for function in functions) else _IR_OF_FUNCTIONS
        editor = inline_functions(self.editor) if highest < needed else self.editor.reopened()
        editor.proto.ir_version = highest
        editor.note("ir_version", f"The IR version is {highest} in place of {own}.")
        self._become(editor.reopened())

    def open_the_batch(self) -> None:
        editor = inline_functions(self.editor)
        case = self._case_of(editor)
        space = Space(case.prepared.inference, case.sizes)
        declared = open_batch_of(editor.model)
        axes = batch_axes(case.graph)
        names = [f"{name}[{axis}]" for name, axis in axes.items()] if declared and "[" in declared else [declared or ""]
        others = _beyond_one(space, names)
        first, axis = next(iter(axes.items()))
        size = _exported_batch(space, names, others) if declared else case.sizes.types[first].dims[axis]  # type: ignore[index]
        batch = Batch(declared if declared and "[" not in declared else BATCH, size or 1, axes)
        if not (declared and _takes_any_batch(space, names, others)):
            sizes = space.sizes_at({**others, **dict.fromkeys(names if declared else (), batch.size)})
            shapes = Shapes(case.prepared.inference, sizes, _lasting(case, batch))
            _refuse_a_misfit(shapes.graph)
            open_batch(editor, shapes, batch)
            self._become(editor.reopened())
        self.batch = batch

    def open_other_sizes(self, names: Sequence[str]) -> None:
        editor = inline_functions(self.editor)
        case = self._case_of(editor)
        _refuse_a_misfit(case.graph)
        axes = {place: name.replace("[", "_").rstrip("]") for name in names for place in axes_named(case.graph, name)}
        types = dict(case.sizes.types)
        factors = {own: factor for factor, own in enumerate(dict.fromkeys(axes.values()), 2)}
        for (name, axis), own in axes.items():
            dims = list(types[name].dims or ())
            dims[axis] = factors[own] * (dims[axis] or 1)
            types[name] = types[name]._replace(dims=tuple(dims))
        open_sizes(editor, case.prepared.inference, case.sizes, Sizes(types, values=case.sizes.values), axes)
        self.opened |= {own: (case.sizes.types[name].dims or ())[axis] or 1 for (name, axis), own in axes.items()}
        self._become(editor.reopened())

    def open_held_sizes(self) -> None:
        """Open the dimensions that the file declares open, and that take neither twice their size nor half of it."""
        space = Space(self.case.prepared.inference, self.case.sizes)
        sizes = {name: [2 * size or 1, *([size // 2] if size > 3 else [])] for name, size in space.dims.items()}
        held = [name for name, others in sizes.items() if not any(map(space.along([name]), others))]
        if names := [name for name in held if name != open_batch_of(self.editor.model)]:
            self.open_other_sizes(names)


def ir_version_of(opset: int) -> int:
    """Give the IR version that came with an opset, which is all that a consumer of that time knows."""
    return helper.find_min_ir_version_for([helper.make_opsetid("", opset)])


def _lasting(case: Case, batch: Batch | None = None) -> Sizes:
    """Give the sizes that the file fixes, and the batch as it was exported."""
    types = declared_sizes(case.model).types
    if batch:
        for name, axis in batch.axes.items():
            dims = list(types[name].dims or [None] * len(case.sizes.types[name].dims or ()))
            dims[axis] = batch.size
            types[name] = types[name]._replace(dims=tuple(dims))
    return replace(Sizes(), types=types)


def _beyond_one(space: Space, batch: Sequence[str]) -> dict[str, int]:
    """Choose sizes above 1 for the other dimensions where possible. An axis of 1 could be taken for the batch's."""
    dims = {name: size for name, size in space.dims.items() if name not in batch}
    for name in [each for each in dims if dims[each] < 2]:
        if space.trial({**dims, name: 3}).fits:
            dims[name] = 3
    return dims


def _exported_batch(space: Space, names: Sequence[str], others: Mapping[str, int]) -> int:
    """Find the smallest batch that the model takes."""
    written = space.trial({**others, **dict.fromkeys(names, 1)}).constants
    sizes = sorted({*range(1, _LARGEST_BAKED_BATCH + 1), space.dims[names[0]], *written})
    return next(filter(space.along(names, others), sizes), 1)


def _takes_any_batch(space: Space, names: Sequence[str], others: Mapping[str, int]) -> bool:
    """Whether all that is computed from the inputs already grows with the batch."""
    one, three = (space.graph_at({**others, **dict.fromkeys(names, size)}) for size in (1, 3))
    if one is None or three is None:
        return False
    shared = {tensor for tensor, other in zip(one.inputs, three.inputs, strict=True) if tensor.type == other.type}
    for node, op in one.last_visits.items():
        if shared.issuperset(x for x in op.contents_read if x.origin is DATA):
            shared.update(op.outputs)
        elif node in three.last_visits:
            pairs = zip(op.outputs, three.last_visits[node].outputs, strict=True)
            if any(
                x.type.kind == "tensor" and x.type.known and y.type.known and 3 * x.size != y.size for x, y in pairs
            ):
                return False
    return True


def _refuse_a_misfit(graph: Graph) -> None:
    if misfit := misfit_of(graph, tables=False):
        raise CannotRewrite(f"no size was found at which it runs: {fault_of(misfit)}", misfit.node.name)
