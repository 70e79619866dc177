"""The input sizes around one choice of them, and whether the model takes each."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from onnxscan.errors import UsageError
from onnxscan.graph.ir import Graph, Operation, Shape
from onnxscan.graph.types import declared_dims
from onnxscan.infer.defaults import follows_from_others
from onnxscan.infer.inference import Inference, misfit_of
from onnxscan.infer.inputs import Sizes, dimension_names, resolve
from onnxscan.ops.size_idioms import constant_sizes

Dims: TypeAlias = Mapping[str, int]

Fits: TypeAlias = Callable[[int], bool]
"""Whether the model takes this size of some dimension."""


class SizeTrial(NamedTuple):
    misfit: Operation | None
    """The first op that does not take these sizes."""
    progress: int
    """How many ops come before it."""
    constants: tuple[int, ...] = ()
    """The sizes that stand as constants in its settings."""

    @property
    def fits(self) -> bool:
        return self.progress == _ALL


_ALL = 1 << 62
_IMPOSSIBLE = SizeTrial(None, -1)


def trial_of(graph: Graph) -> SizeTrial:
    misfit = misfit_of(graph)
    return (
        SizeTrial(misfit, graph.ops.index(misfit), tuple(constant_sizes(misfit))) if misfit else SizeTrial(None, _ALL)
    )


class Space:
    """The sizes at which a model can be tried.

    Every size is held as a dimension, however the user gave it, so that any one can be changed by itself.
    """

    def __init__(self, inference: Inference, sizes: Sizes) -> None:
        model = inference.model
        self.inference = inference
        self._values = sizes.values
        self._shapes: dict[str, Shape] = {}
        symbols = {name: sizes.symbols[name] for name in dimension_names(model)[0] if name in sizes.symbols}
        self.dims = {name: size for name, size in symbols.items() if not follows_from_others(name, symbols)}
        for name, tensor_type in sizes.types.items():
            is_undeclared = name in model.body.initializers or declared_dims(model.body.declared[name]) is None
            if tensor_type.dims is not None and is_undeclared:
                self._shapes[name] = tuple(size or 0 for size in tensor_type.dims)
        implied = resolve(model, self._shapes, self.dims)
        for name, tensor_type in sizes.types.items():
            axes = declared_dims(model.body.declared[name]) or ()
            for axis, (dim, size, other) in enumerate(
                zip(axes, tensor_type.dims or (), implied.types[name].dims or (), strict=False)
            ):
                if size is not None and name not in self._shapes and (size != other or dim is None):
                    self.dims[f"{name}[{axis}]"] = size
        self._probes: dict[frozenset[tuple[str, int]], SizeTrial] = {}
        self.visits = 0
        """The nodes that have been walked so far."""

    def sizes_at(self, changes: Dims) -> Sizes:
        return resolve(self.inference.model, self._shapes, {**self.dims, **changes}, self._values)

    def graph_at(self, changes: Dims) -> Graph | None:
        """Walk the model with these sizes changed. The result is None if it does not take them."""
        if (known := self._probes.get(self._key(changes))) and not known.fits:
            return None
        graph = self._walk(changes)
        return graph if self._probes[self._key(changes)].fits else None

    def trial(self, changes: Dims) -> SizeTrial:
        if self._key(changes) not in self._probes:
            self._walk(changes)
        return self._probes[self._key(changes)]

    def along(self, names: Sequence[str], others: Dims | None = None) -> Fits:
        """Make a test of whether the model takes these dimensions all at one size."""
        return lambda size: (
            size >= smallest(names) and self.trial({**(others or {}), **dict.fromkeys(names, size)}).fits
        )

    def _key(self, changes: Dims) -> frozenset[tuple[str, int]]:
        return frozenset({**self.dims, **changes}.items())

    def _walk(self, changes: Dims) -> Graph | None:
        try:
            graph = self.inference.attempt(self.sizes_at(changes))
        except UsageError:  # Such as a dimension that comes out negative.
            self._probes[self._key(changes)] = _IMPOSSIBLE
            return None
        self.visits += len(graph.ops)
        found = trial_of(graph)
        self._probes[self._key(changes)] = found if found.fits else found._replace(misfit=_detached(found.misfit))
        return graph


def smallest(names: Sequence[str]) -> int:
    """Give the least size of these dimensions: 0 for a cache, which may be empty, and 1 for any other."""
    return 0 if all("past" in name.lower() for name in names) else 1


def _detached(op: Operation | None) -> Operation | None:
    """Copy an op without its tensors, through which it would keep its whole graph alive."""
    return op and Operation(op.node, op.signature, (), op.origin, notes=op.notes, clash=op.clash)
