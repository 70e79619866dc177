"""Add up dense and sparse FLOPs over many forward passes."""

import threading
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from onnxscan.analyses.cost import NodeCost, check_convention
from onnxscan.analyses.modules.tree import Module
from onnxscan.analyses.prepared import PreparedModel
from onnxscan.analyses.sparsity.survey import survey
from onnxscan.case import Case, hold_against_the_module, opened
from onnxscan.errors import ModelError, UsageError
from onnxscan.graph.model import Model
from onnxscan.infer.given import as_numbers, deciding_inputs
from onnxscan.infer.inputs import by_name, dimension_names
from onnxscan.support.arguments import Export, InputShapes, InputValues, Request, SourceOrModule
from onnxscan.support.torch_modules import is_torch_module

_DIMENSIONS = "batch", "depth", "height", "width", "sequence"


@dataclass(frozen=True, kw_only=True)
class Tally:
    """Sums over the counted passes. The sparse ones are None if the weights of some pass could not be read."""

    macs: int = 0
    flops: int = 0
    sparse_macs: int | None = 0
    sparse_flops: int | None = 0


class _Pass(NamedTuple):
    modules: dict[str, Tally]
    complete: bool
    deciding: list[str]
    """The small inputs whose values, had they been given, would have settled a branch or a shape."""


class FlopMeter:
    """Counts what a model's forward passes cost, at whatever input shapes they have.

    Tell it each pass with `add`, or let `wrap` watch an onnxruntime session. Set `enabled` to switch it off and on.
    """

    def __init__(self, model: SourceOrModule, inputs: Any = None, *, convention: str = "standard") -> None:
        """A live module needs `inputs`, which are its example."""
        self.enabled = True
        self._example = inputs
        self._convention = check_convention(convention)
        self._lock = threading.RLock()
        self._pending: Counter[Hashable] = Counter()
        self.reset()
        self.load_weights(model)

    def load_weights(self, checkpoint: SourceOrModule) -> None:
        """Count later passes with this export of the model. It is read at once, so the file may then be replaced."""
        with ExitStack() as stack:
            prepared = _open_at_most_sizes(checkpoint, self._example, stack)
            as_exported = Case(prepared, _near_the_example(Request(), prepared.model)).evaluation
            zeros = survey(as_exported.graph, as_exported.structure.owned_weights)
        with self._lock:
            self._settle()
            self._prepared, self._zeros = prepared, zeros
            self._known: dict[Hashable, _Pass] = {}

    def add(
        self,
        inputs: InputShapes | None = None,
        dims: Mapping[str, int] | None = None,
        *,
        values: InputValues | None = None,
        passes: int = 1,
    ) -> None:
        """Count forward passes at these sizes and values, which are given as to `scan`."""
        if not self.enabled:
            return
        if not isinstance(passes, int) or passes < 0:
            raise UsageError(f"passes must be a whole number from 0 up, not {passes!r}")
        with self._lock:
            self._pending[self._look_up(inputs, dims, values)] += passes

    def _add_feed(self, feed: Mapping[str, Any]) -> None:
        """Only the values that decide something are looked at, so that other passes of this shape cost a look-up."""
        if not self.enabled:
            return
        shapes = {name: _shape(value) for name, value in feed.items()}
        with self._lock:
            values: dict[str, Any] = {}
            key = self._look_up(shapes, None, None)
            while further := [name for name in self._known[key].deciding if name in feed and name not in values]:
                values |= {name: _contents(feed[name]) for name in further}
                key = self._look_up(shapes, None, values)
            self._pending[key] += 1

    def _look_up(
        self, inputs: InputShapes | None, dims: Mapping[str, int] | None, values: InputValues | None
    ) -> Hashable:
        """The key of such a pass among the known ones, to which it is added if it is new."""
        arrays = {name: as_numbers(name, value) for name, value in values.items()} if values else {}
        try:
            key = (
                tuple([(name, tuple(shape)) for name, shape in by_name(inputs).items()]),
                tuple(dims.items()) if dims else (),
                tuple([(name, array.shape, *array.flat) for name, array in arrays.items()]),
            )
            is_new = key not in self._known
        except TypeError:
            raise UsageError("add takes sizes, not arrays. Pass a shape such as (1, 3, 224, 224)") from None
        if is_new:
            self._known[key] = self._cost(Request(inputs, dims, arrays))
        return key

    def wrap(self, session: Any) -> Any:
        """The onnxruntime session, with each `run` and `run_with_ort_values` counted."""
        return _MeteredSession(session, self)

    def reset(self) -> None:
        with self._lock:
            self._pending.clear()
            self._sums: dict[str, Tally] = {"": Tally()}
            self._passes, self._complete = 0, True

    @property
    def totals(self) -> Tally:
        return self.modules[""]

    @property
    def modules(self) -> dict[str, Tally]:
        """By module path, children included."""
        self._settle()
        return dict(self._sums)

    @property
    def passes(self) -> int:
        self._settle()
        return self._passes

    @property
    def complete(self) -> bool:
        """False if some node of some pass had no cost. The sums are then lower bounds."""
        self._settle()
        return self._complete

    def _cost(self, request: Request) -> _Pass:
        graph = self._prepared.choose(_near_the_example(request, self._prepared.model)).graph
        hold_against_the_module(graph)
        evaluation = self._prepared.evaluate(graph, self._convention)
        nodes, tree = list(evaluation.costs.of_nodes.items()), evaluation.structure.modules
        tallies: dict[Module, Tally] = {}
        partly_counted: set[Module] = set()
        for module in reversed(tree):
            own = [nodes[place] for place in module.own]
            parts = [_tally(work, self._zeros.sparse(node, work)) for node, work in own if work and work.flops]
            tallies[module] = _sum([*parts, *(tallies[child] for child in module.children)])
            if not all(work for _, work in own) or not partly_counted.isdisjoint(module.children):
                partly_counted.add(module)
        # A module of which nothing is counted is left out, since it would read as free.
        known = [module for module in tree if tallies[module].flops or module not in partly_counted]
        deciding = [tensor.name for tensor in deciding_inputs(evaluation.graph)]
        return _Pass({module.path: tallies[module] for module in known}, evaluation.costs.complete, deciding)

    def _settle(self) -> None:
        """A pass is only noted when it happens, and spread over the modules when someone looks."""
        with self._lock:
            for key, passes in (+self._pending).items():
                self._passes += passes
                self._complete &= self._known[key].complete
                for path, tally in self._known[key].modules.items():
                    self._sums[path] = _sum([self._sums.get(path, Tally()), _sum([tally], passes)])
            self._pending.clear()


def _open_at_most_sizes(source: SourceOrModule, example: Any, stack: ExitStack) -> PreparedModel:
    """A module is exported with every dimension open, or as far as it takes that, with only the batch or with none."""
    if is_torch_module(source):
        for names in (_DIMENSIONS, ["batch"]):
            with suppress(ModelError):
                return stack.enter_context(opened(source, export=Export(example, names)))
    return stack.enter_context(opened(source, needs_weights=True, export=Export(example)))


def _near_the_example(request: Request, model: Model) -> Request:
    """A module's dimensions that are not given keep the sizes of its example."""
    if model.of_a_module is None or request.inputs:
        return request
    declared = dimension_names(model)[0]
    sizes = {name: size for name, size in model.of_a_module.example_dims.items() if name in declared}
    return request._replace(dims={**sizes, **(request.dims or {})})


def _tally(dense: NodeCost, sparse: NodeCost | None) -> Tally:
    return Tally(
        macs=dense.macs,
        flops=dense.flops,
        sparse_macs=sparse.macs if sparse else None,
        sparse_flops=sparse.flops if sparse else None,
    )


def _sum(parts: list[Tally], times: int = 1) -> Tally:
    is_known = all(part.sparse_macs is not None for part in parts)
    return Tally(
        macs=times * sum(part.macs for part in parts),
        flops=times * sum(part.flops for part in parts),
        sparse_macs=times * sum(part.sparse_macs or 0 for part in parts) if is_known else None,
        sparse_flops=times * sum(part.sparse_flops or 0 for part in parts) if is_known else None,
    )


class _MeteredSession:
    def __init__(self, session: Any, meter: FlopMeter) -> None:
        self._session, self._meter = session, meter

    def run(self, output_names: Iterable[str] | None, input_feed: Mapping[str, Any], run_options: Any = None) -> Any:
        results = self._session.run(output_names, input_feed, run_options)
        self._meter._add_feed(input_feed)
        return results

    def run_with_ort_values(self, output_names: Any, input_dict_ort_values: Any, run_options: Any = None) -> Any:
        results = self._session.run_with_ort_values(output_names, input_dict_ort_values, run_options)
        self._meter._add_feed(input_dict_ort_values)
        return results

    def __getattr__(self, name: str) -> Any:
        if name.startswith("run"):
            raise AttributeError(f"{name} would go uncounted. Call it on the session itself, and then FlopMeter.add")
        if name == "_session":  # A copy is asked for attributes before it has any.
            raise AttributeError(name)
        return getattr(self._session, name)


def _shape(value: Any) -> Any:
    """Of an OrtValue, an array or a nested list."""
    return value.shape() if callable(getattr(value, "shape", None)) else np.shape(value)


def _contents(value: Any) -> Any:
    return value.numpy() if hasattr(value, "is_tensor") else value
