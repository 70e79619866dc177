"""Types and shapes that the file declares, and that its nodes do not give."""

from collections.abc import Iterator

from onnx import ValueInfoProto, helper

from onnxscan.edit.editor import Editor
from onnxscan.edit.shapes import Shapes
from onnxscan.graph.ir import BIND, Dims, Graph, Operation, Tensor
from onnxscan.graph.types import contradicts, declared_dims


class Declarations:
    """What the file says of types and shapes, against what its nodes give."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._symbols: dict[str, int] = {}
        for tensor in graph.inputs:
            pairs = zip(
                declared_dims(graph.model.body.declared[tensor.name]) or (), tensor.type.dims or (), strict=False
            )
            self._symbols |= {dim: size for dim, size in pairs if isinstance(dim, str) and size is not None}
        self._around = {node: body.declared for body in graph.model.body.walk() for node in body.nodes}

    def wrong(self) -> Iterator[tuple[Operation, Tensor]]:
        """Yield each output that is declared wrongly. A name is wrong where it stands for another size than before."""
        symbols = dict(self._symbols)
        for op in [each for each in self._graph.every_op if each.key != BIND and not each.failed]:
            declared = self._around.get(op.node, {})
            for tensor in [each for each in op.outputs if each.name in declared and each.type.kind == "tensor"]:
                stated = declared_dims(declared[tensor.name])
                dims = tensor.type.dims
                named = [x for x in zip(stated or (), dims or (), strict=False) if isinstance(x[0], str) and x[1]]
                is_misnamed = any(symbols.setdefault(str(name), size or 0) != size for name, size in named)
                has_another_type = tensor.dtype and declared[tensor.name].tensor_type.elem_type not in (0, tensor.dtype)
                if has_another_type or is_misnamed or contradicts(stated, dims):
                    yield op, tensor

    def correct(self, value: ValueInfoProto, tensor: Tensor, fixed: Dims | None) -> None:
        """Declare the tensor's real type and shape. A name of the inputs stays where it has the right size."""
        declared = value.type.tensor_type
        declared.elem_type = tensor.dtype or declared.elem_type
        if fixed is None or not declared.HasField("shape"):
            return
        if len(declared.shape.dim) != len(fixed):
            del declared.shape.dim[:]
            for _ in fixed:
                declared.shape.dim.add()
        for dim, size, lasting in zip(declared.shape.dim, tensor.dims, fixed, strict=True):
            if size is not None and size != self._symbols.get(dim.dim_param):
                dim.ClearField("value")
                if lasting is not None:
                    dim.dim_value = lasting


def correct_declarations(editor: Editor, shapes: Shapes) -> None:
    declarations = Declarations(shapes.graph)
    steps = editor.steps()
    for op, tensor in declarations.wrong():
        step = steps[op.node]
        fixed = None if tensor.type.dims is None else shapes.fixed_dims(tensor)
        for value in [
            each for each in (*step.scope.proto.value_info, *step.scope.proto.output) if each.name == tensor.name
        ]:
            declarations.correct(value, tensor, fixed)
        editor.note("declarations", "The declared type and shape of the output are those that the node gives.", step)


def declare_missing_shapes(editor: Editor, shapes: Shapes) -> None:
    """Declare a shape for each output of the model that lacks one, since onnx's checker wants it."""
    for value, tensor in zip(editor.main.proto.output, shapes.graph.outputs, strict=True):
        if lacks_a_shape(value, tensor):
            value.type.CopyFrom(helper.make_tensor_type_proto(tensor.dtype, shapes.fixed_dims(tensor)))
            editor.note("declarations", f"The output {value.name} has a declared shape.")


def lacks_a_shape(value: ValueInfoProto, tensor: Tensor) -> bool:
    """Whether an output has no declared shape, although one is known."""
    is_known = tensor.type.kind == "tensor" and tensor.type.dims is not None and bool(tensor.dtype)
    is_a_tensor = value.type.WhichOneof("value") in (None, "tensor_type")
    return is_known and is_a_tensor and not value.type.tensor_type.HasField("shape")
