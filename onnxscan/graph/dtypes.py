"""Facts about ONNX element types."""

from onnx import TensorProto as T
from onnx import helper

_LATER = {23: "float4e2m1", 24: "float8e8m0", 25: "uint2", 26: "int2", 27: "float6e2m3", 28: "float6e3m2"}
"""Older releases of onnx lack these, and a model may have them all the same."""

NAMES = {code: name.lower() for name, code in T.DataType.items() if code} | _LATER
NAMES |= {T.FLOAT: "float32", T.DOUBLE: "float64"}
CODES = {name: code for code, name in NAMES.items()}

_WIDTHS = {
    2: "uint2 int2",
    4: "uint4 int4 float4e2m1",
    6: "float6e2m3 float6e3m2",
    8: "uint8 int8 bool float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz float8e8m0",
    16: "uint16 int16 float16 bfloat16",
    32: "uint32 int32 float32",
    64: "uint64 int64 float64 complex64 string",  # A string counts as its pointer.
    128: "complex128",
}
BITS: dict[int, int] = {CODES[name]: bits for bits, names in _WIDTHS.items() for name in names.split()}

FLOATS = frozenset(code for code, name in NAMES.items() if "float" in name or "complex" in name)
INTEGERS = frozenset(code for code, name in NAMES.items() if "int" in name or name == "bool")


def byte_count(dtype: int, elements: int) -> int:
    return -(-elements * BITS[dtype] // 8)


def can_be_read(dtype: int) -> bool:
    """Before 1.19, onnx takes the types that numpy lacks for wider ones, and so would give wrong values."""
    if dtype in (T.FLOAT16, T.INT8, T.UINT8, T.INT16, T.UINT16, T.BOOL) or BITS.get(dtype, 32) > 16:
        return True
    return dtype in T.DataType.values() and helper.tensor_dtype_to_np_dtype(dtype).type.__module__ == "ml_dtypes"
