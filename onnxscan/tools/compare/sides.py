"""The things that can be compared: an ONNX model on a device, recorded arrays, and a live PyTorch module."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto

from onnxscan.edit.flatten import FlatModel
from onnxscan.errors import ModelError, RunError
from onnxscan.graph.ir import DATA, Graph
from onnxscan.graph.model import Model
from onnxscan.graph.opening import open_model
from onnxscan.graph.weights import Array
from onnxscan.runtime import tasks
from onnxscan.runtime.device import Device
from onnxscan.runtime.rebuild import flattened, save_feeds, with_real_names, working_copy
from onnxscan.runtime.runner import Runner
from onnxscan.runtime.samples import read_arrays
from onnxscan.runtime.worker.precision import without_tf32
from onnxscan.support.torch_modules import evaluating, is_torch_module, tensors_in


@dataclass
class Recorded:
    label: str
    arrays: dict[str, Array]

    def take_inputs(self, inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, Array]:
        """Remove the inputs, leaving the outputs. They are told by a model's names, their own, or their order."""

        def rank(name: str) -> int:
            if name in inputs or name in outputs:
                return 0 if name in inputs else 4
            return 1 if name.lower().startswith("in") else 3 if name.lower().startswith("out") else 2

        fed = sorted(self.arrays, key=rank)[: len(inputs)]
        return {name: self.arrays.pop(name) for name in list(self.arrays) if name in fed and rank(name) < 3}


@dataclass
class LiveModule:
    label: str
    module: Any

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """In this process and in evaluation mode, which is put back afterwards."""
        torch = sys.modules["torch"]
        device = next((parameter.device for parameter in self.module.parameters()), "cpu")
        try:
            with torch.no_grad(), evaluating(self.module), without_tf32(torch):
                result = self.module(*(torch.tensor(np.array(array), device=device) for array in feeds.values()))
        except Exception as error:  # It is the user's own code.
            raise RunError(f"it raises {type(error).__name__}: {error}") from error
        tensors = dict(tensors_in(result))
        return {
            name or "result": (t.float() if t.dtype == torch.bfloat16 else t).numpy(force=True)
            for name, t in tensors.items()
        }


@dataclass
class OnnxSide:
    label: str
    model: Model
    graph: Graph = field(init=False)
    feeds: dict[str, Array] = field(init=False)
    runner: Runner = field(init=False)
    seed: int = 0
    """For its random operators."""

    def place(self, device: str, timeout: float | None, threads: int | None, folder: Path) -> None:
        exact = {} if device.lower() == "cpu" else {"use_tf32": 0}  # TF32 rounds every product to 10 bits.
        folder.mkdir()
        self.runner = Runner(Device(device, exact, timeout, threads), folder)

    @property
    def is_on_the_cpu(self) -> bool:
        return not self.runner.provider.is_cuda

    @property
    def narrow_type(self) -> int | None:
        """The coarsest float of 16 bits that it computes in."""
        tensors = [*self.graph.inputs, *(x for op in self.graph.every_op if op.origin is DATA for x in op.outputs)]
        types = {tensor.dtype for tensor in tensors}
        return next((dtype for dtype in (TensorProto.BFLOAT16, TensorProto.FLOAT16) if dtype in types), None)

    @property
    def is_simulated(self) -> bool:
        """The CPU provider would compute its narrow nodes in float32, and so hide what goes wrong on a GPU."""
        return self.is_on_the_cpu and self.narrow_type is not None

    def run(self, expose: Sequence[str] = ()) -> dict[str, str]:
        """The file of each output. With `expose` also of those tensors, and with the graph run as it is written."""
        folder, prefix = self.runner.folder, "all" if expose else "out"
        flat = flattened(self.graph, tuple(expose), for_editing=self.is_simulated, seed=self.seed)
        if self.is_simulated:
            return self._run_rounded(flat, prefix)
        file, feeds = working_copy(flat, folder / "model.onnx"), save_feeds(self.feeds, folder)
        job: tasks.SavingRun = {**file, "feeds": feeds, "node_by_node": bool(expose), "prefix": prefix}
        with with_real_names(flat):
            return self.runner.run(tasks.SAVE_OUTPUTS, job)

    def _run_rounded(self, flat: FlatModel, prefix: str) -> dict[str, str]:
        from onnxscan.edit.editor import Editor  # onnx-ir takes a while to import.
        from onnxscan.edit.narrowing import narrow_in_the_file, simulate
        from onnxscan.runtime.edited import EditedRuns

        editor = Editor(flat)
        simulate(editor, narrow_in_the_file(self.graph))
        return EditedRuns(self.runner, [self.feeds]).run(editor, prefix)[0]


def side_of(given: Any) -> OnnxSide | Recorded | LiveModule:
    if is_torch_module(given):
        return LiveModule(f"the module {type(given).__name__}", given)
    if isinstance(given, Mapping):
        return Recorded("the given arrays", read_arrays(given))
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in (".npz", ".npy"):
        return Recorded(str(given), read_arrays(given))
    model = open_model(given)
    if reason := model.why_weights_are_missing:
        raise ModelError(f"{model.path or 'the ModelProto'} cannot run without its weights: {reason}")
    return OnnxSide(str(model.path or "the ModelProto"), model)
