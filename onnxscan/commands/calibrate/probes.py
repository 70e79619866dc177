"""The probes of a calibration. Each is made so that most of its time depends on the rate that it is for."""

from collections.abc import Iterator

import numpy as np

from onnxscan.commands.calibrate import matmul_probes
from onnxscan.commands.calibrate.probe import Probe
from onnxscan.graph.weights import Array
from onnxscan.hardware.rates import (
    CACHE,
    LAUNCH,
    MATMUL_LAUNCH,
    READING,
    STREAMING,
    KernelClass,
    Rate,
    first_row_speed,
    float16_speed,
    launch_time,
    row_time,
    speed,
)

_GPU_BATCH = 32
"""A GPU needs more work to be busy."""

_MAP, _TOKENS = (4, 128, 32, 32), (6, 196, 384)
"""They outgrow a core's own cache, as the work between two layers of a real model does."""
_SHORT_ROWS = (8, 2048, 16)
_ADD = "{y} = Add({x}, x)"


def _light(
    kernel_class: KernelClass, layer: str, shape: tuple[int, ...] = _MAP, **weights: tuple[int, ...] | Array
) -> Probe:
    return Probe(speed(kernel_class), shape, layer, weights, layers=6)


def _by_rows(kernel_class: KernelClass, layer: str, **weights: tuple[int, ...] | Array) -> Probe:
    return Probe(row_time(kernel_class), _SHORT_ROWS, layer, weights, layers=3)


def _transposing(rate: Rate, shape: tuple[int, ...], order: list[int]) -> Probe:
    """The views keep onnxruntime from merging the transpositions of all layers into one."""
    layer = f"{{t}} = Transpose<perm={order}>({{x}}) {{u}} = Flatten({{t}}) {{y}} = Reshape({{u}}, {{w}})"
    return Probe(rate, shape, layer, {"w": np.array(shape)}, layers=3)


def _resizing(kernel_class: KernelClass, mode: str, channels: int, side: int, scale: float) -> Probe:
    layer = f'{{y}} = Resize<mode="{mode}">({{x}}, {{v}}, {{w}})'
    weights = {"v": np.zeros(0), "w": np.array([1.0, 1, scale, scale])}
    return Probe(speed(kernel_class), (1, channels, side, side), layer, weights, layers=1)


def _memory() -> Iterator[Probe]:
    yield matmul_probes.matmul(READING, 1, 2048, layers=16)
    yield Probe(STREAMING, (1, 64, 512, 512), _ADD, layers=4)


def _launches() -> Iterator[Probe]:
    """Between two matmuls, a kernel starts several times slower than in a row of its like: its code is not cached."""
    matmul = matmul_probes.matmul(MATMUL_LAUNCH, 1, 384, layers=128)
    between = (
        "{a} = MatMul({x}, {w}) {b} = Neg({a}) {c} = Tanh({b}) {d} = Mul({c}, x) {e} = LayerNormalization({d}, {v}) "
        "{f}, {g} = Split<axis=2, num_outputs=2>({e}) {h} = Concat<axis=2>({g}, {f}) {i} = Relu({h}) {y} = Add({i}, x)"
    )
    yield matmul
    yield matmul._replace(rate=LAUNCH, layer=between, weights={**matmul.weights, "v": (384,)})


def _elementwise() -> Iterator[Probe]:
    yield Probe(CACHE, _MAP, _ADD)
    yield Probe(CACHE, (1, 196, 384), "{t} = Add({x}, x) {y} = Abs({t})")
    yield _light(KernelClass.ARITHMETIC, "{y} = Add({x}, {w})", _TOKENS, w=(384,))
    yield _light(KernelClass.ARITHMETIC, "{y} = Mul({x}, {w})", (4, 512, 14, 14), w=np.ones((512, 1, 1)))
    yield _by_rows(KernelClass.ARITHMETIC, "{y} = Add({x}, {w})", w=(16,))
    yield _light(KernelClass.CLIP, "{y} = HardSigmoid({x})")
    yield _light(KernelClass.SIGMOID, "{t} = Sigmoid({x}) {y} = Mul({x}, {t})")
    yield _light(KernelClass.GELU, "{t} = Gelu({x}) {y} = Add({t}, x)", _TOKENS)
    yield _light(KernelClass.BIAS_GELU, "{t} = Add({x}, {w}) {y} = Gelu({t})", _TOKENS, w=(384,))
    yield _light(KernelClass.SOFTPLUS, "{y} = Softplus({x})", (1, 64, 32, 32))
    yield _light(KernelClass.FUNCTION, "{y} = Sin({x})", (1, 64, 32, 32))
    yield _light(KernelClass.SELECTION, "{t} = IsNaN({x}) {y} = Where({t}, x, {x})", (1, 128, 32, 32))


def _along_axes() -> Iterator[Probe]:
    softmax, norm = "{y} = Softmax({x})", "{y} = LayerNormalization({x}, {w}, {v})"
    centring = "{t} = ReduceMean({x}, {w}) {y} = Sub({x}, {t})"
    yield _light(KernelClass.SOFTMAX, softmax, (2, 6, 196, 196))
    yield _by_rows(KernelClass.SOFTMAX, softmax)
    yield _light(KernelClass.NORM, norm, _TOKENS, w=(384,), v=(384,))
    yield _by_rows(KernelClass.NORM, norm, w=(16,), v=(16,))
    yield _light(KernelClass.INSTANCE_NORM, "{y} = InstanceNormalization({x}, {w}, {v})", w=(128,), v=(128,))
    yield _light(KernelClass.BATCH_NORM, "{t} = BatchNormalization({x}, {w}, {w}, {w}, {w}) {y} = Abs({t})", w=(128,))
    yield _light(KernelClass.REDUCTION, centring, w=np.array([2, 3]))
    yield _by_rows(KernelClass.REDUCTION, centring, w=np.array([2]))
    yield _light(KernelClass.SLOW_REDUCTION, centring, w=np.array([1, 3]))
    yield _light(KernelClass.PLAIN_POOL, "{y} = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>({x})", (1, 60, 28, 28))
    yield _light(KernelClass.POOL, "{y} = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>({x})")


def _copies() -> Iterator[Probe]:
    spreading = "{t} = ReduceMean({x}, {w}) {y} = Expand({t}, {v})"
    swapping = "{t}, {u} = Split<axis=1, num_outputs=2>({x}) {v} = Concat<axis=1>({u}, {t}) {y} = Add({v}, x)"
    yield _light(KernelClass.COPY, swapping)
    yield Probe(speed(KernelClass.COPY), (8, 256, 28, 28), swapping, layers=2)
    yield _transposing(speed(KernelClass.REGROUPING), (6, 196, 2, 192), [0, 2, 1, 3])
    yield _transposing(row_time(KernelClass.REGROUPING), (2, 196, 48, 8), [0, 2, 1, 3])
    yield _transposing(row_time(KernelClass.REGROUPING), (2, 16, 16, 16, 16), [0, 3, 1, 4, 2])
    yield _transposing(speed(KernelClass.TRANSPOSITION), (6, 196, 12, 32), [0, 2, 3, 1])
    yield _transposing(speed(KernelClass.TRANSPOSITION), (2, 96, 56, 56), [0, 2, 3, 1])
    yield _transposing(speed(KernelClass.TRANSPOSITION), (1, 3136, 256), [0, 2, 1])
    yield _light(KernelClass.EXPANSION, spreading, w=np.array([2, 3]), v=np.array(_MAP))
    yield _by_rows(KernelClass.EXPANSION, spreading, w=np.array([2]), v=np.array(_SHORT_ROWS))
    yield _light(KernelClass.REORDER, "{t} = MaxPool<kernel_shape=[1,1]>({x}) {y} = Abs({t})")
    yield _resizing(KernelClass.RESIZE, "linear", channels=120, side=28, scale=2)
    yield _resizing(KernelClass.CUBIC_RESIZE, "cubic", channels=3, side=50, scale=1.14)


def _matmuls() -> Iterator[Probe]:
    first = "{y} = Conv<strides=[2,2]>({x}, {w})"
    transposed = "{t} = ConvTranspose<strides=[2,2]>({x}, {w}) {y} = MaxPool<kernel_shape=[1,1], strides=[2,2]>({t})"
    yield matmul_probes.matmul(speed(KernelClass.MATMUL), 392, 768, layers=4)
    yield matmul_probes.matmul(speed(KernelClass.MATMUL), 196, 384, layers=16)
    yield matmul_probes.matmul(speed(KernelClass.MATMUL), 1568, 192)
    yield matmul_probes.attending(12, 196, 64)
    yield matmul_probes.attending(96, 49, 32)
    yield matmul_probes.conv(speed(KernelClass.CONV), 64, 56, 3)
    yield matmul_probes.conv(speed(KernelClass.CONV), 256, 14, 3)
    yield matmul_probes.conv(speed(KernelClass.CONV), 256, 7, 3)
    yield matmul_probes.bottleneck(64, 56, layers=2)
    yield matmul_probes.bottleneck(128, 28, layers=2)
    yield matmul_probes.bottleneck(192, 14, layers=4)
    yield matmul_probes.bottleneck(384, 7, layers=4)
    yield Probe(speed(KernelClass.FIRST_CONV), (2, 3, 224, 224), first, {"w": (32, 3, 5, 5)}, layers=1)
    yield matmul_probes.conv(speed(KernelClass.GROUPED_CONV), 192, 28, 3, groups=8, layers=4)
    yield matmul_probes.conv(speed(KernelClass.DEPTHWISE_CONV), 128, 56, 3, groups=128)
    yield matmul_probes.conv(speed(KernelClass.DEPTHWISE_CONV), 96, 56, 7, groups=96)
    yield Probe(speed(KernelClass.TRANSPOSED_CONV), (2, 64, 28, 28), transposed, {"w": (64, 64, 2, 2)})
    yield Probe(
        speed(KernelClass.ATTENTION), (1, 256, 512), "{y} = com.microsoft.MultiHeadAttention<num_heads=8>({x}, x, x)"
    )
    yield matmul_probes.packed(speed(KernelClass.PACKED_MATMUL), 256, 1024, layers=4)


def _matmuls_of_cpus() -> Iterator[Probe]:
    """Their channels fit no blocks, or their feature maps are so small that the rows count."""
    yield matmul_probes.conv(speed(KernelClass.UNFOLDING), 64, 56, 3, groups=16, layers=4)
    yield matmul_probes.conv(row_time(KernelClass.UNFOLDING), 512, 7, 3, groups=64, layers=4)
    yield matmul_probes.conv(speed(KernelClass.PLAIN_CONV), 32, 16, 3, rank=3, layers=2)
    yield matmul_probes.conv(speed(KernelClass.PLAIN_CONV), 90, 28, 3, layers=4)
    yield matmul_probes.conv(speed(KernelClass.PLAIN_DEPTHWISE_CONV), 58, 28, 3, groups=58)
    yield matmul_probes.conv(row_time(KernelClass.DEPTHWISE_CONV), 384, 14, 5, groups=384, layers=12)
    yield matmul_probes.conv(row_time(KernelClass.DEPTHWISE_CONV), 960, 7, 3, groups=960, layers=12)
    codes = np.random.default_rng(0).integers(-64, 65, (512, 512), np.int8)
    layer = "{y} = com.microsoft.DynamicQuantizeMatMul({x}, {w}, {v})"
    yield Probe(speed(KernelClass.INTEGER_MATMUL), (1, 512, 512), layer, {"w": codes, "v": np.array(1 / 840)})
    yield matmul_probes.integer_depthwise(channels=192, side=28)
    yield matmul_probes.recurrent(speed(KernelClass.RECURRENT), batch=16, width=192)
    yield matmul_probes.recurrent(first_row_speed(KernelClass.RECURRENT), batch=1, width=192)


def _single_tokens() -> Iterator[Probe]:
    """What a language model does at each step."""
    yield matmul_probes.decoding(first_row_speed(KernelClass.ATTENTION), tokens=768, layers=24)
    yield matmul_probes.decoding(launch_time(KernelClass.ATTENTION), tokens=8, layers=64)
    yield matmul_probes.packed(first_row_speed(KernelClass.PACKED_MATMUL), 1, 2048, layers=32)
    yield matmul_probes.packed(launch_time(KernelClass.PACKED_MATMUL), 1, 512, layers=400)


def _on_a_cpu() -> Iterator[Probe]:
    for group in (_memory, _launches, _elementwise, _along_axes, _copies, _matmuls, _matmuls_of_cpus, _single_tokens):
        yield from group()


def _on_a_gpu() -> Iterator[Probe]:
    yield Probe(LAUNCH, (1, 4), "{y} = Abs({x})", layers=300)
    yield from _memory()
    for probe in _matmuls():
        assert probe.rate.kernel_class is not None
        larger = probe._replace(shape=(probe.shape[0] * _GPU_BATCH, *probe.shape[1:]))
        yield from (larger, larger._replace(rate=float16_speed(probe.rate.kernel_class), half=True))


PROBES = {"cpu": _on_a_cpu, "gpu": _on_a_gpu}
"""By the kind of the target."""
