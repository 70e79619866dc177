"""TorchScript names a node by the modules that were running when it was traced."""

from collections import Counter
from functools import lru_cache

from onnxscan.analyses.modules.names import MAX_DEPTH, ModulePath, by_weight, dotted, weight_names
from onnxscan.graph.ir import Operation


def scope_of(name: str) -> str:
    return name.rpartition("/")[0]


@lru_cache(maxsize=256)  # The nodes of a module mostly follow each other.
def path_of_scope(scope: str) -> ModulePath:
    """`/layer1/layer1.0/conv1`: an indexed child repeats its container's name."""
    if "." not in scope:
        return tuple(filter(None, scope.split("/")[1:]))
    path: ModulePath = ()
    previous: ModulePath = ()
    for segment in map(dotted, scope.split("/")[1:]):
        repeats = len(segment) > len(previous) and segment[: len(previous)] == previous
        path += segment[len(previous) :] if repeats else segment
        previous = segment
    return path


def reused(scoped: dict[ModulePath, list[Operation]]) -> dict[ModulePath, ModulePath]:
    """TorchScript calls a module's second use `relu_1`. A module that really has such a name has its own weights."""
    with_a_number = {name for name in set().union(*scoped) if "_" in name and name[-1].isdigit()}
    numbered = [path for path in scoped if not with_a_number.isdisjoint(path)]
    if not numbered:
        return {}
    weights = {path: {name for op in ops for name in weight_names(op)} for path, ops in scoped.items()}
    for path, names in list(weights.items()):
        for depth in range(len(path)):
            weights.setdefault(path[:depth], set()).update(names)

    def merged(path: ModulePath) -> ModulePath:
        result: ModulePath = ()
        for depth, name in enumerate(path[:MAX_DEPTH], 1):
            stem, _, number = name.rpartition("_")
            first = (*result, stem)
            reused = number.isdigit() and first in weights and weights[path[:depth]] <= weights[first]
            result = first if reused or (number.isdigit() and stem.isdigit()) else (*result, name)
        return result

    return {path: merged(path) for path in numbered}


def borrowed(scoped: dict[ModulePath, list[Operation]]) -> dict[ModulePath, int]:
    """How many names to skip at the start of each scope.

    A module may be called through others that do not own it. Its weights are then named by its own, shorter path.
    """
    owners = {
        (path, owner) for path, ops in scoped.items() for op in ops if len(op.inputs) > 1 and (owner := by_weight(op))
    }
    callers = Counter(owner for _, owner in owners)
    moves = {}
    for path, owner in owners:
        skipped = len(path) - len(owner)
        if skipped > 0 and path[skipped:] == owner and callers[owner] == 1:
            moves[path[: skipped + 1]] = skipped
    if not moves:
        return {}
    found = {}
    for path in scoped:
        starts = (path[:depth] for depth in range(len(path), 0, -1))
        if skipped := next((moves[start] for start in starts if start in moves), 0):
            found[path] = skipped
    return found
