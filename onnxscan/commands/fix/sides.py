"""The two models of a proof: the repaired file, and what it is held against."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.backends.onnxruntime.releases.installed import release_named
from onnxscan.case import Case
from onnxscan.edit.editor import Editor, Pass
from onnxscan.edit.passes.meaning import as_it_was_meant
from onnxscan.edit.passes.preparing import expand_functions, forget_shapes, name_nodes, seed_random
from onnxscan.edit.publish import save, writing_to
from onnxscan.graph.ir import Graph
from onnxscan.graph.opening import open_model
from onnxscan.graph.weights import Array
from onnxscan.ops.entry import entry_of
from onnxscan.runtime import tasks
from onnxscan.runtime.rebuild import file_to_run, flattened, save_feeds, working_copy
from onnxscan.runtime.runner import Runner

Feeds = Mapping[str, Array]
Outputs = dict[str, str]
"""The file of each output."""

_EVALUATE = tasks.Task[tasks.SampleRuns, list[Outputs]]("onnxscan.commands.fix.worker", "evaluate")


class Side(NamedTuple):
    graph: Graph
    file: tasks.ModelFile
    kind: str = "original"
    task: tasks.Task[tasks.SampleRuns, list[Outputs]] = tasks.RUN_SAMPLES
    as_written: bool = False


class Sides:
    """Makes and runs the two models of a proof. Its methods raise RunError."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._numbers = count()

    def outputs(self, side: Side, samples: Sequence[Feeds]) -> list[Outputs]:
        prefix = f"run{next(self._numbers)}_"
        folder = self._runner.folder
        saved = [save_feeds(feeds, folder, f"{prefix}in{number}_") for number, feeds in enumerate(samples)]
        job: tasks.SampleRuns = {**side.file, "samples": saved, "prefix": prefix, "as_written": side.as_written}
        return self._runner.run(side.task, job)

    def repaired(self, graph: Graph) -> Side:
        """Give the repaired file itself, to be run with the optimisations that a user's session has."""
        return Side(graph, self._seeded(graph) or {"model": str(graph.model.path)})

    def references(self, original: Case, is_broken: bool, has_mxnet_slopes: bool) -> Iterator[Side]:
        """Yield what the repaired file can be held against. Each is the fallback if the one before does not load."""
        graph = original.graph
        if not is_broken:
            yield Side(graph, self._seeded(graph) or file_to_run(graph, self._new_path()))
        meaning = partial(as_it_was_meant, graph=graph, has_mxnet_slopes=has_mxnet_slopes)
        meant = self.edited(Side(graph, {"model": ""}), meaning, _in_a_known_ir_version)
        case = Case(PreparedModel(open_model(meant.file["model"])), original.request)
        yield Side(case.graph, meant.file, "definition")
        yield Side(case.graph, meant.file, "definition", _EVALUATE)

    def edited(self, side: Side, *passes: Pass) -> Side:
        path = self._new_path()
        graph = side.graph
        plain = expand_functions, name_nodes, partial(forget_shapes, graph=graph), partial(seed_random, seed=0)
        with writing_to(path.parent):
            save(Editor(graph.model).apply(*plain, *passes), path, keeps_external=True)
        return side._replace(file={"model": str(path)})

    def exposing(self, side: Side, names: Sequence[str]) -> Side:
        return side._replace(file=working_copy(flattened(side.graph, tuple(names)), self._new_path()), as_written=True)

    def _seeded(self, graph: Graph) -> tasks.ModelFile | None:
        """Make a seeded copy if the model has random operators, so that both sides draw the same numbers."""
        is_random = any(entry_of(op.node).random for op in graph.every_op)
        return working_copy(flattened(graph), self._new_path()) if is_random else None

    def _new_path(self) -> Path:
        return self._runner.folder / f"side{next(self._numbers)}.onnx"


def _in_a_known_ir_version(editor: Editor) -> None:
    editor.proto.ir_version = min(editor.proto.ir_version, release_named(None).ir_version)
