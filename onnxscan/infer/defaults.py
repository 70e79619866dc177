"""The sizes that are assumed for dimensions which the user and the file leave open."""

import re
from collections.abc import Mapping
from contextlib import suppress

from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.model import Model
from onnxscan.graph.types import Declared
from onnxscan.infer.symbols import atoms
from onnxscan.ops.entry import Moves, entry_of
from onnxscan.ops.families.elementwise import pointwise

_LENGTHS = "total_sequence_length", "past_sequence_length", "sequence_length"
"""onnxruntime's model builder names the three lengths of a cached decoder without relating them."""


def follows_from_others(name: str, symbols: Mapping[str, int]) -> bool:
    total, past, new = _LENGTHS
    return name == total and {past, new} <= symbols.keys() and symbols[total] == symbols[past] + symbols[new]


def assume(
    model: Model, declared: Mapping[str, Declared], given: Mapping[str, int], preferred: Mapping[str, int]
) -> dict[str, int]:
    """A size for each symbol and unnamed axis of these inputs that is not given. `preferred` replaces defaults."""
    symbols, assumed = dict(given), {}
    # A cache described as `past + 1` was exported for one new token at a time.
    one_token = any(re.fullmatch(r"past\w* *\+ *1", str(dim)) for axes in declared.values() for dim in axes)
    for name, axes in declared.items():
        for axis, dim in enumerate(axes):
            place = f"{name}[{axis}]"
            if isinstance(dim, int) or place in symbols or dim in symbols:
                continue
            for symbol in atoms(dim or place):
                if symbol not in symbols:
                    label = symbol.lower() if dim else ""
                    default = _demanded(model, name, axis, len(axes)) or _default(label, axis, axes, one_token)
                    symbols[symbol] = assumed[symbol] = preferred.get(symbol, default)
    total, past, new = _LENGTHS
    if {total, past, new} <= symbols.keys():
        if total in assumed:
            symbols[total] = assumed[total] = symbols[past] + symbols[new]
        elif past in assumed:
            symbols[past] = assumed[past] = max(0, symbols[total] - symbols[new])
    return assumed


def _default(label: str, axis: int, axes: Declared, one_token: bool) -> int:
    if "batch" in label:
        return 1
    if re.search(r"seq|len|time|token|past", label):
        return 1 if one_token and label in ("sequence_length", "decoder_sequence_length") else 128
    if re.search(r"height|width|^[hw]$", label):
        return 224
    if "channel" in label:
        return 3
    if axis == 0:
        return 1
    if len(axes) < 4:
        return 128
    channels_last = isinstance(axes[-1], int) and axes[-1] <= 4 and not isinstance(axes[1], int)
    return 224 if axis > 1 or channels_last else 128


def _demanded(model: Model, name: str, axis: int, rank: int) -> int | None:
    """The size that the first layer's weight demands of an open channel or feature axis."""
    if axis == 0:
        return None
    names = {name}
    for node in model.body.nodes[:200]:
        if not node.inputs or node.inputs[0] not in names:
            continue
        entry = entry_of(node)
        if entry.moves is Moves.ALL and entry.field is pointwise:  # Such as a Cast: the shape stays as it is.
            names.update(node.outputs)
        weight = model.body.initializers.get(node.inputs[1]) if len(node.inputs) > 1 else None
        if entry.demands and weight and len(weight.shape) > 1:
            with suppress(*NO_RESULT):
                if size := entry.demands(node.attributes, weight.shape, axis, rank):
                    return size
    return None
