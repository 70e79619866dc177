"""onnx's reference evaluator, which rounds every float16 tensor, with the mean of onnxruntime's CUDA provider."""

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun


class ReduceMean(OpRun):
    def _run(self, x, axes=None, keepdims=1, noop_with_empty_axes=0):
        """Over the rows or the columns of a matrix, the kernel divides a stored sum by a stored count."""
        reduced = set(range(x.ndim)) if axes is None else {int(axis) % x.ndim for axis in axes}
        total = x.astype(np.float32).sum(tuple(reduced), keepdims=bool(keepdims))
        pattern = "".join("r" if axis in reduced else "k" for axis, size in enumerate(x.shape) if size > 1)
        dtype = np.float32 if "rk" in pattern and "kr" in pattern else x.dtype
        return ((total.astype(dtype) / np.array(x.size // total.size).astype(dtype)).astype(x.dtype),)


def in_float16(model, feeds):
    """The first output."""
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model, new_ops=[ReduceMean]).run(None, feeds)[0]
