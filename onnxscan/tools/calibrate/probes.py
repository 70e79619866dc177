"""The small models that are timed. Each repeats one layer, at a size that is usual in real models."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from onnxscan.analyses.predict.rates import LAUNCH, PRODUCT_LAUNCH, READING, STREAMING, first_row_key, key_of
from onnxscan.graph.weights import Array
from onnxscan.ops.kernels.sorts import Sort

_GPU_BATCH = 32
"""A GPU needs more work to be busy."""


class Probe(NamedTuple):
    key: str
    """The rate that is found from its time."""
    shape: tuple[int, ...]
    layer: str
    """In ONNX's text syntax, from {x} to {y}. {t} is a tensor on the way, and other names are its weights."""
    weights: Mapping[str, tuple[int, ...] | Array] = {}
    """A shape is filled with random numbers."""
    layers: int = 8
    is_chain: bool = True
    """Whether each layer reads the last one's result. Otherwise all read the input."""
    half: bool = False

    def model(self) -> onnx.ModelProto:
        kind, dtype = ("float16", np.float16) if self.half else ("float", np.float32)
        lines = []
        stored: dict[str, Array] = {}
        for place in range(self.layers):
            names = {letter: f"{letter}{place}" for letter in ("t", "y", *self.weights)}
            lines.append(self.layer.format(x=f"y{place - 1}" if place and self.is_chain else "x", **names))
            stored |= {names[letter]: _filled(given, dtype, place) for letter, given in self.weights.items()}
        header = '<ir_version: 10, opset_import: ["" : 20, "com.microsoft" : 1]>'
        sizes = ",".join(["batch", *map(str, self.shape[1:])])
        model = onnx.parser.parse_model(f"{header} probe ({kind}[{sizes}] x) => () {{ {' '.join(lines)} }}")
        ends = range(self.layers)[-1 if self.is_chain else 0 :]
        model.graph.output.extend(onnx.ValueInfoProto(name=f"y{place}") for place in ends)
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in stored.items())
        return model


def _filled(given: tuple[int, ...] | Array, dtype: type, seed: int) -> Array:
    """Scaled so that values neither overflow nor become denormal, which would be slow."""
    if not isinstance(given, tuple):
        return given.astype(dtype) if given.dtype.kind == "f" else given
    values = np.random.default_rng(seed).random(given, np.float32)
    if len(given) < 2:
        return (values + 0.5).astype(dtype)
    return ((values - 0.5) * np.sqrt(12 * min(given[:2]) / values.size)).astype(dtype)  # type: ignore[no-any-return]


def _conv(sort: Sort, channels: int, side: int, kernel: int, groups: int = 1, rank: int = 2) -> Probe:
    layer = f"{{y}} = Conv<pads={[kernel // 2] * 2 * rank}, group={groups}>({{x}}, {{w}})"
    weight = (channels, channels // groups, *[kernel] * rank)
    return Probe(key_of(sort), (2, channels, *[side] * rank), layer, {"w": weight})


def _matmul(key: str, rows: int, width: int, layers: int = 8) -> Probe:
    return Probe(key, (1, rows, width), "{y} = MatMul({x}, {w})", {"w": (width, width)}, layers)


def _packed(key: str, rows: int, width: int, layers: int) -> Probe:
    attributes = f"K={width}, N={width}, bits=4, block_size=32, accuracy_level=4"
    codes = np.random.default_rng(0).integers(0, 256, (width, width // 32, 16), np.uint8)
    weights = {"w": codes, "v": np.full(width * width // 32, 0.2 / width**0.5)}
    return Probe(
        key, (1, rows, width), f"{{y}} = com.microsoft.MatMulNBits<{attributes}>({{x}}, {{w}}, {{v}})", weights, layers
    )


def _light(
    sort: Sort, layer: str, shape: tuple[int, ...] = (4, 128, 32, 32), **weights: tuple[int, ...] | Array
) -> Probe:
    return Probe(key_of(sort), shape, layer, weights)


def _transposing(sort: Sort, shape: tuple[int, ...], order: list[int]) -> Probe:
    """Each transposes a tensor of its own, since onnxruntime would merge a chain of them."""
    layer = f"{{t}} = Add({{x}}, {{w}}) {{y}} = Transpose<perm={order}>({{t}})"
    return Probe(key_of(sort), shape, layer, {"w": shape[-1:]}, layers=3, is_chain=False)


def _resizing(sort: Sort, mode: str, channels: int) -> Probe:
    layer = f'{{y}} = Resize<mode="{mode}">({{x}}, {{v}}, {{w}})'
    return Probe(
        key_of(sort), (2, channels, 28, 28), layer, {"v": np.zeros(0), "w": np.array([1.0, 1, 2, 2])}, layers=1
    )


def _single_tokens() -> list[Probe]:
    """What a language model does at each step."""
    attention = (
        "{y}, {t}, {t}b = com.microsoft.GroupQueryAttention<num_heads=12, kv_num_heads=2>"
        "({x}, {k}, {k}, {w}, {v}, {last}, {total})"
    )
    lengths = {"last": np.array([767], np.int32), "total": np.array(768, np.int32)}
    cache = {"k": (1, 1, 128), "w": (1, 2, 767, 64), "v": (1, 2, 767, 64)}
    return [
        Probe(first_row_key(Sort.ATTENTION), (1, 1, 768), attention, {**cache, **lengths}),
        _packed(first_row_key(Sort.PACKED_MATMUL), 1, 1024, layers=128),
    ]


_TOKENS = (6, 196, 384)
"""Like the other tensors here it outgrows a core's own cache, as the work between two layers of a real model does."""
_ADD = "{y} = Add({x}, x)"
_TINY = Probe(LAUNCH, (1, 4), "{y} = Abs({x})", layers=300)
_MEMORY = [
    _matmul(READING, 1, 2048, layers=16),
    Probe(STREAMING, (1, 64, 512, 512), _ADD, layers=4),
]
_LIGHT = [
    _light(Sort.ARITHMETIC, _ADD),
    _light(Sort.ARITHMETIC, "{y} = Add({x}, {w})", _TOKENS, w=(384,)),
    _light(Sort.ARITHMETIC, "{y} = Mul({x}, {w})", (4, 512, 14, 14), w=np.ones((512, 1, 1))),
    _light(Sort.CLIP, "{y} = HardSigmoid({x})"),
    _light(Sort.SIGMOID, "{t} = Sigmoid({x}) {y} = Mul({x}, {t})"),
    _light(Sort.GELU, "{t} = Gelu({x}) {y} = Add({t}, x)", _TOKENS),
    _light(Sort.BIAS_GELU, "{t} = Add({x}, {w}) {y} = Gelu({t})", _TOKENS, w=(384,)),
    _light(Sort.FUNCTION, "{y} = Sin({x})", (1, 64, 32, 32)),
    _light(Sort.SOFTMAX, "{y} = Softmax({x})", (2, 6, 196, 196)),
    _light(Sort.SOFTMAX, "{y} = Softmax({x})", (64, 3, 49, 49)),
    _light(Sort.NORM, "{y} = LayerNormalization({x}, {w}, {v})", _TOKENS, w=(384,), v=(384,)),
    _light(Sort.INSTANCE_NORM, "{y} = InstanceNormalization({x}, {w}, {v})", w=(128,), v=(128,)),
    _light(Sort.REDUCTION, "{t} = ReduceMean({x}, {w}) {y} = Sub({x}, {t})", w=np.array([2, 3])),
    _light(Sort.COPY, "{t}, {t}b = Split<axis=1, num_outputs=2>({x}) {y} = Concat<axis=1>({t}b, {t})"),
    _light(Sort.SELECTION, "{t} = IsNaN({x}) {y} = Where({t}, x, {x})"),
    _transposing(Sort.REGROUPING, (6, 196, 12, 32), [0, 2, 1, 3]),
    _transposing(Sort.TRANSPOSITION, (2, 196, 12, 32), [0, 2, 3, 1]),
    _transposing(Sort.TRANSPOSITION, (1, 96, 56, 56), [0, 2, 3, 1]),
    _transposing(Sort.TRANSPOSITION, (2, 784, 192), [0, 2, 1]),
    _light(Sort.PLAIN_POOL, "{y} = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>({x})", (1, 60, 28, 28)),
    _light(Sort.POOL, "{y} = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>({x})"),
    _light(Sort.REORDER, "{t} = MaxPool<kernel_shape=[1,1]>({x}) {y} = Abs({t})"),
    _resizing(Sort.RESIZE, "linear", channels=60),
    _resizing(Sort.CUBIC_RESIZE, "cubic", channels=3),
]


def _products() -> list[Probe]:
    """Made on demand, since some hold arrays."""
    integers = {"w": np.ones((512, 512), np.int8), "v": np.array(1 / 512)}
    transposed = "{t} = ConvTranspose<strides=[2,2]>({x}, {w}) {y} = MaxPool<kernel_shape=[1,1], strides=[2,2]>({t})"
    return [
        _matmul(key_of(Sort.MATMUL), 392, 768),
        _matmul(key_of(Sort.MATMUL), 1568, 192),
        Probe(key_of(Sort.BATCHED_MATMUL), (12, 96, 96), "{t} = MatMul({x}, x) {y} = Softmax({t})"),
        _conv(Sort.CONV, 64, 56, 3),
        _conv(Sort.CONV, 256, 14, 3),
        _conv(Sort.POINTWISE_CONV, 96, 56, 1),
        _conv(Sort.POINTWISE_CONV, 512, 14, 1),
        Probe(
            key_of(Sort.FIRST_CONV), (2, 3, 224, 224), "{y} = Conv<strides=[2,2]>({x}, {w})", {"w": (32, 3, 5, 5)}, 1
        ),
        _conv(Sort.PLAIN_CONV, 32, 16, 3, rank=3),
        _conv(Sort.PLAIN_CONV, 90, 28, 3),
        _conv(Sort.GROUPED_CONV, 128, 28, 3, groups=32),
        _conv(Sort.GROUPED_CONV, 192, 14, 3, groups=8),
        _conv(Sort.DEPTHWISE_CONV, 128, 56, 3, groups=128),
        _conv(Sort.DEPTHWISE_CONV, 384, 14, 5, groups=384),
        _conv(Sort.DEPTHWISE_CONV, 960, 7, 3, groups=960),
        _conv(Sort.PLAIN_DEPTHWISE_CONV, 58, 28, 3, groups=58),
        Probe(key_of(Sort.TRANSPOSED_CONV), (2, 64, 28, 28), transposed, {"w": (64, 64, 2, 2)}),
        Probe(key_of(Sort.ATTENTION), (1, 256, 512), "{y} = com.microsoft.MultiHeadAttention<num_heads=8>({x}, x, x)"),
        Probe(
            key_of(Sort.INTEGER_MATMUL),
            (1, 512, 512),
            "{y} = com.microsoft.DynamicQuantizeMatMul({x}, {w}, {v})",
            integers,
        ),
        _packed(key_of(Sort.PACKED_MATMUL), 256, 1024, layers=8),
    ]


def probes_for(on_gpu: bool) -> Iterator[Probe]:
    """In the order in which the rates follow from one another."""
    yield _TINY
    yield from _MEMORY
    if not on_gpu:
        yield _matmul(PRODUCT_LAUNCH, 1, 384, layers=256)
        yield from (*_LIGHT, *_products(), *_single_tokens())
        return
    for probe in _products():
        larger = probe._replace(shape=(probe.shape[0] * _GPU_BATCH, *probe.shape[1:]))
        if probe.key not in map(key_of, _ONLY_ON_CPUS):
            yield from (larger, larger._replace(key=f"fp16_{probe.key}", half=True))


_ONLY_ON_CPUS = (Sort.PLAIN_CONV, Sort.PLAIN_DEPTHWISE_CONV, Sort.INTEGER_MATMUL)
