"""Small valid models with one attribute, type or shape damaged, and what onnxruntime and the tables say of them."""

import multiprocessing
import random
from concurrent.futures import TimeoutError
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from pebble import ProcessExpired, ProcessPool

import onnxscan
from tests.ops.rows import ALL_ROWS

RUNS, DOES_NOT_LOAD, DOES_NOT_RUN = "runs", "does_not_load", "does_not_run"
_TYPES = TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.INT64


class Damaged(NamedTuple):
    operator: str
    change: str
    model: onnx.ModelProto


def _change_an_attribute(model, chance):
    """One that the node has, or another that its operator defines."""
    node = model.graph.node[-1]
    defined = onnx.defs.get_schema(node.op_type, _opset(model).version).attributes
    old = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    kinds = AttributeProto.INT, AttributeProto.INTS, AttributeProto.STRING
    names = [name for name, each in sorted(defined.items()) if int(each.type) in kinds]
    if not names:
        return None
    name = chance.choice(names)
    if int(defined[name].type) == AttributeProto.INT:
        value = chance.choice([-9, -1, 0, 1, 2, 3, 7])
    elif int(defined[name].type) == AttributeProto.STRING:
        value = chance.choice(["SAME_UPPER", "VALID", "nonsense"] if name == "auto_pad" else ["nonsense", "cubic"])
    else:
        values = list(old.get(name) or [1, 1])
        value = chance.choice([[*values, 1], values[1:] or [5], [*values[:-1], chance.choice([-1, 0, 2, 5])]])
    kept = [each for each in node.attribute if each.name != name]
    del node.attribute[:]
    node.attribute.extend([*kept, helper.make_attribute(name, value)])
    return f"{name}={value}"


def _drop_an_attribute(model, chance):
    attributes = model.graph.node[-1].attribute
    return f"no {attributes.pop(chance.randrange(len(attributes))).name}" if attributes else None


def _change_the_opset(model, chance):
    _opset(model).version = chance.choice([9, 11, 12, 13, 15, 17, 18, 19, 21, 22])
    return f"opset {_opset(model).version}"


def _change_a_type(model, chance):
    dtype, tensor = chance.choice(_TYPES), chance.choice([None, *_numbers_stored(model)])
    if tensor is None:
        model.graph.input[0].type.tensor_type.elem_type = dtype
    else:
        array = numpy_helper.to_array(tensor).astype(helper.tensor_dtype_to_np_dtype(dtype))
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    return f"{tensor.name if tensor else 'x'} in {TensorProto.DataType.Name(dtype)}"


def _declare_a_type(model, chance):
    dtype = model.graph.output[0].type.tensor_type.elem_type = chance.choice(_TYPES)
    return f"the output declared as {TensorProto.DataType.Name(dtype)}"


def _change_a_shape(model, chance):
    tensor, x = chance.choice([None, *_numbers_stored(model)]), model.graph.input[0].type
    shape = list(tensor.dims) if tensor else [dim.dim_value for dim in x.tensor_type.shape.dim]
    if shape and chance.random() < 0.6:
        shape[chance.randrange(len(shape))] += 1
    else:
        shape = chance.choice([shape[1:], [*shape, 1], [1, *shape]])
    if tensor:
        tensor.CopyFrom(numpy_helper.from_array(np.resize(numpy_helper.to_array(tensor), shape), tensor.name))
    else:
        x.CopyFrom(helper.make_tensor_type_proto(x.tensor_type.elem_type, shape))
    return f"{tensor.name if tensor else 'x'} of {shape}"


_CHANGES = (*[_change_an_attribute] * 2, _drop_an_attribute, _change_the_opset, _change_a_type, _declare_a_type)
_CHANGES += (_change_a_shape,) * 3


def _opset(model):
    return next(each for each in model.opset_import if not each.domain)


def _numbers_stored(model):
    return [each for each in model.graph.initializer if each.data_type in (*_TYPES, TensorProto.UINT8)]


@cache
def _valid_rows():
    """Those of ONNX's own operators that run on an input of ones."""
    rows = [row for row in ALL_ROWS if "." not in row.operator and row.feed is None and row.shapes is None]
    rows = [row for row in rows if onnx.defs.has(row.operator, _opset(row.model()).version)]
    return [
        row for row, said in zip(rows, real_verdicts([row.model() for row in rows]), strict=True) if said[0] == RUNS
    ]


def damaged_models(seed, count):
    chance, found = random.Random(seed), []
    while len(found) < count:
        row = chance.choice(_valid_rows())
        model = row.model()
        if change := chance.choice(_CHANGES)(model, chance):
            found.append(Damaged(row.operator, change, model))
    return found


def _real_verdict(serialised):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(serialised, options, ["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:
        return DOES_NOT_LOAD, str(error)
    x = onnx.load_from_string(serialised).graph.input[0].type.tensor_type
    ones = np.ones([dim.dim_value for dim in x.shape.dim], helper.tensor_dtype_to_np_dtype(x.elem_type))
    try:
        session.run(None, {"x": ones.astype(str).astype(object) if ones.dtype == object else ones})
    except Exception as error:
        return DOES_NOT_RUN, str(error)
    return RUNS, ""


def real_verdicts(models):
    """Each with the runtime's error. Some damage crashes the runtime, so it is asked in another process."""
    with ProcessPool(1, context=multiprocessing.get_context("spawn")) as pool:
        futures = [pool.schedule(_real_verdict, [model.SerializeToString()], timeout=20) for model in models]
        crashes = ProcessExpired, TimeoutError
        return [(DOES_NOT_RUN, "crash") if isinstance(x.exception(), crashes) else x.result() for x in futures]


def verdict_of_the_tables(model):
    """With its message."""
    for finding in onnxscan.check(model, run=False).findings:
        if finding.code in (DOES_NOT_LOAD, DOES_NOT_RUN):
            return finding.code, finding.message
    return RUNS, ""
