"""Runs of kernels, each reading the one before, that a runtime replaces with one."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from onnxscan.backends.kernels.fused_graph import FusedGraph, Kernel

Condition: TypeAlias = Callable[[FusedGraph, Sequence[Kernel]], bool]


class Chain(NamedTuple):
    name: str | None
    """Of the fused kernel. None keeps that of its heavy kernel."""
    steps: str
    """Names of kernels. `A|B` is either, and `A?` may be missing."""
    condition: Condition = lambda fused, kernels: True


def fuse_chains(fused: FusedGraph, chains: Sequence[Chain]) -> None:
    present = {kernel.name for kernel in fused.kernels}
    for chain in chains:
        steps = [(step.removesuffix("?").split("|"), step.endswith("?")) for step in chain.steps.split()]
        if any(present.isdisjoint(names) and not optional for names, optional in steps):
            continue
        for first in fused.named(*steps[0][0]):
            kernels = _follow(fused, first, steps[1:])
            if len(kernels) > 1 and _is_closed(fused, kernels) and chain.condition(fused, kernels):
                present.add(fused.merge(kernels, chain.name).name)


def _follow(fused: FusedGraph, first: Kernel, steps: list[tuple[list[str], bool]]) -> list[Kernel]:
    """Empty if a step is missing."""
    found = [first]
    for names, optional in steps:
        readers = fused.readers.get(found[-1].writes[0], []) if found[-1].writes else []
        following = next((reader for reader in readers if reader.name in names), None)
        if following and following.can_join(first):
            found.append(following)
        elif not optional:
            return []
    return found


def _is_closed(fused: FusedGraph, kernels: list[Kernel]) -> bool:
    """Whether nothing else needs what is made on the way."""
    inner = [tensor for kernel in kernels[:-1] for tensor in kernel.writes]
    readers = (reader for tensor in inner for reader in fused.readers.get(tensor, ()))
    return fused.outputs.isdisjoint(inner) and all(reader in kernels for reader in readers)
