"""The built-in cost rules, a file for each family of operators."""

from onnxscan.cost.rules import (
    attention,
    classical,
    convolution,
    elementwise,
    linear,
    movement,
    norm,
    pool,
    recurrent,
    reduction,
    sampling,
    signal,
)

__all__ = [
    "attention",
    "classical",
    "convolution",
    "elementwise",
    "linear",
    "movement",
    "norm",
    "pool",
    "recurrent",
    "reduction",
    "sampling",
    "signal",
]
