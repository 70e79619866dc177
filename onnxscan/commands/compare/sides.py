"""The things that can be compared: an ONNX model on a device, recorded arrays, and a live PyTorch module."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto

from onnxscan.analyses.prepared import PreparedModel
from onnxscan.case import Case, opened
from onnxscan.errors import RunError
from onnxscan.graph.ir import DATA, Graph
from onnxscan.graph.model import Model
from onnxscan.graph.weights import Array
from onnxscan.runtime.device import Device
from onnxscan.runtime.provider import CPU
from onnxscan.runtime.runner import Runner, runner_on
from onnxscan.runtime.samples import read_arrays
from onnxscan.runtime.worker.precision import without_tf32
from onnxscan.support.arguments import Source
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
    prepared: PreparedModel
    runner: Runner
    seed: int = 0
    """For its inputs and its random operators."""
    case: Case = field(init=False)
    feeds: dict[str, Array] = field(init=False)

    @property
    def model(self) -> Model:
        return self.prepared.model

    @property
    def graph(self) -> Graph:
        return self.case.graph

    @property
    def is_on_the_cpu(self) -> bool:
        return self.runner.provider.kind is CPU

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
        if self.narrow_type is None:
            self.runner.provider = self.runner.provider.exact()
        return self.case.outputs(self.runner, [self.feeds], expose=expose, rounds=self.is_simulated, seed=self.seed)[0]


@contextmanager
def onnx_side(source: Source, device: Device, seed: int = 0) -> Iterator[OnnxSide]:
    with opened(source, must_run=True) as prepared, runner_on(device) as runner:
        yield OnnxSide(str(prepared.model.path or "the ModelProto"), prepared, runner, seed)


def side_of(given: Any, device: Device, seed: int) -> AbstractContextManager[OnnxSide | Recorded | LiveModule]:
    if is_torch_module(given):
        return nullcontext(LiveModule(f"the module {type(given).__name__}", given))
    if isinstance(given, Mapping):
        return nullcontext(Recorded("the given arrays", read_arrays(given)))
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in (".npz", ".npy"):
        return nullcontext(Recorded(str(given), read_arrays(given)))
    return onnx_side(given, device, seed)
