"""Facts about ONNX element types."""

from onnx import TensorProto as T

NAMES = {code: name.lower() for name, code in T.DataType.items() if code} | {T.FLOAT: "float32", T.DOUBLE: "float64"}

_WIDTHS = {
    2: (T.UINT2, T.INT2),
    4: (T.UINT4, T.INT4, T.FLOAT4E2M1),
    6: (T.FLOAT6E2M3, T.FLOAT6E3M2),
    8: (T.UINT8, T.INT8, T.BOOL, T.FLOAT8E4M3FN, T.FLOAT8E4M3FNUZ, T.FLOAT8E5M2, T.FLOAT8E5M2FNUZ, T.FLOAT8E8M0),
    16: (T.UINT16, T.INT16, T.FLOAT16, T.BFLOAT16),
    32: (T.UINT32, T.INT32, T.FLOAT),
    64: (T.UINT64, T.INT64, T.DOUBLE, T.COMPLEX64, T.STRING),  # A string counts as its pointer.
    128: (T.COMPLEX128,),
}
BITS: dict[int, int] = {code: bits for bits, codes in _WIDTHS.items() for code in codes}

FLOATS = frozenset(code for code, name in NAMES.items() if "float" in name or "complex" in name)
INTEGERS = frozenset(code for code, name in NAMES.items() if "int" in name or name == "bool")


def byte_count(dtype: int, elements: int) -> int:
    return -(-elements * BITS[dtype] // 8)
