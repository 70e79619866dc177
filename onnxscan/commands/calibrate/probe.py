"""A small model that is timed. It repeats one layer, at a size that is usual in real models."""

from collections.abc import Mapping
from string import Formatter
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from onnxscan.graph.weights import Array
from onnxscan.hardware.rates import Rate

_LARGEST_SETTING = 16
"""An array with more elements is a weight, and not a shape or a list of axes."""


class Probe(NamedTuple):
    rate: Rate
    """What is found from its time."""
    shape: tuple[int, ...]
    layer: str
    """In ONNX's text syntax, from {x} to {y}. Other names in braces are its weights, or tensors on the way."""
    weights: Mapping[str, tuple[int, ...] | Array] = {}
    """A shape is filled with random numbers."""
    layers: int = 8
    caches: Mapping[str, tuple[int, ...]] = {}
    """Further inputs of each layer. That of the name {k} shares its buffer with the output {k}_new."""
    half: bool = False

    def model(self) -> onnx.ModelProto:
        kind, dtype = ("float16", np.float16) if self.half else ("float", np.float32)
        letters = {letter for _, letter, _, _ in Formatter().parse(self.layer) if letter}
        lines = []
        stored: dict[str, Array] = {}
        for place in range(self.layers):
            names = {letter: f"{letter}{place}" for letter in letters} | {"x": f"y{place - 1}" if place else "x"}
            lines.append(self.layer.format(**names))
            for letter, given in self.weights.items():
                stored[names[letter]] = _filled(given, dtype, seed=len(stored))
        header = '<ir_version: 10, opset_import: ["" : 20, "com.microsoft" : 1]>'
        sizes = ",".join(["batch", *map(str, self.shape[1:])])
        model = onnx.parser.parse_model(f"{header} probe ({kind}[{sizes}] x) => () {{ {' '.join(lines)} }}")
        model.graph.output.add(name=f"y{self.layers - 1}")
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in stored.items())
        for letter, shape in self.caches.items():
            for name in (f"{letter}{place}" for place in range(self.layers)):
                model.graph.input.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
                model.graph.output.add(name=f"{name}_new")
        return model


def _filled(given: tuple[int, ...] | Array, dtype: type, seed: int) -> Array:
    """No two weights are equal, since onnxruntime would keep them once, and the cache would then hold them."""
    if isinstance(given, tuple):
        return _random(given, seed).astype(dtype)
    own = np.roll(given, seed) if given.size > _LARGEST_SETTING else given
    return own.astype(dtype) if own.dtype.kind == "f" else own


def _random(shape: tuple[int, ...], seed: int) -> Array:
    """Scaled so that values neither overflow nor become denormal, which would be slow."""
    values = np.random.default_rng(seed).random(shape, np.float32)
    if len(shape) < 2:
        return values + 0.5
    return (values - 0.5) * float(np.sqrt(12 * min(shape[:2]) / values.size))
