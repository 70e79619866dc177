"""One transposed convolution, in ONNX's terms, with its translation for the frameworks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from onnxscan.commands.deconv.workers.jobs import LayerSettings
from onnxscan.graph.attributes import Attributes
from onnxscan.graph.faults import Mismatch
from onnxscan.graph.ir import Shape
from onnxscan.graph.weights import Array
from onnxscan.ops.windows import Window, transposed_windows
from onnxscan.report.deconv import Layer


@dataclass(frozen=True, kw_only=True)
class DeconvCase(Layer):
    weights: dict[str, Array] = field(default_factory=dict, compare=False)
    """A model's own `weight` and `bias`. What is not here is seeded."""

    def attributes(self) -> dict[str, Any]:
        found: dict[str, Any] = {"kernel_shape": self.kernel, "strides": self.stride, "dilations": self.dilation}
        found |= {"group": self.groups, "output_padding": self.output_padding}
        found |= {"pads": self.padding} if self.auto_pad == "NOTSET" else {"auto_pad": self.auto_pad}
        return found | ({"output_shape": self.target_shape} if self.target_shape else {})

    def windows(self) -> list[Window]:
        """Raises Mismatch if the case makes no sense."""
        if min(self.batch, self.in_channels, self.out_channels, self.groups, *self.size) < 1:
            raise Mismatch("its sizes must be at least 1")
        if self.in_channels % self.groups or self.out_channels % self.groups:
            raise Mismatch(f"its channels cannot be divided into {self.groups} groups")
        return transposed_windows(self.size, self.kernel, Attributes(self.attributes()))

    def uncropped(self) -> list[int]:
        """The output's size with no padding of either kind."""
        return [
            (size - 1) * window.stride + window.span for size, window in zip(self.size, self.windows(), strict=True)
        ]

    def arrays(self) -> dict[str, Array]:
        shapes = {
            "x": (self.batch, self.in_channels, *self.size),
            "weight": (self.in_channels, self.out_channels // self.groups, *self.kernel),
            **({"bias": (self.out_channels,)} if self.bias else {}),
        }
        random = np.random.default_rng(self.seed)
        seeded = {name: random.standard_normal(shape) for name, shape in shapes.items()}
        return {name: array.astype(self.dtype) for name, array in (seeded | self.weights).items()}

    def model(self, arrays: dict[str, Array]) -> onnx.ModelProto:
        dtype = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        graph = helper.make_graph(
            [helper.make_node("ConvTranspose", list(arrays), ["y"], **self.attributes())],
            "deconvolution",
            [helper.make_tensor_value_info("x", dtype, arrays["x"].shape)],
            [helper.make_tensor_value_info("y", dtype, None)],
            [numpy_helper.from_array(array, name) for name, array in arrays.items() if name != "x"],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)

    def for_framework(self, has_target_shape: bool) -> tuple[LayerSettings, tuple[slice, ...]]:
        """The layer's settings in a framework that pads both sides alike, and the crop that then makes up the rest."""
        if has_target_shape and self._is_mxnets_target():
            return self._with_target(), ()
        padding, extras, crop = [], [], [slice(None), slice(None)]
        for window, full, extra in zip(self.windows(), self.uncropped(), self.output_padding, strict=True):
            assert window.output is not None
            padding.append(min(window.before, window.after))
            extras.append(max(extra, window.before + window.output - full))
            crop.append(slice(window.before - padding[-1], padding[-1] - window.after or None))
        return self._settings(padding, extras, None), tuple(crop)

    def _with_target(self) -> LayerSettings:
        """MXNet should ignore pad and adj beside a target_shape, but its oneDNN path reads them.

        So they are set to what the target implies, unless the case has a padding of its own.
        """
        windows = self.windows()
        padding = self.padding[: self.rank] if any(self.padding) else [window.before for window in windows]
        extras = [window.before - window.after for window in windows]
        return self._settings(padding, extras, self.target_shape)

    def _settings(self, padding: Sequence[int], extras: Sequence[int], target: Sequence[int] | None) -> LayerSettings:
        return LayerSettings(
            stride=self.stride,
            padding=padding,
            output_padding=extras,
            dilation=self.dilation,
            groups=self.groups,
            target_shape=target,
        )

    def _is_mxnets_target(self) -> bool:
        """MXNet's target_shape means what ONNX's output_shape does, unless other settings shift the cut."""
        plain = self.auto_pad == "NOTSET" and not any(self.output_padding)
        return plain and self.target_shape is not None and all(map(int.__le__, self.target_shape, self.uncropped()))

    def config(self) -> Layer:
        """Without the weights."""
        return Layer(**{item.name: getattr(self, item.name) for item in fields(Layer) if item.init})

    def options(self) -> Iterator[str]:
        """The options of check-deconv that give this case, with seeded weights."""

        def listed(values: Shape) -> str:
            return ",".join(map(str, values[:1] if len(set(values)) == 1 else values))

        yield f"--rank {self.rank} --size {listed(self.size)} --kernel {listed(self.kernel)}"
        for name, default in (("stride", 1), ("dilation", 1), ("padding", 0), ("output_padding", 0)):
            if set(values := getattr(self, name)) != {default}:
                yield f"--{name.replace('_', '-')} {listed(values)}"
        if self.target_shape:
            yield f"--target-shape {listed(self.target_shape)}"
        yield f"--channels {self.in_channels},{self.out_channels}"
        for name, usual in (("auto_pad", "NOTSET"), ("groups", 1), ("batch", 1), ("dtype", "float32"), ("seed", 0)):
            if getattr(self, name) != usual:
                yield f"--{name.replace('_', '-')} {getattr(self, name)}"
        if self.bias:
            yield "--bias"
