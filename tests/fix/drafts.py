"""Models after the passes of `fix`, without its proof, and plain sessions to hold them against."""

import numpy as np
import onnx
import onnxruntime

from onnxscan.case import Case, opened
from onnxscan.edit.publish import save
from onnxscan.repair.draft import Draft
from onnxscan.support.arguments import Request


def rewritten(model, rewrite, folder, **request):
    with opened(model) as prepared:
        draft = Draft(Case(prepared, Request(**request)))
        rewrite(draft)
        save(draft.editor, folder / "rewritten.onnx")
    return onnx.load(folder / "rewritten.onnx")


def run(model, **feeds):
    """With the optimisations on, which trust the declared shapes."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"]).run(None, feeds)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_close(found, expected):
    for one, other in zip(found, expected, strict=True):
        assert one.shape == other.shape
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-5)


def operators(model):
    return [node.op_type for node in model.graph.node]
