"""Between the types that a file declares and ours."""

from typing import TypeAlias

from onnx import TypeProto, helper

from onnxscan.graph.ir import Dims, TensorType

Declared: TypeAlias = list[int | str | None]


def tensor_type_of(declared: TypeProto) -> TensorType:
    kind = declared.WhichOneof("value")
    if kind == "optional_type":
        return tensor_type_of(declared.optional_type.elem_type)
    if kind == "sequence_type":
        item = tensor_type_of(declared.sequence_type.elem_type)
        return item if item.kind == "map" else item._replace(kind="sequence")
    if kind == "map_type":
        return TensorType(declared.map_type.value_type.tensor_type.elem_type, kind="map")
    tensor = declared.sparse_tensor_type if kind == "sparse_tensor_type" else declared.tensor_type
    if not tensor.HasField("shape"):
        return TensorType(tensor.elem_type)
    return TensorType(
        tensor.elem_type, tuple(d.dim_value if d.HasField("dim_value") else None for d in tensor.shape.dim)
    )


def type_proto_of(tensor_type: TensorType) -> TypeProto:
    tensor = helper.make_tensor_type_proto(tensor_type.dtype, tensor_type.dims)
    return helper.make_sequence_type_proto(tensor) if tensor_type.kind == "sequence" else tensor


def declared_dims(declared: TypeProto) -> Declared | None:
    """Each axis as a size, a symbol, or None if it is open and has no name."""
    for wrapper in ("optional_type", "sequence_type"):
        if declared.HasField(wrapper):
            declared = getattr(declared, wrapper).elem_type
    if not declared.tensor_type.HasField("shape"):
        return None
    return [
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else str(d.dim_param).strip("?") or None
        for d in declared.tensor_type.shape.dim
    ]


def contradicts(stored: Declared | None, dims: Dims | None) -> bool:
    if stored is None or dims is None:
        return False
    pairs = zip(stored, dims, strict=False)
    return len(stored) != len(dims) or any(isinstance(old, int) and new not in (None, old) for old, new in pairs)
