"""A model at chosen sizes and values. Every command opens its model here."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from onnxscan.analyses.prepared import Evaluation, PreparedModel
from onnxscan.errors import ModelError, UsageError
from onnxscan.graph.ir import Graph
from onnxscan.graph.model import Model
from onnxscan.graph.opening import open_model
from onnxscan.graph.weights import Array
from onnxscan.runtime.samples import match_inputs, read_arrays, shapes_for
from onnxscan.support.arguments import Export, InputShapes, Request, Sample, SourceOrModule
from onnxscan.support.torch_modules import is_torch_module

if TYPE_CHECKING:
    from onnxscan.runtime.runner import Runner


_NO_EXAMPLE = Export()


@contextmanager
def opened(
    source: SourceOrModule, *, needs_weights: bool = False, must_run: bool = False, export: Export = _NO_EXAMPLE
) -> Iterator[PreparedModel]:
    """Raises ModelError if a file changes during the block, or if the model `must_run` and its weights are missing."""
    with _exported(source, export) if is_torch_module(source) else nullcontext() as model:
        model = model or open_model(source, needs_weights=needs_weights or must_run)
        if must_run and (reason := model.why_weights_are_missing):
            raise ModelError(f"{model.path or 'the ModelProto'} cannot run without its weights: {reason}")
        with model.files.unchanged():
            yield PreparedModel(model)


@contextmanager
def _exported(module: object, how: Export) -> Iterator[Model]:
    """The file has the name of the module's class, which results then show."""
    from onnxscan.live.export import export  # It imports torch.

    with tempfile.TemporaryDirectory(prefix="onnxscan-") as folder:
        path = Path(folder, type(module).__name__)
        of_a_module = export(module, how, path)
        yield replace(open_model(path), of_a_module=of_a_module)


def why_not_the_module(graph: Graph) -> str | None:
    """A module may branch on a size, or loop over one. Its export then holds only near the example."""
    if graph.model.of_a_module is None:
        return None
    inputs, outputs = ([tensor.type.dims for tensor in ends] for ends in (graph.inputs, graph.outputs))
    return graph.model.of_a_module.objection_to(inputs, outputs)


def hold_against_the_module(graph: Graph) -> None:
    if reason := why_not_the_module(graph):
        raise UsageError(reason)


def shapes_given(source: object, inputs: InputShapes | None) -> InputShapes | None:
    """With a module, `inputs` is its example, whose shapes the export has."""
    return None if is_torch_module(source) else inputs


class Case:
    def __init__(self, prepared: PreparedModel, request: Request, sample: Sample | None = None) -> None:
        """The arrays of a sample set the shapes of their inputs. Raises UsageError if the model does not take them."""
        self.prepared, self.model = prepared, prepared.model
        self.sample = {} if sample is None else match_inputs(self.model, read_arrays(sample))
        self.request = request._replace(inputs=shapes_for(self.model, self.sample, request.inputs, request.values))
        self.sizes, self.graph, self.sources, self.suggestions = prepared.choose(self.request)

    @cached_property
    def evaluation(self) -> Evaluation:
        return self.prepared.evaluate(self.graph)

    @property
    def given(self) -> dict[str, Array]:
        """The values of those inputs that are not left to be seeded."""
        return self.sizes.values | self.sample

    def feeds(self, seed: int = 0, signed: bool = False, widens: bool = False) -> dict[str, Array]:
        """Values for all inputs. The options are those of `feeds_for`. Raises RunError."""
        from onnxscan.runtime.feeds import feeds_for  # Most scans run nothing, and should not wait for these.

        return feeds_for(self.graph, self.given, seed, signed, widens)

    def outputs(
        self,
        runner: "Runner",
        samples: Sequence[Mapping[str, Array]],
        *,
        expose: Sequence[str] = (),
        rounds: bool = False,
        seed: int = 0,
    ) -> list[dict[str, str]]:
        """For each sample, the file of each output, and of each tensor to `expose`. Raises RunError.

        If it `rounds`, narrow nodes are computed as on a GPU. `seed` is for the random operators.
        """
        from onnxscan.runtime.outputs import run_for_outputs

        return run_for_outputs(self.graph, runner, samples, tuple(expose), rounds, seed)
