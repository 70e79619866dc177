"""What the tables cannot show: attributes with which a provider passes a node on, or cannot start its kernel."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from onnx import TensorProto

from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import Operation
from onnxscan.runtime.provider import CPU, CUDA, ProviderKind

_CELLS = {"LSTM": ("sigmoid", "tanh", "tanh"), "GRU": ("sigmoid", "tanh"), "RNN": ("tanh",)}
"""Each with its default activations."""


class Limit(NamedTuple):
    operators: tuple[str, ...]
    applies: Callable[[Operation], bool]
    what: str
    """It follows the operator's name in a sentence."""
    fix: str


def _has_uneven_pads(op: Operation) -> bool:
    pads = op.attributes.integers("pads")
    if op.attributes.text("auto_pad", "NOTSET").startswith("SAME"):
        return True
    return pads[: len(pads) // 2] != pads[len(pads) // 2 :]


def _has_own_activations(op: Operation) -> bool:
    names = tuple(name.lower() for name in op.attributes.texts("activations"))
    has_settings = any(name in op.attributes for name in ("activation_alpha", "activation_beta", "clip"))
    return has_settings or names != (2 * _CELLS[op.key])[: len(names)]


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
    return _first(_LEFT[provider], op)


def refused_by(provider: ProviderKind, op: Operation) -> Limit | None:
    """Why the session does not start, although the provider has a kernel for the node."""
    return _first(_REFUSED[provider], op)


def _first(limits: tuple[Limit, ...], op: Operation) -> Limit | None:
    for limit in limits:
        with suppress(*NO_RESULT):
            if op.key in limit.operators and limit.applies(op):
                return limit
    return None
