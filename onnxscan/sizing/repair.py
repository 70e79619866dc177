"""Replace default sizes that the model cannot take, or that contradict its graph."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from math import log, prod

from onnxscan.graph.limits import MAX_SEARCHED
from onnxscan.graph.model import Model
from onnxscan.graph.types import declared_dims
from onnxscan.sizing.hints import Hint, open_axes
from onnxscan.sizing.space import SizeTrial, Space

_GRAPH = "the graph"
_NEAREST = "the nearest that fits"
_ROUND_SIZES = (*range(16, 1025, 16), *(1 << power for power in (0, 1, 2, 3, *range(11, 18))))
_SMALL = 600
_MOST_CHANGES = 6


@dataclass
class SizeRepair:
    dims: dict[str, int] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)

    def plus(self, hint: Hint) -> "SizeRepair":
        return SizeRepair(self.dims | hint.dims, self.sources | dict.fromkeys(hint.dims, hint.source))


def repaired(
    space: Space, assumed: list[str], hints: list[Hint], repair: SizeRepair, search: bool = True
) -> SizeRepair | None:
    """Change assumed dimensions until the model takes them, keeping each change that gets further through it.

    Without `search`, only sizes that some evidence names are tried, and those of other dimensions.
    """
    for _ in range(_MOST_CHANGES):
        before = space.trial(repair.dims)
        if before.fits:
            break
        better = None
        changes = _from_evidence(space, assumed, hints, repair, before)
        for hint in chain(changes, _nearby(space, assumed, repair, before) if search else _copies(space, assumed)):
            after = space.trial(repair.plus(hint).dims)
            if after.fits or (after.progress > before.progress and hint.source != _NEAREST):
                better = hint
                break
            if after.progress > space.trial(repair.plus(better).dims if better else repair.dims).progress:
                better = hint
            if space.visits > MAX_SEARCHED:
                break
        if better is None:
            return None
        repair = repair.plus(better)
    return _without_needless(space, repair) if space.trial(repair.dims).fits else None


def _without_needless(space: Space, repair: SizeRepair) -> SizeRepair:
    """Put back each default that a search changed along with another, and that the model takes after all."""
    dims = dict(repair.dims)
    for name in reversed(repair.dims):
        others = {other: size for other, size in dims.items() if other != name}
        if repair.sources[name] == _NEAREST and space.trial(others).fits:
            dims = others
    return SizeRepair(dims, {name: repair.sources[name] for name in dims})


def _from_evidence(
    space: Space, assumed: list[str], hints: list[Hint], repair: SizeRepair, before: SizeTrial
) -> Iterator[Hint]:
    """Yield the sizes that the graph or a hint points to, the best founded first."""
    now = space.dims | repair.dims
    clash = before.misfit.clash if before.misfit else ()
    model = space.inference.model
    batches = _batch_dimensions(model)
    free = [name for name in assumed if name not in batches]
    for name in dict.fromkeys([*free, *assumed]):  # The op that fails may name the size that it wants instead.
        if now[name] in clash:
            yield from (Hint({name: size}, _GRAPH) for size in clash if size != now[name] and size > 0)
    yield from hints
    for name in [name for name in assumed if name in batches]:  # The search for the nearest size leaves these alone.
        yield from (Hint({name: size}, _GRAPH) for size in before.constants[:1] if size != now[name])
    for name in _anonymous_on_later_inputs(model, assumed):
        yield from (Hint({name: now[batch]}, _GRAPH) for batch in batches if now.get(batch, now[name]) != now[name])


def _copies(space: Space, assumed: list[str]) -> Iterator[Hint]:
    """Yield the user's sizes for each assumed dimension, which may have to equal one of them."""
    chosen = sorted({size for name, size in space.dims.items() if name not in assumed and size})
    for size in chosen:
        yield from (Hint({name: size}, _GRAPH) for name in assumed if space.dims[name] != size)


def _nearby(space: Space, assumed: list[str], repair: SizeRepair, before: SizeTrial) -> Iterator[Hint]:
    """Yield sizes near the defaults: round ones first, then multiples of a long frame, then any small one."""
    model = space.inference.model
    now = space.dims | repair.dims
    groups = _groups(model, [name for name in assumed if name not in _batch_dimensions(model)])
    steps = [(group, size) for group in groups for size in _ROUND_SIZES if size != now[group[0]]]
    for group, size in sorted(steps, key=lambda step: abs(log(step[1] / max(1, space.dims[step[0][0]])))):
        yield Hint(dict.fromkeys(group, size), _NEAREST)
    frames = {prod(before.constants[first:]) for first in range(len(before.constants))}
    long = [frame for frame in frames if frame >= _SMALL]
    short = [frame for frame in frames if frame < _SMALL]
    for group in groups:
        small = sorted(range(2, _SMALL), key=lambda size: abs(size - now[group[0]]))
        for size in (*_with_strides(long), *small, *_with_strides(short)):
            yield Hint(dict.fromkeys(group, size), _NEAREST)


def _with_strides(frames: list[int]) -> list[int]:
    """List the lengths that give such a frame after some usual stride."""
    return sorted({frame * stride for frame in frames for stride in (1, 2, 3, 4, 8, 16, 32, 160, 320)})


def _groups(model: Model, names: list[str]) -> list[tuple[str, ...]]:
    """List what to change at once: the open sides of an image or a volume together, then each dimension alone."""
    together = [tuple(dim for dim in open_axes(model, name).values() if dim in names) for name in model.inputs[:1]]
    return list(dict.fromkeys([*(group for group in together if len(group) > 1), *((name,) for name in names)]))


def tied_to_the_batch(space: Space, assumed: list[str]) -> SizeRepair:
    """Give the batch's size to each unnamed axis that must equal it.

    A batch of 1 is broadcast against such an axis, so nothing fails.
    """
    repair = SizeRepair()
    model = space.inference.model
    batches = [name for name in _batch_dimensions(model)[:1] if name in space.dims]
    candidates = _anonymous_on_later_inputs(model, assumed)
    for batch in batches:
        suspects = [name for name in candidates if space.dims[name] != space.dims[batch]]
        alike = dict.fromkeys([batch, *suspects], 2)
        if not suspects or space.trial({batch: 2}).fits or not space.trial(alike).fits:
            continue
        for name in suspects:
            if not space.trial(alike | {name: 3}).fits:
                repair = repair.plus(Hint({name: space.dims[batch]}, _GRAPH))
    return repair


def _anonymous_on_later_inputs(model: Model, names: list[str]) -> list[str]:
    on_first = open_axes(model, model.inputs[0]).values() if model.inputs else ()
    return [name for name in names if _is_anonymous(name) and name not in on_first]


def _is_anonymous(name: str) -> bool:
    """Whether an axis has no name, or one that an exporter has numbered."""
    return bool(re.search(r"\[\d+\]$|^unk__\d+$|DynamicDimension|^s\d+$|_dim_\d+$|dynamic_axes_\d+$", name))


def _batch_dimensions(model: Model) -> list[str]:
    found = []
    for name in model.inputs:
        dims = open_axes(model, name)
        found += [dim for dim in dims.values() if "batch" in dim.lower()]
        if 0 in dims and len(declared_dims(model.body.declared[name]) or ()) > 1:
            found.append(dims[0])
    return list(dict.fromkeys(found))
