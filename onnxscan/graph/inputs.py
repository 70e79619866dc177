"""The sizes of a model's inputs: from the user, from the file, or by default."""

import ast
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from onnx import TypeProto

from onnxscan.errors import UsageError
from onnxscan.graph.ir import Form, Shape, show
from onnxscan.graph.limits import MAX_RANK
from onnxscan.graph.shapes.standard import form_of
from onnxscan.graph.structure import Model
from onnxscan.report import TensorInfo

InputShapes: TypeAlias = Mapping[str, Sequence[int]] | Sequence[int]
"""Shapes by input name. The name may be empty, or the shape given bare, if the model has one input."""

Declared: TypeAlias = list[int | str | None]

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}


@dataclass
class Sizes:
    forms: dict[str, Form] = field(default_factory=dict)
    symbols: dict[str, int] = field(default_factory=dict)
    """The value of every symbolic dimension of the inputs."""
    assumed: dict[str, int] = field(default_factory=dict)
    chosen: bool = False
    """Whether the user set some size that the file leaves open or fixes otherwise."""
    overridden: bool = False
    """Whether the user changed a size that the file fixes."""


def declared_dims(declared: TypeProto) -> Declared | None:
    """Each axis as a size, a symbol, or None if it is open and has no name."""
    for wrapper in ("optional_type", "sequence_type"):
        if declared.HasField(wrapper):
            declared = getattr(declared, wrapper).elem_type
    if not declared.tensor_type.HasField("shape"):
        return None
    return [
        d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else str(d.dim_param).strip("?") or None
        for d in declared.tensor_type.shape.dim
    ]


def solve(symbol: str, symbols: Mapping[str, int]) -> int | None:
    """The value of a dimension such as `batch` or `past_sequence_length + 1`."""
    if symbol in symbols:
        return symbols[symbol]
    expression = _parse(symbol)
    try:
        return _calculate(expression, symbols) if expression else None
    except (KeyError, ZeroDivisionError):
        return None


def resolve(model: Model, inputs: InputShapes | None, dims: Mapping[str, int] | None) -> Sizes:
    given = given_shapes(model, inputs)
    names = [name for name in model.body.inputs if name in given or name not in model.body.initializers]
    declared = {name: declared_dims(model.body.declared[name]) for name in names}
    sizes = Sizes(symbols=_given_dims(model, dims or {}))
    for name, shape in given.items():
        _bind(name, shape, declared[name], sizes.symbols, dims or {})
    _assume(model, {name: axes for name, axes in declared.items() if axes and name not in given}, sizes)
    for name, axes in declared.items():
        form = form_of(model.body.declared[name])
        if name in given:
            form = form._replace(dims=given[name])
        elif axes is not None:
            form = form._replace(dims=tuple(_size(name, axis, dim, sizes.symbols) for axis, dim in enumerate(axes)))
        sizes.forms[name] = form
        pairs = zip(axes or (), form.dims or (), strict=False)
        sizes.overridden |= any(isinstance(dim, int) and dim != size for dim, size in pairs)
    sizes.chosen = bool(dims) or any(list(shape) != declared[name] for name, shape in given.items())
    return sizes


def batch_size(model: Model, inputs: Sequence[TensorInfo]) -> int:
    """The samples in one pass: the first input's axis that is named batch, else its first, or an RNN's second."""
    if not inputs or len(shape := inputs[0].shape or ()) < 2:
        return 1
    name = inputs[0].name
    named = [
        axis for axis, dim in enumerate(declared_dims(model.body.declared[name]) or ()) if "batch" in str(dim).lower()
    ]
    cells = [node for node in model.body.nodes if node.key in ("RNN", "GRU", "LSTM") and node.inputs[:1] == (name,)]
    return shape[named[0] if named else int(bool(cells) and not cells[0].attributes.get("layout"))] or 1


def _whole_number(size: object, what: str) -> int:
    if isinstance(size, bool) or not hasattr(size, "__index__") or not 0 <= size.__index__() < 1 << 63:
        raise UsageError(f"{what} must be a whole number from 0 to 2^63, not {size!r}")
    return int(size.__index__())


def given_shapes(model: Model, inputs: InputShapes | None) -> dict[str, Shape]:
    named = {} if inputs is None else inputs if isinstance(inputs, Mapping) else {"": inputs}
    listing = ", ".join(model.inputs) or "none"
    given = {}
    for name, shape in named.items():
        if not name and len(model.inputs) != 1:
            raise UsageError(f"say which input the shape is for, as in NAME:1x128. The model's inputs are: {listing}")
        name = name or model.inputs[0]
        if name not in model.body.inputs:
            raise UsageError(f"the model has no input named {name}. Its inputs are: {listing}")
        if isinstance(shape, str) or not isinstance(shape, Sequence) or len(shape) > MAX_RANK:
            raise UsageError(f"the shape of {name} must be a list of sizes such as (1, 3, 224, 224), not {shape!r}")
        given[name] = tuple(_whole_number(size, f"each size of {name}") for size in shape)
    return given


def dimension_names(model: Model) -> tuple[list[str], set[str]]:
    """The symbols of the model's inputs, and all that --dim takes: also whole expressions, and axes by their place."""
    declared = {name: declared_dims(model.body.declared[name]) or () for name in model.inputs}
    axes = [(f"{name}[{axis}]", dim) for name, found in declared.items() for axis, dim in enumerate(found)]
    open_names = [dim or place for place, dim in axes if not isinstance(dim, int)]
    symbols = list(dict.fromkeys(atom for name in open_names for atom in _atoms(name)))
    return symbols, {*symbols, *open_names, *(place for place, _ in axes)}


def _given_dims(model: Model, dims: Mapping[str, int]) -> dict[str, int]:
    symbols, accepted = dimension_names(model)
    for name in dims:
        if name not in accepted:
            hint = f"It has: {', '.join(symbols)}" if symbols else "All its sizes are fixed: change them with --input"
            raise UsageError(f"the model's inputs have no dimension named {name}. {hint}")
    return {name: _whole_number(size, f"the dimension {name}") for name, size in dims.items()}


def _bind(name: str, shape: Shape, axes: Declared | None, symbols: dict[str, int], dims: Mapping[str, int]) -> None:
    """A shape given for one input also sets the symbols that it shares with the others."""
    if axes is None:
        return
    if len(axes) != len(shape):
        written = "x".join(str("?" if dim is None else dim) for dim in axes) or "scalar"
        raise UsageError(f"input {name} has rank {len(axes)} ({written}), but {show(shape)} has rank {len(shape)}")
    for dim, size in zip(axes, shape, strict=True):
        if isinstance(dim, str):
            if dims.get(dim, size) != size:
                raise UsageError(f"the shape of {name} makes {dim} {size}, but it is also set to {dims[dim]}. Drop one")
            symbols.setdefault(dim, size)


def _size(name: str, axis: int, dim: int | str | None, symbols: Mapping[str, int]) -> int | None:
    size = symbols.get(f"{name}[{axis}]", solve(dim, symbols) if isinstance(dim, str) else dim)
    if size is not None and not 0 <= size < 1 << 63:
        raise UsageError(f"the dimension {dim} of {name} comes out as {size}. Set its parts with --dim")
    return size


def _assume(model: Model, declared: Mapping[str, Declared], sizes: Sizes) -> None:
    symbols = sizes.symbols
    # A cache described as `past + 1` was exported for one new token at a time.
    one_token = any(re.fullmatch(r"past\w* *\+ *1", str(dim)) for axes in declared.values() for dim in axes)
    for name, axes in declared.items():
        for axis, dim in enumerate(axes):
            place = f"{name}[{axis}]"
            if isinstance(dim, int) or place in symbols or dim in symbols:
                continue
            for symbol in _atoms(dim or place):
                if symbol not in symbols:
                    label = symbol.lower() if dim else ""
                    default = _demanded(model, name, axis, len(axes)) or _default(label, axis, axes, one_token)
                    symbols[symbol] = sizes.assumed[symbol] = default
    # onnxruntime's model builder names the three lengths of a cached decoder without relating them.
    total, past, new = "total_sequence_length", "past_sequence_length", "sequence_length"
    if {total, past, new} <= symbols.keys():
        if total in sizes.assumed:
            symbols[total] = sizes.assumed[total] = symbols[past] + symbols[new]
        elif past in sizes.assumed:
            symbols[past] = sizes.assumed[past] = max(0, symbols[total] - symbols[new])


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
        if node.key in ("Cast", "Identity"):
            names.update(node.outputs)
        weight = model.body.initializers.get(node.inputs[1]) if len(node.inputs) > 1 else None
        if weight is None or len(weight.shape) < 2:
            continue
        setting = {attribute.name: attribute.i for attribute in node.proto.attribute}
        if node.key in ("Conv", "ConvTranspose") and axis == 1:
            return weight.shape[1] * setting.get("group", 1) if node.key == "Conv" else weight.shape[0]
        if node.key in ("MatMul", "Gemm") and axis == rank - 1 and not setting.get("transA"):
            return weight.shape[-1 if setting.get("transB") else -2]
    return None


def _parse(symbol: str) -> ast.expr | None:
    """The symbol as arithmetic on other symbols, if it is that."""
    if len(symbol) > 200 or not re.fullmatch(r"[\w ()]*([-+*%]|//)[-\w ()+*/%]*|\d+", symbol):
        return None
    try:
        expression = ast.parse(symbol.strip(), mode="eval").body
        _calculate(expression, dict.fromkeys(_names(expression), 7))
    except (SyntaxError, KeyError, ZeroDivisionError):
        return None
    return expression


def _names(expression: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(expression) if isinstance(node, ast.Name)]


def _atoms(symbol: str) -> list[str]:
    expression = _parse(symbol)
    return _names(expression) if expression else [symbol]


def _calculate(expression: ast.expr, symbols: Mapping[str, int]) -> int:
    match expression:
        case ast.Constant(value=int(number)):
            return number
        case ast.Name(id=name):
            return symbols[name]
        case ast.BinOp(left, op, right):
            return _OPERATORS[type(op)](_calculate(left, symbols), _calculate(right, symbols))
    raise KeyError
