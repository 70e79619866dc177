"""One figure for how far a variant's outputs are from those of the model that it stands for."""

import math
import tempfile
from pathlib import Path

import numpy as np

from onnxscan.graph.model import Model
from onnxscan.graph.weights import Array
from onnxscan.runtime.device import Device
from onnxscan.runtime.distance import relative_error
from onnxscan.runtime.samples import Sample
from onnxscan.sizing.choose import Request
from onnxscan.tools.compare.arrays import match
from onnxscan.tools.compare.run import feed
from onnxscan.tools.compare.sides import OnnxSide


def output_error(variant: Model, original: Model, request: Request, sample: Sample | None, device: Device) -> float:
    """The relative L2 distance of the worst output, on the CPU. Infinite if one is missing or is not finite."""
    sides = OnnxSide("this model", variant), OnnxSide("the other", original)
    with tempfile.TemporaryDirectory(prefix="onnxscan-") as folder:
        for number, side in enumerate(sides):
            side.place("cpu", device.timeout, device.threads, Path(folder, str(number)))
        feed(*sides, request.inputs, request.dims, request.values, sample, seed=0)
        found, expected = (side.run() for side in sides)
        errors = [
            _error(np.load(found[pair.name]), np.load(expected[pair.other_name])) if pair.name else math.inf
            for pair in match(list(found), list(expected))
            if pair.other_name
        ]
    return max(errors, default=0)


def _error(found: Array, expected: Array) -> float:
    """Nothing is known to be right where the original gives NaN."""
    return math.inf if expected.dtype.kind == "f" and np.isnan(expected).any() else relative_error(found, expected)
