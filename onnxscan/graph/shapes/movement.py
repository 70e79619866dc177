"""Shapes that are given by a vector which may be only partly known, and shapes that stay as they are."""

from math import ceil, prod

from onnx import TensorProto

from onnxscan.graph import values
from onnxscan.graph.ir import Form, Mismatch, Op, Unknown, show
from onnxscan.graph.shapes.registry import broadcast, shape_rule


@shape_rule("Reshape")
def reshape(op: Op) -> list[Form]:
    x = op.inputs[0]
    asked = values.sizes(op.inputs[1]) if op.has(1) else list(op.attributes["shape"])
    old = x.form.dims
    dims = [
        (old[axis] if old is not None else None) if size == 0 and not op.attr("allowzero") else size
        for axis, size in enumerate(asked)
    ]
    if dims.count(-1) > 1:
        raise Mismatch(f"its target {show(tuple(asked))} has more than one -1")
    if x.form.known and None not in dims:
        rest = prod(size for size in dims if size is not None and size != -1)
        if -1 in dims and rest:
            dims[dims.index(-1)] = x.size // rest
        elif -1 in dims and not x.size:  # Empty either way: the runtime fits the -1 to the other non-zero sizes.
            dims[dims.index(-1)] = prod(filter(None, x.shape)) // prod(size for size in dims if size and size > 0)
        if prod(size or 0 for size in dims) != x.size:
            raise Mismatch(f"{x.size:,} elements cannot be reshaped to {show(tuple(asked))}")
    return [Form(x.dtype, tuple(None if size == -1 else size for size in dims))]


@shape_rule("Expand")
def expand(op: Op) -> list[Form]:
    return [Form(op.inputs[0].dtype, broadcast(op.inputs[0].dims, tuple(values.sizes(op.inputs[1]))))]


@shape_rule("ConstantOfShape")
def constant_of_shape(op: Op) -> list[Form]:
    fill = op.attr("value")
    return [Form(TensorProto.FLOAT if fill is None else fill.data_type, tuple(values.sizes(op.inputs[0])))]


@shape_rule("Range")
def arange(op: Op) -> list[Form]:
    """onnxruntime also takes vectors of one element, which onnx refuses."""
    start, limit, step = map(values.scalar, op.inputs)
    dtype = op.inputs[0].dtype
    if None in (start, limit, step):
        return [Form(dtype, (None,))]
    length = -((start - limit) // step) if isinstance(step, int) else ceil((limit - start) / step)
    return [Form(dtype, (max(0, length),))]


@shape_rule("MaxUnpool")
def unpool(op: Op) -> list[Form]:
    if not op.has(2):
        raise Unknown  # Left to onnx.
    return [Form(op.inputs[0].dtype, tuple(values.sizes(op.inputs[2])))]


@shape_rule("Compress")
def compress(op: Op) -> list[Form]:
    x, axis = op.inputs[0], op.attr("axis")
    dims = [x.size] if axis is None else list(x.shape)
    dims[axis or 0] = int(values.value(op.inputs[1])[: dims[axis or 0]].sum())
    return [Form(x.dtype, tuple(dims))]


@shape_rule("Shape")
def shape(op: Op) -> list[Form]:
    try:
        length = len(op.inputs[0].dims[op.attr("start", 0) : op.attr("end")])
    except Unknown:
        length = None
    return [Form(TensorProto.INT64, (length,))]


@shape_rule("Flatten")
def flatten(op: Op) -> list[Form]:
    x, axis = op.inputs[0], op.attr("axis", 1)
    if abs(axis) > len(x.shape):
        raise Mismatch(f"it has no axis {axis}")
    return [Form(x.dtype, (prod(x.shape[:axis]), prod(x.shape[axis:])))]


@shape_rule("Add", "Sub", "Mul", "Div")
def arithmetic(op: Op) -> list[Form]:
    a, b = op.inputs
    return [a.form if op.node.opset < 7 else Form(a.dtype, broadcast(a.dims, b.dims))]


@shape_rule(
    "Identity", "GroupNormalization", "MeanVarianceNormalization", "OptionalGetElement", "Relu", "Sigmoid", "Clip"
)
def unchanged(op: Op) -> list[Form]:
    return [op.inputs[0].form]


@shape_rule("Dropout")
def dropout(op: Op) -> list[Form]:
    form = op.inputs[0].form
    return [form, Form(TensorProto.BOOL if op.node.opset >= 10 else form.dtype, form.dims)]
