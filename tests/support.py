"""Small models written as text, and the oracles that tests hold results against."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from click.testing import CliRunner
from onnx import helper, numpy_helper

import onnxscan
from onnxscan.cli import main

ROOT = Path(__file__).parents[1]
MODELS = ROOT / "models"


def build(text, opset=20, **stored):
    """A model from ONNX's text syntax. A stored tensor is an array, a list, or as a tuple a shape to fill."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1, "ai.onnx.ml" : 3, "my" : 1]>'
    model = onnx.parser.parse_model(f"{header} graph {text}")
    random = np.random.default_rng(0)
    for name, given in stored.items():
        array = random.uniform(0.1, 1, given) if isinstance(given, tuple) else np.asarray(given)
        keep = isinstance(given, np.ndarray | np.generic) or array.dtype != np.float64
        model.graph.initializer.append(numpy_helper.from_array(array if keep else array.astype(np.float32), name))
    return model


def one(call, shape, opset=20, dtype="float", outputs="y", **stored):
    """A model of one node on the input x, whose output types are left for inference."""
    model = build(f"({dtype}[{','.join(map(str, shape))}] x) => (float y) {{ {outputs} = {call} }}", opset, **stored)
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in model.graph.node[0].output if name)
    return model


def from_nodes(nodes, shape, stored=(), opset=20):
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
    weights = [numpy_helper.from_array(np.asarray(array), name) for name, array in dict(stored).items()]
    graph = helper.make_graph(nodes, "graph", [x], [onnx.ValueInfoProto(name=nodes[-1].output[0])], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def save(model, folder, name="model.onnx", **options):
    onnx.save(model, folder / name, **options)
    return folder / name


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def real_shapes(model, **feeds):
    """The shape that onnxruntime gives every tensor of the main graph. Inputs that are not given are ones."""
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    del exposed.graph.output[:], exposed.graph.value_info[:]
    names = [name for node in model.graph.node for name in node.output if name]
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    weights = {tensor.name for tensor in model.graph.initializer}
    for value in model.graph.input:
        if value.name not in feeds and value.name not in weights:
            kind = value.type.tensor_type
            shape = [dim.dim_value for dim in kind.shape.dim]
            feeds[value.name] = np.ones(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type))
    results = session_of(exposed).run(None, feeds)
    return {name: getattr(result, "shape", None) for name, result in zip(names, results, strict=True)}


def shapes(report):
    return {output.name: output.shape for node in report.nodes for output in node.outputs}


def codes(report):
    return [diagnostic.code for diagnostic in report.diagnostics]


def cli(*arguments, columns=None):
    env = {"COLUMNS": str(columns)} if columns else None
    return CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)


def command(*arguments):
    return [sys.executable, "-m", "onnxscan", *map(str, arguments)]


def in_process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, encoding="utf-8", timeout=120, **options)


def export(module, example, path, dynamo=False, **options):
    import torch

    torch.onnx.export(module.eval(), (example,), path, input_names=["x"], dynamo=dynamo, verbose=False, **options)
    return path


def torch_macs(module, *example):
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        module(*example)
    return counter.get_total_flops() // 2


def assert_fits_the_schema(document, kind):
    import jsonschema

    schema = json.loads((ROOT / "docs" / "report.schema.json").read_text())
    jsonschema.validate(document, {**schema, "anyOf": [{"$ref": f"#/$defs/{kind}"}]})
    assert set(document) <= {"schema_version", *schema["$defs"][kind]["properties"]}


def check_by_tables(model, **options):
    return onnxscan.check(model, run=False, **options)
