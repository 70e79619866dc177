"""All floats of 16 bits become float32."""

import numpy as np
from onnx import AttributeProto, TensorProto, TypeProto, numpy_helper

from onnxscan.edit.editor import Editor
from onnxscan.edit.weights import NARROW_TYPES

_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")


def widen(editor: Editor) -> None:
    for scope in editor.main.walk():
        for name, weight in list(scope.weights.items()):
            if weight.dtype in NARROW_TYPES:
                editor.set_weight(scope, name, weight._replace(dtype=TensorProto.FLOAT))
        for value in (*scope.proto.input, *scope.proto.output, *scope.proto.value_info):
            _widen_type(value.type)
        for attribute in (each for step in scope.steps for each in step.proto.attribute):
            _widen_attribute(attribute, editor)


def _widen_type(declared: TypeProto) -> None:
    if declared.tensor_type.elem_type in NARROW_TYPES:
        declared.tensor_type.elem_type = TensorProto.FLOAT
    for wrapper in ("sequence_type", "optional_type"):
        if declared.HasField(wrapper):
            _widen_type(getattr(declared, wrapper).elem_type)


def _widen_attribute(attribute: AttributeProto, editor: Editor) -> None:
    if attribute.name in _TYPE_ATTRIBUTES and attribute.i in NARROW_TYPES:
        attribute.i = TensorProto.FLOAT
    elif attribute.t.data_type in NARROW_TYPES:
        weight = editor.weights.behind(attribute.t)
        values = weight.stored.read() if weight else numpy_helper.to_array(attribute.t)
        attribute.t.CopyFrom(numpy_helper.from_array(values.astype(np.float32)))
