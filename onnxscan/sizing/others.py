"""Other sizes that a model takes, for trying it at them."""

from collections.abc import Callable, Collection, Iterator

from onnxscan.graph.ir import Graph
from onnxscan.graph.types import declared_dims
from onnxscan.sizing.hints import open_axes
from onnxscan.sizing.space import Dims, Space, smallest

_SMALLEST_SHRUNK = 8
"""A smaller size may take other paths through a model, as where a window covers the whole map."""


def shrunk(space: Space, names: Collection[str], is_small_enough: Callable[[Graph], bool]) -> dict[str, int]:
    """Give all sizes, with the named ones halved for as long as that is needed and the model takes it."""
    dims = dict(space.dims)
    while (graph := space.graph_at(dims)) and not is_small_enough(graph):
        smaller = next((each for each in _halved(dims, names) if space.trial(each).fits), None)
        if smaller is None:
            break
        dims = smaller
    return dims


def _halved(dims: Dims, names: Collection[str]) -> Iterator[dict[str, int]]:
    """Yield ways to halve a size, the largest first. Equal sizes go together, as an image's sides may have to."""
    for size in sorted({dims[name] for name in names if name in dims}, reverse=True):
        group = [name for name in names if dims.get(name) == size]
        halves = dict.fromkeys(size // 2 // step * step for step in (32, 16, 1))
        least = 1 if all("batch" in name.lower() for name in group) else _SMALLEST_SHRUNK
        for half in [each for each in halves if each >= least]:
            yield {**dims, **dict.fromkeys(group, half)}
            yield from ({**dims, name: half} for name in group)


def quartered(space: Space, names: Collection[str]) -> dict[str, int]:
    """Cut the lengths to a quarter, for a model whose work the data decide, such as one that speaks a text."""
    model = space.inference.model
    sequences = [name for name in model.inputs if len(declared_dims(model.body.declared[name]) or ()) == 2]
    lengths = {open_axes(model, name).get(1) for name in sequences}
    shorter = {name: size // 4 for name, size in space.dims.items() if name in lengths and name in names}
    return _if_it_fits(space, space.dims, {name: size for name, size in shorter.items() if size > _SMALLEST_SHRUNK})


def with_empty_caches(space: Space, dims: Dims, names: Collection[str]) -> dict[str, int]:
    """Empty the caches, as for a prompt. Some kernels take a batch of several new tokens only then."""
    caches = [name for name in dims if name in names and smallest([name]) == 0 and not _is_a_window(name)]
    return _if_it_fits(space, dims, dict.fromkeys(caches, 0))


def _is_a_window(name: str) -> bool:
    """Whether this is the length of a sliding cache, which is a buffer that must hold the whole window."""
    return "sliding" in name.lower() or "window" in name.lower()


def _if_it_fits(space: Space, dims: Dims, changes: Dims) -> dict[str, int]:
    return {**dims, **changes} if changes and space.trial({**dims, **changes}).fits else dict(dims)


def second_sizes(space: Space, first: Dims) -> dict[str, int]:
    """Find another size for each dimension that takes one.

    They differ where they can, since equal sizes hide mix-ups.
    """
    dims = with_empty_caches(space, first, first)
    for name in [each for each in first if dims[each]]:
        _change_together(space, dims, [name])
    stuck = [name for name in first if dims[name] == first[name] != 0]
    for size in {first[name] for name in stuck}:
        if len(group := [name for name in stuck if first[name] == size]) > 1:
            _change_together(space, dims, group)
    return dims


def _change_together(space: Space, dims: dict[str, int], group: list[str]) -> None:
    size = dims[group[0]]
    others = [size // 2, size * 3 // 4, size - 32, size + 32, 2 * size, size + 1, size - 1]
    wanted = [each for each in others if each >= _SMALLEST_SHRUNK] if size > _SMALLEST_SHRUNK else [size + 1, 2 * size]
    if _is_a_window(group[0]):
        wanted = [2 * size]
    for other in sorted(wanted, key=lambda each: each in dims.values()):
        if other != size and space.trial(dims | dict.fromkeys(group, other)).fits:
            dims |= dict.fromkeys(group, other)
            return


def doubled(first: Dims, second: Dims) -> dict[str, int]:
    """Double each size that `second` changes.

    That keeps any step, minimum or ratio that the first sizes keep, also one that no rule knows of.
    """
    return {name: size if second[name] == size else 2 * size for name, size in first.items()}
