"""One model in a child's session, and the search for the node that an error belongs to."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import onnx
from onnx import helper, numpy_helper

from onnxscan.backends.backend import Refusal
from onnxscan.checks.trial.errors import explained, has_no_cause_in_the_values, in_its_words, node_named_in, op_of
from onnxscan.checks.trial.values import is_steered
from onnxscan.graph.faults import NO_RESULT
from onnxscan.graph.ir import ABSENT, BIND, CONSTANT, Graph, Operation
from onnxscan.graph.model import Model, Node
from onnxscan.graph.types import type_proto_of
from onnxscan.graph.weights import Array
from onnxscan.ops import values
from onnxscan.runtime import tasks
from onnxscan.runtime.causes import OUT_OF_MEMORY
from onnxscan.runtime.child import Crashed, NoAnswer, OutOfMemory, TaskFailed
from onnxscan.runtime.rebuild import save_feeds
from onnxscan.runtime.runner import Runner
from onnxscan.runtime.stand_in import file_to_try

_OF_PYTHON = "ImportError", "ModuleNotFoundError", "OSError", "FileNotFoundError"
"""Exceptions that say nothing of the model."""
_MOST_STORED_ALONE = 4096
_WITHOUT_OPTIMISER = (
    "Set SessionOptions.graph_optimization_level lower: it works with ORT_DISABLE_ALL. Or use another release."
)


class Blame(NamedTuple):
    refusal: Refusal
    node: Node | None
    is_certain: bool
    """Whether the node fails whatever values it is given."""


class Session:
    """A model in a child.

    Its methods raise NoAnswer if the child is stopped, or fails for a cause outside the model.
    """

    def __init__(self, model: Model, runner: Runner, as_written: bool) -> None:
        self._model, self._runner, self._as_written = model, runner, as_written
        self._file = file_to_try(model, runner.folder)

    def error_of(self, feeds: Mapping[str, Array] | None) -> str | None:
        """Run the model or, without feeds, only start the session. Give the error, or None if that works."""
        return self._error_of(self._file, feeds, self._as_written)

    def blame(self, error: str, feeds: Mapping[str, Array] | None, graph: Graph) -> Blame:
        """Find the node that is to blame for an error.

        The optimiser merges and renames nodes, so the same is tried again on the graph as it is written.
        """
        plain_error = self._error_of(file_to_try(self._model, self._runner.folder, names_nodes=True), feeds, True)
        if plain_error is None and not has_no_cause_in_the_values(error):
            node = node_named_in(error, graph)
            reason = f"onnxruntime's optimiser breaks it ({in_its_words(error)})"
            return Blame(Refusal(reason, _WITHOUT_OPTIMISER, (node.name,) if node else ()), node, is_certain=True)
        error = plain_error or error
        node = node_named_in(error, graph)
        if node is None and feeds is None and "during initialization" in error:
            node = self._first_that_fails_alone(error, graph)
        refusal = explained(error, node, graph)
        op = op_of(node, graph)
        is_of_the_node = refusal.is_damage or has_no_cause_in_the_values(error)
        return Blame(refusal, node, is_certain=is_of_the_node and not (op and is_steered(op)))

    def _first_that_fails_alone(self, error: str, graph: Graph) -> Node | None:
        """Load each node alone, since a kernel that refuses its attributes does not say which node it was made for."""
        plain = [op for op in graph.every_op if op.key != BIND and not op.node.stored and not op.node.bodies]
        distinct = {op.memo_key or op: op for op in plain}
        for number, op in enumerate(distinct.values()):
            alone = self._runner.folder / f"alone{number}.onnx"
            onnx.save(_model_of_one(op, graph.model), alone)
            own = self._error_of({"model": str(alone)}, None, as_written=True)
            if own and in_its_words(own) == in_its_words(error):
                return op.node
        return None

    def _error_of(self, file: tasks.ModelFile, feeds: Mapping[str, Array] | None, as_written: bool) -> str | None:
        saved = None if feeds is None else save_feeds(feeds, self._runner.folder)
        job: tasks.TrialRun = {**file, "feeds": saved, "as_written": as_written}
        try:
            self._runner.ask(tasks.TRY, job)
        except Crashed as crash:
            return str(crash)
        except TaskFailed as error:
            if re.search(OUT_OF_MEMORY, f"{error.kind}: {error}"):
                raise OutOfMemory(f"it ran out of memory on {self._runner.provider.label}") from None
            if error.kind in _OF_PYTHON:
                raise NoAnswer(f"onnxruntime cannot be used ({error})") from None
            return str(error)
        return None


def _model_of_one(op: Operation, model: Model) -> onnx.ModelProto:
    """Make a model of one node. Small constants are stored in it, and all else that the node reads is an input."""
    node = helper.make_node(op.node.op_type, op.node.inputs, op.node.outputs, domain=op.node.domain)
    node.attribute.extend(op.node.config.proto.attribute)
    graph = helper.make_graph([node], "alone", [], [onnx.ValueInfoProto(name=name) for name in node.output if name])
    for name, tensor in dict(zip(op.node.inputs, op.inputs, strict=False)).items():
        if tensor is ABSENT:
            continue
        try:
            is_stored = tensor.origin is CONSTANT and tensor.size <= _MOST_STORED_ALONE
            array = values.value(tensor) if is_stored else None
        except NO_RESULT:
            array = None
        if array is None:
            graph.input.append(helper.make_value_info(name, type_proto_of(tensor.type)))
        else:
            graph.initializer.append(numpy_helper.from_array(array, name))
    opsets = [helper.make_opsetid(domain, version) for domain, version in model.opsets.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=max(4, model.proto.ir_version))
