"""Where cases come from: options, a seeded sweep, or a model."""

import random
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from onnxscan.case import opened
from onnxscan.commands.deconv.case import DeconvCase
from onnxscan.errors import ModelError, UsageError
from onnxscan.graph import dtypes
from onnxscan.graph.faults import NO_RESULT, Mismatch, Unknown
from onnxscan.graph.ir import Graph, Operation, Origin, Shape
from onnxscan.graph.weights import WeightsUnavailable
from onnxscan.infer.inputs import whole_number
from onnxscan.ops.streams import whole
from onnxscan.support.arguments import Request, Source
from onnxscan.support.notation import parse_dtype, parse_shape

_STAND_IN_SIZE = 16
_LISTS = "size", "kernel", "stride", "dilation", "padding", "output_padding", "target_shape", "channels"
_AUTO_PADS = "SAME_UPPER", "SAME_LOWER", "VALID"


def cases_for(
    model: Source | None, request: Request, count: int | None, layer: dict[str, Any], seed: int
) -> tuple[list[DeconvCase], list[str], Mapping[str, int]]:
    """The cases, notes on what had to be made up, and the assumed dimensions. `count` is that of a sweep."""
    if model is not None and count:
        raise UsageError("cases come from a model or from --sweep. Drop one")
    if model is None and any(given is not None for given in request):
        raise UsageError("--input, --dim and --value are for a model. For a layer, use --size, --channels and --batch")
    if unused := [name for name in layer if model is not None or (count and name not in ("rank", "dtype"))]:
        source = "--sweep" if count else "a model"
        raise UsageError(f"--{unused[0].replace('_', '-')} does not go with {source}. Drop one")
    if model is not None:
        with opened(model, needs_weights=True) as prepared:
            return _of_graph(prepared.choose(request).graph, seed)
    if count is not None:
        return list(sweep(_from_one(count, "sweep"), seed, layer.get("rank"), layer.get("dtype", "float32"))), [], {}
    classic_pair = [{"rank": 3, "kernel": (3,)}, {"rank": 2, "kernel": (1,)}]
    layers = [layer] if layer else [{"size": (3,), "channels": (1,), **each} for each in classic_pair]
    return [from_options(seed=seed, **each) for each in layers], [], {}


def checked_layer(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Those that were given. A list may be one number, several, or a text such as `3x3`."""
    layer = {name: value for name, value in keywords.items() if value is not None}
    for name, value in layer.items():
        if name in _LISTS:
            layer[name] = parse_shape(value if isinstance(value, str) else str(np.ravel(value).tolist()))
        elif name in ("rank", "groups", "batch"):
            layer[name] = _from_one(value, name)
        elif name == "dtype":
            layer[name] = parse_dtype(value, ("float16", "float32", "float64"))
        elif name == "auto_pad":
            layer[name] = str(value).upper()
        elif name != "bias":
            raise TypeError(f"got an unexpected keyword argument {name!r}")
    if layer.get("rank", 1) > 3:
        raise UsageError(f"the rank must be 1, 2 or 3, not {layer['rank']}")
    if layer.get("auto_pad", "VALID") not in _AUTO_PADS:
        raise UsageError(f"--auto-pad takes {', '.join(_AUTO_PADS)}, not {layer['auto_pad']}")
    return layer


def _from_one(given: object, name: str) -> int:
    if number := whole_number(given, f"--{name}"):
        return number
    raise UsageError(f"--{name} must be at least 1")


def from_options(*, rank: int | None = None, channels: Shape | None = None, **given: Any) -> DeconvCase:
    """A list of one number stands for every axis. What is not given gets a small default that fits the rest."""
    lists = {
        name: given.pop(name, None)
        for name in ("size", "kernel", "stride", "dilation", "output_padding", "target_shape")
    }
    padding = given.pop("padding", None) or (0,)
    longest = max(len(values or (0,)) for values in lists.values())
    rank = rank or (longest if longest > 1 else {1: 2, 4: 2, 6: 3}.get(len(padding), len(padding)))

    def each(name: str, default: int) -> Shape:
        values: Shape = lists[name] or (default,)
        if len(values) not in (1, rank):
            raise UsageError(f"--{name.replace('_', '-')} has {len(values)} numbers for {rank} axes. Give 1 or {rank}")
        return values * (rank // len(values))

    if len(padding) not in (1, rank, 2 * rank):
        raise UsageError(f"--padding takes 1, {rank} or {2 * rank} numbers: those before each axis, then those after")
    if any(padding) and given.get("auto_pad", "NOTSET") != "NOTSET":
        raise UsageError("--auto-pad works out the padding. Drop it or --padding")
    groups = given.get("groups", 1)
    if len(channels := channels or (2 * groups, 3 * groups)) > 2:
        raise UsageError("--channels takes the input's and the output's, as in 4,8")
    try:
        case = DeconvCase(
            size=(1 << 20,) * rank,
            kernel=each("kernel", 3),
            stride=each("stride", 1),
            dilation=each("dilation", 1),
            padding=padding * (2 * rank // len(padding)),
            output_padding=each("output_padding", 0),
            target_shape=each("target_shape", 0) if lists["target_shape"] else None,
            in_channels=channels[0],
            out_channels=channels[-1],
            **given,
        )
        case = replace(case, size=each("size", 0) if lists["size"] else _fitting_size(case))
        case.windows()
    except Mismatch as reason:
        raise UsageError(f"that is no transposed convolution: {reason}") from None
    return case


def _fitting_size(case: DeconvCase) -> Shape:
    sizes = []
    for axis, window in enumerate(case.windows()):
        cut = case.padding[axis] + case.padding[axis + case.rank]
        wanted = case.target_shape[axis] if case.target_shape else cut + 1
        needed = -(-(wanted - window.span - case.output_padding[axis]) // window.stride) + 1
        sizes.append(max(needed, 1 if case.target_shape else 5))
    return tuple(sizes)


def sweep(count: int, seed: int, rank: int | None, dtype: str) -> Iterator[DeconvCase]:
    chance, made = random.Random(seed), 0
    while made < count:
        case = _random_case(chance, rank or made % 3 + 1, dtype)
        with suppress(Mismatch):
            case.windows()
            made += 1
            yield case


def _random_case(chance: random.Random, rank: int, dtype: str) -> DeconvCase:
    def each(low: int, high: int) -> Shape:
        return tuple(chance.randint(low, high) for _ in range(rank))

    groups, stride, padding = chance.choice((1, 1, 2, 3)), each(1, 3), each(0, 2)
    case = DeconvCase(
        size=each(1, 6),
        kernel=each(1, 4),
        stride=stride,
        dilation=each(1, chance.choice((1, 3))),
        padding=padding + (padding if chance.random() < 0.75 else each(0, 2)),
        output_padding=tuple(chance.randrange(step) for step in stride),
        batch=chance.randint(1, 2),
        in_channels=groups * chance.randint(1, 3),
        out_channels=groups * chance.randint(1, 3),
        groups=groups,
        bias=chance.random() < 0.5,
        dtype=dtype,
        seed=chance.randrange(1000),
    )
    if chance.random() < 0.2:
        return replace(case, padding=(0,) * 2 * rank, auto_pad=chance.choice(_AUTO_PADS))
    return case


def _of_graph(graph: Graph, seed: int) -> tuple[list[DeconvCase], list[str], Mapping[str, int]]:
    ops = {op.node: op for op in graph.every_op if op.key == "ConvTranspose"}.values()
    notes = [] if ops else [f"{graph.model.name or 'The model'} has no ConvTranspose node, so nothing was checked."]
    cases = []
    for op in ops:
        try:
            cases.append(_of_op(op, seed, notes))
        except NO_RESULT:
            raise ModelError(f"{op} is invalid, or its weight has no known shape. A scan says why") from None
    return cases, notes, graph.assumed_dims


def _of_op(op: Operation, seed: int, notes: list[str]) -> DeconvCase:
    x, weight = op.inputs[:2]
    channels, per_group, *kernel = weight.shape
    rank, groups = len(kernel), op.attributes.integer("group", 1)
    batch, _, *size = x.type.dims or (None,) * (rank + 2)
    if None in size:
        notes.append(f"The input size of {op} is not known, so {_STAND_IN_SIZE} stands in for it.")
    weights = {}
    for name, tensor in zip(("weight", "bias"), op.inputs[1:], strict=False):
        with suppress(WeightsUnavailable, Unknown):
            if tensor.origin is Origin.CONSTANT and tensor.name:
                weights[name] = whole(tensor)
    if "weight" not in weights:
        notes.append(f"The weights of {op} cannot be read, so seeded ones stand in for them.")
    dtype = dtypes.NAMES.get(weight.dtype)
    case = DeconvCase(
        size=tuple(_STAND_IN_SIZE if length is None else length for length in size),
        kernel=tuple(kernel),
        stride=op.attributes.integers("strides") or (1,) * rank,
        dilation=op.attributes.integers("dilations") or (1,) * rank,
        padding=op.attributes.integers("pads") or (0,) * 2 * rank,
        output_padding=op.attributes.integers("output_padding") or (0,) * rank,
        auto_pad=op.attributes.text("auto_pad", "") or "NOTSET",
        target_shape=op.attributes.integers("output_shape")[-rank:] or None,
        batch=batch or 1,
        in_channels=channels,
        out_channels=per_group * groups,
        groups=groups,
        bias=op.has("B"),
        dtype=dtype if dtype in ("float16", "float64") else "float32",
        seed=seed,
        node=op.node.name,
        weights=weights,
    )
    case.windows()
    return case
