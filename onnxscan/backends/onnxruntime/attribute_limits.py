"""What the tables cannot show: attributes with which a provider passes a node on, or cannot start its kernel."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from onnx import TensorProto

from onnxscan.backends.onnxruntime.damage import PADS_OR_AUTO_PAD
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import CONSTANT, Operation
from onnxscan.ops.families.sampling import scales_of
from onnxscan.runtime.provider import CPU, CUDA, ProviderKind

RESIZING = "Resize", "Upsample"
_POOLS = "MaxPool", "AveragePool", "LpPool"
_CONVOLUTIONS = "Conv", "ConvInteger", "QLinearConv", "ConvTranspose"
_CELLS = {"LSTM": ("sigmoid", "tanh", "tanh"), "GRU": ("sigmoid", "tanh"), "RNN": ("tanh",)}
"""Each with its default activations."""
_FLAG = 0, 1
_TRANSFORMS = "half_pixel half_pixel_symmetric pytorch_half_pixel align_corners asymmetric tf_half_pixel_for_nn"
_CHOICES: tuple[tuple[tuple[str, ...], str, Sequence[object]], ...] = (
    ((*_POOLS, *_CONVOLUTIONS), "auto_pad", ("", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")),
    (("MaxPool",), "storage_order", _FLAG),
    (tuple(_CELLS), "direction", ("forward", "reverse", "bidirectional")),
    (RESIZING, "mode", ("nearest", "linear", "cubic")),
    (("Resize",), "coordinate_transformation_mode", (*_TRANSFORMS.split(), "tf_crop_and_resize")),
    (("Resize",), "keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller")),
    (("Pad",), "mode", ("constant", "reflect", "edge", "wrap")),
    (("GridSample",), "padding_mode", ("zeros", "border", "reflection")),
    (("DepthToSpace",), "mode", ("DCR", "CRD")),
    (("BitShift",), "direction", ("LEFT", "RIGHT")),
    (("CumSum", "CumProd"), "exclusive", _FLAG),
    (("CumSum", "CumProd"), "reverse", _FLAG),
    (("Mod",), "fmod", _FLAG),
    (("LpNormalization",), "p", (1, 2)),
    (("RoiAlign",), "mode", ("avg", "max")),
)
"""The operators, an attribute, and the values with which their kernels start."""


class Limit(NamedTuple):
    operators: tuple[str, ...]
    applies: Callable[[Operation], bool]
    what: str
    """It follows the operator's name in a sentence."""
    fix: str
    is_damage: bool = False
    """Whether the node breaks its definition. Otherwise the runtime falls short of that."""
    since: int = 0
    """The first minor release that has the limit."""


def _has_uneven_pads(op: Operation) -> bool:
    pads = op.attributes.integers("pads")
    if op.attributes.text("auto_pad", "NOTSET").startswith("SAME"):
        return True
    return pads[: len(pads) // 2] != pads[len(pads) // 2 :]


def _has_own_activations(op: Operation) -> bool:
    names = tuple(name.lower() for name in op.attributes.texts("activations"))
    has_settings = any(name in op.attributes for name in ("activation_alpha", "activation_beta", "clip"))
    return has_settings or names != (2 * _CELLS[op.key])[: len(names)]


def _pads_by_a_whole_window(op: Operation) -> bool:
    kernel, pads = op.attributes.integers("kernel_shape"), op.attributes.integers("pads")
    return any(pad >= size for pad, size in zip(pads, 2 * kernel, strict=False))


def _interpolates_unsupported_axes(op: Operation) -> bool:
    mode, is_kept = op.attributes.text("mode", "nearest"), [scale in (1, None) for scale in scales_of(op)]
    if mode == "nearest" or len(is_kept) == 2:
        return False
    has_channels_first = len(is_kept) > 3 and is_kept[0] and is_kept[1]
    has_channels_last = len(is_kept) == 4 and is_kept[0] and is_kept[3]
    if mode != "cubic":
        return not (len(is_kept) == 3 or has_channels_last or (has_channels_first and len(is_kept) < 6))
    shrinks = any(scale is not None and scale < 1 for scale in scales_of(op))
    is_plain_shrinking = shrinks and not op.attributes.flag("antialias")
    return len(is_kept) != 4 or not (has_channels_first or (has_channels_last and not is_plain_shrinking))


def _has_stored_scales(op: Operation) -> bool:
    """The kernel checks those when it is made, and any others when it runs."""
    scales = op.input("scales")
    return "scales" in op.attributes or (scales.origin is CONSTANT and scales.size > 0)


def _sampling_modes(opset: int) -> tuple[str, ...]:
    return ("nearest", "linear", "cubic") if opset >= 20 else ("nearest", "bilinear", "bicubic")


def _limit_to(operators: tuple[str, ...], name: str, choices: Sequence[object]) -> Limit:
    listed = ", ".join(str(choice) for choice in choices if choice != "")
    return Limit(
        operators,
        lambda op: op.attributes.get(name, choices[0]) not in choices,
        f"with that value of {name}",
        f"Set {name} to one of {listed}.",
    )


UNSUPPORTED_AXES = Limit(
    RESIZING,
    _interpolates_unsupported_axes,
    "in a linear or cubic mode along other axes than the spatial ones",
    "Transpose it to the batch, the channels and then space, and resize only space. Cubic takes two axes of space.",
)

_LEFT_BY_CUDA = (
    Limit(
        ("ConvTranspose",),
        _has_uneven_pads,
        "with uneven or automatic pads",
        "Give it even pads, and cut off the rest with a Slice.",
    ),
    Limit(
        tuple(_CELLS),
        _has_own_activations,
        "with a clip or with other activations than the default",
        "Use the default activations, and no clip.",
    ),
    Limit(
        ("LSTM",),
        lambda op: op.attributes.flag("input_forget") or op.has("P"),
        "with peepholes or coupled gates",
        "Use an LSTM without the input P and without input_forget.",
    ),
    Limit(
        ("GRU",),
        lambda op: not op.attributes.flag("linear_before_reset"),
        "with linear_before_reset=0",
        "Use a GRU with linear_before_reset=1, as PyTorch's is. In Keras that is reset_after=True.",
    ),
    Limit(
        ("ArgMax", "ArgMin"),
        lambda op: op.attributes.flag("select_last_index"),
        "with select_last_index",
        "Drop select_last_index, so that the first of equal values is taken.",
    ),
    Limit(
        ("Cast",),
        lambda op: op.output.dtype == TensorProto.STRING,
        "to text",
        "Make the text outside the model.",
    ),
)

_REFUSED_BY_ALL = (
    Limit(
        tuple(_CELLS),
        lambda op: op.attributes.flag("layout"),
        "with layout=1",
        "Export it with layout=0, and a Transpose before and after it.",
    ),
    Limit(
        _POOLS,
        _pads_by_a_whole_window,
        "with a pad that is not below its kernel",
        "Move the padding into a Pad node before the pool. For a MaxPool, pad with minus infinity.",
    ),
    Limit(
        _CONVOLUTIONS,
        lambda op: "pads" in op.attributes and op.attributes.text("auto_pad", "NOTSET") not in ("", "NOTSET"),
        "with both pads and auto_pad",
        PADS_OR_AUTO_PAD,
    ),
    Limit(
        tuple(_CELLS),
        lambda op: op.attributes.integer("hidden_size", 0) < 1,
        "without a hidden_size",
        "Set hidden_size to the last size of the weight R.",
    ),
    Limit(
        ("GridSample",),
        lambda op: op.attributes.text("mode", "nearest") not in _sampling_modes(op.node.opset),
        "with a mode that its opset does not have",
        "Use linear or cubic from opset 20 on, and bilinear or bicubic before it.",
    ),
    Limit(
        ("Resize",),
        lambda op: op.attributes.flag("antialias") and op.attributes.text("mode", "nearest") == "nearest",
        "with antialias in the mode nearest",
        "Drop antialias, or use the mode linear.",
    ),
    *(_limit_to(*choices) for choices in _CHOICES),
    UNSUPPORTED_AXES._replace(applies=lambda op: _has_stored_scales(op) and _interpolates_unsupported_axes(op)),
)
_REFUSED_BY_CUDA = (
    Limit(
        ("BatchNormalization",),
        lambda op: op.attributes.flag("training_mode"),
        "in training mode",
        "Export the model in evaluation mode.",
    ),
)


_LEFT = {CPU: (), CUDA: _LEFT_BY_CUDA}
_REFUSED = {CPU: _REFUSED_BY_ALL, CUDA: _REFUSED_BY_ALL + _REFUSED_BY_CUDA}


def left_by(provider: ProviderKind, op: Operation) -> Limit | None:
    """Why the provider leaves the node to the CPU, although it has a kernel."""
    return first_that_applies(_LEFT[provider], op)


def refused_by(provider: ProviderKind, op: Operation) -> Limit | None:
    """Why the session does not start, although the provider has a kernel for the node."""
    return first_that_applies(_REFUSED[provider], op)


def first_that_applies(limits: tuple[Limit, ...], op: Operation) -> Limit | None:
    for limit in limits:
        if op.key in limit.operators:
            with suppress(*NO_RESULT):
                if limit.applies(op):
                    return limit
    return None
